//! The options that a server's or a client's middleware needs.

use std::future::{pending, ready};
use std::time::Duration;

use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, ErrorKind, Outcome, Pipeline, Retry, Verdict};

const MS: Duration = Duration::from_millis(1);

fn guarded(breaker: Breaker) -> Pipeline {
    Pipeline::builder().breaker(breaker).build().unwrap()
}

async fn leave_early(pipeline: &Pipeline, after: Duration) {
    let _ = pipeline.call(|_| pending::<Result<(), ()>>()).inbound().deadline(after).await;
}

#[tokio::test(start_paused = true)]
async fn no_retry_does_not_repeat_even_an_unsent_attempt() {
    let pipeline: Pipeline = Pipeline::builder().retry(Retry::attempts(3)).build().unwrap();
    let call = || {
        pipeline.call(|_| ready(Err::<(), ()>(()))).classify(|_| Outcome::new(Verdict::Transient).unsent())
    };
    assert_eq!(call().at_most_once().await.unwrap_err().attempts(), 3);
    let error = call().no_retry().await.unwrap_err();
    assert_eq!((error.kind(), error.attempts(), error.may_have_run()), (ErrorKind::Failed, 1, false));
}

#[tokio::test(start_paused = true)]
async fn a_whole_window_of_impatient_clients_leaves_the_breaker_closed() {
    let pipeline = guarded(Breaker::new());
    for _ in 0..300 {
        leave_early(&pipeline, MS).await;
        drop(pipeline.permit().inbound().now());
    }
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn an_inbound_probe_whose_client_leaves_frees_its_slot() {
    let pipeline = guarded(Breaker::new().consecutive_failures(1).open_for(100 * MS));
    pipeline.permit().now().unwrap().settle(Verdict::Transient);
    tokio::time::sleep(100 * MS).await;
    leave_early(&pipeline, MS).await;
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::HalfOpen));
    assert!(pipeline.permit().now().is_ok());
}

#[tokio::test(start_paused = true)]
async fn only_an_inbound_calls_leaving_is_excused() {
    let pipeline = guarded(Breaker::new().consecutive_failures(1));
    pipeline.permit().inbound().now().unwrap().settle(Verdict::Transient);
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Open));

    let pipeline = guarded(Breaker::new());
    (0..100).for_each(|_| drop(pipeline.permit().now()));
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Open));
}
