//! Settings, and a server that accepts connections and never answers.

use std::net::TcpListener;

use resilix_redis::{Error, FleetRate, Redis};
use resilix_tokio::policy::PolicyMetrics;
use resilix_tokio::{Cache, ErrorKind, Pipeline, RateLimit, Source};
use tokio::time::Instant;

use super::*;

fn silent_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:hunter2@{}", listener.local_addr().unwrap());
    (listener, url)
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_costs_one_bounded_wait_and_then_the_local_limit_holds() {
    let (_listener, url) = silent_server();
    let (redis, seen) = (Redis::new(url, "test").unwrap(), Seen::default());
    let limit = redis.rate_limit("a", FleetRate::per_second(1000).timeout(40 * MS), RateLimit::per_second(3));
    let pipeline = Pipeline::builder().policy(limit.unwrap()).observer(seen.clone()).build().unwrap();

    let began = Instant::now();
    for _ in 0..3 {
        assert_eq!((pipeline.call(ok).await, began.elapsed(), seen.store_failed()), (Ok(1), 40 * MS, true));
    }
    assert_eq!(pipeline.call(ok).await.unwrap_err().kind(), ErrorKind::RateLimited);
    let mut metrics = Vec::new();
    pipeline.metrics(|each| metrics.push(each));
    assert!(metrics.contains(&PolicyMetrics::RateLimit { quota: Some("a"), available: 0, capacity: 3 }));
}

#[tokio::test(start_paused = true)]
async fn a_cache_on_a_silent_server_loads_and_stops_waiting_once_that_is_known() {
    let (_listener, url) = silent_server();
    let (redis, seen) = (Redis::new(url, "test").unwrap(), Seen::default());
    let cache = Cache::<u8, u32>::builder().store(redis.store("a")).build().unwrap();
    let pipeline = Pipeline::builder().observer(seen.clone()).build().unwrap();

    for wait in [100 * MS, Duration::ZERO] {
        let report = pipeline.call(ok).cached(&cache, 1).report().await;
        assert_eq!((report.result, report.source, report.elapsed), (Ok(1), Source::Fresh, wait));
        assert!(seen.store_failed());
        assert!(redis.connected().await.is_err());
    }
    assert!(cache.invalidate(&1).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn bad_settings_are_named() {
    let (_listener, url) = silent_server();
    for namespace in ["", "a:b", "a*", "{a}", &"n".repeat(65)] {
        assert!(Redis::new(&*url, namespace).unwrap_err().to_string().starts_with("namespace must be"));
    }
    assert!(matches!(Redis::new("not a URL", "test"), Err(Error::Redis(_))));

    let redis = Redis::new(url, "test").unwrap();
    let (rate, local) = (FleetRate::per_second(10), RateLimit::per_second(1));
    for (name, rate, local, expected) in [
        ("a", FleetRate::per_second(0), local, "fleet_rate.limit is 0, but must be from 1 to"),
        ("a", rate.burst(0), local, "fleet_rate.burst is 0"),
        ("a", FleetRate::per(1, Duration::ZERO), local, "fleet_rate.period is 0"),
        ("a", rate.timeout(Duration::MAX), local, "fleet_rate.timeout is over"),
        ("a", rate, RateLimit::per_second(0), "rate_limit.limit is 0"),
        (&"n".repeat(1024), rate, local, "the Redis key has 1046 bytes"),
    ] {
        let error = redis.rate_limit(name, rate, local).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(!format!("{redis:?} {:?}", redis.rate_limit("a", rate, local)).contains("hunter2"));
}

#[test]
fn making_it_outside_a_runtime_is_an_error_and_not_a_panic() {
    let (_listener, url) = silent_server();
    assert_eq!(Redis::new(url, "test").unwrap_err().to_string(), "Redis must be made inside a tokio runtime");
}

#[tokio::test(start_paused = true)]
async fn dropping_the_last_user_ends_the_background_tasks() {
    let (_listener, url) = silent_server();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let redis = Redis::new(url, "test").unwrap();
    let limit = redis.rate_limit("a", FleetRate::per_second(1), RateLimit::per_second(1));
    drop(redis);
    assert_eq!(tasks(), 2);
    drop(limit);
    tokio::time::sleep(MS).await;
    assert_eq!(tasks(), 0);
}
