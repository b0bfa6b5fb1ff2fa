//! The circuit breaker.

mod circuit;
#[cfg_attr(target_os = "none", path = "no_gate.rs")]
mod gate;
mod settings;
mod window;

use core::num::NonZeroU16;
use core::time::Duration;

pub use circuit::BreakerSnapshot;
use circuit::{Admission, Circuit};
use gate::Gate;
pub use settings::Breaker;

use super::{BreakerState, Env, Policy, PolicyMetrics, Priority, Refusal, Request, Settlement, Wait};
use crate::config::Source;
use crate::sync::Lock;
use crate::time::{Instant, Span};
use crate::{ErrorKind, EventKind, Verdict};

/// A running [`Breaker`].
#[derive(Debug)]
pub struct BreakerPolicy<S = Breaker> {
    settings: S,
    gate: Gate,
    circuit: Lock<Circuit>,
}

/// Admission by a [`BreakerPolicy`]. Its result counts only in the state that gave it.
#[derive(Debug)]
pub struct BreakerPermit {
    generation: u16,
    /// With no tag and no padding beside it, so that the permit stays in registers.
    probe_round: Option<NonZeroU16>,
}

impl<S> BreakerPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self { settings, gate: Gate::new(), circuit: Lock::new(Circuit::NEW) }
    }
}

impl<S: Source<Breaker>> BreakerPolicy<S> {
    /// Its state at `now`. It is half open as soon as the open period ends.
    pub fn state(&self, now: Instant) -> BreakerState {
        self.view(now).state
    }

    /// Refuses every call, with no time to come back, until it is [released](Self::release).
    pub fn force_open(&self, env: &mut impl Env) {
        self.change(env, |circuit, _| circuit.enter(BreakerState::ForcedOpen));
    }

    /// Passes every call, whatever happens to it, until it is [released](Self::release).
    pub fn force_closed(&self, env: &mut impl Env) {
        self.change(env, |circuit, _| circuit.enter(BreakerState::ForcedClosed));
    }

    /// Ends a forced state, and leaves the breaker closed with an empty window. In any other state
    /// it does nothing.
    pub fn release(&self, env: &mut impl Env) {
        self.change(env, |circuit, _| {
            if matches!(circuit.state, BreakerState::ForcedOpen | BreakerState::ForcedClosed) {
                circuit.enter(BreakerState::Closed);
            }
        });
    }

    fn view(&self, now: Instant) -> Circuit {
        self.settings.read(|settings| {
            let copy = self.circuit.with(|circuit| {
                let mut copy = *circuit;
                self.gate.peek(&mut copy, settings.window_calls);
                copy
            });
            copy.at(now, settings)
        })
    }

    #[inline(always)]
    fn locked<R>(&self, work: impl FnOnce(&mut Circuit, &Breaker) -> R) -> R {
        self.circuit.with(|circuit| {
            self.settings.read(|settings| {
                self.gate.drain(circuit, settings.window_calls);
                let result = work(circuit, settings);
                self.gate.publish(circuit, settings.takes_rates());
                result
            })
        })
    }

    /// Runs `work` under the lock, and then reports any change of state.
    #[inline(always)]
    fn change<R>(&self, env: &mut impl Env, work: impl FnOnce(&mut Circuit, &Breaker) -> R) -> R {
        let (from, result, to) =
            self.locked(|circuit, settings| (circuit.state, work(circuit, settings), circuit.state));
        if from != to {
            env.emit(EventKind::Breaker { from, to });
        }
        result
    }

    #[cfg_attr(not(target_os = "none"), cold, inline(never))]
    fn admit_locked(&self, request: &mut Request, env: &mut impl Env) -> Result<BreakerPermit, Refusal> {
        let now = env.now();
        let (admission, generation) = self.change(env, |circuit, settings| {
            circuit.advance(now, settings);
            (circuit.admit(now, settings), circuit.generation)
        });
        let wait = match admission {
            Admission::Pass => Span::ZERO,
            Admission::Probe(round) => {
                request.probe = true;
                return Ok(BreakerPermit { generation, probe_round: Some(round) });
            }
            Admission::Ramp(left) => {
                let ramp = self.settings.read(|settings| settings.ramp_for);
                wait_for_turn(ramp, left, request.priority, env.random())
            }
            Admission::Wait(wait) => wait,
            Admission::Never => return Err(Refusal::new(ErrorKind::CircuitOpen, Wait::No)),
        };
        if wait > Span::ZERO {
            return Err(Refusal::after(ErrorKind::CircuitOpen, wait));
        }
        Ok(BreakerPermit { generation, probe_round: None })
    }

    #[cfg_attr(not(target_os = "none"), cold, inline(never))]
    fn settle_locked(&self, permit: BreakerPermit, settlement: &Settlement, slow: bool, env: &mut impl Env) {
        let verdict = settlement.verdict();
        let now = match settlement.sent_at() {
            Some(sent_at) if verdict.is_healthy() && !slow && permit.probe_round.is_none() => sent_at,
            _ => env.now(),
        };
        self.change(env, |circuit, settings| {
            circuit.advance(now, settings);
            circuit.settle(permit, verdict, slow, now, settings);
        });
    }
}

/// Draws the point of the ramp from which a call passes, and returns how far off it is.
///
/// A sixteenth of critical calls pass at the start, and each lower priority starts a quarter later.
fn wait_for_turn(ramp: Span, left: Span, priority: Priority, draw: u32) -> Span {
    let fraction = ((draw / 4) * (4 - priority as u32)).saturating_add(1 << 28);
    let passes_with = if fraction == u32::MAX { ramp } else { ramp.part(fraction) };
    Span(left.0.saturating_sub(passes_with.0))
}

impl<S: Source<Breaker>> Policy for BreakerPolicy<S> {
    type Permit = BreakerPermit;
    type Snapshot = BreakerSnapshot;

    #[inline(always)]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<BreakerPermit, Refusal> {
        // Taken apart, or a healthy call's permit would pass through the memory of the other's result.
        let (generation, probe_round) = match self.gate.pass() {
            Some(generation) => (generation, None),
            None => self.admit_locked(request, env).map(|permit| (permit.generation, permit.probe_round))?,
        };
        Ok(BreakerPermit { generation, probe_round })
    }

    #[inline(always)]
    fn settle(&self, permit: BreakerPermit, settlement: &Settlement, env: &mut impl Env) {
        let verdict = settlement.verdict();
        if verdict == Verdict::Rejected && permit.probe_round.is_none() {
            return;
        }
        let (slow_after, most) = self.settings.read(|settings| (settings.slow_after, settings.window_calls));
        let slow = slow_after != Span::NEVER
            && !matches!(verdict, Verdict::Rejected | Verdict::Overload)
            && settlement.latency_span(env) >= slow_after;
        if settlement.outcome.excused && !slow {
            if permit.probe_round.is_some() {
                self.settle_locked(permit, settlement, false, env);
            }
        } else if !(verdict.is_healthy()
            && !slow
            && self.gate.count_success(permit.generation, settlement.sent_at(), most))
        {
            self.settle_locked(permit, settlement, slow, env);
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let circuit = self.view(now);
        let total = self.settings.read(|settings| circuit.window.total(settings));
        report(PolicyMetrics::Breaker {
            state: circuit.state,
            calls: total.calls.into(),
            failures: total.failures.into(),
            slow: total.slow.into(),
            probes: circuit.probes(),
            retry_after: circuit.open_left(now),
        });
    }

    fn snapshot(&self, now: Instant) -> BreakerSnapshot {
        self.view(now).snapshot(now)
    }

    fn restore(&self, snapshot: &BreakerSnapshot, away: Duration, now: Instant) {
        self.locked(|circuit, settings| circuit.restore(snapshot, Span::of(away), now, settings));
    }

    fn reset(&self) {
        self.locked(|circuit, _| circuit.enter(BreakerState::Closed));
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.settings.read(Breaker::takes_rates)
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for BreakerPolicy<crate::config::Live<Breaker>> {
    type Settings = Breaker;
    const PLACEHOLDER: Breaker = Breaker::new();

    fn live(settings: Breaker) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Breaker, now: Instant) {
        self.settings.set(settings);
        self.locked(|circuit, settings| circuit.clamp(now, settings));
    }
}
