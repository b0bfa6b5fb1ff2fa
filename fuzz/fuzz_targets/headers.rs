//! Reads headers that a peer may send, and writes back the times that were in them.

#![no_main]

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};
use libfuzzer_sys::fuzz_target;
use resilix_core::ErrorKind;
use resilix_http::{Role, failure_response, grpc, milliseconds, retry_after};

const NAMES: [&str; 7] = [
    "retry-after",
    "date",
    "content-type",
    "grpc-status",
    "grpc-message",
    "grpc-timeout",
    "grpc-retry-pushback-ms",
];
/// A line is written over one of these, since a fuzzer is slow to find a date by itself.
const TEMPLATES: [&str; 6] = [
    "",
    "18446744073709551615",
    "application/grpc",
    "Sun, 06 Nov 1994 08:49:37 GMT",
    "Sunday, 06-Nov-94 08:49:37 GMT",
    "Sun Nov  6 08:49:37 1994",
];

fuzz_target!(|bytes: &[u8]| {
    let mut headers = HeaderMap::new();
    for line in bytes.split(|&byte| byte == b'\n') {
        let [name, template, at, text @ ..] = line else { continue };
        let mut value = TEMPLATES[usize::from(*template) % TEMPLATES.len()].as_bytes().to_vec();
        let at = usize::from(*at) % (value.len() + 1);
        value.splice(at..value.len().min(at + text.len()), text.iter().copied());
        if let Ok(value) = HeaderValue::from_bytes(&value) {
            headers.append(NAMES[usize::from(*name) % NAMES.len()], value);
        }
    }

    grpc::is_grpc(&headers);
    for role in [Role::Client, Role::Server] {
        for status in [StatusCode::OK, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::SERVICE_UNAVAILABLE] {
            if let Some(hint) = role.outcome(status, &headers).hint() {
                pass_on_a_wait(hint);
            }
        }
    }
    retry_after(&headers).inspect(|&wait| pass_on_a_wait(wait));
    grpc::timeout(&headers).inspect(|&limit| pass_on_a_limit(limit));
});

/// A wait is never shortened.
fn pass_on_a_wait(wait: Duration) {
    let http = failure_response(ErrorKind::RateLimited, Some(wait), false);
    assert!(retry_after(http.headers()).unwrap() >= wait);
    let grpc = failure_response(ErrorKind::RateLimited, Some(wait), true);
    let hint = grpc::outcome(Role::Client, grpc.headers()).unwrap().hint().unwrap();
    assert!(hint >= wait.min(Duration::from_millis(i32::MAX as u64)));
}

/// A limit is never lengthened, except that it is never zero.
fn pass_on_a_limit(limit: Duration) {
    let mut headers = HeaderMap::new();
    grpc::set_timeout(&mut headers, limit);
    let passed_on = grpc::timeout(&headers).unwrap();
    assert!((limit - limit / 10_000..=limit.max(Duration::from_nanos(1))).contains(&passed_on));
    assert_ne!(milliseconds(limit), "0");
}
