use std::time::Duration;

use resilix_core::Throttler;
use resilix_core::Verdict::{Abandoned, Answered, Overload, Success, Transient};
use resilix_core::policy::{PolicyMetrics, Request, ThrottlerPolicy};

use crate::traffic::quota_per_second;
use crate::world::{World, ms, secs};

fn fresh(settings: Throttler) -> (ThrottlerPolicy, World) {
    (settings.build().unwrap(), World::new())
}

fn refusing_percent(world: &World, throttler: &ThrottlerPolicy) -> u8 {
    let PolicyMetrics::Throttler { refusing_percent, .. } = world.metrics(throttler) else { unreachable!() };
    refusing_percent
}

#[test]
fn refuses_nothing_below_the_minimum_of_calls() {
    let (throttler, mut world) = fresh(Throttler::new().window(secs(60)));
    assert_eq!(world.calls(&throttler, 9, Transient), 9);
    assert_eq!((refusing_percent(&world, &throttler), world.clock_reads), (0, 9));
    world.calls(&throttler, 1, Transient);
    assert_eq!(refusing_percent(&world, &throttler), 90);
    let (throttler, mut world) = fresh(Throttler::new().minimum_calls(500));
    assert_eq!(world.calls(&throttler, 500, Transient), 500);
}

#[test]
fn follows_the_formula() {
    for (settings, expected) in [(Throttler::new(), 60), (Throttler::new().multiplier_percent(400), 20)] {
        let (throttler, mut world) = fresh(settings);
        world.calls(&throttler, 100, Success);
        world.calls(&throttler, 100, Answered);
        world.calls(&throttler, 500, Abandoned);
        world.calls(&throttler, 800, Overload);
        assert_eq!(refusing_percent(&world, &throttler), expected);
    }
}

#[test]
fn a_dead_upstream_still_gets_the_share_that_is_never_refused() {
    for (most, passed) in [(90, 900..1_100), (50, 4_800..5_200)] {
        let (throttler, mut world) = fresh(Throttler::new().max_refusal_percent(most));
        assert!(passed.contains(&world.calls(&throttler, 10_000, Transient)));
    }
}

#[test]
fn holds_a_failing_upstream_near_twice_what_it_accepts() {
    for (offered, quota, seconds) in [(6.0, 1, 1_200), (50.0, 10, 300), (800.0, 100, 120)] {
        let (throttler, mut world) = fresh(Throttler::new());
        let load = [(Request::new(), offered)];
        world.offer(&throttler, &load, (secs(60), ms(20)), |_| Success);
        world.offer(&throttler, &load, (secs(130), ms(20)), quota_per_second(quota));
        let (mut upstream, mut accepted) = (quota_per_second(quota), 0.0);
        let sent = world.offer(&throttler, &load, (secs(seconds), ms(20)), |now| {
            let verdict = upstream(now);
            accepted += f64::from(verdict == Success);
            verdict
        });
        let ratio = f64::from(sent[0].admitted) / accepted;
        assert!((1.8..2.3).contains(&ratio), "{ratio} times at {offered} a second");
    }
}

#[test]
fn stops_within_30_s_of_a_recovery() {
    for (offered, seeds) in [(2.0, 20), (10.0, 10), (500.0, 1)] {
        for (seed, quota) in (0..seeds).flat_map(|seed| [(seed, 0), (seed, (offered / 5.0) as u32)]) {
            let (throttler, mut world) = (Throttler::new().build().unwrap(), World::seeded(seed));
            let load = [(Request::new(), offered)];
            world.offer(&throttler, &load, (secs(150), ms(20)), quota_per_second(quota));
            assert!(refusing_percent(&world, &throttler) > 40);
            world.offer(&throttler, &load, (secs(30), ms(20)), |_| Success);
            let after = world.offer(&throttler, &load, (secs(30), ms(20)), |_| Success);
            assert_eq!(after[0].share(), 1.0, "seed {seed} at {offered} a second");
        }
    }
}

#[test]
fn a_blip_after_a_healthy_spell_sheds_nothing_even_if_traffic_has_grown() {
    for seconds in [15, 45, 75, 200] {
        let (throttler, mut world) = fresh(Throttler::new());
        world.offer(&throttler, &[(Request::new(), 2.0)], (secs(1_000), ms(20)), |_| Success);
        world.offer(&throttler, &[(Request::new(), 100.0)], (secs(70 + seconds), ms(20)), |_| Success);
        assert_eq!(world.calls(&throttler, 500, Transient), 500);
    }
}

#[test]
fn one_accept_after_an_idle_spell_is_not_a_recovery() {
    let (throttler, mut world) = fresh(Throttler::new());
    world.calls(&throttler, 1_000, Overload);
    world.wait(secs(30));
    while world.calls(&throttler, 1, Success) == 0 {}
    assert_eq!(refusing_percent(&world, &throttler), 90);
}

#[test]
fn the_first_accept_after_an_outage_clears_it() {
    for offered in [0.5, 100.0] {
        let (throttler, mut world) = fresh(Throttler::new());
        world.offer(&throttler, &[(Request::new(), offered)], (secs(40), ms(20)), |_| Overload);
        assert!(refusing_percent(&world, &throttler) > 80);
        while world.calls(&throttler, 1, Success) == 0 {}
        assert_eq!(world.calls(&throttler, 100, Success), 100);
    }
}

#[test]
fn failures_leave_the_window() {
    let (throttler, mut world) = fresh(Throttler::new().window(secs(8)));
    world.calls(&throttler, 1_000, Overload);
    world.wait(ms(7_999));
    assert_eq!(refusing_percent(&world, &throttler), 90);
    world.wait(ms(1));
    assert_eq!(world.calls(&throttler, 100, Success), 100);
}

#[test]
fn probes_bypass_it_and_a_successful_one_clears_it() {
    let (throttler, mut world) = fresh(Throttler::new());
    world.calls(&throttler, 1_000, Transient);
    let mut probe = Request::new();
    probe.probe = true;
    assert!((0..100).all(|_| world.call(&throttler, probe, Transient)));
    assert!(world.call(&throttler, probe, Success));
    assert_eq!(world.calls(&throttler, 100, Success), 100);
}

#[test]
fn healthy_calls_read_no_clock_and_go_uncounted_once_it_is_quiet() {
    let (throttler, mut world) = fresh(Throttler::new());
    world.offer(&throttler, &[(Request::new(), 100.0)], (secs(11), ms(20)), |_| Success);
    let before = world.metrics(&throttler);
    world.calls(&throttler, 100, Success);
    assert_eq!((world.metrics(&throttler), world.clock_reads), (before, 0));
}

#[test]
fn a_setting_out_of_range_is_named() {
    for (settings, field) in [
        (Throttler::new().multiplier_percent(100), "throttler.multiplier_percent"),
        (Throttler::new().window(Duration::ZERO), "throttler.window"),
        (Throttler::new().minimum_calls(0), "throttler.minimum_calls"),
        (Throttler::new().max_refusal_percent(100), "throttler.max_refusal_percent"),
    ] {
        assert_eq!(settings.build().unwrap_err().field(), field);
    }
}
