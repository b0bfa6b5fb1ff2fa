//! Polls a call's attempts, keeps their results, and leaves every decision to its [`Run`].

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project::pin_project;

use super::front::Ended;
use super::judge::{Amend, Classifier};
use super::operation::{Operation, Side};
use super::run::{Now, Run};
use super::{Halt, Progress, Setback};
use crate::error::Errors;
use crate::pipeline::Handle;
use crate::policy::TrueCosts;
use crate::time::{Instant, Span};
use crate::{Error, ErrorKind, EventKind, Outcome, Verdict};

/// How an attempt ended, short of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    Returned,
    TimedOut,
    Cancelled,
}

/// A recovery step that is running.
#[derive(Clone, Copy, Debug)]
struct Recovering {
    limit: Instant,
    /// How the call ends afterwards, unless it is to be retried.
    then: Result<(), ErrorKind>,
}

#[pin_project(project = Parts)]
#[derive(Debug)]
pub(super) struct Attempts<H: Handle, O, T, E, C, A, const N: usize> {
    /// Declared before `run`, so that an attempt is dropped before its permit is given back.
    #[pin]
    op: O,
    run: Run<H>,
    classifier: C,
    amendments: A,
    /// An `Ok` that was classed as a failure, to be returned if no other attempt is sent.
    value: Option<T>,
    errors: Errors<E, N>,
    recovering: Option<Recovering>,
}

impl<H: Handle, O, T, E, C, A, const N: usize> Attempts<H, O, T, E, C, A, N> {
    #[inline]
    pub(super) fn new(op: O, run: Run<H>, classifier: C, amendments: A) -> Self {
        Self { op, run, classifier, amendments, value: None, errors: Errors::new(), recovering: None }
    }

    #[inline]
    pub(super) fn run(self: Pin<&mut Self>) -> &mut Run<H> {
        self.project().run
    }

    /// The held attempt, and what judges its further results.
    #[inline]
    pub(super) fn held(self: Pin<&mut Self>) -> (Pin<&mut O>, &mut C, &mut A) {
        let this = self.project();
        (this.op, this.classifier, this.amendments)
    }
}

impl<H: Handle, O, T, E, C, A, const N: usize> Attempts<H, O, T, E, C, A, N>
where
    O: Operation<H, Value = T, Error = E>,
    C: Classifier<T, E>,
    A: Amend<T, E>,
{
    const SIDES: &'static [Side] = if O::HEDGES { &[Side::First, Side::Second] } else { &[Side::First] };

    /// Gives the answer, or the kind to `fail` with.
    ///
    /// With `hold`, the attempt that gives an `Ok` answer keeps its permit, in the run.
    #[inline(always)]
    pub(super) fn advance(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        cancelled: bool,
        mut hold: Option<&mut TrueCosts>,
        now: &mut Now,
    ) -> Progress<Result<T, ErrorKind>> {
        let mut this = self.project();
        let halt = 'halted: {
            if this.op.as_mut().recovery().is_some()
                && let Some(recovering) = *this.recovering
            {
                break 'halted this.poll_recovery(recovering, cx, now);
            }
            if this.next_limit().is_none() {
                if cancelled {
                    break 'halted Progress::Done(ErrorKind::Cancelled);
                }
                if let Err(halt) = O::admit(this.run, cx.waker(), now) {
                    break 'halted halt;
                }
                *this.value = None;
                if let Some(twin) = this.op.as_mut().twin() {
                    this.run.schedule_hedge(twin, now);
                }
                this.op.as_mut().start(Side::First, this.run.attempt());
            }

            let mut stop = Stop::Returned;
            for &side in Self::SIDES {
                if this.limit(side).is_none() {
                    continue;
                }
                // The attempt comes first: a result that is ready is never thrown away.
                let polled = this.op.as_mut().poll(side, cx);
                now.expire();
                this.op.as_mut().polled(this.run, now);
                if let Poll::Ready(result) = polled {
                    let answered = this.judge(side, &result, hold.as_deref_mut(), now);
                    match result {
                        Ok(value) if answered => return Progress::Done(Ok(value)),
                        result => *this.value = result.map_err(|error| this.errors.push(error)).ok(),
                    }
                    if answered {
                        break 'halted Progress::Done(ErrorKind::Failed);
                    }
                    stop = Stop::Returned;
                } else if let Some(limit) = this.limit(side).filter(|&limit| cancelled || now.passed >= limit)
                {
                    stop = if now.passed >= limit { Stop::TimedOut } else { Stop::Cancelled };
                    this.interrupt(side, stop, now);
                }
            }
            match this.next_limit() {
                Some(limit) => return Progress::Wait(this.wait_or_hedge(limit, now)),
                None => this.round_failed(stop, cancelled, now),
            }
        };
        match halt {
            Progress::Done(kind) => Progress::Done(Err(kind)),
            Progress::Wait(until) => Progress::Wait(until),
        }
    }

    /// Ends the call while no attempt is running.
    #[inline(always)]
    pub(super) fn fail(self: Pin<&mut Self>, kind: ErrorKind) -> Ended<T, E, N> {
        self.project().fail(kind)
    }
}

impl<H: Handle, O, T, E, C, A, const N: usize> Parts<'_, H, O, T, E, C, A, N>
where
    O: Operation<H, Value = T, Error = E>,
    C: Classifier<T, E>,
    A: Amend<T, E>,
{
    /// Has the run work on one side's attempt. It knows of only one, so the hedge changes places.
    #[inline(always)]
    fn on_side<R>(&mut self, side: Side, work: impl FnOnce(&mut Run<H>) -> R) -> R {
        match self.op.as_mut().twin().filter(|_| side == Side::Second) {
            Some(twin) => self.run.as_twin(twin, work),
            None => work(self.run),
        }
    }

    #[inline]
    fn limit(&mut self, side: Side) -> Option<Instant> {
        let lane = if side == Side::First { &self.run.lane } else { &self.op.as_mut().twin()?.lane };
        lane.as_ref().map(|lane| lane.limit)
    }

    /// The earliest limit of an attempt in flight. A hedge's can be the earlier, if the settings changed.
    #[inline]
    fn next_limit(&mut self) -> Option<Instant> {
        match (self.limit(Side::First), self.limit(Side::Second)) {
            (Some(first), Some(second)) => Some(first.min(second)),
            (first, second) => first.or(second),
        }
    }

    /// Gives the time at which to look again.
    #[inline]
    fn wait_or_hedge(&mut self, limit: Instant, now: &mut Now) -> Instant {
        let Some(twin) = self.op.as_mut().twin() else { return limit };
        if now.passed < twin.due {
            return limit.min(twin.due);
        }
        if let Some(attempt) = self.run.admit_hedge(twin, now) {
            self.op.as_mut().start(Side::Second, attempt);
        }
        now.passed
    }

    /// Settles an attempt by its result, and says whether that is the upstream's answer.
    #[inline(always)]
    fn judge(
        &mut self,
        side: Side,
        result: &Result<T, E>,
        hold: Option<&mut TrueCosts>,
        now: &mut Now,
    ) -> bool {
        let (mut outcome, mut costs) = (self.classifier.classify(result), TrueCosts::UNKNOWN);
        self.amendments.amend(result, self.run.attempts, &mut outcome, &mut costs);
        let answered = outcome.is_answer();
        // An attempt that is held may have more to give, as a stream does.
        let hold = hold.filter(|_| answered && result.is_ok());
        if hold.is_none() {
            self.op.as_mut().stop(side);
        }
        self.measure(side, outcome, now);
        if !answered {
            self.on_side(side, |run| run.fail(outcome, costs, now));
            self.merge_failures();
            return false;
        }
        if O::HEDGES {
            self.interrupt(
                if side == Side::First { Side::Second } else { Side::First },
                Stop::Cancelled,
                now,
            );
        }
        if let Some(twin) = self.op.as_mut().twin().filter(|_| side == Side::Second) {
            self.run.lane = twin.lane.take();
        }
        match hold {
            Some(held_costs) => {
                *held_costs = costs;
                self.run.note(outcome);
            }
            None => self.run.settle(outcome, costs, Span::NEVER, now),
        }
        true
    }

    /// Drops an attempt, if it is still running.
    #[inline]
    fn interrupt(&mut self, side: Side, why: Stop, now: &mut Now) {
        if self.limit(side).is_none() {
            return;
        }
        self.op.as_mut().stop(side);
        if why == Stop::TimedOut {
            self.measure(side, self.run.verdict_at_limit().into(), now);
            self.on_side(side, |run| run.cut_short(now));
        } else {
            self.measure(side, Verdict::Abandoned.into(), now);
            self.on_side(side, |run| run.abandon(now));
        }
        self.merge_failures();
    }

    #[inline]
    fn measure(&self, side: Side, outcome: Outcome, now: &mut Now) {
        // Hedges are no fair sample of latency, but overload is overload whoever meets it.
        if O::HEDGES && (side == Side::First || outcome.verdict() == Verdict::Overload) {
            self.run.measure_for_hedging(outcome, now);
        }
    }

    #[inline]
    fn merge_failures(&mut self) {
        if let Some(twin) = self.op.as_mut().twin() {
            self.run.merge_failures(twin);
        }
    }

    #[cold]
    fn round_failed(&mut self, stop: Stop, cancelled: bool, now: &mut Now) -> Halt {
        let cut_short = stop != Stop::Returned;
        let then = if cancelled && cut_short {
            Err(ErrorKind::Cancelled)
        } else {
            self.run.plan_retry(stop == Stop::TimedOut, now)
        };
        if let Some(recovery) = self.op.as_mut().recovery().filter(|_| then.is_ok() || cut_short) {
            let result = match self.value.take() {
                Some(value) => Some(Ok(value)),
                None if cut_short => None,
                None => self.errors.last_mut().take().map(Err),
            };
            let setback = Setback { attempt: self.run.attempts, verdict: self.run.outcome.verdict(), result };
            let limit = now.read(self.run.host()).plus(recovery.begin(setback));
            *self.recovering = Some(Recovering { limit, then });
            return Progress::AGAIN;
        }
        go_on(then)
    }

    fn poll_recovery(&mut self, recovering: Recovering, cx: &mut Context<'_>, now: &mut Now) -> Halt {
        let Some(mut recovery) = self.op.as_mut().recovery() else { return Progress::AGAIN };
        let polled = recovery.as_mut().poll(cx);
        if polled.is_pending() && now.passed < recovering.limit {
            return Progress::Wait(recovering.limit);
        }
        *self.recovering = None;
        match recovery.end().and_then(|setback| setback.result) {
            Some(Ok(value)) => *self.value = Some(value),
            Some(Err(error)) => *self.errors.last_mut() = Some(error),
            None => {}
        }
        match polled {
            Poll::Ready(Ok(())) => return go_on(recovering.then),
            Poll::Ready(Err(error)) => self.errors.push(error),
            Poll::Pending => self.run.emit(EventKind::TimedOut { kind: ErrorKind::RecoveryFailed }),
        }
        go_on(Err(ErrorKind::RecoveryFailed))
    }

    #[inline(always)]
    fn fail(&mut self, kind: ErrorKind) -> Ended<T, E, N> {
        self.run.stop_waiting();
        let value =
            self.value.take().filter(|_| !matches!(kind, ErrorKind::Cancelled | ErrorKind::RecoveryFailed));
        let result = value.ok_or_else(|| Error::new(self.run.failure(kind), self.errors.take()));
        Ended::fresh(result, Some(kind))
    }
}

fn go_on(then: Result<(), ErrorKind>) -> Halt {
    then.map_or_else(Progress::Done, |()| Progress::AGAIN)
}
