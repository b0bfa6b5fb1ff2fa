//! Polls a call's attempts, keeps their results, and leaves every decision to its [`Run`].

use core::pin::Pin;
use core::task::{Context, Poll};

use pin_project::pin_project;

use super::front::Ended;
use super::judge::{Amend, Classifier};
use super::operation::{Operation, Side};
use super::run::{Lane, Now, Run};
use super::{Progress, Setback};
use crate::error::Errors;
use crate::pipeline::Handle;
use crate::policy::{Settlement, TrueCosts};
use crate::time::Instant;
use crate::{Error, ErrorKind, EventKind, Verdict};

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

    /// With `hold`, the attempt that gives an `Ok` answer keeps its permit, in the run.
    #[inline]
    pub(super) fn advance(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        cancelled: bool,
        mut hold: Option<&mut TrueCosts>,
        now: &mut Now,
    ) -> Progress<Ended<T, E, N>> {
        let mut this = self.project();
        if this.op.as_mut().recovery().is_some()
            && let Some(recovering) = *this.recovering
        {
            return this.poll_recovery(recovering, cx, now);
        }
        if this.next_limit().is_none() {
            if cancelled {
                return Progress::Done(this.fail(ErrorKind::Cancelled));
            }
            match O::admit(this.run, cx.waker(), now) {
                Progress::Done(Ok(attempt)) => {
                    *this.value = None;
                    if let Some(twin) = this.op.as_mut().twin() {
                        this.run.schedule_hedge(twin, now);
                    }
                    this.op.as_mut().start(Side::First, attempt);
                }
                Progress::Done(Err(kind)) => return Progress::Done(this.fail(kind)),
                Progress::Wait(until) => return Progress::Wait(until),
            }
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
                if let Some(answer) = this.returned(side, result, hold.as_deref_mut(), now) {
                    return Progress::Done(answer);
                }
                stop = Stop::Returned;
            } else if let Some(limit) = this.limit(side).filter(|&limit| cancelled || now.passed >= limit) {
                stop = if now.passed >= limit { Stop::TimedOut } else { Stop::Cancelled };
                this.interrupt(side, stop, now);
            }
        }
        match this.next_limit() {
            Some(limit) => this.wait_or_hedge(limit, now),
            None => this.round_failed(stop, cancelled, now),
        }
    }

    /// Ends the call while no attempt is running.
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
    #[inline]
    fn lane(&mut self, side: Side) -> Option<&mut Option<Lane<H>>> {
        match side {
            Side::First => Some(&mut self.run.lane),
            Side::Second => self.op.as_mut().twin().map(|twin| &mut twin.lane),
        }
    }

    #[inline]
    fn limit(&mut self, side: Side) -> Option<Instant> {
        self.lane(side)?.as_ref().map(|lane| lane.limit)
    }

    /// The earliest limit of an attempt in flight. A hedge's can be the earlier, if the settings changed.
    #[inline]
    fn next_limit(&mut self) -> Option<Instant> {
        let second = self.op.as_mut().twin().and_then(|twin| twin.lane.as_ref());
        let first = self.run.lane.as_ref().or(second)?.limit;
        Some(second.map_or(first, |second| first.min(second.limit)))
    }

    #[inline]
    fn wait_or_hedge(&mut self, limit: Instant, now: &mut Now) -> Progress<Ended<T, E, N>> {
        let Some(twin) = self.op.as_mut().twin() else { return Progress::Wait(limit) };
        if now.passed < twin.due {
            return Progress::Wait(limit.min(twin.due));
        }
        if let Some(attempt) = self.run.admit_hedge(twin, now) {
            self.op.as_mut().start(Side::Second, attempt);
        }
        Progress::AGAIN
    }

    /// Settles an attempt's result, and gives the end of the call if it is the upstream's answer.
    #[inline]
    fn returned(
        &mut self,
        side: Side,
        result: Result<T, E>,
        hold: Option<&mut TrueCosts>,
        now: &mut Now,
    ) -> Option<Ended<T, E, N>> {
        let (mut outcome, mut costs) = (self.classifier.classify(&result), TrueCosts::UNKNOWN);
        self.amendments.amend(&result, self.run.attempts, &mut outcome, &mut costs);
        // An attempt that is held may have more to give, as a stream does.
        if !(hold.is_some() && result.is_ok() && outcome.is_answer()) {
            self.op.as_mut().stop(side);
        }
        if O::HEDGES && outcome.is_answer() {
            self.interrupt(
                if side == Side::First { Side::Second } else { Side::First },
                Stop::Cancelled,
                now,
            );
        }
        let lane = self.lane(side)?.take()?;
        let settlement = lane.settlement(outcome, costs);
        self.measure(side, &settlement, now);

        let result = match result {
            Ok(value) if outcome.is_answer() => {
                if let Some(held_costs) = hold {
                    *held_costs = costs;
                    self.run.note(outcome);
                    self.run.lane = Some(lane);
                } else {
                    self.run.settle(lane, &settlement, now);
                }
                return Some(Ended::fresh(Ok(value), None));
            }
            failure => failure,
        };
        self.run.fail(lane, settlement, now);
        *self.value = result.map_err(|error| self.errors.push(error)).ok();
        if outcome.is_answer() {
            return Some(self.fail(ErrorKind::Failed));
        }
        self.merge_failures();
        None
    }

    /// Drops an attempt that is still running.
    #[cold]
    fn interrupt(&mut self, side: Side, why: Stop, now: &mut Now) {
        self.op.as_mut().stop(side);
        let Some(lane) = self.lane(side).and_then(Option::take) else { return };
        let verdict =
            if why == Stop::TimedOut { self.run.verdict_at_limit(&lane) } else { Verdict::Abandoned };
        self.measure(side, &lane.settlement(verdict.into(), TrueCosts::UNKNOWN), now);
        if why == Stop::TimedOut {
            self.run.cut_short(lane, now);
        } else {
            self.run.abandon(lane, now);
        }
        self.merge_failures();
    }

    #[inline]
    fn measure(&self, side: Side, settlement: &Settlement, now: &mut Now) {
        // Hedges are no fair sample of latency, but overload is overload whoever meets it.
        if O::HEDGES && (side == Side::First || settlement.verdict() == Verdict::Overload) {
            self.run.measure_for_hedging(settlement, now);
        }
    }

    fn merge_failures(&mut self) {
        if let Some(twin) = self.op.as_mut().twin() {
            self.run.merge_failures(twin);
        }
    }

    #[cold]
    fn round_failed(&mut self, stop: Stop, cancelled: bool, now: &mut Now) -> Progress<Ended<T, E, N>> {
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
        self.go_on(then)
    }

    fn poll_recovery(
        &mut self,
        recovering: Recovering,
        cx: &mut Context<'_>,
        now: &mut Now,
    ) -> Progress<Ended<T, E, N>> {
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
            Poll::Ready(Ok(())) => return self.go_on(recovering.then),
            Poll::Ready(Err(error)) => self.errors.push(error),
            Poll::Pending => self.run.emit(EventKind::TimedOut { kind: ErrorKind::RecoveryFailed }),
        }
        self.go_on(Err(ErrorKind::RecoveryFailed))
    }

    fn go_on(&mut self, then: Result<(), ErrorKind>) -> Progress<Ended<T, E, N>> {
        match then {
            Ok(()) => Progress::AGAIN,
            Err(kind) => Progress::Done(self.fail(kind)),
        }
    }

    #[cold]
    fn fail(&mut self, kind: ErrorKind) -> Ended<T, E, N> {
        self.run.stop_waiting();
        let value =
            self.value.take().filter(|_| !matches!(kind, ErrorKind::Cancelled | ErrorKind::RecoveryFailed));
        let result = value.ok_or_else(|| Error::new(self.run.failure(kind), self.errors.take()));
        Ended::fresh(result, Some(kind))
    }
}
