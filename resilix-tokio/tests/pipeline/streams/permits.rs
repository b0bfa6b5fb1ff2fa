//! Permits in the caller's hands.

use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, Bulkhead, ErrorKind, Queue, RateLimit, Retry, Verdict};
use tokio::time::{Instant, sleep};

use super::settled;
use crate::support::{Down, Log, after, builder, every, fail, gauges, ms, secs, succeed};

#[tokio::test(start_paused = true)]
async fn a_permit_is_held_while_the_body_streams_and_its_latency_is_to_the_headers() {
    let log = Log::default();
    let settings = builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(1));
    let pipeline = settings.timeout(secs(8)).attempt_timeout(secs(1)).observer(log.clone()).build().unwrap();
    let start = Instant::now();
    let (_, permit) =
        pipeline.clone().into_call(|attempt| after(ms(10), succeed(attempt))).hold().await.unwrap();
    assert_eq!(permit.remaining(), Some(ms(7_990)));
    tokio::spawn(after(secs(5), async { permit.settle(Verdict::Transient) }));
    pipeline.call(succeed).await.unwrap();
    assert_eq!(start.elapsed(), ms(5_010));
    assert_eq!(settled(&log), [(Verdict::Transient, ms(10)), (Verdict::Success, ms(0))]);
}

#[tokio::test(start_paused = true)]
async fn only_the_attempt_that_answers_is_held_and_a_drain_waits_for_it() {
    let pipeline =
        builder().bulkhead(Bulkhead::new(1)).retry(every(ms(1), Retry::attempts(2))).build().unwrap();
    assert_eq!(pipeline.call(fail).hold().await.unwrap_err().kind(), ErrorKind::Exhausted);
    let (_, stand_in) = pipeline.call(fail).fallback(async |_| Ok(0)).hold().await.unwrap();
    assert_eq!(gauges(&pipeline).in_flight, 0);
    stand_in.settle(Verdict::Success);

    let second = async |attempt: resilix_tokio::Attempt| (attempt.number() == 2).then_some(()).ok_or(Down(1));
    let ((), permit) = pipeline.call(second).hold().await.unwrap();
    assert!(!pipeline.drain(secs(1)).await);
    drop(permit);
    assert!(pipeline.drain(ms(0)).await);
}

#[tokio::test(start_paused = true)]
async fn a_held_call_keeps_the_cost_that_its_meter_read_unless_the_permit_says_otherwise() {
    let pipeline = builder().rate_limit(RateLimit::per_minute(100)).build().unwrap();
    let hold = || pipeline.call(succeed).cost(40).true_cost(|_| Some(10)).hold();
    hold().await.unwrap().1.settle(Verdict::Success);
    assert_eq!(gauges(&pipeline).tokens, 90);
    let (_, mut permit) = hold().await.unwrap();
    permit.true_cost(60);
    assert_eq!(permit.true_cost_of("tokens", 1).unwrap_err().kind(), ErrorKind::UnknownQuota);
    drop(permit);
    assert_eq!(gauges(&pipeline).tokens, 30);
}

#[tokio::test(start_paused = true)]
async fn a_manual_permit_times_its_first_byte_and_a_rejected_one_gives_its_token_back() {
    let log = Log::default();
    let settings = builder().attempt_timeout(secs(1)).rate_limit(RateLimit::per_minute(1));
    let pipeline = settings.observer(log.clone()).build().unwrap();
    pipeline.permit().now().unwrap().settle(Verdict::Rejected);
    let mut permit = pipeline.permit().await.unwrap();
    sleep(ms(30)).await;
    assert_eq!(permit.remaining(), Some(ms(970)));
    permit.first_byte();
    sleep(secs(5)).await;
    permit.first_byte();
    assert_eq!(permit.remaining(), None);
    permit.settle(Verdict::Success);
    assert_eq!(settled(&log).last(), Some(&(Verdict::Success, ms(30))));
    assert_eq!(pipeline.permit().now().unwrap_err().kind(), ErrorKind::RateLimited);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_permit_frees_the_probe_slot_and_decides_nothing() {
    let breaker = Breaker::new().consecutive_failures(1).successes_to_close(1).open_for(secs(1));
    let pipeline = builder().breaker(breaker).build().unwrap();
    pipeline.permit().now().unwrap().settle(Verdict::Transient);
    sleep(secs(1)).await;
    drop(pipeline.call(succeed).hold().await.unwrap());
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::HalfOpen));
    pipeline.permit().now().unwrap().settle(Verdict::Success);
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_held_call_whose_answer_is_an_error_settles_as_answered() {
    let log = Log::default();
    let pipeline = builder().observer(log.clone()).build().unwrap();
    pipeline.call(crate::support::fail).classify(|_| Verdict::Answered).hold().await.unwrap_err();
    assert_eq!(settled(&log), [(Verdict::Answered, ms(0))]);
}
