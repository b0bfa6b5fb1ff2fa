use core::fmt;
use core::time::Duration;
use std::sync::Arc;

use super::exchange::Link;
use super::{Remote, Store, StoreCache};
use crate::ConfigError;
use crate::cache::{Builder, Cache};
use crate::time::{MAX_DURATION, Span};

/// Builds a [`StoreCache`].
#[must_use = "a builder does nothing until `build`"]
pub struct StoreBuilder<K, V: Clone, R> {
    cache: Builder<K, V, R>,
    link: Link<K, V>,
}

impl<K: Send + Sync + 'static, V: Clone + Send + Sync + 'static, R> Builder<K, V, R> {
    /// Keeps values in `store` in place of memory. Put it after the cache's other settings.
    pub fn store(self, store: impl Store<K, V>) -> StoreBuilder<K, V, R> {
        let link = Link { store: Arc::new(store), timeout: Span::millis(100), lease_wait: Span::secs(5) };
        StoreBuilder { cache: self, link }
    }
}

impl<K, V: Clone, R> StoreBuilder<K, V, R> {
    /// How long to wait for each answer from the store, before the call goes on without it. The
    /// default is 100 ms. A lookup never takes more than half of the time that a call has left.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.link.timeout = Span::of(timeout);
        self
    }

    /// How long to wait for another process's load, before making one that is not kept. The default
    /// is 5 seconds.
    pub fn lease_wait(mut self, limit: Duration) -> Self {
        self.link.lease_wait = Span::of(limit);
        self
    }

    /// Makes the cache.
    ///
    /// # Errors
    /// Names the first setting that is out of range, or a capacity, which is the store's to set.
    pub fn build(self) -> Result<StoreCache<K, V, R>, ConfigError> {
        let Self { cache, link } = self;
        cache.settings.validate()?;
        ConfigError::duration("cache.store_timeout", link.timeout)?;
        ConfigError::duration_between(
            "cache.lease_wait",
            link.lease_wait,
            Span::ZERO,
            Span::of(MAX_DURATION),
        )?;
        if cache.capacity.is_some() {
            return Err(ConfigError::new(
                "cache.capacity",
                "cannot be set with a store, which bounds itself",
            ));
        }
        Ok(Cache(Remote::new(link, cache.clock, cache.settings)))
    }
}

impl<K, V: Clone, R> fmt::Debug for StoreBuilder<K, V, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreBuilder").field("settings", &self.cache.settings).finish_non_exhaustive()
    }
}
