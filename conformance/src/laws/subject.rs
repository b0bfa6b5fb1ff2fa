//! A policy under test, with its clock and the permits that it has given out.

use std::fmt::Debug;
use std::time::Duration;

use resilix_core::Policy;
use resilix_core::policy::{PolicyMetrics, Refusal, Request, Settlement, Wait};
use resilix_core::random::SeededRandom;
use resilix_core::time::Instant;

use super::history::{Call, Ending, History, Step};

/// `Err` describes how a law was broken.
pub(super) type Finding = Result<(), String>;

/// The request with the policy's notes in it, or the refusal.
type Decision = Result<Request, Refusal>;

/// A policy with more slots than this is taken to have no limit.
const MOST_SLOTS: usize = 300;

pub(super) struct Subject<P: Policy> {
    pub(super) policy: P,
    pub(super) now: Instant,
    /// With the time at which each was given.
    pub(super) permits: Vec<(P::Permit, Instant)>,
}

impl<P: Policy> Subject<P> {
    pub(super) fn new(policy: P) -> Self {
        Self { policy, now: Instant::ZERO, permits: Vec::new() }
    }

    pub(super) fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
    }

    pub(super) fn admit(&mut self, Call { mut request, draws }: Call) -> Decision {
        let permit = self.policy.admit(&mut request, &mut (self.now, SeededRandom::new(draws)))?;
        self.permits.push((permit, self.now));
        Ok(request)
    }

    pub(super) fn settle(&self, (permit, sent_at): (P::Permit, Instant), ending: Ending) {
        let settlement = Settlement::new(ending.outcome, self.now - sent_at).with_sent_at(sent_at);
        let settlement = match ending.true_cost {
            _ if ending.outcome == Ending::REJECTED.outcome => Settlement::REJECTED,
            Some(cost) => settlement.with_true_cost(cost),
            None => settlement,
        };
        self.policy.settle(permit, &settlement, &mut (self.now, SeededRandom::new(ending.draws)));
    }

    pub(super) fn settle_newest(&mut self, ending: Ending) {
        if let Some(permit) = self.permits.pop() {
            self.settle(permit, ending);
        }
    }

    pub(super) fn settle_all(&mut self, mut ending: impl FnMut() -> Ending) {
        while !self.permits.is_empty() {
            self.settle_newest(ending());
        }
    }

    pub(super) fn take(&mut self, step: Step) -> Option<Decision> {
        match step {
            Step::Admit(call) => return Some(self.admit(call)),
            Step::Settle(_, _) if self.permits.is_empty() => {}
            Step::Settle(which, ending) => {
                let permit = self.permits.swap_remove(which as usize % self.permits.len());
                self.settle(permit, ending);
            }
            Step::Wait(duration) => self.wait(duration),
        }
        None
    }

    /// Lives through a stretch of the history, and leaves its last permits out.
    pub(super) fn live(&mut self, history: &mut History) {
        for step in history.stretch() {
            self.take(step);
        }
    }

    pub(super) fn metrics(&self) -> Vec<PolicyMetrics<'_>> {
        let mut all = Vec::new();
        self.policy.metrics(self.now, &mut |metrics| all.push(metrics));
        all
    }

    /// How many plain calls it admits before it says to wait for a release, if it comes to that.
    pub(super) fn free_slots(&mut self) -> Option<usize> {
        let before = self.permits.len();
        let call = Call { request: Request::new(), draws: 0 };
        let refusal = (0..MOST_SLOTS).find_map(|_| self.admit(call).err());
        let taken = self.permits.len() - before;
        (0..taken).for_each(|_| self.settle_newest(Ending::REJECTED));
        (refusal?.wait() == Wait::ForRelease).then_some(taken)
    }

    /// Checks that `self` has the snapshot and metrics that `expected` has.
    pub(super) fn looks_like(&self, expected: &Self) -> Finding {
        same("metrics", self.metrics(), expected.metrics())?;
        same("snapshot", self.policy.snapshot(self.now), expected.policy.snapshot(expected.now))
    }

    /// Takes a step with both, and checks that they decide and look the same.
    pub(super) fn step_with(&mut self, expected: &mut Self, step: Step) -> Finding {
        same("decision", self.take(step), expected.take(step))
            .and_then(|()| self.looks_like(expected))
            .map_err(|difference| format!("at {step:?}, {difference}"))
    }

    /// Checks that both look the same now, and through a stretch of the history.
    pub(super) fn behaves_like(&mut self, expected: &mut Self, history: &mut History) -> Finding {
        self.looks_like(expected)?;
        history.stretch().into_iter().try_for_each(|step| self.step_with(expected, step))
    }
}

fn same<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Finding {
    if found == expected {
        return Ok(());
    }
    Err(format!("there is a difference in the {what}\n     found: {found:?}\n  expected: {expected:?}"))
}
