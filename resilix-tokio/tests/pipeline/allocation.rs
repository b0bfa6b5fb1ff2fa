//! A steady-state call allocates nothing, however it ends.

use std::future::ready;

use futures_util::{StreamExt, stream};
use resilix_tokio::{Attempt, Bulkhead, Hedge, Metrics, Pipeline, Queue, RateLimit, Settings};

use crate::support::*;

#[test]
fn no_call_allocates_once_the_pipeline_is_warm() {
    let pipeline = builder()
        .settings(Settings::standard())
        .attempt_timeout(ms(50))
        .hedge(Hedge::after(ms(5)))
        .bulkhead(Bulkhead::new(2))
        .rate_limit(RateLimit::per_second(1_000).burst(100))
        .queue(Queue::new(1))
        .observer(Metrics::new())
        .build()
        .unwrap();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(every_path(&pipeline));
    // Pinned here, because tokio boxes a large future that it is given by value.
    let again = std::pin::pin!(every_path(&pipeline));
    let allocated = allocation_counter::measure(|| runtime.block_on(again));
    assert_eq!(allocated.count_total, 0);
}

async fn every_path(pipeline: &Pipeline<(), Metrics>) {
    let slow = |attempt| after(ms(10), succeed(attempt));
    let flaky = async |attempt: Attempt| match attempt.number() {
        1 => fail(attempt).await,
        2 => hang(attempt).await,
        _ => succeed(attempt).await,
    };
    for _ in 0..20 {
        pipeline.call(succeed).tenant("acme").await.unwrap();
        pipeline.call(slow).idempotent().hedge().report().await.result.unwrap();
        let call = || pipeline.call(slow);
        let (_, _, queued, refused) = tokio::join!(biased; call(), call(), call(), call());
        assert!(queued.is_ok() && refused.is_err());
        assert_eq!(pipeline.call(flaky).idempotent().history::<2>().await, Ok(3));
        let items = pipeline
            .stream(async |_| Ok(stream::iter([1, 2]).then(|item| after(ms(1), ready(Ok::<_, Down>(item))))));
        assert_eq!(items.into_stream().count().await, 2);
        let connect = async |_: &mut (), attempt| flaky(attempt).await;
        let serve = async |_: &mut (), attempt| after(ms(20_000), ready(Ok(attempt))).await;
        assert_eq!(pipeline.reconnect(&mut (), connect, serve).await, Ok(3));
        pipeline.call_blocking(|_| Ok::<_, Down>(())).wait().unwrap();
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_calls_future_stays_small() {
    let pipeline = Pipeline::standard();
    let size = size_of_val(&pipeline.call(|_| ready(Ok::<u64, ()>(1))).into_future());
    assert!(size <= 320, "it takes {size} bytes");
}
