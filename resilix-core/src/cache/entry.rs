//! A value with its age.

use crate::time::{Instant, Span};

#[derive(Clone)]
pub struct Entry<T> {
    pub(super) value: T,
    pub(super) life: Life,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Life {
    /// A clock reading that wraps, since a value from a store can be older than the clock.
    born: u64,
    pub(super) ttl: Span,
}

impl Life {
    #[inline]
    pub(super) fn new(now: Instant, age: Span, ttl: Span) -> Self {
        Self { born: now.as_nanos().wrapping_sub(age.0.min(1 << 62)), ttl }
    }

    /// Zero if the clock has stepped back.
    #[inline]
    pub(super) fn age(&self, now: Instant) -> Span {
        Span(now.as_nanos().wrapping_sub(self.born).cast_signed().max(0).cast_unsigned())
    }

    #[inline]
    pub(super) fn is_fresh(&self, now: Instant) -> bool {
        self.age(now) < self.ttl
    }

    /// Whether it is fresh, or has been stale for less than `window`.
    #[inline]
    pub(super) fn is_within(&self, window: Span, now: Instant) -> bool {
        self.age(now) < self.ttl.plus(window)
    }

    /// As a call sees it that has a time to live of its own.
    #[inline]
    pub(super) fn capped(self, ttl: Span) -> Self {
        Self { ttl: self.ttl.min(ttl), ..self }
    }

    /// When a value that was loaded in this process turns stale.
    #[cfg(feature = "std")]
    pub(super) fn stale_at(&self) -> Instant {
        Instant::from_nanos(self.born).plus(self.ttl)
    }
}
