//! Spans for calls and attempts.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project::pin_project;
use resilix_core::{Attempt, Error, ErrorKind, Report};
use tracing::field::Empty;
use tracing::instrument::Instrumented;
use tracing::{Instrument, Span};

use crate::TARGET;

/// A span for one attempt, named `resilix.attempt`. Make it inside the operation, as in
/// `|attempt| fetch().instrument(attempt_span(attempt))`.
pub fn attempt_span(attempt: Attempt) -> Span {
    tracing::info_span!(target: TARGET, "resilix.attempt", attempt = attempt.number())
}

/// Adds [`traced`](Self::traced) to a pipeline's calls.
pub trait Traced: IntoFuture<Output: CallOutput> + Sized {
    /// Runs the call in a span named `resilix.call`, which covers its waits and holds its events.
    /// Put it after the call's other options.
    ///
    /// `operation` is the span's `otel.name`. If the call fails, `error.type` is the code of the
    /// error's kind and `otel.status_code` is `ERROR`.
    fn traced(self, operation: &str) -> TracedFuture<Self::IntoFuture> {
        let span = tracing::info_span!(
            target: TARGET, "resilix.call", otel.name = operation, otel.status_code = Empty, "error.type" = Empty
        );
        TracedFuture(self.into_future().instrument(span))
    }
}

impl<C: IntoFuture<Output: CallOutput>> Traced for C {}

/// What a call gives: a result or a report.
pub trait CallOutput {
    /// What ended the call, if it failed.
    fn failure(&self) -> Option<ErrorKind>;
}

impl<T, E, const N: usize> CallOutput for Result<T, Error<E, N>> {
    fn failure(&self) -> Option<ErrorKind> {
        self.as_ref().err().map(Error::kind)
    }
}

impl<T, E, const N: usize> CallOutput for Report<T, E, N> {
    fn failure(&self) -> Option<ErrorKind> {
        self.result.failure()
    }
}

/// The future of [`Traced::traced`]. Dropping it drops the call, inside the span.
#[pin_project]
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct TracedFuture<F>(#[pin] Instrumented<F>);

impl<F: Future<Output: CallOutput>> Future for TracedFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut call = self.project().0;
        let output = ready!(call.as_mut().poll(cx));
        if let Some(kind) = output.failure() {
            call.span().record("otel.status_code", "ERROR").record("error.type", kind.code());
        }
        Poll::Ready(output)
    }
}
