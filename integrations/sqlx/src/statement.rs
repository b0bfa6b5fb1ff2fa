//! One statement through a pipeline.

use resilix_core::Attempt;
use resilix_core::call::Call;
use resilix_core::call::parts::Single;
use resilix_core::pipeline::{Handle, Pipeline};

use crate::{Classifier, classify};

type StatementCall<'a, H, F, Fut, T> = Call<'a, &'a H, Single<F, Fut>, Classifier<T, sqlx::Error>>;

/// A call that runs one statement, outside a transaction.
///
/// It is repeated only if it provably changed nothing, as after a deadlock. Add `.idempotent()` to
/// a read, which is then repeated after a lost connection or a timeout too. Several statements
/// belong in a [`transaction()`](crate::transaction()), since a repeat would run them all again.
///
/// ```no_run
/// # async fn example(database: resilix_tokio::Pipeline, pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
/// let count = |_| sqlx::query_scalar("SELECT count(*) FROM accounts").fetch_one(&pool);
/// let accounts: i64 = resilix_sqlx::statement(&database, count).idempotent().await?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// The awaited call gives an [`Error`](resilix_core::Error), whose `may_have_run` says whether the
/// statement may have taken effect.
///
/// # Cancel safety
/// Dropping the call, like a time limit, does not stop a statement that was sent.
pub fn statement<'a, H: Handle, F, Fut, T>(
    pipeline: &'a Pipeline<H>,
    op: F,
) -> StatementCall<'a, H::Host, F, Fut, T>
where
    F: FnMut(Attempt) -> Fut,
    Fut: Future<Output = Result<T, sqlx::Error>>,
{
    pipeline.call(op).classify(classify as Classifier<T, sqlx::Error>).at_most_once()
}
