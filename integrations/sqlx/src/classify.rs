//! What PostgreSQL's errors say about the database, and about trying again.

use std::io;

use resilix_core::{Outcome, Verdict};
use sqlx::postgres::{PgDatabaseError, PgSeverity};

/// The classifier for an operation that runs one statement outside a transaction: `Ok` is a
/// success, and an error is its [`outcome`].
///
/// [`statement()`](crate::statement()) applies it, and also keeps the pipeline from repeating a
/// statement that may have taken effect.
pub fn classify<T>(result: &Result<T, sqlx::Error>) -> Outcome {
    result.as_ref().map_or_else(outcome, |_| Verdict::Success.into())
}

/// What the error of one statement means. Use it to write [`Classify`](resilix_core::Classify) for
/// an error type that wraps sqlx's.
///
/// The outcome is [`unsent`](Outcome::unsent) if that statement provably changed nothing. It says
/// nothing of statements that the same operation committed before it.
pub fn outcome(error: &sqlx::Error) -> Outcome {
    use sqlx::Error as E;

    let failing = Outcome::new(Verdict::Transient);
    match error {
        E::Database(error) => error.try_downcast_ref().map_or(failing.permanent(), of_server_error),
        E::Io(error) if error.kind() == io::ErrorKind::ConnectionRefused => failing.unsent(),
        E::Io(_) => failing,
        // The pool retries refused connections itself, so this is an outage as well as saturation.
        E::PoolTimedOut => Outcome::new(Verdict::Timeout).unsent(),
        E::Tls(_) => failing.permanent().unsent(),
        E::Configuration(_) | E::InvalidArgument(_) | E::Encode(_) | E::PoolClosed => {
            Verdict::Rejected.into()
        }
        E::RowNotFound
        | E::TypeNotFound { .. }
        | E::ColumnIndexOutOfBounds { .. }
        | E::ColumnNotFound(_)
        | E::ColumnDecode { .. }
        | E::Decode(_)
        | E::InvalidSavePointStatement => Verdict::Answered.into(),
        _ => failing.permanent(),
    }
}

fn of_server_error(error: &PgDatabaseError) -> Outcome {
    of_sqlstate(error.code(), error.severity() == PgSeverity::Error)
}

/// An `ERROR` undoes its statement and the session `survives`. A `FATAL` can follow a commit.
fn of_sqlstate(code: &str, survives: bool) -> Outcome {
    let (answered, failing) = (Outcome::new(Verdict::Answered), Outcome::new(Verdict::Transient));
    let outcome = match (code, code.get(..2).unwrap_or_default()) {
        // serialization_failure, deadlock_detected, lock_not_available
        ("40001" | "40P01" | "55P03", _) => answered.retryable(),
        // too_many_connections and cannot_connect_now come before any statement.
        ("53300", _) => return Outcome::new(Verdict::Overload).unsent(),
        ("57P03", _) => return failing.unsent(),
        // transaction_resolution_unknown, statement_completion_unknown, protocol_violation,
        // database_dropped, and faults of the system or the server
        ("08007" | "40003" | "08P01" | "57P04", _) | (_, "58" | "XX") => return failing.permanent(),
        // query_canceled, which is what statement_timeout gives
        ("57014", _) => Verdict::Timeout.into(),
        // out_of_memory
        ("53200", _) => Verdict::Overload.into(),
        // disk_full
        ("53100", _) => failing.permanent(),
        // A lost connection, a shutdown or a crash. A proxy may report one as an ERROR.
        (_, "08" | "57") => return failing,
        _ => answered,
    };
    if survives { outcome.unsent() } else { outcome }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_outcome_is_never_retried_or_called_unsent() {
        for code in ["08007", "40003", "08P01", "XX000", "58030"] {
            let outcome = of_sqlstate(code, true);
            assert!(!outcome.is_retryable() && !outcome.is_unsent(), "{code}");
        }
    }

    #[test]
    fn a_refused_session_is_unsent_and_an_ended_one_is_not() {
        assert_eq!(of_sqlstate("53300", false), Outcome::new(Verdict::Overload).unsent());
        assert_eq!(of_sqlstate("57P03", false), Outcome::new(Verdict::Transient).unsent());
        for code in ["57P01", "57P02", "08006"] {
            assert_eq!(of_sqlstate(code, false), Outcome::new(Verdict::Transient), "{code}");
        }
    }

    #[test]
    fn a_malformed_code_is_an_answer() {
        for code in ["", "4", "4é001"] {
            assert_eq!(of_sqlstate(code, false), Outcome::new(Verdict::Answered), "{code}");
        }
    }
}
