use resilix_core::Verdict::Success;
use resilix_core::policy::{Request, Wait};
use resilix_core::{Bulkhead, ErrorKind, Policy, Priority, RateLimit, Throttler};

use crate::traffic::{Tally, quota_per_second};
use crate::world::{World, ms, secs};

const PRIORITIES: [Priority; 4] =
    [Priority::Critical, Priority::Degraded, Priority::BestEffort, Priority::Bulk];

#[test]
fn a_bulkhead_fills_from_the_lowest_priority_up() {
    let (bulkhead, mut world) = (Bulkhead::new(10).build().unwrap(), World::new());
    let mut held = Vec::new();
    for (priority, taken) in PRIORITIES.into_iter().rev().zip([7, 8, 9, 10]) {
        held.extend(
            (0..20).filter_map(|_| world.admit(&bulkhead, Request::new().with_priority(priority)).ok()),
        );
        assert_eq!(held.len(), taken);
    }
    let refusal = world.refusal(&bulkhead, Request::new());
    assert_eq!((refusal.kind(), refusal.wait()), (ErrorKind::BulkheadFull, Wait::ForRelease));
    world.end(&bulkhead, held.pop().unwrap(), Success);
    world.begin(&bulkhead);
}

#[test]
fn critical_calls_pass_a_spike_of_bulk_calls() {
    fn check(policy: impl Policy, least_used: f64) {
        let load = [(Request::new(), 300.0), (Request::new().with_priority(Priority::Bulk), 3_600.0)];
        let mut world = World::new();
        world.offer(&policy, &load, (secs(2), ms(100)), |_| Success);
        let tallies = world.offer(&policy, &load, (secs(20), ms(100)), |_| Success);
        let used = f64::from(Tally::sum(&tallies).admitted) / 20_000.0;
        assert!(tallies[0].share() >= 0.999 && used >= least_used, "{tallies:?}");
    }
    check(Bulkhead::new(100).build().unwrap(), 0.68);
    check(Bulkhead::new(100).reserve_percent(7).build().unwrap(), 0.9);
    check(RateLimit::per_second(1_000).burst(100).build().unwrap(), 0.99);
    check(RateLimit::per_second(1_000).build().unwrap(), 0.68);
}

#[test]
fn the_throttler_sheds_from_the_bottom_at_the_same_overall_rate() {
    let (throttler, mut world) = (Throttler::new().build().unwrap(), World::new());
    let load = PRIORITIES.map(|priority| (Request::new().with_priority(priority), 100.0));
    world.offer(&throttler, &load, (secs(20), ms(20)), quota_per_second(75));
    let tallies = world.offer(&throttler, &load, (secs(60), ms(20)), quota_per_second(75));
    for (tally, expected) in tallies.iter().zip([1.0, 0.5, 0.0, 0.0]) {
        assert!((tally.share() - expected).abs() < 0.05, "{tallies:?}");
    }
}
