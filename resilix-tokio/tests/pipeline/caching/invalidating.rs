//! Invalidation, and its races with loads.

use super::*;

#[tokio::test(start_paused = true)]
async fn invalidation_is_for_every_tenant_or_for_one() {
    let (pipeline, cache) = (plain(), cache_for::<String, u32>(secs(60)));
    for key in ["lamp", "desk"] {
        pipeline.call(succeed).cached(&cache, key).await.unwrap();
        for tenant in 0..1_000 {
            pipeline.call(succeed).cached(&cache, key).tenant(tenant).await.unwrap();
        }
    }
    cache.invalidate_for(7, "lamp");
    assert_eq!(
        (cache.contains_for(7, "lamp"), cache.contains_for(8, "lamp"), cache.len()),
        (false, true, 2_001)
    );
    cache.invalidate("lamp");
    assert_eq!((cache.contains("lamp"), cache.contains_for(8, "desk"), cache.len()), (false, true, 1_001));
    cache.clear();
    assert!(cache.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_load_that_an_invalidation_overtakes_is_never_kept_or_joined() {
    let ways: [fn(&Cache<u8, u32>); 3] =
        [Cache::clear, |cache| cache.invalidate(&1), |cache| cache.invalidate_for("acme", &1)];
    for invalidate in ways {
        let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
        let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1).tenant("acme");
        let (old, early, (), new, kept, late) = join!(
            at(0, call()),
            at(10, call()),
            at(50, async { invalidate(&cache) }),
            at(60, call()),
            at(110, async { cache.len() }),
            at(120, call()),
        );
        assert_eq!((old, early, new, kept, late), (Ok(1), Ok(1), Ok(2), 0, Ok(2)));
        assert_eq!(cache.get_for("acme", &1), Some(2));
    }
}

#[tokio::test(start_paused = true)]
async fn invalidating_another_key_or_tenant_leaves_a_load_alone() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let others = async {
        (2..=255).for_each(|key| cache.invalidate(&key));
        cache.invalidate_for("other", &1);
    };
    let _ = join!(pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1).tenant("acme"), at(50, others));
    assert_eq!(cache.get_for("acme", &1), Some(1));
}

#[tokio::test(start_paused = true)]
async fn joiners_of_an_invalidated_load_whose_leader_leaves_make_one_new_load_that_is_kept() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1);
    let ((), first, second, ()) =
        join!(drop_at(60, call()), at(1, call()), at(2, call()), at(50, async { cache.clear() }));
    assert_eq!((first, second, cache.get(&1)), (Ok(2), Ok(2), Some(2)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_load_is_kept_unless_a_later_one_already_is() {
    let (pipeline, upstream) = (plain(), Upstream::default());
    let cache: Cache<u8, u32> = Cache::builder().join_within(secs(1)).build().unwrap();
    let call = |key, takes| {
        pipeline
            .call({
                let upstream = &upstream;
                move |_| upstream.load(secs(takes))
            })
            .cached(&cache, key)
    };
    let (_, _, kept) = join!(at(0, call(1, 5)), at(2_000, call(1, 5)), at(6_000, async { cache.get(&1) }));
    assert_eq!((kept, cache.get(&1)), (Some(1), Some(2)));
    assert_eq!(join!(at(0, call(2, 5)), at(2_000, call(2, 1))), (Ok(3), Ok(4)));
    assert_eq!(cache.get(&2), Some(4));
}

#[tokio::test(start_paused = true)]
async fn an_invalidated_single_flight_is_not_joined() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), SingleFlight::<u8, u32>::new());
    let call = || pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1);
    assert_eq!(
        join!(at(0, call()), at(50, async { flights.invalidate(&1) }), at(60, call())),
        (Ok(1), (), Ok(2))
    );
}

#[test]
fn no_thread_reads_a_value_from_before_an_invalidation_that_has_returned() {
    const WRITES: u32 = 5_000;
    let (pipeline, cache) = (plain(), cache_for::<u8, u32>(secs(600)));
    let (written, invalidated) = (AtomicU32::new(0), AtomicU32::new(0));
    let read = |tenant: u8| {
        let floor = invalidated.load(Ordering::SeqCst);
        let load = |_| {
            let version = written.load(Ordering::SeqCst);
            std::hint::spin_loop();
            Ok::<_, Down>(version)
        };
        let version = pipeline.call_blocking(load).cached(&cache, 1).tenant(tenant).wait().unwrap();
        assert!(version >= floor, "read {version} after {floor} was invalidated");
        floor
    };
    std::thread::scope(|scope| {
        for tenant in [1, 1, 2] {
            scope.spawn(move || while read(tenant) < WRITES {});
        }
        for version in 1..=WRITES {
            written.store(version, Ordering::SeqCst);
            if version % 8 == 0 {
                cache.clear()
            } else {
                cache.invalidate(&1)
            }
            invalidated.store(version, Ordering::SeqCst);
        }
    });
}
