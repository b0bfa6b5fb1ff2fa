use core::marker::PhantomData;

use crate::cache::backend::{Index, Room};
use crate::cache::seats::Seat;
use crate::cache::table::Flight;
use crate::policy::TenantId;

pub struct FixedRoom<K, V, const LOADS: usize, const JOINERS: usize, const NAME: usize>(
    PhantomData<fn() -> (K, V)>,
);

pub enum FixedTenant<const NAME: usize> {
    Nobody,
    /// In bytes, so that it needs no alignment.
    Number {
        magnitude: [u8; 8],
        negative: bool,
    },
    Text(heapless::String<NAME, u8>),
}

impl<K, V: Clone, const LOADS: usize, const JOINERS: usize, const NAME: usize> Room
    for FixedRoom<K, V, LOADS, JOINERS, NAME>
{
    type Key = K;
    type Value = V;
    type Held = V;
    type Tenant = FixedTenant<NAME>;
    type Hash = ();
    type Cause = ();
    type Flights = heapless::Vec<Flight<Self>, LOADS>;
    type Seats = heapless::Vec<Seat, JOINERS>;
    type Index = Scan;

    fn hold(value: V) -> V {
        value
    }

    fn release(held: V) -> V {
        held
    }

    fn own_tenant(tenant: Option<TenantId<'_>>) -> Option<Self::Tenant> {
        Some(match tenant {
            None => FixedTenant::Nobody,
            Some(TenantId::Number(number)) => {
                let magnitude = u64::try_from(number.unsigned_abs()).ok()?.to_le_bytes();
                FixedTenant::Number { magnitude, negative: number < 0 }
            }
            Some(TenantId::Text(text)) => FixedTenant::Text(text.try_into().ok()?),
        })
    }

    fn tenant(owned: &Self::Tenant) -> Option<TenantId<'_>> {
        match owned {
            FixedTenant::Nobody => None,
            FixedTenant::Number { magnitude, negative } => {
                let magnitude = i128::from(u64::from_le_bytes(*magnitude));
                Some(TenantId::Number(if *negative { -magnitude } else { magnitude }))
            }
            FixedTenant::Text(text) => Some(TenantId::Text(text)),
        }
    }
}

/// A few flights need no index.
pub struct Scan;

impl<R: Room<Hash = ()>> Index<R> for Scan {
    const EMPTY: Self = Self;

    fn find(&self, (): (), places: usize, mut wanted: impl FnMut(u32) -> bool) -> Option<u32> {
        (0..places as u32).find(|&place| wanted(place))
    }

    fn insert(&mut self, (): (), _: u32) {}

    fn remove(&mut self, (): (), _: u32) {}
}
