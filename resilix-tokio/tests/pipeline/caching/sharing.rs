//! Leading, joining and taking over.

use std::pin::pin;

use futures_util::future::{join_all, poll_immediate};

use resilix_tokio::{Bulkhead, Queue};
use tokio::sync::watch;

use super::*;

fn flights() -> SingleFlight<u8, u32> {
    SingleFlight::new()
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_one_load_and_nothing_is_kept() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = |key| pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, key).report();
    let (leader, joiner, other) = join!(at(0, call(1)), at(10, call(1)), at(20, call(2)));
    assert_eq!((leader.result, leader.source, leader.attempts), (Ok(1), Source::Fresh, 1));
    assert_eq!(
        (joiner.result, joiner.source, joiner.attempts, joiner.elapsed),
        (Ok(1), Source::Shared, 0, ms(90))
    );
    assert_eq!(other.result, Ok(2));
    assert_eq!(call(1).await.result, Ok(3));
}

#[tokio::test(start_paused = true)]
async fn tenants_never_share_a_load() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1);
    let results =
        join!(at(0, call()), at(1, call().tenant(7)), at(2, call().tenant("7")), at(3, call().tenant(7u8)));
    assert_eq!(results, (Ok(1), Ok(2), Ok(3), Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn one_of_three_joiners_takes_over_from_an_aborted_leader() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(secs(1))).single_flight(&flights, 1);
    let joiners = join_all([1, 2, 3].map(|start| timed(at(start, call()))));
    let ((), results) = join!(drop_at(300, call()), joiners);
    assert_eq!(results, vec![(Ok(2), 1_300); 3]);
    assert_eq!(upstream.loads(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_panicking_loader_leaves_nobody_hanging_and_the_key_loads_again() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = |start| {
        let (pipeline, upstream, flights) = (pipeline.clone(), upstream.clone(), flights.clone());
        tokio::spawn(at(start, async move {
            let load = async |_| {
                upstream.load(ms(100)).await.inspect(|&load| assert_ne!(load, 1, "the first load panics"))
            };
            pipeline.call(load).single_flight(&flights, 1).await.unwrap()
        }))
    };
    let results = join_all([0, 1, 2, 3, 500].map(call)).await;
    let results: Vec<_> = results.into_iter().map(Result::ok).collect();
    assert_eq!(results, [None, Some(2), Some(2), Some(2), Some(3)]);
}

#[tokio::test(start_paused = true)]
async fn a_value_whose_clone_panics_leaves_nobody_hanging() {
    struct Brittle(u32);
    impl Clone for Brittle {
        fn clone(&self) -> Self {
            assert_ne!(self.0, 1, "the first value cannot be cloned");
            Self(self.0)
        }
    }
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), SingleFlight::new());
    let call = |start| {
        let (pipeline, upstream, flights) = (pipeline.clone(), upstream.clone(), flights.clone());
        tokio::spawn(at(start, async move {
            pipeline
                .call(async |_| upstream.load(ms(100)).await.map(Brittle))
                .single_flight(&flights, 1)
                .await
                .unwrap()
                .0
        }))
    };
    let results: Vec<_> = join_all([0, 1, 2].map(call)).await.into_iter().map(Result::ok).collect();
    assert_eq!(results, [None, Some(2), Some(2)]);
}

#[tokio::test(start_paused = true)]
async fn a_joiner_that_leaves_does_not_disturb_the_load() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(secs(1))).single_flight(&flights, 1);
    let stayers = join_all([0, 1, 3, 600].map(|start| at(start, call())));
    let (results, ()) = join!(stayers, at(2, drop_at(500, call())));
    assert_eq!((results, upstream.loads()), (vec![Ok(1); 4], 1));
}

#[tokio::test(start_paused = true)]
async fn each_joiner_keeps_its_own_deadline_and_cancellation() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(secs(1))).single_flight(&flights, 1);
    let (leader, hurried, cancelled) = join!(
        at(0, call()),
        timed(at(1, call().deadline(ms(200)))),
        timed(at(1, call().cancel(sleep(ms(300)))))
    );
    assert_eq!(leader, Ok(1));
    assert_eq!((hurried.0.unwrap_err().kind(), hurried.1), (ErrorKind::DeadlineExceeded, 200));
    assert_eq!((cancelled.0.unwrap_err().kind(), cancelled.1), (ErrorKind::Cancelled, 300));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_takes_over_from_a_leader_whose_own_time_ran_out() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(secs(1))).single_flight(&flights, 1);
    let (leader, joiner) = join!(at(0, call().deadline(ms(200))), at(1, call()));
    assert_eq!((leader.unwrap_err().kind(), joiner), (ErrorKind::DeadlineExceeded, Ok(2)));

    let (leader, joiner) = join!(at(0, call().cancel(sleep(ms(200)))), at(1, call()));
    assert_eq!((leader.unwrap_err().kind(), joiner), (ErrorKind::Cancelled, Ok(4)));

    let passes_its_limit_on = pipeline.call(|attempt| upstream.fail(attempt.remaining().unwrap()));
    let (leader, joiner) =
        join!(at(0, passes_its_limit_on.single_flight(&flights, 1).deadline(ms(200))), at(1, call()));
    assert_eq!((leader.is_err(), joiner), (true, Ok(6)));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_takes_over_from_a_leader_whose_deadline_left_no_time_to_retry() {
    let pipeline = builder().retry(every(ms(500), resilix_tokio::Retry::attempts(3))).build().unwrap();
    let (upstream, flights) = (Upstream::default(), flights());
    let hurried = pipeline.call(|_| upstream.fail(ms(100))).single_flight(&flights, 1).deadline(ms(200));
    let patient = pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1);
    let (hurried, patient) = join!(at(0, hurried), at(1, patient));
    assert_eq!((hurried.unwrap_err().kind(), patient), (ErrorKind::Failed, Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn the_joiner_with_the_most_time_left_takes_over() {
    let (pipeline, upstream, flights) =
        (builder().timeout(secs(1)).build().unwrap(), Upstream::default(), flights());
    let stuck = pipeline.call(hang).single_flight(&flights, 1);
    let call = |start| {
        let (pipeline, upstream, flights) = (pipeline.clone(), upstream.clone(), flights.clone());
        tokio::spawn(at(start, async move {
            pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1).await
        }))
    };
    let (_, results) = join!(stuck, join_all((1..100).map(|caller| call(caller * 10 + 5))));
    let served = results.into_iter().filter(|result| matches!(result, Ok(Ok(1)))).count();
    assert_eq!((served, upstream.loads()), (90, 1));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_for_low_priority_is_not_passed_to_a_more_important_joiner() {
    let pipeline =
        builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(4).timeout(ms(100))).build().unwrap();
    let (upstream, flights) = (Upstream::default(), flights());
    let call =
        |priority| pipeline.call(|_| upstream.load(ms(10))).single_flight(&flights, 1).priority(priority);
    let (_, leader, peer, critical) = join!(
        at(0, pipeline.call(|attempt| after(ms(150), succeed(attempt)))),
        at(1, call(Priority::Bulk)),
        at(2, call(Priority::Bulk)),
        at(3, call(Priority::Critical)),
    );
    assert_eq!(
        (leader.unwrap_err().kind(), peer.unwrap_err().kind()),
        (ErrorKind::QueueTimeout, ErrorKind::QueueTimeout)
    );
    assert_eq!(critical, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn the_lead_passes_on_when_the_woken_joiner_is_dropped_too() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1).into_future();
    let (mut leader, mut heir) = (Box::pin(call()), Box::pin(call()));
    assert!(poll_immediate(&mut leader).await.is_none());
    let last = {
        let (pipeline, upstream, flights) = (pipeline.clone(), upstream.clone(), flights.clone());
        tokio::spawn(
            async move { pipeline.call(|_| upstream.load(ms(100))).single_flight(&flights, 1).await },
        )
    };
    sleep(ms(1)).await;
    assert!(poll_immediate(&mut heir).await.is_none());
    drop((leader, heir));
    assert_eq!(timeout(secs(1), last).await.unwrap().unwrap(), Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_stuck_flight_takes_no_more_joiners_and_its_end_leaves_the_next_alone() {
    let (pipeline, upstream) = (plain(), Upstream::default());
    let flights = SingleFlight::<u8, u32>::join_within(secs(5)).unwrap();
    let call = |takes| {
        pipeline
            .call({
                let upstream = &upstream;
                move |_| upstream.load(secs(takes))
            })
            .single_flight(&flights, 1)
    };
    let results = join!(at(0, call(7)), at(5_000, call(4)), at(8_000, call(1)));
    assert_eq!(results, (Ok(1), Ok(2), Ok(2)));
}

#[tokio::test(start_paused = true)]
async fn a_finished_call_that_is_not_yet_dropped_holds_nothing() {
    let (pipeline, upstream, flights) = (plain(), Upstream::default(), flights());
    let call = || pipeline.call(|_| upstream.fail(ms(10))).single_flight(&flights, 1);
    let mut finished = pin!(call().into_future());
    assert!(finished.as_mut().await.is_err());
    assert_eq!(call().await.unwrap_err().last_error(), Some(&Down(2)));
}

#[test]
fn blocking_threads_share_a_load() {
    let log = Log::default();
    let (pipeline, flights) = (builder().observer(log.clone()).build().unwrap(), flights());
    let load = |_| {
        while cache_events(&log).len() < 3 {
            std::thread::yield_now();
        }
        Ok::<_, Down>(7)
    };
    let reports = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| pipeline.call_blocking(load).single_flight(&flights, 1).report().wait()))
            .map(|thread| thread.join().unwrap())
    });
    assert!(reports.iter().all(|report| report.result == Ok(7)));
    assert_eq!(reports.iter().map(|report| report.attempts).sum::<u32>(), 1);
}

/// Starts 10,000 calls on one key, aborts a random third of them, and lets the load end. Gives how
/// many loads began and how many ended.
async fn stampede(abort_leader: bool) -> (u32, u32) {
    const CALLERS: usize = 10_000;
    let log = Log::default();
    let (pipeline, cache) =
        (builder().observer(log.clone()).build().unwrap(), cache_for::<u8, u32>(secs(600)));
    let (began, ended, (release, released)) =
        (Upstream::default(), Upstream::default(), watch::channel(false));
    let call = || {
        let (pipeline, cache, began, ended, released) =
            (pipeline.clone(), cache.clone(), began.clone(), ended.clone(), released.clone());
        tokio::spawn(async move {
            let load = async |_| {
                began.load(ms(0)).await?;
                released.clone().wait_for(|&released| released).await.unwrap();
                ended.load(ms(0)).await
            };
            pipeline.call(load).cached(&cache, 1).await
        })
    };
    let leader = call();
    while began.loads() == 0 {
        tokio::task::yield_now().await;
    }
    let mut callers: Vec<_> = (1..CALLERS).map(|_| call()).collect();
    while cache_events(&log).iter().filter(|&&kind| kind == EventKind::Joined).count() < CALLERS - 1 {
        tokio::task::yield_now().await;
    }
    if abort_leader {
        leader.abort();
    }
    let mut dice = 0x9e37_79b9_u32;
    for (index, caller) in callers.iter().enumerate().rev() {
        dice = dice.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if (dice >> 16).is_multiple_of(3) {
            caller.abort();
        }
        // The last aborts race the load's end.
        if index == 1_000 {
            release.send_replace(true);
        }
    }
    callers.push(leader);
    let results: Vec<_> = join_all(callers).await.into_iter().flatten().collect();
    assert!(results.len() > 6_000 && results.iter().all(|result| *result == Ok(1)));
    (began.loads(), ended.loads())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn ten_thousand_misses_make_one_load_while_random_callers_are_cancelled() {
    assert_eq!(stampede(false).await, (1, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn ten_thousand_misses_complete_one_load_when_leaders_are_cancelled_too() {
    let (began, ended) = stampede(true).await;
    assert!(began < 20 && ended == 1, "{began} loads began and {ended} ended");
}
