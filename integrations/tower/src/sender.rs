//! The operation that every layer runs: wait for the inner service, then call it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::request::Parts;
use pin_project::pin_project;
use resilix_core::call::Op;
use resilix_core::call::parts::Holding;
use resilix_core::{Attempt, Outcome};
use resilix_http::{Options, Started};
use tower::Service;

use crate::Copier;

/// A classifier with a name.
pub(crate) type Classifier<T, E> = fn(&Result<T, E>) -> Outcome;

/// The future of operation `O`, which gives `T` or `E`, in form `R`.
pub(crate) type Sent<H, O, T, E, R = Holding> = Started<H, O, <O as Op>::Future, E, Classifier<T, E>, R>;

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
    type Future = Sending<S, Req, S::Future>;

    #[inline]
    fn start(&mut self, _: Attempt) -> Self::Future {
        Sending::Waiting(Some(self.next()))
    }
}

/// One attempt. Unlike tower's `Oneshot` it has the service's future as a type parameter, without
/// which a task that awaits it is not provably `Send` when an inner error is a `BoxError`.
#[pin_project(project = Stage)]
#[derive(Debug)]
pub enum Sending<S, Req, Fut> {
    Waiting(Option<(S, Req)>),
    Called(#[pin] Fut),
}

impl<S: Service<Req, Future = Fut>, Req, Fut> Future for Sending<S, Req, Fut>
where
    Fut: Future<Output = Result<S::Response, S::Error>>,
{
    type Output = Fut::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Fut::Output> {
        loop {
            let waiting = match self.as_mut().project() {
                Stage::Called(future) => return future.poll(cx),
                Stage::Waiting(waiting) => waiting,
            };
            if let Some((service, _)) = waiting {
                ready!(service.poll_ready(cx))?;
            }
            let Some((mut service, request)) = waiting.take() else { return Poll::Pending };
            self.set(Self::Called(service.call(request)));
        }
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
