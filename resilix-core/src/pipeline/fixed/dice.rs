//! The draws of a static pipeline: a counter through MurmurHash3's finaliser. Seeding a `rand_core`
//! generator would link 700 bytes of slice and division code, and a panic.

use crate::sync::{AtomicU32, Ordering};

/// 2³² over the golden ratio, which spaces successive counts far apart.
const STRIDE: u32 = 0x9e37_79b9;

#[derive(Debug)]
pub(super) struct Dice {
    /// Zero until it is first needed, since a constant cannot ask the device for its seed.
    key: AtomicU32,
    count: AtomicU32,
}

impl Dice {
    pub(super) const fn new() -> Self {
        Self { key: AtomicU32::new(0), count: AtomicU32::new(0) }
    }

    /// A hash of the seed.
    pub(super) fn key(&self, seed: impl FnOnce() -> u64) -> u32 {
        let mut key = self.key.load(Ordering::Relaxed);
        if key == 0 {
            let seed = seed();
            key = mix(mix((seed >> 32) as u32) ^ seed as u32).max(1);
            self.key.store(key, Ordering::Relaxed);
        }
        key
    }

    pub(super) fn draw(&self, seed: impl FnOnce() -> u64) -> u32 {
        mix(self.key(seed).wrapping_add(self.count.fetch_add(STRIDE, Ordering::Relaxed)))
    }
}

fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether 16,000 draws fall about equally into sixteenths.
    fn are_uniform(draw: impl Fn(u64) -> u32) -> bool {
        let mut counts = [0; 16];
        (0..16_000).for_each(|n| counts[draw(n) as usize >> 28] += 1);
        counts.iter().all(|count| (880..1_120).contains(count))
    }

    #[test]
    fn one_device_draws_uniformly() {
        let dice = Dice::new();
        assert!(are_uniform(|_| dice.draw(|| 0)));
    }

    #[test]
    fn devices_with_consecutive_ids_start_far_apart() {
        for shift in [0, 16, 32, 48] {
            assert!(are_uniform(|id| Dice::new().draw(|| id << shift)), "ids from bit {shift}");
        }
    }
}
