//! Random arrivals from several sources, through a policy.

use std::collections::BTreeMap;
use std::time::Duration;

use resilix_core::policy::Request;
use resilix_core::time::Instant;
use resilix_core::{Policy, Verdict};

use crate::world::World;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub offered: u32,
    pub admitted: u32,
}

impl Tally {
    pub fn share(self) -> f64 {
        f64::from(self.admitted) / f64::from(self.offered)
    }

    pub fn sum(tallies: &[Self]) -> Self {
        let total = |count: fn(&Self) -> u32| tallies.iter().map(count).sum();
        Self { offered: total(|tally| tally.offered), admitted: total(|tally| tally.admitted) }
    }
}

/// An upstream that accepts `quota` calls in each second, and says that the rest are too many.
pub fn quota_per_second(quota: u32) -> impl FnMut(Instant) -> Verdict {
    let (mut second, mut taken) = (0, 0);
    move |now| {
        let this_second = (now - Instant::ZERO).as_secs();
        (second, taken) = (this_second, if this_second == second { taken + 1 } else { 1 });
        if taken <= quota { Verdict::Success } else { Verdict::Overload }
    }
}

impl World {
    /// Offers each request at its rate a second. Arrivals and latencies are exponential.
    pub fn offer<P: Policy>(
        &mut self,
        policy: &P,
        sources: &[(Request, f64)],
        (duration, latency): (Duration, Duration),
        mut upstream: impl FnMut(Instant) -> Verdict,
    ) -> Vec<Tally> {
        let total_rate: f64 = sources.iter().map(|(_, rate)| rate).sum();
        let mut tallies = vec![Tally::default(); sources.len()];
        let mut in_flight = BTreeMap::new();
        let end = self.now + duration;
        for serial in 0.. {
            let arrival = self.now + Duration::from_secs_f64(-self.fraction().ln() / total_rate);
            let over = arrival >= end;
            while let Some(due) =
                in_flight.first_entry().filter(|due| over || *due.key() <= (arrival, serial))
            {
                let ((time, _), (attempt, verdict)) = due.remove_entry();
                self.now = time;
                self.end(policy, attempt, verdict);
            }
            if over {
                break;
            }
            self.now = arrival;
            let mut point = self.fraction() * total_rate;
            let passes = |(_, rate): &(Request, f64)| {
                point -= rate;
                point <= 0.0
            };
            let source = sources.iter().position(passes).unwrap_or(0);
            tallies[source].offered += 1;
            if let Ok(attempt) = self.admit(policy, sources[source].0) {
                tallies[source].admitted += 1;
                let done = arrival + latency.mul_f64(-self.fraction().ln());
                in_flight.insert((done, serial), (attempt, upstream(arrival)));
            }
        }
        self.now = self.now.max(end);
        tallies
    }
}
