//! What the logic needs of storage, whether that is fixed, on the heap or in another process.

use core::task::Context;

use super::CacheSettings;
use super::entry::{Entry, Life};
use super::flights::Flights;
use super::key::{Address, Key, Probe, Scope};
use super::seats::Seat;
use super::table::Flight;
use crate::call::Progress;
use crate::policy::TenantId;
use crate::slots::Slots;
use crate::time::{Clock, Instant, Span};

/// The containers that keys, values and flights are kept in.
pub trait Room: Sized {
    type Key;
    type Value: Clone;
    /// A value as it is kept. This is what is cloned under a lock.
    type Held: Clone;
    type Tenant;
    type Hash: Copy;
    /// What joiners get of the leader's own error.
    type Cause: Clone;
    type Flights: Slots<Flight<Self>>;
    type Seats: Slots<Seat>;
    type Index: Index<Self>;

    fn hold(value: Self::Value) -> Self::Held;
    fn release(held: Self::Held) -> Self::Value;
    /// `None` if the whole name does not fit.
    fn own_tenant(tenant: Option<TenantId<'_>>) -> Option<Self::Tenant>;
    fn tenant(owned: &Self::Tenant) -> Option<TenantId<'_>>;
}

/// Finds flights by their place in a table.
pub trait Index<R: Room> {
    const EMPTY: Self;

    /// Offers `wanted` the places that may have this hash, of `places` in all.
    fn find(&self, hash: R::Hash, places: usize, wanted: impl FnMut(u32) -> bool) -> Option<u32>;
    fn insert(&mut self, hash: R::Hash, place: u32);
    fn remove(&mut self, hash: R::Hash, place: u32);
}

pub(super) type KeyOf<B> = <<B as Backend>::Room as Room>::Key;
pub(super) type ValueOf<B> = <<B as Backend>::Room as Room>::Value;
pub(super) type HeldOf<B> = <<B as Backend>::Room as Room>::Held;
pub(super) type HashOf<B> = <<B as Backend>::Room as Room>::Hash;

/// Where a backend keeps values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeps {
    Nowhere,
    InMemory,
    InStore,
}

/// One turn of a call's exchange with a store.
#[cfg_attr(not(feature = "std"), expect(dead_code, reason = "stores need the heap"))]
pub struct Turn<'a, 'w> {
    pub(super) cx: &'a mut Context<'w>,
    pub(super) now: Instant,
    pub(super) deadline: Instant,
    /// The call's own time to live, or `NEVER`.
    pub(super) ttl: Span,
    /// Set if the store fails or is too slow.
    pub(super) failed: bool,
}

/// What a store had.
pub enum Fetched<T> {
    /// A value to serve as it is.
    Hit(Entry<T>),
    /// The call is to load the value. This is the stale one, if any.
    Miss(Option<Entry<T>>),
}

/// Where a cache or a single flight keeps things. Only this crate implements it; use it as a bound.
pub trait Backend {
    #[doc(hidden)]
    type Room: Room;
    /// What `put` turned out, to be dropped outside every lock.
    #[doc(hidden)]
    type Evicted: Default;
    /// One call's dealings with a store.
    #[doc(hidden)]
    type Exchange: Default;
    #[doc(hidden)]
    const KEEPS: Keeps;
    /// Whether the common cases get code of their own, which firmware has no room for.
    #[doc(hidden)]
    const SHORT_CUTS: bool = false;

    #[doc(hidden)]
    fn settings(&self) -> &CacheSettings;
    #[doc(hidden)]
    fn hash<Q: Key<KeyOf<Self>> + ?Sized>(&self, tenant: Option<TenantId<'_>>, key: &Q) -> HashOf<Self>;
    /// Every tenant's flights for one key are in the same table.
    #[doc(hidden)]
    fn flights(&self, hash: HashOf<Self>) -> &Flights<Self::Room>;
    #[doc(hidden)]
    fn all_flights(&self) -> impl Iterator<Item = &Flights<Self::Room>>;

    /// Gives the entry in memory, whatever its age, and releases some that have expired.
    #[doc(hidden)]
    #[inline]
    fn get<Q>(&self, _: &Probe<'_, Self::Room, Q>, _: Instant) -> Option<Entry<HeldOf<Self>>>
    where
        Q: Key<KeyOf<Self>> + ?Sized,
    {
        None
    }

    /// Runs under the lock of the key's flights, so that an invalidation cannot slip past it.
    #[doc(hidden)]
    fn put<Q>(
        &self,
        _: &Probe<'_, Self::Room, Q>,
        _: Address<Self::Room>,
        _: Entry<HeldOf<Self>>,
    ) -> Self::Evicted
    where
        Q: Key<KeyOf<Self>> + ?Sized,
    {
        Self::Evicted::default()
    }

    #[doc(hidden)]
    fn poll_fetch<Q: Key<KeyOf<Self>> + ?Sized>(
        &self,
        _: &mut Self::Exchange,
        _: &Probe<'_, Self::Room, Q>,
        _: &mut Turn<'_, '_>,
    ) -> Progress<Fetched<HeldOf<Self>>> {
        Progress::Done(Fetched::Miss(None))
    }

    /// Starts writing `entry` to the store if it is given, and otherwise goes on with that. At
    /// the end it gives the value back.
    #[doc(hidden)]
    fn poll_write(
        &self,
        _: &mut Self::Exchange,
        entry: Option<Entry<HeldOf<Self>>>,
        _: &mut Turn<'_, '_>,
    ) -> Progress<Option<HeldOf<Self>>> {
        Progress::Done(entry.map(|entry| entry.value))
    }

    #[doc(hidden)]
    #[inline]
    fn probe<'a, Q>(&self, tenant: Option<TenantId<'a>>, key: &'a Q) -> Probe<'a, Self::Room, Q>
    where
        Q: Key<KeyOf<Self>> + ?Sized,
    {
        Probe { hash: self.hash(tenant, key), tenant, key }
    }
}

/// A [`Backend`] that keeps values, and so needs the same clock as the pipelines that use it.
pub trait Clocked: Backend {
    /// That clock.
    type Clock: Clock;

    #[doc(hidden)]
    fn clock(&self) -> &Self::Clock;
}

/// A [`Backend`] that keeps values in this process.
pub trait InProcess: Clocked {
    /// As `get`, without counting as a use.
    #[doc(hidden)]
    fn peek<Q: Key<KeyOf<Self>> + ?Sized>(
        &self,
        probe: &Probe<'_, Self::Room, Q>,
        now: Instant,
    ) -> Option<Life>;
    #[doc(hidden)]
    fn remove<Q: Key<KeyOf<Self>> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, scope: Scope);
    #[doc(hidden)]
    fn clear(&self);
    /// Releases all that have expired, and counts the rest.
    #[doc(hidden)]
    fn count(&self, now: Instant) -> usize;
}
