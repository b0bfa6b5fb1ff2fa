//! A fixed limit on attempts in flight.

mod count;

use core::time::Duration;

use count::Count;

use super::pressure::{DEFAULT_RESERVE_PERCENT, Pressure};
use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement, Wait};
use crate::config::{ConfigError, Source, check};
use crate::time::Instant;
use crate::{ErrorKind, Verdict};

/// Settings for a fixed limit on attempts in flight.
///
/// A call that finds it full fails at once, or waits if the pipeline has a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(deny_unknown_fields))]
pub struct Bulkhead {
    limit: u32,
    #[cfg_attr(feature = "serde", serde(default = "super::pressure::default_reserve_percent"))]
    reserve_percent: u8,
}

impl Bulkhead {
    /// At most `limit` attempts at once, from 1 to 16,777,216.
    pub const fn new(limit: u32) -> Self {
        Self { limit, reserve_percent: DEFAULT_RESERVE_PERCENT }
    }

    /// The share of slots that bulk calls leave free for higher priorities, from 0 to 99.
    /// Best-effort calls leave two thirds of it and degraded calls a third. The default is 30.
    #[must_use]
    pub const fn reserve_percent(mut self, percent: u8) -> Self {
        self.reserve_percent = percent;
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::count("bulkhead.limit", self.limit as u64, 1, 1 << 24));
        ConfigError::count("bulkhead.reserve_percent", self.reserve_percent as u64, 0, 99)
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<BulkheadPolicy, ConfigError> {
        check!(self.validate());
        Ok(BulkheadPolicy::from_source(self))
    }
}

/// A running [`Bulkhead`].
#[derive(Debug)]
pub struct BulkheadPolicy<S = Bulkhead> {
    settings: S,
    count: Count,
    pressure: Pressure,
}

/// What a [`BulkheadPolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct BulkheadSnapshot {
    pressure: u32,
}

impl<S> BulkheadPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self { settings, count: Count::new(), pressure: Pressure::new() }
    }

    pub(crate) fn in_flight(&self) -> u32 {
        self.count.in_use()
    }
}

/// Heavy use in the past does not cost a tenant its equal share of the slots.
#[inline]
fn within_equal_share(request: &Request, limit: u32) -> Request {
    Request { excess: if request.slots_if_equal <= limit { 0 } else { request.excess }, ..*request }
}

impl<S: Source<Bulkhead>> Policy for BulkheadPolicy<S> {
    type Permit = ();
    type Snapshot = BulkheadSnapshot;

    #[inline(always)]
    fn admit(&self, request: &mut Request, _: &mut impl Env) -> Result<(), Refusal> {
        let Bulkhead { limit, reserve_percent } = self.settings.read(|settings| *settings);
        let mut headroom = 0;
        if !request.is_foremost() {
            headroom = self.pressure.headroom(&within_equal_share(request, limit), limit, reserve_percent);
        }
        self.count.take(limit - headroom).map_err(|taken| {
            self.pressure.note_refusal(&within_equal_share(request, limit), taken >= limit);
            Refusal::new(ErrorKind::BulkheadFull, Wait::ForRelease)
        })
    }

    #[inline(always)]
    fn settle(&self, (): (), settlement: &Settlement, _: &mut impl Env) {
        self.count.give_back(|| self.settings.read(|settings| settings.limit));
        if settlement.verdict() != Verdict::Rejected {
            self.pressure.ease();
        }
    }

    fn metrics<'a>(&'a self, _: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let limit = self.settings.read(|settings| settings.limit);
        report(PolicyMetrics::Bulkhead { in_flight: self.in_flight(), limit });
    }

    fn snapshot(&self, _: Instant) -> BulkheadSnapshot {
        BulkheadSnapshot { pressure: self.pressure.level() }
    }

    fn restore(&self, snapshot: &BulkheadSnapshot, _: Duration, _: Instant) {
        self.pressure.set(snapshot.pressure);
    }

    fn reset(&self) {
        self.pressure.set(0);
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for BulkheadPolicy<crate::config::Live<Bulkhead>> {
    type Settings = Bulkhead;
    const PLACEHOLDER: Bulkhead = Bulkhead::new(1);

    fn live(settings: Bulkhead) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Bulkhead, _: Instant) {
        self.settings.set(settings);
    }
}
