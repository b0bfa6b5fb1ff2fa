//! Goodput and p99, and the targets that they are held to.

use super::run::run;
use super::{Incident, Limiter};
use crate::percentile::percentile;

const SEEDS: usize = 5;

/// How a limiter did in an incident. Each figure is the median of five seeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// Calls of the scored phases that were answered in time, as a percentage of the most that
    /// could be. Chance can put it a little over 100.
    pub goodput_pct: f64,
    /// The 99th percentile of those calls' latency, in milliseconds. `None` if there were none.
    pub p99_ms: Option<f64>,
}

impl Score {
    /// This p99 over the oracle's.
    pub fn p99_ratio(&self, oracle: &Self) -> Option<f64> {
        Some(self.p99_ms? / oracle.p99_ms?)
    }

    /// Whether goodput is at least 95%, and p99 at most twice the oracle's.
    pub fn meets_targets(&self, oracle: &Self) -> bool {
        self.goodput_pct >= 95.0 && self.p99_ratio(oracle).is_some_and(|ratio| ratio <= 2.0)
    }
}

impl Incident {
    /// Runs `limiter` through the incident.
    pub fn score(&self, limiter: Limiter) -> Score {
        let (mut goodputs, mut p99s) = ([0.0; SEEDS], [0.0; SEEDS]);
        let mut latencies = Vec::new();
        for seed in 0..SEEDS {
            latencies.clear();
            run(self, limiter, seed as u64, |call| {
                latencies.extend(call.latency.filter(|_| call.phase.scored));
            });
            goodputs[seed] = 100.0 * latencies.len() as f64 / self.ideal_answers();
            p99s[seed] = percentile(&mut latencies, 99.0).unwrap_or(f64::INFINITY);
        }
        Score {
            goodput_pct: percentile(&mut goodputs, 50.0).unwrap_or_default(),
            p99_ms: percentile(&mut p99s, 50.0).filter(|p99| p99.is_finite()).map(|p99| p99 * 1e3),
        }
    }
}

/// How a limiter did over many incidents.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    /// Incidents in which the oracle reaches 97% goodput. The others do not count: a short queue
    /// cannot keep their few workers busy.
    pub counted: usize,
    /// Those in which the limiter [meets the targets](Score::meets_targets).
    pub met: usize,
    /// Its lowest goodput among them.
    pub lowest_goodput_pct: Option<f64>,
}

impl Summary {
    /// Adds an incident.
    pub fn add(&mut self, score: &Score, oracle: &Score) {
        if oracle.goodput_pct >= 97.0 {
            self.counted += 1;
            self.met += usize::from(score.meets_targets(oracle));
            let lowest = self.lowest_goodput_pct.get_or_insert(score.goodput_pct);
            *lowest = lowest.min(score.goodput_pct);
        }
    }
}
