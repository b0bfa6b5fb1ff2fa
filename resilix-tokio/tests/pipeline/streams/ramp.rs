//! A breaker that closes gradually.

use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, ErrorKind, Pipeline, Priority};
use tokio::time::sleep;

use crate::support::{builder, fail, secs, succeed};

async fn ramping() -> Pipeline {
    let breaker = Breaker::new().consecutive_failures(1).open_for(secs(10)).successes_to_close(1);
    let pipeline = builder().breaker(breaker.ramp_for(secs(100))).build().unwrap();
    pipeline.call(fail).await.unwrap_err();
    sleep(secs(10)).await;
    pipeline.call(succeed).await.unwrap();
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Ramping));
    pipeline
}

async fn percent_admitted(pipeline: &Pipeline, priority: Priority) -> u32 {
    let mut admitted = 0;
    for _ in 0..1_000 {
        match pipeline.call(succeed).priority(priority).await {
            Ok(_) => admitted += 1,
            Err(error) => assert!(error.kind() == ErrorKind::CircuitOpen && error.retry_after().is_some()),
        }
    }
    admitted / 10
}

#[tokio::test(start_paused = true)]
async fn traffic_returns_in_proportion_to_time_and_bulk_comes_last() {
    let pipeline = ramping().await;
    for expected in [6, 31, 56, 81] {
        let critical = percent_admitted(&pipeline, Priority::Critical).await;
        assert!(critical.abs_diff(expected) <= 5, "{critical}% where {expected}% was due");
        assert!(percent_admitted(&pipeline, Priority::Bulk).await < critical / 2);
        sleep(secs(25)).await;
    }
    assert_eq!(percent_admitted(&pipeline, Priority::Bulk).await, 100);
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn failing_on_the_ramp_opens_the_breaker_for_longer() {
    let pipeline = ramping().await;
    while pipeline.call(fail).await.unwrap_err().kind() == ErrorKind::CircuitOpen {}
    assert_eq!(pipeline.call(succeed).await.unwrap_err().retry_after(), Some(secs(20)));
}
