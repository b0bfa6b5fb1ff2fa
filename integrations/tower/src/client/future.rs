//! Judging a client's attempts, and giving the caller the result.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::Response;
use http_body::Body;
use pin_project::pin_project;
use resilix_core::call::Permit;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::time::Clock;
use resilix_core::{Classify, Error, ErrorKind, Outcome, Verdict};
use resilix_http::{Role, transport_outcome};

use crate::{BoxedError, ResponseBody};

pub(super) fn classify<B>(result: &Result<Response<B>, BoxedError>) -> Outcome {
    let error = match result {
        Ok(response) => return Role::Client.outcome(response.status(), response.headers()),
        Err(BoxedError(error)) => &**error,
    };
    if let Some(nested) = error.downcast_ref::<Error<BoxedError>>() {
        return nested.outcome();
    }
    #[cfg(feature = "tonic")]
    for cause in resilix_http::causes(error) {
        // The channel keeps to the `grpc-timeout` that we set, and may be first to see it pass.
        if cause.is::<tonic::TimeoutExpired>() {
            return Verdict::Timeout.into();
        } else if cause.is::<tonic::ConnectError>() {
            return Outcome::new(Verdict::Transient).unsent();
        }
    }
    transport_outcome(error)
}

/// The future of a [`ClientService`](super::ClientService). Dropping it drops the attempts in
/// flight, which may have taken effect, and frees what they hold.
#[pin_project]
#[derive(Debug)]
#[must_use = "a request is not sent until its future is polled"]
pub struct ClientFuture<F, P> {
    #[pin]
    call: F,
    holds_body: bool,
    /// The pipeline, if it is a gRPC call.
    grpc: Option<P>,
}

impl<F, P> ClientFuture<F, P> {
    pub(super) fn new(call: F, holds_body: bool, grpc: Option<P>) -> Self {
        Self { call, holds_body, grpc }
    }
}

impl<F, H: Handle, B: Body> Future for ClientFuture<F, Pipeline<H>>
where
    F: Future<Output = Result<(Response<B>, Permit<H>), Error<BoxedError>>>,
{
    type Output = Result<Response<ResponseBody<B, H>>, Error<BoxedError>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        Poll::Ready(match ready!(this.call.poll(cx)) {
            Ok((response, permit)) => {
                let grpc = this.grpc.as_ref();
                let expiry = grpc.and_then(|p| permit.remaining().map(|left| (p, p.runtime().now() + left)));
                Ok(ResponseBody::holding(Role::Client, response, permit, expiry).map(|mut body| {
                    if !*this.holds_body {
                        body.release();
                    }
                    body
                }))
            }
            Err(error) if this.grpc.is_none() => Err(error),
            // A gRPC library would report an error of ours as `UNKNOWN`, but knows the transport's.
            Err(error) => match error.kind() {
                ErrorKind::Failed | ErrorKind::Exhausted if error.verdict() != Verdict::Timeout => Err(error),
                ErrorKind::Failed | ErrorKind::Exhausted => {
                    Ok(ResponseBody::failure(ErrorKind::AttemptTimeout, None, true))
                }
                kind => Ok(ResponseBody::failure(kind, error.retry_after(), true)),
            },
        })
    }
}
