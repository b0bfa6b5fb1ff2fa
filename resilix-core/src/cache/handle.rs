//! What a user holds.

use core::fmt;

use super::backend::{Backend, InProcess, KeyOf, Room, ValueOf};
use super::key::{Key, Probe, Scope};
use crate::Tenant;
use crate::policy::TenantId;
use crate::time::Clock;

/// Keeps the values of calls for a time: see [`Call::cached`](crate::call::Call::cached).
///
/// Use the `Cache` of your runtime's adapter, or in firmware its `FixedCache`, which fills in `B`.
/// Each tenant has its own entries, and so do calls that name no tenant.
#[derive(Clone)]
pub struct Cache<B>(pub(super) B);

/// Lets concurrent calls share one execution, and keeps nothing afterwards: see
/// [`Call::single_flight`](crate::call::Call::single_flight).
///
/// Use the `SingleFlight` of your runtime's adapter, or in firmware a
/// [`FixedSingleFlight`](super::FixedSingleFlight), which fills in `B`.
#[derive(Clone)]
pub struct SingleFlight<B>(pub(super) B);

impl<B: InProcess> Cache<B> {
    /// The fresh value for `key` that a call with no tenant would get.
    #[inline]
    pub fn get<Q: Key<KeyOf<B>> + ?Sized>(&self, key: &Q) -> Option<ValueOf<B>> {
        self.fresh(None, key)
    }

    /// As [`get`](Self::get), for one tenant.
    #[inline]
    pub fn get_for<'t, Q>(&self, tenant: impl Into<Tenant<'t>>, key: &Q) -> Option<ValueOf<B>>
    where
        Q: Key<KeyOf<B>> + ?Sized,
    {
        self.fresh(Some(tenant.into().id()), key)
    }

    /// Whether a call with no tenant would find a fresh value. This does not count as a use.
    pub fn contains<Q: Key<KeyOf<B>> + ?Sized>(&self, key: &Q) -> bool {
        self.has_fresh(None, key)
    }

    /// As [`contains`](Self::contains), for one tenant.
    pub fn contains_for<'t, Q: Key<KeyOf<B>> + ?Sized>(
        &self,
        tenant: impl Into<Tenant<'t>>,
        key: &Q,
    ) -> bool {
        self.has_fresh(Some(tenant.into().id()), key)
    }

    /// Removes `key` for every tenant. A load of it that is in flight still answers the calls that
    /// it has, but takes no more and is not kept.
    pub fn invalidate<Q: Key<KeyOf<B>> + ?Sized>(&self, key: &Q) {
        self.remove(&self.0.probe(None, key), Scope::EveryTenant);
    }

    /// As [`invalidate`](Self::invalidate), for one tenant.
    pub fn invalidate_for<'t, Q: Key<KeyOf<B>> + ?Sized>(&self, tenant: impl Into<Tenant<'t>>, key: &Q) {
        self.remove(&self.0.probe(Some(tenant.into().id()), key), Scope::OneTenant);
    }

    /// Invalidates every key.
    pub fn clear(&self) {
        void_all(&self.0);
        self.0.clear();
        void_all(&self.0);
    }

    /// How many values it holds, stale ones that may still be served among them. It first releases
    /// all that have expired.
    pub fn len(&self) -> usize {
        self.0.count(self.0.clock().now())
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn fresh<Q: Key<KeyOf<B>> + ?Sized>(&self, tenant: Option<TenantId<'_>>, key: &Q) -> Option<ValueOf<B>> {
        let now = self.0.clock().now();
        let entry = self.0.get(&self.0.probe(tenant, key), now)?;
        entry.life.is_fresh(now).then(|| B::Room::release(entry.value))
    }

    fn has_fresh<Q: Key<KeyOf<B>> + ?Sized>(&self, tenant: Option<TenantId<'_>>, key: &Q) -> bool {
        let now = self.0.clock().now();
        self.0.peek(&self.0.probe(tenant, key), now).is_some_and(|life| life.is_fresh(now))
    }

    /// A flight that ends before it is voided has stored its value, which is then removed. One that
    /// begins before the removal may have found that value, and must not hand it to later joiners.
    fn remove<Q: Key<KeyOf<B>> + ?Sized>(&self, probe: &Probe<'_, B::Room, Q>, scope: Scope) {
        void(&self.0, probe, scope);
        self.0.remove(probe, scope);
        void(&self.0, probe, scope);
    }
}

impl<B: Backend> SingleFlight<B> {
    /// Has later calls for `key`, of every tenant, start a new execution. Call it after a write that
    /// one in flight may have missed.
    pub fn invalidate<Q: Key<KeyOf<B>> + ?Sized>(&self, key: &Q) {
        void(&self.0, &self.0.probe(None, key), Scope::EveryTenant);
    }
}

/// Voids a key's flights, and says whether any is already writing to a store.
pub(super) fn void<B: Backend, Q>(backend: &B, probe: &Probe<'_, B::Room, Q>, scope: Scope) -> bool
where
    Q: Key<KeyOf<B>> + ?Sized,
{
    backend.flights(probe.hash).void(|address| probe.covers(address, scope))
}

/// As `void`, for every key.
pub(super) fn void_all(backend: &impl Backend) -> bool {
    backend.all_flights().fold(false, |writing, flights| flights.void(|_| true) | writing)
}

impl<B: Backend> fmt::Debug for Cache<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("settings", self.0.settings()).finish_non_exhaustive()
    }
}

impl<B: Backend> fmt::Debug for SingleFlight<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SingleFlight")
            .field("join_within", &self.0.settings().join_within)
            .finish_non_exhaustive()
    }
}
