use core::time::Duration;

use super::{Env, MAX_QUOTAS};
use crate::time::{Instant, Span};
use crate::{Outcome, Verdict};

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settlement {
    pub(crate) outcome: Outcome,
    /// `NEVER` if it is not known.
    pub(crate) sent_at: Instant,
    /// `NEVER` if it is the time since `sent_at`, for which the clock has yet to be read.
    pub(crate) latency: Span,
    pub(crate) true_costs: TrueCosts,
}

/// What an attempt turned out to cost the rate limit, and then each named quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrueCosts([u32; MAX_QUOTAS + 1]);

impl TrueCosts {
    pub(crate) const UNKNOWN: Self = Self([u32::MAX; MAX_QUOTAS + 1]);

    #[inline]
    pub(crate) fn get(&self, meter: usize) -> Option<u32> {
        self.0.get(meter).copied().filter(|&cost| cost != u32::MAX)
    }

    pub(crate) fn set(&mut self, meter: usize, cost: u32) {
        if let Some(place) = self.0.get_mut(meter) {
            *place = cost.min(u32::MAX - 1);
        }
    }
}

impl Settlement {
    /// An attempt that was admitted and then not sent.
    pub const REJECTED: Self = Self {
        outcome: Outcome::new(Verdict::Rejected),
        sent_at: Instant::NEVER,
        latency: Span::ZERO,
        true_costs: TrueCosts::UNKNOWN,
    };

    /// An attempt that took `latency`, not counting any wait before it was sent.
    #[inline]
    pub fn new(outcome: impl Into<Outcome>, latency: Duration) -> Self {
        Self { outcome: outcome.into(), latency: Span::of(latency), ..Self::REJECTED }
    }

    /// Says when it was sent, which lets a breaker date a success without reading the clock.
    #[must_use]
    #[inline]
    pub const fn with_sent_at(mut self, sent_at: Instant) -> Self {
        self.sent_at = sent_at;
        self
    }

    /// Says what it really cost. The difference from the estimate becomes a refund or a debt.
    #[must_use]
    pub fn with_true_cost(mut self, cost: u32) -> Self {
        self.true_costs.set(0, cost);
        self
    }

    /// The verdict, with the server's hint.
    #[inline]
    pub const fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The verdict.
    #[inline]
    pub const fn verdict(&self) -> Verdict {
        self.outcome.verdict()
    }

    /// When it was sent, if that is known. In a pipeline with a timed policy it always is.
    #[inline]
    pub fn sent_at(&self) -> Option<Instant> {
        (self.sent_at != Instant::NEVER).then_some(self.sent_at)
    }

    /// What it really cost, if the caller said.
    #[inline]
    pub fn true_cost(&self) -> Option<u32> {
        self.true_costs.get(0)
    }

    /// How long it took, or took to its first byte. Asking may read the clock.
    pub fn latency(&self, env: &mut impl Env) -> Duration {
        self.latency_span(env).duration()
    }

    #[inline]
    pub(crate) fn latency_span(&self, env: &mut impl Env) -> Span {
        if self.latency == Span::NEVER { env.now().since(self.sent_at) } else { self.latency }
    }
}
