//! The clauses on a pipeline that runs on the runtime: one for each way in which a call waits.

use std::future::{pending, poll_fn, ready};
use std::task::Poll;
use std::time::Duration;

use futures_util::future::join;
use resilix_core::pipeline::{Builder, SharedPipeline};
use resilix_core::time::Runtime;
use resilix_core::{
    Attempt, Backoff, Breaker, Bulkhead, Error, ErrorKind, Hedge, Jitter, Queue, RateLimit, Retry,
};

use super::{AGES, Checked, Contract, STEP, same};

type Answer = Result<u32, &'static str>;

fn pipeline<R: Runtime + Clone>(
    on: &Contract<R>,
    configure: impl FnOnce(Builder<R>) -> Builder<R>,
) -> SharedPipeline<R> {
    configure(Builder::new(on.runtime.clone())).build().expect("the contract's settings are valid")
}

fn retry_after(delay: Duration) -> Retry {
    Retry::attempts(2).backoff(Backoff::exponential(delay).cap(delay).jitter(Jitter::None))
}

fn kind(result: Result<u32, Error<&str>>) -> Result<u32, ErrorKind> {
    result.map_err(|error| error.kind())
}

fn hang(_: Attempt) -> impl Future<Output = Answer> {
    pending()
}

fn fail(_: Attempt) -> impl Future<Output = Answer> {
    ready(Err("reset"))
}

fn answer(attempt: Attempt) -> impl Future<Output = Answer> {
    ready(Ok(attempt.number()))
}

async fn hang_once(attempt: Attempt) -> Answer {
    if attempt.number() == 1 { hang(attempt).await } else { answer(attempt).await }
}

pub async fn a_slow_answer_within_the_limit_is_returned<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, start) = (pipeline(on, |new| new.timeout(AGES)), on.runtime.now());
    let slow = async |attempt| {
        on.sleep(STEP).await;
        answer(attempt).await
    };
    same(kind(pipeline.call(&slow).await), Ok(1))?;
    on.is_now(start + STEP, 1)
}

pub async fn the_total_limit_ends_a_call_that_hangs<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, start) = (pipeline(on, |new| new.timeout(2 * STEP)), on.runtime.now());
    same(kind(pipeline.call(hang).await), Err(ErrorKind::Timeout))?;
    on.is_now(start + 2 * STEP, 1)
}

pub async fn the_total_limit_ends_a_call_that_keeps_waking<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, start) = (pipeline(on, |new| new.timeout(2 * STEP)), on.runtime.now());
    let restless = async |_| -> Answer {
        loop {
            on.sleep(STEP / 5).await;
            let mut yielded = false;
            poll_fn(|cx| {
                cx.waker().wake_by_ref();
                if std::mem::replace(&mut yielded, true) { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
    };
    same(kind(pipeline.call(&restless).await), Err(ErrorKind::Timeout))?;
    on.is_now(start + 2 * STEP, 1)
}

pub async fn the_callers_deadline_shortens_the_limit<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, deadline) = (pipeline(on, |new| new.timeout(AGES)), on.runtime.now() + STEP);
    same(kind(pipeline.call(hang).deadline(deadline).await), Err(ErrorKind::DeadlineExceeded))?;
    on.is_now(deadline, 1)
}

pub async fn an_attempt_that_times_out_is_retried_after_its_backoff<R: Runtime + Clone>(
    on: &Contract<R>,
) -> Checked {
    let pipeline = pipeline(on, |new| new.attempt_timeout(STEP).retry(retry_after(2 * STEP)));
    let start = on.runtime.now();
    same(kind(pipeline.call(hang_once).await), Ok(2))?;
    on.is_now(start + 3 * STEP, 2)
}

pub async fn cancellation_ends_a_backoff<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, start) = (pipeline(on, |new| new.retry(retry_after(AGES))), on.runtime.now());
    same(kind(pipeline.call(fail).cancel(on.sleep(STEP)).await), Err(ErrorKind::Cancelled))?;
    on.is_now(start + STEP, 1)
}

pub async fn a_dropped_call_gives_its_slot_to_the_queue<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let pipeline = pipeline(on, |new| new.bulkhead(Bulkhead::new(1)).queue(Queue::new(1)));
    let start = on.runtime.now();
    let holder = on.poll_for(STEP, pipeline.call(hang).into_future());
    let (held, queued) = join(holder, pipeline.call(answer).into_future()).await;
    same((held.map(kind), kind(queued)), (None, Ok(1)))?;
    on.is_now(start + STEP, 1)
}

pub async fn a_queued_call_waits_for_its_rate_token<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let pipeline =
        pipeline(on, |new| new.rate_limit(RateLimit::per_second(100).burst(1)).queue(Queue::new(1)));
    let start = on.runtime.now();
    for _ in 0..3 {
        same(kind(pipeline.call(answer).await), Ok(1))?;
    }
    on.is_now(start + Duration::from_millis(20), 2)
}

pub async fn an_open_breaker_probes_after_its_period<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let breaker = Breaker::new().consecutive_failures(1).open_for(2 * STEP);
    let retry = Retry::forever().backoff(Backoff::none().jitter(Jitter::None));
    let (pipeline, start) = (pipeline(on, |new| new.breaker(breaker).retry(retry)), on.runtime.now());
    same(kind(pipeline.call(fail).at_most_once().await), Err(ErrorKind::Failed))?;
    same(kind(pipeline.call(answer).await), Ok(1))?;
    on.is_now(start + 2 * STEP, 1)
}

pub async fn a_hedge_outruns_a_stalled_attempt<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (pipeline, start) = (pipeline(on, |new| new.hedge(Hedge::after(STEP))), on.runtime.now());
    same(kind(pipeline.call(hang_once).idempotent().hedge().await), Ok(2))?;
    on.is_now(start + STEP, 1)
}
