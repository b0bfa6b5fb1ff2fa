//! A body that holds its request's permit.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http_body::{Body, Frame, SizeHint};
use pin_project::pin_project;
use resilix_core::call::Permit;
use resilix_core::pipeline::Handle;
use resilix_core::{Outcome, Verdict};

use crate::{Role, grpc};

/// A response's body that holds a permit until it ends or is dropped.
///
/// The attempt counts as the response's head said, however slowly the body is read and even if it
/// is dropped, unless the body fails or its gRPC trailers say otherwise.
#[pin_project]
#[derive(Debug)]
pub struct HeldBody<B, H: Handle> {
    #[pin]
    body: B,
    held: Held<H>,
    role: Role,
}

#[derive(Debug)]
struct Held<H: Handle> {
    permit: Option<Permit<H>>,
    by_head: Outcome,
}

impl<H: Handle> Held<H> {
    fn settle(&mut self, outcome: Option<Outcome>) {
        if let Some(permit) = self.permit.take() {
            permit.settle(outcome.unwrap_or(self.by_head));
        }
    }
}

impl<H: Handle> Drop for Held<H> {
    fn drop(&mut self) {
        self.settle(None);
    }
}

impl<B: Body, H: Handle> HeldBody<B, H> {
    /// Makes `body`, of the response with this `head`, hold `permit`.
    pub fn new(role: Role, head: &http::response::Parts, body: B, permit: Permit<H>) -> Self {
        let mut held = Held { permit: Some(permit), by_head: role.outcome(head.status, &head.headers) };
        if body.is_end_stream() {
            held.settle(None);
        }
        Self { body, held, role }
    }

    /// Gives the permit back now. The attempt counts as the head said.
    pub fn release(&mut self) {
        self.held.settle(None);
    }

    /// Gives the permit back now, for a body that is being cut short. The attempt counts for nothing.
    pub fn abandon(self: Pin<&mut Self>) {
        self.project().held.settle(Some(Verdict::Abandoned.into()));
    }
}

impl<B: Body, H: Handle> Body for HeldBody<B, H> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let mut this = self.project();
        let next = ready!(this.body.as_mut().poll_frame(cx));
        match next.as_ref().map(|frame| frame.as_ref().map(Frame::trailers_ref)) {
            Some(Ok(None)) if !this.body.is_end_stream() => {}
            Some(Ok(None)) | None => this.held.settle(None),
            Some(Ok(Some(trailers))) => {
                // Whoever opened the stream chose how long it could last.
                let outcome = grpc::outcome(*this.role, trailers);
                let expired = outcome.is_some_and(|outcome| outcome.verdict() == Verdict::Timeout);
                this.held.settle(if expired { Some(Verdict::Abandoned.into()) } else { outcome });
            }
            Some(Err(_)) => this.held.settle(Some(Verdict::Transient.into())),
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
