//! A second attempt beside a slow one.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use resilix_tokio::policy::PolicyMetrics;
use resilix_tokio::{
    AdaptiveLimit, Attempt, Breaker, Budget, Bulkhead, ErrorKind, EventKind, Hedge, Observer, Outcome,
    Pipeline, Policy, Queue, RateLimit, Retry, Tokio, Verdict, pipeline,
};
use tokio::time::{Instant, sleep};

use crate::support::{Down, Log, after, builder, every, fail, gauges, hang, ms, secs, succeed};

fn at_50_ms() -> pipeline::Builder<Tokio> {
    builder().hedge(Hedge::after(ms(50)))
}

/// Each attempt's time in milliseconds, and whether it succeeds. The last stands for any later ones.
type Script = [(u64, bool)];

async fn act(script: &Script, attempt: Attempt) -> Result<u32, Down> {
    let (millis, succeeds) = script[(attempt.number() as usize).min(script.len()) - 1];
    sleep(ms(millis)).await;
    if succeeds { succeed(attempt).await } else { fail(attempt).await }
}

/// Gives the winning attempt's number, the attempts started and the time taken.
async fn race<P: Policy, O: Observer>(
    pipeline: &Pipeline<P, O>,
    script: &Script,
) -> (Result<u32, ErrorKind>, u32, Duration) {
    let report = pipeline.call(|attempt| act(script, attempt)).idempotent().hedge().report().await;
    (report.result.map_err(|error| error.kind()), report.attempts, report.elapsed)
}

fn delay(pipeline: &Pipeline) -> Option<Duration> {
    let mut measured = None;
    pipeline.metrics(|metrics| {
        if let PolicyMetrics::Hedge { delay } = metrics {
            measured = delay;
        }
    });
    measured
}

#[tokio::test(start_paused = true)]
async fn a_quick_call_is_not_hedged() {
    assert_eq!(race(&at_50_ms().build().unwrap(), &[(49, true)]).await, (Ok(1), 1, ms(49)));
}

#[tokio::test(start_paused = true)]
async fn the_first_success_wins_whichever_copy_it_is() {
    let pipeline = at_50_ms().build().unwrap();
    assert_eq!(race(&pipeline, &[(1000, true), (10, true)]).await, (Ok(2), 2, ms(60)));
    assert_eq!(race(&pipeline, &[(70, true), (1000, true)]).await, (Ok(1), 2, ms(70)));
}

#[tokio::test(start_paused = true)]
async fn it_fails_only_when_both_copies_have() {
    let pipeline = at_50_ms().build().unwrap();
    assert_eq!(race(&pipeline, &[(60, false), (40, true)]).await, (Ok(2), 2, ms(90)));
    assert_eq!(race(&pipeline, &[(200, true), (10, false)]).await, (Ok(1), 2, ms(200)));
    assert_eq!(race(&pipeline, &[(200, false), (10, false)]).await, (Err(ErrorKind::Failed), 2, ms(200)));
}

#[tokio::test(start_paused = true)]
async fn a_failure_before_the_delay_is_left_to_the_retry() {
    let script = [(10, false), (10, true)];
    assert_eq!(race(&at_50_ms().build().unwrap(), &script).await, (Err(ErrorKind::Failed), 1, ms(10)));
    let retrying = at_50_ms().retry(every(ms(100), Retry::attempts(2))).build().unwrap();
    assert_eq!(race(&retrying, &script).await, (Ok(2), 2, ms(120)));
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_hedged_too() {
    let pipeline = at_50_ms().retry(every(ms(100), Retry::attempts(3))).build().unwrap();
    assert_eq!(race(&pipeline, &[(10, false), (1000, true), (10, true)]).await, (Ok(3), 3, ms(170)));
}

#[tokio::test(start_paused = true)]
async fn the_loser_is_dropped_and_does_not_count_against_the_upstream() {
    let breaker = Breaker::new().consecutive_failures(1);
    let pipeline = at_50_ms().breaker(breaker).bulkhead(Bulkhead::new(8)).build().unwrap();
    let connection = Arc::new(());
    let attempt = |attempt| {
        let connection = connection.clone();
        async move { act(&[(1000, true), (10, true)], attempt).await.map(|_| Arc::strong_count(&connection)) }
    };
    assert_eq!(pipeline.call(attempt).idempotent().hedge().await, Ok(3));
    assert_eq!((Arc::strong_count(&connection), gauges(&pipeline).in_flight), (1, 0));
    assert_eq!(pipeline.call(succeed).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn the_winners_body_is_whole_and_keeps_its_permit_while_it_streams() {
    let pipeline = at_50_ms().bulkhead(Bulkhead::new(8)).build().unwrap();
    let respond = async |attempt| {
        let (sender, body) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            for _ in 0..1024 {
                after(ms(1), sender.send([0_u8; 1024])).await.ok()?
            }
            Some(())
        });
        act(&[(1000, true), (10, true)], attempt).await.map(|_| body)
    };
    let (mut body, permit) = pipeline.call(respond).idempotent().hedge().hold().await.unwrap();
    let mut length = 0;
    while let Some(chunk) = body.recv().await {
        length += chunk.len();
    }
    assert_eq!((length, gauges(&pipeline).in_flight), (1 << 20, 1));
    permit.settle(Verdict::Success);
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn an_empty_budget_skips_only_the_hedge() {
    let retry = Retry::attempts(1).budget(Budget::new().capacity(1).refill_every(secs(3600)));
    let log = Log::default();
    let pipeline = at_50_ms().retry(retry).observer(log.clone()).build().unwrap();
    let script = [(80, true), (10, true)];
    assert_eq!(race(&pipeline, &script).await, (Ok(2), 2, ms(60)));
    assert_eq!(race(&pipeline, &script).await, (Ok(1), 1, ms(80)));
    assert!(log.kinds().contains(&EventKind::BudgetEmpty));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_that_a_policy_refuses_neither_waits_nor_fails_the_call_nor_costs_the_budget() {
    for limited in [at_50_ms().bulkhead(Bulkhead::new(1)), at_50_ms().rate_limit(RateLimit::per_minute(1))] {
        let pipeline = limited.queue(Queue::new(8)).build().unwrap();
        assert_eq!(race(&pipeline, &[(80, true), (10, true)]).await, (Ok(1), 1, ms(80)));
        assert_eq!(gauges(&pipeline).budget, 100);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hedge_leaves_the_last_slots_to_first_attempts() {
    let pipeline = at_50_ms().bulkhead(Bulkhead::new(10)).build().unwrap();
    let _held: Vec<_> = (0..7).map(|_| pipeline.permit().now().unwrap()).collect();
    assert_eq!(race(&pipeline, &[(80, true), (10, true)]).await, (Ok(1), 1, ms(80)));
}

#[tokio::test(start_paused = true)]
async fn overload_stops_hedging_until_the_upstream_is_calm() {
    let (pipeline, slow) = (at_50_ms().build().unwrap(), [(80, true), (10, true)]);
    let overloaded = pipeline.call(fail).classify(|_| Verdict::Overload).idempotent().hedge().await;
    assert_eq!(overloaded.unwrap_err().verdict(), Verdict::Overload);
    for _ in 0..50 {
        assert_eq!(race(&pipeline, &slow).await, (Ok(1), 1, ms(80)));
    }
    assert_eq!(race(&pipeline, &slow).await, (Ok(2), 2, ms(60)));
}

#[tokio::test(start_paused = true)]
async fn overload_that_only_hedges_meet_stops_them_too() {
    let pipeline = at_50_ms().build().unwrap();
    let busy = |result: &Result<_, _>| if result.is_ok() { Verdict::Success } else { Verdict::Overload };
    let call = || pipeline.call(|attempt| act(&[(80, true), (1, false)], attempt)).classify(busy);
    assert_eq!(call().idempotent().hedge().report().await.attempts, 2);
    assert_eq!(call().idempotent().hedge().report().await.attempts, 1);
}

#[tokio::test(start_paused = true)]
async fn a_hint_given_to_either_copy_holds_for_the_retry() {
    let pipeline = at_50_ms().retry(every(ms(1), Retry::attempts(3))).build().unwrap();
    let classify = |result: &Result<_, _>| match result {
        Ok(_) => Verdict::Success.into(),
        Err(Down(2)) => Outcome::new(Verdict::Overload).retry_after(secs(2)),
        Err(_) => Verdict::Transient.into(),
    };
    let call = pipeline.call(|attempt| act(&[(100, false), (10, false), (1, true)], attempt));
    let report = call.classify(classify).idempotent().hedge().report().await;
    assert_eq!((report.result, report.elapsed), (Ok(3), ms(2101)));
}

#[tokio::test(start_paused = true)]
async fn the_delay_follows_the_measured_p95() {
    let (pipeline, hedges) = (builder().build().unwrap(), Cell::new(0));
    assert_eq!(race(&pipeline, &[(5000, true)]).await, (Ok(1), 1, secs(5)), "nothing is measured yet");
    for scale in [1, 4] {
        for call in 0..4000 {
            let (_, attempts, _) = race(&pipeline, &[(scale * (1 + call * 37 % 100), true)]).await;
            hedges.set(if call < 2000 { 0 } else { hedges.get() + attempts - 1 });
        }
        assert!(
            (ms(90 * scale)..ms(102 * scale)).contains(&delay(&pipeline).unwrap()),
            "{:?}",
            delay(&pipeline)
        );
        assert!((80..=120).contains(&hedges.get()), "{hedges:?} of 2,000 calls were hedged");
    }
}

#[tokio::test(start_paused = true)]
async fn at_most_once_takes_the_hedge_back() {
    let pipeline = at_50_ms().build().unwrap();
    let call = pipeline.call(|attempt| act(&[(80, true), (10, true)], attempt));
    assert_eq!(call.idempotent().hedge().at_most_once().await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn each_copy_has_its_own_attempt_limit_within_the_total() {
    let limited = |total| at_50_ms().attempt_timeout(ms(100)).timeout(total).build().unwrap();
    assert_eq!(race(&limited(secs(1)), &[(500, true), (90, true)]).await, (Ok(2), 2, ms(140)));
    assert_eq!(race(&limited(ms(120)), &[(500, true)]).await, (Err(ErrorKind::Timeout), 2, ms(120)));
}

#[tokio::test(start_paused = true)]
async fn a_hedge_ends_at_its_limit_when_that_comes_before_the_first_attempts() {
    let pipeline = at_50_ms().attempt_timeout(secs(10)).bulkhead(Bulkhead::new(8)).build().unwrap();
    let shorten = async {
        let mut settings = pipeline.settings();
        settings.attempt_timeout = Some(ms(20));
        pipeline.reconfigure(settings).unwrap();
        sleep(ms(70)).await;
        gauges(&pipeline).in_flight
    };
    let (raced, in_flight) =
        tokio::join!(race(&pipeline, &[(500, true), (100, true)]), after(ms(10), shorten));
    assert_eq!((raced, in_flight), ((Ok(1), 2, ms(500)), 1));
}

#[tokio::test(start_paused = true)]
async fn cancelling_or_dropping_a_hedged_call_frees_both_permits() {
    let (pipeline, start) = (at_50_ms().bulkhead(Bulkhead::new(8)).build().unwrap(), Instant::now());
    let call = || pipeline.call(hang).idempotent().hedge();
    let cancelled = call().cancel(sleep(ms(60))).await.unwrap_err();
    assert_eq!((cancelled.kind(), cancelled.attempts(), start.elapsed()), (ErrorKind::Cancelled, 2, ms(60)));
    assert!(tokio::time::timeout(ms(60), call()).await.is_err());
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_hedged_call_can_borrow_inside_a_spawned_task() {
    let pipeline = at_50_ms().build().unwrap();
    let task = tokio::spawn(async move {
        let script = vec![(80, true), (10, true)];
        pipeline.call(|attempt| act(&script, attempt)).idempotent().hedge().await
    });
    assert_eq!(task.await.unwrap(), Ok(2));
}

#[tokio::test(start_paused = true)]
async fn the_limiters_room_for_a_burst_is_not_for_hedges() {
    let pipeline =
        builder().hedge(Hedge::after(ms(50))).adaptive_limit(AdaptiveLimit::new()).build().unwrap();
    let slow = || pipeline.call(|attempt| after(ms(100), succeed(attempt))).idempotent().hedge().report();
    let burst: Vec<_> = (0..100).map(|_| pipeline.permit().now().unwrap()).collect();
    assert_eq!(slow().await.attempts, 1);
    drop(burst);
    assert_eq!(slow().await.attempts, 2);
}
