//! Calls from threads that have no async runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use resilix_tokio::pipeline::{Builder, SharedPipeline};
use resilix_tokio::policy::Status;
use resilix_tokio::time::{Clock, Instant, ManualClock};
use resilix_tokio::{Backoff, Bulkhead, ErrorKind, Jitter, Pipeline, Queue, RateLimit, Retry, Verdict};
use tokio_util::sync::CancellationToken;

use super::{MINUTE, SECOND, attempt, touchy};

type Manual = Arc<ManualClock>;

fn on_manual_clock(add: impl FnOnce(Builder<Manual>) -> Builder<Manual>) -> (SharedPipeline<Manual>, Manual) {
    let clock = Manual::default();
    (add(Builder::new(clock.clone())).build().unwrap(), clock)
}

/// Runs `work` on a thread, and moves the clock to each deadline that it waits for. Returns the
/// clock's last reading too.
fn skipping_waits<T: Send>(clock: &ManualClock, work: impl FnOnce() -> T + Send) -> (T, Duration) {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !worker.is_finished() {
            clock.next_deadline().map_or_else(thread::yield_now, |deadline| clock.set(deadline));
        }
        (worker.join().unwrap(), clock.now() - Instant::ZERO)
    })
}

fn hourly(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(Backoff::constant(60 * MINUTE).cap(60 * MINUTE).jitter(Jitter::None))
}

#[test]
fn it_retries_after_each_backoff_with_borrowed_state() {
    let (pipeline, clock) = on_manual_clock(|builder| builder.retry(hourly(3)));
    let mut sent_at = Vec::new();
    let (result, _) = skipping_waits(&clock, || {
        let send = |attempt: resilix_tokio::Attempt| {
            sent_at.push(clock.now() - Instant::ZERO);
            if attempt.number() < 3 { Err("reset") } else { Ok("sent") }
        };
        pipeline.call_blocking(send).wait()
    });
    assert_eq!((result.unwrap(), sent_at), ("sent", vec![Duration::ZERO, 60 * MINUTE, 120 * MINUTE]));
}

#[test]
fn it_waits_for_a_token() {
    let (pipeline, clock) =
        on_manual_clock(|builder| builder.rate_limit(RateLimit::per_minute(1)).queue(Queue::new(1)));
    let calls = || (0..3).all(|_| pipeline.call_blocking(|_| Ok::<_, ()>(())).wait().is_ok());
    assert_eq!(skipping_waits(&clock, calls), (true, 2 * MINUTE));
}

#[test]
fn the_time_limit_ends_a_wait_in_the_queue() {
    let (pipeline, clock) =
        on_manual_clock(|builder| builder.timeout(MINUTE).bulkhead(Bulkhead::new(1)).queue(Queue::new(1)));
    let _held = pipeline.permit().wait().unwrap();
    let call = || pipeline.call_blocking(|_| Ok::<_, ()>(())).wait().unwrap_err().kind();
    assert_eq!(skipping_waits(&clock, call), (ErrorKind::Timeout, MINUTE));
}

#[test]
fn a_late_result_is_used_and_a_late_failure_is_not_retried() {
    let retry = Retry::attempts(3).backoff(Backoff::none());
    let (pipeline, clock) =
        on_manual_clock(|builder| builder.timeout(MINUTE).attempt_timeout(SECOND).retry(retry));
    let overrun = |result: Result<u32, &'static str>| {
        let slow = |attempt: resilix_tokio::Attempt| {
            assert_eq!(attempt.remaining(), Some(SECOND));
            clock.advance(2 * MINUTE);
            result
        };
        pipeline.call_blocking(slow).wait()
    };
    assert_eq!(overrun(Ok(7)).unwrap(), 7);
    let error = overrun(Err("reset")).unwrap_err();
    assert_eq!((error.attempts(), error.last_error()), (1, Some(&"reset")));
}

#[test]
fn cancelling_from_another_thread_ends_a_backoff() {
    let (pipeline, clock) = on_manual_clock(|builder| builder.retry(hourly(2)));
    let token = CancellationToken::new();
    thread::scope(|scope| {
        let call = scope
            .spawn(|| pipeline.call_blocking(|_| Err::<(), _>("reset")).cancel(token.cancelled()).wait());
        while clock.next_deadline().is_none() {
            thread::yield_now();
        }
        token.cancel();
        let error = call.join().unwrap().unwrap_err();
        assert_eq!((error.kind(), error.attempts()), (ErrorKind::Cancelled, 1));
    });
}

#[test]
fn a_drain_gives_up_at_its_limit() {
    let (pipeline, clock) = on_manual_clock(|builder| builder);
    let permit = pipeline.permit().wait().unwrap();
    let limit = Duration::from_millis(22);
    assert_eq!(skipping_waits(&clock, || pipeline.drain_blocking(limit)), (false, limit));
    drop(permit);
    assert!(pipeline.drain_blocking(limit));
}

#[test]
fn the_tokio_pipeline_waits_with_no_runtime() {
    let backoff = Backoff::constant(Duration::from_micros(100));
    let pipeline =
        Pipeline::builder().timeout(MINUTE).retry(Retry::attempts(3).backoff(backoff)).build().unwrap();
    let error = pipeline.call_blocking(|_| Err::<(), _>("reset")).wait().unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Exhausted, 3));
}

#[test]
fn threads_and_tasks_share_one_bulkhead_and_one_queue() {
    let pipeline =
        Pipeline::builder().timeout(MINUTE).bulkhead(Bulkhead::new(1)).queue(Queue::new(4)).build().unwrap();
    let inside = AtomicU32::new(0);
    let count_others = || {
        let others = inside.fetch_add(1, Ordering::SeqCst);
        thread::yield_now();
        inside.fetch_sub(1, Ordering::SeqCst);
        Ok::<_, ()>(others)
    };
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                (0..100).for_each(|_| assert_eq!(pipeline.call_blocking(|_| count_others()).wait(), Ok(0)))
            });
        }
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            for _ in 0..100 {
                assert_eq!(pipeline.call(|_| async { count_others() }).await, Ok(0));
            }
        });
    });
}

#[test]
fn a_panic_frees_the_slot_and_does_not_count_against_the_breaker() {
    let pipeline = touchy().bulkhead(Bulkhead::new(1)).build().unwrap();
    let call = || pipeline.call_blocking(|_| -> Result<(), ()> { panic!("in the operation") }).wait();
    assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
    assert_eq!((pipeline.status(), attempt(&pipeline, Verdict::Success)), (Status::Ready, Ok(())));
}

#[test]
fn a_refused_call_gets_its_fallback() {
    let pipeline = touchy().build().unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    let call =
        pipeline.call_blocking(|_| Ok::<_, ()>("fresh")).fallback(async |error| Ok(error.kind().code()));
    assert_eq!(call.wait(), Ok("circuit_open"));
}
