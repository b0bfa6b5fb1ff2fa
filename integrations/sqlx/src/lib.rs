//! Runs PostgreSQL statements and transactions through a resilix pipeline, with sqlx.
//!
//! [`transaction()`] reruns a whole transaction that lost a race or its connection, and never one
//! that may have committed. [`statement()`] does the same for a single statement. Both give an
//! ordinary [`Call`](resilix_core::call::Call), so `priority`, `deadline` and the rest apply, and
//! the pipeline's `retry` says how often and how soon to try again.
//!
//! ```no_run
//! use resilix_sqlx::{Isolation, transaction};
//! use resilix_tokio::Pipeline;
//!
//! # async fn example(pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
//! let database = Pipeline::standard();
//! transaction(&database, &pool, Isolation::Serializable, async |mut tx| {
//!     sqlx::query("UPDATE accounts SET balance = balance - 5 WHERE id = 1").execute(&mut *tx).await?;
//!     sqlx::query("UPDATE accounts SET balance = balance + 5 WHERE id = 2").execute(&mut *tx).await?;
//!     Ok(())
//! })
//! .await?;
//! # Ok(())
//! # }
//! ```

mod classify;
mod error;
mod statement;
mod transaction;

pub use classify::{classify, outcome};
pub use error::TransactionError;
pub use statement::statement;
pub use transaction::{Isolation, Transaction, transaction};

/// A classifier with a name, for the type of a call.
type Classifier<T, E> = fn(&Result<T, E>) -> resilix_core::Outcome;
