//! What a pipeline does while a policy waits for another process's answer.

use resilix_tokio::policy::{Env, PolicyMetrics, Refusal, Request, Settlement, Wait};
use resilix_tokio::time::Instant;
use resilix_tokio::{Bulkhead, ErrorKind, Pipeline, Policy, Verdict};

use super::*;

/// Makes each call that can wait do so for 30 ms, and then admits it.
struct Slow;

impl Policy for Slow {
    type Permit = ();
    type Snapshot = ();

    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<(), Refusal> {
        if env.waker().is_none() || request.awaited.replace(7) == Some(7) {
            return Ok(());
        }
        Err(Refusal::new(ErrorKind::RateLimited, Wait::ForAnswer(30 * MS)))
    }

    fn settle(&self, (): (), _: &Settlement, _: &mut impl Env) {}
    fn metrics<'a>(&'a self, _: Instant, _: &mut dyn FnMut(PolicyMetrics<'a>)) {}
    fn snapshot(&self, _: Instant) {}
    fn restore(&self, (): &(), _: Duration, _: Instant) {}
    fn reset(&self) {}
}

#[tokio::test(start_paused = true)]
async fn the_wait_holds_no_permit_and_is_neither_latency_nor_a_refusal() {
    let seen = Seen::default();
    let builder = Pipeline::builder().bulkhead(Bulkhead::new(1)).attempt_timeout(10 * MS);
    let pipeline = builder.policy(Slow).observer(seen.clone()).build().unwrap();
    let (one, two) = tokio::join!(pipeline.call(ok).report(), pipeline.call(ok).report());
    assert_eq!((one.result, one.elapsed, two.result, two.elapsed), (Ok(1), 30 * MS, Ok(1), 30 * MS));
    let settled = EventKind::Settled { verdict: Verdict::Success, latency: Duration::ZERO };
    assert_eq!(seen.take()[..2], [EventKind::Attempt { number: 1, hedge: false }, settled]);
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_the_wait_with_nothing_sent() {
    let pipeline = Pipeline::builder().policy(Slow).build().unwrap();
    let report = pipeline.call(ok).deadline(10 * MS).report().await;
    assert_eq!((report.elapsed, report.attempts), (10 * MS, 0));
    assert_eq!(report.result.unwrap_err().kind(), ErrorKind::DeadlineExceeded);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_and_a_permit_taken_now_do_not_wait() {
    let pipeline = Pipeline::builder().policy(Slow).build().unwrap();
    assert!(pipeline.permit().now().is_ok());
    let dry = Pipeline::builder().dry_run(true).policy(Slow).build().unwrap();
    assert_eq!(dry.call(ok).report().await.elapsed, Duration::ZERO);
}
