//! Polls a streaming call: through the executor until its first item, and directly after that.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use pin_project::pin_project;

use super::watch::Watch;
use super::{FirstItem, StreamHandle};
use crate::Error;
use crate::call::fallback::Rescue;
use crate::call::flow::{Flow, Signal};
use crate::call::future::drive;
use crate::call::judge::{Amend, Classifier};
use crate::call::operation::{Operation, Side};
use crate::error::{Errors, Failure};
use crate::pipeline::Handle;
use crate::time::Timer;

/// The stream of a [streaming call](crate::pipeline::Pipeline::stream). Pin it to poll it.
///
/// It holds its permits until it ends or is dropped. The policies then learn how it ended, with the
/// time to its first item as its latency.
///
/// # Errors
/// A stream that fails gives one [`Error`] and ends. An `Ok` item that the classifier calls a
/// failure comes just before that error.
///
/// # Cancel safety
/// Dropping a `next()` loses no item. Dropping the stream frees all that it holds.
#[pin_project]
#[derive(Debug)]
#[must_use = "a stream does nothing until it is polled"]
pub struct CallStream<H: Handle, W, Tm> {
    /// Declared before `stage`, so that the upstream is dropped before its permit is given back.
    #[pin]
    flow: W,
    #[pin]
    timer: Tm,
    stage: Stage<H>,
}

#[derive(Debug)]
enum Stage<H: Handle> {
    Opening,
    Open(Watch<H>),
    /// The last item has been given, and the error comes next.
    Failed(Failure),
    Ended,
}

impl<H: Handle, W, Tm> CallStream<H, W, Tm> {
    pub(super) fn new(flow: W, timer: Tm) -> Self {
        Self { flow, timer, stage: Stage::Opening }
    }
}

impl<H: Handle> Stage<H> {
    /// Gives the stream's last result, and its failure then or at the next poll.
    #[cold]
    fn end<T, E, const N: usize>(
        &mut self,
        last: Result<Option<T>, E>,
        failure: Option<Failure>,
    ) -> Option<Result<T, Error<E, N>>> {
        *self = Self::Ended;
        let mut errors = Errors::new();
        match last {
            Ok(Some(item)) => {
                *self = failure.map_or(Self::Ended, Self::Failed);
                return Some(Ok(item));
            }
            Ok(None) => {}
            Err(error) => errors.push(error),
        }
        failure.map(|failure| Err(Error::new(failure, errors)))
    }
}

impl<H: Handle, O, T, E, C, A, X, F, Tm, const N: usize> Stream
    for CallStream<H, Flow<StreamHandle<H>, O, Option<T>, E, C, A, X, (), F, FirstItem, N>, Tm>
where
    O: Operation<StreamHandle<H>, Value = Option<T>, Error = E>,
    C: Classifier<Option<T>, E>,
    A: Amend<Option<T>, E>,
    X: Signal,
    F: Rescue<Option<T>, E, N>,
    Tm: Timer,
{
    type Item = Result<T, Error<E, N>>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let watch = match this.stage {
            Stage::Open(watch) => watch,
            Stage::Ended => return Poll::Ready(None),
            &mut Stage::Failed(failure) => return Poll::Ready(this.stage.end(Ok(None), Some(failure))),
            Stage::Opening => {
                let opened =
                    drive(this.flow.as_mut(), cx, |cx, until| this.timer.as_mut().poll_until(cx, until));
                let opened = ready!(opened);
                *this.stage = Stage::Ended;
                let (first, permit, failed) = opened?;
                if first.is_some() && permit.run.lane.is_some() {
                    *this.stage = Stage::Open(Watch::new(permit));
                    return Poll::Ready(first.map(Ok));
                }
                close(this.flow.held().0.held().0);
                let (failure, outcome) = (failed.map(|kind| permit.run.failure(kind)), permit.run.outcome);
                permit.settle(outcome);
                return Poll::Ready(this.stage.end(Ok(first), failure));
            }
        };

        let (attempts, cancel) = this.flow.held();
        let (mut op, classifier, amendments) = attempts.held();
        if cancel.has_fired(cx) {
            close(op);
            let failure = watch.cancel();
            return Poll::Ready(this.stage.end(Ok(None), Some(failure)));
        }
        // The upstream is asked even so: it may have ended in time, and the consumer come late.
        let out_of_time = watch.is_out_of_time();

        // The loser of a hedge has been dropped, and is always pending.
        let mut polled = op.as_mut().poll(Side::First, cx);
        if O::HEDGES && polled.is_pending() {
            polled = op.as_mut().poll(Side::Second, cx);
        }
        if let Poll::Ready(result) = polled {
            let mut outcome = classifier.classify(&result);
            amendments.amend(&result, watch.permit.run.attempts, &mut outcome, &mut watch.permit.true_costs);
            match result {
                Ok(Some(item)) if outcome.is_answer() => {
                    watch.item_came();
                    if !out_of_time {
                        return Poll::Ready(Some(Ok(item)));
                    }
                }
                last => {
                    close(op);
                    let failure = watch.end(outcome, last.is_ok());
                    return Poll::Ready(this.stage.end(last, failure));
                }
            }
        } else if !out_of_time {
            ready!(watch.poll_limits(this.timer, cx));
        }
        close(op);
        let failure = watch.time_out();
        Poll::Ready(this.stage.end(Ok(None), Some(failure)))
    }
}

/// Drops the upstream's stream.
fn close<H: Handle>(mut op: Pin<&mut impl Operation<H>>) {
    op.as_mut().stop(Side::First);
    op.stop(Side::Second);
}

impl<H: Handle, W, Tm> FusedStream for CallStream<H, W, Tm>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }
}
