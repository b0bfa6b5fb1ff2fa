use std::sync::Arc;

use http::{Extensions, HeaderName};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use resilix_core::call::Permit;
use resilix_core::keyed::{self, Keyed};
use resilix_core::pipeline::{Shared, SharedPipeline};
use resilix_core::time::Runtime;
use resilix_core::{Attempt, Observer, Outcome, Policy};
use resilix_http::{Options, Role, milliseconds};

use crate::error::{Judge, for_caller};
use crate::hold::holding;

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
    hosts: Keyed<String, SharedPipeline<R, P, O>, R>,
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
        Self::keyed(hosts.expect("the default limits are valid"))
    }
}

impl<R, P, O> PipelineMiddleware<R, P, O> {
    /// Takes each host's pipeline from `hosts`, where they can differ, and be inspected or retuned.
    /// A key is the host with any port that is not the scheme's default: `example.com:8443`.
    pub fn keyed(hosts: Keyed<String, SharedPipeline<R, P, O>, R>) -> Self {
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

/// An attempt's result, with the extensions as the inner middleware left them.
type Attempted = Result<(Response, Extensions), (Error, Extensions)>;

#[async_trait::async_trait]
impl<R, P, O> Middleware for PipelineMiddleware<R, P, O>
where
    R: Runtime<Timer: Send> + Send + Sync + 'static,
    P: Policy<Permit: Send + Sync> + Send + Sync + 'static,
    O: Observer + Send + Sync + 'static,
    Permit<Arc<Shared<R, P, O>>>: Send + Sync,
{
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let pipeline = self.hosts.get(host_of(&request));
        let options = extensions.get::<Options>().copied().unwrap_or_default().for_method(request.method());
        let could_repeat = options.may_retry() && (options.is_idempotent() || !self.follows_redirects);
        let repeats = could_repeat && request.body().is_none_or(|body| body.as_bytes().is_some());
        let options = if repeats { options } else { options.no_retry() };
        let judge =
            Judge { follows_redirects: self.follows_redirects, has_own_timeout: request.timeout().is_some() };

        let mut original = Some(request);
        let send = |attempt: Attempt| {
            let copy = original.as_ref().filter(|_| repeats).and_then(Request::try_clone);
            let request = copy.or_else(|| original.take());
            let mut request = request.expect("a request that cannot be copied has one attempt");
            if let (Some(name), Some(remaining)) = (&self.deadline_header, attempt.remaining()) {
                request.headers_mut().insert(name, milliseconds(remaining));
            }
            // Hedged attempts run at once, so each needs extensions of its own.
            let (next, mut extensions) = (next.clone(), extensions.clone());
            async move {
                match next.run(request, &mut extensions).await {
                    Ok(response) => Ok((response, extensions)),
                    Err(error) => Err((error, extensions)),
                }
            }
        };
        let call = pipeline.into_call(send).classify(move |result| classify(judge, result));

        let result = if options.holds_body() {
            let held = options.start(call.hold()).await;
            held.map(|((response, left), permit)| (holding(response, permit), left))
        } else {
            options.start(call).await
        };
        let mut keep = |left| *extensions = left;
        match result {
            Ok((response, left)) => {
                keep(left);
                Ok(response)
            }
            Err(error) => Err(for_caller(error.map(|(error, left)| {
                keep(left);
                error
            }))),
        }
    }
}

fn classify(judge: Judge, result: &Attempted) -> Outcome {
    match result {
        Ok((response, _)) => Role::Client.outcome(response.status(), response.headers()),
        Err((error, _)) => judge.outcome(error),
    }
}

/// The host and port, without credentials.
fn host_of(request: &Request) -> &str {
    &request.url()[url::Position::BeforeHost..url::Position::AfterPort]
}

impl<R, P, O> Clone for PipelineMiddleware<R, P, O> {
    fn clone(&self) -> Self {
        Self { hosts: self.hosts.clone(), deadline_header: self.deadline_header.clone(), ..*self }
    }
}

impl<R, P, O> std::fmt::Debug for PipelineMiddleware<R, P, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PipelineMiddleware").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}
