//! `restore` takes whatever bytes decode to, such as those of a damaged file.

use std::time::Duration;

use postcard::experimental::max_size::MaxSize;
use resilix_core::Verdict::{Abandoned, Overload, Rejected, Success, Transient};
use resilix_core::policy::{Env, FairnessPolicy, Request, Settlement};
use resilix_core::time::{Instant, MAX_DURATION};
use resilix_core::{Breaker, Bulkhead, Outcome, Policy, Priority, Pushback, RateLimit, Throttler};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::world::{World, secs};

fn exercise(world: &mut World, policy: &impl Policy) {
    for _ in 0..12 {
        let verdict =
            [Success, Transient, Transient, Overload, Abandoned, Rejected][world.random() as usize % 6];
        let request = Request::new().with_tenant(world.random() % 5).with_priority(Priority::Degraded);
        world.call(policy, request, Outcome::new(verdict).retry_after(secs(1)));
        world.metrics(policy);
        world.wait(secs(1) / 8);
    }
}

fn survives_damage<P: Policy<Snapshot: Serialize + DeserializeOwned + MaxSize>>(policy: P) {
    let (mut world, mut decoded) = (World::new(), 0);
    let mut buffer = vec![0; P::Snapshot::POSTCARD_MAX_SIZE];
    for _ in 0..1_500 {
        let snapshot = policy.snapshot(world.now);
        let mut bytes = postcard::to_slice(&snapshot, &mut buffer).unwrap().to_vec();
        assert_eq!(postcard::from_bytes::<P::Snapshot>(&bytes).unwrap(), snapshot);
        // One byte becomes the largest number of some width.
        let (at, width) = (world.random() as usize % bytes.len(), world.random() as usize % 4);
        let (full_bytes, last) = [(0, 0x7f), (2, 0x03), (4, 0x0f), (9, 0x01)][width];
        bytes.splice(at..=at, std::iter::repeat_n(0xff, full_bytes).chain([last]));
        if let Ok(damaged) = postcard::from_bytes::<P::Snapshot>(&bytes) {
            decoded += 1;
            world.now = Instant::from_nanos([0, 1 << 40, u64::MAX][world.random() as usize % 3]);
            let away = [Duration::ZERO, Duration::ZERO, secs(3), Duration::MAX][world.random() as usize % 4];
            policy.restore(&damaged, away, world.now);
        }
        exercise(&mut world, &policy);
    }
    assert!(decoded > 100, "only {decoded} decoded");
    world.now = Instant::ZERO;
    policy.reset();
    assert_eq!(world.calls(&policy, 1, Success), 1);
}

#[test]
fn every_policy_survives_any_snapshot_and_any_clock_reading() {
    survives_damage(Breaker::new().build().unwrap());
    survives_damage(Breaker::new().window_calls(4_096).open_for(secs(1)).ramp_for(secs(9)).build().unwrap());
    survives_damage(Throttler::new().build().unwrap());
    survives_damage(RateLimit::per_second(5).build().unwrap());
    survives_damage(RateLimit::per_second(7).burst(5).build().unwrap());
    survives_damage(FairnessPolicy::<4>::new());
    survives_damage(Pushback::new().build().unwrap());
    survives_damage(Bulkhead::new(4).build().unwrap());
}

#[test]
fn no_cost_or_snapshot_puts_a_bucket_in_debt_for_over_a_year() {
    let mut world = World::new();
    let [fast, slow] = [1_000, 1].map(|limit| RateLimit::per_second(limit).burst(10).build().unwrap());
    for bucket in [&fast, &slow] {
        let attempt = world.begin(bucket);
        bucket.settle(attempt.permit, &Settlement::new(Success, secs(0)).with_true_cost(1 << 31), &mut world);
    }
    assert_eq!(world.told_to_wait(&fast), Duration::from_millis((1 << 31) - 9));
    assert_eq!(world.told_to_wait(&slow), MAX_DURATION + secs(1));

    slow.restore(&fast.snapshot(world.now), secs(0), world.now);
    assert_eq!(world.told_to_wait(&slow), MAX_DURATION + secs(1));
}
