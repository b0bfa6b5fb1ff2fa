//! Makes 100 concurrent serializable transfers between four accounts, and checks the total.
//!
//! `cargo run -p resilix-sqlx --example transfer -- postgres://user:password@localhost/database`
//!
//! It creates the table `resilix_example_accounts`, and drops it at the end.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use resilix_sqlx::{Isolation, statement, transaction};
use resilix_tokio::{Backoff, Breaker, Metrics, Pipeline, Retry};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, query, query_scalar};

const ADD: &str =
    "UPDATE resilix_example_accounts SET balance = balance + $2 WHERE id = $1 RETURNING balance";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("usage: transfer POSTGRES_URL")?;
    let pool = PgPoolOptions::new().max_connections(4).connect(&url).await?;
    pool.execute(
        "CREATE TABLE resilix_example_accounts AS SELECT id, 100 AS balance FROM generate_series(0, 3) id",
    )
    .await?;

    // Lost races are routine at this isolation level, so their retries are quick and unbudgeted.
    let backoff = Backoff::exponential(Duration::from_millis(10)).cap(Duration::from_millis(500));
    let metrics = Arc::new(Metrics::new());
    let database = Pipeline::builder()
        .timeout(Duration::from_secs(60))
        .retry(Retry::attempts(50).backoff(backoff).without_budget())
        .breaker(Breaker::new())
        .observer(metrics.clone())
        .build()?;

    let transfers = (0..100).map(|n: i32| {
        let (from, to, amount) = (n % 3, n % 3 + 1, 10);
        transaction(&database, &pool, Isolation::Serializable, async move |mut tx| {
            let left: i32 = query_scalar(ADD).bind(from).bind(-amount).fetch_one(&mut *tx).await?;
            if left < 0 {
                tx.roll_back();
                return Ok(false);
            }
            query(ADD).bind(to).bind(amount).execute(&mut *tx).await?;
            Ok(true)
        })
        .into_future()
    });
    let made = try_join_all(transfers).await;

    let sum = |_| query_scalar("SELECT sum(balance) FROM resilix_example_accounts").fetch_one(&pool);
    let total: i64 = statement(&database, sum).idempotent().await?;
    pool.execute("DROP TABLE resilix_example_accounts").await?;

    let made = made?.into_iter().filter(|&made| made).count();
    println!("{made} transfers made and {} declined, with {} reruns", 100 - made, metrics.counts().retries);
    println!("the total was 400 and is {total}");
    Ok(())
}
