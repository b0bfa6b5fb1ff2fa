//! A store behind this process's flights.

use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use std::sync::Arc;

use super::erased::Reply;
use super::exchange::{Exchange, Link};
use super::{StoreCache, StoreError};
use crate::Tenant;
use crate::cache::backend::{Backend, Clocked, Fetched, Keeps, Turn};
use crate::cache::entry::Entry;
use crate::cache::flights::Flights;
use crate::cache::handle::{void, void_all};
use crate::cache::heap::{Hashes, HeapRoom, Held, Tables, flights_in};
use crate::cache::key::{Probe, Scope};
use crate::cache::{CacheSettings, Key};
use crate::call::Progress;
use crate::policy::TenantId;
use crate::time::{Clock, Runtime, Span, Timer};

/// Clearing may have to visit every key.
const CLEAR_TIMEOUT: Span = Span::secs(30);
const WRITE_CHECK_INTERVAL: Span = Span::millis(1);

struct Shared<K, V: Clone, R> {
    link: Link<K, V>,
    runtime: R,
    tables: Tables<K, V>,
}

/// Where a [`StoreCache`] keeps its store and its flights.
pub struct Remote<K, V: Clone, R> {
    shared: Arc<Shared<K, V, R>>,
}

impl<K, V: Clone, R> Remote<K, V, R> {
    pub(super) fn new(link: Link<K, V>, runtime: R, settings: CacheSettings) -> Self {
        Self { shared: Arc::new(Shared { link, runtime, tables: Tables::new(settings) }) }
    }
}

impl<K, V: Clone, R> Clone for Remote<K, V, R> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone() }
    }
}

impl<K, V: Clone, R> Backend for Remote<K, V, R> {
    flights_in!(shared.tables);
    type Evicted = ();
    type Exchange = Option<Exchange<K, V>>;
    const KEEPS: Keeps = Keeps::InStore;

    fn poll_fetch<Q: Key<K> + ?Sized>(
        &self,
        exchange: &mut Self::Exchange,
        probe: &Probe<'_, Self::Room, Q>,
        turn: &mut Turn<'_, '_>,
    ) -> Progress<Fetched<Held<V>>> {
        let link = &self.shared.link;
        if exchange.is_none() {
            *exchange = probe.to_address().map(|address| Exchange::begin(link, Arc::new(address), turn));
        }
        match exchange {
            Some(exchange) => exchange.poll_fetch(link, self.settings(), turn),
            None => Progress::Done(Fetched::Miss(None)),
        }
    }

    fn poll_write(
        &self,
        exchange: &mut Self::Exchange,
        entry: Option<Entry<Held<V>>>,
        turn: &mut Turn<'_, '_>,
    ) -> Progress<Option<Held<V>>> {
        let Some(exchange) = exchange else { return Progress::Done(entry.map(|entry| entry.value)) };
        if let Some(entry) = entry {
            exchange.begin_write(&self.shared.link, self.settings(), entry, turn);
        }
        exchange.poll_write(turn)
    }
}

impl<K, V: Clone, R: Clock> Clocked for Remote<K, V, R> {
    type Clock = R;

    fn clock(&self) -> &R {
        &self.shared.runtime
    }
}

impl<K, V: Clone, R: Runtime> StoreCache<K, V, R> {
    /// Removes `key` from the store, for every tenant. A load of it that is in flight still answers
    /// the calls that it has, but takes no more and is not kept.
    ///
    /// # Errors
    /// The store failed, or did not answer within its timeout.
    ///
    /// # Cancel safety
    /// If this is dropped or fails, the value may or may not have been removed.
    pub async fn invalidate<Q: Key<K> + ?Sized>(&self, key: &Q) -> Result<(), StoreError> {
        self.remove_key(None, key, Scope::EveryTenant).await
    }

    /// As [`invalidate`](Self::invalidate), for one tenant.
    ///
    /// # Errors
    /// The store failed, or did not answer within its timeout.
    pub async fn invalidate_for<'t, Q: Key<K> + ?Sized>(
        &self,
        tenant: impl Into<Tenant<'t>>,
        key: &Q,
    ) -> Result<(), StoreError> {
        self.remove_key(Some(tenant.into().id()), key, Scope::OneTenant).await
    }

    /// Invalidates every key.
    ///
    /// # Errors
    /// The store failed, or did not answer within 30 seconds or its timeout, whichever is longer.
    pub async fn clear(&self) -> Result<(), StoreError> {
        let link = &self.0.shared.link;
        self.remove_with(|| void_all(&self.0), || link.store.clear(), link.timeout.max(CLEAR_TIMEOUT)).await
    }

    async fn remove_key<Q>(
        &self,
        tenant: Option<TenantId<'_>>,
        key: &Q,
        scope: Scope,
    ) -> Result<(), StoreError>
    where
        Q: Key<K> + ?Sized,
    {
        let link = &self.0.shared.link;
        let void = || void(&self.0, &self.0.probe(tenant, key), scope);
        self.remove_with(void, || link.store.invalidate(tenant, key.to_key()), link.timeout).await
    }

    async fn remove_with<'a>(
        &self,
        void: impl Fn() -> bool,
        remove: impl FnOnce() -> Reply<'a, ()>,
        timeout: Span,
    ) -> Result<(), StoreError> {
        let Shared { link, runtime, .. } = &*self.0.shared;
        let mut timer = pin!(runtime.timer());
        // A write that has already been sent must not land after the removal.
        let writes_end = runtime.now().plus(link.timeout);
        while void() && runtime.now() < writes_end {
            let until = runtime.now().plus(WRITE_CHECK_INTERVAL);
            poll_fn(|cx| timer.as_mut().poll_until(cx, until)).await;
        }
        let (mut reply, until) = (remove(), runtime.now().plus(timeout));
        let removed = poll_fn(|cx| match reply.as_mut().poll(cx) {
            Poll::Ready(removed) => Poll::Ready(removed.map_err(StoreError::Failed)),
            Poll::Pending => timer.as_mut().poll_until(cx, until).map(|()| Err(StoreError::TimedOut)),
        })
        .await;
        // A flight that began meanwhile may have read the old value.
        void();
        removed
    }
}
