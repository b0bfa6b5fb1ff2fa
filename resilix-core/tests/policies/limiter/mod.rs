//! The adaptive limiter. The conformance crate scores it on overload incidents.

mod healthy;
mod rig;
mod shedding;
mod verdicts;

use std::time::Duration;

use resilix_core::Verdict::{Success, Timeout};
use resilix_core::policy::{Request, Settlement, Wait};
use resilix_core::time::Instant;
use resilix_core::{AdaptiveLimit, ErrorKind, Policy, Verdict};
use rig::{Rig, around, roomy, workers};

use crate::world::{World, ms, secs};

#[test]
fn burst_is_the_limit_at_the_start() {
    let mut rig = Rig::with(AdaptiveLimit::new().burst(10), 1);
    assert_eq!(rig.burst(50, &mut roomy(ms(10), 0.25)), 10);
    let refusal = rig.world.refusal(&rig.policies, Request::new());
    assert_eq!((refusal.kind(), refusal.wait()), (ErrorKind::ConcurrencyLimited, Wait::ForRelease));
}

#[test]
fn the_limit_stays_from_min_to_max() {
    let mut rig = Rig::with(AdaptiveLimit::new().min(7).max(30), 1);
    rig.offer(5_000.0, secs(2), &mut roomy(ms(20), 0.25));
    assert_eq!(rig.limit(), 30);
    rig.offer(5_000.0, secs(5), &mut |_: &mut World, _| (Timeout, ms(100)));
    assert_eq!(rig.limit(), 7);
}

#[test]
fn bad_settings_name_their_field() {
    let error = |settings: AdaptiveLimit| settings.build().unwrap_err().to_string();
    assert_eq!(error(AdaptiveLimit::new().min(0)), "adaptive_limit.min is 0, but must be from 1 to 4194304");
    assert!(error(AdaptiveLimit::new().max(u32::MAX)).starts_with("adaptive_limit.max is 4294967295"));
    assert!(error(AdaptiveLimit::new().burst(0)).starts_with("adaptive_limit.burst is 0"));
    assert_eq!(
        error(AdaptiveLimit::new().min(9).max(8)),
        "adaptive_limit.min is 9, but must be at most adaptive_limit.max, which is 8"
    );
}

#[test]
fn it_finds_the_capacity_of_an_upstream_that_shares_its_processors() {
    // Here load stretches every call, and with it the jitter, which a queue would leave alone.
    let mut upstream = |world: &mut World, in_flight: usize| {
        (Success, around(world, ms(20), 0.25).mul_f64((in_flight as f64 / 20.0).max(1.0)))
    };
    for seed in 0..5 {
        let mut rig = Rig::new(seed);
        rig.offer(500.0, secs(3), &mut upstream);
        let admitted = rig.offer(3_000.0, secs(20), &mut upstream).admitted;
        assert!(admitted > 19_000 && rig.p99() < ms(80), "seed {seed}: {admitted} in {:?}", rig.p99());
    }
}

#[test]
fn calls_that_straddle_a_probe_do_not_raise_the_baseline() {
    // Above 50 in flight a call takes up to 30 ms, so slow calls are out whenever a probe begins.
    let mut upstream = |_: &mut World, in_flight: usize| {
        (Success, ms(10).mul_f64(((in_flight + 1) as f64 / 50.0).clamp(1.0, 3.0)))
    };
    let mut rig = Rig::new(1);
    rig.offer(2_000.0, secs(1), &mut upstream);
    rig.offer(15_000.0, secs(1), &mut upstream);
    for _ in 0..4 {
        // A baseline that crept up at each probe would take the limit and the latency with it.
        let admitted = rig.offer(15_000.0, secs(5), &mut upstream).admitted;
        assert!(admitted > 24_000 && rig.p99() < ms(15), "{admitted} in {:?}", rig.p99());
    }
}

#[test]
fn permits_that_are_held_for_hours_do_not_stall_learning() {
    for seed in 0..5 {
        let (mut rig, mut upstream) = (Rig::new(seed), workers(20, ms(20)));
        let streams: Vec<_> = (0..300).map(|_| rig.world.begin(&rig.policies)).collect();
        assert!(rig.offer(500.0, secs(5), &mut upstream).share() > 0.99);
        let admitted = rig.offer(3_000.0, secs(60), &mut upstream).admitted;
        assert!(admitted > 54_000, "seed {seed}: {admitted}");

        rig.wait(secs(7_200));
        for stream in streams {
            rig.policies.settle(stream.permit, &Settlement::new(Success, ms(20)), &mut rig.world);
        }
        rig.offer(3_000.0, secs(2), &mut upstream);
        let admitted = rig.offer(3_000.0, secs(10), &mut upstream).admitted;
        assert!(admitted > 9_500 && rig.p99() < ms(72), "seed {seed}: {admitted} in {:?}", rig.p99());
    }
}

#[test]
fn a_limit_full_of_permits_that_never_settle_makes_room() {
    let mut rig = Rig::new(1);
    let _leaked: Vec<_> = (0..512).map(|_| rig.world.begin(&rig.policies)).collect();
    rig.offer(500.0, secs(5), &mut roomy(ms(20), 0.25));
    assert_eq!(rig.offer(500.0, secs(5), &mut roomy(ms(20), 0.25)).share(), 1.0);
}

#[test]
fn an_upstream_that_hangs_is_sent_one_more_call_a_second() {
    let mut rig = Rig::with(AdaptiveLimit::new().burst(20), 1);
    let admitted = rig.offer(500.0, secs(30), &mut |_: &mut World, _| (Timeout, secs(60))).admitted;
    assert!((45..=50).contains(&admitted), "{admitted}");
}

#[test]
fn a_healthy_limiter_takes_one_latency_in_sixteen() {
    let (mut rig, mut upstream) = (Rig::new(1), roomy(ms(10), 0.25));
    rig.offer(1_000.0, secs(2), &mut upstream);
    rig.wait(secs(1));
    let limiter = &rig.policies.1;
    let mut time_call = || {
        let before = limiter.snapshot(Instant::ZERO);
        let attempt = rig.world.begin(limiter);
        limiter.settle(attempt.permit, &Settlement::new(Success, ms(10)), &mut rig.world);
        let after = limiter.snapshot(Instant::ZERO);
        // Replay it with another latency: only a call that is measured can tell.
        limiter.restore(&before, Duration::ZERO, Instant::ZERO);
        let attempt = rig.world.begin(limiter);
        limiter.settle(attempt.permit, &Settlement::new(Success, ms(11)), &mut rig.world);
        after != limiter.snapshot(Instant::ZERO)
    };
    assert_eq!((0..1_024).filter(|_| time_call()).count(), 64);
}

#[test]
fn extreme_latencies_and_clock_readings_leave_it_working() {
    let latencies = [Duration::ZERO, Duration::from_nanos(1), ms(1), secs(274), secs(86_400), Duration::MAX];
    let verdicts =
        [Success, Success, Success, Success, Success, Timeout, Verdict::Overload, Verdict::Abandoned];
    for seed in 0..40 {
        let (limiter, mut world) = (AdaptiveLimit::new().build().unwrap(), World::seeded(seed));
        let pick = |world: &mut World, among: usize| (world.fraction() * among as f64) as usize;
        for _ in 0..30 {
            world.now = Instant::from_nanos([0, 1 << 40, u64::MAX - 1, u64::MAX][pick(&mut world, 4)]);
            let (count, from) = (pick(&mut world, 700), pick(&mut world, 5));
            let attempts: Vec<_> =
                (0..count).filter_map(|_| world.admit(&limiter, Request::new()).ok()).collect();
            for attempt in attempts {
                let verdict = verdicts[pick(&mut world, 4 + seed as usize % 5)];
                let settlement = Settlement::new(verdict, latencies[from + pick(&mut world, 2)]);
                limiter.settle(attempt.permit, &settlement, &mut world);
            }
        }
        assert!(world.call(&limiter, Request::new(), Success), "seed {seed}");
    }
}
