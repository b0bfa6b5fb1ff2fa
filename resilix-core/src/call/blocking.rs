//! Calls from code that has no async runtime.

use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use std::sync::Arc;
use std::task::Wake;
use std::thread::{self, Thread};

use super::Attempt;
use super::flow::Advance;
use super::future::drive;
use super::operation::{Declare, Operation, Side};
use super::permit::Nothing;
use crate::pipeline::{Handle, Host};
use crate::time::{Clock, Instant, Runtime};

/// An operation that blocks its thread.
#[derive(Debug)]
pub struct Blocking<F> {
    op: F,
    attempt: Option<Attempt>,
}

impl<F> Blocking<F> {
    pub(crate) fn new(op: F) -> Self {
        Self { op, attempt: None }
    }
}

impl<F> Unpin for Blocking<F> {}

impl<H: Handle, F: FnMut(Attempt) -> Result<T, E>, T, E> Operation<H> for Blocking<F> {
    type Value = T;
    type Error = E;

    #[inline]
    fn start(mut self: Pin<&mut Self>, _: Side, attempt: Attempt) {
        self.attempt = Some(attempt);
    }

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: Side, _: &mut Context<'_>) -> Poll<Result<T, E>> {
        self.attempt.take().map_or(Poll::Pending, |attempt| Poll::Ready((self.op)(attempt)))
    }

    #[inline]
    fn stop(self: Pin<&mut Self>, _: Side) {}
}

impl<F> Declare for Blocking<F> {
    type Declared = Self;

    fn declare(self) -> Self {
        self
    }
}

/// An operation that needs no async runtime.
#[diagnostic::on_unimplemented(
    message = "this call is async",
    note = "`.await` it, or start it with `call_blocking` to `.wait()` for it"
)]
pub trait Synchronous {}

impl<F> Synchronous for Blocking<F> {}
impl Synchronous for Nothing {}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(crate) fn unparker() -> Waker {
    Arc::new(Unpark(thread::current())).into()
}

std::thread_local! {
    static UNPARKER: Waker = unparker();
}

/// Drives a call to its end, parking the thread while it waits.
#[inline]
pub(super) fn wait<W: Advance>(flow: W) -> W::Output {
    let mut flow = pin!(flow);
    // The thread's own waker is gone if this is a call from another thread-local's destructor.
    let output = UNPARKER.try_with(|waker| park_until_done(flow.as_mut(), waker));
    output.unwrap_or_else(|_| park_until_done(flow, &unparker()))
}

fn park_until_done<W: Advance>(mut flow: Pin<&mut W>, waker: &Waker) -> W::Output {
    let mut passed = Instant::ZERO;
    loop {
        let mut wake_at = None;
        let polled = drive(flow.as_mut(), &mut Context::from_waker(waker), |_, until| {
            wake_at = Some(until).filter(|&until| until > passed);
            if wake_at.is_some() { Poll::Pending } else { Poll::Ready(()) }
        });
        if let Poll::Ready(output) = polled {
            return output;
        }
        let clock = flow.as_mut().run().handle.host().runtime();
        match wake_at {
            Some(until) => clock.park_until(until, waker),
            None => thread::park(),
        }
        passed = clock.now();
    }
}
