//! Puts a cache or a single flight in front of a call's attempts.

use core::marker::PhantomData;
use core::pin::Pin;
use core::task::Context;

use super::backend::{Backend, KeyOf, Room};
use super::cause::{Described, Explain};
use super::key::Key;
use super::visit::{Step, Visit};
use crate::Tenant;
use crate::call::Progress;
use crate::call::front::{Bind, Ended, Front, Glance};
use crate::call::run::{Now, Run};
use crate::pipeline::Handle;

/// Records that a call goes through the cache or single flight `B` with key `Q`, and what joiners
/// get of its errors, `X`.
pub struct Cached<'a, B: Backend, Q, X = Described> {
    pub(super) visit: Visit<'a, B>,
    key: Q,
    tenant: Option<Tenant<'a>>,
    errors: PhantomData<fn() -> X>,
}

impl<'a, B: Backend, Q, X> Cached<'a, B, Q, X> {
    #[inline]
    pub(super) fn new(backend: &'a B, key: Q) -> Self {
        Self { visit: Visit::new(backend), key, tenant: None, errors: PhantomData }
    }

    #[cfg(feature = "std")]
    pub(super) fn sharing<Y>(self) -> Cached<'a, B, Q, Y> {
        Cached { visit: self.visit, key: self.key, tenant: self.tenant, errors: PhantomData }
    }
}

impl<B: Backend, Q, X> Unpin for Cached<'_, B, Q, X> {}

impl<B: Backend, Q, X> core::fmt::Debug for Cached<'_, B, Q, X> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Cached").finish_non_exhaustive()
    }
}

impl<'a, B: Backend, Q, X> Bind<'a> for Cached<'a, B, Q, X> {
    #[inline]
    fn bind(&mut self, tenant: Option<Tenant<'a>>) {
        self.tenant = tenant;
    }
}

impl<B: Backend, Q, X, T, E, const N: usize> Front<T, E, N> for Cached<'_, B, Q, X>
where
    B::Room: Room<Value = T>,
    T: Clone,
    Q: Key<KeyOf<B>>,
    X: Explain<E, <B::Room as Room>::Cause>,
{
    #[inline(always)]
    fn glance<H: Handle>(self: Pin<&mut Self>, run: &mut Run<H>, now: &mut Now) -> Glance<T> {
        let Self { visit, key, tenant, .. } = self.get_mut();
        let tenant = tenant.as_ref().map(Tenant::id);
        Step { visit, tenant, key: &*key, run, now, errors: PhantomData::<(X, E)> }.glance()
    }

    #[inline(always)]
    fn finishes_alone(self: Pin<&mut Self>) -> bool {
        self.get_mut().visit.finishes_alone()
    }

    #[cfg_attr(feature = "std", inline(never))]
    fn poll_lookup<H: Handle>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        run: &mut Run<H>,
        now: &mut Now,
    ) -> Progress<Option<Ended<T, E, N>>> {
        let Self { visit, key, tenant, .. } = self.get_mut();
        let tenant = tenant.as_ref().map(Tenant::id);
        Step { visit, tenant, key: &*key, run, now, errors: PhantomData::<(X, E)> }.look_up(cx)
    }

    #[inline]
    fn note_waiting<H: Handle>(self: Pin<&mut Self>, run: &Run<H>, now: &mut Now) {
        self.get_mut().visit.note_waiting(|| now.read(run.host()));
    }

    #[cfg_attr(feature = "std", inline(never))]
    fn poll_finish<H: Handle>(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        ended: Option<Ended<T, E, N>>,
        run: &mut Run<H>,
        now: &mut Now,
    ) -> Progress<Ended<T, E, N>> {
        let Self { visit, key, tenant, .. } = self.get_mut();
        let tenant = tenant.as_ref().map(Tenant::id);
        Step { visit, tenant, key: &*key, run, now, errors: PhantomData::<(X, E)> }.finish(cx, ended)
    }
}
