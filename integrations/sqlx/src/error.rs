use std::fmt;

use resilix_core::{Classify, Outcome, Verdict};

use crate::outcome;

/// Why one run of a [`transaction()`](crate::transaction()) failed.
#[derive(Debug)]
pub enum TransactionError {
    /// It did not commit, and changed nothing.
    RolledBack(sqlx::Error),
    /// `COMMIT` was sent and no clear answer came. Only the data can say whether it took effect.
    CommitUnknown(sqlx::Error),
}

impl TransactionError {
    /// The error that sqlx gave.
    pub fn cause(&self) -> &sqlx::Error {
        let (Self::RolledBack(cause) | Self::CommitUnknown(cause)) = self;
        cause
    }

    /// Only a healthy server's refusal, as of a serialization failure or a deferred constraint,
    /// proves that a commit did not happen.
    pub(crate) fn of_commit(cause: sqlx::Error) -> Self {
        let outcome = outcome(&cause);
        if outcome.verdict() == Verdict::Answered && outcome.is_unsent() {
            Self::RolledBack(cause)
        } else {
            Self::CommitUnknown(cause)
        }
    }
}

impl Classify for TransactionError {
    fn outcome(&self) -> Outcome {
        match self {
            Self::RolledBack(cause) => outcome(cause).unsent(),
            Self::CommitUnknown(_) => Outcome::new(Verdict::Transient).permanent(),
        }
    }
}

impl fmt::Display for TransactionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RolledBack(cause) => write!(f, "the transaction did not commit: {cause}"),
            Self::CommitUnknown(cause) => write!(f, "the transaction may have committed: {cause}"),
        }
    }
}

impl std::error::Error for TransactionError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause())
    }
}
