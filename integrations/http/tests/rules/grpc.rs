use std::time::Duration;

use http::HeaderMap;
use resilix_core::Verdict::{Abandoned, Answered, Overload, Success, Timeout, Transient};
use resilix_core::{ErrorKind, Outcome};
use resilix_http::{Role, failure_response, grpc};

use crate::headers;

fn with_pushback(code: &str, pushback: &str) -> Outcome {
    grpc::outcome(Role::Client, &headers(&[("grpc-status", code), ("grpc-retry-pushback-ms", pushback)]))
        .unwrap()
}

#[test]
fn codes_map_to_verdicts_for_clients_and_servers() {
    for (codes, client, retried, server) in [
        (&["0"][..], Success, false, Success),
        (&["1"], Abandoned, false, Abandoned),
        (&["4"], Timeout, true, Abandoned),
        (&["3", "5", "6", "7", "9", "10", "11", "12", "16"], Answered, false, Answered),
        (&["8"], Overload, false, Answered),
        (&["14"], Transient, true, Transient),
        (&["2", "13", "15", "17", "x", ""], Transient, false, Transient),
    ] {
        for code in codes {
            let outcome = |role| grpc::outcome(role, &headers(&[("grpc-status", code)])).unwrap();
            let found = (outcome(Role::Client).verdict(), outcome(Role::Client).is_retryable());
            assert_eq!((found, outcome(Role::Server).verdict()), ((client, retried), server), "{code}");
        }
    }
}

#[test]
fn pushback_sets_the_wait_and_a_negative_or_malformed_one_forbids_retrying() {
    for code in ["8", "14"] {
        assert_eq!(
            with_pushback(code, "250"),
            Outcome::new(Overload).retry_after(Duration::from_millis(250))
        );
        assert!(with_pushback(code, "0").is_retryable());
        for forbidding in ["-1", "", "soon", "2147483648"] {
            assert!(!with_pushback(code, forbidding).is_retryable(), "{forbidding}");
        }
    }
    assert!(!with_pushback("3", "250").is_retryable());
}

#[test]
fn a_timeout_has_up_to_eight_digits_and_a_unit() {
    let timeout = |value| grpc::timeout(&headers(&[("grpc-timeout", value)]));
    let nanos = [("3n", 3), ("3u", 3_000), ("3m", 3_000_000), ("3S", 3_000_000_000), ("3M", 180_000_000_000)];
    for (value, nanos) in nanos {
        assert_eq!(timeout(value), Some(Duration::from_nanos(nanos)));
    }
    assert_eq!(timeout("99999999H"), Some(Duration::from_hours(99_999_999)));
    for value in ["", "S", "3", "3s", "-3S", "+3S", "100000000n", "3 S"] {
        assert_eq!(timeout(value), None, "{value}");
    }
}

#[test]
fn a_timeout_that_is_sent_is_valid_close_and_never_longer() {
    let sent = |limit| {
        let mut headers = HeaderMap::new();
        grpc::set_timeout(&mut headers, limit);
        grpc::timeout(&headers).unwrap()
    };
    for power in 0..40 {
        let limit = Duration::from_nanos(3u64.pow(power));
        assert!(sent(limit) <= limit && limit - sent(limit) <= limit / 100_000, "{limit:?}");
    }
    assert_eq!(sent(Duration::MAX), Duration::from_hours(99_999_999));
}

#[test]
fn only_grpcs_own_content_types_count() {
    let is_grpc = |value| grpc::is_grpc(&headers(&[("content-type", value)]));
    assert!(is_grpc("application/grpc") && is_grpc("application/grpc+proto"));
    assert!(!is_grpc("application/grpc-web") && !is_grpc("application/json"));
}

#[test]
fn a_client_reads_our_refusals_as_they_are_meant() {
    let read = |kind, wait| {
        let response = failure_response(kind, wait, true);
        Role::Client.outcome(response.status(), response.headers())
    };
    let overload = |millis| Outcome::new(Overload).retry_after(Duration::from_millis(millis));
    assert_eq!(read(ErrorKind::BulkheadFull, None), overload(1000));
    assert_eq!(read(ErrorKind::RateLimited, Some(Duration::from_micros(1500))), overload(2));
    assert_eq!(read(ErrorKind::CircuitOpen, Some(Duration::MAX)), overload(i32::MAX as u64));
    assert_eq!(read(ErrorKind::CostTooHigh, None), Outcome::new(Overload).permanent());
}
