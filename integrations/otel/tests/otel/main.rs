//! Telemetry, through the real SDK and a real subscriber.

mod metrics;
mod traces;

use std::time::Duration;

use resilix_tokio::pipeline::Builder;
use resilix_tokio::{Attempt, Backoff, Breaker, Jitter, Pipeline, Retry, Tokio};

/// Three attempts 100 ms apart, and a breaker that opens at three failures in a row.
fn catalog() -> Builder<Tokio> {
    let backoff = Backoff::constant(Duration::from_millis(100)).jitter(Jitter::None);
    Pipeline::builder()
        .name("catalog")
        .retry(Retry::attempts(3).backoff(backoff))
        .breaker(Breaker::new().consecutive_failures(3))
}

/// Takes 20 ms. Its error's text must never be recorded.
async fn works_from(first: u32, attempt: Attempt) -> Result<(), &'static str> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    if attempt.number() >= first { Ok(()) } else { Err("https://secret.example refused") }
}
