//! What each verdict teaches.

use resilix_core::Verdict::{Abandoned, Overload, Rejected, Success, Timeout, Transient};
use resilix_core::policy::Request;
use resilix_core::{AdaptiveLimit, Policy};

use super::rig::{Rig, around, roomy, workers};
use crate::world::{World, ms, secs};

#[test]
fn timeouts_at_one_flat_latency_lower_the_limit_until_answers_return() {
    let mut rig = Rig::new(1);
    rig.offer(100.0, secs(60), &mut |_: &mut World, _| (Timeout, secs(2)));
    assert!(rig.limit() <= 3, "{}", rig.limit());
    rig.offer(100.0, secs(10), &mut roomy(ms(100), 0.25));
    assert!(rig.offer(100.0, secs(10), &mut roomy(ms(100), 0.25)).share() > 0.99);
}

#[test]
fn calls_that_time_out_together_halve_the_limit_once() {
    let mut rig = Rig::with(AdaptiveLimit::new().burst(100), 1);
    assert_eq!(rig.burst(200, &mut |_: &mut World, _| (Timeout, secs(1))), 100);
    rig.wait(secs(1));
    assert!((45..=55).contains(&rig.limit()), "{}", rig.limit());
}

#[test]
fn it_settles_near_the_load_at_which_an_upstream_says_too_much() {
    let mut upstream = |world: &mut World, in_flight: usize| {
        if in_flight < 50 { (Success, around(world, ms(20), 0.25)) } else { (Overload, ms(0)) }
    };
    let mut rig = Rig::new(1);
    rig.offer(7_500.0, secs(1), &mut upstream);
    let (mut sent, mut answered) = (0, 0);
    for _ in 0..100 {
        sent += rig.offer(7_500.0, ms(100), &mut upstream).admitted as usize;
        answered += rig.latencies.len();
        assert!((35..=65).contains(&rig.limit()), "{}", rig.limit());
    }
    assert!(answered > 22_500 && sent < answered * 5 / 4, "{answered} of {sent}");
}

#[test]
fn rejections_failures_and_early_cancellations_teach_nothing() {
    let mut rig = Rig::new(1);
    rig.offer(500.0, secs(1), &mut roomy(ms(20), 0.25));
    rig.wait(secs(1));
    let before = rig.policies.1.snapshot(rig.world.now);
    for verdict in [Rejected, Transient, Abandoned].repeat(200) {
        assert!(rig.send(Request::new(), &mut |_: &mut World, _| (verdict, ms(1))));
        rig.wait(ms(1));
    }
    assert_eq!(rig.policies.1.snapshot(rig.world.now), before);
}

#[test]
fn quick_failures_and_cancellations_do_not_hide_a_queue_or_stop_rounds() {
    for verdict in [Transient, Abandoned, Rejected] {
        let mut queue = workers(20, ms(20));
        let mut upstream = |world: &mut World, in_flight| {
            if world.fraction() < 0.6 { (verdict, ms(0)) } else { queue(world, in_flight) }
        };
        let mut rig = Rig::new(1);
        rig.offer(1_000.0, secs(3), &mut upstream);
        rig.offer(7_500.0, secs(15), &mut upstream);
        let (answered, p99) = (rig.latencies.len(), rig.p99());
        assert!(answered > 14_250 && p99 < ms(72), "{verdict:?}: {answered} in {p99:?}");
    }
}

#[test]
fn calls_abandoned_once_already_slow_lower_the_limit() {
    let mut rig = Rig::new(1);
    rig.offer(500.0, secs(2), &mut roomy(ms(20), 0.25));
    rig.offer(500.0, secs(10), &mut |_: &mut World, _| (Abandoned, ms(500)));
    assert!(rig.limit() <= 2, "{}", rig.limit());
}
