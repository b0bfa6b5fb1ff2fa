//! A client of a shop that is sometimes busy: `cargo run -p resilix-reqwest --example shop`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::any;
use http::StatusCode;
use resilix_reqwest::{Options, PipelineMiddleware, pipeline_error};
use resilix_tokio::Pipeline;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (shop, received) = start_shop().await?;
    let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::builder().no_proxy().build()?)
        .with(PipelineMiddleware::new(Pipeline::standard()))
        .build();

    let search = client.post(format!("{shop}/search")).with_extension(Options::new().idempotent());
    let requests = [
        ("a GET waits as the shop asks", client.get(format!("{shop}/items"))),
        ("a POST is sent once", client.post(format!("{shop}/orders"))),
        ("a POST that is marked idempotent is repeated", search),
    ];
    for (what, request) in requests {
        let start = Instant::now();
        let status = request.send().await?.status();
        let sent = received.swap(0, Ordering::Relaxed);
        println!("{what}: {status} after {sent} sent, in {:.1?}", start.elapsed());
    }

    for call in 1..=20 {
        if let Err(error) = client.get(format!("{shop}/broken")).send().await {
            println!(
                "call {call} to a broken route is not sent: {}",
                pipeline_error(&error).ok_or("no cause")?
            );
            break;
        }
    }
    Ok(())
}

/// Gives the shop's URL and its count of requests. It is busy while that count is zero.
async fn start_shop() -> std::io::Result<(String, Arc<AtomicU32>)> {
    let received = Arc::new(AtomicU32::new(0));
    let count = received.clone();
    let app =
        Router::new().route("/broken", any(StatusCode::INTERNAL_SERVER_ERROR)).fallback(async move || {
            match count.fetch_add(1, Ordering::Relaxed) {
                0 => (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "1")]).into_response(),
                _ => "done".into_response(),
            }
        });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok((url, received))
}
