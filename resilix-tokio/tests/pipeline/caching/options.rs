//! `cached` with every other option, in any order.

use resilix_tokio::{Attempt, Bulkhead, Hedge};

use super::*;

#[tokio::test(start_paused = true)]
async fn options_go_in_any_order_in_a_spawned_task_that_borrows() {
    let task = tokio::spawn(async {
        let (pipeline, upstream) =
            (builder().hedge(Hedge::after(ms(5))).build().unwrap(), Upstream::default());
        let (cache, key, tenant) =
            (cache_for::<String, u32>(secs(60)), String::from("lamp"), String::from("acme"));
        let call = || pipeline.call(|_| upstream.load(ms(1)));

        assert_eq!(call().priority(Priority::Bulk).cached(&cache, "lamp").tenant(&tenant).await, Ok(1));
        assert_eq!(call().tenant("acme").cached(&cache, &key).await, Ok(1));
        assert_eq!(call().report().cached(&cache, key.clone()).tenant("acme").await.source, Source::Cache);
        assert_eq!(call().cached(&cache, key.as_str()).idempotent().hedge().await, Ok(2));
        assert_eq!(call().idempotent().hedge().cached(&cache, "lamp").report().await.result, Ok(2));
        assert_eq!(call().fallback(async |_| Ok(0)).cached(&cache, "lamp").ttl(secs(5)).await, Ok(2));
        assert_eq!(call().cached(&cache, "lamp").clone_errors().history::<2>().await, Ok(2));

        let mut reads = 6;
        let read = async |reads: &mut u32, _| {
            *reads += 1;
            Ok::<_, Down>(*reads)
        };
        assert_eq!(pipeline.call_with(&mut reads, read).cached(&cache, "desk").await, Ok(7));
        assert_eq!(pipeline.call_with(&mut reads, read).cached(&cache, "desk").await, Ok(7));
        assert_eq!(pipeline.call_blocking(|_| Ok::<_, Down>(0)).cached(&cache, "desk").wait(), Ok(7));

        let by_literal: Cache<&'static str, &'static str> = cache_for(secs(1));
        assert_eq!(pipeline.call(async |_| Ok::<_, &str>("on")).cached(&by_literal, "lamp").await, Ok("on"));
        let flights: SingleFlight<Vec<u8>, u32> = SingleFlight::new();
        assert_eq!(call().single_flight(&flights, key.as_bytes()).await, Ok(3));
    });
    task.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_failed_load_falls_back_and_the_fallback_is_not_kept() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let report =
        pipeline.call(|_| upstream.fail(ms(1))).cached(&cache, 1).fallback(async |_| Ok(0)).report().await;
    assert_eq!((report.result, report.source), (Ok(0), Source::Fallback));
    assert!(cache.is_empty());
    assert_eq!(upstream.loads(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_value_of_a_hedge_that_wins_is_kept() {
    let (pipeline, cache) =
        (builder().hedge(Hedge::after(ms(5))).build().unwrap(), cache_for::<u8, u32>(secs(60)));
    let load = async |attempt: Attempt| {
        if attempt.number() == 1 { hang(attempt).await } else { succeed(attempt).await }
    };
    assert_eq!(pipeline.call(load).idempotent().hedge().cached(&cache, 1).await, Ok(2));
    assert_eq!(cache.get(&1), Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_held_call_holds_a_slot_on_a_miss_and_none_on_a_hit() {
    let (pipeline, cache) =
        (builder().bulkhead(Bulkhead::new(2)).build().unwrap(), cache_for::<u8, u32>(secs(60)));
    let call = || pipeline.call(succeed).cached(&cache, 1).hold();
    let held = (call().await.unwrap(), call().await.unwrap());
    assert_eq!((gauges(&pipeline).in_flight, cache.get(&1)), (1, Some(1)));
    drop(held);
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_already_cancelled_gets_no_hit() {
    let (pipeline, cache) = (plain(), cache_for::<u32, u32>(secs(60)));
    pipeline.call(succeed).cached(&cache, 1).await.unwrap();
    let cancelled = pipeline.call(succeed).cached(&cache, 1).cancel(async {}).await;
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}
