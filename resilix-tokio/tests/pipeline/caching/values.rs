//! Hits, times to live and tenants.

use resilix_tokio::Breaker;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_hit_reports_no_attempts_and_its_age_until_the_value_expires() {
    let log = Log::default();
    let pipeline = builder().observer(log.clone()).build().unwrap();
    let (upstream, cache) = (Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let call = || pipeline.call(|_| upstream.load(ms(10))).cached(&cache, 1).report();
    let (miss, _) = join!(at(0, call()), at(1, call()));
    assert_eq!((miss.source, miss.attempts, miss.age), (Source::Fresh, 1, None));

    let hit = at(59_999, call()).await;
    assert_eq!((hit.result, hit.source, hit.attempts, hit.age), (Ok(1), Source::Cache, 0, Some(ms(59_999))));
    assert_eq!((cache.contains(&1), cache.get(&1), cache.len()), (true, Some(1), 1));
    let hit = EventKind::CacheHit { age: ms(59_999), stale: false };
    assert_eq!(cache_events(&log), [EventKind::CacheMiss, EventKind::CacheMiss, EventKind::Joined, hit]);

    sleep(ms(1)).await;
    assert_eq!((cache.contains(&1), cache.get(&1), cache.len()), (false, None, 0));
    assert_eq!(call().await.result, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_calls_own_ttl_sets_what_it_keeps_and_bounds_what_it_takes() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let call = || pipeline.call(|_| upstream.load(ms(0))).cached(&cache, 1);
    assert_eq!(call().ttl(secs(600)).await, Ok(1));
    assert_eq!(at(599_000, call()).await, Ok(1));
    assert_eq!(call().ttl(secs(5)).await, Ok(2));
    assert_eq!((at(4_999, call()).await, at(1, call()).await), (Ok(2), Ok(3)));
    assert_eq!((call().ttl(ms(0)).await, cache.len()), (Ok(4), 0));
    assert_eq!((call().ttl(Duration::MAX).await, at(86_400_000, call()).await), (Ok(5), Ok(5)));
}

#[tokio::test(start_paused = true)]
async fn a_hit_is_served_while_the_breaker_is_open() {
    let pipeline = builder().breaker(Breaker::new().consecutive_failures(1)).build().unwrap();
    let cache = cache_for::<u8, u32>(secs(60));
    pipeline.call(succeed).cached(&cache, 1).await.unwrap();
    pipeline.call(fail).await.unwrap_err();
    assert_eq!(pipeline.call(succeed).cached(&cache, 1).await, Ok(1));
    assert_eq!(pipeline.call(succeed).cached(&cache, 2).await.unwrap_err().kind(), ErrorKind::CircuitOpen);
}

#[tokio::test(start_paused = true)]
async fn no_tenant_reads_anothers_entry_even_when_every_key_has_one_hash() {
    #[derive(Clone, PartialEq, Eq)]
    struct Colliding(u8);
    impl std::hash::Hash for Colliding {
        fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
    }
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<Colliding, u32>(secs(60)));
    for _ in 0..2 {
        let mut seen = Vec::new();
        for key in [1, 2] {
            let call = || pipeline.call(|_| upstream.load(ms(0))).cached(&cache, Colliding(key));
            seen.extend([
                call().await,
                call().tenant("").await,
                call().tenant("7").await,
                call().tenant(7).await,
                call().tenant(-7).await,
            ]);
        }
        assert_eq!(seen, (1..=10).map(Ok).collect::<Vec<_>>());
    }
    cache.invalidate(&Colliding(1));
    assert_eq!((cache.len(), cache.get_for(7, &Colliding(2))), (5, Some(9)));
}

#[test]
fn a_hit_allocates_nothing_with_a_string_key_and_a_tenant() {
    let (pipeline, cache) = (Pipeline::standard(), cache_for::<String, Arc<str>>(secs(600)));
    let calls = || {
        let call = || pipeline.call_blocking(|_| Ok::<_, Down>("on".into())).cached(&cache, "lamp");
        for hit in [call().wait(), call().tenant("acme").wait(), call().tenant(7).wait()] {
            assert_eq!(&*hit.unwrap(), "on");
        }
    };
    calls();
    assert_eq!(allocation_counter::measure(calls).count_total, 0);
}

#[test]
fn leading_a_flight_allocates_nothing_with_an_integer_key() {
    let (pipeline, flights) = (plain(), SingleFlight::<u32, u32>::new());
    let calls = || {
        for key in 0..1_000 {
            assert_eq!(
                pipeline.call_blocking(|_| Ok::<_, Down>(key)).single_flight(&flights, key).wait(),
                Ok(key)
            );
        }
    };
    calls();
    assert_eq!(allocation_counter::measure(calls).count_total, 0);
}

#[test]
fn a_values_clone_and_drop_may_use_the_cache() {
    struct Nosy(Cache<u8, Option<Box<Nosy>>>);
    impl Clone for Nosy {
        fn clone(&self) -> Self {
            self.0.invalidate(&0);
            Self(self.0.clone())
        }
    }
    impl Drop for Nosy {
        fn drop(&mut self) {
            self.0.invalidate(&0);
        }
    }
    let (pipeline, cache) = (plain(), Cache::builder().capacity(2).build().unwrap());
    for key in (1..200).flat_map(|key| [key, key]) {
        let load = |_| Ok::<_, Down>(Some(Box::new(Nosy(cache.clone()))));
        pipeline.call_blocking(load).cached(&cache, key).wait().unwrap();
    }
    assert_eq!(cache.len(), 2);
    cache.clear();
}

#[test]
fn a_bad_setting_is_named_with_its_value_and_range() {
    let problem =
        |builder: resilix_tokio::cache::Builder<u8, u8, _>| builder.build().unwrap_err().to_string();
    assert_eq!(
        problem(Cache::builder().capacity(0)),
        "cache.capacity is 0, but must be from 1 to 1000000000"
    );
    assert_eq!(problem(Cache::builder().ttl(ms(0))), "cache.ttl is 0ns, but must be from 1ns to 365 days");
    assert!(
        problem(Cache::builder().stale_if_error(Duration::MAX)).starts_with("cache.stale_if_error is over")
    );
    assert!(
        problem(Cache::builder().stale_while_revalidate(Duration::MAX))
            .starts_with("cache.stale_while_revalidate")
    );
    assert!(problem(Cache::builder().join_within(ms(0))).starts_with("cache.join_within"));
    assert_eq!(SingleFlight::<u8, u8>::join_within(ms(0)).unwrap_err().field(), "single_flight.join_within");
}
