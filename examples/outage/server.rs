//! An HTTP server with a few workers and a queue. Like most, it finishes a request whose client has left.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

const WORKERS: usize = 4;
/// When the trouble ends, and when the run does, in seconds.
pub const RECOVERS_AT: u64 = 15;
pub const ENDS_AT: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It can serve about 130 requests a second.
    Healthy,
    /// Each request takes three times as long.
    Overloaded,
    /// Each request fails.
    Down,
}

impl Condition {
    pub fn at(second: u64) -> Self {
        match second {
            4..11 => Self::Overloaded,
            11..RECOVERS_AT => Self::Down,
            _ => Self::Healthy,
        }
    }
}

pub struct Server {
    pub url: String,
    pub started: Instant,
    /// Requests that arrived in each second.
    pub received: [AtomicU32; ENDS_AT as usize],
    workers: Semaphore,
}

impl Server {
    pub async fn start() -> std::io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = Arc::new(Self {
            url: format!("http://{}/", listener.local_addr()?),
            started: Instant::now(),
            received: Default::default(),
            workers: Semaphore::new(WORKERS),
        });
        let serving = server.clone();
        let handler =
            async move || tokio::spawn(serving.serve()).await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        tokio::spawn(axum::serve(listener, Router::new().route("/", get(handler))).into_future());
        Ok(server)
    }

    async fn serve(self: Arc<Self>) -> StatusCode {
        if let Some(count) = self.received.get(self.started.elapsed().as_secs() as usize) {
            count.fetch_add(1, Ordering::Relaxed);
        }
        let _worker = self.workers.acquire().await;
        let (millis, status) = match Condition::at(self.started.elapsed().as_secs()) {
            Condition::Healthy => (30, StatusCode::OK),
            Condition::Overloaded => (90, StatusCode::OK),
            Condition::Down => (30, StatusCode::INTERNAL_SERVER_ERROR),
        };
        sleep(Duration::from_millis(millis)).await;
        status
    }
}
