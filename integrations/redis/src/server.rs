use std::fmt;
use std::sync::Arc;

use redis::{Client, IntoConnectionInfo};
use resilix_core::{ConfigError, RateLimit};
use tokio::runtime::Handle;

use crate::key::Namespace;
use crate::link::Link;
use crate::{Error, FleetLimit, FleetRate, RedisStore};

/// A Redis or Valkey server, and a namespace in it. Clones, stores and limits share one connection,
/// which is closed when the last of them is dropped.
#[derive(Clone)]
pub struct Redis {
    pub(crate) link: Arc<Link>,
    pub(crate) namespace: Namespace,
}

impl Redis {
    /// Starts connecting in the background, so a service can start while Redis is down. Processes
    /// that give the same `namespace` share caches and limits.
    ///
    /// `server` is a URL such as `redis://:password@host:6379/0`. For `rediss://`, turn on a TLS
    /// feature of the `redis` crate.
    ///
    /// # Errors
    /// The URL is invalid; the namespace is not 1 to 64 ASCII letters, digits, `_`, `-` or `.`; or
    /// this is called outside a tokio runtime.
    pub fn new(server: impl IntoConnectionInfo, namespace: &str) -> Result<Self, Error> {
        let (client, namespace) = (Client::open(server)?, Namespace::new(namespace)?);
        let runtime = Handle::try_current()
            .map_err(|_| ConfigError::new("Redis", "must be made inside a tokio runtime"))?;
        let link = Link::new(client, namespace.key("probe", [(); 0])?, runtime);
        Ok(Self { link: Arc::new(link), namespace })
    }

    /// Says whether there is a connection, after waiting a few seconds at most for the first try.
    /// Since calls go on without Redis, this is where a wrong address or password shows.
    ///
    /// # Errors
    /// Why the connection was lost, or the latest try failed.
    pub async fn connected(&self) -> Result<(), Error> {
        Ok(self.link.connection().await.map(drop)?)
    }

    /// The store for the cache called `name`, to give to a cache builder's `store`.
    pub fn store(&self, name: &str) -> RedisStore {
        RedisStore::new(self.clone(), name)
    }

    /// The limit called `name`, to give to a pipeline builder's `policy`. While Redis is slow or
    /// down this process keeps to `local`, which as a rule is its share of `rate`.
    ///
    /// # Errors
    /// Names the first setting that is out of range, or says that `name` is too long.
    pub fn rate_limit(&self, name: &str, rate: FleetRate, local: RateLimit) -> Result<FleetLimit, Error> {
        FleetLimit::new(self, name, rate, local)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}
