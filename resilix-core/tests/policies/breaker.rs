use std::time::Duration;

use resilix_core::Verdict::{Abandoned, Answered, Overload, Rejected, Success, Timeout, Transient};
use resilix_core::policy::BreakerState::{Closed, ForcedClosed, ForcedOpen, HalfOpen, Open, Ramping};
use resilix_core::policy::{BreakerPolicy, BreakerState, Env, PolicyMetrics, Request, Settlement, Wait};
use resilix_core::time::Instant;
use resilix_core::{Breaker, ErrorKind, EventKind, Policy, Priority};

use crate::traffic::quota_per_second;
use crate::world::{World, ms, secs};

const BY_RATE: Breaker = Breaker::new().by_consecutive_failures(false);

fn fresh(settings: Breaker) -> (BreakerPolicy, World) {
    (settings.build().unwrap(), World::new())
}

fn half_open(settings: Breaker) -> (BreakerPolicy, World) {
    let (breaker, mut world) = fresh(settings);
    world.calls(&breaker, 100, Transient);
    let open_for = world.told_to_wait(&breaker);
    world.wait(open_for);
    (breaker, world)
}

fn states_entered(world: &World) -> Vec<BreakerState> {
    let entered =
        |event: &EventKind| if let EventKind::Breaker { to, .. } = *event { Some(to) } else { None };
    world.events.iter().filter_map(entered).collect()
}

#[test]
fn opens_at_ten_failures_in_a_row_and_closes_after_three_probes() {
    let (breaker, mut world) = fresh(Breaker::new());
    world.calls(&breaker, 500, Success);
    assert_eq!(world.calls(&breaker, 9, Transient) + world.calls(&breaker, 1, Answered), 10);
    assert_eq!(world.calls(&breaker, 50, Timeout), 10);
    assert_eq!(world.refusal(&breaker, Request::new()).kind(), ErrorKind::CircuitOpen);
    world.wait(secs(5));
    assert_eq!(world.told_to_wait(&breaker), secs(10));
    world.wait(secs(10));
    for _ in 0..3 {
        assert_eq!(breaker.state(world.now), HalfOpen);
        let probe = world.begin(&breaker);
        assert!(probe.request.probe && world.told_to_wait(&breaker) < secs(2));
        world.end(&breaker, probe, Success);
    }
    assert!(!world.begin(&breaker).request.probe);
    assert_eq!(states_entered(&world), [Open, HalfOpen, Closed]);
}

#[test]
fn the_rate_needs_the_minimum_of_calls() {
    let (breaker, mut world) = fresh(BY_RATE);
    assert_eq!(world.calls(&breaker, 99, Transient), 20);
    let (breaker, mut world) = fresh(BY_RATE.minimum_calls(100));
    assert_eq!(world.calls(&breaker, 200, Transient), 100);
}

#[test]
fn the_rate_is_over_the_latest_calls_however_many_came_before() {
    for (settings, expected) in
        [(BY_RATE, 50), (BY_RATE.failure_percent(20), 20), (BY_RATE.window_calls(4), 2)]
    {
        for successes in [100, 137, 10_000] {
            let (breaker, mut world) = fresh(settings);
            world.calls(&breaker, successes, Success);
            assert_eq!(world.calls(&breaker, 200, Transient), expected);
        }
    }
}

#[test]
fn a_steady_rate_below_the_threshold_never_opens_it() {
    let (breaker, mut world) = fresh(Breaker::new());
    for _ in 0..2_000 {
        assert_eq!(world.calls(&breaker, 3, Success) + world.calls(&breaker, 2, Transient), 5);
        world.wait(ms(700));
    }
}

#[test]
fn calls_older_than_the_window_do_not_count() {
    for (idle, recent, failures_to_open) in [(149, 0, 50), (300, 0, 20), (300, 15, 15), (86_400, 200, 50)] {
        let (breaker, mut world) = fresh(BY_RATE);
        world.calls(&breaker, 1_000, Success);
        world.wait(secs(idle));
        world.calls(&breaker, recent, Success);
        assert_eq!(world.calls(&breaker, 200, Transient), failures_to_open, "after {idle} s");
    }
    let (breaker, mut world) = fresh(BY_RATE.window(secs(10)));
    world.calls(&breaker, 19, Transient);
    world.wait(secs(10));
    assert_eq!(world.calls(&breaker, 200, Transient), 20);
}

#[test]
fn successes_with_no_time_of_sending_count_as_recent() {
    let (breaker, mut world) = fresh(BY_RATE);
    world.calls(&breaker, 1, Transient);
    world.wait(secs(3_600));
    for _ in 0..100 {
        breaker.settle(world.begin(&breaker).permit, &Settlement::new(Success, ms(1)), &mut world);
    }
    assert_eq!(world.calls(&breaker, 200, Transient), 50);
}

#[test]
fn healthy_calls_read_no_clock() {
    let (breaker, mut world) = fresh(Breaker::new());
    for _ in 0..1_000 {
        world.calls(&breaker, 1, Success);
        world.wait(secs(1));
    }
    assert_eq!(world.clock_reads, 0);
}

#[test]
fn slow_calls_open_it_only_once_slow_is_defined() {
    let slow = Breaker::new().slow_after(secs(1));
    for (settings, verdict, latency, state) in [
        (Breaker::new(), Success, secs(2), Closed),
        (slow, Success, ms(999), Closed),
        (slow, Success, secs(1), Open),
        (slow.slow_percent(51), Success, secs(1), Closed),
        (slow, Abandoned, ms(999), Closed),
        (slow, Abandoned, secs(1), Open),
    ] {
        let (breaker, mut world) = fresh(settings);
        for _ in 0..10 {
            world.calls(&breaker, 1, Success);
            let attempt = world.begin(&breaker);
            world.wait(latency);
            world.end(&breaker, attempt, verdict);
        }
        assert_eq!(breaker.state(world.now), state, "{verdict:?} after {latency:?}");
    }
}

#[test]
fn overloads_and_dropped_attempts_open_it_only_if_a_whole_window_holds_nothing_else() {
    for verdict in [Overload, Abandoned] {
        let (breaker, mut world) = fresh(Breaker::new());
        for _ in 0..20 {
            assert_eq!(world.calls(&breaker, 99, verdict) + world.calls(&breaker, 1, Success), 100);
        }
        world.calls(&breaker, 1, verdict);
        world.wait(secs(2));
        assert_eq!(world.calls(&breaker, 500, verdict), 99);

        let (breaker, mut world) = fresh(Breaker::new());
        assert_eq!(world.calls(&breaker, 500, verdict), 100);
    }
    let (breaker, mut world) = fresh(Breaker::new());
    assert_eq!(world.calls(&breaker, 500, Rejected), 500);
}

#[test]
fn an_upstream_with_a_quota_by_the_second_does_not_open_it() {
    for settings in [Breaker::new(), Breaker::new().by_failure_rate(false)] {
        let (breaker, mut world) = fresh(settings);
        let load = [(Request::new(), 1_000.0)];
        assert_eq!(world.offer(&breaker, &load, (secs(10), ms(5)), quota_per_second(100))[0].share(), 1.0);
    }
}

#[test]
fn the_open_period_doubles_at_a_failed_probe_but_not_at_an_overload() {
    let (breaker, mut world) = half_open(Breaker::new());
    let verdicts = [Transient, Overload, Timeout, Transient, Transient].into_iter().chain([Transient; 300]);
    for (verdict, expected) in verdicts.zip([30, 30, 60, 120, 240].into_iter().chain([300; 300])) {
        assert_eq!(world.calls(&breaker, 2, verdict), 1);
        assert_eq!(world.told_to_wait(&breaker), secs(expected));
        world.wait(secs(expected));
    }
    world.calls(&breaker, 3, Success);
    world.calls(&breaker, 10, Transient);
    assert_eq!(world.told_to_wait(&breaker), secs(15));
}

#[test]
fn a_cancelled_probe_frees_its_slot_and_records_nothing() {
    let (breaker, mut world) = half_open(Breaker::new());
    let (before, probe) = (breaker.snapshot(world.now), world.begin(&breaker));
    world.wait(ms(10));
    world.end(&breaker, probe, Abandoned);
    assert_eq!(breaker.snapshot(world.now), before);
    assert!(world.begin(&breaker).request.probe);
}

#[test]
fn a_fourth_call_decides_when_one_of_three_probes_says_nothing() {
    let (breaker, mut world) = half_open(Breaker::new().probes(3));
    let probes = [Success, Success, Rejected].map(|verdict| (world.begin(&breaker), verdict));
    world.told_to_wait(&breaker);
    probes.into_iter().for_each(|(probe, verdict)| world.end(&breaker, probe, verdict));
    assert_eq!(breaker.state(world.now), HalfOpen);
    world.calls(&breaker, 1, Success);
    assert_eq!(breaker.state(world.now), Closed);
}

#[test]
fn a_hung_probe_loses_its_slot_and_its_success_still_counts() {
    let (breaker, mut world) = half_open(Breaker::new().probe_timeout(secs(5)).successes_to_close(2));
    let hung = world.begin(&breaker);
    world.wait(ms(4_999));
    assert_eq!(world.told_to_wait(&breaker), ms(1));
    world.wait(ms(1));
    let second = world.begin(&breaker);
    world.end(&breaker, hung, Success);
    world.told_to_wait(&breaker);
    world.end(&breaker, second, Success);
    assert_eq!(breaker.state(world.now), Closed);
}

#[test]
fn results_from_an_earlier_state_change_nothing() {
    let (breaker, mut world) = fresh(Breaker::new().consecutive_failures(5).open_for(secs(30)));
    let [sixth, seventh, eighth, first @ ..] = [(); 8].map(|()| world.begin(&breaker));
    first.into_iter().for_each(|attempt| world.end(&breaker, attempt, Transient));
    world.wait(secs(10));
    world.end(&breaker, sixth, Transient);
    assert_eq!((states_entered(&world), world.told_to_wait(&breaker)), (vec![Open], secs(20)));
    world.wait(secs(20));
    world.end(&breaker, seventh, Transient);
    assert_eq!(world.calls(&breaker, 3, Success) + world.calls(&breaker, 4, Transient), 7);
    world.end(&breaker, eighth, Success);
    assert_eq!(world.calls(&breaker, 5, Transient), 1);
}

#[test]
fn a_clock_that_steps_back_does_not_shorten_the_open_period() {
    let (breaker, mut world) = fresh(Breaker::new());
    world.wait(secs(3_600));
    world.calls(&breaker, 10, Transient);
    world.now = Instant::ZERO;
    assert_eq!(world.told_to_wait(&breaker), secs(3_615));
}

#[test]
fn forced_states_hold_until_released() {
    let (breaker, mut world) = fresh(Breaker::new());
    breaker.force_open(&mut world);
    world.wait(secs(86_400));
    assert_eq!(world.refusal(&breaker, Request::new()).wait(), Wait::No);
    breaker.force_closed(&mut world);
    assert_eq!(world.calls(&breaker, 500, Transient) + world.calls(&breaker, 500, Success), 1_000);
    breaker.release(&mut world);
    assert_eq!(world.calls(&breaker, 500, Transient), 10);
    breaker.release(&mut world);
    assert_eq!(states_entered(&world), [ForcedOpen, ForcedClosed, Closed, Open]);
}

#[test]
fn a_ramp_lets_more_through_as_it_goes_and_low_priorities_last() {
    let (breaker, mut world) = half_open(Breaker::new().ramp_for(secs(100)));
    world.calls(&breaker, 3, Success);
    for (critical, bulk) in [(6, 0), (31, 0), (56, 0), (81, 25)] {
        assert_eq!(breaker.state(world.now), Ramping);
        for (priority, expected) in [(Priority::Critical, critical), (Priority::Bulk, bulk)] {
            let request = Request::new().with_priority(priority);
            let percent = (0..2_000).filter(|_| world.call(&breaker, request, Success)).count() / 20;
            assert!(percent.abs_diff(expected) <= 3, "{priority:?}: {percent}%, not {expected}%");
        }
        world.wait(secs(25));
    }
    assert_eq!(world.calls(&breaker, 100, Success), 100);
    assert_eq!(states_entered(&world), [Open, HalfOpen, Ramping, Closed]);
}

#[test]
fn failing_on_the_ramp_opens_it_for_longer() {
    let (breaker, mut world) = half_open(Breaker::new().ramp_for(secs(100)));
    world.calls(&breaker, 3, Success);
    assert_eq!(world.calls(&breaker, 1_000, Transient), 10);
    assert_eq!(world.told_to_wait(&breaker), secs(30));
}

#[test]
fn a_listener_can_read_the_breaker() {
    struct Listener<'a>(&'a BreakerPolicy, Vec<BreakerState>);
    impl Env for Listener<'_> {
        fn now(&mut self) -> Instant {
            Instant::ZERO
        }
        fn random(&mut self) -> u32 {
            0
        }
        fn emit(&mut self, _: EventKind) {
            self.1.push(self.0.state(Instant::ZERO));
        }
    }
    let (breaker, mut world) = fresh(Breaker::new().consecutive_failures(1));
    let mut listener = Listener(&breaker, Vec::new());
    breaker.settle(world.begin(&breaker).permit, &Settlement::new(Transient, ms(1)), &mut listener);
    assert_eq!(listener.1, [Open]);
}

#[test]
fn threads_lose_no_call() {
    let (breaker, world) = fresh(BY_RATE.window_calls(4_096).failure_percent(100));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut world = World::new();
                for _ in 0..100 {
                    world.calls(&breaker, 9, Success);
                    world.calls(&breaker, 1, Transient);
                }
            });
        }
    });
    assert!(matches!(world.metrics(&breaker), PolicyMetrics::Breaker { calls: 4_000, failures: 400, .. }));
}

#[test]
fn one_setting_moves_the_default_of_another() {
    let (breaker, mut world) = half_open(Breaker::new().open_for(secs(600)));
    world.calls(&breaker, 1, Transient);
    assert_eq!(world.told_to_wait(&breaker), secs(600));
    let (breaker, mut world) = fresh(BY_RATE.window_calls(4));
    assert_eq!(world.calls(&breaker, 9, Transient), 4);
}

#[test]
fn contradictory_settings_are_both_named() {
    let error = |settings: Breaker| settings.validate().unwrap_err().to_string();
    assert_eq!(
        error(Breaker::new().window_calls(4).minimum_calls(8)),
        "breaker.minimum_calls is 8, but must be at most breaker.window_calls, which is 4"
    );
    assert_eq!(
        error(Breaker::new().open_for(secs(60)).max_open_for(secs(30))),
        "breaker.open_for is 60s, but must be at most breaker.max_open_for, which is 30s"
    );
}

#[test]
fn only_a_short_maximum_shortens_the_default_open_period() {
    let (breaker, mut world) = fresh(Breaker::new().max_open_for(secs(5)));
    world.calls(&breaker, 10, Transient);
    assert_eq!(world.told_to_wait(&breaker), secs(5));
}

#[test]
fn a_setting_out_of_range_is_named() {
    let default = Breaker::new();
    for (settings, field) in [
        (default.consecutive_failures(0), "consecutive_failures"),
        (default.failure_percent(101), "failure_percent"),
        (default.slow_percent(0), "slow_percent"),
        (default.window_calls(4_097), "window_calls"),
        (default.minimum_calls(0), "minimum_calls"),
        (default.probes(256), "probes"),
        (default.successes_to_close(0), "successes_to_close"),
        (default.slow_after(Duration::ZERO), "slow_after"),
        (default.window(Duration::MAX), "window"),
        (default.open_for(Duration::ZERO), "open_for"),
        (default.max_open_for(Duration::MAX), "max_open_for"),
        (default.probe_timeout(Duration::ZERO), "probe_timeout"),
        (default.ramp_for(Duration::ZERO), "ramp_for"),
    ] {
        assert_eq!(settings.build().unwrap_err().field(), format!("breaker.{field}"));
    }
}

#[test]
fn the_older_bucket_counts_for_the_room_that_the_newer_one_leaves() {
    let (breaker, mut world) =
        fresh(BY_RATE.window_calls(10).failure_percent(40).slow_after(secs(1)).slow_percent(100));
    for _ in 0..3 {
        let attempt = world.begin(&breaker);
        world.wait(secs(1));
        world.end(&breaker, attempt, Timeout);
    }
    world.calls(&breaker, 9, Success);
    // Two calls have spilled, so eight tenths of the three bad ones remain.
    assert!(matches!(
        world.metrics(&breaker),
        PolicyMetrics::Breaker { calls: 10, failures: 2, slow: 2, .. }
    ));
    assert_eq!(world.calls(&breaker, 9, Transient), 3);
}

#[test]
fn an_overload_is_not_a_slow_call_however_long_it_took() {
    let (breaker, mut world) = fresh(Breaker::new().slow_after(secs(1)));
    let attempt = world.begin(&breaker);
    world.wait(secs(2));
    world.end(&breaker, attempt, Overload);
    assert!(matches!(world.metrics(&breaker), PolicyMetrics::Breaker { calls: 0, slow: 0, .. }));
}

#[test]
fn only_a_breaker_that_takes_rates_needs_its_calls_timed() {
    let by_count = Breaker::new().by_failure_rate(false);
    let timed = [by_count, by_count.slow_after(secs(1)), Breaker::new()]
        .map(|settings| Some(fresh(settings).0).is_timed());
    assert_eq!(timed, [false, true, true]);
}
