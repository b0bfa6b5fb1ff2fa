use core::marker::PhantomData;
use std::boxed::Box;
use std::sync::Arc;
use std::vec::Vec;

use hashbrown::HashTable;

use crate::cache::backend::{Index, Room};
use crate::cache::cause::Cause;
use crate::cache::seats::Seat;
use crate::cache::table::Flight;
use crate::policy::TenantId;

pub struct HeapRoom<K, V>(PhantomData<fn() -> (K, V)>);

#[derive(Clone, Copy, Debug)]
pub struct Hashes {
    /// Of the key alone.
    pub(super) key: u64,
    /// Of the key and its tenant, which for no tenant is the same.
    pub(super) whole: u64,
}

/// A value that owns something is shared, so that its `Clone` and `Drop` run outside every lock.
#[derive(Clone)]
pub enum Held<V> {
    Plain(V),
    Shared(Arc<V>),
}

impl<V> Held<V> {
    pub(in crate::cache) fn get(&self) -> &V {
        match self {
            Self::Plain(value) => value,
            Self::Shared(value) => value,
        }
    }
}

pub enum HeapTenant {
    Number(i128),
    Text(Box<str>),
}

impl<K, V: Clone> Room for HeapRoom<K, V> {
    type Key = K;
    type Value = V;
    type Held = Held<V>;
    type Tenant = Option<Box<HeapTenant>>;
    type Hash = Hashes;
    type Cause = Cause;
    type Flights = Vec<Flight<Self>>;
    type Seats = Vec<Seat>;
    type Index = Places;

    #[inline]
    fn hold(value: V) -> Held<V> {
        if core::mem::needs_drop::<V>() { Held::Shared(Arc::new(value)) } else { Held::Plain(value) }
    }

    #[inline]
    fn release(held: Held<V>) -> V {
        match held {
            Held::Plain(value) => value,
            Held::Shared(value) => V::clone(&value),
        }
    }

    #[inline]
    fn own_tenant(tenant: Option<TenantId<'_>>) -> Option<Self::Tenant> {
        Some(tenant.map(|tenant| {
            Box::new(match tenant {
                TenantId::Number(number) => HeapTenant::Number(number),
                TenantId::Text(text) => HeapTenant::Text(text.into()),
            })
        }))
    }

    #[inline]
    fn tenant(owned: &Self::Tenant) -> Option<TenantId<'_>> {
        owned.as_deref().map(|tenant| match tenant {
            HeapTenant::Number(number) => TenantId::Number(*number),
            HeapTenant::Text(text) => TenantId::Text(text),
        })
    }
}

/// Each flight's hash and place. A table mostly has one flight at a time, which is kept beside its lock.
#[repr(C)]
pub struct Places {
    first: Option<(u64, u32)>,
    others: HashTable<(u64, u32)>,
}

impl<R: Room<Hash = Hashes>> Index<R> for Places {
    const EMPTY: Self = Self { first: None, others: HashTable::new() };

    #[inline]
    fn find(&self, hash: Hashes, _: usize, mut wanted: impl FnMut(u32) -> bool) -> Option<u32> {
        let mut found = |&(whole, place): &(u64, u32)| whole == hash.whole && wanted(place);
        match self.first.filter(&mut found) {
            Some((_, place)) => Some(place),
            None if self.others.is_empty() => None,
            None => self.others.find(hash.whole, found).map(|&(_, place)| place),
        }
    }

    #[inline]
    fn insert(&mut self, hash: Hashes, place: u32) {
        if self.first.is_none() {
            self.first = Some((hash.whole, place));
        } else {
            self.others.insert_unique(hash.whole, (hash.whole, place), |&(whole, _)| whole);
        }
    }

    #[inline]
    fn remove(&mut self, hash: Hashes, place: u32) {
        if self.first.take_if(|&mut (_, other)| other == place).is_none()
            && let Ok(entry) = self.others.find_entry(hash.whole, |&(_, other)| other == place)
        {
            entry.remove();
        }
    }
}
