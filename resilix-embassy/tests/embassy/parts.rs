//! What a plan names is there, and nothing else is.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use embassy_time::{Instant, Timer};
use futures_util::future::join_all;
use resilix_embassy::observe::Metrics;
use resilix_embassy::policy::{BreakerState, BulkheadPolicy, PolicyMetrics};
use resilix_embassy::{
    Breaker, Bulkhead, ErrorKind, Hedge, Pipeline, Plan, Priority, Queue, RateLimit, Retry, Verdict, pipeline,
};

use crate::driver::run;

const SECOND: Duration = Duration::from_secs(1);

fn device_id() -> u64 {
    41
}

async fn take_a_second() -> Result<u64, ()> {
    Timer::after_secs(1).await;
    Ok(Instant::now().as_secs())
}

fn count_parts(pipeline: &pipeline::Pipeline<impl pipeline::Handle>) -> usize {
    let mut parts = 0;
    pipeline.metrics(|_| parts += 1);
    parts
}

#[test]
fn a_pipeline_holds_only_what_it_names() {
    pipeline!(static BARE = Plan::seeded_by(device_id).timeout(SECOND););
    pipeline!(static UNBUDGETED = Plan::seeded_by(device_id).retry(Retry::attempts(2).without_budget()););
    pipeline!(static GUARDED = Plan::seeded_by(device_id).breaker(Breaker::new()););

    assert_eq!([count_parts(&BARE), count_parts(&UNBUDGETED), count_parts(&GUARDED)], [0, 0, 1]);
    assert_eq!(size_of::<pipeline::Fixed<BARE>>(), size_of::<pipeline::Fixed<UNBUDGETED>>());
    assert!(size_of::<pipeline::Fixed<BARE>>() < size_of::<pipeline::Fixed<GUARDED>>());
    assert_eq!((BARE.breaker_state(), GUARDED.breaker_state()), (None, Some(BreakerState::Closed)));
}

#[test]
fn a_breaker_can_be_held_open_and_released() {
    pipeline!(static UPLINK = Plan::seeded_by(device_id).breaker(Breaker::new()););
    UPLINK.force_breaker(Some(pipeline::Forced::Open)).unwrap();
    assert_eq!(UPLINK.permit().now().unwrap_err().kind(), ErrorKind::CircuitOpen);
    UPLINK.force_breaker(None).unwrap();
    assert!(UPLINK.permit().now().is_ok());
}

#[test]
fn hedges_have_a_budget_even_without_a_retry() {
    pipeline!(static HEDGED = Plan::seeded_by(device_id).hedge(Hedge::new()););
    let mut budgets = 0;
    HEDGED.metrics(|part| budgets += u32::from(matches!(part, PolicyMetrics::Budget { .. })));
    assert_eq!(budgets, 1);
}

#[test]
fn a_full_queue_refuses_and_every_call_in_it_is_woken() {
    pipeline!(static BUS = Plan::seeded_by(device_id).bulkhead(Bulkhead::new(1)).queue(Queue::new(2)););
    use Priority::{Bulk, Critical};

    let calls = [Critical, Bulk, Bulk, Bulk, Critical]
        .map(|priority| BUS.call(|_| take_a_second()).priority(priority).into_future());
    let ended: Vec<_> =
        run(join_all(calls)).into_iter().map(|end| end.map_err(|error| error.kind())).collect();
    assert_eq!(ended, [Ok(1), Ok(3), Err(ErrorKind::QueueFull), Err(ErrorKind::QueueFull), Ok(2)]);
}

#[test]
fn each_quota_has_its_own_name_and_settings() {
    pipeline! {
        static RADIO = Plan::seeded_by(device_id)
            .quota("airtime", RateLimit::per_minute(10))
            .quota("bytes", RateLimit::per_minute(100).burst(100))
            .quota("joules", RateLimit::per_minute(3));
    }
    let ask = |quota, cost| RADIO.permit().cost_of(quota, cost).now().map(drop).map_err(|error| error.kind());
    assert_eq!([ask("airtime", 11), ask("bytes", 101), ask("joules", 4)], [Err(ErrorKind::CostTooHigh); 3]);
    assert_eq!([ask("bytes", 99), ask("bytes", 2)], [Ok(()), Err(ErrorKind::RateLimited)]);
    assert_eq!(ask("watts", 1), Err(ErrorKind::UnknownQuota));
}

#[test]
fn a_drain_waits_for_a_call_and_refuses_the_next() {
    pipeline!(static MODEM = Plan::seeded_by(device_id).drainable(););
    let permit = MODEM.permit().now().unwrap();
    assert!(!run(MODEM.drain(SECOND)));
    permit.settle(Verdict::Success);
    assert!(run(MODEM.drain(SECOND)));
    assert_eq!(MODEM.permit().now().unwrap_err().kind(), ErrorKind::Draining);
}

#[test]
fn pipelines_can_share_a_policy_and_an_observer() {
    static SLOT: BulkheadPolicy = BulkheadPolicy::from_source(Bulkhead::new(1));
    static METRICS: Metrics = Metrics::new();
    const PLAN: Plan = Plan::seeded_by(device_id).observer(&METRICS);
    pipeline!(static FIRST = PLAN; policy: &'static BulkheadPolicy = &SLOT;);
    pipeline!(static SECOND = PLAN.name("second"); policy: &'static BulkheadPolicy = &SLOT;);

    let first: Pipeline<FIRST> = FIRST;
    let _held: resilix_embassy::Permit<FIRST> = first.into_permit().now().unwrap();
    assert_eq!(SECOND.permit().now().unwrap_err().kind(), ErrorKind::BulkheadFull);
    assert_eq!((METRICS.counts().attempts, METRICS.counts().refusals), (1, 1));
    assert_eq!((FIRST.name(), SECOND.name()), ("FIRST", "second"));
}

#[test]
fn jitter_differs_between_devices_and_between_pipelines_on_one() {
    static SEEDINGS: AtomicU32 = AtomicU32::new(0);
    fn next_device_id() -> u64 {
        SEEDINGS.fetch_add(1, Ordering::Relaxed);
        device_id() + 1
    }
    const RETRY: Retry = Retry::attempts(4);
    pipeline!(static HERE = Plan::seeded_by(device_id).name("uplink").retry(RETRY););
    pipeline!(static CLONE = Plan::seeded_by(device_id).name("uplink").retry(RETRY););
    pipeline!(static NEIGHBOUR = Plan::seeded_by(next_device_id).name("uplink").retry(RETRY););
    pipeline!(static SIBLING = Plan::seeded_by(device_id).name("sensor").retry(RETRY););

    fn time_to_give_up(pipeline: &pipeline::Pipeline<impl pipeline::Handle>) -> embassy_time::Duration {
        let start = Instant::now();
        run(pipeline.call(|_| async { Err::<(), ()>(()) }).into_future()).unwrap_err();
        start.elapsed()
    }
    let here = time_to_give_up(&HERE);
    assert_eq!(here, time_to_give_up(&CLONE));
    assert_ne!(here, time_to_give_up(&NEIGHBOUR));
    assert_ne!(here, time_to_give_up(&SIBLING));
    assert_eq!(SEEDINGS.load(Ordering::Relaxed), 1);
}

#[test]
fn a_bad_plan_names_its_field_and_value_as_the_build_fails() {
    let (plan, limit) = (Plan::seeded_by(device_id), RateLimit::per_second(1));
    for (plan, message) in [
        (plan.retry(Retry::attempts(0)), "retry.attempts is 0, but must be from 1 to 100"),
        (plan.timeout(Duration::ZERO), "timeout is 0s, but must be from 1ns to 365 days"),
        (
            plan.timeout(SECOND / 2).attempt_timeout(SECOND),
            "attempt_timeout is 1s, but must be at most timeout, which is 500ms",
        ),
        (plan.tenants(65), "tenants is 65, but must be from 0 to 64"),
        (plan.quota("a", limit).quota("a", limit), "quotas must have different names"),
        (
            plan.quota("a", limit).quota("b", limit).quota("c", limit).quota("d", limit),
            "quotas is 4, but must be from 0 to 3",
        ),
    ] {
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| plan.layout())).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>().unwrap().trim(), message);
    }
}
