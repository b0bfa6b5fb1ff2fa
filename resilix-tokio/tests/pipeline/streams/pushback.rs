//! One call's overload hint, as a pause for the others.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use resilix_tokio::{ErrorKind, Keyed, Outcome, Pipeline, Pushback, Queue, RateLimit, Verdict};
use tokio::time::Instant;

use super::{drain, open, paced};
use crate::support::{Down, after, builder, fail, ms, secs, succeed};

fn busy(hint: Duration) -> Outcome {
    Outcome::new(Verdict::Overload).retry_after(hint)
}

async fn meet_overload(pipeline: &Pipeline, hint: Duration) {
    assert_eq!(pipeline.call(fail).classify(|_| busy(hint)).await.unwrap_err().retry_after(), Some(hint));
}

async fn time_to_send(pipeline: &Pipeline) -> Duration {
    let start = Instant::now();
    pipeline.call(succeed).await.unwrap();
    start.elapsed()
}

#[tokio::test(start_paused = true)]
async fn every_call_sleeps_out_the_pause_and_they_return_spread_out() {
    let pipeline = builder().pushback(Pushback::new()).build().unwrap();
    meet_overload(&pipeline, secs(8)).await;
    let times: BTreeSet<_> = join_all((0..100).map(|_| time_to_send(&pipeline))).await.into_iter().collect();
    assert!(times.iter().all(|time| (secs(8)..=secs(9)).contains(time)) && times.len() > 80, "{times:?}");
    assert_eq!(time_to_send(&pipeline).await, ms(0));
}

#[tokio::test(start_paused = true)]
async fn the_pause_is_capped_and_a_call_that_cannot_outlast_it_fails_at_once() {
    let pipeline = builder().pushback(Pushback::new().cap(secs(8))).build().unwrap();
    meet_overload(&pipeline, secs(7_200)).await;
    let start = Instant::now();
    let error = pipeline.call(succeed).deadline(secs(7)).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run(), start.elapsed()), (ErrorKind::Paused, false, ms(0)));
    assert!(error.retry_after() >= Some(secs(8)));
    assert!((secs(8)..=secs(9)).contains(&time_to_send(&pipeline).await));
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_deadline_is_just_after_the_pause_is_not_failed_by_jitter() {
    let pipeline = builder().pushback(Pushback::new()).build().unwrap();
    meet_overload(&pipeline, secs(8)).await;
    let results = join_all((0..50).map(|_| pipeline.call(succeed).deadline(ms(8_200)).into_future())).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 50);
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_already_queued_wait_too() {
    let settings = builder().rate_limit(RateLimit::per_second(1)).queue(Queue::new(9));
    let pipeline = settings.pushback(Pushback::new()).build().unwrap();
    let slow = pipeline.call(|attempt| after(ms(500), fail(attempt))).classify(|_| busy(secs(8)));
    let waiters = after(ms(1), join_all((0..3).map(|_| time_to_send(&pipeline))));
    let (_, times) = tokio::join!(slow.into_future(), waiters);
    assert!(times.iter().all(|&time| time >= ms(8_499)), "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn a_hint_half_way_through_a_stream_pauses_the_pipeline() {
    let pipeline = builder().pushback(Pushback::new()).build().unwrap();
    let call = pipeline.stream(|_| open(paced([(1, Ok(1)), (1, Err(Down(1)))])));
    drain(
        call.classify(|item| if item.is_ok() { Verdict::Success.into() } else { busy(secs(8)) })
            .into_stream(),
    )
    .await;
    assert!(time_to_send(&pipeline).await >= secs(8));
}

#[tokio::test(start_paused = true)]
async fn a_hint_for_one_key_pauses_only_that_key() {
    let template = builder().pushback(Pushback::new()).build().unwrap();
    let models: Keyed<String> = Keyed::builder().template(template).unwrap();
    meet_overload(&models.get("large"), secs(8)).await;
    assert_eq!(time_to_send(&models.get("small")).await, ms(0));
    assert!(time_to_send(&models.get("large")).await >= secs(8));
}
