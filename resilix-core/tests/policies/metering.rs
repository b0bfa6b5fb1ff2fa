//! Streams against a provider that meters tokens, with estimates that are wrong.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use resilix_core::Verdict::{Overload, Success};
use resilix_core::policy::{Request, Settlement};
use resilix_core::time::Instant;
use resilix_core::{Policy, RateLimit};

use crate::world::{World, ms, secs};

const QUOTA: u32 = 60_000;
const MINUTE: Duration = secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Provider {
    /// Takes the estimate at the start, and corrects it at the end.
    Reconciles,
    /// Serves while any quota is left, and takes the true cost at the end.
    ChargesAfter,
    /// Knows the true cost at the start, and refuses if that does not fit.
    Foresees,
}

/// The provider's own account of the last minute.
struct Meter {
    bucket: bool,
    level: f64,
    log: VecDeque<(Instant, f64)>,
}

impl Meter {
    fn spent(&mut self, now: Instant, elapsed: Duration) -> f64 {
        self.level = (self.level - elapsed.as_secs_f64() * f64::from(QUOTA) / 60.0).max(0.0);
        while self.log.pop_front_if(|(time, _)| *time + MINUTE <= now).is_some() {}
        if self.bucket { self.level } else { self.log.iter().map(|(_, cost)| cost).sum() }
    }

    fn charge(&mut self, at: Instant, cost: f64) {
        self.level += cost;
        self.log.insert(self.log.partition_point(|(time, _)| *time <= at), (at, cost));
    }
}

/// Keeps up to 200 streams of 1 to 3 s going for 20 minutes, each estimated at 400 tokens.
/// Returns the share of the quota that was used, and of requests that drew a 429.
fn run(provider: Provider, bucket: bool, reserved: u32, error: fn(f64) -> f64) -> (f64, f64) {
    let settings = RateLimit::per_minute(QUOTA);
    let limit = if bucket { settings.burst(QUOTA) } else { settings }.build().unwrap();
    let mut meter = Meter { bucket, level: 0.0, log: VecDeque::new() };
    let (mut world, mut streams) = (World::new(), BTreeMap::new());
    let (mut sent, mut refused, mut used) = (0, 0, 0.0);
    while world.now < Instant::ZERO + MINUTE * 20 {
        world.wait(ms(50));
        let mut spent = meter.spent(world.now, ms(50));
        while streams.len() < 200
            && let Ok(attempt) = world.admit(&limit, Request::new().with_cost(reserved))
        {
            let cost = (400.0 * error(world.fraction())).round();
            let up_front = match provider {
                Provider::Reconciles => 400.0,
                Provider::ChargesAfter => 0.0,
                Provider::Foresees => cost,
            };
            sent += 1;
            if spent + up_front > f64::from(QUOTA) + 0.001 {
                refused += 1;
                limit.settle(attempt.permit, &Settlement::new(Overload, ms(1)), &mut world);
                break;
            }
            meter.charge(world.now, up_front);
            (spent, used) = (spent + up_front, used + cost);
            let ends = world.now + secs(1) + secs(2).mul_f64(world.fraction());
            streams.insert((ends, sent), (attempt, cost, cost - up_front));
        }
        while let Some(ended) = streams.first_entry().filter(|stream| stream.key().0 <= world.now) {
            let (attempt, cost, owed) = ended.remove();
            meter.charge(if owed < 0.0 { attempt.sent_at } else { world.now }, owed);
            limit.settle(
                attempt.permit,
                &Settlement::new(Success, ms(1)).with_true_cost(cost as u32),
                &mut world,
            );
        }
    }
    (used / f64::from(QUOTA * (20 + u32::from(bucket))), f64::from(refused) / f64::from(sent))
}

/// The true cost over the estimate, from half to twice: even in ratio, and even in difference.
const ERRORS: [fn(f64) -> f64; 2] = [|draw| 4f64.powf(draw) / 2.0, |draw| 0.5 + 1.5 * draw];

#[track_caller]
fn assert_meets_the_quota(provider: Provider, bucket: bool, reserved: u32) {
    for error in ERRORS {
        let (used, refused) = run(provider, bucket, reserved, error);
        assert!(
            used >= 0.95 && refused < 0.01,
            "{provider:?}, bucket {bucket}: used {used}, refused {refused}"
        );
    }
}

#[test]
fn reserving_the_estimate_meets_the_quota_of_a_provider_that_can_absorb_a_debt() {
    assert_meets_the_quota(Provider::Reconciles, true, 400);
    assert_meets_the_quota(Provider::Reconciles, false, 400);
    assert_meets_the_quota(Provider::ChargesAfter, true, 400);
}

#[test]
fn reserving_the_most_that_a_call_can_cost_meets_any_quota() {
    for provider in [Provider::Reconciles, Provider::ChargesAfter, Provider::Foresees] {
        assert_meets_the_quota(provider, true, 800);
        assert_meets_the_quota(provider, false, 800);
    }
}
