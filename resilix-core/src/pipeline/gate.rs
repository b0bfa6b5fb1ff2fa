//! Counts the calls that a drain must wait for.

#[cfg(feature = "std")]
use crate::shards::Shards;
use crate::sync::{AtomicBool, AtomicU32, Ordering::SeqCst};

/// Stands for the count that is not a thread's own.
const SHARED: u8 = u8::MAX;

/// Every access is SeqCst: a call enters and then looks for a drain, a drain shows itself and then
/// counts, and so at least one of them sees the other.
#[derive(Debug)]
pub struct Gate {
    draining: AtomicBool,
    calls: AtomicU32,
    /// Where threads count once they have contended, so that entering costs no more on many.
    #[cfg(feature = "std")]
    shards: Shards,
}

impl Gate {
    pub(crate) const fn new() -> Self {
        Self {
            draining: AtomicBool::new(false),
            calls: AtomicU32::new(0),
            #[cfg(feature = "std")]
            shards: Shards::new(),
        }
    }

    #[inline]
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(SeqCst)
    }

    pub(crate) fn set_draining(&self, draining: bool) {
        self.draining.store(draining, SeqCst);
    }

    /// Gives the count to leave by.
    #[inline]
    pub(crate) fn enter(&self) -> u8 {
        #[cfg(feature = "std")]
        {
            if let Some(own) = self.shards.own() {
                own.fetch_add(1, SeqCst);
                return Shards::own_index();
            }
            let calls = self.calls.load(SeqCst);
            if self.calls.compare_exchange(calls, calls + 1, SeqCst, SeqCst).is_ok() {
                return SHARED;
            }
            self.shards.open();
        }
        self.calls.fetch_add(1, SeqCst);
        SHARED
    }

    #[inline]
    pub(crate) fn leave(&self, count: u8) {
        if count == SHARED {
            self.calls.fetch_sub(1, SeqCst);
        }
        #[cfg(feature = "std")]
        if let Some(shard) = self.shards.at(count) {
            shard.fetch_sub(1, SeqCst);
        }
    }

    pub(crate) fn calls(&self) -> u32 {
        let calls = self.calls.load(SeqCst);
        #[cfg(feature = "std")]
        let calls = self.shards.all().fold(calls, |calls, shard| calls + shard.load(SeqCst) as u32);
        calls
    }
}
