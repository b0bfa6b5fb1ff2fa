use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project::pin_project;

use super::Progress;
use super::flow::Advance;
use super::run::Now;
use crate::time::{Instant, Timer};

/// The future of a [`Call`](super::Call). It is `Send` if the operation and its options are.
///
/// # Cancel safety
/// Dropping it at any point drops the attempts in flight and frees their permits and any place in
/// the queue. An attempt that was sent keeps its rate tokens spent, and may have taken effect.
#[pin_project]
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct CallFuture<W, Tm> {
    #[pin]
    flow: W,
    #[pin]
    timer: Tm,
}

impl<W, Tm> CallFuture<W, Tm> {
    #[inline]
    pub(super) fn new(flow: W, timer: Tm) -> Self {
        Self { flow, timer }
    }
}

impl<W: Advance, Tm: Timer> Future for CallFuture<W, Tm> {
    type Output = W::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<W::Output> {
        let mut this = self.project();
        drive(this.flow, cx, |cx, until| this.timer.as_mut().poll_until(cx, until))
    }
}

/// Advances a call until it ends or has to wait. One timer serves every limit, and is set only then.
#[inline]
pub(super) fn drive<W: Advance>(
    mut flow: Pin<&mut W>,
    cx: &mut Context<'_>,
    mut wait_until: impl FnMut(&mut Context<'_>, Instant) -> Poll<()>,
) -> Poll<W::Output> {
    let mut now = Now::new();
    loop {
        match flow.as_mut().advance(cx, &mut now) {
            Progress::Done(output) => return Poll::Ready(output),
            Progress::Wait(Instant::NEVER) => return Poll::Pending,
            Progress::Wait(until) if until <= now.passed => {}
            Progress::Wait(until) => {
                ready!(wait_until(cx, until));
                now.passed = until;
            }
        }
        now.expire();
    }
}
