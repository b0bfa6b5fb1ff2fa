//! A cache whose values are kept by the user's own store.

mod builder;
mod erased;
mod exchange;
mod remote;

use core::fmt;
use core::time::Duration;
use std::boxed::Box;

pub use builder::StoreBuilder;
pub use remote::Remote;

use super::Cache;
use crate::policy::TenantId;

/// A cache on runtime `R` that keeps its values in a [`Store`], and none in this process. Clones are
/// cheap. It is made by [`Builder::store`](super::Builder::store).
pub type StoreCache<K, V, R> = Cache<Remote<K, V, R>>;

/// A store's own error.
pub type BoxError = Box<dyn core::error::Error + Send + Sync>;

/// Keeps values `V` by key `K` and tenant, as a rule outside the process.
///
/// Write the methods as `async fn`s; a synchronous store just never awaits. The cache decides what
/// is fresh, bounds each method's time by dropping its future, and goes on without a store that
/// fails. Of the concurrent calls for a key in one process, only one reaches the store.
///
/// The store must keep tenants apart: no tenant, the number 7 and the text `"7"` are three.
pub trait Store<K, V>: Send + Sync + 'static {
    /// The right to load one key, among all the processes that share the store. Dropping it must
    /// release it. A store without [`lease`](Self::lease) uses `()`.
    type Lease: Send + 'static;

    /// Gives the value, fresh or stale. Give `None` for one that cannot be decoded, so that it is
    /// replaced: after an error, the call does not use the store again.
    fn get(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &K,
    ) -> impl Future<Output = Result<Option<Stored<V>>, BoxError>> + Send;

    /// Keeps a value, and then releases the lease that it was loaded under, if any.
    ///
    /// Write nothing if that lease has been revoked. An invalidation then beats a load in any
    /// process, where without leases it beats only those in its own.
    fn put(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &K,
        value: &V,
        lifetime: Lifetime,
        lease: Option<Self::Lease>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Removes a key's values, and revokes its leases, for every tenant and for none.
    fn invalidate(&self, key: &K) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// As [`invalidate`](Self::invalidate), for one tenant.
    fn invalidate_for(
        &self,
        tenant: TenantId<'_>,
        key: &K,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// As [`invalidate`](Self::invalidate), for every key.
    fn clear(&self) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Tries to take the key's lease, without waiting for it. The lease must lapse after `term`.
    ///
    /// It is asked for when [`get`](Self::get) finds nothing fresh. Once it is granted the cache
    /// calls `get` again, since the last holder may just have finished. While it is held elsewhere
    /// the cache repeats both, for up to [`lease_wait`](StoreBuilder::lease_wait).
    ///
    /// Make the `Lease` before sending the request, so that dropping this future releases it too.
    fn lease(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &K,
        term: Duration,
    ) -> impl Future<Output = Result<Claim<Self::Lease>, BoxError>> + Send {
        let _ = (tenant, key, term);
        async { Ok(Claim::Unneeded) }
    }
}

/// A value from a [`Store`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored<V> {
    /// What was put.
    pub value: V,
    /// How long ago it was put.
    pub age: Duration,
    /// The [`Lifetime::ttl`] that it was put with.
    pub ttl: Duration,
}

/// How long a [`Store`] is to keep a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// How long it is fresh. The store gives this back with it.
    pub ttl: Duration,
    /// When the store can drop it: the time to live, and any time in which it may be served stale.
    /// It is above zero.
    pub keep_for: Duration,
}

/// A [`Store`]'s answer to a request for a lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim<L> {
    /// The caller is to load the value.
    Granted(L),
    /// Another process is loading it.
    Held,
    /// The store has no leases, and each process loads for itself.
    Unneeded,
}

/// Why a [`Store`] did not confirm an invalidation. The old value may still be served.
#[derive(Debug)]
#[non_exhaustive]
pub enum StoreError {
    /// It did not answer in time.
    TimedOut,
    /// It gave this error.
    Failed(BoxError),
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut => f.write_str("the cache's store did not answer in time"),
            Self::Failed(error) => write!(f, "the cache's store failed: {error}"),
        }
    }
}

impl core::error::Error for StoreError {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        match self {
            Self::TimedOut => None,
            Self::Failed(error) => Some(&**error),
        }
    }
}
