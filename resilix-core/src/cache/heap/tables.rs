//! Flights on the heap, spread over several tables by a secret hash.

use core::hash::{BuildHasher, Hash};
use core::time::Duration;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::{Hashes, HeapRoom, SharedSingleFlight};
use crate::ConfigError;
use crate::cache::backend::{Backend, Keeps};
use crate::cache::flights::Flights;
use crate::cache::{CacheSettings, Key};
use crate::policy::TenantId;

const TABLES: usize = 32;

pub(in crate::cache) struct Tables<K, V: Clone> {
    pub(in crate::cache) settings: CacheSettings,
    hasher: crate::secret::Hasher,
    flights: [CachePadded<Flights<HeapRoom<K, V>>>; TABLES],
}

impl<K, V: Clone> Tables<K, V> {
    pub(in crate::cache) fn new(settings: CacheSettings) -> Self {
        let flights = core::array::from_fn(|_| CachePadded::new(Flights::new()));
        Self { settings, hasher: crate::secret::hasher(None), flights }
    }

    pub(super) fn seeded_by(self, clock: &impl crate::time::Clock) -> Self {
        Self { hasher: crate::secret::hasher(clock.seed()), ..self }
    }

    #[inline]
    pub(in crate::cache) fn hash(&self, tenant: Option<TenantId<'_>>, key: &(impl Hash + ?Sized)) -> Hashes {
        let key = self.hasher.hash_one(key);
        Hashes { key, whole: tenant.map_or(key, |tenant| self.hasher.hash_one((key, tenant))) }
    }

    /// By bits that a table's own index does not use.
    #[inline]
    pub(in crate::cache) fn flights(&self, hash: Hashes) -> &Flights<HeapRoom<K, V>> {
        &self.flights[(hash.key >> 40) as usize % TABLES]
    }

    pub(in crate::cache) fn all(&self) -> impl Iterator<Item = &Flights<HeapRoom<K, V>>> {
        self.flights.iter().map(|flights| &**flights)
    }
}

/// The part of [`Backend`] that is the same for all that keep their flights in `Tables`.
macro_rules! flights_in {
    ($($tables:tt).+) => {
        type Room = HeapRoom<K, V>;
        const SHORT_CUTS: bool = true;

        #[inline]
        fn settings(&self) -> &CacheSettings {
            &self.$($tables).+.settings
        }

        #[inline]
        fn hash<Q: Key<K> + ?Sized>(&self, tenant: Option<TenantId<'_>>, key: &Q) -> Hashes {
            self.$($tables).+.hash(tenant, key)
        }

        #[inline]
        fn flights(&self, hash: Hashes) -> &Flights<Self::Room> {
            self.$($tables).+.flights(hash)
        }

        fn all_flights(&self) -> impl Iterator<Item = &Flights<Self::Room>> {
            self.$($tables).+.all()
        }
    };
}
pub(in crate::cache) use flights_in;

/// Where a [`SharedSingleFlight`] keeps its flights.
pub struct HeapFlights<K, V: Clone>(Arc<Tables<K, V>>);

impl<K, V: Clone> Clone for HeapFlights<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K, V: Clone> Backend for HeapFlights<K, V> {
    flights_in!(0);
    type Evicted = ();
    type Exchange = ();
    const KEEPS: Keeps = Keeps::Nowhere;
}

impl<K, V: Clone> SharedSingleFlight<K, V> {
    /// A load takes joiners for 30 seconds. After that it counts as stuck, and the next caller
    /// starts another.
    pub fn new() -> Self {
        Self(HeapFlights(Arc::new(Tables::new(CacheSettings::new()))))
    }

    /// As [`new`](Self::new), where a load takes joiners for `limit`.
    ///
    /// # Errors
    /// The limit is zero or over 365 days.
    pub fn join_within(limit: Duration) -> Result<Self, ConfigError> {
        let settings = CacheSettings::new().join_within(limit);
        ConfigError::duration("single_flight.join_within", settings.join_within)?;
        Ok(Self(HeapFlights(Arc::new(Tables::new(settings)))))
    }
}

impl<K, V: Clone> Default for SharedSingleFlight<K, V> {
    fn default() -> Self {
        Self::new()
    }
}
