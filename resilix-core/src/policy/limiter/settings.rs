use super::LimiterPolicy;
use crate::config::{ConfigError, check};

/// The most attempts in flight that a setting may allow.
pub(super) const LARGEST: u32 = 1 << 22;

/// Settings for a limit on attempts in flight that finds the upstream's capacity by itself.
///
/// It needs none. A call that finds the limit reached fails at once, or waits if the pipeline has
/// a queue.
///
/// ```
/// use resilix_core::AdaptiveLimit;
///
/// // The connection pool holds 200, so there is no point in sending more.
/// let limiter = AdaptiveLimit::new().max(200).build()?;
/// # Ok::<(), resilix_core::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct AdaptiveLimit {
    min: u32,
    pub(super) max: u32,
    burst: u32,
}

impl AdaptiveLimit {
    /// A limit from 1 to 4,194,304 that lets a burst of 512 through to a healthy upstream.
    pub const fn new() -> Self {
        Self { min: 1, max: LARGEST, burst: 512 }
    }

    /// The lowest that the limit goes, from 1 to [`max`](Self::max).
    #[must_use]
    pub const fn min(mut self, limit: u32) -> Self {
        self.min = limit;
        self
    }

    /// The most attempts in flight, whatever is learned, from 1 to 4,194,304.
    #[must_use]
    pub const fn max(mut self, limit: u32) -> Self {
        self.max = limit;
        self
    }

    /// How many attempts may be in flight at the start, and in a sudden burst while the upstream is
    /// healthy, from 1 to 4,194,304. Lower it for a small upstream that may be met already overloaded.
    #[must_use]
    pub const fn burst(mut self, attempts: u32) -> Self {
        self.burst = attempts;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        let (min, max) = (("adaptive_limit.min", self.min as u64), ("adaptive_limit.max", self.max as u64));
        check!(ConfigError::count(min.0, min.1, 1, LARGEST as u64));
        check!(ConfigError::count(max.0, max.1, 1, LARGEST as u64));
        check!(ConfigError::count("adaptive_limit.burst", self.burst as u64, 1, LARGEST as u64));
        ConfigError::count_within(min, max)
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<LimiterPolicy, ConfigError> {
        check!(self.validate());
        Ok(LimiterPolicy::from_source(self))
    }

    /// The limit in force, given the one that was learned.
    #[inline]
    pub(super) fn bound(&self, learned: u32, allows_burst: bool) -> u32 {
        learned.max(if allows_burst { self.burst } else { 0 }).max(self.min).min(self.max)
    }
}

impl Default for AdaptiveLimit {
    fn default() -> Self {
        Self::new()
    }
}
