//! The operation that every layer runs: wait for the inner service, then call it.

use std::sync::Arc;

use http::request::Parts;
use resilix_core::call::Op;
use resilix_core::call::parts::Holding;
use resilix_core::{Attempt, Outcome};
use resilix_http::{Options, Started};
use tower::util::Oneshot;
use tower::{Service, ServiceExt};

use crate::Copier;

/// A classifier with a name.
pub(crate) type Classifier<T, E> = fn(&Result<T, E>) -> Outcome;

/// The future of operation `O` on service `S`, in form `R`.
pub(crate) type Sent<H, O, S, Req, R = Holding> = Started<
    H,
    O,
    Oneshot<S, Req>,
    <S as Service<Req>>::Error,
    Classifier<<S as Service<Req>>::Response, <S as Service<Req>>::Error>,
    R,
>;

/// A service and a request, to be used once or copied for each attempt.
#[derive(Debug)]
pub struct Sender<S, Req> {
    original: Option<(S, Req)>,
    copier: Option<Copier<Req>>,
}

impl<S: Clone, Req> Sender<S, Req> {
    /// With no `copier`, the call must be marked `no_retry`.
    #[inline]
    pub(crate) fn new(service: S, request: Req, copier: Option<Copier<Req>>) -> Self {
        Self { original: Some((service, request)), copier }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> (S, Req) {
        match (&self.original, self.copier) {
            (Some((service, request)), Some(copy)) => (service.clone(), copy(request)),
            _ => self.original.take().expect(SENT_ONCE),
        }
    }
}

pub(crate) const SENT_ONCE: &str = "a request that cannot be copied has one attempt";

impl<S: Service<Req> + Clone, Req> Op for Sender<S, Req> {
    type Future = Oneshot<S, Req>;

    #[inline]
    fn start(&mut self, _: Attempt) -> Self::Future {
        let (service, request) = self.next();
        service.oneshot(request)
    }
}

/// The user's function from the head of a request to its options, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Describe(Option<Arc<DescribeFn>>);

type DescribeFn = dyn Fn(&Parts) -> Options + Send + Sync;

impl Describe {
    pub(crate) fn new(describe: impl Fn(&Parts) -> Options + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(describe)))
    }

    pub(crate) fn options(&self, head: &Parts) -> Options {
        self.0.as_ref().map_or_else(Options::new, |describe| describe(head))
    }
}

impl std::fmt::Debug for Describe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Describe").finish_non_exhaustive()
    }
}
