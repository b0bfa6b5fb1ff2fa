//! What makes a stream look like a call until its first item.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::Stream;
use pin_project::pin_project;

use crate::call::front::Ended;
use crate::call::permit::Holding;
use crate::call::run::{Now, Run};
use crate::call::shape::Shape;
use crate::call::{Attempt, Op, Permit};
use crate::pipeline::{Handle, Limits};
use crate::policy::TrueCosts;
use crate::time::Span;
use crate::{Error, ErrorKind};

/// A pipeline, under the time limits of one stream.
#[derive(Clone, Debug)]
pub struct StreamHandle<H> {
    pipeline: H,
    /// Each is `NEVER` unless the caller set it.
    pub(super) idle: Span,
    pub(super) total: Span,
}

fn set_or(limit: Span, default: Span) -> Span {
    if limit == Span::NEVER { default } else { limit }
}

impl<H: Handle> StreamHandle<H> {
    pub(super) fn new(pipeline: H) -> Self {
        Self { pipeline, idle: Span::NEVER, total: Span::NEVER }
    }

    pub(super) fn idle_limit(&self) -> Span {
        set_or(self.idle, self.call_limits().attempt_timeout)
    }
}

impl<H: Handle> Handle for StreamHandle<H> {
    type Host = H::Host;

    #[inline(always)]
    fn host(&self) -> &H::Host {
        self.pipeline.host()
    }

    fn call_limits(&self) -> Limits {
        let mut limits = self.pipeline.call_limits();
        limits.attempt_timeout = set_or(limits.attempt_timeout, self.idle).min(limits.timeout);
        limits.timeout = set_or(self.total, limits.timeout);
        limits
    }
}

/// An operation that opens a stream.
#[derive(Debug)]
pub struct Open<F>(pub(super) F);

impl<F: FnMut(Attempt) -> Fut, Fut, S, T, E> Op for Open<F>
where
    Fut: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
{
    type Future = NextItem<Fut, S>;

    fn start(&mut self, attempt: Attempt) -> Self::Future {
        NextItem(Stage::Opening((self.0)(attempt)))
    }
}

/// One attempt of a streaming call. After giving an item it can be polled for the next, so the
/// stream never moves and need not be `Unpin`.
#[pin_project]
#[derive(Debug)]
pub struct NextItem<Fut, S>(#[pin] Stage<Fut, S>);

#[pin_project(project = StagePin)]
#[derive(Debug)]
enum Stage<Fut, S> {
    Opening(#[pin] Fut),
    Open(#[pin] S),
}

impl<Fut, S, T, E> Future for NextItem<Fut, S>
where
    Fut: Future<Output = Result<S, E>>,
    S: Stream<Item = Result<T, E>>,
{
    type Output = Result<Option<T>, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut stage = self.project().0;
        loop {
            match stage.as_mut().project() {
                StagePin::Open(stream) => return stream.poll_next(cx).map(Option::transpose),
                StagePin::Opening(opening) => {
                    let stream = ready!(opening.poll(cx))?;
                    stage.set(Stage::Open(stream));
                }
            }
        }
    }
}

/// As [`Holding`], with why the call failed if its value is one that the classifier calls a failure.
#[derive(Debug)]
pub struct FirstItem(Holding);

impl FirstItem {
    pub(super) fn new() -> Self {
        Self(Holding(TrueCosts::UNKNOWN))
    }
}

impl<H: Handle, T, E, const N: usize> Shape<H, T, E, N> for FirstItem {
    type Output = Result<(T, Permit<H>, Option<ErrorKind>), Error<E, N>>;

    const HOLDS: bool = true;

    fn held_costs(&mut self) -> Option<&mut TrueCosts> {
        Some(&mut self.0.0)
    }

    fn shape(&mut self, ended: Ended<T, E, N>, run: &mut Run<H>, now: &mut Now) -> Self::Output {
        let failure = ended.failure;
        self.0.shape(ended, run, now).map(|(item, permit)| (item, permit, failure))
    }
}
