//! Permits in the caller's own hands.

use core::convert::Infallible;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::front::Ended;
use super::operation::{Operation, Side};
use super::run::{Now, Run};
use super::shape::Shape;
use super::terms::Terms;
use super::{Attempt, Progress};
use crate::error::Errors;
use crate::pipeline::{Handle, Host};
use crate::policy::TrueCosts;
use crate::time::{Instant, Span};
use crate::{Ending, Error, ErrorKind, Outcome, Source, TraceId, Verdict};

/// An admitted attempt, whose end the caller reports with [`settle`](Self::settle).
///
/// Dropping it frees what it holds, and counts as [`Verdict::Abandoned`]. The pipeline's time limits
/// do not end it: see [`remaining`](Self::remaining).
#[derive(Debug)]
#[must_use = "dropping a permit gives it back at once"]
pub struct Permit<H: Handle> {
    pub(crate) run: Run<H>,
    /// The time to the first byte, or `NEVER`.
    latency: Span,
    pub(super) true_costs: TrueCosts,
}

impl<H: Handle> Permit<H> {
    fn new(run: Run<H>) -> Self {
        Self { run, latency: Span::NEVER, true_costs: TrueCosts::UNKNOWN }
    }

    /// Asks for admission once, with no waiting.
    #[inline]
    pub(super) fn now(terms: Terms<H>) -> Result<Self, Error<Infallible>> {
        let mut permit = Self::new(Run::new(terms));
        let (run, now) = (&mut permit.run, &mut Now::new());
        let kind = match run
            .begin(false, false, now)
            .map_err(Progress::Done)
            .and_then(|()| run.poll_admit(None, now))
        {
            Ok(()) => return Ok(permit),
            Err(Progress::Done(kind)) => kind,
            Err(Progress::Wait(_)) => ErrorKind::QueueFull,
        };
        run.finish(Ending::Failure(kind), now);
        Err(Error::new(run.failure(kind), Errors::new()))
    }

    /// Marks that the response has begun. The time until now is then the attempt's latency, however
    /// long the rest takes. Only the first mark counts.
    pub fn first_byte(&mut self) {
        self.mark_first_byte(&mut Now::new());
    }

    fn mark_first_byte(&mut self, now: &mut Now) {
        if let Some(lane) = &self.run.lane
            && self.latency == Span::NEVER
            && lane.sent_at != Instant::NEVER
        {
            self.latency = now.read(self.run.host()).since(lane.sent_at);
        }
    }

    /// What is left of the attempt's time limit, or after the first byte of the call's. `None` if
    /// there is no limit. It is for the caller to enforce.
    pub fn remaining(&self) -> Option<Duration> {
        let attempt = self.run.lane.as_ref().filter(|_| self.latency == Span::NEVER);
        let limit = attempt.map_or(self.run.deadline, |lane| lane.limit);
        (limit != Instant::NEVER).then(|| limit - Now::new().read(self.run.host()))
    }

    /// The caller's trace id, or the one that was made for the pipeline's observers.
    pub fn trace_id(&self) -> Option<TraceId> {
        Some(self.run.trace_id).filter(|&id| id != TraceId::NONE)
    }

    /// Says what the attempt really cost the rate limit. When the permit is settled or dropped, the
    /// difference from the estimate becomes a refund or a debt.
    pub fn true_cost(&mut self, cost: u32) {
        self.true_costs.set(0, cost);
    }

    /// As [`true_cost`](Self::true_cost), for a named quota.
    ///
    /// # Errors
    /// [`ErrorKind::UnknownQuota`] if the pipeline has no quota of that name.
    pub fn true_cost_of(&mut self, quota: &str, cost: u32) -> Result<(), Error<Infallible>> {
        let unknown = || Error::new(self.run.failure(ErrorKind::UnknownQuota), Errors::new());
        let index = self.run.host().quota_index(quota).ok_or_else(unknown)?;
        self.true_costs.set(index + 1, cost);
        Ok(())
    }

    /// Ends the attempt. If it was never sent, [`Verdict::Rejected`] gives back its rate tokens too.
    #[inline]
    pub fn settle(mut self, outcome: impl Into<Outcome>) {
        let outcome = outcome.into();
        let ending = match outcome.verdict() {
            Verdict::Success | Verdict::Answered => Ending::Value(Source::Fresh),
            Verdict::Transient | Verdict::Overload => Ending::Failure(ErrorKind::Failed),
            Verdict::Timeout => Ending::Failure(ErrorKind::AttemptTimeout),
            Verdict::Rejected | Verdict::Abandoned => Ending::Dropped,
        };
        self.end(outcome, ending);
    }

    /// Does nothing the second time.
    #[inline]
    pub(crate) fn end(&mut self, outcome: Outcome, ending: Ending) {
        if self.run.lane.is_none() {
            return;
        }
        let now = &mut Now::new();
        self.run.settle(outcome, self.true_costs, self.latency, now);
        self.run.finish(ending, now);
    }
}

impl<H: Handle> Drop for Permit<H> {
    #[inline]
    fn drop(&mut self) {
        if self.run.lane.is_some() {
            self.end(Verdict::Abandoned.into(), Ending::Dropped);
        }
    }
}

/// The call gives its value with the [`Permit`] of the attempt that produced it.
#[derive(Debug)]
pub struct Holding(pub(super) TrueCosts);

impl<H: Handle, T, E, const N: usize> Shape<H, T, E, N> for Holding {
    type Output = Result<(T, Permit<H>), Error<E, N>>;

    const HOLDS: bool = true;

    #[inline]
    fn held_costs(&mut self) -> Option<&mut TrueCosts> {
        Some(&mut self.0)
    }

    fn shape(&mut self, ended: Ended<T, E, N>, run: &mut Run<H>, now: &mut Now) -> Self::Output {
        let (value, mut permit) = hand_over(ended, run, now)?;
        permit.true_costs = self.0;
        permit.mark_first_byte(now);
        Ok((value, permit))
    }
}

/// The call gives a [`Permit`].
#[derive(Debug)]
pub struct Manual;

impl<H: Handle> Shape<H, (), Infallible, 0> for Manual {
    type Output = Result<Permit<H>, Error<Infallible>>;

    const HOLDS: bool = true;

    fn shape(&mut self, ended: Ended<(), Infallible, 0>, run: &mut Run<H>, now: &mut Now) -> Self::Output {
        hand_over(ended, run, now).map(|((), permit)| permit)
    }
}

/// A value that no attempt is still open for, such as a fallback's, gets a permit that holds nothing.
fn hand_over<H: Handle, T, E, const N: usize>(
    ended: Ended<T, E, N>,
    run: &mut Run<H>,
    now: &mut Now,
) -> Result<(T, Permit<H>), Error<E, N>> {
    if run.lane.is_none() {
        run.finish(ended.ending(), now);
    }
    ended.result.map(|value| (value, Permit::new(run.take())))
}

/// The operation of a call that only takes a permit.
#[derive(Debug)]
pub struct Nothing;

impl<H: Handle> Operation<H> for Nothing {
    type Value = ();
    type Error = Infallible;

    fn start(self: Pin<&mut Self>, _: Side, _: Attempt) {}

    fn poll(self: Pin<&mut Self>, _: Side, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn stop(self: Pin<&mut Self>, _: Side) {}
}
