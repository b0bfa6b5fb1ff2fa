//! Total and attempt limits, the caller's deadline, and cancellation.

use std::time::Duration;

use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Attempt, Breaker, Bulkhead, ErrorKind, Queue, Retry, Verdict};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn each_limit_ends_a_hung_call_with_its_own_kind() {
    let total = builder().timeout(secs(10)).build().unwrap();
    let attempt = builder().timeout(secs(10)).attempt_timeout(secs(2)).build().unwrap();
    for (report, kind, elapsed) in [
        (total.call(hang).report().await, ErrorKind::Timeout, secs(10)),
        (attempt.call(hang).report().await, ErrorKind::AttemptTimeout, secs(2)),
        (attempt.call(hang).deadline(secs(1)).report().await, ErrorKind::DeadlineExceeded, secs(1)),
        (total.call(hang).deadline(secs(60)).report().await, ErrorKind::Timeout, secs(10)),
    ] {
        let error = report.result.unwrap_err();
        assert_eq!((error.kind(), report.elapsed, error.attempts()), (kind, elapsed, 1));
        assert!(error.may_have_run());
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_told_the_smaller_of_the_two_limits() {
    let retry = every(secs(1), Retry::attempts(5));
    let pipeline = builder().timeout(secs(7)).attempt_timeout(secs(2)).retry(retry).build().unwrap();
    let mut seen = Vec::new();
    let record = |attempt: Attempt| {
        seen.push((attempt.number(), attempt.remaining()));
        hang(attempt)
    };
    assert_eq!(pipeline.call(record).await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(seen, [(1, Some(secs(2))), (2, Some(secs(2))), (3, Some(secs(1)))]);

    let unlimited = builder().build().unwrap();
    assert_eq!(unlimited.call(async |attempt| Ok::<_, Down>(attempt.remaining())).await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_backoff_that_would_pass_the_deadline_fails_at_once_with_the_last_error() {
    let pipeline = builder().timeout(secs(10)).retry(every(secs(4), Retry::attempts(3))).build().unwrap();
    let report = pipeline.call(|attempt| after(secs(8), fail(attempt))).report().await;
    let error = report.result.unwrap_err();
    assert_eq!(
        (report.elapsed, error.kind(), error.last_error()),
        (secs(8), ErrorKind::Failed, Some(&Down(1)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_keeps_the_last_real_error() {
    let pipeline = builder().timeout(secs(10)).retry(every(secs(1), Retry::attempts(3))).build().unwrap();
    let op = async |attempt: Attempt| {
        if attempt.number() == 1 { fail(attempt).await } else { hang(attempt).await }
    };
    let error = pipeline.call(op).await.unwrap_err();
    assert_eq!((error.kind(), error.last_error()), (ErrorKind::Timeout, Some(&Down(1))));
}

#[tokio::test(start_paused = true)]
async fn a_deadline_that_has_passed_sends_nothing() {
    let pipeline = builder().build().unwrap();
    let past = Instant::now();
    sleep(ms(1)).await;
    let error = pipeline.call(succeed).deadline(past).deadline(secs(5)).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.attempts(), error.may_have_run()),
        (ErrorKind::DeadlineExceeded, 0, false)
    );
}

#[tokio::test(start_paused = true)]
async fn enormous_deadlines_saturate() {
    let pipeline = builder().build().unwrap();
    for deadline in [Duration::MAX, secs(10u64.pow(17)), secs(100 * 365 * 24 * 3600)] {
        assert_eq!(
            pipeline.call(|attempt| after(secs(3600), succeed(attempt))).deadline(deadline).await,
            Ok(1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_ready_at_the_limit_is_kept() {
    let pipeline = builder().timeout(secs(1)).build().unwrap();
    assert_eq!(pipeline.call(|attempt| after(secs(1), succeed(attempt))).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn an_impatient_caller_cannot_open_the_breaker() {
    let breaker = Breaker::new().consecutive_failures(2);
    let pipeline = builder().attempt_timeout(secs(2)).breaker(breaker).build().unwrap();
    // It obeys `remaining`, and so reports the caller's deadline as a failure of its own.
    let obedient = async |attempt: Attempt| {
        timeout(attempt.remaining().unwrap(), hang(attempt)).await.unwrap_or(Err(Down(0)))
    };
    for _ in 0..3 {
        assert_eq!(pipeline.call(hang).deadline(ms(5)).await.unwrap_err().verdict(), Verdict::Abandoned);
        pipeline.call(obedient).deadline(ms(5)).await.unwrap_err();
    }
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));

    pipeline.call(hang).await.unwrap_err();
    pipeline.call(obedient).await.unwrap_err();
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Open));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_left_under_half_of_its_limit_by_a_wait_is_not_a_timeout() {
    for (wait, verdict) in [(secs(4), Verdict::Timeout), (secs(6), Verdict::Abandoned)] {
        let pipeline =
            builder().timeout(secs(10)).bulkhead(Bulkhead::new(1)).queue(Queue::new(1)).build().unwrap();
        let holder = pipeline.call(|attempt| after(wait, succeed(attempt)));
        let (_, late) = tokio::join!(biased; holder, pipeline.call(hang));
        let error = late.unwrap_err();
        assert_eq!((error.kind(), error.verdict()), (ErrorKind::Timeout, verdict));
    }
}

#[tokio::test(start_paused = true)]
async fn cancellation_ends_an_attempt_a_backoff_and_a_place_in_the_queue_at_once() {
    let retry = every(secs(20), Retry::attempts(3));
    let pipeline = builder().retry(retry).bulkhead(Bulkhead::new(1)).queue(Queue::new(4)).build().unwrap();
    let fresh = gauges(&pipeline);
    let token = CancellationToken::new();
    let (sleeping, running, queued, ()) = tokio::join!(
        biased;
        pipeline.call(fail).cancel(token.cancelled()).report(),
        pipeline.call(hang).cancel(token.cancelled()).report(),
        pipeline.call(succeed).cancel(token.cancelled()).report(),
        after(ms(10), async { token.cancel() }),
    );
    for (report, attempts) in [(sleeping, 1), (running, 1), (queued, 0)] {
        let kind = report.result.unwrap_err().kind();
        assert_eq!((kind, report.elapsed, report.attempts), (ErrorKind::Cancelled, ms(10), attempts));
    }
    assert_eq!(gauges(&pipeline), fresh);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_already_cancelled_sends_nothing_and_has_no_fallback() {
    let pipeline = builder().build().unwrap();
    let error = pipeline.call(succeed).cancel(async {}).fallback(async |_| Ok(0)).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Cancelled, 0));
}

#[tokio::test(start_paused = true)]
async fn cancellation_is_seen_between_attempts_that_never_wait() {
    let retry = Retry::attempts(100).backoff(resilix_tokio::Backoff::none());
    let (pipeline, token) = (builder().retry(retry).build().unwrap(), CancellationToken::new());
    let op = |attempt| {
        token.cancel();
        fail(attempt)
    };
    let error = pipeline.call(op).cancel(token.cancelled()).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Cancelled, 1));
}

#[tokio::test(start_paused = true)]
async fn a_failure_or_our_timeout_within_a_callers_deadline_counts_against_the_upstream() {
    let pipeline = builder().attempt_timeout(secs(1)).breaker(Breaker::new()).build().unwrap();
    pipeline.call(fail).deadline(ms(500)).await.unwrap_err();
    assert_eq!(gauges(&pipeline).failures, 1);
    pipeline.call(hang).deadline(secs(5)).await.unwrap_err();
    assert_eq!(gauges(&pipeline).failures, 2);
}
