//! The experiment that measures `base`: dip under the knee, let the old calls drain, and time a round.

use super::super::fixed::{CALL, MOST, ONE, ratio, scale, times};
use super::model::{Finding, SHORTEST_ROUND};
use super::{FULL_PACE, Learner, Point, Reading, Round, UNQUEUED};

/// How far under the knee a probe dips.
const DIP: u32 = ratio(70);
/// A dip that keeps less than this share of throughput has emptied the queue: half way to `DIP`.
const DRAINED: u32 = ratio(85);
/// Turnovers between probes of a full upstream that shows no change.
const PROBE_EVERY: u32 = 256;

impl Learner {
    pub(super) fn begin_probe(&mut self, reading: &Reading, finding: &Finding, present: u32) {
        // If the jitter has grown too, the knee has not fallen as far as latency suggests.
        let working = times(self.working_time(reading), ratio(80)).max(self.base).min(reading.latency);
        let knee = scale(reading.load, working, finding.at_least.midpoint(reading.latency)).min(reading.load);
        self.dip(times(knee, DIP), present, (!finding.high).then_some(reading));
    }

    /// Starts a step of a probe, to be compared with the steady round `above` if there is one.
    pub(super) fn dip(&mut self, limit: u32, present: u32, above: Option<&Reading>) {
        if !self.probing {
            self.limit_before = self.limit;
        }
        self.probing = true;
        self.comparable = above.is_some();
        self.above = above.map_or(Point::NONE, Point::of);
        self.lower(limit, present);
        self.skip += self.limit() / 2;
    }

    /// Passes over a call that was admitted under an earlier limit.
    pub(super) fn drain(&mut self, answered: bool, load: u32, latency: u32) {
        self.skip -= 1;
        if answered && self.probing && !self.comparable {
            self.round.add(load, latency, 0);
        }
        if self.skip == 0 && self.round.calls() > 0 {
            self.above = Point::of(&self.round.read());
            self.round = Round::EMPTY;
        }
    }

    /// Reads one step: either the queue has gone and this latency is `base`, or it dips again.
    pub(super) fn probe(&mut self, reading: &Reading, &Finding { noise, .. }: &Finding, present: u32) {
        let &Reading { calls, load, latency, .. } = reading;
        let above = self.above;
        let knee = scale(above.load, latency, above.latency).min(above.load);
        let confirmed = if self.comparable {
            let lost_throughput = load < times(scale(knee, latency + noise / 2, latency), DRAINED);
            lost_throughput || latency > times(above.latency, ratio(90))
        } else {
            (times(self.base, DRAINED)..times(self.base, UNQUEUED) + noise / 2).contains(&latency)
        };
        if !confirmed && !self.looks_slower(reading) && self.limit() > 1 {
            let share = scale(self.working_time(reading), DRAINED, latency).clamp(ratio(30), ratio(60));
            return self.dip(times(load, share).min(self.limit.saturating_sub(CALL)), present, Some(reading));
        }
        let knee = knee.max(load);
        self.base = if latency.abs_diff(self.base) < noise { self.base.midpoint(latency) } else { latency };
        self.learn_spread(reading, calls + 16);
        self.weight = if confirmed { MOST } else { calls };
        self.confirmed_knee = if confirmed { knee } else { 0 };
        self.until_probe = times(knee.max(20 * CALL), PROBE_EVERY * ONE / CALL);
        self.limit = self.cruise_limit(knee);
        self.skip = load / CALL;
        self.pace = FULL_PACE;
        self.probing = false;
    }

    pub(super) fn is_plainly_slower(&self, reading: &Reading) -> bool {
        reading.calls >= SHORTEST_ROUND && self.looks_slower(reading)
    }

    /// Whether, with no steady round to compare with, a rise is best put down to slower work: the
    /// jitter has risen with it, or the old `base` would leave the upstream half a worker.
    fn looks_slower(&self, reading: &Reading) -> bool {
        !self.comparable
            && reading.latency > self.base
            && (self.working_time(reading) > times(reading.latency, DIP)
                || scale(reading.load, self.base, reading.latency) < CALL / 2)
    }
}
