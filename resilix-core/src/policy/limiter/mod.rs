//! A limit on attempts in flight that adapts to the upstream.
//!
//! This file counts attempts and picks those to measure; `learner` decides the limit. Admission
//! changes nothing but counts, so a rejected permit leaves no trace and no permit is ever waited for.

mod fixed;
mod learner;
mod round;
mod settings;
mod state;

use core::time::Duration;

pub use settings::AdaptiveLimit;
use state::{Gate, Memory, State};

use super::pressure::{DEFAULT_RESERVE_PERCENT, Pressure};
use super::{Env, Policy, PolicyMetrics, Priority, Refusal, Request, Settlement, Wait};
use crate::config::Source;
use crate::padded::Padded;
use crate::sync::{AtomicU32, Lock, Ordering};
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// The bits of `LimiterPolicy::traffic` and of a [`Gate`] that hold a number of attempts.
const COUNT: u32 = (1 << 24) - 1;
/// What an answer adds to the dial in the top byte of `traffic`. It is near 256 over the golden
/// ratio, so that the answers which are measured keep step with no pattern of calls.
const DIAL_STEP: u32 = 159 << 24;
/// A relaxed limiter measures an answer that finds the dial under this.
const DIAL_SAMPLED: u32 = (256 / learner::SAMPLING) << 24;
/// A third above an equal share. A quiet tenant comes close to that by chance.
const PLAIN_EXCESS: u8 = 64;

/// A running [`AdaptiveLimit`].
#[derive(Debug)]
pub struct LimiterPolicy<S = AdaptiveLimit> {
    /// Attempts in flight and the sampling dial, in one word so that one write moves both.
    traffic: Padded<AtomicU32>,
    gate: AtomicU32,
    /// Attempts in flight that are not foremost.
    lesser: AtomicU32,
    pressure: Pressure,
    state: Padded<Lock<State>>,
    settings: S,
}

// Firmware pays for every byte. With `std`, the policy is padded out to cache lines on purpose.
#[cfg(not(feature = "std"))]
const _: () = assert!(size_of::<LimiterPolicy>() <= 200);

/// Proof that a [`LimiterPolicy`] admitted an attempt.
#[derive(Debug)]
pub struct LimiterPermit {
    /// Attempts in flight once it was admitted.
    position: u32,
    lesser: bool,
    epoch: u8,
}

/// What a [`LimiterPolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct LimiterSnapshot {
    memory: Memory,
    pressure: u32,
    dial: u8,
}

impl<S> LimiterPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self {
            traffic: Padded::new(AtomicU32::new(0)),
            gate: AtomicU32::new(State::NEW.gate().0),
            lesser: AtomicU32::new(0),
            pressure: Pressure::new(),
            state: Padded::new(Lock::new(State::NEW)),
            settings,
        }
    }

    #[inline]
    fn gate(&self) -> Gate {
        Gate(self.gate.load(Ordering::Relaxed))
    }

    /// Changes the state, and lets calls see the result.
    fn update(&self, change: impl FnOnce(&mut State)) {
        self.state.with(|state| {
            change(state);
            // Every call reads it, so a needless write would cost every other thread a miss.
            if self.gate().0 != state.gate().0 {
                self.gate.store(state.gate().0, Ordering::Relaxed);
            }
        });
    }

    /// Takes a place under `ceiling` and gives its position, or gives the number in flight.
    #[inline]
    fn enter(&self, ceiling: u32) -> Result<u32, u32> {
        let take = |traffic| (traffic & COUNT < ceiling).then(|| traffic + 1);
        // SeqCst, so that a release and a call that is joining the queue cannot miss each other.
        match self.traffic.fetch_update(Ordering::SeqCst, Ordering::SeqCst, take) {
            Ok(traffic) => Ok((traffic & COUNT) + 1),
            Err(traffic) => Err(traffic & COUNT),
        }
    }

    /// The limit is soft, so a foremost call may pass it while lesser ones are using it. They are
    /// then refused until the excess has drained, which moves the refusal from it to them.
    fn overdraw(&self, limit: u32, max: u32) -> Option<u32> {
        let lesser = self.lesser.load(Ordering::Relaxed);
        let ceiling = self.state.with(|state| state.overdraft_ceiling(limit, lesser));
        self.enter(ceiling.min(max)).ok()
    }

    #[cold]
    fn refuse(&self, in_flight: u32, now: Instant) -> Refusal {
        self.update(|state| state.note_refusal(in_flight, now));
        Refusal::new(ErrorKind::ConcurrencyLimited, Wait::ForRelease)
    }

    #[inline(never)]
    fn note_end(&self, permit: &LimiterPermit, verdict: Verdict, latency: Option<Span>, in_flight: u32) {
        self.update(|state| state.note_end(permit, verdict, latency, in_flight));
    }

    fn replace(&self, memory: &Memory, away: Span, now: Instant, pressure: u32, dial: u8) {
        self.update(|state| state.recall(memory, away, now));
        self.pressure.set(pressure);
        self.traffic.fetch_and(COUNT, Ordering::SeqCst);
        self.traffic.fetch_or(u32::from(dial) << 24, Ordering::SeqCst);
    }
}

impl<S: Source<AdaptiveLimit>> Policy for LimiterPolicy<S> {
    type Permit = LimiterPermit;
    type Snapshot = LimiterSnapshot;

    #[inline]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<LimiterPermit, Refusal> {
        let gate = self.gate();
        // The room that is kept for a burst is not for hedges, which come just when a queue forms.
        let bounds = if request.hedge { gate.without_burst() } else { gate };
        let (limit, max) = self.settings.read(|settings| (bounds.limit(settings), settings.max));
        let lesser = request.priority != Priority::Critical || request.excess >= PLAIN_EXCESS;
        let reserving = lesser && self.pressure.level() > 0;
        let headroom =
            if reserving { self.pressure.headroom(request, limit, DEFAULT_RESERVE_PERCENT) } else { 0 };
        let position = self.enter(limit - headroom).or_else(|in_flight| {
            // Its refusal shows no want of a higher limit, and must not start a probe.
            if request.hedge {
                return Err(Refusal::new(ErrorKind::ConcurrencyLimited, Wait::ForRelease));
            }
            if !lesser && let Some(position) = self.overdraw(limit, max) {
                return Ok(position);
            }
            self.pressure.note_refusal(request, in_flight >= limit);
            Err(self.refuse(in_flight, env.now()))
        })?;
        if lesser {
            self.lesser.fetch_add(1, Ordering::Relaxed);
        }
        Ok(LimiterPermit { position, lesser, epoch: gate.epoch() })
    }

    #[inline]
    fn settle(&self, permit: LimiterPermit, settlement: &Settlement, env: &mut impl Env) {
        let verdict = settlement.verdict();
        let step = if verdict.is_healthy() { DIAL_STEP - 1 } else { u32::MAX };
        let traffic = self.traffic.fetch_add(step, Ordering::SeqCst);
        if permit.lesser {
            self.lesser.fetch_sub(1, Ordering::Relaxed);
        }
        let (in_flight, gate) = (traffic & COUNT, self.gate());
        let measured = match verdict {
            Verdict::Success | Verdict::Answered => {
                self.pressure.ease();
                traffic < DIAL_SAMPLED || !gate.is_relaxed_at(in_flight)
            }
            Verdict::Overload | Verdict::Timeout | Verdict::Abandoned => true,
            // A failure may be quick or slow for reasons that have nothing to do with load.
            Verdict::Transient | Verdict::Rejected => false,
        };
        if measured || permit.epoch != gate.epoch() {
            self.note_end(&permit, verdict, measured.then(|| settlement.latency_span(env)), in_flight);
        }
    }

    fn metrics<'a>(&'a self, _: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let limit = self.settings.read(|settings| self.gate().limit(settings));
        report(PolicyMetrics::Limiter { in_flight: self.traffic.load(Ordering::SeqCst) & COUNT, limit });
    }

    fn snapshot(&self, now: Instant) -> LimiterSnapshot {
        LimiterSnapshot {
            memory: self.state.with(|state| state.memory(now)),
            pressure: self.pressure.level(),
            dial: (self.traffic.load(Ordering::SeqCst) >> 24) as u8,
        }
    }

    fn restore(&self, snapshot: &LimiterSnapshot, away: Duration, now: Instant) {
        self.replace(&snapshot.memory.bounded(), Span::of(away), now, snapshot.pressure, snapshot.dial);
    }

    fn reset(&self) {
        self.replace(&Memory::NEW, Span::ZERO, Instant::ZERO, 0, 0);
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for LimiterPolicy<crate::config::Live<AdaptiveLimit>> {
    type Settings = AdaptiveLimit;
    const PLACEHOLDER: AdaptiveLimit = AdaptiveLimit::new();

    fn live(settings: AdaptiveLimit) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: AdaptiveLimit, _: Instant) {
        self.settings.set(settings);
    }
}
