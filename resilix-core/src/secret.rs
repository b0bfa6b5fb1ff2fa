//! Seeds that nobody outside the process can guess, unless a simulator's clock gives them.

use core::hash::BuildHasher;
use std::hash::RandomState;
use std::sync::LazyLock;

use foldhash::SharedSeed;
pub(crate) use foldhash::quality::SeedableRandomState as Hasher;

/// From the operating system's entropy, where foldhash's own seeds come from addresses and the time.
pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one(())
}

/// Takes [`Clock::seed`](crate::time::Clock::seed). Hashes decide what a full table evicts.
pub(crate) fn hasher(simulated: Option<u64>) -> Hasher {
    static SHARED: LazyLock<SharedSeed> = LazyLock::new(|| SharedSeed::from_u64(seed()));
    match simulated {
        Some(seed) => Hasher::with_seed(seed, SharedSeed::global_fixed()),
        None => Hasher::with_seed(seed(), &SHARED),
    }
}
