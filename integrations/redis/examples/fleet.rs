//! One process of a fleet. Start several, and stop and start Redis while they run.
//!
//! `cargo run -p resilix-redis --example fleet -- redis://localhost [SECONDS]`
//!
//! Each asks for about 150 searches a second. Together they get 100, and load the price once in
//! two seconds. Without Redis each gets 25, and loads the price for itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use resilix_redis::{FleetRate, Redis};
use resilix_tokio::{Cache, Event, EventKind, Pipeline, RateLimit};
use tokio::time::{Instant, sleep};

async fn upstream() -> Result<u32, Infallible> {
    sleep(Duration::from_millis(5)).await;
    Ok(250)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let url = arguments.next().ok_or("usage: fleet REDIS_URL [SECONDS]")?;
    let seconds: u32 = arguments.next().map_or(Ok(10), |text| text.parse())?;

    let redis = Redis::new(url, "example")?;
    if let Err(error) = redis.connected().await {
        eprintln!("going on alone for now: {error}");
    }
    let alone = Arc::new(AtomicBool::new(false));
    let seen = alone.clone();
    let searches = Pipeline::builder()
        .policy(redis.rate_limit("searches", FleetRate::per_second(100), RateLimit::per_second(25))?)
        .observer(move |event: &Event<'_>| _ = seen.fetch_or(event.kind == EventKind::StoreFailed, Relaxed))
        .build()?;
    let pricing = Pipeline::standard();
    let prices =
        Cache::<u64, u32>::builder().ttl(Duration::from_secs(2)).store(redis.store("prices")).build()?;

    for _ in 0..seconds {
        let (end, mut admitted, mut refused) = (Instant::now() + Duration::from_secs(1), 0, 0);
        let price = pricing.call(|_| upstream()).cached(&prices, 7).report().await;
        while Instant::now() < end {
            match searches.call(|_| upstream()).await {
                Ok(_) => admitted += 1,
                Err(refusal) => {
                    refused += 1;
                    sleep(refusal.retry_after().unwrap_or_default()).await;
                }
            }
        }
        let limit = if alone.swap(false, Relaxed) { "local" } else { "shared" };
        println!("{admitted} admitted and {refused} refused by the {limit} limit; price: {:?}", price.source);
    }
    Ok(())
}
