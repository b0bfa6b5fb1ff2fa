//! Starting a call whose options are known only at run time.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::Either;
use pin_project::pin_project;
use resilix_core::Error;
use resilix_core::call::parts::{Hedged, Idempotent, Single};
use resilix_core::pipeline::Handle;

use crate::Options;
use crate::options::Unstarted;

/// The future that [`Options::start`] gives, for pipeline handle `H`, operation `O`, its future
/// `Fut` and error `E`, classifier `C` and form of result `R`.
pub type Started<H, O, Fut, E, C, R> = Yielding<
    Either<
        <Unstarted<H, Single<O, Fut, Idempotent>, C, R> as IntoFuture>::IntoFuture,
        <Unstarted<H, Hedged<H, O, Fut>, C, R> as IntoFuture>::IntoFuture,
    >,
    E,
>;

impl Options {
    /// For integrations: starts `call` with these options.
    #[inline]
    pub fn start<H: Handle, O, Fut, E, C, R>(
        &self,
        call: Unstarted<H, Single<O, Fut>, C, R>,
    ) -> Started<H, O, Fut, E, C, R>
    where
        Unstarted<H, Single<O, Fut, Idempotent>, C, R>: IntoFuture,
        Unstarted<H, Hedged<H, O, Fut>, C, R>: IntoFuture,
    {
        let call = self.apply(call.idempotent());
        Yielding::new(if self.hedges() {
            Either::Right(call.hedge().into_future())
        } else {
            Either::Left(call.into_future())
        })
    }
}

/// A call that yields once before it gives a refusal, so that a caller who tries again at once
/// cannot starve the tasks that hold the permits.
///
/// # Cancel safety
/// See [`CallFuture`](resilix_core::call::CallFuture).
#[pin_project]
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Yielding<F, E> {
    #[pin]
    call: F,
    refusal: Option<Error<E>>,
}

impl<F, E> Yielding<F, E> {
    /// Wraps a call's future.
    #[inline]
    pub fn new(call: F) -> Self {
        Self { call, refusal: None }
    }
}

impl<F: Future<Output = Result<T, Error<E>>>, T, E> Future for Yielding<F, E> {
    type Output = Result<T, Error<E>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Some(refusal) = this.refusal.take() {
            return Poll::Ready(Err(refusal));
        }
        match this.call.poll(cx) {
            Poll::Ready(Err(error)) if error.kind().is_refusal() => {
                *this.refusal = Some(error);
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            polled => polled,
        }
    }
}
