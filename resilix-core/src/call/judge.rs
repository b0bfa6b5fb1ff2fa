//! What a caller can say about a result: its verdict, whether to retry it, and what it cost.

use crate::policy::TrueCosts;
use crate::{Outcome, Verdict};

pub trait Classifier<T, E> {
    fn classify(&mut self, result: &Result<T, E>) -> Outcome;
}

/// The default classifier: `Ok` is a success and `Err` is transient.
#[derive(Debug)]
pub struct ByResult;

impl<T, E> Classifier<T, E> for ByResult {
    #[inline]
    fn classify(&mut self, result: &Result<T, E>) -> Outcome {
        Outcome::new(if result.is_ok() { Verdict::Success } else { Verdict::Transient })
    }
}

impl<T, E, F: FnMut(&Result<T, E>) -> O, O: Into<Outcome>> Classifier<T, E> for F {
    #[inline]
    fn classify(&mut self, result: &Result<T, E>) -> Outcome {
        self(result).into()
    }
}

/// Adds to what the classifier said. A call holds a chain of these, as nested pairs.
pub trait Amend<T, E> {
    fn amend(&mut self, result: &Result<T, E>, attempt: u32, outcome: &mut Outcome, costs: &mut TrueCosts);
}

impl<T, E> Amend<T, E> for () {
    #[inline]
    fn amend(&mut self, _: &Result<T, E>, _: u32, _: &mut Outcome, _: &mut TrueCosts) {}
}

impl<T, E, A: Amend<T, E>, B: Amend<T, E>> Amend<T, E> for (A, B) {
    #[inline]
    fn amend(&mut self, result: &Result<T, E>, attempt: u32, outcome: &mut Outcome, costs: &mut TrueCosts) {
        self.0.amend(result, attempt, outcome, costs);
        self.1.amend(result, attempt, outcome, costs);
    }
}

/// A predicate that can forbid a retry.
#[derive(Debug)]
pub struct RetryIf<F>(pub(super) F);

impl<T, E, F: FnMut(&E, u32) -> bool> Amend<T, E> for RetryIf<F> {
    fn amend(&mut self, result: &Result<T, E>, attempt: u32, outcome: &mut Outcome, _: &mut TrueCosts) {
        if let Err(error) = result
            && outcome.is_retryable()
            && !(self.0)(error, attempt)
        {
            *outcome = outcome.permanent();
        }
    }
}

/// Reads an attempt's true cost from its result.
#[derive(Debug)]
pub struct Meter<F> {
    pub(super) meter: usize,
    pub(super) read: F,
}

impl<T, E, F: FnMut(&Result<T, E>) -> Option<u32>> Amend<T, E> for Meter<F> {
    fn amend(&mut self, result: &Result<T, E>, _: u32, _: &mut Outcome, costs: &mut TrueCosts) {
        if let Some(cost) = (self.read)(result) {
            costs.set(self.meter, cost);
        }
    }
}
