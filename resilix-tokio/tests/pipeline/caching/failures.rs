//! What is shared of a failure, and that none is kept.

use std::io;

use resilix_tokio::{Outcome, Retry};

use super::*;

#[tokio::test(start_paused = true)]
async fn the_leader_keeps_an_error_that_is_not_clone_and_joiners_learn_of_it() {
    let (pipeline, cache) = (plain(), cache_for::<u8, u32>(secs(60)));
    let call = || {
        pipeline
            .call(|_| after(ms(10), async { Err(io::Error::other("too busy")) }))
            .classify(|_| Outcome::new(Verdict::Overload).retry_after(secs(2)))
            .cached(&cache, 1)
    };
    let (leader, joiner) = join!(at(0, call()), at(1, call().report()));
    assert_eq!((joiner.source, joiner.attempts), (Source::Shared, 0));
    let (leader, joiner) = (leader.unwrap_err(), joiner.result.unwrap_err());
    assert_eq!(
        (joiner.kind(), joiner.verdict(), joiner.retry_after()),
        (ErrorKind::Failed, Verdict::Overload, Some(secs(2)))
    );
    assert_eq!((joiner.shared_message(), joiner.to_string()), (Some("too busy"), leader.to_string()));
    assert!(joiner.may_have_run() && joiner.last_error().is_none());
    assert_eq!(joiner.map(drop).shared_message(), Some("too busy"));
    assert_eq!(leader.into_last_error().unwrap().kind(), io::ErrorKind::Other);
    assert!(cache.is_empty());
}

#[tokio::test(start_paused = true)]
async fn joiners_share_the_retries_and_get_a_clone_of_the_error_on_request() {
    let pipeline = builder().retry(every(ms(10), Retry::attempts(3))).build().unwrap();
    let (upstream, flights) = (Upstream::default(), SingleFlight::<u8, u32>::new());
    let call = || pipeline.call(|_| upstream.fail(ms(10))).single_flight(&flights, 1).clone_errors();
    let (_, joiner) = join!(at(0, call()), at(15, call()));
    let error = joiner.unwrap_err();
    assert_eq!(
        (error.kind(), error.last_error(), upstream.loads()),
        (ErrorKind::Exhausted, Some(&Down(3)), 3)
    );
}

#[tokio::test(start_paused = true)]
async fn an_ok_that_is_not_a_success_is_shared_and_never_kept() {
    for verdict in [Verdict::Transient, Verdict::Overload, Verdict::Answered] {
        let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
        let call = || pipeline.call(|_| upstream.load(ms(10))).classify(|_| verdict).cached(&cache, 1);
        assert_eq!(join!(at(0, call()), at(1, call()), at(20, call())), (Ok(1), Ok(1), Ok(2)));
        assert!(cache.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn each_joiner_runs_its_own_fallback() {
    let (pipeline, upstream, cache) = (plain(), Upstream::default(), cache_for::<u8, u32>(secs(60)));
    let call =
        |spare| pipeline.call(|_| upstream.fail(ms(10))).cached(&cache, 1).fallback(async move |_| Ok(spare));
    assert_eq!(join!(at(0, call(10)), at(1, call(20))), (Ok(10), Ok(20)));
    assert_eq!(upstream.loads(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_more_time_would_not_have_helped_is_shared_whatever_the_leaders_deadline() {
    let once = builder().build().unwrap();
    let twice = builder().retry(every(ms(1), resilix_tokio::Retry::attempts(2))).build().unwrap();
    for (pipeline, loads) in [(once, 1), (twice, 2)] {
        let (flights, upstream) = (SingleFlight::<u32, u32>::new(), Upstream::default());
        let call = || pipeline.call(|_| upstream.fail(ms(10))).single_flight(&flights, 1);
        let (leader, joiner) = join!(biased; call().deadline(secs(1)), call());
        assert!(leader.is_err() && joiner.is_err());
        assert_eq!(upstream.loads(), loads);
    }
}
