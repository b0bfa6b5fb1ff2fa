//! What is retried, when, and at whose expense.

use std::time::Duration;

use futures_util::future::join_all;
use resilix_tokio::random::ManualRandom;
use resilix_tokio::{
    Attempt, Backoff, Breaker, Budget, ErrorKind, Jitter, Outcome, Pipeline, Retry, Verdict, by_error,
};
use tokio::time::sleep;

use crate::support::*;

fn three_attempts() -> Pipeline {
    builder().retry(every(ms(100), Retry::attempts(3))).build().unwrap()
}

fn overload(hint: Duration) -> impl Fn(&Result<u32, Down>) -> Outcome {
    move |result| match result {
        Ok(_) => Verdict::Success.into(),
        Err(_) => Outcome::new(Verdict::Overload).retry_after(hint),
    }
}

async fn succeed_on(number: u32, attempt: Attempt) -> Result<u32, Down> {
    if attempt.number() >= number { succeed(attempt).await } else { fail(attempt).await }
}

#[tokio::test(start_paused = true)]
async fn attempts_follow_the_backoff_until_they_are_exhausted() {
    let backoff = Backoff::exponential(ms(100)).jitter(Jitter::None);
    let pipeline = builder().retry(Retry::attempts(4).backoff(backoff)).build().unwrap();
    let report = pipeline.call(fail).report().await;
    let error = report.result.unwrap_err();
    assert_eq!((error.kind(), error.attempts(), report.elapsed), (ErrorKind::Exhausted, 4, ms(700)));
    assert_eq!(error.to_string(), "retries are exhausted after 4 attempts: down on attempt 4");
    assert_eq!(std::error::Error::source(&error).unwrap().downcast_ref(), Some(&Down(4)));
}

#[tokio::test(start_paused = true)]
async fn jitter_comes_from_the_pipelines_generator() {
    let elapsed = async |pipeline: Pipeline| pipeline.call(fail).report().await.elapsed;
    let retrying = || Pipeline::builder().retry(Retry::attempts(10));
    let seeded = elapsed(retrying().seed(7).build().unwrap()).await;
    assert_eq!(seeded, elapsed(retrying().seed(7).build().unwrap()).await);
    assert_ne!(seeded, elapsed(retrying().seed(8).build().unwrap()).await);
    assert_eq!(elapsed(retrying().random(ManualRandom(0)).build().unwrap()).await, Duration::ZERO);

    let unseeded = join_all((0..4).map(|_| elapsed(retrying().build().unwrap()))).await;
    assert!(unseeded.iter().any(|&other| other != unseeded[0]), "each pipeline has its own seed");
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_was_never_retried_is_not_exhausted() {
    let pipeline = three_attempts();
    let single = builder().retry(Retry::attempts(1)).build().unwrap();
    for error in [
        builder().build().unwrap().call(fail).await,
        single.call(fail).await,
        pipeline.call(fail).at_most_once().await,
        pipeline.call(fail).classify(|_| Verdict::Answered).await,
        pipeline.call(fail).classify(|_| Outcome::new(Verdict::Transient).permanent()).await,
        pipeline.call(fail).retry_if(|_, _| false).await,
    ] {
        let error = error.unwrap_err();
        assert_eq!(
            (error.kind(), error.attempts(), error.last_error()),
            (ErrorKind::Failed, 1, Some(&Down(1)))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_predicate_sees_the_error_and_the_attempt() {
    let pipeline = builder().retry(Retry::attempts(10)).build().unwrap();
    let error = pipeline.call(fail).retry_if(|error, attempt| error.0 == attempt && attempt < 4).await;
    assert_eq!(error.unwrap_err().attempts(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_healthy_answer_can_be_retried_without_counting_against_the_upstream() {
    let breaker = Breaker::new().consecutive_failures(1);
    let pipeline = builder().retry(Retry::attempts(3)).breaker(breaker).build().unwrap();
    let expired = |result: &Result<_, _>| match result {
        Ok(_) => Verdict::Success.into(),
        Err(_) => Outcome::new(Verdict::Answered).retryable(),
    };
    assert_eq!(pipeline.call(|attempt| succeed_on(3, attempt)).classify(expired).await, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn the_standard_pipeline_repeats_only_what_is_idempotent_or_unsent() {
    let pipeline = Pipeline::standard();
    let committed_then_hung = pipeline.call(hang).await.unwrap_err();
    assert_eq!((committed_then_hung.attempts(), committed_then_hung.may_have_run()), (1, true));
    assert_eq!(pipeline.call(fail).await.unwrap_err().attempts(), 1);
    assert_eq!(pipeline.call(fail).idempotent().await.unwrap_err().attempts(), 3);

    let unsent = pipeline.call(fail).at_most_once().classify(|_| Outcome::new(Verdict::Transient).unsent());
    let unsent = unsent.await.unwrap_err();
    assert_eq!((unsent.attempts(), unsent.may_have_run()), (3, false));
}

#[tokio::test(start_paused = true)]
async fn may_have_run_answers_for_every_attempt() {
    let only_the_first_was_sent = |result: &Result<u32, Down>| match result {
        Err(Down(1)) => Outcome::new(Verdict::Transient),
        _ => Outcome::new(Verdict::Transient).unsent(),
    };
    assert!(three_attempts().call(fail).classify(only_the_first_was_sent).await.unwrap_err().may_have_run());
}

#[tokio::test(start_paused = true)]
async fn a_retry_never_comes_before_the_hint_and_callers_spread_after_it() {
    let pipeline = builder().retry(Retry::attempts(2)).build().unwrap();
    let call = |_| {
        pipeline.call(|attempt| succeed_on(2, attempt)).classify(overload(secs(8))).report().into_future()
    };
    let mut waits: Vec<_> = join_all((0..50).map(call)).await.iter().map(|report| report.elapsed).collect();
    waits.sort();
    assert!(waits[0] >= secs(8) && waits[49] <= secs(9) && waits[49] - waits[0] > ms(500), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_is_too_long_fails_at_once_and_is_exposed() {
    let limited =
        builder().timeout(secs(20)).retry(Retry::attempts(3).max_hint(secs(86_400))).build().unwrap();
    for (pipeline, hint) in
        [(limited, secs(7_200)), (three_attempts(), secs(7_200)), (three_attempts(), Duration::MAX)]
    {
        let report = pipeline.call(fail).classify(overload(hint)).report().await;
        assert_eq!((report.attempts, report.elapsed), (1, Duration::ZERO));
        assert!(report.result.unwrap_err().retry_after().unwrap() >= secs(7_200));
    }
}

#[tokio::test(start_paused = true)]
async fn a_retryable_value_is_returned_as_it_is_when_attempts_run_out() {
    assert_eq!(three_attempts().call(succeed).classify(|_| Verdict::Overload).await, Ok(3));

    let breaker = Breaker::new().consecutive_failures(1);
    let tripping = builder().retry(Retry::attempts(3)).breaker(breaker).build().unwrap();
    assert_eq!(tripping.call(succeed).classify(|_| Verdict::Transient).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn an_old_value_does_not_stand_for_a_later_attempt_that_hung() {
    let pipeline = builder().attempt_timeout(secs(1)).retry(Retry::attempts(2)).build().unwrap();
    let op = async |attempt: Attempt| if attempt.number() == 1 { Ok(503) } else { hang(attempt).await };
    let error = pipeline.call(op).classify(|_| Verdict::Overload).await.unwrap_err();
    assert_eq!((error.kind(), error.verdict()), (ErrorKind::Exhausted, Verdict::Timeout));
}

#[tokio::test(start_paused = true)]
async fn a_history_keeps_the_latest_errors_in_order() {
    let pipeline = builder().retry(Retry::attempts(5)).build().unwrap();
    assert!(pipeline.call(fail).await.unwrap_err().history().eq(&[Down(5)]));
    assert!(pipeline.call(fail).history::<2>().await.unwrap_err().history().eq(&[Down(3), Down(4), Down(5)]));
    let all = pipeline.call(fail).history::<8>().await.unwrap_err().map(|error| error.0);
    assert!(all.history().copied().eq(1..=5));
}

async fn load_on_a_dead_upstream(retry: Retry) -> f64 {
    let pipeline = builder().retry(retry.backoff(Backoff::none())).build().unwrap();
    let mut sent = 0;
    for call in 0..100_000 {
        sent += pipeline.call(fail).await.unwrap_err().attempts();
        if call % 1_000 == 0 {
            sleep(secs(1)).await;
        }
    }
    f64::from(sent) / 100_000.0
}

#[tokio::test(start_paused = true)]
async fn the_budget_keeps_an_outage_from_multiplying_the_load() {
    assert_eq!(load_on_a_dead_upstream(Retry::attempts(3).without_budget()).await, 3.0);
    let budgeted = load_on_a_dead_upstream(Retry::attempts(3)).await;
    assert!((1.10..=1.11).contains(&budgeted), "{budgeted}");
}

async fn drained(budget: Budget) -> Pipeline {
    let pipeline =
        builder().retry(Retry::attempts(2).backoff(Backoff::none()).budget(budget)).build().unwrap();
    while pipeline.call(fail).await.unwrap_err().attempts() > 1 {}
    pipeline
}

#[tokio::test(start_paused = true)]
async fn successes_refill_a_drained_budget() {
    let pipeline = drained(Budget::new()).await;
    for _ in 0..1_000 {
        pipeline.call(succeed).await.unwrap();
    }
    assert_eq!(gauges(&pipeline).budget, 100);
    assert_eq!(pipeline.call(fail).await.unwrap_err().attempts(), 2);
}

#[tokio::test(start_paused = true)]
async fn time_refills_a_drained_budget_up_to_its_capacity() {
    let pipeline = drained(Budget::new().percent(0).refill_every(ms(200)).capacity(30)).await;
    sleep(secs(2)).await;
    assert_eq!(gauges(&pipeline).budget, 10);
    sleep(secs(3_600)).await;
    assert_eq!(gauges(&pipeline).budget, 30);
}

#[tokio::test(start_paused = true)]
async fn calls_that_fail_together_share_one_tenth() {
    let owner = drained(Budget::new()).await;
    let pipeline = builder().retry(every(secs(5), Retry::attempts(2))).share_budget(&owner).build().unwrap();
    let calls = (0..500).map(|_| pipeline.call(|attempt| after(ms(10), fail(attempt))).into_future());
    let retried =
        join_all(calls).await.into_iter().filter(|result| result.as_ref().unwrap_err().attempts() == 2);
    assert_eq!(retried.count(), 50);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_the_breaker_refuses_keeps_the_last_error_and_its_token() {
    let breaker = Breaker::new().consecutive_failures(1).open_for(secs(15));
    let pipeline = builder().retry(every(ms(100), Retry::attempts(3))).breaker(breaker).build().unwrap();
    let error = pipeline.call(fail).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.attempts(), error.last_error()),
        (ErrorKind::CircuitOpen, 1, Some(&Down(1)))
    );
    assert_eq!((error.retry_after(), gauges(&pipeline).budget), (Some(ms(14_900)), 100));
}

#[tokio::test(start_paused = true)]
async fn forever_waits_out_an_empty_budget_and_an_open_breaker() {
    let budget = Budget::new().percent(0).capacity(1).refill_every(secs(10));
    let pipeline = builder().retry(every(ms(1), Retry::forever()).budget(budget)).build().unwrap();
    let report = pipeline.call(|attempt| succeed_on(4, attempt)).report().await;
    assert_eq!((report.result, report.elapsed), (Ok(4), secs(20)));

    let breaker = Breaker::new().consecutive_failures(1).open_for(secs(15));
    let pipeline = builder().retry(every(ms(1), Retry::forever())).breaker(breaker).build().unwrap();
    let report = pipeline.call(|attempt| succeed_on(2, attempt)).report().await;
    assert_eq!((report.result, report.elapsed), (Ok(2), secs(15)));
}

#[tokio::test(start_paused = true)]
async fn forever_without_a_backoff_still_ends_at_the_deadline() {
    let retry = Retry::forever().backoff(Backoff::none()).without_budget();
    let report = builder().timeout(secs(1)).retry(retry).build().unwrap().call(fail).report().await;
    assert_eq!((report.result.unwrap_err().kind(), report.attempts), (ErrorKind::Exhausted, 1_000));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_ran_for_an_hour_is_still_retried() {
    let op = |attempt| after(secs(3_600), succeed_on(2, attempt));
    assert_eq!(three_attempts().call(op).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_nested_pipelines_refusal_teaches_the_outer_one_nothing() {
    let inner = builder().bulkhead(resilix_tokio::Bulkhead::new(1)).build().unwrap();
    let outer =
        builder().retry(Retry::attempts(3)).breaker(Breaker::new().consecutive_failures(1)).build().unwrap();
    let held = inner.permit().now().unwrap();
    let error = outer.call(|_| inner.call(succeed)).classify(by_error).await.unwrap_err();
    assert_eq!((error.attempts(), error.verdict(), error.may_have_run()), (1, Verdict::Rejected, false));
    assert_eq!(error.last_error().unwrap().kind(), ErrorKind::BulkheadFull);
    drop(held);
    assert_eq!(outer.call(|_| inner.call(succeed)).classify(by_error).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn nested_retries_do_not_multiply() {
    let (outer, inner) = (three_attempts(), three_attempts());
    let error = outer.call(|_| inner.call(fail)).classify(by_error).await.unwrap_err();
    assert_eq!((error.attempts(), error.last_error().unwrap().attempts()), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn by_default_a_hint_of_up_to_five_minutes_is_waited_for() {
    let pipeline = builder().retry(Retry::attempts(2)).build().unwrap();
    for (hint, attempts) in [(secs(300), 2), (secs(301), 1)] {
        let hinted = pipeline.call(fail).classify(|_| Outcome::new(Verdict::Overload).retry_after(hint));
        assert_eq!(hinted.await.unwrap_err().attempts(), attempts);
    }
}
