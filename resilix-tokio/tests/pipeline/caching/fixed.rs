//! The same logic on storage of a fixed size.

use futures_util::future::join_all;
use resilix_tokio::Tokio;
use resilix_tokio::cache::{CacheSettings, FixedCache, FixedSingleFlight};

use super::*;

const SETTINGS: CacheSettings = CacheSettings::new().ttl(secs(10));

#[tokio::test(start_paused = true)]
async fn a_static_cache_evicts_the_least_recently_used_and_expires_the_rest() {
    static CACHE: FixedCache<u8, Arc<()>, Tokio, 2> = FixedCache::new(Tokio, SETTINGS);
    let (pipeline, value) = (plain(), Arc::new(()));
    for key in [1, 2, 1, 3] {
        // The error has no `Display`, as is usual in firmware.
        pipeline.call(async |_| Ok::<_, ()>(value.clone())).cached(&CACHE, key).await.unwrap();
    }
    assert_eq!([1, 2, 3].map(|key| CACHE.contains(&key)), [true, false, true]);
    sleep(secs(10)).await;
    assert_eq!((CACHE.get(&9), Arc::strong_count(&value), CACHE.len()), (None, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn calls_beyond_the_seats_and_loads_make_their_own_and_every_place_comes_back() {
    let cache: FixedCache<u8, u32, Tokio, 4, 1, 2> = FixedCache::new(Tokio, SETTINGS);
    let pipeline = plain();
    for _ in 0..3 {
        let upstream = Upstream::default();
        let call = |(start, key)| at(start, pipeline.call(|_| upstream.load(ms(100))).cached(&cache, key));
        let results = join_all([(0, 1), (1, 1), (2, 1), (3, 1), (4, 2)].map(call)).await;
        assert_eq!(results, [1, 1, 1, 2, 3].map(Ok));
        assert_eq!((cache.get(&1), cache.get(&2)), (Some(1), None));
        cache.clear();
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_name_that_does_not_fit_bypasses_the_cache_and_is_never_cut() {
    let cache: FixedCache<u8, u32, Tokio, 8, 2, 2, 4> = FixedCache::new(Tokio, SETTINGS);
    let (pipeline, upstream) = (plain(), Upstream::default());
    let call = || pipeline.call(|_| upstream.load(ms(10))).cached(&cache, 1);
    let tenants = [(0, "acme"), (1, "acme-1"), (2, "acme-2"), (50, "acme-1"), (51, "acme")];
    assert_eq!(
        join_all(tenants.map(|(start, name)| at(start, call().tenant(name)))).await,
        [1, 2, 3, 4, 1].map(Ok)
    );
    for _ in 0..2 {
        assert_eq!(
            (call().tenant(u64::MAX).await, call().tenant(-1).await, call().tenant(1).await),
            (Ok(5), Ok(6), Ok(7))
        );
    }
    cache.invalidate_for("acme-1", &1);
    cache.invalidate_for(-1, &1);
    assert_eq!(cache.len(), 3);
    cache.invalidate(&1);
    assert!(cache.is_empty());
}

#[tokio::test(start_paused = true)]
async fn invalidation_beats_a_load_and_a_refresh_replaces_the_stale_value() {
    let cache: FixedCache<u8, u32, Tokio, 4> =
        FixedCache::new(Tokio, SETTINGS.stale_while_revalidate(secs(10)));
    let (pipeline, upstream) = (plain(), Upstream::default());
    let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1);
    assert_eq!(
        join!(at(0, call()), at(50, async { cache.clear() }), at(60, call()), at(110, call())),
        (Ok(1), (), Ok(2), Ok(2))
    );
    assert_eq!(join!(at(10_000, call()), at(10_001, call())), (Ok(3), Ok(2)));
    assert_eq!((cache.get(&1), cache.len()), (Some(3), 1));
}

#[tokio::test(start_paused = true)]
async fn a_static_single_flight_hands_over_and_shares_the_kind_of_a_failure() {
    static FLIGHTS: FixedSingleFlight<u8, u32> = FixedSingleFlight::new(secs(5));
    let (pipeline, upstream) = (plain(), Upstream::default());
    let call = || pipeline.call(|_| upstream.fail(ms(100))).single_flight(&FLIGHTS, 1);
    let ((), first, second) = join!(drop_at(50, call()), at(1, call()), at(2, call()));
    let errors = [first.unwrap_err(), second.unwrap_err()];
    assert!(
        errors.iter().all(|error| (error.kind(), error.verdict()) == (ErrorKind::Failed, Verdict::Transient))
    );
    assert_eq!(errors.iter().filter_map(|error| error.last_error()).collect::<Vec<_>>(), [&Down(2)]);
}
