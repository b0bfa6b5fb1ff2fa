//! Incidents drawn at random, so that a limiter cannot be fitted to a few.

use super::{Incident, Phase};
use crate::dice::Dice;

const WORKERS: (f64, f64) = (2.0, 2_000.0);
const MEAN_SECONDS: (f64, f64) = (0.000_3, 10.0);
const MOST_LOAD: f64 = 10.0;

/// How much changes at once in a random incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Changes {
    /// The workers, the service time or the traffic. One incident in ten is a cold start.
    One,
    /// Each of the three, with even odds. If none changes, it is a cold start.
    Several,
}

impl Incident {
    /// The incident that `seed` stands for.
    ///
    /// Its upstream has 2 to 2,000 workers that take 0.3 ms to 10 s a call, and either may change
    /// by 1.5 to 8 times, up or down. The phase after the change is scored, and offers 0.3 to 10
    /// times the upstream's capacity.
    pub fn random(seed: u64, changes: Changes) -> Self {
        let mut dice = Dice::new(seed);
        let [new_workers, new_mean, new_traffic] = match changes {
            Changes::One => {
                let tenth = (dice.uniform() * 10.0) as u8;
                [0, 1, 2].map(|change| tenth / 3 == change)
            }
            Changes::Several => [(); 3].map(|()| dice.chance(0.5)),
        };
        let (workers, workers_after) = step(&mut dice, WORKERS, new_workers);
        let (mean, mean_after) = step(&mut dice, MEAN_SECONDS, new_mean);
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

        let phases = if new_traffic {
            vec![before.offered(before.capacity() * dice.log_uniform(0.1, MOST_LOAD)), after]
        } else if new_workers || new_mean {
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
fn step(dice: &mut Dice, (low, high): (f64, f64), changes: bool) -> (f64, f64) {
    let factor = if changes { dice.log_uniform(1.5, 8.0) } else { 1.0 };
    let smaller = dice.log_uniform(low, high / factor);
    if dice.chance(0.5) { (smaller, smaller * factor) } else { (smaller * factor, smaller) }
}
