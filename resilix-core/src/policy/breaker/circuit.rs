//! The breaker's state machine, which runs under its lock.

use core::num::NonZeroU16;
use core::time::Duration;

use super::window::{Tally, Window};
use super::{Breaker, BreakerPermit};
use crate::Verdict;
use crate::policy::BreakerState;
use crate::time::{Instant, Span};

/// Enough doublings to take any open period to any maximum.
const MAX_DOUBLINGS: u8 = 56;

/// How long a run of overloads must last to outweigh the calls before it. An upstream with a quota
/// by the second gives a long run every second, and is not down.
const PATIENCE: Span = Span::secs(2);

/// Packed, because padding would be a sixth of a breaker's RAM.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(4))]
pub(super) struct Circuit {
    /// When the open period or the ramp ends. Closed, when [`PATIENCE`] does.
    until: Instant,
    /// Half open, when probes lose their slots. Closed, when the window's current bucket ends.
    pub(super) deadline: Instant,
    pub(super) window: Window,
    /// Changes whenever results from before stop counting.
    pub(super) generation: u16,
    pub(super) state: BreakerState,
    doublings: u8,
    probes: u8,
    /// Changes whenever probes lose their slots. Always even.
    round: u8,
    successes: u8,
}

/// The answer to a call that asks to pass.
pub(super) enum Admission {
    Pass,
    Probe(NonZeroU16),
    /// It may pass by chance. The ramp has this long to go.
    Ramp(Span),
    Wait(Span),
    Never,
}

/// What a [`BreakerPolicy`](super::BreakerPolicy) remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct BreakerSnapshot {
    /// An index into `STATES`.
    state: u8,
    nanos_left: u64,
    bucket_nanos_left: u64,
    window: Window,
    doublings: u8,
    successes: u8,
}

const STATES: [BreakerState; 6] = {
    use BreakerState::*;
    [Closed, Open, HalfOpen, Ramping, ForcedOpen, ForcedClosed]
};

impl Circuit {
    pub(super) const NEW: Self = Self {
        until: Instant::ZERO,
        deadline: Instant::ZERO,
        window: Window::EMPTY,
        generation: 0,
        state: BreakerState::Closed,
        doublings: 0,
        probes: 0,
        round: 0,
        successes: 0,
    };

    /// Starts afresh in `state`, where no earlier permit counts.
    #[inline(never)]
    pub(super) fn enter(&mut self, state: BreakerState) {
        *self = Self { state, generation: self.generation.wrapping_add(1), ..Self::NEW };
    }

    /// Makes the changes that time alone makes.
    pub(super) fn advance(&mut self, now: Instant, settings: &Breaker) {
        match self.state {
            BreakerState::Open if now >= { self.until } => self.state = BreakerState::HalfOpen,
            BreakerState::HalfOpen if self.probes > 0 && now >= { self.deadline } => {
                (self.probes, self.round) = (0, self.round.wrapping_add(2));
            }
            BreakerState::Ramping if settings.ramps() && now >= { self.until } => {
                (self.state, self.doublings) = (BreakerState::Closed, 0);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn probe_round(&self) -> NonZeroU16 {
        NonZeroU16::MIN | u16::from(self.round)
    }

    fn age_window(&mut self, now: Instant, settings: &Breaker) {
        if settings.takes_rates() && matches!(self.state, BreakerState::Closed | BreakerState::Ramping) {
            self.deadline = self.window.age(self.deadline, now, settings);
        }
    }

    #[inline]
    pub(super) fn admit(&mut self, now: Instant, settings: &Breaker) -> Admission {
        match self.state {
            BreakerState::Open => Admission::Wait(self.until.since(now)),
            BreakerState::HalfOpen if u32::from(self.probes) >= settings.probes => {
                // Most probes end long before their limit.
                Admission::Wait(self.deadline.since(now).min(Span(settings.first_open().0 / 8 + 1)))
            }
            BreakerState::HalfOpen => {
                if self.probes == 0 {
                    self.deadline = now.plus(settings.probe_timeout);
                }
                self.probes += 1;
                Admission::Probe(self.probe_round())
            }
            BreakerState::Ramping if settings.ramps() => Admission::Ramp(self.until.since(now)),
            BreakerState::ForcedOpen => Admission::Never,
            _ => Admission::Pass,
        }
    }

    #[inline]
    pub(super) fn settle(
        &mut self,
        permit: BreakerPermit,
        verdict: Verdict,
        slow: bool,
        now: Instant,
        settings: &Breaker,
    ) {
        if permit.generation != self.generation {
            return;
        }
        let failed = matches!(verdict, Verdict::Transient | Verdict::Timeout);
        let lengthen = match self.state {
            BreakerState::HalfOpen => {
                if permit.probe_round == Some(self.probe_round()) {
                    self.probes = self.probes.saturating_sub(1);
                }
                if verdict.is_healthy() {
                    return self.count_good_probe(now, settings);
                }
                if !(failed || slow || verdict == Verdict::Overload) {
                    return;
                }
                verdict != Verdict::Overload
            }
            BreakerState::Closed | BreakerState::Ramping => {
                if !self.count_call(verdict.is_healthy(), failed, slow, now, settings) {
                    return;
                }
                settings.ramps() && self.state == BreakerState::Ramping
            }
            _ => return,
        };
        self.open(lengthen, now, settings);
    }

    #[inline]
    fn count_good_probe(&mut self, now: Instant, settings: &Breaker) {
        self.successes = self.successes.saturating_add(1);
        if u32::from(self.successes) >= settings.successes_to_close {
            let doublings = self.doublings;
            self.enter(BreakerState::Closed);
            if settings.ramps() {
                (self.state, self.doublings) = (BreakerState::Ramping, doublings);
                self.until = now.plus(settings.ramp_for);
            }
        }
    }

    /// Returns whether the call opens the breaker.
    #[inline]
    fn count_call(
        &mut self,
        healthy: bool,
        failed: bool,
        slow: bool,
        now: Instant,
        settings: &Breaker,
    ) -> bool {
        self.age_window(now, settings);
        if settings.takes_rates() && (healthy || failed || slow) && { self.deadline } == Instant::ZERO {
            self.deadline = now.plus(settings.half_window());
        }
        let window = &mut self.window;
        if healthy && !slow {
            window.run += u16::from(u32::from(window.run) < settings.window_calls);
            return false;
        }
        window.take_run(settings);
        if !(failed || slow) {
            return self.count_unknown(now, settings);
        }
        window.unknowns_in_a_row = 0;
        window.failures_in_a_row =
            if healthy { 0 } else { window.failures_in_a_row.saturating_add(failed.into()) };
        window.add(Tally { calls: 1, failures: failed.into(), slow: slow.into() }, settings);
        settings.by_consecutive_failures
            && u32::from(window.failures_in_a_row) >= settings.consecutive_failures
            || window.is_unhealthy(settings)
    }

    /// Counts an overload or an abandoned attempt, and returns whether it opens the breaker.
    #[inline]
    fn count_unknown(&mut self, now: Instant, settings: &Breaker) -> bool {
        if self.window.unknowns_in_a_row == 0 && self.state == BreakerState::Closed {
            self.until = now.plus(PATIENCE);
        }
        self.window.unknowns_in_a_row = self.window.unknowns_in_a_row.saturating_add(1);
        let holds_nothing_else = settings.takes_rates() && { self.deadline } == Instant::ZERO;
        u32::from(self.window.unknowns_in_a_row) >= settings.window_calls
            && (holds_nothing_else || now >= { self.until })
    }

    #[inline]
    fn open(&mut self, lengthen: bool, now: Instant, settings: &Breaker) {
        let doublings = (self.doublings + u8::from(lengthen)).min(MAX_DOUBLINGS);
        let longest = settings.longest_open();
        let period = (0..doublings).fold(settings.first_open(), |period, _| Span(period.0 * 2).min(longest));
        self.enter(BreakerState::Open);
        (self.until, self.doublings) = (now.plus(period), doublings);
    }

    /// A copy as it stands at `now`.
    pub(super) fn at(mut self, now: Instant, settings: &Breaker) -> Self {
        self.advance(now, settings);
        self.age_window(now, settings);
        self
    }

    pub(super) fn probes(&self) -> u32 {
        self.probes.into()
    }

    pub(super) fn open_left(&self, now: Instant) -> Option<Duration> {
        (self.state == BreakerState::Open).then(|| self.until.since(now).duration())
    }

    pub(super) fn snapshot(&self, now: Instant) -> BreakerSnapshot {
        let counting = matches!(self.state, BreakerState::Closed | BreakerState::Ramping);
        BreakerSnapshot {
            state: STATES.iter().position(|&state| state == self.state).unwrap_or(0) as u8,
            nanos_left: self.until.since(now).0,
            bucket_nanos_left: if counting { self.deadline.since(now).0 } else { 0 },
            window: self.window,
            doublings: self.doublings,
            successes: self.successes,
        }
    }

    pub(super) fn restore(
        &mut self,
        snapshot: &BreakerSnapshot,
        away: Span,
        now: Instant,
        settings: &Breaker,
    ) {
        self.enter(STATES.get(usize::from(snapshot.state)).copied().unwrap_or(BreakerState::Closed));
        (self.window, self.successes) = (snapshot.window, snapshot.successes);
        self.doublings = snapshot.doublings.min(MAX_DOUBLINGS);
        // The time away passes on a clock that read zero at the snapshot.
        self.until = Instant::from_nanos(snapshot.nanos_left);
        self.deadline = Instant::from_nanos(snapshot.bucket_nanos_left);
        self.clamp(Instant::ZERO, settings);
        let back = Instant::ZERO.plus(away);
        *self = self.at(back, settings);
        let rebase = |time: Instant| if time > back { now.plus(time.since(back)) } else { Instant::ZERO };
        (self.until, self.deadline) = (rebase(self.until), rebase(self.deadline));
    }

    /// Brings a state from a snapshot or from other settings within what these settings allow.
    pub(super) fn clamp(&mut self, now: Instant, settings: &Breaker) {
        if self.state == BreakerState::Ramping && !settings.ramps() {
            (self.state, self.doublings) = (BreakerState::Closed, 0);
        }
        let (until, deadline) = match self.state {
            BreakerState::Open => (settings.longest_open(), Span::ZERO),
            BreakerState::HalfOpen => (Span::ZERO, settings.probe_timeout),
            BreakerState::Ramping => (settings.ramp_for, settings.half_window()),
            _ => (PATIENCE, settings.half_window()),
        };
        self.until = { self.until }.min(now.plus(until));
        self.deadline = { self.deadline }.min(now.plus(deadline));
        self.window.clamp(settings);
    }
}
