//! The step between attempts.

use std::future::pending;

use resilix_tokio::call::Setback;
use resilix_tokio::{Attempt, Bulkhead, ErrorKind, Outcome, Pipeline, Retry, Verdict};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{Down, builder, every, gauges, ms, secs};

/// What happened to a device, on the heap so that a memory checker sees a stale loan.
type Diary = Vec<String>;

fn pipeline(attempts: u32) -> Pipeline {
    let settings = builder().attempt_timeout(secs(1)).bulkhead(Bulkhead::new(1));
    settings.retry(every(ms(10), Retry::attempts(attempts))).build().unwrap()
}

/// Writes to the state when it is dropped, as a transfer that releases its bus does.
struct Transfer<'a>(&'a mut Diary, &'static str);

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.0.push(self.1.into());
    }
}

async fn nack(diary: &mut Diary, attempt: Attempt) -> Result<(), String> {
    let _transfer = Transfer(diary, "read");
    sleep(ms(5)).await;
    Err(format!("nack {}", attempt.number()))
}

async fn hang(diary: &mut Diary, _: Attempt) -> Result<(), String> {
    let _transfer = Transfer(diary, "hung");
    pending().await
}

async fn reset(diary: &mut Diary, setback: &Setback<(), String>) -> Result<(), String> {
    let (transfer, result) = (Transfer(diary, "reset"), setback.result());
    sleep(ms(20)).await;
    transfer.0.push(format!("{} {:?} {result:?}", setback.attempt(), setback.verdict()));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn recovery_sees_the_failure_and_runs_between_attempts_but_not_after_a_last_that_returned() {
    let mut diary = Diary::new();
    let error =
        pipeline(2).call_with(&mut diary, nack).recover(secs(1), reset).history::<1>().await.unwrap_err();
    assert_eq!(diary, ["read", "1 Transient Some(Err(\"nack 1\"))", "reset", "read"]);
    assert_eq!(error.history().collect::<Vec<_>>(), ["nack 1", "nack 2"]);
}

#[tokio::test(start_paused = true)]
async fn recovery_runs_after_a_last_attempt_that_was_cut_short() {
    let (pipeline, mut diary) = (pipeline(1), Diary::new());
    let timed_out = pipeline.call_with(&mut diary, hang).recover(secs(1), reset).await;
    let late = pipeline.call_with(&mut diary, hang).recover(secs(1), reset).deadline(ms(5)).await;
    let cancelled = pipeline.call_with(&mut diary, hang).recover(secs(1), reset).cancel(sleep(ms(5))).await;
    assert_eq!(
        [timed_out, late, cancelled].map(|result| result.unwrap_err().kind()),
        [ErrorKind::AttemptTimeout, ErrorKind::DeadlineExceeded, ErrorKind::Cancelled]
    );
    let expected =
        ["1 Timeout None", "1 Abandoned None", "1 Abandoned None"].map(|seen| ["hung", seen, "reset"]);
    assert_eq!(diary, expected.concat());
}

#[tokio::test(start_paused = true)]
async fn a_recovery_that_fails_or_runs_out_of_time_ends_the_call() {
    let (pipeline, mut diary) = (pipeline(3), Diary::new());
    let failing = pipeline.call_with(&mut diary, nack).recover(secs(1), async |_, _| Err("stuck".into()));
    let error = failing.await.unwrap_err();
    assert_eq!((error.kind(), error.into_last_error()), (ErrorKind::RecoveryFailed, Some("stuck".into())));

    let start = Instant::now();
    let error = pipeline.call_with(&mut diary, nack).recover(ms(15), reset).await.unwrap_err();
    assert_eq!((error.kind(), error.into_last_error()), (ErrorKind::RecoveryFailed, Some("nack 1".into())));
    assert_eq!((start.elapsed(), gauges(&pipeline).budget), (ms(20), 100));
    assert_eq!(diary, ["read", "read", "reset"]);
}

#[tokio::test(start_paused = true)]
async fn a_credential_is_refreshed_with_no_permit_held_and_no_blame_on_the_upstream() {
    let (pipeline, mut token) = (pipeline(2), String::from("stale"));
    let fetched = pipeline
        .call_with(&mut token, async |token, _| if token == "fresh" { Ok(200) } else { Ok::<_, Down>(401) })
        .classify(|status| match status {
            Ok(401) => Outcome::new(Verdict::Answered).retryable(),
            _ => Verdict::Success.into(),
        })
        .recover(secs(1), async |token, setback| {
            assert_eq!((setback.result(), gauges(&pipeline).in_flight), (Some(&Ok(401)), 0));
            *token = "fresh".into();
            Ok(())
        });
    assert_eq!(fetched.await, Ok(200));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_call_at_any_point_ends_the_loan() {
    for dropped_at in 0..55 {
        let (pipeline, mut diary) = (pipeline(3), Diary::new());
        let call = Box::pin(pipeline.call_with(&mut diary, nack).recover(secs(1), reset).into_future());
        assert!(timeout(ms(dropped_at), call).await.is_err());
        let running = if dropped_at % 25 < 5 { "read" } else { "reset" };
        assert_eq!(
            (diary.last().unwrap().as_str(), gauges(&pipeline).in_flight),
            (running, 0),
            "{dropped_at}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_from_a_timeout_does_not_see_an_earlier_attempts_error() {
    let mut diary = Diary::new();
    let read = async |diary: &mut Diary, attempt: Attempt| match attempt.number() {
        1 => nack(diary, attempt).await,
        _ => hang(diary, attempt).await,
    };
    pipeline(2).call_with(&mut diary, read).recover(secs(1), reset).await.unwrap_err();
    assert_eq!(diary[3..], ["hung", "2 Timeout None", "reset"]);
}
