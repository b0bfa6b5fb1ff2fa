//! The body of a response that has been through an HTTP layer.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Response;
use http_body::{Body, Frame, SizeHint};
use pin_project::pin_project;
use resilix_core::ErrorKind;
use resilix_core::call::Permit;
use resilix_core::pipeline::{Handle, Host, Pipeline};
use resilix_core::time::{Instant, Runtime, Timer};
use resilix_http::{HeldBody, Role, failure_response, grpc};

type TimerOf<H> = <<<H as Handle>::Host as Host>::Runtime as Runtime>::Timer;

/// The inner service's body `B` with the request's permit, or the empty body of a response that the
/// layer made. A gRPC stream that outlives its deadline ends with `DEADLINE_EXCEEDED`.
#[pin_project]
pub struct ResponseBody<B, H: Handle> {
    #[pin]
    body: Option<HeldBody<B, H>>,
    #[pin]
    timer: Option<TimerOf<H>>,
    expires: Instant,
}

impl<B: Body, H: Handle> ResponseBody<B, H> {
    /// `expiry` is when a gRPC stream ends, on that pipeline's clock.
    pub(crate) fn holding(
        role: Role,
        response: Response<B>,
        permit: Permit<H>,
        expiry: Option<(&Pipeline<H>, Instant)>,
    ) -> Response<Self> {
        let (head, body) = response.into_parts();
        let timer = expiry.map(|(pipeline, _)| pipeline.runtime().timer());
        let expires = expiry.map_or(Instant::NEVER, |(_, expires)| expires);
        let body = Some(HeldBody::new(role, &head, body, permit));
        Response::from_parts(head, Self { body, timer, expires })
    }

    /// Gives the permit back before the body is read.
    pub(crate) fn release(&mut self) {
        self.body.iter_mut().for_each(HeldBody::release);
    }

    pub(crate) fn failure(kind: ErrorKind, retry_after: Option<Duration>, is_grpc: bool) -> Response<Self> {
        failure_response(kind, retry_after, is_grpc).map(|()| Self::default())
    }
}

impl<B, H: Handle> Default for ResponseBody<B, H> {
    /// An empty body.
    fn default() -> Self {
        Self { body: None, timer: None, expires: Instant::NEVER }
    }
}

impl<B: Body, H: Handle> Body for ResponseBody<B, H> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let mut this = self.project();
        let Some(mut body) = this.body.as_mut().as_pin_mut() else { return Poll::Ready(None) };
        let next = body.as_mut().poll_frame(cx);
        let Some(timer) = this.timer.as_mut().as_pin_mut() else { return next };
        match &next {
            Poll::Ready(Some(Ok(frame))) if frame.is_data() => {}
            Poll::Pending => {}
            Poll::Ready(_) => {
                this.timer.set(None);
                return next;
            }
        }
        // Asked after data too, since a stream that is always ready would never end otherwise.
        if timer.poll_until(cx, *this.expires).is_pending() {
            return next;
        }
        body.abandon();
        this.body.set(None);
        Poll::Ready(Some(Ok(Frame::trailers(grpc::deadline_trailers()))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl<B, H: Handle> std::fmt::Debug for ResponseBody<B, H> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
