//! Sends the same load through a hand-written retry loop and through a pipeline, each to its own
//! HTTP server, which is healthy, then overloaded, then down, then healthy again.
//!
//! This file is the part to copy. `server` is the unreliable dependency, and `load` does the measuring.

mod load;
mod server;

use std::time::Duration;

use reqwest::{Client, StatusCode};
use resilix_tokio::{AdaptiveLimit, Breaker, ConfigError, Outcome, Pipeline, Retry, Verdict};

const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(400);

async fn fetch(client: &Client, url: &str) -> reqwest::Result<String> {
    client.get(url).send().await?.error_for_status()?.text().await
}

/// The loop that people write: a timeout, and three tries.
async fn fetch_by_hand(client: &Client, url: &str) -> Option<String> {
    for _ in 0..3 {
        if let Ok(Ok(body)) = tokio::time::timeout(ATTEMPT_TIMEOUT, fetch(client, url)).await {
            return Some(body);
        }
    }
    None
}

/// Build one pipeline for each dependency, and share it.
fn pipeline() -> Result<Pipeline, ConfigError> {
    Pipeline::builder()
        .timeout(3 * ATTEMPT_TIMEOUT)
        .attempt_timeout(ATTEMPT_TIMEOUT)
        .retry(Retry::attempts(3))
        // The defaults, 15 s growing to 5 min, suit outages that are longer than this example.
        .breaker(Breaker::new().open_for(Duration::from_secs(1)).max_open_for(Duration::from_secs(2)))
        .adaptive_limit(AdaptiveLimit::new())
        .build()
}

async fn fetch_with_pipeline(pipeline: &Pipeline, client: &Client, url: &str) -> Option<String> {
    pipeline.call(|_| fetch(client, url)).classify(classify).await.ok()
}

/// Says what each result means. The `resilix-reqwest` crate has the full rules of HTTP.
fn classify(result: &reqwest::Result<String>) -> Outcome {
    match result.as_ref().map_err(reqwest::Error::status) {
        Ok(_) => Verdict::Success,
        Err(Some(StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)) => Verdict::Overload,
        Err(Some(status)) if status.is_client_error() => Verdict::Answered,
        Err(_) => Verdict::Transient,
    }
    .into()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::builder().no_proxy().build()?;
    let pipeline = pipeline()?;

    let by_hand = load::Trial::start("retry loop", {
        let client = client.clone();
        move |url| {
            let client = client.clone();
            async move { fetch_by_hand(&client, &url).await }
        }
    });
    let with_pipeline = load::Trial::start("pipeline", move |url| {
        let (pipeline, client) = (pipeline.clone(), client.clone());
        async move { fetch_with_pipeline(&pipeline, &client, &url).await }
    });
    load::compare([by_hand.await?, with_pipeline.await?]).await;
    Ok(())
}
