//! Concurrent serializable transfers while their sessions are being ended.

use std::collections::HashMap;

use futures_util::future::join_all;
use resilix_sqlx::{Isolation, transaction};
use sqlx::{Connection, PgConnection, query, query_as, query_scalar};

use super::*;

const WORKERS: i32 = 8;
const TRANSFERS_EACH: i32 = 50;

/// The ledger has no key, so that a transfer made twice shows. The trigger keeps sessions inside
/// COMMIT for long enough to be ended there.
const SCHEMA: &str = "
    CREATE TABLE accounts AS SELECT id, 1000 AS balance FROM generate_series(0, 19) id;
    CREATE TABLE ledger (transfer int);
    CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NULL; END';
    CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger()";

const END_ONE: &str = "
    SELECT count(pg_terminate_backend(pid)) FROM (
        SELECT pid FROM pg_stat_activity
        WHERE application_name = 'transfers' AND pid <> pg_backend_pid() AND xact_start IS NOT NULL
        ORDER BY query = 'COMMIT' AND $1 DESC, random() LIMIT 1
    ) chosen";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Told {
    Committed,
    NotCommitted,
    Unknown,
}

/// Reads both balances and writes them back, which loses updates unless it is serializable.
async fn transfer(pipeline: &Pipeline, pool: &PgPool, number: i32) -> Told {
    let (from, amount) = (number * 7 % 20, 1 + number % 9);
    let made = transaction(pipeline, pool, Isolation::Serializable, async |mut tx| {
        for (id, change) in [(from, -amount), ((from + amount) % 20, amount)] {
            let read = query_scalar("SELECT balance FROM accounts WHERE id = $1").bind(id);
            let balance: i32 = read.fetch_one(&mut *tx).await?;
            let write = query("UPDATE accounts SET balance = $2 WHERE id = $1").bind(id);
            write.bind(balance + change).execute(&mut *tx).await?;
        }
        query("INSERT INTO ledger VALUES ($1)").bind(number).execute(&mut *tx).await
    });
    match made.await {
        Ok(_) => Told::Committed,
        Err(error) if error.may_have_run() => Told::Unknown,
        Err(_) => Told::NotCommitted,
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn serializable_transfers_conserve_the_total_while_connections_are_killed() {
    let pool = database("transfers").await;
    pool.execute(SCHEMA).await.unwrap();
    let backoff = Backoff::exponential(Duration::from_millis(5)).cap(Duration::from_millis(200));
    let pipeline =
        Pipeline::builder().retry(Retry::attempts(100).backoff(backoff).without_budget()).build().unwrap();

    let mut admin = PgConnection::connect_with(&pool.connect_options()).await.unwrap();
    let mut killed = 0;
    let killing = async {
        loop {
            let end_one = query_scalar::<_, i64>(END_ONE).bind(killed % 2 == 0);
            killed += end_one.fetch_one(&mut admin).await.unwrap();
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    let workers = join_all((0..WORKERS).map(async |worker| {
        let mut told = Vec::new();
        for number in worker * TRANSFERS_EACH..(worker + 1) * TRANSFERS_EACH {
            told.push(transfer(&pipeline, &pool, number).await);
        }
        told
    }));
    let told = tokio::select! {
        told = workers => told.concat(),
        () = killing => unreachable!(),
    };

    // The last order to end a session may still be on its way.
    admin.ping().await.unwrap();
    let total: i64 = query_scalar("SELECT sum(balance) FROM accounts").fetch_one(&mut admin).await.unwrap();
    let entries = query_as("SELECT transfer, count(*) FROM ledger GROUP BY 1").fetch_all(&mut admin).await;
    let entries: HashMap<i32, i64> = entries.unwrap().into_iter().collect();
    let count = |wanted| told.iter().filter(|&&told| told == wanted).count();
    let (committed, unknown) = (count(Told::Committed), count(Told::Unknown));
    println!("{committed} committed, {unknown} unknown, {killed} sessions ended, total {total}");

    assert_eq!(total, 20_000);
    for (number, told) in (0..).zip(&told) {
        let times = entries.get(&number).copied().unwrap_or(0);
        let allowed = if *told == Told::Committed { 1..=1 } else { 0..=1 };
        assert!(allowed.contains(&times), "transfer {number} was {told:?}, and made {times} times");
    }
    assert_eq!(count(Told::NotCommitted), 0, "a transfer that is known to have failed is rerun");
    assert!(killed >= 10 && unknown > 0 && committed > unknown);
}
