//! Starting a call whose options are known only at run time.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project::pin_project;
use resilix_core::Error;
use resilix_core::call::parts::{Hedged, Idempotent, Single};
use resilix_core::pipeline::Handle;

use crate::Options;
use crate::options::Unstarted;

/// The future that [`Options::start`] gives, for pipeline handle `H`, operation `O`, its future
/// `Fut` and error `E`, classifier `C` and form of result `R`.
pub type Started<H, O, Fut, E, C, R> = Calling<
    <Unstarted<H, Single<O, Fut, Idempotent>, C, R> as IntoFuture>::IntoFuture,
    <Unstarted<H, Hedged<H, O, Fut>, C, R> as IntoFuture>::IntoFuture,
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
        let call = self.apply(call);
        Calling(if self.hedges() {
            State::Hedged(call.hedge().into_future())
        } else {
            State::Single(call.into_future())
        })
    }
}

/// A call, hedged or not. It yields once before it gives a refusal, so that a caller who tries
/// again at once cannot starve the tasks that hold the permits.
///
/// # Cancel safety
/// See [`CallFuture`](resilix_core::call::CallFuture).
#[pin_project]
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Calling<S, H, E>(#[pin] State<S, H, E>);

#[pin_project(project = Parts)]
#[derive(Debug)]
enum State<S, H, E> {
    Single(#[pin] S),
    Hedged(#[pin] H),
    Refused(Option<Error<E>>),
}

impl<S, H, T, E> Future for Calling<S, H, E>
where
    S: Future<Output = Result<T, Error<E>>>,
    H: Future<Output = Result<T, Error<E>>>,
{
    type Output = Result<T, Error<E>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.project().0;
        let result = match state.as_mut().project() {
            Parts::Single(call) => ready!(call.poll(cx)),
            Parts::Hedged(call) => ready!(call.poll(cx)),
            Parts::Refused(error) => return error.take().map_or(Poll::Pending, |error| Err(error).into()),
        };
        match result {
            Err(error) if error.kind().is_refusal() => {
                state.set(State::Refused(Some(error)));
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            result => Poll::Ready(result),
        }
    }
}
