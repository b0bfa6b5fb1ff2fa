use futures_util::future::join_all;
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Backoff, Breaker, ErrorKind, Queue, Retry, Verdict};
use tokio::time::Instant;

use super::*;

/// Ten tokens, and one more each hour.
const TEN: FleetRate = FleetRate::per(1, Duration::from_secs(3600)).burst(10);

async fn limited(namespace: &str, rate: FleetRate) -> Pipeline<FleetLimit> {
    let limit = fleet_limit(&connect(&url(), namespace).await, rate);
    let retry = Retry::attempts(3).backoff(Backoff::none());
    Pipeline::builder()
        .retry(retry)
        .breaker(Breaker::new().consecutive_failures(3))
        .policy(limit)
        .build()
        .unwrap()
}

async fn has_tokens(namespace: &str, tokens: f64) {
    let read = ["HGET", &format!(r#"resilix:{namespace}:rate:["api"]"#), "tokens"];
    eventually("the bucket has them", async || {
        command::<Option<f64>>(&url(), &read).map(f64::floor) == Some(tokens)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn concurrent_calls_get_exactly_the_burst_and_refusals_teach_the_breaker_nothing() {
    let pipelines = [limited("exact", TEN).await, limited("exact", TEN).await];
    let calls = (0..100).map(|n| tokio::spawn(pipelines[n % 2].clone().into_call(ok).into_future()));
    let refusals: Vec<_> = join_all(calls).await.into_iter().filter_map(|call| call.unwrap().err()).collect();
    assert_eq!(refusals.len(), 90);
    for refusal in refusals {
        assert_eq!((refusal.kind(), refusal.verdict()), (ErrorKind::RateLimited, Verdict::Rejected));
        assert!((3590..=3600).contains(&refusal.retry_after().unwrap().as_secs()), "{refusal}");
    }
    assert_eq!(pipelines[0].breaker_state(), Some(BreakerState::Closed));
    assert_eq!(limited("exact2", TEN).await.call(ok).await, Ok(1), "another namespace has its own bucket");
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn each_retry_pays_and_an_open_breaker_spends_nothing() {
    let pipeline = limited("retries", TEN).await;
    for kind in [ErrorKind::Exhausted, ErrorKind::CircuitOpen, ErrorKind::CircuitOpen] {
        assert_eq!(pipeline.call(async |_| Err::<(), _>(())).await.unwrap_err().kind(), kind);
    }
    has_tokens("retries", 7.0).await;
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_true_cost_reaches_the_fleet_as_a_refund_or_a_debt() {
    let pipeline = limited("costs", TEN).await;
    assert_eq!(pipeline.call(ok).cost(11).await.unwrap_err().kind(), ErrorKind::CostTooHigh);
    pipeline.call(ok).cost(8).true_cost(|_| Some(3)).await.unwrap();
    has_tokens("costs", 7.0).await;
    pipeline.call(ok).true_cost(|_| Some(9)).await.unwrap();
    has_tokens("costs", -2.0).await;
    let wait = limited("costs", TEN).await.call(ok).await.unwrap_err().retry_after().unwrap();
    assert_eq!(wait.as_secs().div_ceil(3600), 3);
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_call_dropped_while_it_waits_spends_nothing() {
    let pipeline = limited("dropped", TEN).await;
    assert!(futures_util::FutureExt::now_or_never(pipeline.call(ok).cost(4).into_future()).is_none());
    has_tokens("dropped", 10.0).await;
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_permit_taken_now_is_charged_afterwards() {
    let pipeline = limited("credit", TEN).await;
    drop(pipeline.permit().cost(4).now().unwrap());
    has_tokens("credit", 6.0).await;
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn with_a_queue_calls_wait_for_their_tokens() {
    let limit = fleet_limit(&connect(&url(), "queue").await, FleetRate::per_second(500).burst(10));
    let pipeline = Pipeline::builder().queue(Queue::new(200).timeout(PATIENT)).policy(limit).build().unwrap();
    let began = Instant::now();
    assert_eq!(join_all((0..110).map(|_| pipeline.call(ok).into_future())).await, vec![Ok(1); 110]);
    assert!(began.elapsed() >= 200 * MS, "{:?}", began.elapsed());
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_server_clock_that_stepped_back_gives_no_credit() {
    let pipeline = limited("clock", TEN).await;
    command::<()>(&url(), &["HSET", r#"resilix:clock:rate:["api"]"#, "tokens", "1", "at_us", "9e15"]);
    assert_eq!([pipeline.call(ok).await.is_ok(), pipeline.call(ok).await.is_ok()], [true, false]);
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn the_extreme_rates_work() {
    let fastest = FleetRate::per(u32::MAX, MS).burst(u32::MAX);
    let slowest = FleetRate::per(1, resilix_tokio::time::MAX_DURATION).burst(u32::MAX);
    for (namespace, rate) in [("fastest", fastest), ("slowest", slowest)] {
        // The local limit would refuse this cost.
        assert_eq!(limited(namespace, rate).await.call(ok).cost(u32::MAX).await, Ok(1), "{namespace}");
    }
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_blocking_call_needs_no_runtime_on_its_thread() {
    let pipeline = limited("blocking", TEN).await;
    let store = connect(&url(), "blocking").await.store("prices");
    let cache =
        resilix_tokio::Cache::<u8, u32>::builder().store(store).store_timeout(PATIENT).build().unwrap();
    let thread = std::thread::spawn(move || {
        [1, 2].map(|value| pipeline.call_blocking(|_| Ok::<_, Infallible>(value)).cached(&cache, 1).wait())
    });
    eventually("the calls end", async || thread.is_finished()).await;
    assert_eq!(thread.join().unwrap(), [Ok(1), Ok(1)]);
    has_tokens("blocking", 9.0).await;
}
