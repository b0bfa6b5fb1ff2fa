//! What an error from an HTTP client means.

use std::error::Error;
use std::{io, iter};

use resilix_core::{Outcome, Verdict};

/// An error and its sources, outermost first.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

/// What an error from hyper, or from a client built on it, says about one request.
///
/// The outcome is [unsent](Outcome::unsent) if no connection was made, or HTTP/2 guarantees that
/// the stream was not processed. That is no proof from a client that follows redirects, since the
/// request that failed may not have been the first.
pub fn transport_outcome(error: &(dyn Error + 'static)) -> Outcome {
    let (mut verdict, mut unsent, mut connected) = (Verdict::Transient, false, false);
    for cause in causes(error) {
        if let Some(error) = cause.downcast_ref::<hyper::Error>() {
            // Our own body failed. Its sources are about wherever that came from.
            if error.is_user() {
                return Verdict::Abandoned.into();
            }
            connected = true;
        } else if let Some(error) = cause.downcast_ref::<hyper_util::client::legacy::Error>() {
            unsent |= error.is_connect();
        } else if let Some(error) = cause.downcast_ref::<h2::Error>() {
            unsent |= was_not_processed(error);
        } else if let Some(error) = cause.downcast_ref::<io::Error>() {
            unsent |= !connected && error.kind() == io::ErrorKind::ConnectionRefused;
            if error.kind() == io::ErrorKind::TimedOut {
                verdict = Verdict::Timeout;
            }
        }
    }
    if unsent { Outcome::new(verdict).unsent() } else { verdict.into() }
}

/// h2 gives a graceful `GOAWAY` as an error only to the streams after the last that it names.
fn was_not_processed(error: &h2::Error) -> bool {
    let refused = error.is_reset() && error.reason() == Some(h2::Reason::REFUSED_STREAM);
    let too_late = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
    error.is_remote() && (refused || too_late)
}
