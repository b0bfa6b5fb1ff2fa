//! Ending an attempt, and telling the policies how it went.

use super::env::CallEnv;
use super::{Now, Run};
use crate::pipeline::{Handle, Host, PermitsOf};
use crate::policy::{Settlement, TrueCosts};
use crate::time::{Instant, Span};
use crate::{ErrorKind, EventKind, Observer, Outcome, Verdict};

/// An attempt in flight.
pub struct Lane<H: Handle> {
    /// Empty if a dry run let it through.
    pub(super) permits: PermitsOf<H>,
    /// `NEVER` if nothing needed the time.
    pub(crate) sent_at: Instant,
    /// The earlier of its own limit and the call's.
    pub(crate) limit: Instant,
}

impl<H: Handle> Lane<H> {
    /// One that holds nothing, and has no time of sending.
    #[inline(always)]
    pub(super) fn until(limit: Instant) -> Self {
        Self { permits: Default::default(), sent_at: Instant::NEVER, limit }
    }
}

impl<H: Handle> core::fmt::Debug for Lane<H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Lane").field("sent_at", &self.sent_at).finish_non_exhaustive()
    }
}

/// Wakes the queue even if an observer panics while the permit is being given back.
struct WakeOnDrop<'a, T: Host>(&'a T);

impl<T: Host> Drop for WakeOnDrop<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(queue) = self.0.waiters() {
            queue.wake_head(None);
        }
    }
}

impl<H: Handle> Run<H> {
    /// Closes the lane. After a panic it is still open, with the permits that were not yet reached.
    #[inline(always)]
    fn release(&mut self, settlement: &Settlement, now: &mut Now) {
        let (host, trace_id) = (self.handle.host(), &self.trace_id);
        let _wake = WakeOnDrop(host);
        if let Some(lane) = &mut self.lane {
            host.settle(&mut lane.permits, settlement, &mut CallEnv { host, trace_id, now, waker: None });
        }
        self.lane = None;
    }

    /// Gives back the permits of an attempt that will not be started.
    #[cold]
    pub(super) fn withdraw(&mut self, now: &mut Now) {
        self.release(&Settlement::REJECTED, now);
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
        let Some(Lane { sent_at, .. }) = self.lane else { return };
        self.note(outcome);
        // A stable connection was reported when it became so.
        let reported = sent_at == Instant::NEVER;
        outcome.excused = outcome.verdict() == Verdict::Abandoned && self.inbound;
        let settlement = &Settlement { outcome, sent_at, latency, true_costs };
        self.release(settlement, now);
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
