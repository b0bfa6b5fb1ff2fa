//! Capacity, eviction and the release of memory.

use super::*;

fn fill<V: Clone>(cache: &Cache<u64, V>, keys: std::ops::Range<u64>, value: &V) {
    let pipeline = plain();
    for key in keys {
        let call = pipeline.call_blocking(|_| Ok::<_, Down>(value.clone())).cached(cache, key);
        assert!(if key % 4 == 0 { call.tenant(key) } else { call }.wait().is_ok());
    }
}

#[test]
fn a_cache_fills_to_its_capacity_and_never_passes_it() {
    for capacity in [1, 2, 3, 100, 1_001, 5_003] {
        let cache = Cache::builder().capacity(capacity).build().unwrap();
        fill(&cache, 0..capacity as u64, &());
        let least = if capacity < 2_048 { capacity } else { capacity * 95 / 100 };
        assert!(cache.len() >= least, "{} of {capacity}", cache.len());
        fill(&cache, 0..capacity as u64 * 3, &());
        assert!((least..=capacity).contains(&cache.len()), "{} of {capacity}", cache.len());
    }
}

#[test]
fn values_in_use_outlast_a_scan_and_a_new_value_is_always_let_in() {
    for capacity in [2, 3, 10, 100] {
        let cache = Cache::builder().capacity(capacity).build().unwrap();
        fill(&cache, 1..2, &());
        for key in (5..2_000).step_by(4) {
            assert_eq!(cache.get(&1), Some(()), "capacity {capacity}, before key {key}");
            fill(&cache, key..key + 1, &());
            assert!(cache.contains(&key), "capacity {capacity}, key {key}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn expired_values_are_released_though_never_read_again() {
    let (cache, value) = (cache_for(secs(1)), Arc::new(()));
    fill(&cache, 0..1_000, &value);
    assert_eq!(Arc::strong_count(&value), 1_001);
    sleep(secs(1)).await;
    for _ in 0..10 {
        fill(&cache, 5_001..5_002, &Arc::new(()));
    }
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn dropping_the_cache_releases_its_values() {
    let value = Arc::new(());
    fill(&cache_for(secs(60)), 0..100, &value);
    assert_eq!(Arc::strong_count(&value), 1);
}

fn memory_stays_flat_over(keys: u64) {
    let cache = Cache::builder().ttl(secs(86_400)).capacity(1_000).build().unwrap();
    let full = allocation_counter::measure(|| fill(&cache, 0..10_000, &0u64)).bytes_current;
    let growth = allocation_counter::measure(|| fill(&cache, 10_000..keys, &0u64)).bytes_current;
    assert!(growth < full / 10, "{full} bytes grew by {growth}");
    assert_eq!(cache.len(), 1_000);
    println!("{full} bytes grew by {growth} over {keys} keys");
}

#[test]
fn distinct_keys_leave_memory_flat_at_the_cap() {
    memory_stays_flat_over(100_000);
}

#[test]
#[ignore = "slow without --release"]
fn ten_million_distinct_keys_leave_memory_flat_at_the_cap() {
    memory_stays_flat_over(10_000_000);
}
