use core::marker::PhantomData;
use core::time::Duration;

use super::{HeapMemory, SharedCache};
use crate::ConfigError;
use crate::cache::{Cache, CacheSettings};

const DEFAULT_CAPACITY: usize = 10_000;

/// Builds a [`Cache`].
#[derive(Debug)]
#[must_use = "a builder does nothing until `build`"]
pub struct Builder<K, V, C> {
    pub(in crate::cache) clock: C,
    pub(in crate::cache) settings: CacheSettings,
    pub(in crate::cache) capacity: Option<usize>,
    entries: PhantomData<fn() -> (K, V)>,
}

impl<K, V: Clone, C: Default> SharedCache<K, V, C> {
    /// Starts a cache of 10,000 values that live for a minute.
    pub fn builder() -> Builder<K, V, C> {
        Builder::new(C::default())
    }
}

impl<K, V: Clone, C> Builder<K, V, C> {
    /// Starts a cache on `clock`, which is the runtime of the pipelines that use it.
    pub fn new(clock: C) -> Self {
        Self { clock, settings: CacheSettings::new(), capacity: None, entries: PhantomData }
    }

    /// The most values that it holds, over all tenants, from 1 to 1,000,000,000. The default is
    /// 10,000. Memory is taken as values arrive.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.capacity = Some(capacity);
        self
    }

    /// How long a value is fresh, from the end of its load. The default is a minute.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.settings = self.settings.ttl(ttl);
        self
    }

    /// Has one caller refresh a stale value while the others are served it: see
    /// [`CacheSettings::stale_while_revalidate`].
    pub fn stale_while_revalidate(mut self, window: Duration) -> Self {
        self.settings = self.settings.stale_while_revalidate(window);
        self
    }

    /// Serves a stale value to a call that fails: see [`CacheSettings::stale_if_error`].
    pub fn stale_if_error(mut self, window: Duration) -> Self {
        self.settings = self.settings.stale_if_error(window);
        self
    }

    /// How long a load takes joiners before it counts as stuck. The default is 30 seconds.
    pub fn join_within(mut self, limit: Duration) -> Self {
        self.settings = self.settings.join_within(limit);
        self
    }

    /// Makes the cache.
    ///
    /// # Errors
    /// Names the first setting that is out of range.
    pub fn build(self) -> Result<SharedCache<K, V, C>, ConfigError>
    where
        C: crate::time::Clock,
    {
        let capacity = self.capacity.unwrap_or(DEFAULT_CAPACITY);
        self.settings.validate()?;
        ConfigError::count("cache.capacity", capacity as u64, 1, 1_000_000_000)?;
        HeapMemory::new(self.clock, self.settings, capacity).map(Cache)
    }
}
