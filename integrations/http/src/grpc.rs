//! gRPC's status, timeout and pushback headers.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use resilix_core::{Attempt, ErrorKind, Outcome, Verdict};

use crate::Role;
use crate::headers::{units_up, whole_number};

static STATUS: HeaderName = HeaderName::from_static("grpc-status");
static MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
static TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
static PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
static PREVIOUS_ATTEMPTS: HeaderName = HeaderName::from_static("grpc-previous-rpc-attempts");
const MEDIA_TYPE: &str = "application/grpc";

const OK: u64 = 0;
const CANCELLED: u64 = 1;
const UNKNOWN: u64 = 2;
pub(crate) const DEADLINE_EXCEEDED: u64 = 4;
pub(crate) const RESOURCE_EXHAUSTED: u64 = 8;
const INTERNAL: u64 = 13;
pub(crate) const UNAVAILABLE: u64 = 14;
const DATA_LOSS: u64 = 15;
const LAST_CODE: u64 = 16;

/// The message with which tonic's server reports a timeout, as `CANCELLED`.
const TONIC_TIMEOUT: &str = "Timeout%20expired";

const LONGEST_PUSHBACK: u64 = i32::MAX as u64;
const LARGEST_TIMEOUT: u128 = 99_999_999;
/// Finest first.
const UNITS: [(char, Duration); 6] = [
    ('n', Duration::from_nanos(1)),
    ('u', Duration::from_micros(1)),
    ('m', Duration::from_millis(1)),
    ('S', Duration::from_secs(1)),
    ('M', Duration::from_mins(1)),
    ('H', Duration::from_hours(1)),
];

/// Whether a request's content type is gRPC's. gRPC-Web's is not.
#[inline]
pub fn is_grpc(headers: &HeaderMap) -> bool {
    let rest =
        headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().strip_prefix(MEDIA_TYPE.as_bytes()));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

/// A request's `grpc-timeout`, or `None` if it has no valid one.
pub fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let (&letter, digits) = headers.get(&TIMEOUT)?.as_bytes().split_last()?;
    let (_, unit) = UNITS.iter().find(|(name, _)| *name == char::from(letter))?;
    let count = whole_number(digits).filter(|_| digits.len() <= 8)?;
    unit.checked_mul(count.try_into().ok()?)
}

/// Sets a request's `grpc-timeout`, rounded down to fit.
pub fn set_timeout(headers: &mut HeaderMap, limit: Duration) {
    let mut counts = UNITS.iter().map(|&(name, unit)| (limit.as_nanos() / unit.as_nanos(), name));
    let (count, name) = counts.find(|&(count, _)| count <= LARGEST_TIMEOUT).unwrap_or((LARGEST_TIMEOUT, 'H'));
    let value = HeaderValue::try_from(format!("{}{name}", count.max(1)));
    headers.insert(&TIMEOUT, value.expect("digits and a letter are a valid value"));
}

/// Tells the server how long an attempt has, and how many came before it.
pub fn describe_attempt(headers: &mut HeaderMap, attempt: Attempt) {
    if let Some(remaining) = attempt.remaining() {
        set_timeout(headers, remaining);
    }
    if attempt.number() > 1 {
        headers.insert(&PREVIOUS_ATTEMPTS, (attempt.number() - 1).into());
    }
}

/// What the `grpc-status` in a response's headers or trailers says, or `None` if there is none.
pub fn outcome(role: Role, headers: &HeaderMap) -> Option<Outcome> {
    let code = whole_number(headers.get(&STATUS)?.as_bytes()).filter(|&code| code <= LAST_CODE);
    // `Some(None)` is the server's way to forbid a retry.
    let pushback = headers.get(&PUSHBACK).map(|value| {
        whole_number(value.as_bytes()).filter(|&ms| ms <= LONGEST_PUSHBACK).map(Duration::from_millis)
    });
    let says_timeout = || headers.get(&MESSAGE).is_some_and(|message| message == TONIC_TIMEOUT);

    let outcome = match (code.unwrap_or(UNKNOWN), role) {
        (OK, _) => return Some(Verdict::Success.into()),
        (DEADLINE_EXCEEDED, Role::Client) => Outcome::new(Verdict::Timeout),
        (CANCELLED, Role::Client) if says_timeout() => Outcome::new(Verdict::Timeout),
        (CANCELLED | DEADLINE_EXCEEDED, _) => Outcome::new(Verdict::Abandoned),
        (UNAVAILABLE, _) | (RESOURCE_EXHAUSTED, Role::Client) if pushback.is_some() => {
            Outcome::new(Verdict::Overload)
        }
        (UNAVAILABLE, _) => Outcome::new(Verdict::Transient),
        // It may mean that the message is too large.
        (RESOURCE_EXHAUSTED, Role::Client) => Outcome::new(Verdict::Overload).permanent(),
        (UNKNOWN | INTERNAL | DATA_LOSS, _) => Outcome::new(Verdict::Transient).permanent(),
        _ => Outcome::new(Verdict::Answered),
    };
    Some(match pushback {
        Some(Some(wait)) => outcome.retry_after(wait),
        Some(None) => outcome.permanent(),
        None => outcome,
    })
}

/// The trailers that end a stream whose deadline has passed.
pub fn deadline_trailers() -> HeaderMap {
    status(DEADLINE_EXCEEDED, ErrorKind::DeadlineExceeded)
}

fn status(code: u64, kind: ErrorKind) -> HeaderMap {
    let message = (MESSAGE.clone(), HeaderValue::from_static(kind.code()));
    HeaderMap::from_iter([(STATUS.clone(), code.into()), message])
}

pub(crate) fn trailers_only(code: u64, kind: ErrorKind, wait: Option<Duration>) -> HeaderMap {
    let mut headers = status(code, kind);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    if let Some(wait) = wait {
        headers.insert(&PUSHBACK, units_up(wait, Duration::from_millis(1)).clamp(1, LONGEST_PUSHBACK).into());
    } else if kind.is_refusal() {
        headers.insert(&PUSHBACK, (-1).into());
    }
    headers
}
