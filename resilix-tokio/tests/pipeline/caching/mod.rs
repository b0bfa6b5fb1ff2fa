//! Caches and single flight.

mod bounds;
mod failures;
mod fixed;
mod invalidating;
mod options;
mod sharing;
mod stale;
mod stores;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilix_tokio::{Cache, ErrorKind, EventKind, Pipeline, Priority, SingleFlight, Source, Verdict};
use tokio::join;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn plain() -> Pipeline {
    builder().build().unwrap()
}

fn cache_for<K, V: Clone>(ttl: Duration) -> Cache<K, V> {
    Cache::builder().ttl(ttl).build().unwrap()
}

/// Answers each load with its number.
#[derive(Clone, Debug, Default)]
struct Upstream(Arc<AtomicU32>);

impl Upstream {
    fn loads(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }

    async fn load(&self, takes: Duration) -> Result<u32, Down> {
        let number = self.0.fetch_add(1, Ordering::SeqCst) + 1;
        if !takes.is_zero() {
            sleep(takes).await;
        }
        Ok(number)
    }

    async fn fail(&self, takes: Duration) -> Result<u32, Down> {
        Err(Down(self.load(takes).await?))
    }
}

/// Makes a call, or does anything else, at a time from now.
async fn at<T>(millis: u64, then: impl IntoFuture<Output = T>) -> T {
    sleep(ms(millis)).await;
    then.await
}

/// Drops a call at a time from now.
async fn drop_at<T>(millis: u64, call: impl IntoFuture<Output = T>) {
    assert!(timeout(ms(millis), call).await.is_err(), "it ended before it was dropped");
}

/// A result, and how many milliseconds it took.
async fn timed<T>(call: impl IntoFuture<Output = T>) -> (T, u128) {
    let began = Instant::now();
    (call.await, began.elapsed().as_millis())
}

/// The events that concern caching.
fn cache_events(log: &Log) -> Vec<EventKind> {
    use EventKind::{CacheHit, CacheMiss, Joined, StoreFailed};
    log.kinds()
        .into_iter()
        .filter(|kind| matches!(kind, CacheHit { .. } | CacheMiss | Joined | StoreFailed))
        .collect()
}
