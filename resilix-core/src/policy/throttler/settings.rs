use core::time::Duration;

use super::ThrottlerPolicy;
use crate::config::{ConfigError, check};
use crate::time::Span;

/// Settings for the adaptive throttler, which sheds the calls that an upstream would not accept.
///
/// It refuses with probability `(requests − K·accepts) / (requests + 1)`, where its own refusals
/// count as requests, so a failing upstream sees about `K` times what it accepts. Low priorities go
/// first, and within a priority the tenants that are above their share.
///
/// A breaker's probes bypass it. A successful probe clears it, as do 10 s in which the upstream
/// accepts every call (20 s if those are fewer than 10). So does the first accept after an outage:
/// five or more failures in a row, with nothing accepted for an eighth to a quarter of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Throttler {
    pub(super) multiplier_percent: u32,
    pub(super) window: Span,
    pub(super) minimum_calls: u32,
    pub(super) max_refusal_percent: u8,
}

impl Throttler {
    /// The defaults: `K` is 2 over 2 minutes and at least 10 calls, and it refuses at most 90%.
    pub const fn new() -> Self {
        Self { multiplier_percent: 200, window: Span::secs(120), minimum_calls: 10, max_refusal_percent: 90 }
    }

    /// `K` in percent, from 101 to 10,000. Lower sheds sooner. The default is 200.
    #[must_use]
    pub const fn multiplier_percent(mut self, percent: u32) -> Self {
        self.multiplier_percent = percent;
        self
    }

    /// How long it remembers calls. The default is 2 minutes.
    #[must_use]
    pub const fn window(mut self, duration: Duration) -> Self {
        self.window = Span::of(duration);
        self
    }

    /// It refuses nothing until the window holds this many calls, from 1 to 1,000,000. The default
    /// is 10.
    #[must_use]
    pub const fn minimum_calls(mut self, calls: u32) -> Self {
        self.minimum_calls = calls;
        self
    }

    /// The most that it refuses, from 1 to 99. The rest is how it learns of a recovery. The default
    /// is 90.
    #[must_use]
    pub const fn max_refusal_percent(mut self, percent: u8) -> Self {
        self.max_refusal_percent = percent;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::count(
            "throttler.multiplier_percent",
            self.multiplier_percent as u64,
            101,
            10_000
        ));
        check!(ConfigError::duration("throttler.window", self.window));
        check!(ConfigError::count("throttler.minimum_calls", self.minimum_calls as u64, 1, 1_000_000));
        ConfigError::count("throttler.max_refusal_percent", self.max_refusal_percent as u64, 1, 99)
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<ThrottlerPolicy, ConfigError> {
        check!(self.validate());
        Ok(ThrottlerPolicy::from_source(self))
    }
}

impl Default for Throttler {
    fn default() -> Self {
        Self::new()
    }
}
