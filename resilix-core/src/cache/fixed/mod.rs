//! Storage of a fixed size, for a `static` in firmware.

mod memory;
mod room;

use core::time::Duration;

pub use memory::FixedMemory;
use room::FixedRoom;

use super::backend::{Backend, Keeps};
use super::flights::Flights;
use super::{Cache, CacheSettings, Key, SingleFlight};
use crate::policy::TenantId;

/// A cache of `ENTRIES` values on clock `C` that needs no allocator. When it is full, the least
/// recently used value goes.
///
/// It shares up to `LOADS` loads at once, each with up to `JOINERS` other calls, and holds tenant
/// names of up to `NAME` bytes. A call that does not fit makes its own load, which is not kept.
///
/// A lookup compares keys and clones the value in a critical section, so keep both small.
pub type FixedCache<
    K,
    V,
    C,
    const ENTRIES: usize,
    const LOADS: usize = 2,
    const JOINERS: usize = 4,
    const NAME: usize = 8,
> = Cache<FixedMemory<K, V, C, ENTRIES, LOADS, JOINERS, NAME>>;

/// A single flight that needs no allocator. Its sizes are as for a [`FixedCache`].
pub type FixedSingleFlight<K, V, const LOADS: usize = 2, const JOINERS: usize = 4, const NAME: usize = 8> =
    SingleFlight<FixedFlights<K, V, LOADS, JOINERS, NAME>>;

/// Where a [`FixedSingleFlight`] keeps its flights.
pub struct FixedFlights<K, V: Clone, const LOADS: usize, const JOINERS: usize, const NAME: usize> {
    settings: CacheSettings,
    flights: Flights<FixedRoom<K, V, LOADS, JOINERS, NAME>>,
}

impl<K, V: Clone, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    FixedFlights<K, V, LOADS, JOINERS, NAME>
{
    const fn new(settings: CacheSettings) -> Self {
        const { assert!(LOADS > 0, "LOADS must be at least 1") };
        if let Err(error) = settings.validate() {
            error.fail_the_build();
        }
        Self { settings, flights: Flights::new() }
    }
}

impl<K, V: Clone, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    FixedSingleFlight<K, V, LOADS, JOINERS, NAME>
{
    /// A load takes joiners for `join_within`. After that it counts as stuck, and the next caller
    /// starts another.
    ///
    /// # Panics
    /// If that is zero or over 365 days. In a `static`, the build fails instead.
    pub const fn new(join_within: Duration) -> Self {
        Self(FixedFlights::new(CacheSettings::new().join_within(join_within)))
    }
}

impl<K, V: Clone, const LOADS: usize, const JOINERS: usize, const NAME: usize> Backend
    for FixedFlights<K, V, LOADS, JOINERS, NAME>
{
    type Room = FixedRoom<K, V, LOADS, JOINERS, NAME>;
    type Evicted = ();
    type Exchange = ();
    const KEEPS: Keeps = Keeps::Nowhere;

    fn settings(&self) -> &CacheSettings {
        &self.settings
    }

    fn hash<Q: Key<K> + ?Sized>(&self, _: Option<TenantId<'_>>, _: &Q) {}

    fn flights(&self, (): ()) -> &Flights<Self::Room> {
        &self.flights
    }

    fn all_flights(&self) -> impl Iterator<Item = &Flights<Self::Room>> {
        core::iter::once(&self.flights)
    }
}
