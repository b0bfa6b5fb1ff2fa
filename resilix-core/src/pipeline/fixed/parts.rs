//! The types that `static_pipeline!` puts together: each part of a plan is present or takes no room.

use core::marker::PhantomData;

pub use heapless::Vec as FixedVec;

use super::Plan;
pub use super::plan::Layout;
use crate::call::WaitQueue;
pub use crate::call::Waiter;
use crate::config::Source;
use crate::pipeline::gate::Gate;
use crate::policy::{
    BreakerPolicy, BulkheadPolicy, FairnessPolicy, LimiterPolicy, Policy, PushbackPolicy, Quota,
    RateLimitPolicy, ThrottlerPolicy,
};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::slots::Slots;
use crate::time::Runtime;
use crate::{
    AdaptiveLimit, Breaker, Budget, Bulkhead, Event, Hedge, Observer, Pushback, RateLimit, Throttler,
};

/// One `static_pipeline!`, as a type. Only that macro implements it.
pub trait Declaration: Sized + 'static {
    /// The name of the `static`.
    const IDENTIFIER: &'static str;
    const PLAN: Plan;
    const LAYOUT: Layout = Self::PLAN.layout();

    type Runtime: Runtime;
    type Own: Policy;

    type Budget: Room;
    type Hedge: Room;
    type Pushback: Room;
    type Breaker: Room;
    type Throttler: Room;
    type Limiter: Room;
    type Bulkhead: Room;
    type Queue: Room;
    type Gate: Room;

    type Fairness: Policy + Fresh;
    type Rate: Policy + Fresh;
    type Quotas: Policy + Fresh;
    type Waiters: Slots<Waiter>;
}

/// A part as it is before the first call.
pub trait Fresh {
    const NEW: Self;
}

/// Either holds a part, or is `()` in its place.
pub trait Room {
    type For<T: Fresh>: Fresh;
    type Policy<P: Policy + Fresh>: Policy + Fresh;

    fn get<T: Fresh>(part: &Self::For<T>) -> Option<&T>;

    fn policy<P: Policy + Fresh>(part: &Self::Policy<P>) -> Option<&P>;
}

#[derive(Debug)]
pub struct Named<const NAMED: bool>;

impl Room for Named<true> {
    type For<T: Fresh> = T;
    type Policy<P: Policy + Fresh> = P;

    #[inline(always)]
    fn get<T: Fresh>(part: &T) -> Option<&T> {
        Some(part)
    }

    #[inline(always)]
    fn policy<P: Policy + Fresh>(part: &P) -> Option<&P> {
        Some(part)
    }
}

impl Room for Named<false> {
    type For<T: Fresh> = ();
    type Policy<P: Policy + Fresh> = ();

    #[inline(always)]
    fn get<T: Fresh>((): &()) -> Option<&T> {
        None
    }

    #[inline(always)]
    fn policy<P: Policy + Fresh>((): &()) -> Option<&P> {
        None
    }
}

pub(super) type In<R, T> = <R as Room>::For<T>;
pub(super) type PolicyIn<R, P> = <R as Room>::Policy<P>;

pub type Fairness<const NAMED: bool, const TENANTS: usize> = PolicyIn<Named<NAMED>, FairnessPolicy<TENANTS>>;
pub type Rate<D, const NAMED: bool, const SLOTS: usize> =
    PolicyIn<Named<NAMED>, RateLimitPolicy<Flash<D>, SLOTS>>;
pub type NamedQuota<D, const METER: usize, const NAMED: bool, const SLOTS: usize> =
    PolicyIn<Named<NAMED>, Quota<Flash<D, METER>, RateLimitPolicy<Flash<D, METER>, SLOTS>>>;

/// Stands for the settings of `D`, in no RAM. `METER` is 0 for the rate limit, and from 1 for quotas.
pub struct Flash<D, const METER: usize = 0>(PhantomData<fn() -> D>);

impl<D, const METER: usize> core::fmt::Debug for Flash<D, METER> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str("Flash")
    }
}

/// The placeholders are for parts that the plan does not name, which are never read.
macro_rules! in_flash {
    ($($settings:ty: $named:expr, or $placeholder:expr;)*) => {$(
        impl<D: Declaration, const METER: usize> Source<$settings> for Flash<D, METER> {
            #[inline(always)]
            fn read<R>(&self, read: impl FnOnce(&$settings) -> R) -> R {
                read(const { &if let Some(settings) = $named { settings } else { $placeholder } })
            }
        }
    )*};
}

in_flash! {
    Budget: D::PLAN.budget(), or Budget::new();
    Hedge: D::PLAN.hedge, or Hedge::new();
    Pushback: D::PLAN.pushback, or Pushback::new();
    Breaker: D::PLAN.breaker, or Breaker::new();
    Throttler: D::PLAN.throttler, or Throttler::new();
    AdaptiveLimit: D::PLAN.adaptive_limit, or AdaptiveLimit::new();
    Bulkhead: D::PLAN.bulkhead, or Bulkhead::new(1);
    RateLimit: D::LAYOUT.rates[METER], or RateLimit::per_second(1);
}

/// The name of a quota.
impl<D: Declaration, const METER: usize> AsRef<str> for Flash<D, METER> {
    fn as_ref(&self) -> &str {
        const { D::PLAN.quotas[METER - 1].expect("only a named quota has room").0 }
    }
}

impl<D: Declaration> Observer for Flash<D> {
    #[inline(always)]
    fn observe(&self, event: &Event<'_>) {
        if let Some(observer) = const { D::PLAN.observer } {
            observer.observe(event);
        }
    }

    #[inline(always)]
    fn is_enabled(&self) -> bool {
        match const { D::PLAN.observer } {
            Some(observer) => observer.is_enabled(),
            None => false,
        }
    }
}

macro_rules! fresh {
    ($([$($generics:tt)*] $part:ty = $new:expr;)*) => {$(
        impl<$($generics)*> Fresh for $part {
            const NEW: Self = $new;
        }
    )*};
}

fresh! {
    [] () = ();
    [A: Fresh, B: Fresh] (A, B) = (A::NEW, B::NEW);
    [A: Fresh, B: Fresh, C: Fresh] (A, B, C) = (A::NEW, B::NEW, C::NEW);
    [D, const METER: usize] Flash<D, METER> = Self(PhantomData);
    [] Gate = Self::new();
    [S: Slots<Waiter>] WaitQueue<S> = Self::new();
    [const TENANTS: usize] FairnessPolicy<TENANTS> = Self::new();
    [S: Fresh] BudgetPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] HedgePolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] PushbackPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] BreakerPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] ThrottlerPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] LimiterPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh] BulkheadPolicy<S> = Self::from_source(S::NEW);
    [S: Fresh, const SLOTS: usize] RateLimitPolicy<S, SLOTS> = Self::from_source(S::NEW);
    [D, const METER: usize, P: Fresh] Quota<Flash<D, METER>, P> = Self::new(Flash::NEW, METER - 1, P::NEW);
}
