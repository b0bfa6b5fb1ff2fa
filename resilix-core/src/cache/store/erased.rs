//! A store without its type, whose futures own what they use.

use core::any::Any;
use core::pin::Pin;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use super::{BoxError, Claim, Lifetime, Store, Stored};
use crate::cache::backend::Room;
use crate::cache::heap::{HeapRoom, Held};
use crate::cache::key::Address;
use crate::policy::TenantId;

pub(super) type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send + 'a>>;
pub(super) type Lease = Box<dyn Any + Send>;
pub(super) type Place<K, V> = Arc<Address<HeapRoom<K, V>>>;

pub(super) trait AnyStore<K, V: Clone>: Send + Sync {
    fn get(self: Arc<Self>, place: Place<K, V>) -> Reply<'static, Option<Stored<V>>>;
    fn lease(self: Arc<Self>, place: Place<K, V>, term: Duration) -> Reply<'static, Claim<Lease>>;
    fn put(
        self: Arc<Self>,
        place: Place<K, V>,
        value: Held<V>,
        lifetime: Lifetime,
        lease: Option<Lease>,
    ) -> Reply<'static, ()>;
    /// For every tenant, if it names none.
    fn invalidate<'a>(&'a self, tenant: Option<TenantId<'a>>, key: K) -> Reply<'a, ()>;
    fn clear(&self) -> Reply<'_, ()>;
}

impl<K: Send + Sync + 'static, V: Clone + Send + Sync + 'static, S: Store<K, V>> AnyStore<K, V> for S {
    fn get(self: Arc<Self>, place: Place<K, V>) -> Reply<'static, Option<Stored<V>>> {
        Box::pin(async move { Store::get(&*self, HeapRoom::<K, V>::tenant(&place.tenant), &place.key).await })
    }

    fn lease(self: Arc<Self>, place: Place<K, V>, term: Duration) -> Reply<'static, Claim<Lease>> {
        Box::pin(async move {
            Ok(
                match Store::lease(&*self, HeapRoom::<K, V>::tenant(&place.tenant), &place.key, term).await? {
                    Claim::Granted(lease) => Claim::Granted(Box::new(lease) as Lease),
                    Claim::Held => Claim::Held,
                    Claim::Unneeded => Claim::Unneeded,
                },
            )
        })
    }

    fn put(
        self: Arc<Self>,
        place: Place<K, V>,
        value: Held<V>,
        lifetime: Lifetime,
        lease: Option<Lease>,
    ) -> Reply<'static, ()> {
        let lease = lease.and_then(|lease| lease.downcast::<S::Lease>().ok()).map(|lease| *lease);
        Box::pin(async move {
            Store::put(
                &*self,
                HeapRoom::<K, V>::tenant(&place.tenant),
                &place.key,
                value.get(),
                lifetime,
                lease,
            )
            .await
        })
    }

    fn invalidate<'a>(&'a self, tenant: Option<TenantId<'a>>, key: K) -> Reply<'a, ()> {
        Box::pin(async move {
            match tenant {
                Some(tenant) => self.invalidate_for(tenant, &key).await,
                None => Store::invalidate(self, &key).await,
            }
        })
    }

    fn clear(&self) -> Reply<'_, ()> {
        Box::pin(Store::clear(self))
    }
}
