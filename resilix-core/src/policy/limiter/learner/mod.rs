//! How the limit is learned. `docs/limiter.md` tells the same story at length.
//!
//! An upstream that answers in `base` when unloaded, and in `latency` under `load`, is working on
//! `load × base / latency` calls at once: its *knee*. The limit cruises a little above the knee.
//! Latency alone cannot tell a queue from a slower upstream, so whenever `base` is in doubt the
//! learner *probes*: it dips under the knee and measures `base` afresh.

mod model;
mod probe;
mod steer;

use super::fixed::{CALL, MOST, ONE, ratio, scale, times};
use super::round::{Reading, Round};

/// Latency within this ratio of what is expected is no news.
const TOLERANCE: u32 = ratio(125);
/// Latency within this ratio of `base` shows no queue at all.
const UNQUEUED: u32 = ratio(110);
/// The most that a round raises the limit by, as a share of the load.
const FULL_PACE: u32 = ratio(75);
/// The share of recent calls that must time out or be turned away before the limit falls for it.
const STRAINED: u32 = ratio(25);
/// Calls with no refusal after which bursts are let through again.
const SETTLED: u32 = 100;
/// A relaxed learner is shown one answer in this many.
pub(super) const SAMPLING: u32 = 16;
/// A round is reviewed after every so many calls.
const STRIDE: u32 = 4;

/// What an attempt says about the upstream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Answered,
    Overloaded,
    TimedOut,
}

/// A load, and the latency that it met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
struct Point {
    load: u32,
    latency: u32,
}

impl Point {
    const NONE: Self = Self { load: 0, latency: 0 };

    fn of(reading: &Reading) -> Self {
        Self { load: reading.load, latency: reading.latency }
    }
}

/// Everything that the limiter has learned. Loads are in [`CALL`]s and ratios in [`ONE`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
// Small fields first, where a Cortex-M0 reaches them in one instruction.
#[repr(C)]
pub(super) struct Learner {
    /// Whether the usual load is still unknown, so that a climb may only be traffic starting up.
    cold: bool,
    probing: bool,
    /// Whether `above` was measured on a steady upstream.
    comparable: bool,
    /// Whether one call in a few is measurement enough.
    relaxed: bool,
    limit: u32,
    /// The limit before the present probe.
    limit_before: u32,
    /// Latency with no queue. Zero until the first round ends.
    base: u32,
    /// How many calls `base` rests on.
    weight: u32,
    /// Jitter as a ratio of `base`.
    spread: u32,
    /// The knee that a probe confirmed, or zero.
    confirmed_knee: u32,
    /// Calls until the knee is due to be confirmed again.
    until_probe: u32,
    /// Calls to leave unmeasured, because they were admitted under an earlier limit.
    skip: u32,
    /// How many more calls may end with a burst over the limit before the limit applies again.
    grace: u32,
    /// Calls measured since the last refusal.
    calm: u32,
    /// The recent share of timeouts and overloads, as a ratio of `ONE × ONE`.
    strain: u32,
    /// What a round adds to the limit, as a ratio of the load.
    pace: u32,
    last_latency: u32,
    /// What was measured above the present step of a probe: the round before it or, if the upstream
    /// was changing under that round, the calls that drained after it.
    above: Point,
    round: Round,
}

impl Learner {
    pub(super) const NEW: Self = Self {
        cold: true,
        probing: false,
        comparable: false,
        relaxed: false,
        limit: 4 * CALL,
        limit_before: 0,
        base: 0,
        weight: 0,
        spread: 0,
        confirmed_knee: 0,
        until_probe: 0,
        skip: 0,
        grace: 1,
        calm: 0,
        strain: 0,
        pace: FULL_PACE,
        last_latency: 0,
        above: Point::NONE,
        round: Round::EMPTY,
    };

    /// The limit, in calls.
    pub(super) const fn limit(&self) -> u32 {
        (self.limit + CALL / 2) / CALL
    }

    /// The limit in calls, were it not for a probe.
    pub(super) fn unprobed_limit(&self) -> u32 {
        if self.probing { self.limit_before.max(self.limit) / CALL } else { self.limit() }
    }

    /// Whether a burst may pass the limit.
    pub(super) const fn allows_burst(&self) -> bool {
        self.grace > 0
    }

    pub(super) const fn is_relaxed(&self) -> bool {
        self.relaxed
    }

    pub(super) fn last_latency(&self) -> u32 {
        self.last_latency
    }

    /// Whether a call that has taken `latency` so far is far slower than any queue that we allow.
    pub(super) fn is_slow(&self, latency: u32) -> bool {
        self.base > 0 && latency > times(self.base, 3 * ONE + 4 * self.spread)
    }

    /// Brings a learner from outside the process within the range that the arithmetic relies on.
    pub(super) fn bounded(mut self) -> Self {
        let Self { limit, limit_before, base, weight, calm, last_latency, .. } = &mut self;
        for value in [limit, limit_before, base, weight, calm, last_latency] {
            *value = MOST.min(*value);
        }
        self.spread = self.spread.min(2 * ONE);
        self.strain = self.strain.min(ONE * ONE);
        self.pace = self.pace.min(FULL_PACE);
        self
    }

    pub(super) fn note_refusal(&mut self) {
        self.round.refused = true;
        self.relaxed = false;
    }

    /// Starts again from one call, because the calls in flight have been set aside. The upstream may
    /// be hanging, so it gets more only by answering.
    pub(super) fn start_over(&mut self) {
        self.probing = false;
        self.limit = CALL;
        self.skip = 0;
    }

    /// Takes back the place of a call that was set aside.
    pub(super) fn widen(&mut self) {
        self.limit = (self.limit + CALL).min(MOST);
    }

    /// Learns from an attempt that was the `position`th in flight when admitted, and ended as one
    /// of `in_flight`.
    pub(super) fn observe(&mut self, signal: Signal, position: u32, latency: u32, in_flight: u32) {
        let (load, present) = (position * CALL, in_flight * CALL);
        let answered = signal == Signal::Answered;
        let starting_up = self.cold && answered && (self.base == 0 || latency < times(self.base, TOLERANCE));
        if in_flight > self.limit() {
            if self.grace == 1 {
                self.end_grace(if starting_up { 2 * present } else { present });
            }
            self.grace = self.grace.saturating_sub(1);
        }
        if self.skip > 0 {
            return self.drain(answered, load, latency);
        }
        let straggler = self.probing && load > self.limit.max(present + present / 2);
        if !answered {
            if !straggler {
                self.feel_strain(signal, load.max(present), present);
            }
            return;
        }
        self.strain -= self.strain / 32;
        if starting_up {
            // This call met no queue, so its load was safe.
            self.limit = self.limit.max(3 * load);
        }
        if present <= self.limit / 3 && (self.cold || self.calm > SETTLED) {
            self.grace = self.grace.max(1);
        }

        // Leaving a straggler out would favour quick calls, so it counts for the least that it
        // could have taken under the dip.
        let (load, latency) =
            if straggler { (present, scale(latency, present, load)) } else { (load, latency) };
        let jitter = if self.round.calls() > 0 { latency.abs_diff(self.last_latency) } else { self.jitter() };
        self.last_latency = latency;
        self.round.add(load, latency, jitter);
        if self.round.calls().is_multiple_of(STRIDE) {
            self.review(present);
        }
    }

    /// Lowers the limit once timeouts or overloads are more than stray, and once for a round trip.
    fn feel_strain(&mut self, signal: Signal, load: u32, present: u32) {
        self.relaxed = false;
        self.strain += (ONE * ONE - self.strain) / 32;
        if self.strain < STRAINED * ONE {
            return;
        }
        self.strain = STRAINED * ONE * 3 / 4;
        self.end_grace(load);
        let met = load.min(self.limit);
        if signal == Signal::TimedOut {
            self.dip(met / 2, present, None);
        } else {
            // The upstream has named its limit, so it needs no probe, only a slow way back.
            self.lower(met - met / 8, present);
            self.pace = 0;
        }
    }

    /// Ends the round if it is long enough, or if what it says is already plain.
    fn review(&mut self, present: u32) {
        let reading = self.round.read();
        let refused = self.round.refused;
        let short = reading.calls < self.round_length(reading.load);
        if short && !refused {
            return;
        }
        let finding = self.assess(&reading);
        if short && !(finding.high && (!self.probing || self.is_plainly_slower(&reading))) {
            return;
        }
        self.round = Round::EMPTY;
        self.until_probe = self.until_probe.saturating_sub(reading.calls);
        if self.base == 0 {
            self.base = reading.latency;
            self.weight = reading.calls;
            self.learn_spread(&reading, reading.calls);
        } else if self.probing {
            self.probe(&reading, &finding, present);
        } else if refused {
            self.press(&reading, &finding, present);
        } else {
            self.watch(&reading, &finding, present);
        }
    }

    fn lower(&mut self, limit: u32, present: u32) {
        self.limit = limit.max(CALL);
        // Where a few calls are far slower than the rest, many end before the old ones are gone.
        self.skip = times(present / CALL, times(self.spread, self.spread).max(ONE));
        self.calm = 0;
        self.cold = false;
        self.round = Round::EMPTY;
    }

    /// Holds a burst at the size that it has reached, until its latency is known.
    fn end_grace(&mut self, present: u32) {
        if self.grace > 0 {
            self.grace = 0;
            self.relaxed = false;
            self.limit = self.limit.max(present + present / 16 + CALL);
        }
    }
}
