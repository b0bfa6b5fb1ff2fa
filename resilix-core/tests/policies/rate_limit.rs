use std::collections::VecDeque;
use std::time::Duration;

use resilix_core::Verdict::{Abandoned, Rejected, Success};
use resilix_core::policy::{Env, PolicyMetrics, Quota, RateLimitPolicy, Request, Settlement, Wait};
use resilix_core::time::Instant;
use resilix_core::{ErrorKind, Policy, Priority, RateLimit};

use crate::world::{World, ms, secs};

const BOTH_KINDS: [RateLimit; 2] = [RateLimit::per_second(100), RateLimit::per_second(100).burst(100)];
const NANO: Duration = Duration::from_nanos(1);

fn fresh(settings: RateLimit) -> (RateLimitPolicy, World) {
    (settings.build().unwrap(), World::new())
}

fn costing(cost: u32) -> Request {
    Request::new().with_cost(cost)
}

fn available(world: &World, limit: &impl Policy) -> u32 {
    let PolicyMetrics::RateLimit { available, .. } = world.metrics(limit) else { unreachable!() };
    available
}

/// Calls as fast as the limit allows until `end`, and returns when each call passed.
fn greedy(world: &mut World, limit: &impl Policy, cost: u32, end: Duration) -> Vec<Instant> {
    let mut passed = Vec::new();
    while world.now < Instant::ZERO + end {
        match world.admit(limit, costing(cost)).map_err(|refusal| refusal.wait()) {
            Ok(attempt) => {
                passed.push(attempt.sent_at);
                world.end(limit, attempt, Success);
            }
            Err(Wait::For(wait)) => world.wait(wait),
            Err(other) => panic!("{other:?}"),
        }
    }
    passed
}

#[test]
fn a_window_admits_ten_across_the_edge_of_a_second() {
    let (limit, mut world) = fresh(RateLimit::per_second(10));
    world.wait(ms(990));
    assert_eq!(world.calls(&limit, 10, Success), 10);
    world.wait(ms(20));
    assert_eq!(world.told_to_wait(&limit), ms(980));
    assert_eq!(world.refusal(&limit, Request::new()).kind(), ErrorKind::RateLimited);
}

#[test]
fn a_greedy_first_minute_gets_the_limit_and_only_an_explicit_burst() {
    for (settings, expected) in [(RateLimit::per_minute(60), 60), (RateLimit::per_minute(60).burst(5), 64)] {
        let (limit, mut world) = fresh(settings);
        assert_eq!(greedy(&mut world, &limit, 1, secs(60)).len(), expected);
    }
}

/// Offers calls at random, checks that no second holds more than `n`, and returns how many passed
/// and how many a full log would have passed in their place.
fn random_load<const SLOTS: usize>(n: u32, load: f64) -> (u32, u32) {
    let limit = RateLimitPolicy::<_, SLOTS>::from_source(RateLimit::per_second(n));
    let (mut world, mut log) = (World::new(), VecDeque::new());
    let (mut passed, mut could_pass) = (0, 0);
    while world.now < Instant::ZERO + secs(20) {
        let gap = world.fraction() * 2.0 / (f64::from(n) * load);
        world.wait(Duration::from_secs_f64(gap));
        while log.pop_front_if(|time| *time + secs(1) <= world.now).is_some() {}
        could_pass += u32::from(log.len() < n as usize);
        let verdict = if world.fraction() < 0.1 { Rejected } else { Success };
        if world.call(&limit, Request::new(), verdict) {
            passed += 1;
            log.extend((verdict == Success).then_some(world.now));
            assert!(log.len() <= n as usize, "{} in a second", log.len());
        }
    }
    (passed, could_pass)
}

#[test]
fn a_small_window_is_exact() {
    for (n, load) in [(1, 3.0), (7, 1.0), (64, 1.2), (64, 10.0)] {
        let (passed, could_pass) = random_load::<64>(n, load);
        assert_eq!(passed, could_pass);
    }
}

#[test]
fn a_large_window_is_strict_and_reaches_97_percent_of_its_rate() {
    for (n, load) in [(65, 2.0), (500, 1.3), (1_000, 8.0)] {
        let sent = f64::from(random_load::<64>(n, load).0) * 0.9;
        assert!(sent >= 0.97 * 20.0 * f64::from(n), "{sent} at {n} a second");
    }
    let (limit, mut world) = fresh(RateLimit::per_second(1_000));
    assert_eq!(greedy(&mut world, &limit, 1, secs(10)).len(), 10_000);
}

#[test]
fn a_window_with_too_few_slots_stays_strict() {
    assert!(random_load::<1>(50, 3.0).0 > 500 && random_load::<4>(50, 3.0).0 > 500);
    assert_eq!(random_load::<0>(50, 3.0).0, 0);
    let slots = [RateLimit::per_second(5), RateLimit::per_second(500), RateLimit::per_second(5).burst(5)];
    assert_eq!(slots.map(|settings| settings.window_slots()), [5, 64, 0]);
}

#[test]
fn a_bucket_does_not_drift() {
    for (rate, cost, seconds) in
        [(3, 1, 9_000), (7_919, 100, 300), (700_000_001, 7_000_000, 200), (u32::MAX, 1 << 26, 300)]
    {
        let (limit, mut world) = fresh(RateLimit::per_second(rate).burst(2 * cost));
        let passed = greedy(&mut world, &limit, cost, secs(seconds) + NANO).len() as u64;
        assert_eq!(passed, 2 + u64::from(rate) * seconds / u64::from(cost), "at {rate} a second");
    }
}

#[test]
fn a_bucket_is_full_after_any_idle_time_and_no_more() {
    let (limit, mut world) = fresh(RateLimit::per_second(u32::MAX - 4).burst(3));
    for power in 4..60 {
        assert_eq!(world.calls(&limit, 5, Success), 3);
        world.wait(Duration::from_nanos(3 << power));
    }
}

#[test]
fn the_time_to_come_back_is_exact() {
    for settings in [RateLimit::per_second(7), RateLimit::per_second(7).burst(7), RateLimit::per_minute(300)]
    {
        let (limit, mut world) = fresh(settings);
        for _ in 0..500 {
            let request = costing(world.random() % 8);
            if let Err(Wait::For(wait)) = world.admit(&limit, request).map_err(|refusal| refusal.wait()) {
                world.wait(wait - NANO);
                assert_eq!(world.refusal(&limit, request).wait(), Wait::For(NANO));
                world.wait(NANO);
                assert!(world.call(&limit, request, Success));
            }
            world.wait(ms(33));
        }
    }
}

#[test]
fn lagging_clock_readings_neither_refuse_the_burst_nor_give_credit() {
    for settings in [RateLimit::per_second(1).burst(10), RateLimit::per(10, secs(10))] {
        let (limit, mut world) = fresh(settings);
        for call in 0..100 {
            world.now = Instant::ZERO + ms(if call % 2 == 0 { 5_000 } else { 3_500 });
            assert_eq!(world.call(&limit, Request::new(), Success), call < 10);
        }
    }
}

#[test]
fn the_end_of_time_gives_no_credit() {
    for settings in BOTH_KINDS {
        let (limit, mut world) = fresh(settings);
        world.now = Instant::NEVER;
        assert_eq!(world.calls(&limit, 200, Success), 100);
    }
}

#[test]
fn a_cost_that_could_never_fit_fails_at_once_and_a_free_call_passes() {
    for settings in BOTH_KINDS {
        let (limit, mut world) = fresh(settings);
        let refusal = world.refusal(&limit, costing(101));
        assert_eq!((refusal.kind(), refusal.wait()), (ErrorKind::CostTooHigh, Wait::No));
        assert!(world.call(&limit, costing(100), Success) && world.call(&limit, costing(0), Success));
    }
}

#[test]
fn only_a_call_that_was_never_sent_is_refunded() {
    for settings in BOTH_KINDS {
        let (limit, mut world) = fresh(settings);
        assert_eq!(world.calls(&limit, 500, Rejected), 500);
        assert_eq!(world.calls(&limit, 500, Abandoned), 100);
    }
}

#[test]
fn the_true_cost_is_a_refund_or_a_debt() {
    for (settings, debt_lasts) in BOTH_KINDS.into_iter().zip([secs(1), ms(1_110)]) {
        let (limit, mut world) = fresh(settings);
        for (estimate, true_cost, left) in [(80, 10, 90), (0, 40, 50), (10, 160, 0)] {
            let permit = world.admit(&limit, costing(estimate)).unwrap().permit;
            limit.settle(permit, &Settlement::new(Success, ms(1)).with_true_cost(true_cost), &mut world);
            assert_eq!(available(&world, &limit), left);
        }
        assert_eq!(world.told_to_wait(&limit), debt_lasts);
    }
}

#[test]
fn a_refund_that_comes_after_its_window_frees_nothing() {
    let (limit, mut world) = fresh(RateLimit::per_second(100));
    let old = world.admit(&limit, costing(100)).unwrap();
    world.wait(secs(1));
    world.call(&limit, costing(100), Success);
    limit.settle(old.permit, &Settlement::new(Success, secs(1)).with_true_cost(1), &mut world);
    assert_eq!(available(&world, &limit), 0);
}

#[test]
fn low_priorities_leave_the_reserve_but_can_pass_an_idle_limit_at_any_cost() {
    let bulk = Request::new().with_priority(Priority::Bulk);
    for settings in BOTH_KINDS {
        for (percent, passed) in [(0, 100), (30, 70), (99, 1)] {
            let (limit, mut world) = fresh(settings.reserve_percent(percent));
            assert_eq!((0..200).filter(|_| world.call(&limit, bulk, Success)).count(), passed);
            assert_eq!(world.calls(&limit, 200, Success), 100 - passed);
            world.wait(secs(1));
            assert!(world.call(&limit, bulk.with_cost(100), Success));
        }
    }
}

#[test]
fn threads_share_the_limit_exactly() {
    for settings in [RateLimit::per_minute(20_000), RateLimit::per_minute(1).burst(20_000)] {
        let (limit, _) = fresh(settings);
        let passed: usize = std::thread::scope(|scope| {
            let caller = || {
                let mut world = World::new();
                let verdicts = (0..10_000).map(|call| if call % 10 == 0 { Rejected } else { Success });
                verdicts
                    .filter(|&verdict| world.call(&limit, Request::new(), verdict) && verdict == Success)
                    .count()
            };
            [(); 4].map(|()| scope.spawn(caller)).map(|thread| thread.join().unwrap()).iter().sum()
        });
        assert_eq!(passed + World::new().calls(&limit, 100, Success), 20_000);
    }
}

#[test]
fn what_is_spent_carries_over_to_other_settings() {
    let slower = [RateLimit::per_minute(50), RateLimit::per_minute(7).burst(50)];
    for (before, after) in BOTH_KINDS.into_iter().flat_map(|before| slower.map(|after| (before, after))) {
        let ((old, mut world), (new, _)) = (fresh(before), fresh(after));
        world.calls(&old, 30, Success);
        new.restore(&old.snapshot(world.now), Duration::ZERO, world.now);
        world.wait(secs(2));
        assert_eq!(world.calls(&new, 100, Success), 20);
    }
}

#[test]
fn a_smaller_bucket_starts_empty_and_not_in_debt() {
    for before in BOTH_KINDS {
        let ((old, mut world), (new, _)) = (fresh(before), fresh(RateLimit::per_second(1).burst(2)));
        world.calls(&old, 100, Success);
        new.restore(&old.snapshot(world.now), Duration::ZERO, world.now);
        assert_eq!(world.told_to_wait(&new), secs(1));
    }
}

#[test]
fn a_quota_has_its_own_name_and_cost() {
    let quota = Quota::new("tokens", 0, RateLimit::per_second(10).build().unwrap());
    let mut world = World::new();
    let attempt = world.admit(&quota, costing(500)).unwrap();
    assert_eq!(attempt.request.cost, 500);
    quota.settle(attempt.permit, &Settlement::new(Success, ms(1)).with_true_cost(7), &mut world);
    let expected = PolicyMetrics::RateLimit { quota: Some(quota.name()), available: 9, capacity: 10 };
    assert_eq!(world.metrics(&quota), expected);
}

#[test]
fn a_setting_out_of_range_is_named() {
    for (settings, field) in [
        (RateLimit::per_second(0).burst(1), "limit"),
        (RateLimit::per(1, Duration::ZERO).burst(1), "period"),
        (RateLimit::per(u32::MAX, Duration::MAX).burst(u32::MAX), "period"),
        (RateLimit::per_second(1).burst(0), "burst"),
        (RateLimit::per(1, secs(86_400)).burst(u32::MAX), "burst"),
        (RateLimit::per_second(1).reserve_percent(100), "reserve_percent"),
    ] {
        assert_eq!(settings.build().unwrap_err().field(), format!("rate_limit.{field}"));
    }
}

#[test]
fn a_window_takes_on_what_a_bucket_spent_unless_a_period_has_passed() {
    let (bucket, mut world) = (RateLimit::per_second(10).burst(10).build().unwrap(), World::new());
    world.calls(&bucket, 7, Success);
    for (away, left) in [(ms(999), 3), (secs(1), 10)] {
        let window = RateLimit::per_second(10).build().unwrap();
        window.restore(&bucket.snapshot(world.now), away, world.now);
        assert_eq!(world.calls(&window, 20, Success), left);
    }
}
