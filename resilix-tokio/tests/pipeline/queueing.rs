//! Waiting for a bulkhead or a rate limit.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use resilix_tokio::pipeline::Forced;
use resilix_tokio::{
    Breaker, Bulkhead, ErrorKind, Pipeline, Priority, Queue, RateLimit, Retry, Throttler, Verdict,
};
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;

use crate::support::*;

fn queued(slots: u32, queue: Queue) -> Pipeline {
    builder().bulkhead(Bulkhead::new(slots)).queue(queue).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn without_a_queue_a_limit_fails_at_once_and_says_when_to_come_back() {
    let pipeline =
        builder().bulkhead(Bulkhead::new(1)).rate_limit(RateLimit::per_second(10).burst(1)).build().unwrap();
    let held = pipeline.permit().now().unwrap();
    let full = pipeline.call(succeed).await.unwrap_err();
    assert_eq!(
        (full.kind(), full.code(), full.retry_after()),
        (ErrorKind::BulkheadFull, "bulkhead_full", None)
    );
    held.settle(Verdict::Success);
    let spent = pipeline.call(succeed).await.unwrap_err();
    assert_eq!(
        (spent.kind(), spent.retry_after(), spent.attempts()),
        (ErrorKind::RateLimited, Some(ms(100)), 0)
    );
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn waiters_go_by_priority_and_then_arrival() {
    use Priority::*;
    let (pipeline, order) = (queued(1, Queue::new(10)), &RefCell::new(Vec::new()));
    let calls = [Bulk, Bulk, Degraded, Critical, Bulk, Critical, BestEffort].into_iter().enumerate();
    let calls = calls.map(|(arrival, priority)| {
        let op = move |attempt| {
            order.borrow_mut().push(arrival);
            after(ms(10), succeed(attempt))
        };
        pipeline.call(op).priority(priority).into_future()
    });
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(*order.borrow(), [0, 3, 5, 2, 6, 1, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_cannot_take_a_slot_that_was_freed_for_a_waiter() {
    let pipeline = queued(1, Queue::new(10));
    let held = pipeline.permit().now().unwrap();
    let waiter = tokio::spawn(pipeline.clone().into_call(succeed).priority(Priority::Degraded).into_future());
    yield_now().await;
    drop(held);
    assert_eq!(
        pipeline.permit().priority(Priority::Degraded).now().unwrap_err().kind(),
        ErrorKind::QueueFull
    );
    drop(pipeline.permit().priority(Priority::Critical).now().unwrap());
    assert_eq!(waiter.await.unwrap(), Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_its_equals_and_evicts_the_last_of_those_below() {
    use Priority::*;
    let pipeline = queued(1, Queue::new(2));
    let call =
        |priority| pipeline.call(|attempt| after(ms(10), succeed(attempt))).priority(priority).into_future();
    let results = join_all([Critical, Bulk, Bulk, Bulk, Critical].map(call)).await;
    let kinds: Vec<_> =
        results.iter().map(|result| result.as_ref().err().map(|error| error.kind())).collect();
    assert_eq!(kinds, [None, None, Some(ErrorKind::QueueFull), Some(ErrorKind::QueueFull), None]);
}

#[tokio::test(start_paused = true)]
async fn waiters_that_time_out_leave_every_slot_free() {
    let pipeline = queued(4, Queue::new(10).timeout(secs(1)));
    let calls =
        (0..8).map(|_| pipeline.call(|attempt| after(secs(5), succeed(attempt))).report().into_future());
    for report in &join_all(calls).await[4..] {
        assert_eq!(
            (report.result.as_ref().unwrap_err().kind(), report.elapsed),
            (ErrorKind::QueueTimeout, secs(1))
        );
    }
    assert_eq!((gauges(&pipeline).in_flight, gauges(&pipeline).waiting), (0, 0));
    assert!([(); 4].map(|()| pipeline.permit().now()).iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_waiter_dropped_as_it_is_granted_passes_its_turn_on() {
    let pipeline = queued(1, Queue::new(10));
    let held = pipeline.permit().now().unwrap();
    let [first, second] = [(); 2].map(|()| tokio::spawn(pipeline.clone().into_call(succeed).into_future()));
    yield_now().await;
    drop(held);
    first.abort();
    assert_eq!(second.await.unwrap(), Ok(1));
}

#[tokio::test(start_paused = true)]
async fn waiters_are_polled_only_when_something_changes() {
    let (pipeline, polls) = (queued(1, Queue::new(10)), Cell::new(0));
    let held = pipeline.permit().now().unwrap();
    let mut waiter = std::pin::pin!(pipeline.call(succeed).into_future());
    let counted = std::future::poll_fn(|cx| {
        polls.set(polls.get() + 1);
        waiter.as_mut().poll(cx)
    });
    let (result, ()) = tokio::join!(biased; counted, after(secs(3_600), async { drop(held) }));
    assert!(result.is_ok() && polls.get() <= 3, "{} polls", polls.get());
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_tokens_in_turn_and_by_cost() {
    let pipeline =
        builder().rate_limit(RateLimit::per_second(10).burst(5)).queue(Queue::new(10)).build().unwrap();
    let reports =
        join_all([5, 1, 4, 1].map(|cost| pipeline.call(succeed).cost(cost).report().into_future())).await;
    assert!(reports.iter().map(|report| report.elapsed).eq([ms(0), ms(100), ms(500), ms(600)]));
    assert_eq!(pipeline.call(succeed).cost(6).await.unwrap_err().kind(), ErrorKind::CostTooHigh);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_a_token_that_cannot_end_in_time_fails_at_once() {
    let limited = || builder().rate_limit(RateLimit::per_minute(1));
    for builder in
        [limited().timeout(secs(5)).queue(Queue::new(9)), limited().queue(Queue::new(9).timeout(secs(5)))]
    {
        let pipeline = builder.build().unwrap();
        pipeline.call(succeed).await.unwrap();
        let report = pipeline.call(succeed).report().await;
        let error = report.result.unwrap_err();
        assert_eq!((error.kind(), report.elapsed), (ErrorKind::RateLimited, Duration::ZERO));
        assert!(error.retry_after() >= Some(secs(60)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_holds_no_permit_and_its_wait_is_not_latency() {
    let pipeline = builder()
        .retry(every(secs(5), Retry::attempts(2)))
        .breaker(Breaker::new().slow_after(ms(500)))
        .bulkhead(Bulkhead::new(4))
        .rate_limit(RateLimit::per_second(1).burst(1))
        .queue(Queue::new(4))
        .build()
        .unwrap();
    let look = after(ms(500), async { gauges(&pipeline) });
    let (_, queued, seen) = tokio::join!(biased; pipeline.call(fail), pipeline.call(succeed).report(), look);
    assert_eq!((seen.in_flight, seen.waiting, queued.elapsed), (0, 1, secs(1)));
    pipeline.metrics(|metrics| {
        if let resilix_tokio::policy::PolicyMetrics::Breaker { calls, slow, .. } = metrics {
            assert_eq!((calls, slow), (3, 0));
        }
    });
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_refuses_before_the_queue_and_again_after_it() {
    let pipeline =
        builder().breaker(Breaker::new()).bulkhead(Bulkhead::new(1)).queue(Queue::new(4)).build().unwrap();
    let _held = pipeline.permit().now().unwrap();
    let waiter = tokio::spawn(pipeline.clone().into_call(succeed).into_future());
    yield_now().await;
    pipeline.force_breaker(Some(Forced::Open)).unwrap();
    assert_eq!(pipeline.call(succeed).await.unwrap_err().kind(), ErrorKind::CircuitOpen);
    assert_eq!(waiter.await.unwrap().unwrap_err().kind(), ErrorKind::CircuitOpen);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_meets_the_throttler_once_however_often_it_is_woken() {
    let pipeline = builder()
        .throttler(Throttler::new())
        .bulkhead(Bulkhead::new(2))
        .queue(Queue::new(1))
        .build()
        .unwrap();
    let held = pipeline.permit().now().unwrap();
    for _ in 0..100 {
        let _ = pipeline.call(fail).await;
    }
    let also_held = std::iter::repeat_with(|| pipeline.permit().now()).find_map(Result::ok).unwrap();
    let waiter = loop {
        let waiter = tokio::spawn(pipeline.clone().into_call(succeed).into_future());
        yield_now().await;
        if gauges(&pipeline).waiting == 1 {
            break waiter;
        }
    };
    for _ in 0..50 {
        pipeline.call(succeed).await.unwrap_err();
        yield_now().await;
    }
    drop((held, also_held));
    assert_eq!(waiter.await.unwrap(), Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_release_in_another_pipeline_frees_a_waiter_on_a_shared_bulkhead() {
    let bulkhead = Arc::new(Bulkhead::new(1).build().unwrap());
    let [one, other] =
        [(); 2].map(|()| builder().policy(bulkhead.clone()).queue(Queue::new(1)).build().unwrap());
    let held = one.permit().now().unwrap();
    // In a task of its own, which nothing else would wake.
    let waiter = tokio::spawn(async move { other.call(succeed).deadline(secs(9)).report().await });
    sleep(secs(1)).await;
    held.settle(Verdict::Success);
    let waited = waiter.await.unwrap();
    assert!(waited.result.is_ok() && (secs(1)..ms(1_010)).contains(&waited.elapsed));
}

#[tokio::test(start_paused = true)]
async fn a_permit_waits_its_turn_and_reports_time_to_first_byte() {
    let log = Log::default();
    let pipeline = builder().timeout(secs(9)).bulkhead(Bulkhead::new(1)).queue(Queue::new(1));
    let pipeline = pipeline.observer(log.clone()).build().unwrap();
    let mut streaming = pipeline.permit().await.unwrap();
    let body = async {
        sleep(ms(10)).await;
        streaming.first_byte();
        sleep(secs(5)).await;
        streaming.settle(Verdict::Success);
    };
    let (next, ()) = tokio::join!(pipeline.permit(), body);
    assert_eq!(next.unwrap().remaining(), Some(ms(3_990)));
    assert!(
        log.kinds()
            .contains(&resilix_tokio::EventKind::Settled { verdict: Verdict::Success, latency: ms(10) })
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn threads_never_exceed_the_bulkhead_or_lose_a_wake_up() {
    let pipeline = queued(3, Queue::new(64));
    let running = Arc::new(AtomicU32::new(0));
    let mut tasks = JoinSet::new();
    for _ in 0..32 {
        let (pipeline, running) = (pipeline.clone(), running.clone());
        tasks.spawn(async move {
            let op = async |_| {
                let others = running.fetch_add(1, Ordering::SeqCst);
                yield_now().await;
                running.fetch_sub(1, Ordering::SeqCst);
                Ok::<_, Down>(others)
            };
            for _ in 0..300 {
                assert!(pipeline.call(&op).await.unwrap() < 3);
            }
        });
    }
    tasks.join_all().await;
    assert_eq!((gauges(&pipeline).in_flight, gauges(&pipeline).waiting), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_waiter_times_out_on_time_behind_a_later_one_of_higher_priority() {
    let pipeline = queued(1, Queue::new(2).timeout(ms(100)));
    let _held = pipeline.permit().now().unwrap();
    let bulk = pipeline.call(succeed).priority(Priority::Bulk).report();
    let (bulk, _) = tokio::join!(bulk, after(ms(50), pipeline.call(succeed).into_future()));
    assert_eq!((bulk.result.unwrap_err().kind(), bulk.elapsed), (ErrorKind::QueueTimeout, ms(100)));
}

#[tokio::test(start_paused = true)]
async fn a_heavy_tenant_waits_behind_its_own_priority_and_ahead_of_the_next() {
    use Priority::*;
    let (pipeline, order) = (queued(1, Queue::new(10)), &RefCell::new(Vec::new()));
    for tenant in ["light"].into_iter().chain(["heavy"; 100]) {
        pipeline.call(succeed).tenant(tenant).await.unwrap();
    }
    let arrivals = [
        ("first", Critical),
        ("light", BestEffort),
        ("heavy", Degraded),
        ("light", Degraded),
        ("heavy", Critical),
    ];
    let calls = arrivals.into_iter().enumerate().map(|(arrival, (tenant, priority))| {
        let op = move |attempt| {
            order.borrow_mut().push(arrival);
            after(ms(10), succeed(attempt))
        };
        pipeline.call(op).tenant(tenant).priority(priority).into_future()
    });
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(*order.borrow(), [0, 4, 3, 2, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_held_call_keeps_the_permit_of_its_answer_and_of_nothing_else() {
    let pipeline = builder().bulkhead(Bulkhead::new(1)).retry(Retry::attempts(2)).build().unwrap();
    let refused = pipeline.call(fail).classify(|_| Verdict::Answered).hold().await;
    assert_eq!((refused.unwrap_err().kind(), gauges(&pipeline).in_flight), (ErrorKind::Failed, 0));

    let second =
        |result: &Result<u32, Down>| if *result == Ok(2) { Verdict::Success } else { Verdict::Transient };
    let (attempt, _permit) = pipeline.call(succeed).classify(second).hold().await.unwrap();
    assert_eq!((attempt, gauges(&pipeline).in_flight), (2, 1));
}
