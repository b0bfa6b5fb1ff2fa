use core::time::Duration;

use super::bucket::Scale;
use super::{DEFAULT_SLOTS, RateLimitPolicy};
use crate::config::{ConfigError, check};
use crate::policy::pressure::DEFAULT_RESERVE_PERCENT;
use crate::time::{MAX_DURATION, Span};

/// Settings for a limit on the cost of the calls that start in a period.
///
/// | Kind | Made by | The most in any one period |
/// |---|---|---|
/// | strict sliding window | `per_second(n)` | `n` |
/// | token bucket, which starts full | `per_second(n).burst(b)` | `n + b` |
///
/// A window is exact for `n` up to 64. Above that it counts calls that are close together as made
/// with the last of them, which costs under 2% of the rate. A bucket is exact, and takes no lock.
///
/// A call that finds the limit spent fails at once with the time to come back, or waits if the
/// pipeline has a queue. Once its true cost is known, the difference is a refund or a debt.
/// A debt cannot recall calls that have started, so for a quota that must never be passed, give
/// each call the most that it could cost and let the refunds fill the gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(from = "Written"))]
pub struct RateLimit {
    pub(super) limit: u32,
    pub(super) period: Span,
    pub(super) burst: Option<u32>,
    pub(super) reserve_percent: u8,
    pub(super) scale: Scale,
}

impl RateLimit {
    /// At most `limit` in any second.
    pub const fn per_second(limit: u32) -> Self {
        Self::per(limit, Duration::from_secs(1))
    }

    /// At most `limit` in any minute.
    pub const fn per_minute(limit: u32) -> Self {
        Self::per(limit, Duration::from_secs(60))
    }

    /// At most `limit` in any `period`.
    pub const fn per(limit: u32, period: Duration) -> Self {
        let (period, reserve_percent) = (Span::of(period), DEFAULT_RESERVE_PERCENT);
        Self { limit, period, burst: None, reserve_percent, scale: Scale::UNUSED }
    }

    /// Makes it a token bucket that holds `burst`, and refills continuously at the rate.
    #[must_use]
    pub const fn burst(mut self, burst: u32) -> Self {
        self.burst = Some(burst);
        self.scale = Scale::new(self.limit, self.period, burst);
        self
    }

    /// The share of the window or the burst that bulk calls leave for higher priorities, from 0 to
    /// 99. Best-effort calls leave two thirds of it and degraded calls a third. The default is 30.
    #[must_use]
    pub const fn reserve_percent(mut self, percent: u8) -> Self {
        self.reserve_percent = percent;
        self
    }

    /// The `SLOTS` that a [`RateLimitPolicy`] needs for these settings: none for a bucket, and at
    /// most 64. A window with fewer stays strict, but admits less than it could.
    pub const fn window_slots(&self) -> usize {
        match self.burst {
            Some(_) => 0,
            None if self.limit < DEFAULT_SLOTS as u32 => self.limit as usize,
            None => DEFAULT_SLOTS,
        }
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::count("rate_limit.limit", self.limit as u64, 1, u32::MAX as u64));
        check!(ConfigError::duration("rate_limit.period", self.period));
        if let Some(burst) = self.burst {
            check!(ConfigError::count("rate_limit.burst", burst as u64, 1, self.scale.largest_burst()));
        }
        ConfigError::count("rate_limit.reserve_percent", self.reserve_percent as u64, 0, 99)
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<RateLimitPolicy, ConfigError> {
        check!(self.validate());
        Ok(RateLimitPolicy::from_source(self))
    }

    /// The most that can be spent at once.
    #[inline(always)]
    pub(super) fn capacity(&self) -> u32 {
        self.burst.unwrap_or(self.limit)
    }

    /// Forgives what a bucket could not repay within the longest duration, so that one absurd cost or
    /// snapshot does not shut it for good.
    #[inline]
    pub(super) fn repayable(&self, spent_ticks: u64) -> u64 {
        let full = self.scale.of_tokens(self.capacity().into());
        spent_ticks.min(full.saturating_add(self.scale.of_span(Span::of(MAX_DURATION))))
    }
}

/// The settings as a file has them. The period is a second unless it says otherwise.
#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename = "RateLimit")]
struct Written {
    limit: u32,
    period: Option<Span>,
    burst: Option<u32>,
    reserve_percent: Option<u8>,
}

#[cfg(feature = "serde")]
impl From<Written> for RateLimit {
    fn from(written: Written) -> Self {
        let window = Self::per(written.limit, written.period.unwrap_or(Span::secs(1)).duration())
            .reserve_percent(written.reserve_percent.unwrap_or(DEFAULT_RESERVE_PERCENT));
        written.burst.map_or(window, |burst| window.burst(burst))
    }
}
