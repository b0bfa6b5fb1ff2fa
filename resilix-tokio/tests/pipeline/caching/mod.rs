//! Caches and single flight.

mod options;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilix_tokio::{Cache, Pipeline};
use tokio::time::sleep;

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
