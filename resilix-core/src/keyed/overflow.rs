//! Which keys have drawn on the overflow, in a fixed amount of memory.

use crate::time::Instant;

const WORDS: usize = 64;

/// A set of hashes that never misses a key that was added, and in a flood comes to hold every key.
pub(super) struct Sharers {
    bits: [u64; WORDS],
    /// When a key last found no room.
    pub(super) crowded_at: Instant,
}

impl Sharers {
    pub(super) const NONE: Self = Self { bits: [0; WORDS], crowded_at: Instant::ZERO };

    pub(super) fn add(&mut self, hash: usize, now: Instant) {
        if let Some(word) = self.bits.get_mut(hash / 64 % WORDS) {
            *word |= 1 << (hash % 64);
        }
        self.crowded_at = now;
    }

    pub(super) fn may_hold(&self, hash: usize) -> bool {
        self.bits.get(hash / 64 % WORDS).is_some_and(|word| word & 1 << (hash % 64) != 0)
    }
}
