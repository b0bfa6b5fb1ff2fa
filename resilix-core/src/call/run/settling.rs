//! Ending an attempt, and telling the policies how it went.

use super::{Now, Run};
use crate::pipeline::{Handle, Host, PermitOf};
use crate::policy::{Policy, Settlement, TrueCosts};
use crate::time::{Instant, Span};
use crate::{ErrorKind, EventKind, Observer, Outcome, Verdict};

/// An attempt in flight.
pub struct Lane<H: Handle> {
    /// `None` if a dry run let it through.
    pub(super) permit: Option<PermitOf<H>>,
    /// `NEVER` if nothing needed the time.
    pub(crate) sent_at: Instant,
    /// The earlier of its own limit and the call's.
    pub(crate) limit: Instant,
}

impl<H: Handle> core::fmt::Debug for Lane<H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Lane").field("sent_at", &self.sent_at).finish_non_exhaustive()
    }
}

/// Wakes the queue even if an observer panics while the permit is being given back.
struct WakeOnDrop<'a, H: Handle>(&'a Run<H>);

impl<H: Handle> Drop for WakeOnDrop<'_, H> {
    #[inline]
    fn drop(&mut self) {
        self.0.wake_head();
    }
}

impl<H: Handle> Run<H> {
    #[inline(always)]
    fn release(&self, permit: Option<PermitOf<H>>, settlement: &Settlement, now: &mut Now) {
        if let Some(permit) = permit {
            let _wake = WakeOnDrop(self);
            self.host().policy().settle(permit, settlement, &mut self.env(now));
        }
    }

    /// Gives back the permit of an attempt that will not be started.
    #[cold]
    pub(super) fn withdraw(&mut self, now: &mut Now) {
        let permit = self.lane.take().and_then(|lane| lane.permit);
        self.release(permit, &Settlement::REJECTED, now);
    }

    /// Ends the attempt. A `latency` of `NEVER` stands for the time since it was sent.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn settle(
        &mut self,
        mut outcome: Outcome,
        true_costs: TrueCosts,
        latency: Span,
        now: &mut Now,
    ) {
        let Some(Lane { permit, sent_at, .. }) = self.lane.take() else { return };
        self.note(outcome);
        // A stable connection was reported when it became so.
        let reported = permit.is_none() && sent_at == Instant::NEVER;
        outcome.excused = outcome.verdict() == Verdict::Abandoned && self.inbound;
        let settlement = &Settlement { outcome, sent_at, latency, true_costs };
        self.release(permit, settlement, now);
        if self.host().observer().is_enabled() && !reported {
            let latency = settlement.latency(&mut self.env(now));
            self.emit(EventKind::Settled { verdict: outcome.verdict(), latency });
        }
    }

    #[inline(always)]
    pub(crate) fn note(&mut self, outcome: Outcome) {
        self.outcome = outcome;
        self.may_have_run |= !outcome.is_unsent();
    }

    /// Ends an attempt that gave no answer, after which the call may go on.
    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, outcome: Outcome, true_costs: TrueCosts, now: &mut Now) {
        // An operation that passes `remaining` on reports our cutting it short as its own failure.
        let our_doing = matches!(outcome.verdict(), Verdict::Transient | Verdict::Timeout)
            && self.deadline != Instant::NEVER
            && now.read(self.host()) >= self.deadline
            && self.verdict_at_limit() == Verdict::Abandoned;
        self.enter();
        self.settle(
            if our_doing { Verdict::Abandoned.into() } else { outcome },
            true_costs,
            Span::NEVER,
            now,
        );
        self.outcome = outcome;
    }

    /// Ends an attempt that was dropped, cancelled or outrun.
    #[cold]
    pub(crate) fn abandon(&mut self, now: &mut Now) {
        self.fail(Verdict::Abandoned.into(), TrueCosts::UNKNOWN, now);
    }

    /// Ends an attempt whose limit has passed.
    #[cold]
    pub(crate) fn cut_short(&mut self, now: &mut Now) {
        let own_limit = self.lane.as_ref().is_some_and(|lane| lane.limit < self.deadline);
        self.fail(self.verdict_at_limit().into(), TrueCosts::UNKNOWN, now);
        if own_limit {
            self.emit(EventKind::TimedOut { kind: ErrorKind::AttemptTimeout });
        }
    }

    /// A timeout only if the upstream had a fair chance: at least half of a limit of our own.
    pub(crate) fn verdict_at_limit(&self) -> Verdict {
        let limits = self.handle.call_limits();
        let ours = limits.attempt_timeout.min(limits.timeout);
        let fair = self.lane.as_ref().is_some_and(|lane| {
            lane.limit < self.deadline
                || (!self.deadline_is_callers && lane.limit.since(lane.sent_at).0 >= ours.0 / 2)
        });
        if fair { Verdict::Timeout } else { Verdict::Abandoned }
    }
}
