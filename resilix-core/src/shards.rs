//! A word for each thread, made only once threads are seen to contend for a shared one.

use std::boxed::Box;

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicU64, OnceLock, thread_index};

const SHARDS: usize = if cfg!(all(test, loom)) { 2 } else { 16 };

/// Words in separate cache lines. Threads may share one, so each is still atomic.
#[derive(Debug)]
pub(crate) struct Shards(OnceLock<Box<[CachePadded<AtomicU64>; SHARDS]>>);

impl Shards {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// This thread's word, if there are any.
    #[inline(always)]
    pub(crate) fn own(&self) -> Option<&AtomicU64> {
        self.0.get().map(|shards| &*shards[usize::from(Self::own_index())])
    }

    #[inline(always)]
    pub(crate) fn own_index() -> u8 {
        (thread_index() % SHARDS) as u8
    }

    #[inline(always)]
    pub(crate) fn at(&self, index: u8) -> Option<&AtomicU64> {
        self.0.get()?.get(usize::from(index)).map(|shard| &**shard)
    }

    /// Makes the words, all zero, if that has not been done.
    #[cold]
    pub(crate) fn open(&self) {
        self.0.get_or_init(Box::default);
    }

    #[inline]
    pub(crate) fn all(&self) -> impl Iterator<Item = &AtomicU64> {
        self.0.get().map_or(&[][..], |shards| &shards[..]).iter().map(|shard| &**shard)
    }
}
