//! One pause for every caller, when the upstream asks for it.

use core::time::Duration;

use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::config::{ConfigError, Source, check};
use crate::sync::{AtomicU64, Ordering};
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// Settings for pausing every call when one meets an overload with a hint, such as `Retry-After`.
///
/// Each call that finds it paused is told a time of its own, up to an eighth of the pause after its
/// end, so that callers do not all return at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Pushback {
    cap: Span,
}

impl Pushback {
    /// Pauses for as long as the upstream asks, up to 60 s.
    pub const fn new() -> Self {
        Self { cap: Span::secs(60) }
    }

    /// The longest pause that one hint can cause. The default is 60 s.
    #[must_use]
    pub const fn cap(mut self, longest: Duration) -> Self {
        self.cap = Span::of(longest);
        self
    }

    /// Checks the settings.
    ///
    /// # Errors
    /// Names the field that is out of range.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::duration("pushback.cap", self.cap)
    }

    /// Makes the running policy, to compose or share by hand.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub const fn build(self) -> Result<PushbackPolicy, ConfigError> {
        check!(self.validate());
        Ok(PushbackPolicy::from_source(self))
    }
}

impl Default for Pushback {
    fn default() -> Self {
        Self::new()
    }
}

/// A running [`Pushback`].
#[derive(Debug)]
pub struct PushbackPolicy<S = Pushback> {
    settings: S,
    /// Zero once a call has seen the pause end, so that later ones need no clock.
    until: AtomicU64,
    /// The length of the pause that ends last, which scales the jitter.
    length: AtomicU64,
}

/// What a [`PushbackPolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct PushbackSnapshot {
    nanos_left: u64,
    length_nanos: u64,
}

impl<S> PushbackPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self { settings, until: AtomicU64::new(0), length: AtomicU64::new(0) }
    }

    fn left(&self, now: Instant) -> Span {
        Instant::from_nanos(self.until.load(Ordering::Relaxed)).since(now)
    }

    #[cold]
    fn admit_paused(&self, until: u64, env: &mut impl Env) -> Result<(), Refusal> {
        let left = Instant::from_nanos(until).since(env.now());
        if left == Span::ZERO {
            // Fails only if a new pause has begun, which must stay.
            let _ = self.until.compare_exchange(until, 0, Ordering::Relaxed, Ordering::Relaxed);
            return Ok(());
        }
        let jitter = Span(self.length.load(Ordering::Relaxed) / 8).part(env.random());
        Err(Refusal::jittered(ErrorKind::Paused, left, jitter))
    }
}

impl<S: Source<Pushback>> PushbackPolicy<S> {
    fn capped(&self, span: Span) -> Span {
        self.settings.read(|settings| span.min(settings.cap))
    }

    #[cold]
    fn pause(&self, hint: Span, now: Instant) {
        let length = self.capped(hint);
        if length > self.left(now) {
            self.length.store(length.0, Ordering::Relaxed);
            self.until.fetch_max(now.plus(length).as_nanos(), Ordering::Relaxed);
        }
    }
}

impl<S: Source<Pushback>> Policy for PushbackPolicy<S> {
    type Permit = ();
    type Snapshot = PushbackSnapshot;

    #[inline]
    fn admit(&self, _: &mut Request, env: &mut impl Env) -> Result<(), Refusal> {
        match self.until.load(Ordering::Relaxed) {
            0 => Ok(()),
            until => self.admit_paused(until, env),
        }
    }

    #[inline]
    fn settle(&self, (): (), settlement: &Settlement, env: &mut impl Env) {
        if settlement.verdict() == Verdict::Overload && settlement.outcome.hint > Span::ZERO {
            self.pause(settlement.outcome.hint, env.now());
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let left = self.left(now);
        report(PolicyMetrics::Pushback { paused_for: (left > Span::ZERO).then(|| left.duration()) });
    }

    fn snapshot(&self, now: Instant) -> PushbackSnapshot {
        let nanos_left = self.left(now).0;
        let length_nanos = if nanos_left > 0 { self.length.load(Ordering::Relaxed) } else { 0 };
        PushbackSnapshot { nanos_left, length_nanos }
    }

    fn restore(&self, snapshot: &PushbackSnapshot, away: Duration, now: Instant) {
        let left = self.capped(Span(snapshot.nanos_left.saturating_sub(Span::of(away).0)));
        self.length.store(self.capped(Span(snapshot.length_nanos)).0, Ordering::Relaxed);
        self.until.store(if left > Span::ZERO { now.plus(left).as_nanos() } else { 0 }, Ordering::Relaxed);
    }

    fn reset(&self) {
        self.until.store(0, Ordering::Relaxed);
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for PushbackPolicy<crate::config::Live<Pushback>> {
    type Settings = Pushback;
    const PLACEHOLDER: Pushback = Pushback::new();

    fn live(settings: Pushback) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Pushback, now: Instant) {
        self.settings.set(settings);
        self.until.fetch_min(now.plus(settings.cap).as_nanos(), Ordering::Relaxed);
        self.length.fetch_min(settings.cap.0, Ordering::Relaxed);
    }
}
