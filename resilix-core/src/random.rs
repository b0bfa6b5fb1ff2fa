//! Randomness as the core sees it: a generator that the caller supplies.

use core::convert::Infallible;

use rand_core::{Rng, SeedableRng, TryRng, utils};
use rand_xoshiro::Xoroshiro64StarStar;

/// A source of jitter and of shedding decisions. Every `rand_core` generator is one.
pub trait Random {
    /// A uniform draw.
    fn draw(&mut self) -> u32;
}

impl<R: Rng + ?Sized> Random for R {
    #[inline]
    fn draw(&mut self) -> u32 {
        self.next_u32()
    }
}

/// A small generator that gives the same draws from a seed on every platform. Not for secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeededRandom(Xoroshiro64StarStar);

impl SeededRandom {
    /// Seeds that differ in any bit give unrelated draws.
    pub fn new(seed: u64) -> Self {
        Self(Xoroshiro64StarStar::seed_from_u64(seed))
    }
}

/// A generator that always draws one value, for tests: 0 gives the shortest jitter and
/// `u32::MAX` the longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ManualRandom(pub u32);

macro_rules! generator {
    ($name:ty, |$this:ident| $draw:expr) => {
        impl TryRng for $name {
            type Error = Infallible;

            #[inline]
            fn try_next_u32(&mut self) -> Result<u32, Infallible> {
                let $this = self;
                Ok($draw)
            }

            fn try_next_u64(&mut self) -> Result<u64, Infallible> {
                utils::next_u64_via_u32(self)
            }

            fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
                utils::fill_bytes_via_next_word(bytes, || self.try_next_u32())
            }
        }
    };
}

generator!(SeededRandom, |random| random.0.next_u32());
generator!(ManualRandom, |random| random.0);
