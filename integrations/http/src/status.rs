//! What a status means, and the status for a call that failed.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, Response, StatusCode};
use resilix_core::{ErrorKind, Outcome, Verdict};

use crate::grpc;
use crate::headers::{retry_after, units_up};

/// Which end of an exchange a pipeline protects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It sends requests, and judges the server.
    Client,
    /// It judges its own handlers, so what one client did wrong or too often counts for nothing.
    Server,
}

impl Role {
    /// What the head of a response says, in HTTP or in gRPC.
    #[inline]
    pub fn outcome(self, status: StatusCode, headers: &HeaderMap) -> Outcome {
        match status.as_u16() {
            200 => grpc::outcome(self, headers).unwrap_or(Verdict::Success.into()),
            ..400 => Verdict::Success.into(),
            400..=499 if self == Self::Server => Verdict::Answered.into(),
            code => failure(code, retry_after(headers)),
        }
    }
}

fn failure(status: u16, hint: Option<Duration>) -> Outcome {
    let outcome = match status {
        429 | 503 => Outcome::new(Verdict::Overload),
        408 | 425 => Outcome::new(Verdict::Answered).retryable(),
        413 if hint.is_some() => Outcome::new(Verdict::Answered).retryable(),
        // These 5xx are about the request or the network's login, and would be the same next time.
        400..=499 | 501 | 505 | 510 | 511 => Outcome::new(Verdict::Answered),
        _ => Outcome::new(Verdict::Transient),
    };
    outcome.retry_after(hint.unwrap_or_default())
}

/// The wait to ask for when a policy cannot say, such as a full bulkhead. With none, clients would
/// come straight back.
const USUAL_WAIT: Duration = Duration::from_secs(1);

/// The head of a response for a call that a pipeline ended with `kind`, in gRPC if `is_grpc`. The
/// kind is also in its extensions.
pub fn failure_response(kind: ErrorKind, retry_after: Option<Duration>, is_grpc: bool) -> Response<()> {
    let (status, code) = match kind {
        ErrorKind::RateLimited | ErrorKind::CostTooHigh => {
            (StatusCode::TOO_MANY_REQUESTS, grpc::RESOURCE_EXHAUSTED)
        }
        ErrorKind::Timeout | ErrorKind::AttemptTimeout | ErrorKind::DeadlineExceeded => {
            (StatusCode::GATEWAY_TIMEOUT, grpc::DEADLINE_EXCEEDED)
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, grpc::UNAVAILABLE),
    };
    let worth_waiting = kind.is_refusal() && kind != ErrorKind::CostTooHigh;
    let wait = worth_waiting.then(|| retry_after.unwrap_or(USUAL_WAIT));

    let mut response = Response::new(());
    response.extensions_mut().insert(kind);
    if is_grpc {
        *response.headers_mut() = grpc::trailers_only(code, kind, wait);
    } else {
        *response.status_mut() = status;
        if let Some(wait) = wait {
            response.headers_mut().insert(RETRY_AFTER, units_up(wait, Duration::from_secs(1)).max(1).into());
        }
    }
    response
}
