//! Sending a second attempt beside a slow one.

use super::{Fare, Lane, Now, Repeat, Run, Terms};
use crate::call::Attempt;
use crate::pipeline::{Handle, Host};
use crate::policy::{Policy, Request, Settlement, TrueCosts};
use crate::time::{Instant, Span};
use crate::{EventKind, Outcome, Priority, TraceId, Verdict};

/// A hedged call's second attempt.
#[derive(Debug)]
pub struct Twin<H: Handle> {
    /// With these two it can give its permit back when the call is dropped.
    handle: H,
    trace_id: TraceId,
    /// `NEVER` once it has been sent or skipped.
    pub(crate) due: Instant,
    pub(crate) lane: Option<Lane<H>>,
    /// How the copy that failed first ended, while the other is still running.
    failed: Option<Outcome>,
}

impl<H: Handle> Twin<H> {
    pub(crate) const fn new(handle: H) -> Self {
        Self { handle, trace_id: TraceId::NONE, due: Instant::NEVER, lane: None, failed: None }
    }
}

impl<H: Handle> Drop for Twin<H> {
    fn drop(&mut self) {
        if self.lane.is_some() {
            let mut run = Run::new(Terms::new(self.handle.clone()));
            (run.trace_id, run.lane) = (self.trace_id, self.lane.take());
            run.settle(Verdict::Abandoned.into(), TrueCosts::UNKNOWN, Span::NEVER, &mut Now::new());
        }
    }
}

impl<H: Handle> Run<H> {
    /// Comes when a round's first attempt has been admitted.
    pub(crate) fn schedule_hedge(&self, twin: &mut Twin<H>, now: &mut Now) {
        let estimator = self.host().hedge().filter(|_| self.repeat == Repeat::Idempotent);
        let delay = estimator.map_or(Span::NEVER, |estimator| estimator.delay_span());
        twin.due = now.read(self.host()).plus(delay);
        (twin.trace_id, twin.failed) = (self.trace_id, None);
    }

    /// Admits the hedge, or skips it: it never waits, and its refusal is not the call's failure.
    pub(crate) fn admit_hedge(&mut self, twin: &mut Twin<H>, now: &mut Now) -> Option<Attempt> {
        twin.due = Instant::NEVER;
        // Overload may have begun since it was scheduled, and the timer may have been late.
        self.host().hedge().filter(|estimator| estimator.delay_span() != Span::NEVER)?;
        if now.read(self.host()) >= self.deadline {
            return None;
        }
        self.fare = Fare::Owed;
        if self.pay_owed_fare(now).is_some() {
            self.fare = Fare::NotDue;
            return None;
        }
        // Extra load is the first thing to shed.
        let mut request = Request { priority: Priority::Bulk, hedge: true, ..self.request };
        self.as_twin(twin, |run| match run.ask(&mut request, None, now) {
            Ok(_) => {
                run.fare = Fare::NotDue;
                run.count_attempt(true);
                Some(run.attempt())
            }
            Err(refusal) => {
                run.refund_fare();
                run.emit(EventKind::Refused { kind: refusal.kind(), dry_run: false });
                None
            }
        })
    }

    /// Runs `work` with the hedge's lane in place of the first attempt's. If it panics, each lane is
    /// still in one place or the other, and is settled when that is dropped.
    pub(crate) fn as_twin<R>(&mut self, twin: &mut Twin<H>, work: impl FnOnce(&mut Self) -> R) -> R {
        core::mem::swap(&mut self.lane, &mut twin.lane);
        let result = work(self);
        core::mem::swap(&mut self.lane, &mut twin.lane);
        result
    }

    /// Teaches the estimator how the first attempt ended, or that either met overload.
    pub(crate) fn measure_for_hedging(&self, outcome: Outcome, now: &mut Now) {
        if let Some(estimator) = self.host().hedge() {
            let sent_at = self.lane.as_ref().map_or(Instant::NEVER, |lane| lane.sent_at);
            let settlement = Settlement { outcome, sent_at, latency: Span::NEVER, ..Settlement::REJECTED };
            estimator.settle((), &settlement, &mut self.env(now));
        }
    }

    /// Comes when a copy has failed. What either copy learned holds for the round: the longer hint,
    /// and that a failure is final.
    pub(crate) fn merge_failures(&mut self, twin: &mut Twin<H>) {
        if let Some(earlier) = twin.failed {
            self.outcome.hint = self.outcome.hint.max(earlier.hint);
            if !earlier.is_retryable() {
                self.outcome = self.outcome.permanent();
            }
        }
        twin.failed = Some(self.outcome);
    }
}
