//! Values in a concurrent map, which evicts by how recently and how often they are used.
//!
//! A read touches only the map. A write also holds its shard's ledger, so that the two agree.

use core::hash::{BuildHasherDefault, Hash, Hasher};
use std::boxed::Box;
use std::sync::Arc;
use std::vec::Vec;

use quick_cache::{Equivalent, Lifecycle, OptionsBuilder, UnitWeighter};

use super::ledger::{Ledger, Mark};
use super::{Hashes, HeapRoom, Held, Tables, flights_in};
use crate::ConfigError;
use crate::cache::backend::{Backend, Clocked, InProcess, Keeps};
use crate::cache::entry::{Entry, Life};
use crate::cache::flights::Flights;
use crate::cache::key::{Address, Probe, Scope};
use crate::cache::{CacheSettings, Key};
use crate::policy::TenantId;
use crate::sync::{AtomicU64, Lock, Ordering};
use crate::time::{Clock, Instant};

/// Keys fall unevenly on shards, so small ones would evict well before the cache is full.
const SMALLEST_SHARD: usize = 1024;
const MOST_SHARDS: usize = 32;
/// How many expired entries of each shard one lookup releases.
const SWEEP: usize = 32;

pub struct Label<K, V: Clone> {
    address: Address<HeapRoom<K, V>>,
    serial: u64,
}

type Item<K, V> = (Label<K, V>, Entry<Held<V>>);

impl<K, V: Clone> PartialEq for Label<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl<K, V: Clone> Eq for Label<K, V> {}

impl<K, V: Clone> Hash for Label<K, V> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.address.hash.whole);
    }
}

/// Looks for the entry with this hash whose label passes a test.
struct Search<F>(u64, F);

impl<F> Hash for Search<F> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0);
    }
}

impl<K, V: Clone, F: Fn(&Label<K, V>) -> bool> Equivalent<Label<K, V>> for Search<F> {
    #[inline]
    fn equivalent(&self, label: &Label<K, V>) -> bool {
        (self.1)(label)
    }
}

#[inline]
fn search<K, V: Clone, Q: Key<K> + ?Sized>(
    probe: &Probe<'_, HeapRoom<K, V>, Q>,
) -> Search<impl Fn(&Label<K, V>) -> bool> {
    Search(probe.hash.whole, |label: &Label<K, V>| probe.matches(&label.address))
}

/// Passes on a hash that has already been made.
#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, _: &[u8]) {}

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// Hands evicted entries to the writer.
#[derive(Clone)]
struct Collect;

impl<K, V: Clone> Lifecycle<Label<K, V>, Entry<Held<V>>> for Collect {
    type RequestState = Vec<Item<K, V>>;

    fn on_evict(&self, evicted: &mut Self::RequestState, label: Label<K, V>, entry: Entry<Held<V>>) {
        evicted.push((label, entry));
    }
}

type Map<K, V> = quick_cache::sync::Cache<
    Label<K, V>,
    Entry<Held<V>>,
    UnitWeighter,
    BuildHasherDefault<Prehashed>,
    Collect,
>;

struct Memory<K, V: Clone, C> {
    map: Map<K, V>,
    /// No entry expires before this.
    next_expiry: AtomicU64,
    clock: C,
    ledgers: Box<[Lock<Ledger>]>,
    tables: Tables<K, V>,
}

/// Where a [`SharedCache`](super::SharedCache) keeps its values and flights.
pub struct HeapMemory<K, V: Clone, C> {
    shared: Arc<Memory<K, V, C>>,
}

impl<K, V: Clone, C> Clone for HeapMemory<K, V, C> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone() }
    }
}

impl<K, V: Clone, C: Clock> HeapMemory<K, V, C> {
    pub(super) fn new(clock: C, settings: CacheSettings, capacity: usize) -> Result<Self, ConfigError> {
        let shards = 1 << (capacity / SMALLEST_SHARD).clamp(1, MOST_SHARDS).ilog2();
        // Each shard's share is rounded up, so the whole is rounded down.
        let capacity = capacity - capacity % shards;
        let options = OptionsBuilder::new().shards(shards).weight_capacity(capacity as u64).build();
        let options = options.map_err(|_| ConfigError::new("cache.capacity", "cannot be used"))?;
        let map = Map::with_options(options, UnitWeighter, BuildHasherDefault::new(), Collect);
        let ledgers = (0..map.num_shards()).map(|_| Lock::new(Ledger::default())).collect();
        let (next_expiry, tables) = (AtomicU64::new(u64::MAX), Tables::new(settings).seeded_by(&clock));
        Ok(Self { shared: Arc::new(Memory { map, next_expiry, clock, ledgers, tables }) })
    }
}

impl<K, V: Clone, C> Memory<K, V, C> {
    /// Runs `change`, which removes entries from one shard of the map, and strikes them from its
    /// ledger. They are given back, to be dropped outside the lock.
    fn write(&self, shard: usize, change: impl FnOnce(&mut Ledger, &mut Vec<Item<K, V>>)) -> Vec<Item<K, V>> {
        let mut removed = Vec::new();
        let Some(ledger) = self.ledgers.get(shard) else { return removed };
        ledger.with(|ledger| {
            change(ledger, &mut removed);
            for (label, entry) in &removed {
                ledger.strike(label.address.hash, entry.life.stale_at(), label.serial);
            }
            let expiry = ledger.next_stale_at().plus(self.tables.settings.grace()).as_nanos();
            if expiry < self.next_expiry.load(Ordering::SeqCst) {
                self.next_expiry.fetch_min(expiry, Ordering::SeqCst);
            }
        });
        removed
    }

    #[inline]
    fn release_some(&self, now: Instant) {
        if now.as_nanos() >= self.next_expiry.load(Ordering::Relaxed) {
            self.release_expired(now, SWEEP);
        }
    }

    /// Writing to each shard in turn puts `next_expiry` right again.
    #[cold]
    fn release_expired(&self, now: Instant, most: usize) {
        self.next_expiry.store(u64::MAX, Ordering::SeqCst);
        let grace = self.tables.settings.grace();
        for shard in 0..self.ledgers.len() {
            self.write(shard, |ledger, removed| {
                let expired =
                    core::iter::from_fn(|| ledger.pop_stalest(|stale_at| stale_at.plus(grace) <= now));
                removed.extend(expired.take(most).filter_map(|mark| self.take(mark, |_| true)));
            });
        }
    }

    fn take(&self, Mark { hash, serial }: Mark, wanted: impl Fn(&K) -> bool) -> Option<Item<K, V>> {
        self.map
            .remove(&Search(hash, |label: &Label<K, V>| label.serial == serial && wanted(&label.address.key)))
    }
}

impl<K, V: Clone, C> Backend for HeapMemory<K, V, C> {
    flights_in!(shared.tables);
    type Evicted = Vec<Item<K, V>>;
    type Exchange = ();
    const KEEPS: Keeps = Keeps::InMemory;

    #[inline]
    fn get<Q: Key<K> + ?Sized>(
        &self,
        probe: &Probe<'_, Self::Room, Q>,
        now: Instant,
    ) -> Option<Entry<Held<V>>> {
        self.shared.release_some(now);
        self.shared.map.get(&search(probe))
    }

    fn put<Q: Key<K> + ?Sized>(
        &self,
        probe: &Probe<'_, Self::Room, Q>,
        address: Address<Self::Room>,
        entry: Entry<Held<V>>,
    ) -> Self::Evicted {
        let (map, search) = (&self.shared.map, search(probe));
        self.shared.write(map.shard_index(&search), |ledger, removed| {
            removed.extend(map.remove(&search));
            let serial = ledger.add(address.hash, entry.life.stale_at());
            map.insert_with_lifecycle(Label { address, serial }, entry, removed);
        })
    }
}

impl<K, V: Clone, C: Clock> Clocked for HeapMemory<K, V, C> {
    type Clock = C;

    #[inline]
    fn clock(&self) -> &C {
        &self.shared.clock
    }
}

impl<K, V: Clone, C: Clock> InProcess for HeapMemory<K, V, C> {
    fn peek<Q: Key<K> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, now: Instant) -> Option<Life> {
        self.shared.release_some(now);
        self.shared.map.peek(&search(probe)).map(|entry| entry.life)
    }

    fn remove<Q: Key<K> + ?Sized>(&self, probe: &Probe<'_, Self::Room, Q>, scope: Scope) {
        let (memory, search) = (&*self.shared, search(probe));
        memory
            .write(memory.map.shard_index(&search), |_, removed| removed.extend(memory.map.remove(&search)));
        if scope == Scope::EveryTenant {
            for shard in 0..memory.ledgers.len() {
                memory.write(shard, |ledger, removed| {
                    let marks = ledger.with_key(probe.hash.key);
                    removed.extend(marks.filter_map(|mark| memory.take(mark, |key| probe.key.matches(key))));
                });
            }
        }
    }

    fn clear(&self) {
        self.shared.release_expired(Instant::NEVER, usize::MAX);
    }

    fn count(&self, now: Instant) -> usize {
        self.shared.release_expired(now, usize::MAX);
        self.shared.map.len()
    }
}
