//! A whole transaction as one attempt.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::lock::{Mutex, OwnedMutexGuard};
use resilix_core::call::Call;
use resilix_core::call::parts::Single;
use resilix_core::pipeline::{Handle, Pipeline};
use resilix_core::{Attempt, by_error};
use sqlx::{Executor, PgConnection, PgPool, PgTransaction};

use crate::{Classifier, TransactionError};

/// How far a transaction is kept apart from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Each statement sees what was committed before it began. This is PostgreSQL's default.
    ReadCommitted,
    /// Every statement sees what was committed before the first began.
    RepeatableRead,
    /// Transactions act as if they ran one at a time.
    Serializable,
}

impl Isolation {
    fn begin(self) -> &'static str {
        match self {
            Self::ReadCommitted => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Self::RepeatableRead => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            Self::Serializable => "BEGIN ISOLATION LEVEL SERIALIZABLE",
        }
    }
}

/// The connection of an open transaction. Run statements on `&mut *tx`.
///
/// It is a value and not a reference so that the body can borrow from its caller inside a spawned
/// task. It must not outlive the body.
#[derive(Debug)]
pub struct Transaction(OwnedMutexGuard<Open>);

#[derive(Debug)]
struct Open {
    inner: PgTransaction<'static>,
    commit: bool,
}

impl Transaction {
    /// Rolls back when the body returns, and still gives the caller its `Ok` value. It is how a
    /// body declines for a reason of its own, such as an overdraft.
    pub fn roll_back(mut self) {
        self.0.commit = false;
    }
}

impl Deref for Transaction {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0.inner
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0.inner
    }
}

type Running<'a, T> = BoxFuture<'a, Result<T, TransactionError>>;
type TransactionCall<'a, H, F, T> =
    Call<'a, &'a H, Single<F, Running<'a, T>>, Classifier<T, TransactionError>>;

/// A call that begins a transaction, runs a clone of `body` in it, and commits if that gives `Ok`.
///
/// The pipeline's retry runs the whole of it again after a serialization failure, a deadlock, or a
/// failure that may pass and came before `COMMIT`. It is never run again after a commit whose
/// outcome is unknown, or after the pipeline's time limit cut it short. So `body` should act only
/// on the database, and should not send `COMMIT` itself.
///
/// # Errors
/// The awaited call gives an [`Error`](resilix_core::Error). If its `may_have_run` is false, nothing
/// was committed. A body that ignores a failed statement and gives `Ok` fails with SQLSTATE 25P02.
///
/// # Cancel safety
/// Dropping the call rolls back, unless `COMMIT` was already sent.
pub fn transaction<'a, H: Handle, F, Fut, T>(
    pipeline: &'a Pipeline<H>,
    pool: &'a PgPool,
    isolation: Isolation,
    body: F,
) -> TransactionCall<'a, H::Host, impl FnMut(Attempt) -> Running<'a, T> + Send, T>
where
    F: FnOnce(Transaction) -> Fut + Clone + Send + 'a,
    Fut: Future<Output = Result<T, sqlx::Error>> + Send + 'a,
    T: Send + 'a,
{
    pipeline
        .call(move |_| Box::pin(run(pool, isolation, body.clone())) as Running<'a, T>)
        .classify(by_error as Classifier<T, TransactionError>)
        .at_most_once()
}

async fn run<F, Fut, T>(pool: &PgPool, isolation: Isolation, body: F) -> Result<T, TransactionError>
where
    F: FnOnce(Transaction) -> Fut,
    Fut: Future<Output = Result<T, sqlx::Error>>,
{
    use TransactionError::RolledBack;

    let inner = pool.begin_with(isolation.begin()).await.map_err(RolledBack)?;
    let open = Arc::new(Mutex::new(Open { inner, commit: true }));
    let value = body(Transaction(Arc::clone(&open).lock_owned().await)).await.map_err(RolledBack)?;
    let Some(Open { mut inner, commit }) = Arc::into_inner(open).map(Mutex::into_inner) else {
        return Err(RolledBack(sqlx::Error::InvalidArgument("the body kept its Transaction".into())));
    };
    if commit {
        // PostgreSQL answers COMMIT in a failed transaction with a rollback that sqlx reports as
        // success. Any other statement gets an error.
        inner.execute("SELECT").await.map_err(RolledBack)?;
        inner.commit().await.map_err(TransactionError::of_commit)?;
    }
    Ok(value)
}
