//! Which records each policy has. Tuples, options and pointers leave no trace in the format.

use postcard::experimental::max_size::MaxSize;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RECORD_OVERHEAD, SnapshotError};
use crate::config::Source;
use crate::policy::{
    BreakerPolicy, BulkheadPolicy, FairnessPolicy, LimiterPolicy, PushbackPolicy, Quota, RateLimitPolicy,
    ThrottlerPolicy,
};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::{AdaptiveLimit, Breaker, Budget, Bulkhead, Hedge, Policy, Pushback, RateLimit, Throttler};

/// A policy that has a place in its pipeline's snapshots. `docs/operating.md` has an example.
#[diagnostic::on_unimplemented(
    note = "a pipeline has snapshots only if the user's own policy implements `Persist`"
)]
pub trait Persist: Policy {
    /// The most that its records take: for each, [`RECORD_OVERHEAD`] and the longest encoding of the
    /// policy's snapshot in the `postcard` format.
    const MAX_BYTES: usize;

    /// Passes each policy in it that has something to remember to [`Records::record`].
    ///
    /// # Errors
    /// Those of `records`.
    fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError>;
}

/// A snapshot that is being written or read. Only this crate implements it.
pub trait Records {
    /// Saves or restores `policy` under `name`. Records of one name are matched in order.
    ///
    /// # Errors
    /// There is no room for the record, or the snapshot has no such record.
    fn record<P>(&mut self, name: &str, policy: &P) -> Result<(), SnapshotError>
    where
        P: Policy<Snapshot: Serialize + DeserializeOwned>,
    {
        self.record_of(name, None, policy)
    }

    #[doc(hidden)]
    fn record_of<P>(&mut self, name: &str, quota: Option<&str>, policy: &P) -> Result<(), SnapshotError>
    where
        P: Policy<Snapshot: Serialize + DeserializeOwned>;
}

pub(crate) const FAIRNESS: &str = "fairness";
const BUDGET: &str = "budget";
const HEDGE: &str = "hedge";
const RATE_LIMIT: &str = "rate_limit";

/// Records that either side may lack, because a pipeline can have these parts without naming them.
/// A part that a later release gives every pipeline belongs here too.
pub(super) const OPTIONAL: [&str; 3] = [FAIRNESS, BUDGET, HEDGE];

macro_rules! one_record {
    ($([$($generics:tt)*] $policy:ty = $name:expr;)*) => {$(
        impl<$($generics)*> Persist for $policy {
            const MAX_BYTES: usize = RECORD_OVERHEAD + Self::Snapshot::POSTCARD_MAX_SIZE;

            fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
                records.record($name, self)
            }
        }
    )*};
}

// These names are part of the format.
one_record! {
    [S: Source<Pushback>] PushbackPolicy<S> = "pushback";
    [S: Source<Breaker>] BreakerPolicy<S> = "breaker";
    [const TENANTS: usize] FairnessPolicy<TENANTS> = FAIRNESS;
    [S: Source<Throttler>] ThrottlerPolicy<S> = "throttler";
    [S: Source<AdaptiveLimit>] LimiterPolicy<S> = "adaptive_limit";
    [S: Source<Bulkhead>] BulkheadPolicy<S> = "bulkhead";
    [S: Source<RateLimit>, const SLOTS: usize] RateLimitPolicy<S, SLOTS> = RATE_LIMIT;
    [S: Source<Budget>] BudgetPolicy<S> = BUDGET;
    [S: Source<Hedge>] HedgePolicy<S> = HEDGE;
}

impl<N: AsRef<str>, P: Persist<Snapshot: Serialize + DeserializeOwned>> Persist for Quota<N, P> {
    const MAX_BYTES: usize = P::MAX_BYTES;

    fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
        records.record_of(RATE_LIMIT, Some(self.name()), self.policy())
    }
}

impl<P: Persist> Persist for Option<P> {
    const MAX_BYTES: usize = P::MAX_BYTES;

    fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
        self.as_ref().map_or(Ok(()), |policy| policy.records(records))
    }
}

macro_rules! pointer {
    ($pointer:ty) => {
        impl<P: Persist> Persist for $pointer {
            const MAX_BYTES: usize = P::MAX_BYTES;

            fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
                P::records(self, records)
            }
        }
    };
}

pointer!(&P);
#[cfg(feature = "std")]
pointer!(std::sync::Arc<P>);
#[cfg(feature = "std")]
pointer!(std::boxed::Box<P>);

macro_rules! tuple {
    ($($policy:ident $index:tt)*) => {
        #[allow(unused_variables, reason = "the empty tuple has no records")]
        impl<$($policy: Persist),*> Persist for ($($policy,)*) {
            const MAX_BYTES: usize = 0 $(+ $policy::MAX_BYTES)*;

            fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
                $(self.$index.records(records)?;)*
                Ok(())
            }
        }
    };
}

tuple!();
tuple!(A 0);
tuple!(A 0 B 1);
tuple!(A 0 B 1 C 2);
tuple!(A 0 B 1 C 2 D 3);
tuple!(A 0 B 1 C 2 D 3 E 4);
tuple!(A 0 B 1 C 2 D 3 E 4 F 5);
