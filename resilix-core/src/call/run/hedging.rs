//! Sending a second attempt beside a slow one.

use super::{Fare, Lane, Now, Repeat, Run};
use crate::call::Attempt;
use crate::pipeline::{Handle, Host};
use crate::policy::{Policy, Settlement, TrueCosts};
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
        if let Some(lane) = self.lane.take() {
            let settlement = lane.settlement(Verdict::Abandoned.into(), TrueCosts::UNKNOWN);
            let mut run = Run::new(self.handle.clone());
            run.trace_id = self.trace_id;
            run.settle(lane, &settlement, &mut Now::new());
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
        match self.ask(&mut self.request.with_priority(Priority::Bulk), None, now) {
            Ok(permit) => {
                let (lane, attempt) = self.new_lane(permit, now);
                (twin.lane, self.fare) = (Some(lane), Fare::NotDue);
                self.count_attempt(true);
                Some(attempt)
            }
            Err(refusal) => {
                self.refund_fare();
                self.emit(EventKind::Refused { kind: refusal.kind(), dry_run: false });
                None
            }
        }
    }

    /// Teaches the estimator.
    pub(crate) fn measure_for_hedging(&self, settlement: &Settlement, now: &mut Now) {
        if let Some(estimator) = self.host().hedge() {
            estimator.settle((), settlement, &mut self.env(now));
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
