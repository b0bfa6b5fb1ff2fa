//! Values past their time to live.

use resilix_tokio::Breaker;

use super::*;

/// Holds 0 for key 1, which has just turned stale.
async fn stale_cache(while_revalidate: u64, if_error: u64) -> Cache<u8, u32> {
    let cache = Cache::builder()
        .ttl(secs(1))
        .stale_while_revalidate(secs(while_revalidate))
        .stale_if_error(secs(if_error));
    let cache = cache.build().unwrap();
    plain().call(async |_| Ok::<_, Down>(0)).cached(&cache, 1).await.unwrap();
    sleep(secs(1)).await;
    cache
}

#[tokio::test(start_paused = true)]
async fn one_caller_refreshes_while_the_others_get_the_stale_value_at_once() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), stale_cache(10, 0).await);
    assert_eq!((cache.contains(&1), cache.len()), (false, 1));
    let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1).report();
    let (refresher, other, later) = join!(at(0, call()), at(10, call()), at(200, call()));
    assert_eq!((refresher.result, refresher.source), (Ok(1), Source::Fresh));
    assert_eq!(
        (other.result, other.source, other.age, other.elapsed),
        (Ok(0), Source::Stale, Some(ms(1_010)), ms(0))
    );
    assert_eq!((later.result, later.source), (Ok(1), Source::Cache));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_fails_or_is_dropped_is_made_again_by_the_next_caller() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), stale_cache(10, 0).await);
    let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1);
    drop_at(50, call()).await;
    assert_eq!(pipeline.call(fail).cached(&cache, 1).await, Ok(0));
    assert_eq!(call().await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn past_the_revalidation_window_callers_wait_for_the_load() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), stale_cache(10, 60).await);
    let call = || pipeline.call(|_| upstream.load(ms(100))).cached(&cache, 1);
    assert_eq!(join!(at(10_000, call()), at(10_001, call())), (Ok(1), Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn failures_timeouts_and_refusals_get_the_stale_value_within_its_window() {
    let pipeline =
        builder().breaker(Breaker::new().consecutive_failures(1).open_for(secs(99))).build().unwrap();
    let (upstream, cache) = (Upstream::default(), stale_cache(0, 10).await);
    let call = || {
        pipeline
            .call(|_| upstream.fail(ms(100)))
            .cached(&cache, 1)
            .fallback(async |error| Err(error))
            .report()
    };
    let (leader, joiner, hurried) = join!(at(0, call()), at(1, call()), at(2, call().deadline(ms(50))));
    assert_eq!((leader.attempts, hurried.elapsed, upstream.loads()), (1, ms(48), 1));
    for report in [leader, joiner, hurried, at(9_899, call()).await] {
        assert_eq!((report.result, report.source), (Ok(0), Source::Stale));
    }
    assert_eq!(at(1, call()).await.result.unwrap_err().kind(), ErrorKind::CircuitOpen);
}

#[tokio::test(start_paused = true)]
async fn nothing_stale_is_served_unasked_or_over_an_answer_a_cancellation_or_an_invalidation() {
    let (pipeline, upstream) = (plain(), Upstream::default());
    let call = || pipeline.call(|_| upstream.fail(ms(100)));
    assert!(call().cached(&stale_cache(0, 0).await, 1).await.is_err());

    let cache = stale_cache(0, 10).await;
    assert!(call().cached(&cache, 1).classify(|_| Verdict::Answered).await.is_err());
    assert!(call().cached(&cache, 1).cancel(sleep(ms(10))).await.is_err());
    assert!(call().cached(&cache, 1).tenant("acme").await.is_err());
    assert_eq!(call().cached(&cache, 1).await, Ok(0));
    assert!(join!(call().cached(&cache, 1), at(50, async { cache.invalidate(&1) })).0.is_err());
}
