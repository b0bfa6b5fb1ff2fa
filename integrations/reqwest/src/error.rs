//! What reqwest's errors mean, and how a pipeline's error travels as one.

use reqwest::Response;
use reqwest_middleware::Error;
use resilix_core::{Classify, ErrorKind, Outcome, Verdict};
use resilix_http::{Role, transport_outcome};

/// The pipeline's error inside `error`, if a policy refused the request or a time limit ended it.
///
/// Any other failure reaches the caller as reqwest's own last error, so `is_connect` and the like
/// work as they do without the middleware.
pub fn pipeline_error(error: &Error) -> Option<&resilix_core::Error<Error>> {
    match error {
        Error::Middleware(error) => error.downcast_ref(),
        Error::Reqwest(_) => None,
    }
}

pub(crate) fn for_caller(error: resilix_core::Error<Error>) -> Error {
    // After an attempt that timed out, the last error is an earlier attempt's.
    let is_latest = |last: &Error| error.verdict() != Verdict::Timeout || last.is_timeout();
    if matches!(error.kind(), ErrorKind::Failed | ErrorKind::Exhausted)
        && error.last_error().is_some_and(is_latest)
    {
        error.into_last_error().expect("it has one")
    } else {
        Error::middleware(error)
    }
}

/// What is known of a request, for judging its errors.
#[derive(Clone, Copy)]
pub(crate) struct Judge {
    pub(crate) follows_redirects: bool,
    pub(crate) has_own_timeout: bool,
}

impl Judge {
    #[inline]
    pub(crate) fn outcome(self, result: Result<&Response, &Error>) -> Outcome {
        match result {
            Ok(response) => Role::Client.outcome(response.status(), response.headers()),
            Err(error) => self.failure(error),
        }
    }

    fn failure(self, error: &Error) -> Outcome {
        let Error::Reqwest(error) = error else {
            // Another middleware's failure is not the host's.
            return pipeline_error(error).map_or(Verdict::Abandoned.into(), Classify::outcome);
        };
        if let Some(status) = error.status() {
            return Role::Client.outcome(status, &http::HeaderMap::new());
        }
        // One impatient caller must not open everyone's breaker.
        if error.is_builder() || (error.is_timeout() && self.has_own_timeout && !error.is_connect()) {
            return Verdict::Abandoned.into();
        }
        if error.is_redirect() {
            return Verdict::Answered.into();
        }
        let transport = transport_outcome(error);
        let outcome = Outcome::new(if error.is_timeout() { Verdict::Timeout } else { transport.verdict() });
        // The error names the first URL, even when the request that failed was a later one.
        if transport.is_unsent() && !self.follows_redirects { outcome.unsent() } else { outcome }
    }
}
