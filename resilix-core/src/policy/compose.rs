//! Nothing, options, tuples and pointers as policies.

use core::time::Duration;

use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement};
use crate::time::Instant;

impl<P: Policy> Policy for Option<P> {
    type Permit = Option<P::Permit>;
    type Snapshot = Option<P::Snapshot>;

    #[inline(always)]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<Self::Permit, Refusal> {
        match self {
            Some(policy) => policy.admit(request, env).map(Some),
            None => Ok(None),
        }
    }

    #[inline(always)]
    fn settle(&self, permit: Self::Permit, settlement: &Settlement, env: &mut impl Env) {
        if let (Some(policy), Some(permit)) = (self, permit) {
            policy.settle(permit, settlement, env);
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        if let Some(policy) = self {
            policy.metrics(now, report);
        }
    }

    fn snapshot(&self, now: Instant) -> Self::Snapshot {
        self.as_ref().map(|policy| policy.snapshot(now))
    }

    fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant) {
        if let (Some(policy), Some(snapshot)) = (self, snapshot) {
            policy.restore(snapshot, away, now);
        }
    }

    fn reset(&self) {
        if let Some(policy) = self {
            policy.reset();
        }
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.as_ref().is_some_and(P::is_timed)
    }

    fn can_afford(&self, request: &Request) -> bool {
        self.as_ref().is_none_or(|policy| policy.can_afford(request))
    }
}

macro_rules! pointer {
    ($pointer:ty, $refusal:expr) => {
        impl<P: Policy> Policy for $pointer {
            type Permit = P::Permit;
            type Snapshot = P::Snapshot;

            #[inline]
            fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<P::Permit, Refusal> {
                P::admit(self, request, env).map_err($refusal)
            }

            #[inline]
            fn settle(&self, permit: P::Permit, settlement: &Settlement, env: &mut impl Env) {
                P::settle(self, permit, settlement, env);
            }

            fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
                P::metrics(self, now, report);
            }

            fn snapshot(&self, now: Instant) -> P::Snapshot {
                P::snapshot(self, now)
            }

            fn restore(&self, snapshot: &P::Snapshot, away: Duration, now: Instant) {
                P::restore(self, snapshot, away, now);
            }

            fn reset(&self) {
                P::reset(self);
            }

            #[inline]
            fn is_timed(&self) -> bool {
                P::is_timed(self)
            }

            fn can_afford(&self, request: &Request) -> bool {
                P::can_afford(self, request)
            }
        }
    };
}

pointer!(&P, Refusal::of_shared_policy);
#[cfg(feature = "std")]
pointer!(std::sync::Arc<P>, Refusal::of_shared_policy);
#[cfg(feature = "std")]
pointer!(std::boxed::Box<P>, core::convert::identity);

/// Settles the named permits, last first.
macro_rules! settle_in_reverse {
    ($settlement:expr, $env:expr;) => {};
    ($settlement:expr, $env:expr; $policy:expr => $permit:expr, $($rest:tt)*) => {
        settle_in_reverse!($settlement, $env; $($rest)*);
        $policy.settle($permit, $settlement, $env);
    };
}

/// Admits each in turn, and on a refusal gives back the permits taken so far.
macro_rules! admit_in_order {
    ($this:ident, $request:ident, $env:ident; [$($taken:ident $at:tt)*]) => {
        Ok(($($taken,)*))
    };
    ($this:ident, $request:ident, $env:ident; [$($taken:ident $at:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        match $this.$index.admit($request, $env) {
            Ok($next) => admit_in_order!($this, $request, $env; [$($taken $at)* $next $index] $($rest)*),
            Err(refusal) => {
                settle_in_reverse!(&Settlement::REJECTED, $env; $($this.$at => $taken,)*);
                Err(refusal)
            }
        }
    };
}

macro_rules! tuple {
    ($($policy:ident $permit:ident $index:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple uses no argument")]
        impl<$($policy: Policy),*> Policy for ($($policy,)*) {
            type Permit = ($($policy::Permit,)*);
            type Snapshot = ($($policy::Snapshot,)*);

            #[cfg_attr(not(target_os = "none"), inline(always))]
            fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<Self::Permit, Refusal> {
                admit_in_order!(self, request, env; [] $($permit $index)*)
            }

            #[cfg_attr(not(target_os = "none"), inline(always))]
            fn settle(&self, permit: Self::Permit, settlement: &Settlement, env: &mut impl Env) {
                settle_in_reverse!(settlement, env; $(self.$index => permit.$index,)*);
            }

            fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
                $(self.$index.metrics(now, report);)*
            }

            fn snapshot(&self, now: Instant) -> Self::Snapshot {
                ($(self.$index.snapshot(now),)*)
            }

            fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant) {
                $(self.$index.restore(&snapshot.$index, away, now);)*
            }

            fn reset(&self) {
                $(self.$index.reset();)*
            }

            #[inline]
            fn is_timed(&self) -> bool {
                false $(|| self.$index.is_timed())*
            }

            fn can_afford(&self, request: &Request) -> bool {
                true $(&& self.$index.can_afford(request))*
            }
        }
    };
}

tuple!();
tuple!(A a 0);
tuple!(A a 0 B b 1);
tuple!(A a 0 B b 1 C c 2);
tuple!(A a 0 B b 1 C c 2 D d 3);
tuple!(A a 0 B b 1 C c 2 D d 3 E e 4);
tuple!(A a 0 B b 1 C c 2 D d 3 E e 4 F f 5);
