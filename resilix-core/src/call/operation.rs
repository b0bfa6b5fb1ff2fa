//! The user's operation, with room for the attempts that are running.

use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use pin_project::pin_project;

use super::run::{Now, Run, Twin};
use super::{Attempt, Halt, Setback};
use crate::pipeline::Handle;
use crate::time::Span;

/// Starts attempts. Every `FnMut(Attempt) -> impl IntoFuture` is one; implement it by hand only where
/// the call's future must have a name, as in a tower service.
pub trait Op {
    /// One attempt, whose output is a `Result`.
    type Future: Future;

    /// Starts an attempt.
    fn start(&mut self, attempt: Attempt) -> Self::Future;
}

impl<F: FnMut(Attempt) -> Fut, Fut: IntoFuture> Op for F {
    type Future = Fut::IntoFuture;

    #[inline]
    fn start(&mut self, attempt: Attempt) -> Self::Future {
        self(attempt).into_future()
    }
}

/// Which of a hedged call's two attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    First,
    Second,
}

/// What the executor needs of an operation.
///
/// Implementors name their futures as type parameters and not through this trait, which is what
/// lets the compiler prove a borrowing call `Send`.
pub trait Operation<H: Handle> {
    type Value;
    type Error;

    const HEDGES: bool = false;

    #[inline(always)]
    fn admit(run: &mut Run<H>, waker: &Waker, now: &mut Now) -> Result<(), Halt> {
        run.poll_admit(Some(waker), now)
    }

    fn start(self: Pin<&mut Self>, side: Side, attempt: Attempt);

    fn poll(self: Pin<&mut Self>, side: Side, cx: &mut Context<'_>)
    -> Poll<Result<Self::Value, Self::Error>>;

    /// Comes after each poll, and may move the attempt's limit.
    #[inline(always)]
    fn polled(self: Pin<&mut Self>, _: &mut Run<H>, _: &mut Now) {}

    /// Drops the attempt.
    fn stop(self: Pin<&mut Self>, side: Side);

    #[inline]
    fn twin(self: Pin<&mut Self>) -> Option<&mut Twin<H>> {
        None
    }

    #[inline]
    fn recovery(self: Pin<&mut Self>) -> Option<Pin<&mut dyn Recover<Self::Value, Self::Error>>> {
        None
    }
}

/// The step between attempts.
pub trait Recover<T, E> {
    /// Gives the step's time limit.
    fn begin(self: Pin<&mut Self>, setback: Setback<T, E>) -> Span;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), E>>;

    /// Drops the step, and gives back what it was lent.
    fn end(self: Pin<&mut Self>) -> Option<Setback<T, E>>;
}

/// An operation that can be declared idempotent.
pub trait Declare {
    type Declared;

    fn declare(self) -> Self::Declared;
}

/// An operation that can be hedged.
#[diagnostic::on_unimplemented(
    message = "this call cannot be hedged",
    label = "a hedge sends the call twice",
    note = "if that is safe, put `.idempotent()` before `.hedge()`",
    note = "`call_with`, `call_blocking` and `permit` cannot hedge"
)]
pub trait Hedgeable<H> {
    type Hedged;

    fn hedged(self, handle: H) -> Self::Hedged;
}

/// The call has not been declared idempotent.
#[derive(Debug)]
pub struct Undeclared;

/// The call has been declared idempotent.
#[derive(Debug)]
pub struct Idempotent;

/// An operation that runs one attempt at a time.
#[pin_project]
#[derive(Debug)]
pub struct Single<F, Fut, D = Undeclared> {
    #[pin]
    running: Option<Fut>,
    op: F,
    declared: PhantomData<D>,
}

impl<F, Fut, D> Single<F, Fut, D> {
    #[inline]
    pub(crate) fn new(op: F) -> Self {
        Self { running: None, op, declared: PhantomData }
    }
}

#[inline]
pub(super) fn poll_slot<Fut: Future>(slot: Pin<&mut Option<Fut>>, cx: &mut Context<'_>) -> Poll<Fut::Output> {
    slot.as_pin_mut().map_or(Poll::Pending, |future| future.poll(cx))
}

impl<H: Handle, F: Op<Future = Fut>, Fut: Future<Output = Result<T, E>>, T, E, D> Operation<H>
    for Single<F, Fut, D>
{
    type Value = T;
    type Error = E;

    #[inline]
    fn start(self: Pin<&mut Self>, _: Side, attempt: Attempt) {
        let mut this = self.project();
        this.running.set(Some(this.op.start(attempt)));
    }

    #[inline]
    fn poll(self: Pin<&mut Self>, _: Side, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        poll_slot(self.project().running, cx)
    }

    #[inline]
    fn stop(self: Pin<&mut Self>, _: Side) {
        self.project().running.set(None);
    }
}

impl<F, Fut, D> Declare for Single<F, Fut, D> {
    type Declared = Single<F, Fut, Idempotent>;

    #[inline]
    fn declare(self) -> Self::Declared {
        Single::new(self.op)
    }
}

#[diagnostic::do_not_recommend]
impl<H: Handle, F, Fut> Hedgeable<H> for Single<F, Fut, Idempotent> {
    type Hedged = Hedged<H, F, Fut>;

    fn hedged(self, handle: H) -> Self::Hedged {
        Hedged { first: None, second: None, op: self.op, twin: Twin::new(handle) }
    }
}

/// An operation that may run two attempts at once.
#[pin_project]
#[derive(Debug)]
pub struct Hedged<H: Handle, F, Fut> {
    #[pin]
    first: Option<Fut>,
    #[pin]
    second: Option<Fut>,
    op: F,
    twin: Twin<H>,
}

impl<H: Handle, F, Fut> Hedged<H, F, Fut> {
    fn side(self: Pin<&mut Self>, side: Side) -> (&mut F, Pin<&mut Option<Fut>>) {
        let this = self.project();
        (this.op, if side == Side::First { this.first } else { this.second })
    }
}

impl<H: Handle, F: Op<Future = Fut>, Fut: Future<Output = Result<T, E>>, T, E> Operation<H>
    for Hedged<H, F, Fut>
{
    type Value = T;
    type Error = E;

    const HEDGES: bool = true;

    fn start(self: Pin<&mut Self>, side: Side, attempt: Attempt) {
        let (op, mut slot) = self.side(side);
        slot.set(Some(op.start(attempt)));
    }

    fn poll(self: Pin<&mut Self>, side: Side, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        poll_slot(self.side(side).1, cx)
    }

    fn stop(self: Pin<&mut Self>, side: Side) {
        self.side(side).1.set(None);
    }

    fn twin(self: Pin<&mut Self>) -> Option<&mut Twin<H>> {
        Some(self.project().twin)
    }
}
