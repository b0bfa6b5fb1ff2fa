//! Counts the slots that are taken, exactly, with no shared write while there is plenty of room.
//!
//! Once threads contend, a slot that is given back stays in the shared count and waits as a spare
//! for its thread's next attempt. Spares are swept back before anything is refused.
//!
//! Every access is SeqCst, so that a release and a call that is joining the queue cannot miss each
//! other.

#[cfg(feature = "std")]
use crate::shards::Shards;
#[cfg(feature = "std")]
use crate::sync::{AtomicBool, Lock};
use crate::sync::{AtomicU32, Ordering::SeqCst};

#[derive(Debug)]
pub(super) struct Count {
    /// Slots in use, and spares.
    taken: AtomicU32,
    #[cfg(feature = "std")]
    spares: Shards,
    /// Set while spares may have left their threads and not yet the count.
    #[cfg(feature = "std")]
    sweeping: AtomicBool,
    #[cfg(feature = "std")]
    broom: Lock<()>,
}

impl Count {
    pub(super) const fn new() -> Self {
        Self {
            taken: AtomicU32::new(0),
            #[cfg(feature = "std")]
            spares: Shards::new(),
            #[cfg(feature = "std")]
            sweeping: AtomicBool::new(false),
            #[cfg(feature = "std")]
            broom: Lock::new(()),
        }
    }

    /// Takes a slot if fewer than `ceiling` are in use, or says how many are.
    #[inline(always)]
    pub(super) fn take(&self, ceiling: u32) -> Result<(), u32> {
        #[cfg(feature = "std")]
        {
            let taken = self.taken.load(SeqCst);
            if let Some(spares) = self.spares.own()
                && taken <= ceiling
                && spares.fetch_update(SeqCst, SeqCst, |spares| spares.checked_sub(1)).is_ok()
            {
                return Ok(());
            }
            if taken >= ceiling {
                self.sweep();
            } else if self.taken.compare_exchange(taken, taken + 1, SeqCst, SeqCst).is_ok() {
                return Ok(());
            } else {
                self.spares.open();
                self.sweep();
            }
        }
        self.taken.fetch_update(SeqCst, SeqCst, |taken| (taken < ceiling).then(|| taken + 1)).map(drop)
    }

    #[inline(always)]
    #[cfg_attr(not(feature = "std"), expect(unused_variables, reason = "there are no spares"))]
    pub(super) fn give_back(&self, limit: impl FnOnce() -> u32) {
        // Near the limit, a spare would only have to be swept.
        #[cfg(feature = "std")]
        if let Some(spares) = self.spares.own()
            && self.taken.load(SeqCst) <= limit() / 2
        {
            spares.fetch_add(1, SeqCst);
            return;
        }
        self.taken.fetch_sub(1, SeqCst);
    }

    pub(super) fn in_use(&self) -> u32 {
        #[cfg(feature = "std")]
        self.sweep();
        self.taken.load(SeqCst)
    }

    /// Afterwards the count holds no spare that was made before.
    #[cfg(feature = "std")]
    #[inline]
    fn sweep(&self) {
        if self.spares.all().any(|spares| spares.load(SeqCst) > 0) || self.sweeping.load(SeqCst) {
            self.sweep_in_turn();
        }
    }

    #[cfg(feature = "std")]
    #[cold]
    fn sweep_in_turn(&self) {
        self.broom.with(|()| {
            self.sweeping.store(true, SeqCst);
            let spares = self.spares.all().map(|spares| spares.swap(0, SeqCst)).sum::<u64>();
            self.taken.fetch_sub(spares as u32, SeqCst);
            self.sweeping.store(false, SeqCst);
        });
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::Count;

    #[test]
    fn spares_on_other_threads_are_found_before_a_refusal() {
        let count = Count::new();
        count.spares.open();
        (0..5).for_each(|_| count.take(10).unwrap());
        std::thread::scope(|scope| (0..5).for_each(|_| drop(scope.spawn(|| count.give_back(|| 10)))));
        assert_eq!(core::iter::from_fn(|| count.take(10).ok()).count(), 10);
        assert_eq!((count.take(10), count.in_use()), (Err(10), 10));
    }

    #[test]
    fn a_spare_does_not_let_a_lower_ceiling_be_passed() {
        let count = Count::new();
        count.spares.open();
        (0..4).for_each(|_| count.take(10).unwrap());
        count.give_back(|| 10);
        assert_eq!((count.take(3), count.take(4), count.in_use()), (Err(3), Ok(()), 4));
    }
}
