//! One seeded pass of a limiter through an incident.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::time::Duration;

use resilix_core::policy::{LimiterPermit, LimiterPolicy, Request, Settlement};
use resilix_core::random::ManualRandom;
use resilix_core::time::Instant;
use resilix_core::{AdaptiveLimit, Policy, Verdict};

use super::upstream::Upstream;
use super::{Incident, Limiter, Phase};
use crate::dice::Dice;

/// A call that was admitted.
pub(super) struct Call<'a> {
    pub(super) arrival: f64,
    pub(super) phase: &'a Phase,
    /// `None` if its caller gave up.
    pub(super) latency: Option<f64>,
    /// Counting this one.
    pub(super) in_flight: usize,
}

/// Shows `record` every call that `limiter` admits. A seed gives every limiter the same arrivals.
pub(super) fn run(incident: &Incident, limiter: Limiter, seed: u64, mut record: impl FnMut(&Call<'_>)) {
    let policy = (limiter == Limiter::Resilix).then(|| LimiterPolicy::from_source(AdaptiveLimit::new()));
    let timetable = incident.timetable();
    let mut arrivals = Dice::new(2 * seed);
    let mut upstream = Upstream::new(&timetable, Dice::new(2 * seed + 1));
    let mut in_flight = BinaryHeap::<InFlight>::new();
    let env = |time| (Instant::from_nanos(nanos(time)), ManualRandom(0));

    let mut now = 0.0;
    for (phase, end) in &timetable {
        let most = if limiter == Limiter::Oracle { (phase.workers * 11).div_ceil(10) } else { usize::MAX };
        loop {
            now += arrivals.exponential(1.0 / phase.rate);
            if now >= *end {
                now = *end;
                break;
            }
            while let Some(call) = in_flight.peek_mut().filter(|call| call.end <= now).map(PeekMut::pop) {
                if let (Some(policy), Some(permit)) = (&policy, call.permit) {
                    let settlement = Settlement::new(call.verdict, Duration::from_nanos(nanos(call.took)));
                    policy.settle(permit, &settlement, &mut env(call.end));
                }
            }
            let permit = match policy.as_ref().map(|policy| policy.admit(&mut Request::new(), &mut env(now)))
            {
                Some(Ok(permit)) => Some(permit),
                None if in_flight.len() < most => None,
                _ => continue,
            };
            let latency = Some(upstream.serve(now) - now).filter(|&latency| latency <= phase.deadline);
            let (verdict, took) =
                latency.map_or((Verdict::Timeout, phase.deadline), |took| (Verdict::Success, took));
            in_flight.push(InFlight { end: now + took, took, verdict, permit });
            record(&Call { arrival: now, phase, latency, in_flight: in_flight.len() });
        }
    }
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

/// A call that has yet to settle. The greatest is the one that ends first.
struct InFlight {
    end: f64,
    took: f64,
    verdict: Verdict,
    permit: Option<LimiterPermit>,
}

impl Ord for InFlight {
    fn cmp(&self, other: &Self) -> Ordering {
        other.end.total_cmp(&self.end)
    }
}

impl PartialOrd for InFlight {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InFlight {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InFlight {}
