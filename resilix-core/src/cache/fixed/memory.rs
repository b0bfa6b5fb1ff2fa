//! A few values in an array, of which the least recently used goes first.

use super::{FixedCache, FixedFlights, FixedRoom};
use crate::cache::backend::{Backend, Clocked, InProcess, Keeps, Room};
use crate::cache::entry::{Entry, Life};
use crate::cache::flights::Flights;
use crate::cache::key::{Address, Probe, Scope};
use crate::cache::{CacheSettings, Key};
use crate::policy::TenantId;
use crate::sync::Lock;
use crate::time::{Clock, Instant};

pub struct Slot<R: Room> {
    address: Address<R>,
    entry: Entry<R::Held>,
    /// The count of uses, when this one was last used.
    used: u32,
}

struct Shelf<R: Room, const ENTRIES: usize> {
    slots: [Option<Slot<R>>; ENTRIES],
    uses: u32,
}

/// Where a [`FixedCache`] keeps its values and flights.
pub struct FixedMemory<
    K,
    V: Clone,
    C,
    const ENTRIES: usize,
    const LOADS: usize,
    const JOINERS: usize,
    const NAME: usize,
> {
    flights: FixedFlights<K, V, LOADS, JOINERS, NAME>,
    shelf: Lock<Shelf<FixedRoom<K, V, LOADS, JOINERS, NAME>, ENTRIES>>,
    clock: C,
}

impl<K, V: Clone, C, const ENTRIES: usize, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    FixedCache<K, V, C, ENTRIES, LOADS, JOINERS, NAME>
{
    /// An empty cache on `clock`, which is the runtime of the pipelines that use it.
    ///
    /// # Panics
    /// If a setting is out of range. In a `static`, the build fails instead; for
    /// settings made at run time, call [`CacheSettings::validate`] first.
    pub const fn new(clock: C, settings: CacheSettings) -> Self {
        const { assert!(ENTRIES > 0, "ENTRIES must be at least 1") };
        let shelf = Lock::new(Shelf { slots: [const { None }; ENTRIES], uses: 0 });
        Self(FixedMemory { flights: FixedFlights::new(settings), shelf, clock })
    }
}

impl<K, V: Clone, C, const ENTRIES: usize, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    FixedMemory<K, V, C, ENTRIES, LOADS, JOINERS, NAME>
{
    /// Takes them one at a time, so that each is dropped outside the lock.
    fn discard(&self, unwanted: impl Fn(&Slot<<Self as Backend>::Room>) -> bool) {
        for index in 0..ENTRIES {
            drop(self.shelf.with(|shelf| shelf.slots.get_mut(index)?.take_if(|slot| unwanted(slot))));
        }
    }

    fn release_expired(&self, now: Instant) {
        let grace = self.flights.settings.grace();
        self.discard(|slot| !slot.entry.life.is_within(grace, now));
    }
}

impl<K, V: Clone, C, const ENTRIES: usize, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    Backend for FixedMemory<K, V, C, ENTRIES, LOADS, JOINERS, NAME>
{
    type Room = FixedRoom<K, V, LOADS, JOINERS, NAME>;
    type Evicted = Option<Slot<Self::Room>>;
    type Exchange = ();
    const KEEPS: Keeps = Keeps::InMemory;

    fn settings(&self) -> &CacheSettings {
        &self.flights.settings
    }

    fn hash<Q: Key<K> + ?Sized>(&self, _: Option<TenantId<'_>>, _: &Q) {}

    fn flights(&self, (): ()) -> &Flights<Self::Room> {
        &self.flights.flights
    }

    fn all_flights(&self) -> impl Iterator<Item = &Flights<Self::Room>> {
        self.flights.all_flights()
    }

    fn get<Q: Key<K> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, now: Instant) -> Option<Entry<V>> {
        self.release_expired(now);
        self.shelf.with(|shelf| {
            let slot = shelf.slots.iter_mut().flatten().find(|slot| probe.matches(&slot.address))?;
            shelf.uses = shelf.uses.wrapping_add(1);
            slot.used = shelf.uses;
            Some(slot.entry.clone())
        })
    }

    fn put<Q: Key<K> + ?Sized>(
        &self,
        probe: &Probe<'_, Self::Room, Q>,
        address: Address<Self::Room>,
        entry: Entry<V>,
    ) -> Self::Evicted {
        self.shelf.with(|shelf| {
            shelf.uses = shelf.uses.wrapping_add(1);
            let used = shelf.uses;
            // The key's own slot, or an empty one, or the one that has gone unused for longest.
            let place = shelf.slots.iter_mut().max_by_key(|place| match place {
                Some(slot) if probe.matches(&slot.address) => u32::MAX,
                None => u32::MAX - 1,
                Some(slot) => used.wrapping_sub(slot.used).min(u32::MAX - 2),
            });
            place?.replace(Slot { address, entry, used })
        })
    }
}

impl<K, V: Clone, C: Clock, const ENTRIES: usize, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    Clocked for FixedMemory<K, V, C, ENTRIES, LOADS, JOINERS, NAME>
{
    type Clock = C;

    fn clock(&self) -> &C {
        &self.clock
    }
}

impl<K, V: Clone, C: Clock, const ENTRIES: usize, const LOADS: usize, const JOINERS: usize, const NAME: usize>
    InProcess for FixedMemory<K, V, C, ENTRIES, LOADS, JOINERS, NAME>
{
    fn peek<Q: Key<K> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, now: Instant) -> Option<Life> {
        self.release_expired(now);
        self.shelf.with(|shelf| {
            Some(shelf.slots.iter().flatten().find(|slot| probe.matches(&slot.address))?.entry.life)
        })
    }

    fn remove<Q: Key<K> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, scope: Scope) {
        self.discard(|slot| probe.covers(&slot.address, scope));
    }

    fn clear(&self) {
        self.discard(|_| true);
    }

    fn count(&self, now: Instant) -> usize {
        self.release_expired(now);
        self.shelf.with(|shelf| shelf.slots.iter().flatten().count())
    }
}
