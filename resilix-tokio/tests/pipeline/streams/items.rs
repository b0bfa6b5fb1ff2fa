//! What a stream delivers, and how it is settled.

use std::future::{pending, ready};
use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::FusedStream;
use futures_util::{FutureExt, StreamExt, stream};
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, Bulkhead, Ending, ErrorKind, EventKind, Hedge, Queue, Retry, Source, Verdict};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{drain, open, paced, settled};
use crate::support::{Down, Log, builder, every, gauges, ms, secs};

#[tokio::test(start_paused = true)]
async fn a_stream_retries_until_its_first_item_and_never_after() {
    let log = Log::default();
    let pipeline = builder().retry(every(ms(10), Retry::attempts(9))).observer(log.clone()).build().unwrap();
    let call = pipeline.stream(|attempt| {
        ready(match attempt.number() {
            1 => Err(Down(1)),
            2 => Ok(paced([(5, Err(Down(2))), (0, Ok(0)), (0, Ok(0))])),
            _ => Ok(paced([(20, Ok(1)), (500, Err(Down(3))), (0, Ok(2))])),
        })
    });
    let mut items = pin!(call.into_stream());
    assert_eq!(items.next().await, Some(Ok(1)));
    let error = items.next().await.unwrap().unwrap_err();
    assert_eq!((error.kind(), error.attempts(), error.last_error()), (ErrorKind::Failed, 3, Some(&Down(3))));
    assert!(error.may_have_run() && items.is_terminated());
    assert_eq!(items.next().await, None);
    assert_eq!(settled(&log), [0, 5, 20].map(|latency| (Verdict::Transient, ms(latency))));
}

#[tokio::test(start_paused = true)]
async fn a_stream_holds_its_slot_until_it_ends_and_its_latency_is_to_the_first_item() {
    let log = Log::default();
    let pipeline = builder().bulkhead(Bulkhead::new(1)).observer(log.clone()).build().unwrap();
    let mut items = pin!(pipeline.stream(|_| open(paced([(10, Ok(1)), (5_000, Ok(2))]))).into_stream());
    assert_eq!((items.next().await, items.next().await), (Some(Ok(1)), Some(Ok(2))));
    assert_eq!(pipeline.permit().now().unwrap_err().kind(), ErrorKind::BulkheadFull);
    assert_eq!(items.next().await, None);
    assert_eq!(gauges(&pipeline).in_flight, 0);
    assert_eq!(settled(&log), [(Verdict::Success, ms(10))]);
    let finished =
        EventKind::Finished { ending: Ending::Value(Source::Fresh), attempts: 1, elapsed: ms(5_010) };
    assert_eq!(log.kinds().last(), Some(&finished));
}

#[tokio::test(start_paused = true)]
async fn an_empty_stream_is_a_success() {
    let log = Log::default();
    let pipeline = builder().retry(Retry::attempts(3)).observer(log.clone()).build().unwrap();
    assert_eq!(drain(pipeline.stream(|_| open(paced([]))).into_stream()).await, []);
    assert_eq!(settled(&log), [(Verdict::Success, ms(0))]);
}

#[tokio::test(start_paused = true)]
async fn failures_half_way_open_the_breaker() {
    let pipeline = builder().breaker(Breaker::new().consecutive_failures(2)).build().unwrap();
    let read = || drain(pipeline.stream(|_| open(paced([(1, Ok(1)), (1, Err(Down(1)))]))).into_stream());
    assert_eq!(read().await, [Ok(1), Err(ErrorKind::Failed)]);
    assert_eq!(read().await, [Ok(1), Err(ErrorKind::Failed)]);
    assert_eq!(read().await, [Err(ErrorKind::CircuitOpen)]);
}

#[tokio::test(start_paused = true)]
async fn consumers_that_stop_at_the_item_they_wanted_do_not_open_the_breaker() {
    let pipeline = builder().breaker(Breaker::new()).build().unwrap();
    for _ in 0..300 {
        let items = pipeline.stream(|_| open(paced([(100, Ok(1)), (0, Ok(2))]))).into_stream();
        assert_eq!(drain(items.take(1)).await, [Ok(1)]);
    }
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

fn overloaded_at_zero(item: &Result<Option<u32>, Down>) -> Verdict {
    if *item == Ok(Some(0)) { Verdict::Overload } else { Verdict::Success }
}

#[tokio::test(start_paused = true)]
async fn an_item_classed_as_a_failure_is_retried_if_first_and_otherwise_ends_the_stream() {
    let log = Log::default();
    let pipeline = builder().retry(Retry::attempts(3)).observer(log.clone()).build().unwrap();
    let call =
        pipeline.stream(|attempt| open(paced([(0, Ok(attempt.number() - 1)), (0, Ok(0)), (0, Ok(9))])));
    let items = call.classify(overloaded_at_zero).into_stream();
    assert_eq!(drain(items).await, [Ok(1), Ok(0), Err(ErrorKind::Failed)]);
    assert_eq!(settled(&log), [(Verdict::Overload, ms(0)); 2]);

    let always = pipeline.stream(|_| open(paced([(0, Ok(0)), (0, Ok(9))]))).classify(overloaded_at_zero);
    assert_eq!(drain(always.into_stream()).await, [Ok(0), Err(ErrorKind::Exhausted)]);
}

#[tokio::test(start_paused = true)]
async fn a_classifier_can_call_an_early_end_a_failure() {
    let pipeline = builder().build().unwrap();
    let ends_early = |item: &Result<Option<u32>, Down>| match item {
        Ok(Some(_)) => Verdict::Success,
        _ => Verdict::Transient,
    };
    let truncated = pipeline.stream(|_| open(paced([(0, Ok(1))]))).classify(ends_early);
    assert_eq!(drain(truncated.into_stream()).await, [Ok(1), Err(ErrorKind::Failed)]);
    let empty = pipeline.stream(|_| open(paced([]))).classify(ends_early);
    assert_eq!(drain(empty.into_stream()).await, [Err(ErrorKind::Failed)]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_stands_in_only_before_the_first_item() {
    let pipeline = builder().build().unwrap();
    let read = |first| {
        let call = pipeline.stream(move |_| open(paced([(0, first), (0, Err(Down(1)))])));
        drain(call.fallback(async |_| Ok(Some(7))).into_stream())
    };
    assert_eq!(read(Err(Down(1))).await, [Ok(7)]);
    assert_eq!(read(Ok(1)).await, [Ok(1), Err(ErrorKind::Failed)]);
}

#[tokio::test(start_paused = true)]
async fn the_winner_of_a_hedge_streams_to_its_end_and_only_the_loser_is_dropped() {
    let pipeline = builder().hedge(Hedge::after(ms(50))).bulkhead(Bulkhead::new(8)).build().unwrap();
    for (first_takes, winner) in [(55, 1), (900, 2)] {
        let call = pipeline.stream(|attempt| {
            let (number, delay) = (attempt.number(), if attempt.number() == 1 { first_takes } else { 10 });
            open(paced([(delay, Ok(number)), (2_000, Ok(number)), (0, Ok(number))]))
        });
        let mut items = pin!(call.idempotent().hedge().into_stream());
        assert_eq!((items.next().await, gauges(&pipeline).in_flight), (Some(Ok(winner)), 1));
        assert_eq!(drain(items).await, [Ok(winner); 2]);
        assert_eq!(gauges(&pipeline).in_flight, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn cancellation_ends_a_stream_that_is_waiting_or_always_ready() {
    let pipeline = builder().bulkhead(Bulkhead::new(1)).build().unwrap();
    let start = Instant::now();
    let waiting = pipeline.stream(|_| open(paced([(1, Ok(1)), (60_000, Ok(2))]))).cancel(sleep(secs(1)));
    assert_eq!(drain(waiting.into_stream()).await, [Ok(1), Err(ErrorKind::Cancelled)]);
    assert_eq!(start.elapsed(), secs(1));

    let token = CancellationToken::new();
    let endless = pipeline.stream(|_| open(stream::repeat(Ok(1)))).cancel(token.cancelled());
    let mut items = pin!(endless.into_stream());
    assert_eq!(items.by_ref().take(100).count().await, 100);
    token.cancel();
    assert_eq!(drain(items).await, [Err(ErrorKind::Cancelled)]);
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_stream_at_any_point_frees_all_that_it_holds() {
    // It queues until 3 ms, fails at 5, backs off until 8, opens at 10, and gives items at 12 and 14.
    for dropped_at in 0..=15 {
        let log = Log::default();
        let settings = builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(1)).breaker(Breaker::new());
        let pipeline =
            settings.retry(every(ms(3), Retry::attempts(2))).observer(log.clone()).build().unwrap();
        let blocker = pipeline.clone().into_permit().now().unwrap();
        let blocking = tokio::spawn(sleep(ms(3)).map(|()| drop(blocker)));
        let socket = Arc::new(());
        let call = pipeline.stream(|attempt| {
            let socket = socket.clone();
            async move {
                sleep(ms(2)).await;
                let items = paced([(2, Ok(1)), (2, Ok(2))]).chain(stream::pending());
                (attempt.number() > 1).then(|| items.inspect(move |_| drop(socket.clone()))).ok_or(Down(1))
            }
        });
        assert!(timeout(ms(dropped_at), drain(call.into_stream())).await.is_err());
        blocking.await.unwrap();
        let held = gauges(&pipeline);
        assert_eq!(
            (held.in_flight, held.waiting, Arc::strong_count(&socket)),
            (0, 0, 1),
            "at {dropped_at} ms"
        );
        assert!(pipeline.drain(ms(0)).await, "at {dropped_at} ms");
        let finished = log.kinds().into_iter().filter(|kind| matches!(kind, EventKind::Finished { .. }));
        assert_eq!(finished.count(), 2, "at {dropped_at} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_has_failed_has_already_dropped_its_upstream() {
    let (pipeline, socket) = (builder().build().unwrap(), Arc::new(()));
    for last in [Some(Err(Down(1))), None] {
        let call = pipeline.stream(|_| {
            let socket = socket.clone();
            let items = stream::iter([Ok(1)].into_iter().chain(last)).chain(stream::pending());
            open(items.inspect(move |_| drop(socket.clone())))
        });
        let mut items = pin!(call.idle_timeout(secs(1)).into_stream());
        assert!(items.next().await.unwrap().is_ok() && items.next().await.unwrap().is_err());
        assert_eq!(Arc::strong_count(&socket), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_outlives_its_pipeline_and_borrows_inside_a_spawned_task() {
    let owned = builder().build().unwrap().stream(|_| open(paced([(1, Ok(1))]))).into_stream();
    assert_eq!(tokio::spawn(drain(owned)).await.unwrap(), [Ok(1)]);

    let task = tokio::spawn(async {
        let (pipeline, text) = (builder().build().unwrap(), String::from("one two"));
        let words = pipeline
            .stream(|_| async { Ok::<_, &str>(stream::iter(text.split(' ').map(Ok).collect::<Vec<_>>())) })
            .tenant(&text)
            .classify(|item| if item.is_ok() { Verdict::Success } else { Verdict::Transient })
            .true_cost(|item| item.ok()?.map(|word| word.len() as u32))
            .cancel(pending::<()>())
            .into_stream();
        let (mut words, mut letters) = (pin!(words), 0);
        while let Some(word) = words.next().await {
            letters += word.unwrap().len();
        }
        letters
    });
    assert_eq!(task.await.unwrap(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_terminated_only_once_it_has_ended() {
    use futures_util::stream::FusedStream;
    let pipeline = builder().build().unwrap();
    let mut items = std::pin::pin!(pipeline.stream(|_| open(paced([(0, Ok(1))]))).into_stream());
    assert_eq!((items.next().await, items.is_terminated()), (Some(Ok(1)), false));
    assert_eq!((items.next().await, items.is_terminated()), (None, true));
}
