mod relay;
mod statements;
mod transactions;
mod transfers;

use std::time::Duration;

use resilix_tokio::{Backoff, Breaker, Pipeline, Retry};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, Executor, PgPool};

/// A pool whose sessions are called `name`, and work in a new schema of that name. The schema has
/// an empty table `notes (n int)`.
async fn database(name: &str) -> PgPool {
    let url = std::env::var("RESILIX_TEST_POSTGRES").expect("run integrations/test-with-servers");
    let options = url.parse::<PgConnectOptions>().unwrap().application_name(name);
    let pool = PgPoolOptions::new().connect_lazy_with(options.options([("search_path", name)]));
    let create =
        format!("DROP SCHEMA IF EXISTS {name} CASCADE; CREATE SCHEMA {name}; CREATE TABLE notes (n int)");
    pool.execute(AssertSqlSafe(create)).await.unwrap();
    pool
}

const NOTE: &str = "INSERT INTO notes VALUES (1)";
const END_SESSION: &str = "SELECT pg_terminate_backend(pg_backend_pid())";

async fn notes(pool: &PgPool) -> i64 {
    sqlx::query_scalar("SELECT count(*) FROM notes").fetch_one(pool).await.unwrap()
}

/// Retries at once, and declares every call repeatable. Its breaker opens at `failures` in a row.
fn eager(failures: u16) -> Pipeline {
    Pipeline::builder()
        .timeout(Duration::from_secs(60))
        .retry(Retry::attempts(5).backoff(Backoff::none()))
        .breaker(Breaker::new().consecutive_failures(failures.into()))
        .build()
        .unwrap()
}

fn sqlstate(error: &sqlx::Error) -> String {
    error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into()
}
