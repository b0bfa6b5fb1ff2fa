use core::time::Duration;

use super::BreakerPolicy;
use crate::config::{ConfigError, check};
use crate::time::Span;

/// The largest window, which keeps its arithmetic within 32 bits.
pub(super) const MAX_WINDOW: u16 = 4096;

/// Settings for a circuit breaker, which stops calling an upstream that is failing.
///
/// By default it opens when half of about the last 100 calls within 5 minutes failed, and there were
/// at least 20, or at 10 failures in a row. Overloads and abandoned attempts count for nothing,
/// unless 100 come in a row and either last for 2 s or are all that the window holds.
///
/// It then refuses calls for 15 s, and lets one probe through at a time. Three successes close it.
/// A failure opens it for twice as long as before, up to 5 minutes, and an overload for as long.
///
/// ```
/// use core::time::Duration;
/// use resilix_core::Breaker;
///
/// let breaker = Breaker::new().consecutive_failures(5).open_for(Duration::from_secs(30));
/// assert!(breaker.validate().is_ok());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Breaker {
    pub(super) by_failure_rate: bool,
    pub(super) by_consecutive_failures: bool,
    pub(super) failure_percent: u8,
    pub(super) slow_percent: u8,
    pub(super) slow_after: Span,
    pub(super) consecutive_failures: u32,
    pub(super) window_calls: u32,
    pub(super) window: Span,
    minimum_calls: Option<u32>,
    open_for: Span,
    max_open_for: Span,
    pub(super) probes: u32,
    pub(super) probe_timeout: Span,
    pub(super) successes_to_close: u32,
    pub(super) ramp_for: Span,
}

impl Breaker {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            by_failure_rate: true,
            by_consecutive_failures: true,
            failure_percent: 50,
            slow_percent: 50,
            slow_after: Span::NEVER,
            consecutive_failures: 10,
            window_calls: 100,
            window: Span::secs(300),
            minimum_calls: None,
            open_for: Span::NEVER,
            max_open_for: Span::NEVER,
            probes: 1,
            probe_timeout: Span::secs(30),
            successes_to_close: 3,
            ramp_for: Span::NEVER,
        }
    }

    /// Opens at this many failures in a row, however far apart, from 1 to 65,535. The default is 10.
    #[must_use]
    pub const fn consecutive_failures(mut self, failures: u32) -> Self {
        self.consecutive_failures = failures;
        self
    }

    /// Whether failures in a row open it. By default they do.
    #[must_use]
    pub const fn by_consecutive_failures(mut self, enabled: bool) -> Self {
        self.by_consecutive_failures = enabled;
        self
    }

    /// Opens at a failure that leaves this share of the window failed, from 1 to 100. The default
    /// is 50.
    #[must_use]
    pub const fn failure_percent(mut self, percent: u8) -> Self {
        self.failure_percent = percent;
        self
    }

    /// Whether the failure rate opens it. By default it does.
    #[must_use]
    pub const fn by_failure_rate(mut self, enabled: bool) -> Self {
        self.by_failure_rate = enabled;
        self
    }

    /// Counts an attempt that takes at least this long as slow. By default none is.
    #[must_use]
    pub const fn slow_after(mut self, latency: Duration) -> Self {
        self.slow_after = Span::of(latency);
        self
    }

    /// Opens when this share of the window was slow, from 1 to 100. The default is 50.
    #[must_use]
    pub const fn slow_percent(mut self, percent: u8) -> Self {
        self.slow_percent = percent;
        self
    }

    /// Takes rates over about this many of the latest calls, from 1 to 4,096. The default is 100.
    #[must_use]
    pub const fn window_calls(mut self, calls: u32) -> Self {
        self.window_calls = calls;
        self
    }

    /// A call leaves the window after between half of this time and all of it. The default is
    /// 5 minutes.
    #[must_use]
    pub const fn window(mut self, duration: Duration) -> Self {
        self.window = Span::of(duration);
        self
    }

    /// No rate opens it until the window holds this many calls. The default is 20, or
    /// [`window_calls`](Self::window_calls) if that is fewer.
    #[must_use]
    pub const fn minimum_calls(mut self, calls: u32) -> Self {
        self.minimum_calls = Some(calls);
        self
    }

    /// How long it stays open at first. The default is 15 s, or
    /// [`max_open_for`](Self::max_open_for) if that is shorter.
    #[must_use]
    pub const fn open_for(mut self, duration: Duration) -> Self {
        self.open_for = Span::of(duration);
        self
    }

    /// The open period doubles at each failed probe, up to this. The default is 5 minutes, or
    /// [`open_for`](Self::open_for) if that is longer.
    #[must_use]
    pub const fn max_open_for(mut self, duration: Duration) -> Self {
        self.max_open_for = Span::of(duration);
        self
    }

    /// How many probes may run at once, from 1 to 255. The default is 1.
    #[must_use]
    pub const fn probes(mut self, probes: u32) -> Self {
        self.probes = probes;
        self
    }

    /// Once probes have been in flight for this long without a break, their slots go to new ones.
    /// Their results still count. The default is 30 s.
    #[must_use]
    pub const fn probe_timeout(mut self, limit: Duration) -> Self {
        self.probe_timeout = Span::of(limit);
        self
    }

    /// How many probes must succeed, from 1 to 255. The default is 3.
    #[must_use]
    pub const fn successes_to_close(mut self, successes: u32) -> Self {
        self.successes_to_close = successes;
        self
    }

    /// After the probes, lets a growing share of calls through over this time, instead of all at
    /// once. Lower priorities start later. Opening again on the way counts as a failed probe.
    #[must_use]
    pub const fn ramp_for(mut self, duration: Duration) -> Self {
        self.ramp_for = Span::of(duration);
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range, or two that contradict each other.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        let (failures, window_calls) = (self.consecutive_failures as u64, self.window_calls as u64);
        check!(ConfigError::count("breaker.consecutive_failures", failures, 1, u16::MAX as u64));
        check!(ConfigError::count("breaker.failure_percent", self.failure_percent as u64, 1, 100));
        check!(ConfigError::count("breaker.slow_percent", self.slow_percent as u64, 1, 100));
        check!(ConfigError::count("breaker.window_calls", window_calls, 1, MAX_WINDOW as u64));
        check!(ConfigError::count("breaker.minimum_calls", self.minimum() as u64, 1, MAX_WINDOW as u64));
        check!(ConfigError::count("breaker.probes", self.probes as u64, 1, 255));
        check!(ConfigError::count("breaker.successes_to_close", self.successes_to_close as u64, 1, 255));
        check!(ConfigError::duration("breaker.slow_after", self.slow_after));
        check!(ConfigError::duration("breaker.window", self.window));
        check!(ConfigError::duration("breaker.open_for", self.open_for));
        check!(ConfigError::duration("breaker.max_open_for", self.max_open_for));
        check!(ConfigError::duration("breaker.probe_timeout", self.probe_timeout));
        check!(ConfigError::duration("breaker.ramp_for", self.ramp_for));
        check!(ConfigError::count_within(
            ("breaker.minimum_calls", self.minimum() as u64),
            ("breaker.window_calls", window_calls),
        ));
        ConfigError::duration_within(
            ("breaker.open_for", self.open_for),
            ("breaker.max_open_for", self.max_open_for),
        )
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<BreakerPolicy, ConfigError> {
        check!(self.validate());
        Ok(BreakerPolicy::from_source(self))
    }

    #[inline(always)]
    pub(super) const fn minimum(&self) -> u32 {
        match self.minimum_calls {
            Some(calls) => calls,
            None if self.window_calls < 20 => self.window_calls,
            None => 20,
        }
    }

    #[inline(always)]
    pub(super) fn first_open(&self) -> Span {
        if self.open_for == Span::NEVER { self.max_open_for.min(Span::secs(15)) } else { self.open_for }
    }

    #[inline(always)]
    pub(super) fn longest_open(&self) -> Span {
        if self.max_open_for == Span::NEVER {
            self.first_open().max(Span::secs(300))
        } else {
            self.max_open_for
        }
    }

    #[inline(always)]
    pub(super) fn detects_slow(&self) -> bool {
        self.slow_after != Span::NEVER
    }

    #[inline(always)]
    pub(super) fn takes_rates(&self) -> bool {
        self.by_failure_rate || self.detects_slow()
    }

    #[inline(always)]
    pub(super) fn ramps(&self) -> bool {
        self.ramp_for != Span::NEVER
    }

    #[inline(always)]
    pub(super) fn half_window(&self) -> Span {
        Span(self.window.0.div_ceil(2))
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new()
    }
}
