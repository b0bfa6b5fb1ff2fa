use std::collections::VecDeque;

use resilix_core::Verdict::Success;
use resilix_core::policy::{FairnessPolicy, PolicyMetrics, Request};
use resilix_core::time::Instant;
use resilix_core::{Bulkhead, Policy, Priority, RateLimit, Throttler, Verdict};

use crate::traffic::{Tally, quota_per_second};
use crate::world::{World, ms, secs};

fn from(tenant: u32) -> Request {
    Request::new().with_tenant(tenant)
}

/// Nine tenants offer 10 calls a second each and one offers 200, which take 100 ms. Returns the
/// share of the quiet tenants' calls that passed, and all calls passed a second.
fn beside_a_heavy_tenant(limit: impl Policy, upstream: impl FnMut(Instant) -> Verdict) -> (f64, f64) {
    let load: Vec<_> = (0..10).map(|tenant| (from(tenant), if tenant == 0 { 200.0 } else { 10.0 })).collect();
    let policy = (FairnessPolicy::<64>::new(), limit);
    let tallies = World::new().offer(&policy, &load, (secs(200), ms(100)), upstream);
    (Tally::sum(&tallies[1..]).share(), f64::from(Tally::sum(&tallies).admitted) / 200.0)
}

#[test]
fn quiet_tenants_pass_a_bulkhead_beside_one_at_twenty_times_their_load() {
    // Refusing 1% of the quiet tenants' calls takes 17 slots even with no heavy one, so a third stay free.
    for (slots, least_passed) in [(20, 130.0), (25, 165.0), (30, 200.0)] {
        let (quiet, passed) = beside_a_heavy_tenant(Bulkhead::new(slots).build().unwrap(), |_| Success);
        assert!(quiet >= 0.99 && passed >= least_passed, "{quiet} and {passed} with {slots} slots");
    }
}

#[test]
fn quiet_tenants_pass_a_rate_limit_beside_one_at_twenty_times_their_load() {
    for (limit, least_passed) in [
        (RateLimit::per_second(150).burst(30), 149.0),
        (RateLimit::per_second(200).burst(10), 199.0),
        (RateLimit::per_second(150), 125.0),
    ] {
        let (quiet, passed) = beside_a_heavy_tenant(limit.build().unwrap(), |_| Success);
        assert!(quiet >= 0.99 && passed >= least_passed, "{quiet} and {passed} with {limit:?}");
    }
}

#[test]
fn quiet_tenants_pass_the_throttler_beside_one_at_twenty_times_their_load() {
    for quota in [60, 100] {
        let (quiet, passed) =
            beside_a_heavy_tenant(Throttler::new().build().unwrap(), quota_per_second(quota));
        assert!(quiet >= 0.99 && (passed / f64::from(quota) - 2.0).abs() < 0.1, "{quiet} and {passed}");
    }
}

#[test]
fn a_heavy_tenant_is_not_shed_for_a_lower_priority() {
    let bulk = |tenant| (from(tenant).with_priority(Priority::Bulk), 100.0);
    for heavy_rate in [600.0, 3_000.0] {
        let policy = (FairnessPolicy::<64>::new(), Bulkhead::new(100).build().unwrap());
        let load = [(from(0), heavy_rate), (from(1), 100.0), bulk(2), bulk(3), bulk(4), bulk(5)];
        let tallies = World::new().offer(&policy, &load, (secs(30), ms(100)), |_| Success);
        let (heavy, bulk) = (tallies[0].share(), Tally::sum(&tallies[2..]).share());
        assert!(tallies[1].share() > 0.99 && (heavy > 0.99 || bulk < 0.02), "{tallies:?}");
    }
}

#[test]
fn nothing_is_shed_without_pressure() {
    let limits = (
        Throttler::new().build().unwrap(),
        Bulkhead::new(60).build().unwrap(),
        RateLimit::per_second(380).build().unwrap(),
        RateLimit::per_second(380).burst(40).build().unwrap(),
    );
    let tallies = World::new().offer(
        &(FairnessPolicy::<64>::new(), limits),
        &[(from(0), 280.0), (from(1), 10.0)],
        (secs(60), ms(100)),
        |_| Success,
    );
    assert_eq!(Tally::sum(&tallies).share(), 1.0);
}

#[test]
fn two_saturating_tenants_promptly_get_three_of_six_slots_each_whatever_came_before() {
    for eager in [0, 1] {
        let policy = (FairnessPolicy::<64>::new(), Bulkhead::new(6).build().unwrap());
        let (mut world, mut running) = (World::new(), VecDeque::new());
        let mut held = [0, 0];
        for turn in 0..700 {
            let wanted = if turn < 600 { [4, 2] } else { [9, 9] };
            for tenant in [eager, 1 - eager] {
                while held[tenant] < wanted[tenant]
                    && let Ok(attempt) = world.admit(&policy, from(tenant as u32))
                {
                    held[tenant] += 1;
                    running.push_back((tenant, attempt));
                }
            }
            match turn {
                0..600 => assert_eq!(held, [4, 2], "turn {turn}"),
                606.. => assert_eq!(held, [3, 3], "turn {turn}"),
                _ => {}
            }
            let (tenant, attempt) = running.pop_front().unwrap();
            held[tenant] -= 1;
            world.wait(ms(100));
            world.end(&policy, attempt, Success);
        }
    }
}

#[test]
fn a_flood_of_one_off_tenants_does_not_hide_a_heavy_one() {
    let (fairness, mut world) = (FairnessPolicy::<64>::new(), World::new());
    for tenant in 1..20_000 {
        let attempt = world.admit(&fairness, from(tenant)).unwrap();
        assert_eq!(attempt.request.excess, 0);
        world.end(&fairness, attempt, Success);
        if tenant > 5_000 && tenant % 10 == 0 {
            let attempt = world.admit(&fairness, from(0)).unwrap();
            assert!(tenant < 6_000 || attempt.request.excess > 200, "{:?}", attempt.request);
            world.end(&fairness, attempt, Success);
        }
    }
    assert!(matches!(world.metrics(&fairness), PolicyMetrics::Fairness { tenants: 1..=64 }));
}

#[test]
fn use_is_cost_and_is_forgotten() {
    let (fairness, mut world) = (FairnessPolicy::<64>::new(), World::new());
    let mut excess_after = |rounds, cost| {
        for _ in 0..rounds {
            world.call(&fairness, from(0).with_cost(cost), Success);
            world.call(&fairness, from(1), Success);
        }
        let attempt = world.admit(&fairness, from(0)).unwrap();
        let excess = attempt.request.excess;
        world.end(&fairness, attempt, Verdict::Rejected);
        excess
    };
    assert!(excess_after(100, 50) > 100);
    assert!(excess_after(400, 1) < 5);
}

#[test]
fn a_lone_tenant_and_calls_with_none_are_never_in_excess() {
    let (fairness, mut world) = (FairnessPolicy::<64>::new(), World::new());
    for request in [from(7), Request::new()].repeat(50) {
        world.call(&fairness, request, Success);
        assert_eq!(world.admit(&fairness, request).unwrap().request.excess, 0);
    }
    assert_eq!(world.clock_reads, 0);
}

#[test]
fn a_tenant_is_charged_by_cost_and_not_by_calls() {
    let (fairness, mut world) = (FairnessPolicy::<4>::new(), World::new());
    let (costly, frequent) = (Request::new().with_tenant(1), Request::new().with_tenant(2));
    world.call(&fairness, costly.with_cost(100), Success);
    (0..10).for_each(|_| _ = world.call(&fairness, frequent, Success));
    let [costly, frequent] =
        [costly, frequent].map(|request| world.admit(&fairness, request).unwrap().request.excess);
    assert!(costly > 0 && frequent == 0, "{costly} and {frequent}");
}
