//! With no settings, an upstream that has room sees next to no refusals.

use resilix_core::Verdict::{Success, Timeout};
use resilix_core::policy::Request;
use resilix_core::time::Instant;

use super::rig::{Rig, Upstream, around, roomy};
use crate::world::{World, ms, secs};

const SIGMAS: [f64; 4] = [0.0, 0.25, 0.5, 1.0];

/// Endpoints that take 2 ms, and for this share of calls a second.
fn mixed(slow_share: f64) -> impl Upstream {
    move |world: &mut World, _| {
        let mean = if world.fraction() < slow_share { secs(1) } else { ms(2) };
        (Success, around(world, mean, 0.3))
    }
}

/// Runs `check` on a new rig for each case and several seeds, and lists those that refuse too much.
#[track_caller]
fn refuses_at_most<C: Copy + std::fmt::Debug>(most: f64, cases: &[C], refused: impl Fn(&mut Rig, C) -> f64) {
    let runs = cases.iter().flat_map(|&case| (0..5).map(move |seed| (case, seed)));
    let over: Vec<_> = runs
        .map(|(case, seed)| (case, seed, refused(&mut Rig::new(seed), case)))
        .filter(|run| run.2 > most)
        .collect();
    assert!(over.is_empty(), "case, seed and share refused: {over:.4?}");
}

/// Keeps `width` calls in flight for 5,000 calls, and gives the share refused.
fn pool(rig: &mut Rig, width: usize, upstream: &mut impl Upstream) -> f64 {
    let mut admitted = rig.burst(width, upstream);
    for _ in width..5_000 {
        rig.end_next(Instant::NEVER);
        admitted += usize::from(rig.send(Request::new(), upstream));
    }
    1.0 - admitted as f64 / 5_000.0
}

#[test]
fn a_cold_pool_of_hundreds_of_callers() {
    refuses_at_most(0.0, &SIGMAS, |rig, sigma| pool(rig, 400, &mut roomy(ms(50), sigma)));
    refuses_at_most(0.0, &[0.01, 0.1, 0.5, 0.9], |rig, share| pool(rig, 400, &mut mixed(share)));
}

#[test]
fn a_pool_that_starts_after_light_use() {
    refuses_at_most(0.0, &[1, 10, 100, 1_000], |rig, calls| {
        rig.offer(50.0, ms(20) * calls, &mut roomy(ms(50), 0.5));
        pool(rig, 300, &mut roomy(ms(50), 0.5))
    });
}

#[test]
fn fan_outs_of_any_size_with_pauses_between() {
    refuses_at_most(0.0, &SIGMAS, |rig, sigma| {
        let mut refused = 0;
        for _ in 0..60 {
            let size = 400f64.powf(rig.world.fraction()) as usize;
            refused += size - rig.burst(size, &mut roomy(ms(50), sigma));
            rig.wait(secs(10));
        }
        refused as f64
    });
}

#[test]
fn steady_traffic_from_a_cold_start() {
    let cases: Vec<_> =
        SIGMAS.iter().flat_map(|&sigma| [0.2, 3.0, 30.0, 200.0].map(|load| (load, sigma))).collect();
    refuses_at_most(0.002, &cases, |rig, (load, sigma)| {
        1.0 - rig.offer(load * 10.0, secs(1).mul_f64(500.0 / load), &mut roomy(ms(100), sigma)).share()
    });
}

#[test]
fn a_mix_of_quick_and_slow_endpoints() {
    refuses_at_most(0.002, &[0.001, 0.01, 0.1, 0.5, 0.9, 0.99], |rig, share| {
        1.0 - rig.offer(200.0, secs(60), &mut mixed(share)).share()
    });
}

#[test]
fn a_mix_that_turned_much_slower_a_while_ago() {
    refuses_at_most(0.002, &[0.05, 0.2, 0.5], |rig, share| {
        rig.offer(200.0, secs(20), &mut mixed(0.01));
        rig.offer(200.0, secs(20), &mut mixed(share));
        1.0 - rig.offer(200.0, secs(60), &mut mixed(share)).share()
    });
}

#[test]
fn latency_that_drifts() {
    refuses_at_most(0.005, &[20.0, 400.0], |rig, rate| {
        let mut upstream = |world: &mut World, _| {
            let turns = (world.now - Instant::ZERO).as_secs_f64() * rate / 3_000.0;
            (Success, around(world, ms(50).mul_f64(2f64.powf(turns.sin())), 0.4))
        };
        1.0 - rig.offer(rate, secs(1).mul_f64(40_000.0 / rate), &mut upstream).share()
    });
}

#[test]
fn stray_timeouts() {
    refuses_at_most(0.002, &[0.01, 0.05], |rig, share| {
        let mut upstream = |world: &mut World, _| {
            if world.fraction() < share { (Timeout, ms(500)) } else { (Success, around(world, ms(20), 0.5)) }
        };
        1.0 - rig.offer(500.0, secs(30), &mut upstream).share()
    });
}
