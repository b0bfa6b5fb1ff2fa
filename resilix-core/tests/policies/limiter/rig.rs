//! A limiter in front of an upstream whose latency depends on what it is sent.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use resilix_core::policy::{FairnessPolicy, LimiterPolicy, PolicyMetrics, Request};
use resilix_core::time::Instant;
use resilix_core::{AdaptiveLimit, Verdict};

use crate::traffic::Tally;
use crate::world::{Attempt, World};

type Policies = (FairnessPolicy, LimiterPolicy);

/// Given the calls already in flight, says how a new one ends and after how long.
pub trait Upstream: FnMut(&mut World, usize) -> (Verdict, Duration) {}
impl<F: FnMut(&mut World, usize) -> (Verdict, Duration)> Upstream for F {}

/// A lognormal time with this mean.
pub fn around(world: &mut World, mean: Duration, sigma: f64) -> Duration {
    let normal = (-2.0 * world.fraction().ln()).sqrt() * (std::f64::consts::TAU * world.fraction()).cos();
    mean.mul_f64((sigma * (normal - sigma / 2.0)).exp())
}

/// An upstream with room for any load.
pub fn roomy(mean: Duration, sigma: f64) -> impl Upstream {
    move |world: &mut World, _| (Verdict::Success, around(world, mean, sigma))
}

/// Workers behind one queue.
pub fn workers(count: usize, mean: Duration) -> impl Upstream {
    let mut free_at = BinaryHeap::from(vec![Reverse(Instant::ZERO); count]);
    move |world: &mut World, _| {
        let end = free_at.pop().unwrap().0.max(world.now) + around(world, mean, 0.25);
        free_at.push(Reverse(end));
        (Verdict::Success, end - world.now)
    }
}

pub struct Rig {
    pub policies: Policies,
    pub world: World,
    /// The latency of each success.
    pub latencies: Vec<Duration>,
    in_flight: BTreeMap<(Instant, u64), (Attempt<Policies>, Verdict)>,
    sent: u64,
}

impl Rig {
    pub fn new(seed: u64) -> Self {
        Self::with(AdaptiveLimit::new(), seed)
    }

    pub fn with(settings: AdaptiveLimit, seed: u64) -> Self {
        let policies = (FairnessPolicy::new(), settings.build().unwrap());
        Self {
            policies,
            world: World::seeded(seed),
            latencies: Vec::new(),
            in_flight: BTreeMap::new(),
            sent: 0,
        }
    }

    pub fn limit(&self) -> u32 {
        match self.world.metrics(&self.policies.1) {
            PolicyMetrics::Limiter { limit, .. } => limit,
            other => panic!("{other:?} is not a limiter"),
        }
    }

    pub fn send(&mut self, request: Request, upstream: &mut impl Upstream) -> bool {
        let Ok(attempt) = self.world.admit(&self.policies, request) else { return false };
        let (verdict, latency) = upstream(&mut self.world, self.in_flight.len());
        self.latencies.extend((verdict == Verdict::Success).then_some(latency));
        self.sent += 1;
        self.in_flight.insert((self.world.now + latency, self.sent), (attempt, verdict));
        true
    }

    /// Sends `count` calls at one instant, and returns how many were admitted.
    pub fn burst(&mut self, count: usize, upstream: &mut impl Upstream) -> usize {
        (0..count).filter(|_| self.send(Request::new(), upstream)).count()
    }

    /// Ends the next call, if it is due by `until`.
    pub fn end_next(&mut self, until: Instant) -> bool {
        let Some(due) = self.in_flight.first_entry().filter(|due| due.key().0 <= until) else { return false };
        let ((time, _), (attempt, verdict)) = due.remove_entry();
        self.world.now = time;
        self.world.end(&self.policies, attempt, verdict);
        true
    }

    pub fn wait(&mut self, duration: Duration) {
        let until = self.world.now + duration;
        while self.end_next(until) {}
        self.world.now = until;
    }

    /// Offers each request at random, at its rate a second. Calls stay in flight afterwards.
    pub fn offer_each(
        &mut self,
        sources: &[(Request, f64)],
        duration: Duration,
        upstream: &mut impl Upstream,
    ) -> Vec<Tally> {
        self.latencies.clear();
        let end = self.world.now + duration;
        let next =
            |world: &mut World, rate: f64| world.now + Duration::from_secs_f64(-world.fraction().ln() / rate);
        let mut due: Vec<_> = sources.iter().map(|&(_, rate)| next(&mut self.world, rate)).collect();
        let mut tallies = vec![Tally::default(); sources.len()];
        while let Some(source) =
            (0..due.len()).min_by_key(|&source| due[source]).filter(|&source| due[source] < end)
        {
            self.wait(due[source] - self.world.now);
            tallies[source].offered += 1;
            tallies[source].admitted += u32::from(self.send(sources[source].0, upstream));
            due[source] = next(&mut self.world, sources[source].1);
        }
        tallies
    }

    pub fn offer(&mut self, rate: f64, duration: Duration, upstream: &mut impl Upstream) -> Tally {
        self.offer_each(&[(Request::new(), rate)], duration, upstream)[0]
    }

    /// Of the successes in the last offer.
    pub fn p99(&mut self) -> Duration {
        self.latencies.sort();
        self.latencies[self.latencies.len() * 99 / 100]
    }
}
