//! What the tower and reqwest tests share: a scripted hyper server on loopback, and a few pipelines.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use http_body_util::channel::{Channel, Sender};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use resilix_tokio::pipeline::Builder;
use resilix_tokio::policy::PolicyMetrics;
use resilix_tokio::{Backoff, Pipeline, Retry, Tokio};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::Instant;

pub const MS: Duration = Duration::from_millis(1);
pub const MEGABYTE: usize = 1 << 20;

/// What the server does once it has read a request.
pub enum Reply {
    Send(Response<Body>),
    DropConnection,
    /// Never answers, and pauses time, so that the client's next timer fires at once.
    HangAndSkipTime,
    Hang,
}

pub fn status(code: u16) -> Reply {
    with_header(code, "x-test", "")
}

pub fn with_header(code: u16, name: &str, value: &str) -> Reply {
    let response = Response::builder().status(code).header(name, value);
    Reply::Send(response.body(Body::from(format!("status {code}"))).unwrap())
}

/// A body, and the means to write it.
pub fn stream() -> (Sender<Bytes, io::Error>, Body) {
    let (writer, body) = Channel::new(64);
    (writer, Body::new(body))
}

/// A megabyte that can be read only once.
pub fn one_shot_megabyte() -> Body {
    let chunks = (0..16).map(|_| Ok::<_, io::Error>(vec![7; MEGABYTE / 16]));
    Body::from_stream(futures_util::stream::iter(chunks))
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub at: Instant,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Upstream {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Upstream {
    /// `script` is given the number of requests that came before.
    pub async fn start(script: impl FnMut(usize) -> Reply + Send + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), script)
    }

    /// Gives `replies` in order.
    pub async fn replying<const N: usize>(replies: [Reply; N]) -> Self {
        let mut replies = replies.into_iter();
        Self::start(move |_| replies.next().expect("no more requests")).await
    }

    pub fn on(listener: TcpListener, script: impl FnMut(usize) -> Reply + Send + 'static) -> Self {
        let upstream = Self { url: url_of(listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, script) = (upstream.seen.clone(), Arc::new(Mutex::new(script)));
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (seen, script) = (seen.clone(), script.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let reply = script.lock().unwrap()(seen.lock().unwrap().len());
                seen.lock().unwrap().push(Seen { at: Instant::now(), headers: head.headers, body });
                match reply {
                    Reply::Send(response) => return Ok(response),
                    Reply::DropConnection => return Err(io::Error::other("dropped")),
                    Reply::HangAndSkipTime => tokio::time::pause(),
                    Reply::Hang => {}
                }
                std::future::pending().await
            }
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let http = hyper::server::conn::http1::Builder::new();
                tokio::spawn(http.serve_connection(TokioIo::new(socket), service.clone()));
            }
        });
        upstream
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

/// Lets other tasks run until `condition` holds.
pub async fn until(condition: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came true");
        tokio::task::yield_now().await;
    }
}

pub fn url_of(address: SocketAddr) -> String {
    format!("http://{address}/")
}

/// A port of our own that refuses connections for as long as the socket lives.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = url_of(socket.local_addr().unwrap());
    (socket, url)
}

/// Three attempts for anything that the integration allows, with nothing else in the way.
pub fn retrying() -> Builder<Tokio> {
    Pipeline::builder().retry(Retry::attempts(3).backoff(Backoff::none()).without_budget())
}

pub fn in_flight(pipeline: &Pipeline) -> u32 {
    let mut held = 0;
    pipeline.metrics(|metrics| {
        if let PolicyMetrics::Bulkhead { in_flight, .. } = metrics {
            held = in_flight;
        }
    });
    held
}
