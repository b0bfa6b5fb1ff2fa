use resilix_sqlx::{outcome, statement};
use resilix_tokio::{Attempt, Outcome, Verdict};
use sqlx::Executor;

use super::*;

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn real_errors_get_their_outcomes() {
    let pool = database("real_errors").await;
    pool.execute("CREATE TABLE ids (id int PRIMARY KEY)").await.unwrap();
    let mut holder = pool.begin().await.unwrap();
    holder.execute("LOCK notes").await.unwrap();

    let answered = Outcome::new(Verdict::Answered).unsent();
    let timeout = Outcome::new(Verdict::Timeout).unsent();
    for (sql, code, expected) in [
        ("INSERT INTO ids VALUES (1), (1)", "23505", answered),
        ("SELEC", "42601", answered),
        ("LOCK notes NOWAIT; SELECT", "55P03", answered.retryable()),
        ("SET LOCAL statement_timeout = 10; SELECT pg_sleep(60)", "57014", timeout),
        (END_SESSION, "57P01", Outcome::new(Verdict::Transient)),
    ] {
        let error = pool.execute(sql).await.unwrap_err();
        assert_eq!((sqlstate(&error).as_str(), outcome(&error)), (code, expected), "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_statement_that_loses_its_connection_is_repeated_only_if_idempotent() {
    let (pool, pipeline) = (database("lost_statement").await, eager(10));
    let op = |attempt: Attempt| pool.execute(if attempt.number() == 1 { END_SESSION } else { "SELECT" });

    let error = statement(&pipeline, op).await.unwrap_err();
    assert_eq!((error.attempts(), error.may_have_run()), (1, true));

    let report = statement(&pipeline, op).idempotent().report().await;
    assert_eq!((report.attempts, report.result.is_ok()), (2, true));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run integrations/test-with-servers"]
async fn a_borrowing_statement_runs_in_a_spawned_task() {
    let (pool, pipeline) = (database("spawned_statement").await, eager(10));
    let task = tokio::spawn(async move {
        let text = String::from("lamp");
        let echo = |_| sqlx::query_scalar::<_, String>("SELECT $1").bind(&text).fetch_one(&pool);
        statement(&pipeline, echo).await
    });
    assert_eq!(task.await.unwrap().unwrap(), "lamp");
}
