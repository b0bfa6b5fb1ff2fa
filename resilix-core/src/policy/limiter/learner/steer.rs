//! How a round moves the limit between probes.

use super::super::fixed::{CALL, MOST, ONE, approach, ratio, times};
use super::model::{Finding, LONGEST_ROUND, root_of_load};
use super::{FULL_PACE, Learner, Reading, SAMPLING, SETTLED, TOLERANCE, UNQUEUED};

/// What the first round with no queue adds to the limit, since that round may only have been lucky.
const FIRST_PACE: u32 = ratio(20);
/// Turnovers of the calls in flight that `base` is averaged over while nothing is refused.
const MEMORY: u32 = 512;

impl Learner {
    /// Nothing was refused: follows the load, unless latency has risen with it.
    pub(super) fn watch(&mut self, reading: &Reading, finding: &Finding, present: u32) {
        let &Reading { calls, load, latency, quickest, .. } = reading;
        let &Finding { noise, high, .. } = finding;
        self.calm = (self.calm + calls).min(MOST);
        let memory = times(load.max(8 * CALL), MEMORY * ONE / CALL);
        if self.cold && quickest < latency / 8 {
            // A queue would have delayed the quick call too, so this is a mix of endpoints.
            self.base = self.base.max(latency / 2);
        }
        if times(latency + noise, TOLERANCE) < self.base {
            // No queue makes calls quicker, so the old base is simply wrong.
            self.weight = calls;
        }
        let usual = latency < times(self.base, TOLERANCE) + noise;
        if usual {
            self.weight = (self.weight + calls).min(memory);
            self.learn_spread(reading, self.weight.min(16 * calls));
        }
        // A creeping queue must not become the base, so a rise is taken in very slowly.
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
        // A load is in sixteenths, so this waits for 16 turnovers as well.
        let settled = self.calm > load + SETTLED;
        self.relaxed = usual && settled;
        self.cold &= !settled;
        if self.relaxed && present < self.limit {
            self.grace = 1 + load / CALL / 32;
        }
    }

    /// Calls were refused: probes if `base` is in doubt, and otherwise cruises.
    pub(super) fn press(&mut self, reading: &Reading, finding: &Finding, present: u32) {
        self.end_grace(present);
        self.calm = 0;
        self.cold = false;
        let at_most = reading.latency + finding.noise;
        let sped_up = times(at_most, UNQUEUED + self.spread / 4) < self.base;
        let leeway = TOLERANCE + self.spread / 2;
        let moved = self.knee(reading.load, at_most) > times(self.confirmed_knee, leeway)
            || times(self.knee(reading.load, finding.at_least), leeway) < self.confirmed_knee;
        let full = finding.at_least > self.base.midpoint(finding.cruising);
        if finding.high || sped_up || (full && (moved || self.until_probe == 0)) {
            self.begin_probe(reading, finding, present);
        } else {
            self.cruise(reading, finding);
        }
    }

    /// Raises the limit while there is no queue, and otherwise moves it to just above the knee.
    fn cruise(&mut self, reading: &Reading, &Finding { at_least, knee, .. }: &Finding) {
        let reach = (reading.load + times(reading.load, self.pace) + CALL).min(MOST);
        let unqueued = at_least < times(self.base, UNQUEUED);
        self.limit = if unqueued {
            if self.confirmed_knee == 0 && self.weight < LONGEST_ROUND {
                self.weight += reading.calls;
                self.base = approach(self.base, reading.latency, reading.calls, self.weight);
            }
            self.limit.max(reach)
        } else {
            approach(self.limit, self.cruise_limit(knee).min(reach.max(self.limit)), 1, 4)
        };
        self.pace = match self.pace {
            // After an overload, the pace creeps back.
            wary @ ..FIRST_PACE => wary + 1,
            pace if unqueued => (2 * pace).min(FULL_PACE),
            _ => FIRST_PACE,
        };
    }
}
