//! Incidents drawn at random, so that a limiter cannot be fitted to a few.

use super::{Incident, Phase};
use crate::dice::Dice;

const WORKERS: (f64, f64) = (2.0, 2_000.0);
const MEAN_SECONDS: (f64, f64) = (0.000_3, 10.0);
const MOST_LOAD: f64 = 10.0;

impl Incident {
    /// The incident that `seed` stands for.
    ///
    /// Its upstream has 2 to 2,000 workers that take 0.3 ms to 10 s a call. After a phase that is
    /// not scored, the workers, the service time and the traffic each change with even odds; the
    /// first two by 1.5 to 8 times, either way. If none changes, the limiter meets the scored phase
    /// cold. That phase offers 0.3 to 10 times the upstream's capacity.
    pub fn random(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let (workers, workers_after) = step(&mut dice, WORKERS);
        let (mean, mean_after) = step(&mut dice, MEAN_SECONDS);
        let before = Phase {
            seconds: 0.0,
            rate: 0.0,
            workers: workers.round() as usize,
            mean,
            sigma: dice.log_uniform(0.1, 1.0),
            deadline: mean.max(mean_after) * dice.log_uniform(10.0, 100.0),
            scored: false,
        };
        let after =
            Phase { workers: workers_after.round() as usize, mean: mean_after, scored: true, ..before };
        let after = after.offered(after.capacity() * dice.log_uniform(0.3, MOST_LOAD));

        let phases = if dice.chance(0.5) {
            vec![before.offered(before.capacity() * dice.log_uniform(0.1, MOST_LOAD)), after]
        } else if before.capacity() != after.capacity() {
            vec![before.offered(after.rate.min(before.capacity() * MOST_LOAD)), after]
        } else {
            vec![after]
        };
        Self { name: format!("random-{seed}"), phases }
    }
}

impl Phase {
    /// At this rate, for the longer of 500 mean service times and 5,000 answers.
    fn offered(self, rate: f64) -> Self {
        let phase = Self { rate, ..self };
        Self { seconds: (500.0 * phase.mean).max(5_000.0 / phase.ideal_rate()), ..phase }
    }
}

/// A value within the range, and what it becomes.
fn step(dice: &mut Dice, (low, high): (f64, f64)) -> (f64, f64) {
    let factor = if dice.chance(0.5) { dice.log_uniform(1.5, 8.0) } else { 1.0 };
    let smaller = dice.log_uniform(low, high / factor);
    if dice.chance(0.5) { (smaller, smaller * factor) } else { (smaller * factor, smaller) }
}
