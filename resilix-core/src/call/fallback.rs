use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project::pin_project;

use super::operation::poll_slot;
use crate::Error;

/// What runs when a call has failed.
pub trait Rescue<T, E, const N: usize> {
    const PRESENT: bool;

    fn start(self: Pin<&mut Self>, error: Error<E, N>);

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, Error<E, N>>>;
}

impl<T, E, const N: usize> Rescue<T, E, N> for () {
    const PRESENT: bool = false;

    fn start(self: Pin<&mut Self>, _: Error<E, N>) {}

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<T, Error<E, N>>> {
        Poll::Pending
    }
}

/// A call's fallback.
#[pin_project]
#[derive(Debug)]
pub struct Fallback<F, Fut> {
    #[pin]
    running: Option<Fut>,
    start: Option<F>,
}

impl<F, Fut> Fallback<F, Fut> {
    pub(super) fn new(start: F) -> Self {
        Self { running: None, start: Some(start) }
    }
}

impl<F, Fut, T, E, const N: usize> Rescue<T, E, N> for Fallback<F, Fut>
where
    F: FnOnce(Error<E, N>) -> Fut,
    Fut: Future<Output = Result<T, Error<E, N>>>,
{
    const PRESENT: bool = true;

    fn start(self: Pin<&mut Self>, error: Error<E, N>) {
        let mut this = self.project();
        this.running.set(this.start.take().map(|start| start(error)));
    }

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, Error<E, N>>> {
        poll_slot(self.project().running, cx)
    }
}
