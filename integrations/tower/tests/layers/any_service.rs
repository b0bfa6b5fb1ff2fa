//! Tower's contract, on paused time.

use std::future::{Ready, poll_fn, ready};
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use resilix_tokio::{Bulkhead, ErrorKind, Hedge, Outcome, Pipeline, Queue, Verdict};
use resilix_tower::{BoxedError, Copier, Idempotent, Options, PipelineLayer, PipelineService, Rules};
use tokio::time::{Instant, sleep};
use tower::util::BoxCloneService;
use tower::{BoxError, Layer, Service, ServiceExt, service_fn};

use crate::upstream::{MS, in_flight, retrying};

type Sleeper = BoxCloneService<u32, u32, BoxError>;

/// A service that takes as many milliseconds as it is asked to, and the most that ran at once.
fn sleeper() -> (Sleeper, Arc<AtomicU32>) {
    let (running, peak) = (Arc::new(()), Arc::new(AtomicU32::new(0)));
    let (running, noted) = (Arc::new(running), peak.clone());
    let service = service_fn(move |millis: u32| {
        let token = Arc::clone(&*running);
        noted.fetch_max(Arc::strong_count(&token) as u32 - 1, Relaxed);
        async move {
            sleep(millis * MS).await;
            drop(token);
            Ok(millis)
        }
    });
    (BoxCloneService::new(service), peak)
}

fn limited(slots: u32) -> Pipeline {
    Pipeline::builder().bulkhead(Bulkhead::new(slots)).queue(Queue::new(100)).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn ten_ready_clones_run_two_at_a_time_and_waiters_never_spin() {
    let (pipeline, (inner, peak), polls) = (limited(2), sleeper(), Arc::new(AtomicU32::new(0)));
    let mut clones = vec![PipelineLayer::new(pipeline.clone()).layer(inner); 10];
    for clone in &mut clones {
        clone.ready().await.unwrap();
    }
    let spawn = |clone: &mut PipelineService<Sleeper, Pipeline>| {
        let (call, polls) = (clone.call(100), polls.clone());
        tokio::spawn(async move {
            let mut call = pin!(call);
            poll_fn(|cx| (polls.fetch_add(1, Relaxed), Future::poll(call.as_mut(), cx)).1).await
        })
    };
    let mut calls: Vec<_> = clones.iter_mut().map(spawn).collect();
    sleep(10 * MS).await;
    calls.remove(0).abort();
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap(), 100);
    }
    assert_eq!((peak.load(Relaxed), in_flight(&pipeline)), (2, 0));
    assert!(polls.load(Relaxed) <= 50, "{polls:?} polls");
}

#[tokio::test(start_paused = true)]
async fn idle_clones_and_unpolled_futures_hold_no_capacity() {
    let service = PipelineLayer::new(limited(2)).layer(sleeper().0);
    let (mut first, mut second) = (service.clone(), service.clone());
    first.ready().await.unwrap();
    second.ready().await.unwrap();
    let _unpolled = (first.call(1), second.call(1));
    assert_eq!(service.oneshot(5).await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_comes_from_the_future_and_the_service_stays_usable() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).build().unwrap();
    let mut service = PipelineLayer::new(pipeline.clone()).layer(sleeper().0);
    let held = pipeline.permit().now().unwrap();
    let refused = service.ready().await.unwrap().call(1).await.unwrap_err();
    assert_eq!((refused.kind(), refused.may_have_run()), (ErrorKind::BulkheadFull, false));
    drop(held);
    assert_eq!(service.ready().await.unwrap().call(1).await.unwrap(), 1);
}

#[tokio::test]
async fn a_caller_that_loops_on_a_full_bulkhead_lets_the_holder_finish() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).build().unwrap();
    let service = PipelineLayer::new(pipeline.clone()).layer(sleeper().0);
    let held = pipeline.into_permit().now().unwrap();
    tokio::spawn(async { drop(held) });
    let mut refusals = 0;
    while service.clone().oneshot(0).await.is_err() {
        refusals += 1;
        assert!(refusals < 100, "the holder never ran");
    }
}

/// Fails, and panics unless this very instance was ready first.
#[derive(Default)]
struct Strict {
    is_ready: bool,
    calls: Arc<AtomicU32>,
}

impl Clone for Strict {
    fn clone(&self) -> Self {
        Self { is_ready: false, calls: self.calls.clone() }
    }
}

impl Service<&str> for Strict {
    type Response = ();
    type Error = io::Error;
    type Future = Ready<io::Result<()>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_ready = true;
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: &str) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready));
        self.calls.fetch_add(1, Relaxed);
        ready(Err(io::Error::other("reset")))
    }
}

#[tokio::test(start_paused = true)]
async fn only_idempotent_requests_are_repeated_and_each_attempt_awaits_readiness() {
    let spawned = tokio::spawn(async {
        let (layer, inner) = (PipelineLayer::new(retrying().build().unwrap()), Strict::default());
        let borrowed = String::from("request");
        assert_eq!(layer.layer(inner.clone()).oneshot(&borrowed).await.unwrap_err().attempts(), 1);
        let error = layer.rules(Idempotent).layer(inner.clone()).oneshot(&borrowed).await.unwrap_err();
        assert_eq!((error.kind(), inner.calls.load(Relaxed)), (ErrorKind::Exhausted, 4));
    });
    spawned.await.unwrap();
}

/// Hedges, and calls every error an answer.
#[derive(Clone)]
struct Hedging;

impl<Res> Rules<u32, Res, BoxError> for Hedging {
    fn options(&self, _: &u32) -> Options {
        Options::new().idempotent().hedge()
    }

    fn copier(&self, _: &u32) -> Option<Copier<u32>> {
        Some(u32::clone)
    }

    fn classify(result: &Result<Res, BoxError>) -> Outcome {
        result.as_ref().map_or(Verdict::Answered, |_| Verdict::Success).into()
    }
}

#[tokio::test(start_paused = true)]
async fn rules_of_the_users_own_can_hedge_and_classify() {
    let calls = Arc::new(AtomicU32::new(0));
    let slow_then_failing = service_fn(move |millis: u32| {
        let is_first = calls.fetch_add(1, Relaxed) == 0;
        async move {
            sleep(u32::from(is_first) * millis * MS).await;
            is_first.then_some(()).ok_or(BoxError::from("not found"))
        }
    });
    let layer = PipelineLayer::new(retrying().hedge(Hedge::after(50 * MS)).build().unwrap()).rules(Hedging);
    let service = layer.layer(slow_then_failing).map_err(|error| BoxError::from(error.map(BoxedError::new)));
    let start = Instant::now();
    let error = tokio::spawn(service.oneshot(1000)).await.unwrap().unwrap_err();
    assert_eq!(error.to_string(), "the operation failed after 2 attempts: not found");
    assert_eq!(start.elapsed(), 50 * MS);
}
