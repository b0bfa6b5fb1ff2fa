use core::time::Duration;

use crate::config::{ConfigError, check};
use crate::time::{MAX_DURATION, Span};

/// How long a cache keeps and shares values. A `FixedCache` takes these whole; a service sets the
/// same things on its cache's builder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheSettings {
    pub(super) ttl: Span,
    pub(super) stale_while_revalidate: Span,
    pub(super) stale_if_error: Span,
    pub(super) join_within: Span,
}

impl CacheSettings {
    /// Values live for a minute and are never served stale. A load takes joiners for 30 seconds.
    pub const fn new() -> Self {
        Self {
            ttl: Span::secs(60),
            stale_while_revalidate: Span::ZERO,
            stale_if_error: Span::ZERO,
            join_within: Span::secs(30),
        }
    }

    /// How long a value is fresh, from the end of its load.
    #[must_use]
    pub const fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Span::of(ttl);
        self
    }

    /// For this long after a value's time to live, one caller refreshes it while the others get the
    /// stale value at once. So does that caller, if the refresh fails.
    #[must_use]
    pub const fn stale_while_revalidate(mut self, window: Duration) -> Self {
        self.stale_while_revalidate = Span::of(window);
        self
    }

    /// For this long after a value's time to live, a call that fails gets the stale value, unless
    /// it was cancelled or the upstream gave a real answer.
    #[must_use]
    pub const fn stale_if_error(mut self, window: Duration) -> Self {
        self.stale_if_error = Span::of(window);
        self
    }

    /// How long a load takes joiners. After that it counts as stuck, and the next caller starts
    /// another.
    #[must_use]
    pub const fn join_within(mut self, limit: Duration) -> Self {
        self.join_within = Span::of(limit);
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        const fn window(field: &'static str, window: Span) -> Result<(), ConfigError> {
            ConfigError::duration_between(field, window, Span::ZERO, Span::of(MAX_DURATION))
        }
        check!(ConfigError::duration("cache.ttl", self.ttl));
        check!(window("cache.stale_while_revalidate", self.stale_while_revalidate));
        check!(window("cache.stale_if_error", self.stale_if_error));
        ConfigError::duration("cache.join_within", self.join_within)
    }

    /// How long a value is kept after its time to live.
    pub(super) fn grace(&self) -> Span {
        self.stale_while_revalidate.max(self.stale_if_error)
    }
}

impl Default for CacheSettings {
    fn default() -> Self {
        Self::new()
    }
}
