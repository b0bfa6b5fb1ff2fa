//! Counts the calls that a drain must wait for.

use crate::sync::{AtomicBool, AtomicU32, Ordering};

/// Threads count in separate cache lines, so that entering costs no more on many than on one.
#[cfg(feature = "std")]
type Counts = [crossbeam_utils::CachePadded<AtomicU32>; 8];
#[cfg(not(feature = "std"))]
type Counts = [AtomicU32; 1];

/// Every access is SeqCst: a call enters and then looks for a drain, a drain shows itself and then
/// counts, and so at least one of them sees the other.
#[derive(Debug)]
pub struct Gate {
    draining: AtomicBool,
    counts: Counts,
}

impl Gate {
    pub(crate) const fn new() -> Self {
        #[cfg(feature = "std")]
        let counts = [const { crossbeam_utils::CachePadded::new(AtomicU32::new(0)) }; _];
        #[cfg(not(feature = "std"))]
        let counts = [AtomicU32::new(0)];
        Self { draining: AtomicBool::new(false), counts }
    }

    #[inline]
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(Ordering::SeqCst)
    }

    pub(crate) fn set_draining(&self, draining: bool) {
        self.draining.store(draining, Ordering::SeqCst);
    }

    /// Gives the count to leave by.
    #[inline]
    pub(crate) fn enter(&self) -> u8 {
        let index = crate::sync::thread_index() % self.counts.len();
        if let Some(count) = self.counts.get(index) {
            count.fetch_add(1, Ordering::SeqCst);
        }
        index as u8
    }

    #[inline]
    pub(crate) fn leave(&self, index: u8) {
        if let Some(count) = self.counts.get(usize::from(index)) {
            count.fetch_sub(1, Ordering::SeqCst);
        }
    }

    pub(crate) fn calls(&self) -> u32 {
        self.counts.iter().map(|count| count.load(Ordering::SeqCst)).sum()
    }
}
