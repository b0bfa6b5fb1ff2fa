//! What the learner expects of the upstream, and how a round compares with it.

use super::super::fixed::{CALL, MOST, ONE, approach, ratio, root, scale, times};
use super::{Learner, Reading};

/// How far above the knee the limit cruises, before the allowances for chance.
const CRUISE: u32 = ratio(118);
/// Latency this far above that of cruising cannot wait for the end of a round.
const HIGH: u32 = ratio(135);
/// A spread above this comes from a mix of endpoints, in which a queue adds jitter too.
const MIXED: u32 = ratio(130);

pub(super) const SHORTEST_ROUND: u32 = 8;
pub(super) const LONGEST_ROUND: u32 = 400;

/// A reading, set against what was expected.
pub(super) struct Finding {
    /// Twice the standard error of the mean latency.
    pub(super) noise: u32,
    /// The least that the true mean latency is likely to be.
    pub(super) at_least: u32,
    pub(super) knee: u32,
    /// The latency that cruising above that knee would give.
    pub(super) cruising: u32,
    /// Whether latency is well above that.
    pub(super) high: bool,
}

impl Learner {
    pub(super) fn assess(&self, reading: &Reading) -> Finding {
        let noise = scale(reading.jitter.max(self.jitter()), 2 * 16, root(reading.calls * 16 * 16));
        let at_least = reading.latency.saturating_sub(noise);
        let knee = self.knee(reading.load, reading.latency);
        let cruising = scale(self.base, self.cruise_limit(knee), knee);
        Finding { noise, at_least, knee, cruising, high: self.base > 0 && at_least > times(cruising, HIGH) }
    }

    /// Weighs the round's spread as its calls out of `weight`.
    pub(super) fn learn_spread(&mut self, reading: &Reading, weight: u32) {
        let spread = scale(reading.jitter, ONE, reading.latency).min(2 * ONE);
        self.spread = approach(self.spread, spread, reading.calls, weight);
    }

    /// How much of the latency is work, going by its jitter. Only a hint: a probe has the last word.
    pub(super) fn working_time(&self, reading: &Reading) -> u32 {
        if self.spread > MIXED {
            return self.base.min(reading.latency);
        }
        scale(reading.jitter, ONE, self.spread).min(reading.latency)
    }

    /// The jitter to expect.
    pub(super) fn jitter(&self) -> u32 {
        times(self.base, self.spread)
    }

    pub(super) fn knee(&self, load: u32, latency: u32) -> u32 {
        scale(load, self.base, latency).min(load).max(CALL)
    }

    /// Noisy latency hides a longer queue, and needs one to keep the workers busy. So do few workers.
    pub(super) fn cruise_limit(&self, knee: u32) -> u32 {
        (times(knee, CRUISE + self.spread * 3 / 4) + root_of_load(knee)).min(MOST)
    }

    /// Enough calls to see through the noise, but only a few turnovers of a small load.
    pub(super) fn round_length(&self, load: u32) -> u32 {
        let load = load / CALL;
        let for_noise = SHORTEST_ROUND + (self.spread * self.spread * 100 / (ONE * ONE)).min(6 * load);
        for_noise.max(if self.probing { load / 2 } else { load / 8 }).min(LONGEST_ROUND)
    }
}

/// The square root of a load, as a load: how much it varies by chance.
pub(super) fn root_of_load(load: u32) -> u32 {
    root(load) * 4
}
