//! A limit on attempts in flight that adapts to the upstream.
//!
//! This file counts attempts and picks those to measure; `learner` decides the limit. Admission
//! changes nothing but counts, so a rejected permit leaves no trace and no permit is ever waited for.

mod fixed;
mod learner;
mod round;
mod settings;

use core::time::Duration;

use learner::{Learner, Signal};
pub use settings::AdaptiveLimit;
use settings::LARGEST;

use super::pressure::Pressure;
use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement, Wait};
use crate::config::Source;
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

/// Latencies are kept in units of 256 ns, up to 275 s.
const LATENCY_SHIFT: u32 = 8;
/// Added to every latency, so that differences of a few microseconds count for nothing.
const LATENCY_FLOOR: u32 = 64;
/// The least time without an answer after which calls in flight count as held, not as queued.
const PATIENCE: Span = Span::secs(1);

/// The share of a full limit that bulk calls leave free. The limit cruises further than this above
/// the upstream's capacity, so bulk calls alone can keep it busy.
const RESERVE_PERCENT: u8 = 15;
/// How far past the limit a foremost call may go for each lesser call in flight or lately answered.
const OVERDRAFT: u32 = 16;

/// A running [`AdaptiveLimit`].
#[derive(Debug)]
pub struct LimiterPolicy<S = AdaptiveLimit> {
    /// Attempts in flight and the sampling dial, in one word so that one write moves both.
    traffic: AtomicU32,
    gate: AtomicU32,
    /// Attempts in flight that are not foremost.
    lesser: AtomicU32,
    pressure: Pressure,
    state: Lock<State>,
    settings: S,
}

#[derive(Debug)]
struct State {
    learner: Learner,
    /// The overdraft that answered lesser calls have earned, and foremost ones have yet to use up.
    credit: u32,
    /// When refusing with no answer will have gone on too long, or `NEVER`.
    stalls_at: Instant,
}

impl State {
    const NEW: Self = Self { learner: Learner::NEW, credit: 0, stalls_at: Instant::NEVER };
}

/// What calls need to know of the learner, in a word that they read without the lock.
#[derive(Clone, Copy)]
struct Gate(u32);

impl Gate {
    const BURST: u32 = 1 << 24;
    const RELAXED: u32 = 1 << 25;

    const fn of(learner: &Learner) -> Self {
        let limit = if learner.limit() < LARGEST { learner.limit() } else { LARGEST };
        let burst = if learner.allows_burst() { Self::BURST } else { 0 };
        Self(limit | burst | if learner.is_relaxed() { Self::RELAXED } else { 0 })
    }

    #[inline]
    fn limit(self, settings: &AdaptiveLimit) -> u32 {
        settings.bound(self.0 & COUNT, self.0 & Self::BURST != 0)
    }

    #[inline]
    fn is_relaxed_at(self, in_flight: u32) -> bool {
        self.0 & Self::RELAXED != 0 && in_flight <= self.0 & COUNT
    }
}

/// Proof that a [`LimiterPolicy`] admitted an attempt.
#[derive(Debug)]
pub struct LimiterPermit {
    /// Attempts in flight once it was admitted.
    position: u32,
    lesser: bool,
}

/// What a [`LimiterPolicy`] remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct LimiterSnapshot {
    learner: Learner,
    credit: u32,
    stalls_in_nanos: Option<u64>,
    pressure: u32,
    dial: u8,
}

impl<S> LimiterPolicy<S> {
    /// For adapters: a policy that reads settings, already validated, from `settings`.
    pub const fn from_source(settings: S) -> Self {
        Self {
            traffic: AtomicU32::new(0),
            gate: AtomicU32::new(Gate::of(&Learner::NEW).0),
            lesser: AtomicU32::new(0),
            pressure: Pressure::new(),
            state: Lock::new(State::NEW),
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
            self.gate.store(Gate::of(&state.learner).0, Ordering::Relaxed);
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
        let earned = self.lesser.load(Ordering::Relaxed).saturating_mul(OVERDRAFT);
        let ceiling = self.state.with(|state| {
            let furthest = 2 * state.learner.unprobed_limit().max(limit) + OVERDRAFT;
            limit.saturating_add(earned).saturating_add(state.credit).min(furthest)
        });
        self.enter(ceiling.min(max)).ok()
    }

    #[cold]
    fn refuse(&self, in_flight: u32, now: Instant) -> Refusal {
        self.update(|state| {
            state.learner.note_refusal();
            if state.stalls_at != Instant::NEVER {
                if now < state.stalls_at {
                    return;
                }
                state.learner.make_room(in_flight);
            }
            let eight_latencies = Span(u64::from(state.learner.last_latency()) << (LATENCY_SHIFT + 3));
            state.stalls_at = now.plus(eight_latencies.max(PATIENCE));
        });
        Refusal::new(ErrorKind::ConcurrencyLimited, Wait::ForRelease)
    }

    #[inline(never)]
    fn measure(&self, permit: &LimiterPermit, verdict: Verdict, latency: Span, in_flight: u32) {
        let latency = (latency.0 >> LATENCY_SHIFT).min(u64::from(fixed::MOST - LATENCY_FLOOR)) as u32;
        let latency = latency + LATENCY_FLOOR;
        self.update(|State { learner, credit, stalls_at }| {
            let signal = match verdict {
                Verdict::Overload => Signal::Overloaded,
                Verdict::Abandoned if !learner.is_slow(latency) => return,
                Verdict::Timeout | Verdict::Abandoned => Signal::TimedOut,
                _ => Signal::Answered,
            };
            learner.observe(signal, permit.position, latency, in_flight);
            *stalls_at = Instant::NEVER;
            *credit = if permit.lesser {
                credit.saturating_add(OVERDRAFT).min((learner.unprobed_limit() + OVERDRAFT) * 16)
            } else {
                credit.saturating_sub(1)
            };
        });
    }

    fn replace(&self, new: State, pressure: u32, dial: u8) {
        self.update(|state| *state = new);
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
        let (limit, max) = self.settings.read(|settings| (self.gate().limit(settings), settings.max));
        let lesser = !request.is_foremost();
        let reserving = lesser && self.pressure.level() > 0;
        let headroom = if reserving { self.pressure.headroom(request, limit, RESERVE_PERCENT) } else { 0 };
        let position = self.enter(limit - headroom).or_else(|in_flight| {
            if !lesser && let Some(position) = self.overdraw(limit, max) {
                return Ok(position);
            }
            self.pressure.note_refusal(request, in_flight >= limit);
            Err(self.refuse(in_flight, env.now()))
        })?;
        if lesser {
            self.lesser.fetch_add(1, Ordering::Relaxed);
        }
        Ok(LimiterPermit { position, lesser })
    }

    #[inline]
    fn settle(&self, permit: LimiterPermit, settlement: &Settlement, env: &mut impl Env) {
        let verdict = settlement.verdict();
        let step = if verdict.is_healthy() { DIAL_STEP - 1 } else { u32::MAX };
        let traffic = self.traffic.fetch_add(step, Ordering::SeqCst);
        if permit.lesser {
            self.lesser.fetch_sub(1, Ordering::Relaxed);
        }
        let in_flight = traffic & COUNT;
        let measured = match verdict {
            Verdict::Success | Verdict::Answered => {
                self.pressure.ease();
                traffic < DIAL_SAMPLED || !self.gate().is_relaxed_at(in_flight)
            }
            Verdict::Overload | Verdict::Timeout | Verdict::Abandoned => true,
            // A failure may be quick or slow for reasons that have nothing to do with load.
            Verdict::Transient | Verdict::Rejected => false,
        };
        if measured {
            self.measure(&permit, verdict, settlement.latency_span(env), in_flight);
        }
    }

    fn metrics<'a>(&'a self, _: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let limit = self.settings.read(|settings| self.gate().limit(settings));
        report(PolicyMetrics::Limiter { in_flight: self.traffic.load(Ordering::SeqCst) & COUNT, limit });
    }

    fn snapshot(&self, now: Instant) -> LimiterSnapshot {
        self.state.with(|&mut State { learner, credit, stalls_at }| LimiterSnapshot {
            learner,
            credit,
            stalls_in_nanos: (stalls_at != Instant::NEVER).then(|| stalls_at.since(now).0),
            pressure: self.pressure.level(),
            dial: (self.traffic.load(Ordering::SeqCst) >> 24) as u8,
        })
    }

    fn restore(&self, snapshot: &LimiterSnapshot, away: Duration, now: Instant) {
        let stalls_at = snapshot
            .stalls_in_nanos
            .map_or(Instant::NEVER, |nanos| now.plus(Span(nanos.saturating_sub(Span::of(away).0))));
        let state = State { learner: snapshot.learner.bounded(), credit: snapshot.credit, stalls_at };
        self.replace(state, snapshot.pressure, snapshot.dial);
    }

    fn reset(&self) {
        self.replace(State::NEW, 0, 0);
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
