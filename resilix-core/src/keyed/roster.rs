//! The order in which keys are considered for eviction, a few at a time.

use std::collections::VecDeque;

/// The most keys from each list that one lookup considers.
const PROBES: usize = 8;

/// What became of a key that was considered.
pub(super) enum Fate {
    Evicted,
    /// It could have been evicted, and was not.
    Spared,
    /// It cannot be evicted now.
    Pinned,
}

/// Every key in the map, once.
pub(super) struct Roster<K> {
    candidates: VecDeque<K>,
    /// Kept apart, so that however many there are they do not hide the keys that can be evicted.
    pinned: VecDeque<K>,
    /// How many of each list the present search for idle keys has yet to reach.
    unswept: (usize, usize),
}

impl<K> Roster<K> {
    pub(super) const fn new() -> Self {
        Self { candidates: VecDeque::new(), pinned: VecDeque::new(), unswept: (0, 0) }
    }

    pub(super) fn len(&self) -> usize {
        self.candidates.len() + self.pinned.len()
    }

    pub(super) fn add(&mut self, key: K) {
        self.candidates.push_back(key);
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.candidates.retain(&keep);
        self.pinned.retain(&keep);
    }

    /// Tries to evict one key. `consider` is told whether to spare a key that was used lately.
    pub(super) fn make_room(&mut self, mut consider: impl FnMut(&K, bool) -> Fate) -> bool {
        let retries = if self.candidates.is_empty() { PROBES / 2 } else { 1 };
        (0..retries.min(self.pinned.len())).any(|_| self.step(true, |key| consider(key, true)))
            || (0..PROBES).any(|probe| self.step(false, |key| consider(key, probe < PROBES / 2)))
    }

    /// Goes on with a pass over every key, or starts one. Returns whether the pass is over.
    pub(super) fn sweep(&mut self, mut consider: impl FnMut(&K) -> Fate) -> bool {
        if self.unswept == (0, 0) {
            self.unswept = (self.candidates.len(), self.pinned.len());
        }
        for _ in 0..PROBES {
            let (pinned, left) = match &mut self.unswept {
                (0, 0) => break,
                (0, left) => (true, left),
                (left, _) => (false, left),
            };
            *left -= 1;
            self.step(pinned, &mut consider);
        }
        self.unswept == (0, 0)
    }

    /// Considers the first key of a list, and returns whether it was evicted. The key stays listed
    /// meanwhile, in case `consider` panics.
    fn step(&mut self, pinned: bool, consider: impl FnOnce(&K) -> Fate) -> bool {
        let list = if pinned { &mut self.pinned } else { &mut self.candidates };
        let Some(fate) = list.front().map(consider) else { return false };
        let key = list.pop_front();
        match fate {
            Fate::Evicted => return true,
            Fate::Spared => self.candidates.extend(key),
            Fate::Pinned => self.pinned.extend(key),
        }
        false
    }
}
