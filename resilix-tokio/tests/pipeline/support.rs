//! What the pipeline's tests share.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilix_tokio::pipeline::Builder;
use resilix_tokio::policy::PolicyMetrics;
use resilix_tokio::{
    Attempt, Backoff, Event, EventKind, Jitter, Observer, Pipeline, Policy, Retry, Tokio, TraceId,
};
use tokio::time::sleep;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

/// A builder whose jitter is the same on every run.
pub fn builder() -> Builder<Tokio> {
    Pipeline::builder().seed(1)
}

/// Retries at exact times.
pub fn every(delay: Duration, retry: Retry) -> Retry {
    retry.backoff(Backoff::constant(delay).jitter(Jitter::None))
}

/// An error that tells which attempt gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Down(pub u32);

impl std::fmt::Display for Down {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "down on attempt {}", self.0)
    }
}

impl std::error::Error for Down {}

pub async fn succeed(attempt: Attempt) -> Result<u32, Down> {
    Ok(attempt.number())
}

pub async fn fail(attempt: Attempt) -> Result<u32, Down> {
    Err(Down(attempt.number()))
}

pub async fn hang(_: Attempt) -> Result<u32, Down> {
    pending().await
}

pub async fn after<T>(delay: Duration, then: impl Future<Output = T>) -> T {
    sleep(delay).await;
    then.await
}

/// An observer that keeps every event.
#[derive(Clone, Debug, Default)]
pub struct Log(Arc<Mutex<Vec<(String, TraceId, EventKind)>>>);

impl Log {
    pub fn events(&self) -> Vec<(String, TraceId, EventKind)> {
        self.0.lock().unwrap().clone()
    }

    pub fn kinds(&self) -> Vec<EventKind> {
        self.events().into_iter().map(|(.., kind)| kind).collect()
    }
}

impl Observer for Log {
    fn observe(&self, event: &Event<'_>) {
        self.0.lock().unwrap().push((event.pipeline.into(), event.trace_id, event.kind));
    }
}

/// What a pipeline holds and has left, from its metrics. A policy that it lacks reads as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    pub in_flight: u32,
    pub probes: u32,
    pub failures: u32,
    pub waiting: u32,
    pub tokens: u32,
    pub budget: u32,
}

pub fn gauges<P: Policy, O: Observer>(pipeline: &Pipeline<P, O>) -> Gauges {
    let mut gauges = Gauges::default();
    pipeline.metrics(|metrics| match metrics {
        PolicyMetrics::Bulkhead { in_flight, .. } | PolicyMetrics::Limiter { in_flight, .. } => {
            gauges.in_flight = gauges.in_flight.max(in_flight);
        }
        PolicyMetrics::Breaker { probes, failures, .. } => {
            (gauges.probes, gauges.failures) = (probes, failures)
        }
        PolicyMetrics::Queue { waiting, .. } => gauges.waiting = waiting,
        PolicyMetrics::RateLimit { quota: None, available, .. } => gauges.tokens = available,
        PolicyMetrics::Budget { available, .. } => gauges.budget = available,
        _ => {}
    });
    gauges
}
