//! Times in HTTP headers.

use std::time::{Duration, SystemTime};

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue};

/// How long a response's `Retry-After` asks the client to wait, or `None` if it has no valid one.
///
/// A date is measured from the response's own `Date`, so that the two clocks need not agree, and
/// from the wall clock if there is none. A number that is too large saturates. Of several values
/// the longest holds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let wait = |value: &HeaderValue| {
        whole_number(value.as_bytes().trim_ascii()).map(Duration::from_secs).or_else(|| {
            let until = date(value)?;
            let now = headers.get(DATE).and_then(date).unwrap_or_else(SystemTime::now);
            Some(until.duration_since(now).unwrap_or_default())
        })
    };
    headers.get_all(RETRY_AFTER).iter().filter_map(wait).max()
}

/// A time limit as a header's value, in whole milliseconds. It is at least 1, since many servers
/// read 0 as no limit.
pub fn milliseconds(limit: Duration) -> HeaderValue {
    u64::try_from(limit.as_millis()).unwrap_or(u64::MAX).max(1).into()
}

fn date(value: &HeaderValue) -> Option<SystemTime> {
    httpdate::parse_http_date(value.to_str().ok()?).ok()
}

/// Digits alone, with no sign. It saturates.
pub(crate) fn whole_number(text: &[u8]) -> Option<u64> {
    let digits =
        str::from_utf8(text).ok().filter(|_| !text.is_empty() && text.iter().all(u8::is_ascii_digit))?;
    Some(digits.parse().unwrap_or(u64::MAX))
}

/// `duration` in whole `unit`s, rounded up.
pub(crate) fn units_up(duration: Duration, unit: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(unit.as_nanos())).unwrap_or(u64::MAX)
}
