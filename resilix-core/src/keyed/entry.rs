//! What the map holds for one key, and when it may let that go.

use crate::policy::{BreakerState, Policy, PolicyMetrics, Status};
use crate::sync::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use crate::time::{Instant, Span};

/// What a [`Keyed`](super::Keyed) on clock `C` can hold: a pipeline on that clock, or any [`Policy`].
pub trait Member<C> {
    #[doc(hidden)]
    fn standing(&self, now: Instant) -> Standing;

    /// Takes on what `other` has learned and spent.
    #[doc(hidden)]
    fn inherit(&self, other: &Self, now: Instant);

    #[doc(hidden)]
    fn refuses_new_calls(&self) -> bool {
        false
    }
}

/// What forgetting a key would cost, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// A fresh start would admit no more.
    AtRest,
    /// It holds calls back until they show that it need not, which an idle key's never will.
    Recovering,
    /// It holds calls back until some time has passed, or an operator says otherwise.
    Restricted,
    /// It has calls in flight.
    InUse,
}

impl Standing {
    pub(super) fn of_policy(policy: &impl Policy, now: Instant) -> Self {
        let mut standing = Self::AtRest;
        policy.metrics(now, &mut |metrics| standing = standing.max(Self::of_metrics(metrics)));
        standing
    }

    fn of_metrics(metrics: PolicyMetrics<'_>) -> Self {
        match metrics {
            PolicyMetrics::RateLimit { available, capacity, .. } if available < capacity => Self::Restricted,
            PolicyMetrics::Breaker { state: BreakerState::ForcedClosed, .. }
            | PolicyMetrics::Custom { status: Status::Limiting, .. } => Self::Restricted,
            _ => match metrics.status() {
                Status::Ready => Self::AtRest,
                Status::Limiting => Self::Recovering,
                Status::Unavailable => Self::Restricted,
            },
        }
    }
}

pub(super) struct Entry<V> {
    pub(super) value: V,
    /// Never before its last use.
    used_by: AtomicU64,
    /// Permits that are out, if it is a policy.
    pub(super) permits: AtomicU32,
    /// Whether it was used again since eviction last considered it.
    reused: AtomicBool,
}

impl<V> Entry<V> {
    pub(super) fn new(value: V, now: Instant) -> Self {
        let used_by = AtomicU64::new(now.as_nanos());
        Self { value, used_by, permits: AtomicU32::new(0), reused: AtomicBool::new(false) }
    }

    /// Notes a use. The time is rounded up, so that a busy key is seldom written to.
    #[inline]
    pub(super) fn touch(&self, now: Instant, idle_for: Span) {
        if now.as_nanos() > self.used_by.load(Ordering::Relaxed) {
            self.used_by.store(now.plus(Span(idle_for.0 / 16)).as_nanos(), Ordering::Relaxed);
        }
        if !self.reused.load(Ordering::Relaxed) {
            self.reused.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn take_reused(&self) -> bool {
        self.reused.swap(false, Ordering::Relaxed)
    }

    pub(super) fn is_idle(&self, now: Instant, idle_for: Span) -> bool {
        now.since(Instant::from_nanos(self.used_by.load(Ordering::Relaxed))) >= idle_for
    }

    pub(super) fn standing<C>(&self, now: Instant, idle_for: Span) -> Standing
    where
        V: Member<C>,
    {
        if self.permits.load(Ordering::Acquire) > 0 {
            return Standing::InUse;
        }
        match self.value.standing(now) {
            Standing::Recovering if self.is_idle(now, idle_for) => Standing::AtRest,
            standing => standing,
        }
    }
}
