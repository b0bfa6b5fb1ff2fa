use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use resilix_sqlx::{Isolation, Transaction, TransactionError, transaction};
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{ErrorKind, Priority};
use tokio::sync::Barrier;

use super::relay::{Then, losing_commits};
use super::*;

async fn note(mut tx: Transaction) -> Result<(), sqlx::Error> {
    tx.execute(NOTE).await.map(drop)
}

/// Runs two transactions that each pause between their statements until the other is there, on the
/// first run only. Gives how many runs there were.
async fn race(pool: &PgPool, isolation: Isolation, scripts: [[&'static str; 2]; 2]) -> u32 {
    let (pipeline, barrier, runs) = (eager(1), &Barrier::new(2), &AtomicU32::new(0));
    let [left, right] = scripts.map(|[first, second]| {
        transaction(&pipeline, pool, isolation, async move |mut tx| {
            let run = runs.fetch_add(1, Relaxed);
            tx.execute(first).await?;
            if run < 2 {
                barrier.wait().await;
            }
            tx.execute(second).await
        })
        .into_future()
    });
    tokio::try_join!(left, right).unwrap();
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed), "a lost race is not a failure");
    runs.load(Relaxed)
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_serialization_failure_reruns_the_whole_transaction() {
    let pool = database("write_skew").await;
    let script = ["SELECT count(*) FROM notes", NOTE];
    assert!(race(&pool, Isolation::Serializable, [script; 2]).await > 2);
    assert_eq!(notes(&pool).await, 2);
    assert_eq!(race(&pool, Isolation::RepeatableRead, [script; 2]).await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_deadlock_reruns_the_whole_transaction() {
    let pool = database("deadlock").await;
    pool.execute("CREATE TABLE other (n int)").await.unwrap();
    let scripts = [["LOCK notes; INSERT INTO notes VALUES (1)", "LOCK other"], ["LOCK other", NOTE]];
    assert_eq!(race(&pool, Isolation::ReadCommitted, scripts).await, 3);
    assert_eq!(notes(&pool).await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_connection_lost_before_commit_is_rerun_even_by_the_standard_pipeline() {
    let (pool, pipeline) = (database("lost_early").await, Pipeline::standard());
    let task = tokio::spawn(async move {
        let runs = AtomicU32::new(0);
        let report = transaction(&pipeline, &pool, Isolation::ReadCommitted, async |mut tx| {
            sqlx::query(NOTE).execute(&mut *tx).await?;
            if runs.fetch_add(1, Relaxed) == 0 {
                tx.execute(END_SESSION).await?;
            }
            Ok(())
        })
        .priority(Priority::Degraded)
        .report()
        .await;
        (report.result.is_ok(), report.attempts, notes(&pool).await)
    });
    assert_eq!(task.await.unwrap(), (true, 2, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_commit_whose_answer_is_lost_is_never_rerun() {
    let (direct, pipeline) = (database("lost_commit").await, eager(10));
    let pool = losing_commits(&direct, Then::Close).await;
    let error = transaction(&pipeline, &pool, Isolation::Serializable, note).await.unwrap_err();
    assert!(matches!(error.last_error(), Some(TransactionError::CommitUnknown(_))), "{error}");
    assert_eq!((error.attempts(), error.may_have_run(), notes(&direct).await), (1, true, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_commit_that_outlasts_the_attempt_timeout_is_never_rerun() {
    let direct = database("slow_commit").await;
    let pool = losing_commits(&direct, Then::Hang).await;
    pool.acquire().await.unwrap();
    let pipeline = Pipeline::builder()
        .attempt_timeout(Duration::from_secs(3))
        .retry(Retry::attempts(3))
        .build()
        .unwrap();
    let error = transaction(&pipeline, &pool, Isolation::Serializable, note).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::AttemptTimeout, true));
    assert_eq!(notes(&direct).await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_constraint_that_fails_at_commit_is_a_known_rollback() {
    let (pool, pipeline) = (database("deferred").await, eager(1));
    pool.execute("ALTER TABLE notes ADD UNIQUE (n) INITIALLY DEFERRED").await.unwrap();
    pool.execute(NOTE).await.unwrap();
    let error = transaction(&pipeline, &pool, Isolation::ReadCommitted, note).await.unwrap_err();
    assert_eq!(sqlstate(error.last_error().unwrap().cause()), "23505");
    assert_eq!((error.attempts(), error.may_have_run(), notes(&pool).await), (1, false, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_body_that_ignores_a_failed_statement_is_not_reported_as_committed() {
    let (pool, pipeline) = (database("ignored_error").await, eager(1));
    let body = async |mut tx: Transaction| {
        tx.execute(NOTE).await?;
        Ok(tx.execute("SELECT 1 / 0").await.is_ok())
    };
    let error = transaction(&pipeline, &pool, Isolation::ReadCommitted, body).await.unwrap_err();
    assert_eq!(sqlstate(error.last_error().unwrap().cause()), "25P02");
    assert_eq!((error.may_have_run(), notes(&pool).await), (false, 0));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_body_can_roll_back_and_give_its_reason() {
    let (pool, pipeline) = (database("declined").await, eager(1));
    let answer = transaction(&pipeline, &pool, Isolation::ReadCommitted, async |mut tx| {
        tx.execute(NOTE).await?;
        tx.roll_back();
        Ok("overdrawn")
    });
    assert_eq!((answer.await.unwrap(), notes(&pool).await), ("overdrawn", 0));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_body_that_keeps_its_transaction_fails_and_does_not_hang() {
    let (pool, pipeline) = (database("kept").await, eager(1));
    let error = transaction(&pipeline, &pool, Isolation::ReadCommitted, async |tx| Ok(tx)).await.unwrap_err();
    assert!(error.to_string().contains("kept its Transaction"), "{error}");
}
