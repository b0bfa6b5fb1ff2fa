//! Policies: the state machines that decide whether an attempt may start.
//!
//! Each built-in policy has a type for its settings, such as [`Bulkhead`], which is what a pipeline
//! builder takes, and one for its running state, such as [`BulkheadPolicy`], for composing by hand.

mod breaker;
mod bulkhead;
mod compose;
mod fairness;
mod limiter;
mod metrics;
mod pressure;
mod pushback;
mod rate_limit;
mod refusal;
mod request;
mod settlement;
mod tenant;
mod throttler;

use core::fmt::Debug;
use core::task::Waker;
use core::time::Duration;

pub use breaker::{Breaker, BreakerPermit, BreakerPolicy, BreakerSnapshot};
pub use bulkhead::{Bulkhead, BulkheadPolicy, BulkheadSnapshot};
pub use fairness::{FairnessPermit, FairnessPolicy, FairnessSnapshot};
pub use limiter::{AdaptiveLimit, LimiterPermit, LimiterPolicy, LimiterSnapshot};
pub use metrics::{BreakerState, PolicyMetrics, Status};
pub use pushback::{Pushback, PushbackPolicy, PushbackSnapshot};
pub use rate_limit::{Quota, RateLimit, RateLimitPermit, RateLimitPolicy, RateLimitSnapshot};
pub(crate) use refusal::Until;
pub use refusal::{Refusal, Wait};
pub use request::{MAX_QUOTAS, Priority, Request};
pub use settlement::Settlement;
pub(crate) use settlement::TrueCosts;
pub use tenant::{Tenant, TenantId};
pub use throttler::{Throttler, ThrottlerPermit, ThrottlerPolicy, ThrottlerSnapshot};

use crate::EventKind;
use crate::random::Random;
use crate::time::{Clock, Instant};

/// Decides whether an attempt may start, and learns from how it ends.
///
/// A policy never waits, and each method takes bounded time. `Option<P>`, tuples, `&P` and `Arc<P>`
/// are policies. A tuple admits from left to right, all or nothing, and settles from right to left.
///
/// # The law
/// A permit that is at once settled as [`Rejected`](crate::Verdict::Rejected) leaves the policy's
/// snapshot, metrics and later decisions as time alone would have, given the same random draws.
/// That is what lets an inner refusal refund a token and free a probe slot. The
/// `resilix-conformance` crate checks it for any policy.
pub trait Policy {
    /// Proof of admission, which must be given back to [`settle`](Self::settle) exactly once.
    type Permit;

    /// What the policy has learned. It holds ages and not clock readings, and no permits.
    type Snapshot: Clone + PartialEq + Debug;

    /// Admits an attempt.
    ///
    /// # Errors
    /// The refusal says whether and when it is worth asking again.
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<Self::Permit, Refusal>;

    /// Takes a permit back, with how its attempt ended.
    fn settle(&self, permit: Self::Permit, settlement: &Settlement, env: &mut impl Env);

    /// Reports the present state, once for each policy inside this one. It changes nothing.
    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>));

    /// Records what the policy has learned. It changes nothing.
    fn snapshot(&self, now: Instant) -> Self::Snapshot;

    /// Takes on a snapshot that was made `away` ago, perhaps under another clock or other settings.
    /// Permits that are out stay good.
    fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant);

    /// Forgets what it has learned. Permits that are out stay good.
    fn reset(&self);

    /// Whether [`settle`](Self::settle) looks at latency or the time of sending. If no policy does,
    /// a call may never read the clock.
    #[inline]
    fn is_timed(&self) -> bool {
        true
    }

    /// Whether it could ever admit a request of this cost. A pipeline asks once any policy has
    /// refused, so that a call does not wait for one limit when another will never take it.
    fn can_afford(&self, _request: &Request) -> bool {
        true
    }
}

/// What a policy gets from its caller. A pair of a [`Clock`] and a [`Random`] is one.
pub trait Env {
    /// The time. A pipeline reads its clock on first use, and every policy shares the reading.
    fn now(&mut self) -> Instant;

    /// A uniform random draw.
    fn random(&mut self) -> u32;

    /// Tells the pipeline's observers. Call it outside any lock.
    #[inline]
    fn emit(&mut self, _event: EventKind) {}

    /// What wakes the caller, if it can wait for an answer: see [`Wait::ForAnswer`]. A hedge, a dry
    /// run and a permit taken with `now` cannot.
    #[inline]
    fn waker(&self) -> Option<&Waker> {
        None
    }
}

impl<C: Clock, R: Random> Env for (C, R) {
    #[inline]
    fn now(&mut self) -> Instant {
        self.0.now()
    }

    #[inline]
    fn random(&mut self) -> u32 {
        self.1.draw()
    }
}
