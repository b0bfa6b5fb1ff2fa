//! A cache store that all processes share.

mod lease;
mod script;
mod value;

use std::sync::Arc;
use std::time::Duration;

pub use lease::Lease;
use resilix_core::cache::{BoxError, Claim, Lifetime, Store, Stored};
use resilix_core::policy::TenantId;
use script::{Keys, action, millis, token};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Redis};

/// Keeps one cache's values in Redis, and has one process at a time load a key. It is made by
/// [`Redis::store`].
///
/// Keys and values are written as JSON, so keys that differ must serialize differently. A value
/// that cannot be read back, as after a change of its type, is loaded again. Ages are measured on
/// the server's clock. An invalidation in any process beats a load in any other.
#[derive(Clone, Debug)]
pub struct RedisStore {
    redis: Redis,
    name: Arc<str>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Owner<'a> {
    Nobody,
    Number(i128),
    Text(&'a str),
}

impl RedisStore {
    pub(crate) fn new(redis: Redis, name: &str) -> Self {
        Self { redis, name: name.into() }
    }

    fn cache_stamp(&self) -> Result<Vec<u8>, Error> {
        self.redis.namespace.key("stamp", [&*self.name])
    }

    fn keys(&self, tenant: Option<TenantId<'_>>, key: &impl Serialize) -> Result<Keys, Error> {
        let owner = match tenant {
            None => Owner::Nobody,
            Some(TenantId::Number(number)) => Owner::Number(number),
            Some(TenantId::Text(text)) => Owner::Text(text),
        };
        let (namespace, name) = (&self.redis.namespace, &*self.name);
        Ok([
            self.cache_stamp()?,
            namespace.key("stamp", (name, key))?,
            namespace.key("value", (name, key, owner))?,
            namespace.key("lease", (name, key, owner))?,
        ])
    }

    async fn delete(&self, keys: &[Vec<u8>]) -> Result<(), BoxError> {
        Ok(self.redis.link.run(&action("delete", keys)).await.map_err(Error::Redis)?)
    }
}

impl<K: Serialize + Sync, V: Serialize + DeserializeOwned + Sync> Store<K, V> for RedisStore {
    type Lease = Lease;

    async fn get(&self, tenant: Option<TenantId<'_>>, key: &K) -> Result<Option<Stored<V>>, BoxError> {
        let script = action("get", &self.keys(tenant, key)?);
        let found: Option<(Vec<u8>, u64)> = self.redis.link.run(&script).await.map_err(Error::Redis)?;
        Ok(found.and_then(|(bytes, age_ms)| {
            value::decode(&bytes).map(|(value, ttl)| Stored {
                value,
                ttl,
                age: Duration::from_millis(age_ms),
            })
        }))
    }

    async fn put(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &K,
        value: &V,
        lifetime: Lifetime,
        lease: Option<Lease>,
    ) -> Result<(), BoxError> {
        let bytes = value::encode(value, lifetime.ttl).map_err(Error::Encode)?;
        let token = lease.as_ref().map_or_else(token, |lease| lease.token.clone());
        let mut script = action("put", &self.keys(tenant, key)?);
        script.arg(token).arg(lease.is_some()).arg(bytes).arg(millis(lifetime.keep_for));
        self.redis.link.run::<()>(&script).await.map_err(Error::Redis)?;
        lease.into_iter().for_each(Lease::forget);
        Ok(())
    }

    async fn invalidate(&self, key: &K) -> Result<(), BoxError> {
        self.delete(&self.keys(None, key)?[1..]).await
    }

    async fn invalidate_for(&self, tenant: TenantId<'_>, key: &K) -> Result<(), BoxError> {
        self.delete(&self.keys(Some(tenant), key)?[2..]).await
    }

    async fn clear(&self) -> Result<(), BoxError> {
        self.delete(&[self.cache_stamp()?]).await
    }

    async fn lease(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &K,
        term: Duration,
    ) -> Result<Claim<Lease>, BoxError> {
        let lease =
            Lease::take(&self.redis.link, self.keys(tenant, key)?, term).await.map_err(Error::Redis)?;
        Ok(lease.map_or(Claim::Held, Claim::Granted))
    }
}
