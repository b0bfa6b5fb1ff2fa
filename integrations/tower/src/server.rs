//! The layer for an HTTP or gRPC server.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use pin_project::pin_project;
use resilix_core::call::Permit;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::time::{Clock, Instant};
use resilix_core::{Error, Outcome, Verdict};
use resilix_http::{Options, Role, grpc};
use tower::{Layer, Service};

use crate::ResponseBody;
use crate::sender::{Classifier, Describe, Sender, Sent};

/// Sheds the requests that an HTTP or gRPC server has no room for, by pipeline `P`.
///
/// A handler runs once at most, whatever the pipeline's retry says, and its permit is held until
/// the response's body ends. A refusal or a timeout becomes a response, so the layer adds no error.
///
/// ```
/// use axum::{Router, routing::get};
/// use resilix_tokio::{AdaptiveLimit, Pipeline, Priority};
/// use resilix_tower::{Options, ServerLayer};
///
/// let pipeline = Pipeline::builder().adaptive_limit(AdaptiveLimit::new()).build()?;
/// let shed = ServerLayer::new(pipeline).options(|request| match request.uri.path() {
///     "/export" => Options::new().priority(Priority::Bulk),
///     _ => Options::new(),
/// });
/// let app: Router = Router::new().route("/export", get(async || "rows")).layer(shed);
/// # Ok::<(), resilix_tokio::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ServerLayer<P> {
    pipeline: P,
    describe: Describe,
}

impl<H: Handle> ServerLayer<Pipeline<H>> {
    /// A layer to which every request is critical and has no tenant, whatever its headers say.
    pub fn new(pipeline: Pipeline<H>) -> Self {
        Self { pipeline, describe: Describe::default() }
    }

    /// Takes each request's priority, tenant, cost and deadline from `describe`. Base them on what
    /// a client cannot forge, such as the route or an extension that authentication has set.
    #[must_use]
    pub fn options(self, describe: impl Fn(&Parts) -> Options + Send + Sync + 'static) -> Self {
        Self { describe: Describe::new(describe), ..self }
    }
}

impl<S, P: Clone> Layer<S> for ServerLayer<P> {
    type Service = ServerService<S, P>;

    fn layer(&self, inner: S) -> Self::Service {
        ServerService { inner, layer: self.clone() }
    }
}

/// Service `S` behind a [`ServerLayer`].
#[derive(Clone, Debug)]
pub struct ServerService<S, P> {
    inner: S,
    layer: ServerLayer<P>,
}

impl<S, H, In, Out> Service<Request<In>> for ServerService<S, Pipeline<H>>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
    H: Handle,
    Out: Body,
{
    type Response = Response<ResponseBody<Out, H>>;
    type Error = S::Error;
    type Future = ServerFuture<Sent<H, Sender<S, Request<In>>, Response<Out>, S::Error>, Pipeline<H>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let ServerLayer { pipeline, describe } = &self.layer;
        let (head, body) = request.into_parts();
        let is_grpc = grpc::is_grpc(&head.headers);
        let timeout = is_grpc.then(|| grpc::timeout(&head.headers)).flatten();
        let options = describe.options(&head).deadline(timeout).no_retry();
        let expiry = timeout.map(|timeout| (pipeline.clone(), pipeline.runtime().now() + timeout));

        let sender = Sender::new(self.inner.clone(), Request::from_parts(head, body), None);
        let call = pipeline.clone().into_call(sender).inbound().classify(classify as Classifier<_, _>);
        ServerFuture { call: options.start(call.hold()), is_grpc, expiry }
    }
}

fn classify<B, E>(result: &Result<Response<B>, E>) -> Outcome {
    match result {
        Ok(response) => Role::Server.outcome(response.status(), response.headers()),
        Err(_) => Verdict::Transient.into(),
    }
}

/// The future of a [`ServerService`]. Dropping it drops the handler and frees what it holds.
#[pin_project]
#[derive(Debug)]
#[must_use = "a request is not admitted until its future is polled"]
pub struct ServerFuture<F, P> {
    #[pin]
    call: F,
    is_grpc: bool,
    expiry: Option<(P, Instant)>,
}

impl<F, H: Handle, B: Body, E> Future for ServerFuture<F, Pipeline<H>>
where
    F: Future<Output = Result<(Response<B>, Permit<H>), Error<E>>>,
{
    type Output = Result<Response<ResponseBody<B, H>>, E>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        Poll::Ready(match ready!(this.call.poll(cx)) {
            Ok((response, permit)) => {
                let expiry = this.expiry.as_ref().map(|(pipeline, expires)| (pipeline, *expires));
                Ok(ResponseBody::holding(Role::Server, response, permit, expiry))
            }
            Err(error) => {
                let (kind, retry_after) = (error.kind(), error.retry_after());
                error
                    .into_last_error()
                    .map_or_else(|| Ok(ResponseBody::failure(kind, retry_after, *this.is_grpc)), Err)
            }
        })
    }
}
