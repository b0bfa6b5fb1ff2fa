//! Header values come from the other end, so none may cause a panic.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use resilix_core::random::{Random, SeededRandom};
use resilix_http::{Role, grpc, retry_after};

const DATES: &[&str] = &[
    "Fri, 31 Dec 9999 23:59:59 GMT",
    "Thu, 01 Jan 1970 00:00:00 GMT",
    "Wednesday, 09-Nov-94 08:49:37 GMT",
    "Sun Nov  6 08:49:37 1994",
    "18446744073709551615",
];
const SAMPLES: [(&str, &[&str]); 7] = [
    ("retry-after", DATES),
    ("date", DATES),
    ("content-type", &["application/grpc+proto"]),
    ("grpc-timeout", &["99999999H", "1n", "é"]),
    ("grpc-status", &["1", "8", "14"]),
    ("grpc-message", &["Timeout%20expired"]),
    ("grpc-retry-pushback-ms", &["2147483647", "-1"]),
];

/// A valid value with a few bytes changed, since random bytes would seldom get far into a parser.
fn mutated(samples: &[&str], dice: &mut SeededRandom) -> Option<HeaderValue> {
    let mut below = |bound: usize| dice.draw() as usize % bound;
    let mut bytes = samples[below(samples.len())].as_bytes().to_vec();
    for _ in 0..below(4) {
        let byte = if below(4) == 0 { below(256) as u8 } else { b'0' + below(10) as u8 };
        let at = below(bytes.len() + 1);
        match (below(8), bytes.get_mut(at)) {
            (0, _) => bytes.truncate(at),
            (1, _) | (_, None) => bytes.insert(at, byte),
            (_, Some(place)) => *place = byte,
        }
    }
    HeaderValue::from_bytes(&bytes).ok()
}

#[test]
fn no_header_value_makes_a_parser_panic() {
    let (mut dice, mut waits, mut timeouts) = (SeededRandom::new(7), 0, 0);
    for _ in 0..30_000 {
        let headers: HeaderMap = SAMPLES
            .iter()
            .filter_map(|(name, samples)| Some((HeaderName::from_static(name), mutated(samples, &mut dice)?)))
            .collect();
        for status in [StatusCode::OK, StatusCode::SERVICE_UNAVAILABLE] {
            assert!(!Role::Client.outcome(status, &headers).is_unsent());
            assert!(!Role::Server.outcome(status, &headers).is_unsent());
        }
        waits += u32::from(retry_after(&headers).is_some());
        if let Some(timeout) = grpc::timeout(&headers).filter(|_| grpc::is_grpc(&headers)) {
            assert!(timeout <= Duration::from_hours(99_999_999));
            timeouts += 1;
        }
    }
    assert!(waits > 1_000 && timeouts > 1_000, "too few were valid: {waits} and {timeouts}");
}
