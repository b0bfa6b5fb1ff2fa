//! A stream's idle and total limits.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use futures_util::{FutureExt, StreamExt, stream};
use resilix_tokio::pipeline::Builder;
use resilix_tokio::time::{self, Clock, Runtime, Timer};
use resilix_tokio::{ErrorKind, Pipeline, Retry, Verdict};
use tokio::time::{Instant, sleep};

use super::{drain, open, paced, settled};
use crate::support::{Down, Log, builder, every, ms, secs};

const HOUR: u64 = 3_600_000;

#[tokio::test(start_paused = true)]
async fn the_idle_limit_starts_afresh_for_each_item_and_counts_against_the_upstream() {
    let log = Log::default();
    let pipeline = builder().retry(Retry::attempts(3)).observer(log.clone()).build().unwrap();
    let start = Instant::now();
    let call = pipeline.stream(|_| open(paced([(900, Ok(1)), (900, Ok(2)), (900, Ok(3)), (1_100, Ok(4))])));
    let items = drain(call.idle_timeout(secs(1)).into_stream()).await;
    assert_eq!(items, [Ok(1), Ok(2), Ok(3), Err(ErrorKind::IdleTimeout)]);
    assert_eq!((start.elapsed(), settled(&log)), (ms(3_700), vec![(Verdict::Timeout, ms(900))]));
}

#[tokio::test(start_paused = true)]
async fn the_first_item_has_the_attempt_limit_or_else_the_idle_limit() {
    let silent = |_| open(paced([(HOUR, Ok(1))]));
    for (settings, took) in [(builder(), 2), (builder().attempt_timeout(secs(5)), 10)] {
        let pipeline = settings.retry(every(ms(1), Retry::attempts(2))).build().unwrap();
        let start = Instant::now();
        let items = drain(pipeline.stream(silent).idle_timeout(secs(1)).into_stream()).await;
        assert_eq!((items, start.elapsed()), (vec![Err(ErrorKind::Exhausted)], secs(took) + ms(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_longer_total_limit_replaces_the_pipelines_which_still_limits_silence() {
    let pipeline = Pipeline::standard();
    let script = |_| open(paced([(20_000, Ok(1)), (20_000, Ok(2)), (31_000, Ok(3))]));
    assert_eq!(drain(pipeline.stream(script).into_stream()).await, [Ok(1), Err(ErrorKind::Timeout)]);
    let long = pipeline.stream(script).total_timeout(ms(HOUR));
    assert_eq!(drain(long.into_stream()).await, [Ok(1), Ok(2), Err(ErrorKind::IdleTimeout)]);
    let impatient = pipeline.stream(script).total_timeout(ms(HOUR)).deadline(secs(25));
    assert_eq!(drain(impatient.into_stream()).await, [Ok(1), Err(ErrorKind::DeadlineExceeded)]);
}

#[tokio::test(start_paused = true)]
async fn the_total_limit_counts_against_the_upstream_only_if_it_was_silent() {
    for (gap, verdict) in [(300, Verdict::Abandoned), (HOUR, Verdict::Timeout)] {
        let log = Log::default();
        let pipeline = builder().timeout(secs(1)).observer(log.clone()).build().unwrap();
        let call = pipeline.stream(|_| open(paced([(0, Ok(1)), (gap, Ok(2)), (gap, Ok(3)), (HOUR, Ok(4))])));
        assert_eq!(drain(call.into_stream()).await.last(), Some(&Err(ErrorKind::Timeout)));
        assert_eq!(settled(&log), [(verdict, ms(0))]);
    }
}

#[tokio::test(start_paused = true)]
async fn time_that_the_consumer_spends_not_polling_is_not_idleness() {
    let pipeline = builder().build().unwrap();
    for burst in [1, 40, 41, 1_000] {
        let rest = || paced([(900, Ok(1)), (900, Ok(2))]);
        let call = pipeline.stream(|_| open(stream::repeat(Ok(0)).take(burst).chain(rest())));
        let mut items = pin!(call.idle_timeout(secs(1)).into_stream());
        assert_eq!(items.by_ref().take(burst).count().await, burst);
        sleep(ms(HOUR)).await;
        assert_eq!(items.next().await, Some(Ok(1)));
        // It asks, finds nothing, and comes back long after the item has.
        assert_eq!(items.next().now_or_never(), None);
        sleep(ms(HOUR)).await;
        assert_eq!(drain(items).await, [Ok(2)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_comes_back_after_the_total_limit_is_not_the_upstreams_fault() {
    let log = Log::default();
    let pipeline = builder().timeout(secs(9)).attempt_timeout(secs(1)).observer(log.clone()).build().unwrap();
    let mut items = pin!(pipeline.stream(|_| open(paced([(0, Ok(1)), (10, Ok(2))]))).into_stream());
    assert_eq!((items.next().await, items.next().now_or_never()), (Some(Ok(1)), None));
    sleep(ms(HOUR)).await;
    assert_eq!(drain(items).await, [Err(ErrorKind::Timeout)]);
    assert_eq!(settled(&log), [(Verdict::Answered, ms(0))]);
}

#[tokio::test(start_paused = true)]
async fn silence_after_a_burst_is_timed_to_a_millisecond() {
    let pipeline = builder().build().unwrap();
    for burst in 1..80 {
        let start = Instant::now();
        let call =
            pipeline.stream(|_| open(stream::repeat(Ok::<_, Down>(0)).take(burst).chain(stream::pending())));
        let items = drain(call.idle_timeout(secs(1)).into_stream()).await;
        assert_eq!((items.len(), items.last()), (burst + 1, Some(&Err(ErrorKind::IdleTimeout))));
        assert!((ms(1_000)..=ms(1_001)).contains(&start.elapsed()), "{burst}: {:?}", start.elapsed());
    }
}

/// Time that passes while a task hogs its thread, so that no timer ever fires.
#[derive(Clone, Default)]
struct Starved(Arc<AtomicU64>);

struct Stuck;

impl Clock for Starved {
    fn now(&self) -> time::Instant {
        time::Instant::from_nanos(self.0.load(Ordering::Relaxed))
    }
}

impl Runtime for Starved {
    type Timer = Stuck;

    fn timer(&self) -> Stuck {
        Stuck
    }
}

impl Timer for Stuck {
    fn poll_until(self: std::pin::Pin<&mut Self>, _: &mut Context<'_>, _: time::Instant) -> Poll<()> {
        Poll::Pending
    }
}

#[test]
fn a_stream_that_is_always_ready_still_meets_its_total_limit() {
    for (nanos_each, most_late) in [(10_000, 16), (2_000_000, 1)] {
        let clock = Starved::default();
        let pipeline = Builder::new(clock.clone()).timeout(secs(1)).build().unwrap();
        let busy = || Ok::<_, Down>(clock.0.fetch_add(nanos_each, Ordering::Relaxed));
        let items =
            drain(pipeline.stream(|_| open(stream::repeat_with(busy))).into_stream()).now_or_never().unwrap();
        assert_eq!(items.last(), Some(&Err(ErrorKind::Timeout)));
        let late = items.len() as u64 - 1 - 1_000_000_000 / nanos_each;
        assert!(late <= most_late, "{late} items came after the limit");
    }
}
