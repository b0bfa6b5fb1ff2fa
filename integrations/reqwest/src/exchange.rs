//! The attempts of one request.

use http::{Extensions, HeaderName};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Next};
use resilix_core::Attempt;
use resilix_core::call::Permit;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_http::{Options, Yielding, milliseconds};

use crate::error::{Judge, for_caller};
use crate::hold::holding;
use crate::middleware::Sending;

pub(crate) struct Exchange<'a> {
    pub(crate) request: Option<Request>,
    pub(crate) options: Options,
    pub(crate) judge: Judge,
    pub(crate) deadline_header: Option<&'a HeaderName>,
    pub(crate) extensions: &'a mut Extensions,
    pub(crate) next: Next<'a>,
}

impl Exchange<'_> {
    #[inline]
    fn request_for(&mut self, attempt: Attempt) -> Request {
        let mut request = if self.options.may_retry() {
            self.request.as_ref().and_then(Request::try_clone)
        } else {
            self.request.take()
        }
        .expect("a request that cannot be copied has one attempt");
        if let (Some(name), Some(remaining)) = (self.deadline_header, attempt.remaining()) {
            request.headers_mut().insert(name, milliseconds(remaining));
        }
        request
    }

    #[inline]
    fn attempt(&mut self, attempt: Attempt) -> Sending<'_> {
        let request = self.request_for(attempt);
        self.next.clone().run(request, self.extensions)
    }

    /// One attempt at a time, each lent the caller's extensions.
    #[inline]
    pub(crate) async fn send<H: Handle>(&mut self, pipeline: &Pipeline<H>) -> Result<Response, Error> {
        let (options, judge) = (self.options, self.judge);
        let call =
            pipeline.call_with(self, Self::attempt).classify(move |result| judge.outcome(result.as_ref()));
        Yielding::new(options.apply(call.idempotent()).into_future()).await.map_err(for_caller)
    }

    /// Attempts may overlap, so each has a copy of the extensions, and the caller gets the last one's.
    pub(crate) async fn hedge_or_hold<H: Handle + 'static>(
        &mut self,
        pipeline: Pipeline<H>,
    ) -> Result<Response, Error>
    where
        Permit<H>: Send + Sync,
    {
        let (options, judge) = (self.options, self.judge);
        let call = pipeline.into_call(|attempt| {
            let (request, next, mut left) =
                (self.request_for(attempt), self.next.clone(), self.extensions.clone());
            async move {
                match next.run(request, &mut left).await {
                    Ok(response) => Ok((response, left)),
                    Err(error) => Err((error, left)),
                }
            }
        });
        let call = call.classify(move |result: &Result<(Response, _), (Error, _)>| {
            judge.outcome(result.as_ref().map(|(response, _)| response).map_err(|(error, _)| error))
        });
        match options.start(call.hold()).await {
            Ok(((response, left), permit)) => {
                *self.extensions = left;
                if options.holds_body() {
                    return Ok(holding(response, permit));
                }
                permit.settle(judge.outcome(Ok(&response)));
                Ok(response)
            }
            Err(error) => Err(for_caller(error.map(|(error, left)| {
                *self.extensions = left;
                error
            }))),
        }
    }
}
