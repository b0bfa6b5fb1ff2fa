//! `integrations/test-with-servers` runs the tests in `with_postgres`.

mod with_postgres;

use resilix_sqlx::{classify, outcome};
use resilix_tokio::{Outcome, Verdict};

#[test]
fn a_missing_row_is_an_answer_and_a_closed_pool_teaches_nothing() {
    assert_eq!(classify(&Ok(())), Verdict::Success.into());
    assert_eq!(outcome(&sqlx::Error::RowNotFound), Verdict::Answered.into());
    assert_eq!(outcome(&sqlx::Error::PoolClosed), Verdict::Rejected.into());
}

#[test]
fn a_pool_timeout_counts_against_the_database_and_is_safe_to_repeat() {
    assert_eq!(outcome(&sqlx::Error::PoolTimedOut), Outcome::new(Verdict::Timeout).unsent());
}

#[test]
fn a_refused_connection_is_unsent_and_a_reset_one_is_not() {
    let of = |kind: std::io::ErrorKind| outcome(&sqlx::Error::Io(kind.into()));
    assert_eq!(of(std::io::ErrorKind::ConnectionRefused), Outcome::new(Verdict::Transient).unsent());
    assert_eq!(of(std::io::ErrorKind::ConnectionReset), Outcome::new(Verdict::Transient));
}
