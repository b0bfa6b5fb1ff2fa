//! What the executor needs of a pipeline, whether that is on the heap or in a `static`.

use super::gate::Gate;
use crate::call::{WaitQueue, Waiter};
use crate::config::{ConfigError, Source, check};
use crate::policy::{BreakerPolicy, Env, Policy, Refusal, Request, Settlement};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::slots::Slots;
use crate::time::{Runtime, Span};
use crate::{Breaker, Budget, Hedge, Observer, Queue, Retry, TraceId};

/// The settings that every call reads.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub(crate) timeout: Span,
    pub(crate) attempt_timeout: Span,
    pub(crate) dry_run: bool,
}

impl Limits {
    pub(crate) const fn validate(&self) -> Result<(), ConfigError> {
        check!(ConfigError::duration("timeout", self.timeout));
        check!(ConfigError::duration("attempt_timeout", self.attempt_timeout));
        ConfigError::duration_within(("attempt_timeout", self.attempt_timeout), ("timeout", self.timeout))
    }
}

/// One policy's refusal, after which the others have their permits back.
#[derive(Debug)]
pub struct Denial {
    pub(crate) refusal: Refusal,
    /// False if, even for a moment, the call held nothing that another could be waiting for.
    pub(crate) held_room: bool,
}

/// A pipeline's settings and state. Only this crate implements it; use it as a bound.
///
/// A part that a pipeline can never have is a constant `None`, and its code is left out.
pub trait Host {
    /// Its clock and timers.
    type Runtime: Runtime;
    /// Its policies, in the order of admission.
    type Policy: Policy;
    /// Its observers.
    type Observer: Observer;
    #[doc(hidden)]
    type Breaker: Source<Breaker>;
    #[doc(hidden)]
    type Budget: Source<Budget>;
    #[doc(hidden)]
    type Hedge: Source<Hedge>;
    #[doc(hidden)]
    type Waiters: Slots<Waiter>;
    /// Room for an attempt's permits, which is empty by default.
    #[doc(hidden)]
    type Permits: Default;

    /// False if it has no hedge estimator, so that a call which needs one fails the build.
    #[doc(hidden)]
    const HEDGES: bool = true;
    /// The same, for the gate and a drain.
    #[doc(hidden)]
    const DRAINS: bool = true;

    #[doc(hidden)]
    fn name(&self) -> &str;
    #[doc(hidden)]
    fn runtime(&self) -> &Self::Runtime;
    #[doc(hidden)]
    fn policy(&self) -> &Self::Policy;
    /// Asks every policy, and leaves `permits` empty if one refuses.
    #[doc(hidden)]
    fn admit(
        &self,
        permits: &mut Self::Permits,
        request: &mut Request,
        env: &mut impl Env,
    ) -> Result<(), Denial>;
    /// Gives back whatever is in `permits`.
    #[doc(hidden)]
    fn settle(&self, permits: &mut Self::Permits, settlement: &Settlement, env: &mut impl Env);
    #[doc(hidden)]
    fn observer(&self) -> &Self::Observer;
    #[doc(hidden)]
    fn limits(&self) -> Limits;
    #[doc(hidden)]
    fn breaker(&self) -> Option<&BreakerPolicy<Self::Breaker>>;
    #[doc(hidden)]
    fn retry(&self) -> Option<Retry>;
    #[doc(hidden)]
    fn budget(&self) -> Option<&BudgetPolicy<Self::Budget>>;
    #[doc(hidden)]
    fn hedge(&self) -> Option<&HedgePolicy<Self::Hedge>>;
    /// Whether a call may join the queue now.
    #[doc(hidden)]
    fn queue(&self) -> Option<Queue>;
    /// The calls in the queue, which may outlast the setting.
    #[doc(hidden)]
    fn waiters(&self) -> Option<&WaitQueue<Self::Waiters>>;
    #[doc(hidden)]
    fn gate(&self) -> Option<&Gate>;
    /// Whether these show in `counted_attempts`.
    #[doc(hidden)]
    fn counts(permits: &Self::Permits) -> bool;
    #[doc(hidden)]
    fn counted_attempts(&self) -> u32;
    #[doc(hidden)]
    fn quota_index(&self, name: &str) -> Option<usize>;
    #[doc(hidden)]
    fn random(&self) -> u32;
    /// A new id, made without a random draw, so that watching a pipeline does not change it.
    #[doc(hidden)]
    fn trace_id(&self) -> TraceId;
}

/// A way to reach a [`Host`]: a reference, or an `Arc`.
pub trait Handle: Clone {
    /// What it reaches.
    type Host: Host;

    /// Reaches it.
    fn host(&self) -> &Self::Host;

    /// The limits of a call made through it, which a stream or a connection bends.
    #[doc(hidden)]
    #[inline(always)]
    fn call_limits(&self) -> Limits {
        self.host().limits()
    }

    /// Likewise, how such a call retries.
    #[doc(hidden)]
    #[inline(always)]
    fn call_retry(&self) -> Option<Retry> {
        self.host().retry()
    }
}

impl<T: Host> Handle for &T {
    type Host = T;

    #[inline(always)]
    fn host(&self) -> &T {
        self
    }
}

#[cfg(feature = "std")]
impl<T: Host> Handle for std::sync::Arc<T> {
    type Host = T;

    #[inline(always)]
    fn host(&self) -> &T {
        self
    }
}

pub(crate) type RuntimeOf<H> = <<H as Handle>::Host as Host>::Runtime;
pub(crate) type TimerOf<H> = <RuntimeOf<H> as Runtime>::Timer;
pub(crate) type PermitsOf<H> = <<H as Handle>::Host as Host>::Permits;
