//! Finding a key's entry, and making room for a new one.

use core::borrow::Borrow;
use core::hash::Hash;
use std::borrow::ToOwned;
use std::boxed::Box;
use std::vec::Vec;

use dashmap::DashMap;

use super::entry::{Entry, Member, Standing};
use super::overflow::Sharers;
use super::roster::{Fate, Roster};
use crate::random::SeededRandom;
use crate::secret;
use crate::sync::{AtomicU64, Lock, Ordering};
use crate::time::{Clock, Instant, Span};

type Make<K, V> = Box<dyn Fn(Option<&K>) -> V + Send + Sync>;

/// An entry is only used or taken hold of under its shard's lock, and only evicted under the same
/// lock, so nothing is ever spent from an entry that has left the map.
pub(super) struct Table<K, V, C> {
    /// The hasher has a random seed, and the cap bounds what keys that collide could cost.
    pub(super) entries: DashMap<K, Entry<V>, secret::Hasher>,
    pub(super) overflow: Entry<V>,
    pub(super) clock: C,
    pub(super) capacity: usize,
    pub(super) idle_for: Span,
    pub(super) random: Lock<SeededRandom>,
    make: Make<K, V>,
    /// When lookups next search for idle keys.
    sweep_at: AtomicU64,
    /// Held while a key is added or removed, and taken before any shard's lock.
    books: Lock<Books<K>>,
}

struct Books<K> {
    roster: Roster<K>,
    sharers: Sharers,
}

/// Where a key that was not found belongs.
enum Place<T> {
    /// In an entry that exists, of which this is the hold.
    Taken(T),
    /// In a new entry, which `inherits` from the overflow if the key may have drawn on that.
    Vacant { inherits: bool },
}

/// Evicted entries, which are dropped once no lock is held, since that runs the user's code.
type Evicted<K, V> = Vec<(K, Entry<V>)>;

impl<K: Hash + Eq + Clone, V: Member<C>, C: Clock> Table<K, V, C> {
    pub(super) fn new(clock: C, capacity: usize, idle_for: Span, make: Make<K, V>) -> Self {
        let entries = DashMap::with_hasher(secret::hasher(clock.seed()));
        Self {
            random: Lock::new(SeededRandom::new(entries.hash_usize(&()) as u64)),
            entries,
            overflow: Entry::new(make(None), Instant::ZERO),
            clock,
            capacity,
            idle_for,
            make,
            sweep_at: AtomicU64::new(0),
            books: Lock::new(Books { roster: Roster::new(), sharers: Sharers::NONE }),
        }
    }

    /// Runs `visit` on the key's own entry, if it has one, which cannot be evicted meanwhile.
    #[inline]
    pub(super) fn find<Q: Hash + Eq + ?Sized, T>(
        &self,
        key: &Q,
        now: Instant,
        visit: impl FnOnce(&Entry<V>) -> T,
    ) -> Option<T>
    where
        K: Borrow<Q>,
    {
        let found = self.entries.get(key).map(|entry| {
            entry.touch(now, self.idle_for);
            visit(&entry)
        });
        if now.as_nanos() >= self.sweep_at.load(Ordering::Relaxed) {
            self.sweep(now);
        }
        found
    }

    /// Runs `hold` on the key's entry, which it makes if need be, or on the overflow's. To keep the
    /// entry from eviction afterwards, `hold` leaves it [in use](Standing::InUse).
    #[inline]
    pub(super) fn hold<Q, T>(&self, key: &Q, now: Instant, hold: impl Fn(&Entry<V>) -> T) -> T
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        self.find(key, now, &hold).unwrap_or_else(|| self.add(key, now, hold))
    }

    #[cold]
    fn add<Q, T>(&self, key: &Q, now: Instant, hold: impl Fn(&Entry<V>) -> T) -> T
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let evicted = &mut Evicted::new();
        // Asking first spares a key that is bound for the overflow the making of a value.
        if let Place::Taken(held) = self.books.with(|books| self.place(key, now, &hold, books, evicted)) {
            return held;
        }
        let owned = key.to_owned();
        let entry = Entry::new((self.make)(Some(&owned)), now);
        let added = self.books.with(|books| match self.place(key, now, &hold, books, evicted) {
            Place::Taken(held) => (held, Some(entry)),
            Place::Vacant { inherits } => {
                if inherits {
                    entry.value.inherit(&self.overflow.value, now);
                }
                books.roster.add(owned.clone());
                (hold(&self.entries.entry(owned).insert(entry)), None)
            }
        });
        added.0
    }

    fn place<Q: Hash + Eq + ?Sized, T>(
        &self,
        key: &Q,
        now: Instant,
        hold: impl Fn(&Entry<V>) -> T,
        Books { roster, sharers }: &mut Books<K>,
        evicted: &mut Evicted<K, V>,
    ) -> Place<T>
    where
        K: Borrow<Q>,
    {
        if let Some(entry) = self.entries.get(key) {
            return Place::Taken(hold(&entry));
        }
        if self.overflow.value.refuses_new_calls() {
            return Place::Taken(hold(&self.overflow));
        }
        let hash = self.entries.hash_usize(&key);
        let has_room = roster.len() < self.capacity
            || roster.make_room(|key, lenient| {
                self.consider(key, now, evicted, |entry| entry.take_reused() && lenient)
            });
        if !has_room {
            sharers.add(hash, now);
        } else if !sharers.may_hold(hash) {
            return Place::Vacant { inherits: false };
        } else {
            match self.overflow.standing(now, self.idle_for) {
                Standing::AtRest => {
                    *sharers = Sharers::NONE;
                    return Place::Vacant { inherits: false };
                }
                // Slots cannot be inherited, so the key waits for a lull, but not for ever.
                Standing::InUse if now.since(sharers.crowded_at) < self.idle_for => {}
                _ => return Place::Vacant { inherits: true },
            }
        }
        self.overflow.touch(now, self.idle_for);
        Place::Taken(hold(&self.overflow))
    }

    /// Evicts the key if it is at rest, unless it is to be spared.
    fn consider(
        &self,
        key: &K,
        now: Instant,
        evicted: &mut Evicted<K, V>,
        spare: impl FnOnce(&Entry<V>) -> bool,
    ) -> Fate {
        let mut fate = Fate::Evicted;
        evicted.extend(self.entries.remove_if(key, |_, entry| {
            if spare(entry) {
                fate = Fate::Spared;
            } else if entry.standing(now, self.idle_for) != Standing::AtRest {
                fate = Fate::Pinned;
            }
            matches!(fate, Fate::Evicted)
        }));
        fate
    }

    #[cold]
    fn sweep(&self, now: Instant) {
        let evicted = &mut Evicted::new();
        self.books.with(|books| {
            let is_due = now.as_nanos() >= self.sweep_at.load(Ordering::Relaxed);
            let is_recent = |entry: &Entry<V>| !entry.is_idle(now, self.idle_for);
            if is_due && books.roster.sweep(|key| self.consider(key, now, evicted, is_recent)) {
                self.sweep_at.store(now.plus(Span(self.idle_for.0 / 4)).as_nanos(), Ordering::Relaxed);
            }
        });
    }

    /// Returns once any key that another thread has found a place for is in the map.
    pub(super) fn await_additions(&self) {
        self.books.with(|_| {});
    }

    pub(super) fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        let removed = self.books.with(|books| {
            let removed =
                self.entries.remove_if(key, |_, entry| entry.permits.load(Ordering::Acquire) == 0)?;
            books.roster.retain(|listed| listed.borrow() != key);
            Some(removed)
        });
        removed.is_some()
    }
}
