//! Finds the entries of one shard that its map cannot: the next to expire, and a key's for all
//! tenants.

use std::collections::BTreeMap;

use super::Hashes;
use crate::time::Instant;

/// Names an entry without its key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub(super) hash: u64,
    pub(super) serial: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    serials: u64,
    /// Each entry's hash, by when it turns stale and its serial.
    by_staleness: BTreeMap<(Instant, u64), u64>,
    /// The hash of each entry that has a tenant, by that of its key alone and its serial.
    by_key: BTreeMap<(u64, u64), u64>,
}

impl Ledger {
    pub(super) fn add(&mut self, hash: Hashes, stale_at: Instant) -> u64 {
        self.serials += 1;
        self.by_staleness.insert((stale_at, self.serials), hash.whole);
        if hash.key != hash.whole {
            self.by_key.insert((hash.key, self.serials), hash.whole);
        }
        self.serials
    }

    pub(super) fn strike(&mut self, hash: Hashes, stale_at: Instant, serial: u64) {
        self.by_staleness.remove(&(stale_at, serial));
        self.by_key.remove(&(hash.key, serial));
    }

    /// When the next entry turns stale.
    pub(super) fn next_stale_at(&self) -> Instant {
        self.by_staleness.first_key_value().map_or(Instant::NEVER, |(&(stale_at, _), _)| stale_at)
    }

    /// Takes the entry that is first to turn stale, if `due` accepts when it does.
    pub(super) fn pop_stalest(&mut self, due: impl Fn(Instant) -> bool) -> Option<Mark> {
        let first = self.by_staleness.first_entry().filter(|first| due(first.key().0))?;
        let ((_, serial), hash) = first.remove_entry();
        Some(Mark { hash, serial })
    }

    /// The entries of tenants whose key has this hash.
    pub(super) fn with_key(&self, key: u64) -> impl Iterator<Item = Mark> {
        self.by_key.range((key, 0)..=(key, u64::MAX)).map(|(&(_, serial), &hash)| Mark { hash, serial })
    }
}
