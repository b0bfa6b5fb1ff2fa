//! What a readiness endpoint sees.

use resilix_tokio::policy::{PolicyMetrics, Status};
use resilix_tokio::{Bulkhead, Outcome, Pipeline, Pushback, Verdict};
use tokio::time::advance;

use super::{MINUTE, attempt, touchy};

fn seen(pipeline: &Pipeline) -> (Status, bool) {
    let health = pipeline.health();
    assert_eq!(health.status, pipeline.status());
    (health.status, health.is_ready())
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_that_gets_no_traffic_is_ready_again_to_be_probed() {
    let pipeline = touchy().build().unwrap();
    assert_eq!(seen(&pipeline), (Status::Ready, true));
    attempt(&pipeline, Verdict::Transient).unwrap();
    assert_eq!(seen(&pipeline), (Status::Unavailable, false));
    advance(MINUTE).await;
    assert_eq!(seen(&pipeline), (Status::Limiting, true));
    (0..3).for_each(|_| attempt(&pipeline, Verdict::Success).unwrap());
    assert_eq!(seen(&pipeline), (Status::Ready, true));
}

#[tokio::test(start_paused = true)]
async fn a_full_bulkhead_is_ready_and_a_pause_is_not_until_it_ends() {
    let pipeline = Pipeline::builder().pushback(Pushback::new()).bulkhead(Bulkhead::new(1)).build().unwrap();
    let permit = pipeline.permit().now().unwrap();
    assert_eq!(seen(&pipeline), (Status::Limiting, true));
    permit.settle(Outcome::new(Verdict::Overload).retry_after(MINUTE));
    assert_eq!(seen(&pipeline), (Status::Unavailable, false));
    advance(MINUTE).await;
    assert_eq!(seen(&pipeline), (Status::Ready, true));
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_is_ready_until_it_drains() {
    let pipeline = touchy().dry_run(true).build().unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    assert_eq!(seen(&pipeline), (Status::Ready, true));
    assert!(pipeline.drain(MINUTE).await);
    assert_eq!(seen(&pipeline), (Status::Unavailable, false));
}

#[cfg(feature = "serde")]
#[tokio::test(start_paused = true)]
async fn it_serialises_with_every_policy() {
    let pipeline = touchy().name("the \"catalog\"").build().unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    let expected = serde_json::json!({
        "name": "the \"catalog\"", "status": "unavailable", "draining": false, "dry_run": false,
        "policies": [
            {
                "policy": "breaker", "state": "open", "calls": 0, "failures": 0, "slow": 0, "probes": 0,
                "retry_after": {"secs": 60, "nanos": 0},
            },
            {"policy": "budget", "available": 100, "capacity": 100},
            {"policy": "hedge", "delay": null},
        ],
    });
    assert_eq!(serde_json::to_value(pipeline.health()).unwrap(), expected);
}

#[test]
fn a_throttler_or_a_queue_is_limiting_only_while_it_holds_calls_back() {
    for (count, status) in [(0, Status::Ready), (1, Status::Limiting), (50, Status::Limiting)] {
        assert_eq!(
            PolicyMetrics::Throttler { requests: 99, accepts: 9, refusing_percent: count }.status(),
            status
        );
        assert_eq!(PolicyMetrics::Queue { waiting: count.into(), capacity: 99 }.status(), status);
    }
}
