//! A store with leases, which several caches share as processes would.

use std::collections::HashMap;
use std::sync::Mutex;

use resilix_tokio::cache::{BoxError, Claim, Lifetime, Store, Stored};
use resilix_tokio::policy::TenantId;

use super::*;

type Place = (u8, String);

#[derive(Default)]
pub struct State {
    pub values: HashMap<Place, (u32, Instant, Lifetime)>,
    pub leases: HashMap<Place, (u32, Instant)>,
    pub reads: u32,
    pub read_takes: Duration,
    pub write_takes: Duration,
    pub broken: bool,
    pub without_leases: bool,
    tokens: u32,
}

#[derive(Clone, Default)]
pub struct Shelf(Arc<Mutex<State>>);

pub struct Lease(Shelf, u32);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.with(|state| state.leases.retain(|_, (token, _)| *token != self.1));
    }
}

fn place(tenant: Option<TenantId<'_>>, key: u8) -> Place {
    (key, format!("{tenant:?}"))
}

impl Shelf {
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.0.lock().unwrap())
    }

    /// With no delay set it never waits, as a synchronous store does not.
    async fn reach(&self, delay: fn(&State) -> Duration) -> Result<(), BoxError> {
        let delay = self.with(|state| delay(state));
        if !delay.is_zero() {
            sleep(delay).await;
        }
        if self.with(|state| state.broken) { Err("connection refused".into()) } else { Ok(()) }
    }

    async fn remove(&self, unwanted: impl Fn(&Place) -> bool) -> Result<(), BoxError> {
        self.reach(|state| state.read_takes).await?;
        self.with(|state| {
            state.values.retain(|place, _| !unwanted(place));
            state.leases.retain(|place, _| !unwanted(place));
        });
        Ok(())
    }
}

impl Store<u8, u32> for Shelf {
    type Lease = Lease;

    async fn get(&self, tenant: Option<TenantId<'_>>, key: &u8) -> Result<Option<Stored<u32>>, BoxError> {
        self.with(|state| state.reads += 1);
        self.reach(|state| state.read_takes).await?;
        let kept = self.with(|state| state.values.get(&place(tenant, *key)).copied());
        let kept = kept.filter(|(_, put, lifetime)| put.elapsed() < lifetime.keep_for);
        Ok(kept.map(|(value, put, lifetime)| Stored { value, age: put.elapsed(), ttl: lifetime.ttl }))
    }

    async fn put(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &u8,
        value: &u32,
        lifetime: Lifetime,
        lease: Option<Lease>,
    ) -> Result<(), BoxError> {
        self.reach(|state| state.write_takes).await?;
        self.with(|state| {
            if lease.as_ref().is_none_or(|lease| state.leases.values().any(|(token, _)| *token == lease.1)) {
                state.values.insert(place(tenant, *key), (*value, Instant::now(), lifetime));
            }
        });
        Ok(())
    }

    async fn invalidate(&self, key: &u8) -> Result<(), BoxError> {
        self.remove(|(other, _)| other == key).await
    }

    async fn invalidate_for(&self, tenant: TenantId<'_>, key: &u8) -> Result<(), BoxError> {
        self.remove(|other| *other == place(Some(tenant), *key)).await
    }

    async fn clear(&self) -> Result<(), BoxError> {
        self.remove(|_| true).await
    }

    async fn lease(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &u8,
        term: Duration,
    ) -> Result<Claim<Lease>, BoxError> {
        self.reach(|state| state.read_takes).await?;
        let place = place(tenant, *key);
        Ok(self.with(|state| {
            if state.without_leases {
                return Claim::Unneeded;
            } else if state.leases.get(&place).is_some_and(|(_, lapses)| Instant::now() < *lapses) {
                return Claim::Held;
            }
            state.tokens += 1;
            state.leases.insert(place, (state.tokens, Instant::now() + term));
            Claim::Granted(Lease(self.clone(), state.tokens))
        }))
    }
}
