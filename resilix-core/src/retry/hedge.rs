use core::time::Duration;

use crate::Verdict;
use crate::config::{ConfigError, Source, check};
use crate::padded::Padded;
use crate::policy::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::sync::Lock;
use crate::time::{Instant, MAX_DURATION, Span};

/// Calls that are measured before the first hedge.
const WARM_UP: u16 = 20;
/// Healthy answers that it takes to start hedging again after a sign of overload.
const CALM: u8 = 50;

/// Settings for when a hedged call sends its second attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Hedge {
    after: Span,
}

impl Hedge {
    /// After the 95th percentile of the pipeline's hedged calls, once 20 have been measured.
    pub const fn new() -> Self {
        Self { after: Span::NEVER }
    }

    /// After a fixed delay.
    pub const fn after(delay: Duration) -> Self {
        Self { after: Span::of(delay) }
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// The delay is zero or over 365 days.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::duration("hedge.after", self.after)
    }

    /// Makes the running estimator, for code that does its own hedging.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<HedgePolicy, ConfigError> {
        check!(self.validate());
        Ok(HedgePolicy::from_source(self))
    }
}

impl Default for Hedge {
    fn default() -> Self {
        Self::new()
    }
}

/// A running [`Hedge`]. It admits every first attempt, and learns the delay from how they settle.
#[derive(Debug)]
pub struct HedgePolicy<S = Hedge> {
    settings: S,
    state: Padded<Lock<HedgeSnapshot>>,
}

/// What a [`HedgePolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct HedgeSnapshot {
    p95_nanos: u64,
    samples: u16,
    until_calm: u8,
}

impl HedgeSnapshot {
    const NEW: Self = Self { p95_nanos: 0, samples: 0, until_calm: 0 };

    /// Steps up 19 times as far as it steps down, and so rests where one call in 20 is slower.
    /// That needs only the comparison, which is all that an outrun attempt can give.
    fn measure(&mut self, latency: Span) {
        self.samples = self.samples.saturating_add(1);
        if self.samples <= WARM_UP {
            self.p95_nanos = self.p95_nanos.max(latency.0);
        } else {
            // Long steps at first undo a warm-up that met a stall.
            let step = (self.p95_nanos >> self.samples.ilog2().min(9)) + 1;
            self.p95_nanos = if latency.0 > self.p95_nanos {
                self.p95_nanos + 19 * step
            } else {
                self.p95_nanos.saturating_sub(step)
            };
        }
        self.p95_nanos = self.p95_nanos.min(Span::of(MAX_DURATION).0);
    }
}

impl<S> HedgePolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self { settings, state: Padded::new(Lock::new(HedgeSnapshot::NEW)) }
    }
}

impl<S: Source<Hedge>> HedgePolicy<S> {
    /// How long to wait before hedging. `None` while it is warming up, or the upstream is overloaded.
    pub fn delay(&self) -> Option<Duration> {
        self.delay_span().finite()
    }

    pub(crate) fn delay_span(&self) -> Span {
        let fixed = self.settings.read(|hedge| hedge.after);
        let state = self.state.with(|state| *state);
        if state.until_calm > 0 {
            Span::NEVER
        } else if fixed == Span::NEVER && state.samples >= WARM_UP {
            Span(state.p95_nanos)
        } else {
            fixed
        }
    }
}

impl<S: Source<Hedge>> Policy for HedgePolicy<S> {
    type Permit = ();
    type Snapshot = HedgeSnapshot;

    fn admit(&self, _: &mut Request, _: &mut impl Env) -> Result<(), Refusal> {
        Ok(())
    }

    fn settle(&self, (): (), settlement: &Settlement, env: &mut impl Env) {
        let latency = settlement.latency_span(env);
        self.state.with(|state| match settlement.verdict() {
            Verdict::Success | Verdict::Answered => {
                state.until_calm = state.until_calm.saturating_sub(1);
                state.measure(latency);
            }
            Verdict::Overload | Verdict::Timeout => state.until_calm = CALM,
            Verdict::Abandoned if state.samples >= WARM_UP && latency.0 >= state.p95_nanos => {
                state.measure(Span::NEVER);
            }
            Verdict::Abandoned | Verdict::Transient | Verdict::Rejected => {}
        });
    }

    fn metrics<'a>(&'a self, _: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        report(PolicyMetrics::Hedge { delay: self.delay() });
    }

    fn snapshot(&self, _: Instant) -> HedgeSnapshot {
        self.state.with(|state| *state)
    }

    fn restore(&self, snapshot: &HedgeSnapshot, _: Duration, _: Instant) {
        let p95_nanos = snapshot.p95_nanos.min(Span::of(MAX_DURATION).0);
        self.state.with(|state| *state = HedgeSnapshot { p95_nanos, ..*snapshot });
    }

    fn reset(&self) {
        self.state.with(|state| *state = HedgeSnapshot::NEW);
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for HedgePolicy<crate::config::Live<Hedge>> {
    type Settings = Hedge;
    const PLACEHOLDER: Hedge = Hedge::new();

    fn live(settings: Hedge) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Hedge, _: Instant) {
        self.settings.set(settings);
    }
}
