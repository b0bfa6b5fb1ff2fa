use std::time::{Duration, SystemTime};

use http::StatusCode;
use resilix_core::Verdict::{Answered, Overload, Success, Transient};
use resilix_core::{ErrorKind, Outcome};
use resilix_http::{Role, failure_response, retry_after};

use crate::headers;

fn outcome(role: Role, status: u16, pairs: &[(&'static str, &str)]) -> Outcome {
    role.outcome(StatusCode::from_u16(status).unwrap(), &headers(pairs))
}

fn seconds(value: &str) -> Option<u64> {
    let now = ("date", "Sun, 06 Nov 1994 08:49:07 GMT");
    retry_after(&headers(&[("retry-after", value), now])).map(|wait| wait.as_secs())
}

#[test]
fn statuses_map_to_verdicts_and_none_proves_a_request_unsent() {
    for (statuses, verdict, retried) in [
        (&[101, 200, 204, 301, 304][..], Success, false),
        (&[400, 401, 404, 409, 413, 422, 501, 505, 511], Answered, false),
        (&[408, 425], Answered, true),
        (&[429, 503], Overload, true),
        (&[500, 502, 504, 599], Transient, true),
    ] {
        for &status in statuses {
            let outcome = outcome(Role::Client, status, &[]);
            let found = (outcome.verdict(), outcome.is_retryable(), outcome.is_unsent());
            assert_eq!(found, (verdict, retried, false), "{status}");
        }
    }
}

#[test]
fn a_413_is_retried_only_when_the_server_says_when() {
    let outcome = outcome(Role::Client, 413, &[("retry-after", "3")]);
    assert_eq!((outcome.is_retryable(), outcome.hint()), (true, Some(Duration::from_secs(3))));
}

#[test]
fn a_server_does_not_hold_one_clients_429_against_itself() {
    assert_eq!(outcome(Role::Server, 429, &[("retry-after", "3")]), Answered.into());
    assert_eq!(outcome(Role::Server, 500, &[]), Transient.into());
}

#[test]
fn retry_after_takes_seconds_and_all_three_forms_of_date() {
    let forms =
        ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"];
    for value in forms.into_iter().chain(["30", "030", " 30 "]) {
        assert_eq!(seconds(value), Some(30), "{value}");
    }
    assert_eq!(seconds("Sun, 06 Nov 1994 08:00:00 GMT"), Some(0));
}

#[test]
fn a_retry_after_date_is_measured_from_the_wall_clock_when_the_response_has_no_date() {
    let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(1000));
    let wait = retry_after(&headers(&[("retry-after", &later)])).unwrap();
    assert!((900..=1000).contains(&wait.as_secs()), "{wait:?}");
}

#[test]
fn a_retry_after_of_25_digits_saturates() {
    assert_eq!(seconds(&"9".repeat(25)), Some(u64::MAX));
}

#[test]
fn a_malformed_retry_after_is_ignored_and_the_longest_of_several_holds() {
    for value in ["", "-1", "+1", "1.5", "1e3", "soon", "Sun, 31 Nov 1994 08:49:37 GMT"] {
        assert_eq!(seconds(value), None, "{value}");
    }
    let several = headers(&[("retry-after", "2"), ("retry-after", "x"), ("retry-after", "9")]);
    assert_eq!(retry_after(&several), Some(Duration::from_secs(9)));
}

#[test]
fn a_refusal_never_asks_a_client_to_come_back_early_or_at_once() {
    for (kind, millis, status, wait) in [
        (ErrorKind::BulkheadFull, None, 503, Some("1")),
        (ErrorKind::CircuitOpen, Some(14_001), 503, Some("15")),
        (ErrorKind::RateLimited, Some(2), 429, Some("1")),
        (ErrorKind::CostTooHigh, None, 429, None),
        (ErrorKind::Timeout, None, 504, None),
    ] {
        let response = failure_response(kind, millis.map(Duration::from_millis), false);
        let header = response.headers().get("retry-after").map(|value| value.to_str().unwrap());
        assert_eq!((response.status().as_u16(), header), (status, wait), "{kind:?}");
        assert_eq!(response.extensions().get(), Some(&kind));
    }
}
