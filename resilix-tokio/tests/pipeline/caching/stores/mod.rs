//! A store of the user's own, in one process and across several.

mod shelf;

use futures_util::future::join_all;
use resilix_tokio::StoreCache;
use resilix_tokio::cache::StoreError;
use shelf::{Shelf, State};

use super::*;

fn shelf(set: impl FnOnce(&mut State)) -> Shelf {
    let shelf = Shelf::default();
    shelf.with(set);
    shelf
}

/// One process's cache.
fn cache_on(shelf: &Shelf) -> StoreCache<u8, u32> {
    Cache::builder().ttl(secs(60)).store(shelf.clone()).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_spawned_task_keeps_reads_and_invalidates_values_by_tenant() {
    let task = tokio::spawn(async {
        let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_on(&Shelf::default()));
        let call = || pipeline.call(|_| upstream.load(ms(0))).cached(&cache, 1);
        let all = async || {
            (call().await.unwrap(), call().tenant(7).await.unwrap(), call().tenant("7").await.unwrap())
        };
        assert_eq!(all().await, (1, 2, 3));
        sleep(secs(5)).await;
        let hit = call().report().await;
        assert_eq!((hit.result, hit.source, hit.attempts, hit.age), (Ok(1), Source::Cache, 0, Some(secs(5))));
        cache.invalidate_for("7", &1).await.unwrap();
        assert_eq!(all().await, (1, 2, 4));
        cache.invalidate(&1).await.unwrap();
        assert_eq!(all().await, (5, 6, 7));
        cache.clear().await.unwrap();
        assert_eq!(call().await, Ok(8));
        sleep(secs(2)).await;
        assert_eq!(call().ttl(secs(1)).await, Ok(9));
        sleep(secs(1)).await;
        assert_eq!(call().await, Ok(10));
    });
    task.await.unwrap();
}

#[test]
fn a_synchronous_store_serves_blocking_calls_with_no_runtime() {
    let (pipeline, cache) = (plain(), cache_on(&shelf(|state| state.without_leases = true)));
    let call = |value| pipeline.call_blocking(move |_| Ok::<_, Down>(value)).cached(&cache, 1).wait();
    assert_eq!((call(1), call(2)), (Ok(1), Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_make_one_read_and_do_not_wait_for_the_write() {
    let shelf =
        shelf(|state| (state.read_takes, state.write_takes, state.without_leases) = (ms(10), ms(80), true));
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_on(&shelf));
    let call = |start| timed(at(start, pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1)));
    assert_eq!(join_all([0, 5, 50, 150].map(call)).await, [200, 120, 120, 150].map(|took| (Ok(1), took)));
    assert_eq!(join_all([0, 1, 2].map(call)).await, vec![(Ok(1), 10); 3]);
    assert_eq!(shelf.with(|state| state.reads), 2);
}

#[tokio::test(start_paused = true)]
async fn a_failing_or_slow_store_costs_one_bounded_wait_and_loads_are_still_shared() {
    type Fault = fn(&mut State);
    let cases: [(Fault, u128); 3] = [
        (|state| state.broken = true, 50),
        (|state| state.read_takes = secs(99), 150),
        (|state| state.write_takes = secs(99), 150),
    ];
    for (fault, takes) in cases {
        let (log, upstream, shelf) = (Log::default(), Upstream::default(), shelf(fault));
        let (pipeline, cache) = (builder().observer(log.clone()).build().unwrap(), cache_on(&shelf));
        let call = || pipeline.call(|_| upstream.load(ms(50))).cached(&cache, 1);
        assert_eq!(join!(timed(call()), at(1, call())), ((Ok(1), takes), Ok(1)));
        assert_eq!(cache_events(&log).iter().filter(|&&kind| kind == EventKind::StoreFailed).count(), 1);
        assert!(shelf.with(|state| state.leases.is_empty()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_store_leaves_a_hurried_call_time_to_load_and_never_takes_its_value() {
    let (pipeline, upstream) = (plain(), Upstream::default());
    let call = || pipeline.call(|_| upstream.load(ms(10))).deadline(ms(40));
    assert_eq!(
        timed(call().cached(&cache_on(&shelf(|state| state.read_takes = secs(9))), 1)).await,
        (Ok(1), 30)
    );
    assert_eq!(
        timed(call().cached(&cache_on(&shelf(|state| state.write_takes = secs(9))), 1)).await,
        (Ok(2), 40)
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_store_leaves_a_hurried_joiner_time_to_load_too() {
    let (pipeline, upstream, cache) =
        (plain(), Upstream::default(), cache_on(&shelf(|state| state.read_takes = secs(9))));
    let call = || pipeline.call(|_| upstream.load(ms(10))).cached(&cache, 1);
    let (patient, hurried) = join!(at(0, call()), at(1, call().deadline(ms(41))));
    assert!(patient.is_ok() && hurried.is_ok(), "{hurried:?}");
}

#[tokio::test(start_paused = true)]
async fn a_cold_key_makes_one_load_among_processes() {
    let (pipeline, upstream, shelf) = (plain(), Upstream::default(), shelf(|state| state.read_takes = ms(3)));
    let caches = [(); 4].map(|()| cache_on(&shelf));
    let call =
        |start| at(start, pipeline.call(|_| upstream.load(ms(200))).cached(&caches[start as usize % 4], 1));
    assert_eq!(join_all((0..300).map(call)).await, vec![Ok(1); 300]);
    assert!(shelf.with(|state| state.leases.is_empty()));
}

#[tokio::test(start_paused = true)]
async fn a_load_that_fails_or_is_dropped_releases_its_lease_to_another_process() {
    let (pipeline, upstream, shelf) = (plain(), Upstream::default(), Shelf::default());
    let (here, there) = (cache_on(&shelf), cache_on(&shelf));
    let waiter = |key| timed(at(1, pipeline.call(|_| upstream.load(ms(0))).cached(&there, key)));
    let (_, (after_failure, took)) =
        join!(pipeline.call(|_| upstream.fail(ms(100))).cached(&here, 1), waiter(1));
    assert!(after_failure == Ok(2) && (100..130).contains(&took), "{took}");
    let ((), (after_drop, took)) = join!(drop_at(100, pipeline.call(hang).cached(&here, 2)), waiter(2));
    assert!(after_drop == Ok(3) && (100..130).contains(&took), "{took}");
    assert_eq!(shelf.with(|state| state.values.len()), 2);
}

#[tokio::test(start_paused = true)]
async fn the_wait_for_another_process_is_bounded() {
    let (pipeline, shelf) = (plain(), Shelf::default());
    let (here, there) =
        (cache_on(&shelf), Cache::builder().store(shelf.clone()).lease_wait(secs(1)).build().unwrap());
    let waiter = timed(at(1, pipeline.call(succeed).cached(&there, 1)));
    let ((), (result, took)) = join!(drop_at(9_000, pipeline.call(hang).cached(&here, 1)), waiter);
    assert!(result == Ok(1) && (900..=1_001).contains(&took), "{took}");
    assert!(shelf.with(|state| state.values.is_empty()));
}

#[tokio::test(start_paused = true)]
async fn invalidation_beats_a_load_and_a_write_here_and_a_leased_load_elsewhere() {
    for (without_leases, invalidated_at) in [(true, 50), (true, 120), (false, 50)] {
        let shelf = shelf(|state| (state.write_takes, state.without_leases) = (ms(50), without_leases));
        let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_on(&shelf));
        let invalidator = if without_leases { cache.clone() } else { cache_on(&shelf) };
        let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1);
        let (old, invalidated) = join!(call(), at(invalidated_at, invalidator.invalidate(&1)));
        assert!(old == Ok(1) && invalidated.is_ok());
        assert_eq!(call().await, Ok(2));
    }
}

#[tokio::test(start_paused = true)]
async fn stale_values_from_a_store_serve_revalidation_and_errors() {
    let (pipeline, upstream, shelf) = (plain(), Upstream::default(), Shelf::default());
    let [here, there]: [StoreCache<u8, u32>; 2] = [(); 2].map(|()| {
        let cache = Cache::builder().ttl(secs(1)).stale_while_revalidate(secs(5)).stale_if_error(secs(60));
        cache.store(shelf.clone()).build().unwrap()
    });
    let call = |cache| pipeline.call(|_| upstream.load(ms(100))).cached(cache, 1);
    call(&here).await.unwrap();
    let results =
        join!(at(2_000, call(&here)), at(2_001, timed(call(&here))), at(2_002, timed(call(&there))));
    assert_eq!(results, (Ok(2), (Ok(1), 0), (Ok(1), 0)));

    let failing = || pipeline.call(|_| upstream.fail(ms(100))).cached(&here, 1).report();
    let (leader, joiner) = join!(at(10_000, failing()), at(10_001, failing()));
    assert_eq!((leader.result, leader.source), (Ok(2), Source::Stale));
    assert_eq!((joiner.result, joiner.source, joiner.elapsed), (Ok(2), Source::Stale, ms(99)));
    assert!(at(60_000, failing()).await.result.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_invalidation_that_the_store_does_not_confirm_is_an_error() {
    let error = cache_on(&shelf(|state| state.broken = true)).invalidate(&1).await.unwrap_err();
    assert_eq!(error.to_string(), "the cache's store failed: connection refused");
    let slow = Cache::builder()
        .store(shelf(|state| state.read_takes = secs(9)))
        .store_timeout(ms(250))
        .build()
        .unwrap();
    assert!(matches!(timed(slow.invalidate(&1)).await, (Err(StoreError::TimedOut), 250)));
}

#[test]
fn a_capacity_or_a_zero_timeout_is_refused() {
    assert_eq!(
        Cache::builder().capacity(5).store(Shelf::default()).build().unwrap_err().field(),
        "cache.capacity"
    );
    assert_eq!(
        Cache::builder().store(Shelf::default()).store_timeout(ms(0)).build().unwrap_err().field(),
        "cache.store_timeout"
    );
}
