//! The layer for a service of any protocol.

use std::task::{Context, Poll};

use resilix_core::call::parts::Plain;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::{Error, Outcome, Verdict};
use resilix_http::Options;
use tower::{Layer, Service};

use crate::sender::{Classifier, Sender, Sent};

/// Makes a copy of a request, for another attempt.
pub type Copier<Req> = fn(&Req) -> Req;

/// What a [`PipelineLayer`] needs to know of a protocol whose service takes `Req`, and gives `Res`
/// or `E`. The defaults assume nothing.
pub trait Rules<Req, Res, E> {
    /// A request's options. It is repeated only if they say that it is idempotent, or an attempt
    /// was provably unsent.
    fn options(&self, _request: &Req) -> Options {
        Options::new()
    }

    /// How to copy a request, such as `Some(Req::clone)`. With `None` it has one attempt.
    fn copier(&self, _request: &Req) -> Option<Copier<Req>> {
        None
    }

    /// What a result means. By default `Ok` is a success and `Err` is transient.
    #[inline]
    fn classify(result: &Result<Res, E>) -> Outcome {
        Outcome::new(if result.is_ok() { Verdict::Success } else { Verdict::Transient })
    }
}

/// The [`Rules`] by which every request has one attempt.
#[derive(Clone, Copy, Debug)]
pub struct AtMostOnce;

impl<Req, Res, E> Rules<Req, Res, E> for AtMostOnce {}

/// The [`Rules`] by which every request is safe to repeat, and is cloned for each attempt.
#[derive(Clone, Copy, Debug)]
pub struct Idempotent;

impl<Req: Clone, Res, E> Rules<Req, Res, E> for Idempotent {
    #[inline]
    fn options(&self, _: &Req) -> Options {
        Options::new().idempotent()
    }

    #[inline]
    fn copier(&self, _: &Req) -> Option<Copier<Req>> {
        Some(Req::clone)
    }
}

/// Runs any service's requests through pipeline `P`, with no allocation.
///
/// ```
/// use resilix_tokio::Pipeline;
/// use resilix_tower::{Idempotent, PipelineLayer};
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let lookup = ServiceBuilder::new()
///     .layer(PipelineLayer::new(Pipeline::standard()).rules(Idempotent))
///     .service_fn(async |id: u32| Ok::<_, std::io::Error>(id * 2));
/// assert_eq!(lookup.oneshot(21).await?, 42);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct PipelineLayer<P, R = AtMostOnce> {
    pipeline: P,
    rules: R,
}

impl<H: Handle> PipelineLayer<Pipeline<H>> {
    /// A layer that sends each request once, whatever the pipeline's retry says.
    pub fn new(pipeline: Pipeline<H>) -> Self {
        Self { pipeline, rules: AtMostOnce }
    }

    /// Follows other rules: [`Idempotent`], or your own.
    pub fn rules<R>(self, rules: R) -> PipelineLayer<Pipeline<H>, R> {
        PipelineLayer { pipeline: self.pipeline, rules }
    }
}

impl<S, P: Clone, R: Clone> Layer<S> for PipelineLayer<P, R> {
    type Service = PipelineService<S, P, R>;

    fn layer(&self, inner: S) -> Self::Service {
        PipelineService { inner, layer: self.clone() }
    }
}

/// Service `S` behind a [`PipelineLayer`]. Its futures give an [`Error`] with the last of `S`'s
/// own, and dropping one frees what it holds.
#[derive(Clone, Debug)]
pub struct PipelineService<S, P, R = AtMostOnce> {
    inner: S,
    layer: PipelineLayer<P, R>,
}

impl<S, H, R, Req> Service<Req> for PipelineService<S, Pipeline<H>, R>
where
    S: Service<Req> + Clone,
    H: Handle,
    R: Rules<Req, S::Response, S::Error>,
{
    type Response = S::Response;
    type Error = Error<S::Error>;
    type Future = Sent<H, Sender<S, Req>, S::Response, S::Error, Plain>;

    #[inline]
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn call(&mut self, request: Req) -> Self::Future {
        let PipelineLayer { pipeline, rules } = &self.layer;
        let options = rules.options(&request);
        let copier = rules.copier(&request).filter(|_| options.may_retry());
        let options = if copier.is_some() { options } else { options.no_retry() };
        let call = pipeline.clone().into_call(Sender::new(self.inner.clone(), request, copier));
        options.start(call.classify(R::classify as Classifier<_, _>))
    }
}
