//! Lending `&mut` state to one attempt after another, and to the step that runs beside each:
//! a recovery, or the use of a connection.
//!
//! This is what an `async` block does, written out: the block's future would have no name, and
//! `IntoFuture` needs one. Safe code cannot keep both a `&mut S` and a future that borrows it
//! without a heap, hence the `unsafe`. It rests on two rules:
//!
//! 1. A borrower is always dropped, in its pinned slot, before the next loan is made.
//! 2. The closures are checked against *every* lifetime (the `AsyncFnMut` bounds on the
//!    constructors), so neither they nor their results can keep a loan beyond their future.

#![allow(unsafe_code, reason = "see the module's documentation")]

#[cfg(doctest)]
mod escapes;
mod session;

use core::cell::UnsafeCell;
use core::marker::{PhantomData, PhantomPinned};
use core::pin::Pin;
use core::ptr::NonNull;
use core::task::{Context, Poll};

use pin_project::pin_project;
pub use session::Session;

use super::Attempt;
use super::operation::{Declare, Operation, Recover, Side, poll_slot};
use crate::Verdict;
use crate::pipeline::Handle;
use crate::time::Span;

/// The failure that a recovery step is to recover from.
#[derive(Debug)]
pub struct Setback<T, E> {
    pub(super) attempt: u32,
    pub(super) verdict: Verdict,
    pub(super) result: Option<Result<T, E>>,
}

impl<T, E> Setback<T, E> {
    /// The number of the attempt that failed.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The verdict on it.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// What it returned, or `None` if a time limit or a cancellation cut it short.
    pub fn result(&self) -> Option<&Result<T, E>> {
        self.result.as_ref()
    }
}

/// A `&'s mut S` that does not count as in use while a borrower has it.
#[derive(Debug)]
struct Loan<'s, S: ?Sized>(NonNull<S>, PhantomData<&'s mut S>);

// SAFETY: it is a `&mut S`, which is `Send` on these terms.
unsafe impl<S: ?Sized + Send> Send for Loan<'_, S> {}
// SAFETY: a shared reference to it gives no access to the state.
unsafe impl<S: ?Sized> Sync for Loan<'_, S> {}

/// An operation whose attempts borrow `&mut S`.
#[pin_project]
#[derive(Debug)]
pub struct Lent<'s, S: ?Sized, F, Fut, R = ()> {
    #[pin]
    running: Option<Fut>,
    #[pin]
    beside: R,
    op: F,
    state: Loan<'s, S>,
}

impl<'s, S: ?Sized, F, Fut> Lent<'s, S, F, Fut> {
    pub(crate) fn new<T, E>(state: &'s mut S, op: F) -> Self
    where
        F: AsyncFnMut(&mut S, Attempt) -> Result<T, E>,
    {
        Self { running: None, beside: (), op, state: Loan(NonNull::from(state), PhantomData) }
    }

    pub(super) fn recovering<G, GFut, T, E>(
        self,
        limit: Span,
        step: G,
    ) -> Lent<'s, S, F, Fut, Recovery<G, GFut, T, E>>
    where
        G: AsyncFnMut(&mut S, &Setback<T, E>) -> Result<(), E>,
    {
        let setback = Aliased { value: UnsafeCell::new(None), _pinned: PhantomPinned };
        let beside = Recovery { running: None, setback, step, limit };
        Lent { running: None, beside, op: self.op, state: self.state }
    }
}

impl<'s, S: ?Sized, F, Fut, R: Borrower> Lent<'s, S, F, Fut, R> {
    fn end_loan(self: Pin<&mut Self>) {
        let mut this = self.project();
        this.running.set(None);
        this.beside.stop();
    }

    /// Ends any loan, and makes a new one. Its borrower must go in one of this struct's slots.
    fn lend(mut self: Pin<&mut Self>) -> &'s mut S {
        self.as_mut().end_loan();
        // SAFETY: the state is ours for `'s`, and by the module's rules every earlier loan ended
        // with the futures dropped just above.
        unsafe { self.project().state.0.as_mut() }
    }

    fn start_attempt(mut self: Pin<&mut Self>, attempt: Attempt)
    where
        F: FnMut(&'s mut S, Attempt) -> Fut,
    {
        let state = self.as_mut().lend();
        let mut this = self.project();
        this.running.set(Some((this.op)(state, attempt)));
    }
}

/// Something beside the attempt that may hold the loan.
pub trait Borrower {
    fn stop(self: Pin<&mut Self>);
}

impl Borrower for () {
    fn stop(self: Pin<&mut Self>) {}
}

macro_rules! attempts_borrow_the_state {
    () => {
        type Value = T;
        type Error = E;

        fn start(self: Pin<&mut Self>, _: Side, attempt: Attempt) {
            self.start_attempt(attempt);
        }

        fn poll(self: Pin<&mut Self>, _: Side, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
            poll_slot(self.project().running, cx)
        }

        fn stop(self: Pin<&mut Self>, _: Side) {
            self.end_loan();
        }
    };
}

impl<'s, H: Handle, S: ?Sized, F, Fut, T, E> Operation<H> for Lent<'s, S, F, Fut>
where
    F: FnMut(&'s mut S, Attempt) -> Fut,
    Fut: Future<Output = Result<T, E>>,
{
    attempts_borrow_the_state!();
}

impl<'s, H: Handle, S: ?Sized, F, Fut, G, GFut, T: 's, E: 's> Operation<H>
    for Lent<'s, S, F, Fut, Recovery<G, GFut, T, E>>
where
    F: FnMut(&'s mut S, Attempt) -> Fut,
    Fut: Future<Output = Result<T, E>>,
    G: FnMut(&'s mut S, &'s Setback<T, E>) -> GFut,
    GFut: Future<Output = Result<(), E>>,
{
    attempts_borrow_the_state!();

    fn recovery(self: Pin<&mut Self>) -> Option<Pin<&mut dyn Recover<T, E>>> {
        Some(self)
    }
}

impl<S: ?Sized, F, Fut, R> Declare for Lent<'_, S, F, Fut, R> {
    type Declared = Self;

    fn declare(self) -> Self {
        self
    }
}

/// A value that a neighbouring future borrows. Being pinned and in a cell, it is not claimed
/// afresh each time its owner is reached through `&mut`.
#[derive(Debug)]
struct Aliased<T> {
    value: UnsafeCell<T>,
    _pinned: PhantomPinned,
}

/// The step that runs between a [`Lent`] operation's attempts.
#[pin_project]
#[derive(Debug)]
pub struct Recovery<G, GFut, T, E> {
    /// Declared before `setback`, so that it is dropped first.
    #[pin]
    running: Option<GFut>,
    #[pin]
    setback: Aliased<Option<Setback<T, E>>>,
    step: G,
    limit: Span,
}

impl<G, GFut, T, E> Borrower for Recovery<G, GFut, T, E> {
    fn stop(self: Pin<&mut Self>) {
        self.project().running.set(None);
    }
}

impl<'s, S: ?Sized, F, Fut, G, GFut, T: 's, E: 's> Recover<T, E>
    for Lent<'s, S, F, Fut, Recovery<G, GFut, T, E>>
where
    G: FnMut(&'s mut S, &'s Setback<T, E>) -> GFut,
    GFut: Future<Output = Result<(), E>>,
{
    fn begin(mut self: Pin<&mut Self>, setback: Setback<T, E>) -> Span {
        let state = self.as_mut().lend();
        let mut recovery = self.project().beside.project();
        // SAFETY: `lend` dropped the only future that borrows the cell. The cell is pinned, and is
        // next touched after the new future is dropped: here, in `end`, or in field order.
        let setback = unsafe { &mut *recovery.setback.value.get() }.insert(setback);
        recovery.running.set(Some((recovery.step)(state, setback)));
        *recovery.limit
    }

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), E>> {
        poll_slot(self.project().beside.project().running, cx)
    }

    fn end(self: Pin<&mut Self>) -> Option<Setback<T, E>> {
        let mut recovery = self.project().beside.project();
        recovery.running.set(None);
        // SAFETY: the only future that borrows the cell was dropped just above.
        unsafe { &mut *recovery.setback.value.get() }.take()
    }
}
