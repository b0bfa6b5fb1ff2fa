//! How the limit is learned. `docs/limiter.md` tells the same story at length.
//!
//! An upstream that answers in `base` when unloaded, and in `latency` under `load`, is working on
//! `load × base / latency` calls at once: its *knee*. The limit cruises a little above the knee.
//! Latency alone cannot tell a queue from a slower upstream, so whenever `base` is in doubt the
//! learner *probes*: it dips under the knee and measures `base` afresh.

use super::fixed::{CALL, MOST, ONE, approach, ratio, root, scale, times};
use super::round::{Reading, Round};

/// Latency within this ratio of what is expected is no news.
const TOLERANCE: u32 = ratio(125);
/// Latency within this ratio of `base` shows no queue at all.
const UNQUEUED: u32 = ratio(110);
/// How far above the knee the limit cruises, before the allowance for noise.
const CRUISE: u32 = ratio(118);
/// How far under the knee a probe dips.
const DIP: u32 = ratio(70);
/// A dip that keeps less than this share of throughput has emptied the queue: half way to `DIP`.
const DRAINED: u32 = ratio(85);
/// The most that a round raises the limit by, as a share of the load.
const FULL_PACE: u32 = ratio(75);
/// The share of recent calls that must time out or be turned away before the limit falls for it.
const STRAINED: u32 = ratio(25);

/// Rounds are looked at after every so many calls.
const STRIDE: u32 = 4;
const SHORTEST_ROUND: u32 = 8;
const LONGEST_ROUND: u32 = 400;
/// Turnovers of the calls in flight that `base` is averaged over while nothing is refused.
const MEMORY: u32 = 512;
/// Turnovers between probes of a full upstream that shows no change.
const PROBE_EVERY: u32 = 256;
/// Calls with no refusal, beyond 16 turnovers, after which the load counts as the usual one.
const SETTLED: u32 = 100;
/// A relaxed learner is shown one answer in this many.
pub(super) const SAMPLING: u32 = 16;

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
    /// The round that the present step of a probe is compared with. Its load is zero if the
    /// upstream was changing under it.
    above: Point,
    round: Round,
}

impl Learner {
    pub(super) const NEW: Self = Self {
        cold: true,
        probing: false,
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
        above: Point { load: 0, latency: 0 },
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

    /// Makes room beside `in_flight` calls that are not ending, so that there is something to measure.
    pub(super) fn make_room(&mut self, in_flight: u32) {
        // Over the limit, they are calls that a cut expected to drain. At it, the upstream may hang.
        let room = if in_flight > self.limit() { root(in_flight) } else { 1 };
        self.limit = self.limit.max((in_flight + room) * CALL);
        self.probing = false;
        self.skip = 0;
    }

    /// Learns from an attempt that was the `position`th in flight when admitted, and ended as one
    /// of `in_flight`.
    pub(super) fn observe(&mut self, signal: Signal, position: u32, latency: u32, in_flight: u32) {
        let (load, present) = (position * CALL, in_flight * CALL);
        let unqueued = self.base == 0 || latency < times(self.base, TOLERANCE);
        let starting_up = self.cold && unqueued && signal == Signal::Answered;
        if in_flight > self.limit() {
            if self.grace == 1 {
                self.end_grace(if starting_up { 2 * present } else { present });
            }
            self.grace = self.grace.saturating_sub(1);
        }
        if self.skip > 0 {
            self.skip -= 1;
            return;
        }
        let stale = position > self.limit() && self.probing;
        if signal != Signal::Answered {
            if !stale {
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

        // A straggler from before the dip counts for the least that it could have taken under it.
        let (load, latency) = if stale && position > self.unprobed_limit() / 2 {
            (self.limit, scale(latency, self.limit, load))
        } else {
            (load, latency)
        };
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
        let held = load.min(self.limit);
        if signal == Signal::TimedOut {
            self.dip(held / 2, present, None);
        } else {
            // The upstream has named its limit, so it needs no probe, only a slow way back.
            self.lower(held - held / 8, present);
            self.pace = 0;
        }
    }

    /// Ends the round if it is long enough, or if what it says is already plain.
    fn review(&mut self, present: u32) {
        let reading = self.round.read();
        let Reading { calls, load, latency, jitter, .. } = reading;
        // Twice the standard error of the mean latency.
        let noise = scale(jitter.max(self.jitter()), 2 * 16, root(calls * 256));
        let at_least = latency.saturating_sub(noise);
        let knee = self.knee(load, latency);
        let cruising = scale(self.base, self.cruise_limit(knee), knee);
        let high = self.base > 0 && at_least > times(cruising, ratio(135));
        let refused = self.round.refused;

        let plain = if self.probing {
            high && calls >= SHORTEST_ROUND && self.looks_slower(&reading)
        } else {
            high && refused
        };
        if !plain && calls < self.round_length(load) {
            return;
        }
        self.round = Round::EMPTY;
        self.until_probe = self.until_probe.saturating_sub(calls);

        if self.base == 0 {
            self.base = latency;
            self.spread = scale(jitter, ONE, latency).min(2 * ONE);
            self.weight = calls;
        } else if self.probing {
            self.probe(&reading, noise, present);
        } else if !refused {
            self.watch(&reading, noise, high, present);
        } else {
            self.end_grace(present);
            self.calm = 0;
            self.cold = false;
            let sped_up = times(latency + noise, UNQUEUED + self.spread / 4) < self.base;
            let leeway = TOLERANCE + self.spread / 2;
            let moved = self.knee(load, latency + noise) > times(self.confirmed_knee, leeway)
                || times(self.knee(load, at_least), leeway) < self.confirmed_knee;
            let full = at_least > self.base.midpoint(cruising);
            if high || sped_up || (full && (moved || self.until_probe == 0)) {
                // If the jitter has grown too, the knee has not fallen as far as latency suggests.
                let working = times(self.working_time(&reading), ratio(80)).max(self.base).min(latency);
                self.dip(
                    times(scale(load, working, at_least.midpoint(latency)).min(load), DIP),
                    present,
                    (!high).then_some(&reading),
                );
            } else {
                self.cruise(&reading, at_least, knee);
            }
        }
    }

    /// Nothing was refused: follows the load, unless latency has risen with it.
    fn watch(&mut self, reading: &Reading, noise: u32, high: bool, present: u32) {
        let &Reading { calls, load, latency, jitter, quickest } = reading;
        self.calm = (self.calm + calls).min(MOST);
        let memory = times(load.max(8 * CALL), MEMORY * ONE / CALL);
        if quickest < latency / 8 {
            // A queue would have delayed the quick call too, so this is a mix of endpoints.
            self.base = self.base.max(latency / 2);
        }
        if times(latency + noise, TOLERANCE) < self.base {
            self.weight = calls;
        }
        let usual = latency < times(self.base, TOLERANCE) + noise;
        if usual {
            self.weight = (self.weight + calls).min(memory);
            self.learn_spread(jitter, latency, calls, self.weight.min(16 * calls));
        }
        let weight = if usual { self.weight } else { memory };
        self.base = approach(self.base, latency.min(2 * self.base), calls, weight);

        let knee = self.knee(load, latency);
        let roomy = (self.cruise_limit(knee) + 2 * root_of_load(knee)).min(MOST);
        if usual && roomy > self.limit {
            self.limit = roomy;
        } else if usual && present < roomy {
            let answers = if self.relaxed { calls * SAMPLING } else { calls };
            self.limit = approach(self.limit, roomy, answers, self.limit / 2);
        } else if high && self.cold {
            self.limit = self.limit.min(roomy.max(present + present / 4));
        }
        let settled = self.calm > load + SETTLED;
        self.relaxed = usual && settled;
        self.cold &= !settled;
        if self.relaxed && present < self.limit {
            self.grace = 1 + load / CALL / 32;
        }
    }

    /// Calls were refused, and latency is as expected: steers to just above the knee.
    fn cruise(&mut self, reading: &Reading, at_least: u32, knee: u32) {
        let reach = (reading.load + times(reading.load, self.pace) + CALL).min(MOST);
        self.limit = if at_least < times(self.base, UNQUEUED) {
            if self.confirmed_knee == 0 && self.weight < LONGEST_ROUND {
                self.weight += reading.calls;
                self.base = approach(self.base, reading.latency, reading.calls, self.weight);
            }
            self.limit.max(reach)
        } else {
            approach(self.limit, self.cruise_limit(knee).min(reach.max(self.limit)), 1, 4)
        };
        self.pace = (self.pace + 1 + self.pace / 8).min(FULL_PACE);
    }

    /// Reads one step of a probe: either the queue has gone and this latency is `base`, or it dips again.
    fn probe(&mut self, reading: &Reading, noise: u32, present: u32) {
        let &Reading { calls, load, latency, jitter, .. } = reading;
        let above = self.above;
        let (confirmed, knee) = if above.load > 0 {
            let knee = scale(above.load, latency, above.latency).min(above.load);
            (
                load < times(scale(knee, latency + noise / 2, latency), DRAINED)
                    || latency > times(above.latency, ratio(90)),
                knee.max(load),
            )
        } else {
            let near = times(self.base, DRAINED)..times(self.base, UNQUEUED) + noise / 2;
            (near.contains(&latency), scale(load, ONE, DIP))
        };
        if !confirmed && !self.looks_slower(reading) && self.limit() > 1 {
            let share = scale(self.working_time(reading), DRAINED, latency).clamp(ratio(30), ratio(60));
            let lower = times(load, share).min(self.limit.saturating_sub(CALL));
            return self.dip(lower, present, Some(reading));
        }
        self.base = if latency.abs_diff(self.base) < noise { self.base.midpoint(latency) } else { latency };
        self.learn_spread(jitter, latency, calls, calls + 16);
        self.weight = if confirmed { MOST } else { calls };
        self.confirmed_knee = if confirmed { knee } else { 0 };
        self.until_probe = (knee / CALL).clamp(20, MOST / PROBE_EVERY) * PROBE_EVERY;
        self.limit = self.cruise_limit(knee);
        self.skip = load / CALL;
        self.probing = false;
    }

    /// Starts a step of a probe.
    fn dip(&mut self, limit: u32, present: u32, above: Option<&Reading>) {
        if !self.probing {
            self.limit_before = self.limit;
        }
        self.probing = true;
        self.above = above.map_or(Self::NEW.above, |&Reading { load, latency, .. }| Point { load, latency });
        self.lower(limit, present);
        self.skip += self.limit() / 2;
    }

    fn lower(&mut self, limit: u32, present: u32) {
        self.limit = limit.max(CALL);
        self.skip = present / CALL;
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

    fn learn_spread(&mut self, jitter: u32, latency: u32, part: u32, whole: u32) {
        self.spread = approach(self.spread, scale(jitter, ONE, latency).min(2 * ONE), part, whole);
    }

    /// Whether, with no earlier step to compare with, jitter puts a rise down to slower work.
    fn looks_slower(&self, reading: &Reading) -> bool {
        self.above.load == 0
            && reading.latency > self.base
            && (self.working_time(reading) > times(reading.latency, DIP)
                || scale(reading.load, self.base, reading.latency) < CALL / 2)
    }

    /// How much of the latency is work, going by its jitter. Only a hint: a probe has the last word.
    fn working_time(&self, reading: &Reading) -> u32 {
        scale(reading.jitter, ONE, self.spread).min(reading.latency)
    }

    /// The jitter to expect.
    fn jitter(&self) -> u32 {
        times(self.base, self.spread)
    }

    fn knee(&self, load: u32, latency: u32) -> u32 {
        scale(load, self.base, latency).min(load).max(CALL)
    }

    /// Noisy latency hides a longer queue, and needs one to keep the workers busy. So do few workers.
    fn cruise_limit(&self, knee: u32) -> u32 {
        (times(knee, CRUISE + self.spread * 3 / 4) + root_of_load(knee)).min(MOST)
    }

    /// Enough calls to see through the noise, but only a few turnovers of a small load.
    fn round_length(&self, load: u32) -> u32 {
        let load = load / CALL;
        let for_noise = SHORTEST_ROUND + (self.spread * self.spread * 100 / (ONE * ONE)).min(6 * load);
        for_noise.max(if self.probing { load / 2 } else { load / 8 }).min(LONGEST_ROUND)
    }
}

/// The square root of a load, as a load: how much it varies by chance.
fn root_of_load(load: u32) -> u32 {
    root(load) * 4
}
