//! A server whose every request needs one of a few database connections for a while.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use resilix_tokio::{AdaptiveLimit, ConfigError, Pipeline, Priority};
use resilix_tower::{Options, ServerLayer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const CONNECTIONS: usize = 8;
const QUERY: Duration = Duration::from_millis(20);
/// Requests a second. A timer adds about a millisecond to each query, so it is slightly fewer.
pub const CAPACITY: f64 = CONNECTIONS as f64 / QUERY.as_secs_f64();

pub fn app() -> Router {
    let pool = Arc::new(Semaphore::new(CONNECTIONS));
    let query = get(async move || {
        let _connection = pool.acquire().await;
        tokio::time::sleep(QUERY).await;
        "rows"
    });
    Router::new().route("/checkout", query.clone()).route("/suggestions", query)
}

/// The layer is not told the capacity.
pub fn shed() -> Result<ServerLayer<Pipeline>, ConfigError> {
    let pipeline = Pipeline::builder().adaptive_limit(AdaptiveLimit::new()).build()?;
    Ok(ServerLayer::new(pipeline).options(|request| match request.uri.path() {
        "/checkout" => Options::new(),
        _ => Options::new().priority(Priority::BestEffort),
    }))
}

/// Serves `app` on loopback, and gives its port.
pub async fn start(app: Router) -> std::io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(port)
}
