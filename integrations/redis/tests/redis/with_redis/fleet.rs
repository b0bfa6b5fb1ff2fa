//! Four real processes on one server.

use std::cell::Cell;

use futures_util::future::join_all;
use resilix_tokio::{Cache, ErrorKind, Queue, Source};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::processes::{Fleet, Member};
use super::server::Server;
use super::*;

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn four_processes_admit_within_one_percent_of_a_shared_1000_a_second() {
    // The first second spends the burst.
    const MEASURED: std::ops::Range<u64> = 1..11;

    let Some(member) = Member::current() else {
        let counts: Vec<u32> = Fleet::start(&url()).await.reports();
        let total: u32 = counts.iter().sum();
        println!("{total} admitted in 10 s: {counts:?}");
        assert!((9_900..=10_100).contains(&total), "{total}");
        assert!(counts.iter().all(|&count| count > 500), "a process was starved: {counts:?}");
        return;
    };
    let limit = fleet_limit(&connect(&url(), "rate").await, FleetRate::per_second(1000));
    let builder = Pipeline::builder().policy(limit);
    let pipeline = if member.number < 2 { builder.queue(Queue::new(16)) } else { builder }.build().unwrap();
    let (start, admitted) = (member.start().await, Cell::new(0));
    let second = || start.elapsed().as_secs();
    join_all((0..8).map(async |_| {
        while second() < MEASURED.end {
            match pipeline.call(ok).await {
                Ok(_) => admitted.update(|count| count + u32::from(MEASURED.contains(&second()))),
                Err(error) => {
                    assert!(
                        matches!(error.kind(), ErrorKind::RateLimited | ErrorKind::QueueTimeout),
                        "{error}"
                    );
                    sleep(error.retry_after().unwrap_or(MS)).await;
                }
            }
        }
    }))
    .await;
    member.report(&admitted.get());
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_cold_key_makes_one_load_among_four_processes() {
    let Some(member) = Member::current() else {
        let (loads, values): (Vec<u32>, Vec<Vec<usize>>) =
            Fleet::start(&url()).await.reports::<(u32, Vec<usize>)>().into_iter().unzip();
        println!("100 calls made these loads: {loads:?}");
        assert_eq!(loads.iter().sum::<u32>(), 1);
        assert_eq!(values.concat(), [loads.iter().position(|&loads| loads == 1).unwrap(); 100]);
        return;
    };
    let store = connect(&url(), "cold").await.store("prices");
    let cache = Cache::<u8, usize>::builder().store(store).store_timeout(PATIENT).build().unwrap();
    let (pipeline, loads) = (Pipeline::standard(), Cell::new(0));
    let load = async |_| {
        loads.update(|loads| loads + 1);
        sleep(500 * MS).await;
        Ok::<_, Infallible>(member.number)
    };
    member.start().await;
    let values = join_all((0..25).map(async |_| pipeline.call(load).cached(&cache, 1).await.unwrap())).await;
    member.report(&(loads.get(), values));
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Second {
    calls: u32,
    errors: u32,
    hits: u32,
    without_redis: u32,
    slowest: Duration,
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn stopping_and_starting_redis_mid_run_fails_no_call() {
    let Some(member) = Member::current() else {
        let server = Server::start();
        let (port, mut fleet) = (server.port, Fleet::start(&server.url()).await);
        sleep(1500 * MS).await;
        drop(server);
        sleep(2000 * MS).await;
        let _server = Server::start_on(port);
        for seconds in fleet.reports::<[Second; 7]>() {
            let slowest = seconds.iter().map(|second| second.slowest).max().unwrap();
            let counts = seconds.each_ref().map(|second| (second.calls, second.without_redis));
            println!("slowest {slowest:.0?}; calls, and those without Redis, in each second: {counts:?}");
            assert!(seconds.iter().all(|second| second.calls > 0 && second.errors == 0), "{seconds:#?}");
            let [before, _, down, .., after] = &seconds;
            assert!(before.hits > 0 && down.without_redis == down.calls, "{seconds:#?}");
            assert!(after.hits > 0 && after.without_redis == 0, "{seconds:#?}");
        }
        return;
    };
    let (redis, seen) = (connect(&url(), "restart").await, Seen::default());
    let limit =
        redis.rate_limit("api", FleetRate::per_second(1000).timeout(PATIENT), RateLimit::per_second(250));
    let pipeline = Pipeline::standard().settings();
    let pipeline =
        Pipeline::builder().settings(pipeline).policy(limit.unwrap()).observer(seen.clone()).build().unwrap();
    let cache =
        Cache::<u32, u32>::builder().ttl(200 * MS).store(redis.store("prices")).store_timeout(PATIENT);
    let (cache, mut seconds) = (cache.build().unwrap(), <[Second; 7]>::default());

    let start = member.start().await;
    while let Some(second) = seconds.get_mut(start.elapsed().as_secs() as usize) {
        let began = Instant::now();
        let (plain, cached) =
            (pipeline.call(ok).await, pipeline.call(ok).cached(&cache, second.calls % 4).report().await);
        second.calls += 1;
        second.errors += u32::from(plain.is_err() || cached.result.is_err());
        second.hits += u32::from(cached.source == Source::Cache);
        second.without_redis += u32::from(seen.store_failed());
        second.slowest = second.slowest.max(began.elapsed());
        sleep(10 * MS).await;
    }
    member.report(&seconds);
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn calls_go_on_while_redis_hangs_and_share_again_afterwards() {
    let (server, seen) = (Server::start(), Seen::default());
    let redis = connect(&server.url(), "hang").await;
    let limit = redis.rate_limit("api", FleetRate::per_second(1000), RateLimit::per_second(1000)).unwrap();
    let pipeline = Pipeline::builder().policy(limit).observer(seen.clone()).build().unwrap();
    let cache = Cache::<u8, u32>::builder().store(redis.store("prices")).build().unwrap();

    command::<()>(&server.url(), &["CLIENT", "PAUSE", "3000"]);
    assert_eq!((pipeline.call(ok).cached(&cache, 1).await, seen.store_failed()), (Ok(1), true));
    eventually("silence is noticed", async || redis.connected().await.is_err()).await;
    eventually("the limit is shared", async || pipeline.call(ok).await.is_ok() & !seen.store_failed()).await;
    let source = async || pipeline.call(ok).cached(&cache, 1).report().await.source;
    eventually("the cache is shared", async || source().await == Source::Cache).await;
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_wrong_password_is_reported_and_the_right_one_recovers() {
    let server = Server::start();
    command::<()>(&server.url(), &["ACL", "SETUSER", "shop", "on", ">old", "~resilix:shop:*", "+@all"]);
    let redis = Redis::new(server.url().replace("//", "//shop:new@"), "shop").unwrap();
    let error = redis.connected().await.unwrap_err().to_string();
    assert!(error.to_lowercase().contains("password"), "{error}");
    command::<()>(&server.url(), &["ACL", "SETUSER", "shop", ">new"]);
    eventually("it connects", async || redis.connected().await.is_ok()).await;
}
