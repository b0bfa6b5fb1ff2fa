//! A pipeline or a policy for each key: one breaker per host, one quota per customer.

mod builder;
mod entry;
mod overflow;
mod pipelines;
mod policies;
mod roster;
mod table;

use core::borrow::Borrow;
use core::hash::Hash;
use std::sync::Arc;

pub use builder::Builder;
pub use entry::Member;
pub use pipelines::KeyedPipelines;
pub use policies::{KeyedPermit, TokenBucket};
use table::Table;

use crate::time::Clock;

/// A pipeline or a [`Policy`](crate::Policy) `V` for each key `K`, made on first use. Clones share
/// the keys. Use the `Keyed` of your runtime's adapter, which fills in the clock `C`.
///
/// Lookups evict keys that are idle, and a new key that finds no room evicts one that has not been
/// used lately. A key is never evicted while it has an open breaker, a spent quota, a pause or
/// calls in flight. A new key that can evict nothing shares one overflow `V`, and when it later
/// gets a `V` of its own, that starts from what the overflow has spent.
///
/// Looking up a key that is present allocates nothing, and any lookup takes constant time.
pub struct Keyed<K, V, C>(Arc<Table<K, V, C>>);

impl<K: Hash + Eq + Clone, V: Member<C>, C: Clock> Keyed<K, V, C> {
    /// Starts a map of 1,000 keys, each kept until it has been idle for 10 minutes.
    pub fn builder() -> Builder<K, V, C>
    where
        C: Default,
    {
        Builder::new(C::default())
    }

    /// How many keys have a `V` of their own. An idle key counts until a lookup evicts it.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether no key has a `V` of its own.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `key` has a `V` of its own. Asking does not count as using it.
    pub fn contains<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.entries.contains_key(key)
    }

    /// Removes `key`, even with an open breaker or a spent quota, and returns whether it did. A
    /// pipeline's calls in flight go on; a policy is not removed while its permits are out.
    ///
    /// This takes time in proportion to the number of keys.
    pub fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.remove(key)
    }
}

impl<K, V, C> Clone for Keyed<K, V, C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V, C> core::fmt::Debug for Keyed<K, V, C> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Keyed")
            .field("capacity", &self.0.capacity)
            .field("idle_for", &self.0.idle_for)
            .finish_non_exhaustive()
    }
}
