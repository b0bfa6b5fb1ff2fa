use std::pin::Pin;

use http::{Extensions, HeaderName};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use resilix_core::keyed::{self, Keyed};
use resilix_core::pipeline::SharedPipeline;
use resilix_core::time::Runtime;
use resilix_core::{Observer, Policy};
use resilix_http::Options;

use crate::error::Judge;
use crate::exchange::Exchange;
use crate::hosts::Hosts;

/// Runs each request through the pipeline of its host, on runtime `R`, with the user's own policy
/// `P` and observer `O`. Clones share the pipelines.
///
/// A request is repeated only if its method is idempotent, its [`Options`] say that it is, or it
/// provably was not sent. A streamed body is sent once. When attempts run out, the caller gets the
/// last response or error.
///
/// # Cancel safety
/// Dropping a request's future drops the attempts in flight, which may have taken effect, and frees
/// what they hold.
pub struct PipelineMiddleware<R, P = (), O = ()> {
    hosts: Hosts<R, P, O>,
    follows_redirects: bool,
    deadline_header: Option<HeaderName>,
}

impl<R, O> PipelineMiddleware<R, (), O>
where
    R: Runtime + Clone + Send + Sync + 'static,
    O: Observer + Clone + Send + Sync + 'static,
{
    /// Gives each host a fresh copy of `template`, for up to 1,000 hosts at a time.
    pub fn new(template: SharedPipeline<R, (), O>) -> Self {
        let hosts = keyed::Builder::new(template.runtime().clone()).template(template);
        Self::with(Hosts::new(hosts.expect("the default limits are valid"), 4))
    }
}

impl<R, P, O> PipelineMiddleware<R, P, O> {
    /// Takes each host's pipeline from `hosts`, where they can differ, and be inspected or retuned.
    /// A key is the host with any port that is not the scheme's default: `example.com:8443`.
    pub fn keyed(hosts: Keyed<String, SharedPipeline<R, P, O>, R>) -> Self {
        Self::with(Hosts::new(hosts, 0))
    }

    fn with(hosts: Hosts<R, P, O>) -> Self {
        Self { hosts, follows_redirects: true, deadline_header: None }
    }

    /// Declares that the client was built with `redirect(Policy::none())`, so that any request may
    /// be repeated after a failure to connect.
    ///
    /// Otherwise such a failure proves nothing: the server may have acted on the request, and
    /// redirected it to the address that failed.
    #[must_use]
    pub fn client_follows_no_redirects(self) -> Self {
        Self { follows_redirects: false, ..self }
    }

    /// Sends each attempt's time limit in this header, in milliseconds. HTTP has no standard one.
    #[must_use]
    pub fn deadline_header(self, name: HeaderName) -> Self {
        Self { deadline_header: Some(name), ..self }
    }
}

pub(crate) type Sending<'a> = Pin<Box<dyn Future<Output = Result<Response, Error>> + Send + 'a>>;

impl<R, P, O> Middleware for PipelineMiddleware<R, P, O>
where
    R: Runtime<Timer: Send> + Send + Sync + 'static,
    P: Policy<Permit: Send + Sync> + Send + Sync + 'static,
    O: Observer + Send + Sync + 'static,
{
    // Without `async_trait`, so that the usual request does not pay for the far larger future of one
    // that hedges.
    fn handle<'s, 'e, 'n, 'a>(
        &'s self,
        request: Request,
        extensions: &'e mut Extensions,
        next: Next<'n>,
    ) -> Sending<'a>
    where
        's: 'a,
        'e: 'a,
        'n: 'a,
    {
        let pipeline = self.hosts.pipeline(request.url());
        let options = extensions.get::<Options>().copied().unwrap_or_default().for_method(request.method());
        let can_copy = request.body().is_none_or(|body| body.as_bytes().is_some());
        let repeats = can_copy && (options.is_idempotent() || !self.follows_redirects);
        let mut exchange = Exchange {
            options: if repeats { options } else { options.no_retry() },
            judge: Judge {
                follows_redirects: self.follows_redirects,
                has_own_timeout: request.timeout().is_some(),
            },
            request: Some(request),
            deadline_header: self.deadline_header.as_ref(),
            extensions,
            next,
        };
        if options.hedges() || options.holds_body() {
            Box::pin(async move { exchange.hedge_or_hold(pipeline.into_owned()).await })
        } else {
            Box::pin(async move { exchange.send(&pipeline).await })
        }
    }
}

impl<R, P, O> Clone for PipelineMiddleware<R, P, O> {
    fn clone(&self) -> Self {
        Self { hosts: self.hosts.clone(), deadline_header: self.deadline_header.clone(), ..*self }
    }
}

impl<R, P, O> std::fmt::Debug for PipelineMiddleware<R, P, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PipelineMiddleware").finish_non_exhaustive()
    }
}
