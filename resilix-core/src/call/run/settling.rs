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

impl<H: Handle> Lane<H> {
    /// Its latency is the time until it is settled.
    #[inline]
    pub(crate) fn settlement(&self, outcome: Outcome, true_costs: TrueCosts) -> Settlement {
        Settlement { outcome, sent_at: self.sent_at, latency: Span::NEVER, true_costs }
    }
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
    #[inline]
    pub(super) fn release(&self, lane: Lane<H>, settlement: &Settlement, now: &mut Now) {
        if let Some(permit) = lane.permit {
            let _wake = WakeOnDrop(self);
            self.host().policy().settle(permit, settlement, &mut self.env(now));
        }
    }

    /// Ends an attempt that was started.
    #[inline]
    pub(crate) fn settle(&mut self, lane: Lane<H>, settlement: &Settlement, now: &mut Now) {
        self.note(settlement.outcome);
        // A stable connection was reported when it became so.
        let reported = lane.permit.is_none() && lane.sent_at == Instant::NEVER;
        if settlement.verdict() == Verdict::Abandoned && self.inbound {
            let mut settlement = *settlement;
            settlement.outcome.excused = true;
            self.release(lane, &settlement, now);
        } else {
            self.release(lane, settlement, now);
        }
        if self.host().observer().is_enabled() && !reported {
            let latency = settlement.latency(&mut self.env(now));
            self.emit(EventKind::Settled { verdict: settlement.verdict(), latency });
        }
    }

    #[inline]
    pub(crate) fn note(&mut self, outcome: Outcome) {
        self.outcome = outcome;
        self.may_have_run |= !outcome.is_unsent();
    }

    /// Ends an attempt that gave no answer, after which the call may go on.
    #[cold]
    pub(crate) fn fail(&mut self, lane: Lane<H>, mut settlement: Settlement, now: &mut Now) {
        let outcome = settlement.outcome;
        // An operation that passes `remaining` on reports our cutting it short as its own failure.
        if matches!(outcome.verdict(), Verdict::Transient | Verdict::Timeout)
            && self.deadline != Instant::NEVER
            && now.read(self.host()) >= self.deadline
            && self.verdict_at_limit(&lane) == Verdict::Abandoned
        {
            settlement.outcome = Verdict::Abandoned.into();
        }
        self.enter();
        self.settle(lane, &settlement, now);
        self.outcome = outcome;
    }

    /// Ends an attempt that was dropped, cancelled or outrun.
    #[cold]
    pub(crate) fn abandon(&mut self, lane: Lane<H>, now: &mut Now) {
        let settlement = lane.settlement(Verdict::Abandoned.into(), TrueCosts::UNKNOWN);
        self.fail(lane, settlement, now);
    }

    /// Ends an attempt whose limit has passed.
    #[cold]
    pub(crate) fn cut_short(&mut self, lane: Lane<H>, now: &mut Now) {
        let own_limit = lane.limit < self.deadline;
        let settlement = lane.settlement(self.verdict_at_limit(&lane).into(), TrueCosts::UNKNOWN);
        self.fail(lane, settlement, now);
        if own_limit {
            self.emit(EventKind::TimedOut { kind: ErrorKind::AttemptTimeout });
        }
    }

    /// A timeout only if the upstream had a fair chance: at least half of a limit of our own.
    pub(crate) fn verdict_at_limit(&self, lane: &Lane<H>) -> Verdict {
        let limits = self.handle.call_limits();
        let ours = limits.attempt_timeout.min(limits.timeout);
        let fair = lane.limit < self.deadline
            || (!self.deadline_is_callers && lane.limit.since(lane.sent_at).0 >= ours.0 / 2);
        if fair { Verdict::Timeout } else { Verdict::Abandoned }
    }
}
