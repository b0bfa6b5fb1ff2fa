//! The layer for an HTTP or gRPC client.

mod future;
mod payload;

use std::fmt;
use std::task::{Context, Poll};

pub use future::ClientFuture;
use http::request::Parts;
use http::{HeaderName, Request, Response};
use http_body::Body;
pub use payload::Buffered;
use payload::{Copying, Payload};
use resilix_core::call::Op;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::{Attempt, Error};
use resilix_http::{Options, grpc, milliseconds};
use tower::{BoxError, Layer, Service};

use crate::error::Boxing;
use crate::sender::{Classifier, Describe, Sender, Sending, Sent};
use crate::{BoxedError, Copier, ResponseBody};

/// Runs an HTTP or gRPC client's requests, whose bodies are `B`, through pipeline `P`.
///
/// A request is repeated only if its method is idempotent, its [`Options`] say that it is, or it
/// provably was not sent. Put a layer that follows redirects outside this one, since a failure to
/// connect proves nothing after a redirect.
///
/// ```
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use resilix_tokio::Pipeline;
/// use resilix_tower::ClientLayer;
///
/// let client = tower::ServiceBuilder::new()
///     .layer(ClientLayer::<_, String>::new(Pipeline::standard()))
///     .service(Client::builder(TokioExecutor::new()).build_http::<String>());
/// ```
pub struct ClientLayer<P, B: Body> {
    pipeline: P,
    copying: Copying<B>,
    describe: Describe,
    deadline_header: Option<HeaderName>,
}

impl<H: Handle, B: Body> ClientLayer<Pipeline<H>, B> {
    /// A layer for bodies that can be cloned, such as `Full`, `Empty` and `String`.
    pub fn new(pipeline: Pipeline<H>) -> Self
    where
        B: Clone,
    {
        Self::copying(pipeline, Copying::Clone(B::clone))
    }

    /// A layer for boxed bodies, which `wrap` makes: `tonic::body::Body::new`, for one.
    ///
    /// A body that is all there at the start, as in a unary gRPC call, is kept for other attempts.
    /// Reading ahead stops after 256 KiB. A body that has not ended by then, or that would have to
    /// be waited for, is sent once.
    pub fn boxed(pipeline: Pipeline<H>, wrap: fn(Buffered<B>) -> B) -> Self
    where
        B: Unpin,
    {
        Self::copying(pipeline, Copying::Buffer { read_ahead: Buffered::read_ahead, wrap })
    }

    fn copying(pipeline: Pipeline<H>, copying: Copying<B>) -> Self {
        Self { pipeline, copying, describe: Describe::default(), deadline_header: None }
    }

    /// Takes the options of each request from `describe`, unless it has [`Options`] among its
    /// extensions. Every gRPC call is a `POST`, so use it to say which methods are idempotent.
    #[must_use]
    pub fn options(self, describe: impl Fn(&Parts) -> Options + Send + Sync + 'static) -> Self {
        Self { describe: Describe::new(describe), ..self }
    }

    /// Sends each attempt's time limit in this header, in milliseconds. HTTP has no standard one;
    /// a gRPC call always has `grpc-timeout`.
    #[must_use]
    pub fn deadline_header(self, name: HeaderName) -> Self {
        Self { deadline_header: Some(name), ..self }
    }
}

impl<P: Clone, B: Body> Clone for ClientLayer<P, B> {
    fn clone(&self) -> Self {
        let Self { pipeline, copying, describe, deadline_header } = self;
        let (describe, deadline_header) = (describe.clone(), deadline_header.clone());
        Self { pipeline: pipeline.clone(), copying: *copying, describe, deadline_header }
    }
}

impl<P: fmt::Debug, B: Body> fmt::Debug for ClientLayer<P, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientLayer").field("pipeline", &self.pipeline).finish_non_exhaustive()
    }
}

impl<S, P: Clone, B: Body> Layer<S> for ClientLayer<P, B> {
    type Service = ClientService<S, P, B>;

    fn layer(&self, inner: S) -> Self::Service {
        ClientService { inner, layer: self.clone() }
    }
}

/// Client `S` behind a [`ClientLayer`].
///
/// When attempts run out, it gives the last response if there was one, and otherwise an [`Error`].
/// A gRPC call that is refused or times out gets a response with the status for that.
#[derive(Debug)]
pub struct ClientService<S, P, B: Body> {
    inner: S,
    layer: ClientLayer<P, B>,
}

impl<S: Clone, P: Clone, B: Body> Clone for ClientService<S, P, B> {
    fn clone(&self) -> Self {
        self.layer.layer(self.inner.clone())
    }
}

impl<S, H, B, In> Service<Request<B>> for ClientService<S, Pipeline<H>, B>
where
    S: Service<Request<B>, Response = Response<In>, Error: Into<BoxError>> + Clone,
    H: Handle,
    B: Body,
    In: Body,
{
    type Response = Response<ResponseBody<In, H>>;
    type Error = Error<BoxedError>;
    type Future = ClientFuture<Sent<H, Exchange<S, B>, Response<In>, BoxedError>, Pipeline<H>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let ClientLayer { pipeline, copying, describe, deadline_header } = &self.layer;
        let (mut head, body) = request.into_parts();
        let is_grpc = grpc::is_grpc(&head.headers);
        let timeout = is_grpc.then(|| grpc::timeout(&head.headers)).flatten();
        let options = head.extensions.remove().unwrap_or_else(|| describe.options(&head));
        let options = options.for_method(&head.method).deadline(timeout);

        let payload = Payload::new(body, options.may_retry().then_some(*copying));
        let options = if payload.can_repeat() { options } else { options.no_retry() };
        let service = self.inner.clone();
        let sender = Sender::new(service, head, payload.can_repeat().then_some(Parts::clone as Copier<_>));
        let exchange = Exchange { sender, payload, is_grpc, deadline_header: deadline_header.clone() };

        let call = pipeline.clone().into_call(exchange).classify(future::classify as Classifier<_, _>);
        let grpc = is_grpc.then(|| pipeline.clone());
        ClientFuture::new(options.start(call.hold()), is_grpc || options.holds_body(), grpc)
    }
}

/// Starts the attempts of one request.
pub struct Exchange<S, B: Body> {
    sender: Sender<S, Parts>,
    payload: Payload<B>,
    is_grpc: bool,
    deadline_header: Option<HeaderName>,
}

impl<S: Service<Request<B>, Error: Into<BoxError>> + Clone, B: Body> Op for Exchange<S, B> {
    type Future = Boxing<Sending<S, Request<B>, S::Future>>;

    fn start(&mut self, attempt: Attempt) -> Self::Future {
        let (service, mut head) = self.sender.next();
        if self.is_grpc {
            grpc::describe_attempt(&mut head.headers, attempt);
        }
        if let (Some(name), Some(remaining)) = (&self.deadline_header, attempt.remaining()) {
            head.headers.insert(name, milliseconds(remaining));
        }
        Boxing(Sending::Waiting(Some((service, Request::from_parts(head, self.payload.next())))))
    }
}

impl<S, B: Body> fmt::Debug for Exchange<S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").finish_non_exhaustive()
    }
}
