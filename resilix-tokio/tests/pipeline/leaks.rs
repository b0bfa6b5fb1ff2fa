//! A call that is dropped or panics gives back all that it holds.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use resilix_tokio::policy::{BreakerState, Env, PolicyMetrics, Refusal, Request, Settlement};
use resilix_tokio::time::Instant;
use resilix_tokio::{
    AdaptiveLimit, Attempt, Breaker, Bulkhead, Ending, Event, EventKind, Hedge, Observer, Pipeline, Policy,
    Queue, RateLimit, Retry, Throttler, Verdict,
};
use tokio::time::{sleep, timeout};

use crate::support::*;

fn everything<O: Observer>(observer: O) -> Pipeline<(), O> {
    let retry = every(ms(10), Retry::attempts(3));
    builder()
        .timeout(secs(1))
        .attempt_timeout(ms(20))
        .retry(retry)
        .hedge(Hedge::after(ms(5)))
        .breaker(Breaker::new())
        .throttler(Throttler::new())
        .adaptive_limit(AdaptiveLimit::new())
        .bulkhead(Bulkhead::new(2))
        .rate_limit(RateLimit::per_minute(1).burst(100))
        .queue(Queue::new(4))
        .observer(observer)
        .build()
        .unwrap()
}

async fn assert_holds_nothing<O: Observer>(pipeline: &Pipeline<(), O>) {
    let gauges = gauges(pipeline);
    assert_eq!((gauges.in_flight, gauges.waiting, gauges.probes), (0, 0, 0));
    assert!(pipeline.drain(Duration::ZERO).await, "no call is counted as running");
}

#[tokio::test(start_paused = true)]
async fn dropping_a_call_at_each_await_point_leaks_nothing() {
    let mut last_events = Vec::new();
    // The call queues, sends, hedges, times out twice, backs off, sends again and falls back.
    for drop_at in 0..100 {
        let log = Log::default();
        let pipeline = everything(log.clone());
        let others = [(); 2].map(|()| pipeline.permit().now().unwrap());
        let call =
            pipeline.call(hang).idempotent().hedge().trace_id(1).fallback(|_| after(ms(10), async { Ok(0) }));
        let release = after(ms(10), async { others.map(|permit| permit.settle(Verdict::Rejected)) });
        let (outcome, _) = tokio::join!(timeout(ms(drop_at), call), release);
        assert_holds_nothing(&pipeline).await;

        let events = log.events().into_iter().filter(|&(_, id, _)| id == 1.into());
        let events: Vec<_> = events.map(|(.., kind)| kind).collect();
        let count = |wanted: fn(&EventKind) -> bool| events.iter().filter(|kind| wanted(kind)).count();
        let sent = count(|kind| matches!(kind, EventKind::Attempt { .. }));
        assert_eq!(count(|kind| matches!(kind, EventKind::Settled { .. })), sent);
        assert_eq!(gauges(&pipeline).tokens, 100 - sent as u32, "a sent call's token stays spent");
        assert_eq!(
            gauges(&pipeline).budget,
            100 - sent.saturating_sub(1) as u32,
            "an unsent retry is refunded"
        );
        assert_eq!(count(|kind| matches!(kind, EventKind::Finished { .. })), 1);
        let Some(&EventKind::Finished { ending, attempts, .. }) = events.last() else { panic!("{events:?}") };
        assert_eq!(ending == Ending::Dropped, outcome.is_err());
        last_events.push((attempts, ending == Ending::Dropped));
    }
    last_events.dedup();
    assert_eq!(last_events, [(0, true), (1, true), (2, true), (3, true), (3, false)]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_users_code_leaks_nothing() {
    async fn panics<T>(call: impl IntoFuture<Output = T>) {
        assert!(AssertUnwindSafe(call.into_future()).catch_unwind().await.is_err());
    }
    let pipeline = everything(());
    let second_panics =
        async |attempt: Attempt| if attempt.number() == 1 { hang(attempt).await } else { panic!() };
    panics(pipeline.call(|_| -> std::future::Ready<Result<u32, Down>> { panic!() })).await;
    panics(pipeline.call(second_panics)).await;
    panics(pipeline.call(second_panics).idempotent().hedge()).await;
    panics(pipeline.call(succeed).classify(|_| -> Verdict { panic!() })).await;
    panics(pipeline.call(fail).retry_if(|_, _| panic!())).await;
    panics(pipeline.call(fail).fallback(async |_| panic!())).await;
    panics(pipeline.call(hang).cancel(after(ms(1), async { panic!() }))).await;
    assert_holds_nothing(&pipeline).await;
}

#[tokio::test(start_paused = true)]
async fn an_observer_that_panics_at_any_event_leaks_nothing() {
    let log = Log::default();
    everything(log.clone()).call(hang).idempotent().hedge().await.unwrap_err();
    for panic_at in 0..log.kinds().len() {
        let seen = std::cell::Cell::new(0);
        let pipeline = everything(|_: &Event<'_>| assert_ne!(seen.replace(seen.get() + 1), panic_at));
        let call = pipeline.call(hang).idempotent().hedge().into_future();
        assert!(AssertUnwindSafe(call).catch_unwind().await.is_err());
        assert_holds_nothing(&pipeline).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_probe_frees_its_slot_and_records_no_verdict() {
    let breaker = Breaker::new().consecutive_failures(1).open_for(secs(15)).successes_to_close(1);
    let pipeline = builder().breaker(breaker).build().unwrap();
    pipeline.call(fail).await.unwrap_err();
    sleep(secs(15)).await;
    timeout(ms(10), pipeline.call(hang)).await.unwrap_err();
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::HalfOpen));
    assert_eq!(pipeline.call(succeed).await, Ok(1));
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_dropped_before_its_slot_is_freed() {
    struct Connection<'a>(&'a Pipeline);
    impl Drop for Connection<'_> {
        fn drop(&mut self) {
            assert_eq!(gauges(self.0).in_flight, 1);
        }
    }
    let pipeline = builder().attempt_timeout(secs(2)).bulkhead(Bulkhead::new(1)).build().unwrap();
    let op = async |attempt| {
        let _connection = Connection(&pipeline);
        hang(attempt).await
    };
    timeout(secs(1), pipeline.call(&op)).await.unwrap_err();
    pipeline.call(&op).await.unwrap_err();
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_users_policy_that_panics_leaks_no_permit_of_the_others() {
    struct Panics {
        admitting: bool,
    }

    impl Policy for Panics {
        type Permit = ();
        type Snapshot = ();

        fn admit(&self, _: &mut Request, _: &mut impl Env) -> Result<(), Refusal> {
            assert!(!self.admitting);
            Ok(())
        }

        fn settle(&self, (): (), _: &Settlement, _: &mut impl Env) {
            panic!("while settling");
        }

        fn metrics<'a>(&'a self, _: Instant, _: &mut dyn FnMut(PolicyMetrics<'a>)) {}
        fn snapshot(&self, _: Instant) {}
        fn restore(&self, (): &(), _: Duration, _: Instant) {}
        fn reset(&self) {}
    }

    for admitting in [true, false] {
        let pipeline = builder().bulkhead(Bulkhead::new(1)).policy(Panics { admitting }).build().unwrap();
        assert!(AssertUnwindSafe(pipeline.call(succeed).into_future()).catch_unwind().await.is_err());
        assert_eq!(gauges(&pipeline).in_flight, 0);
        assert!(pipeline.drain(Duration::ZERO).await);
    }
}
