//! The loop that keeps a connection up.

use std::future::pending;
use std::time::Duration;

use resilix_tokio::pipeline::Builder;
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{
    Attempt, Backoff, Breaker, Budget, Bulkhead, ErrorKind, Jitter, Outcome, Pipeline, RateLimit, Retry,
    Tokio, Verdict,
};
use tokio::time::{Instant, sleep, timeout};

use super::settled;
use crate::support::{Down, Log, after, builder, gauges, ms, secs};

const HOUR: u64 = 3_600_000;

/// Keeps each connection up for the next of its lifetimes, in milliseconds.
struct Peer {
    lifetimes: std::vec::IntoIter<u64>,
    down_since: Instant,
    /// How long it was down before each connection, in milliseconds.
    gaps: Vec<u128>,
}

fn peer(lifetimes: &[u64]) -> Peer {
    Peer { lifetimes: Vec::from(lifetimes).into_iter(), down_since: Instant::now(), gaps: Vec::new() }
}

async fn connect(peer: &mut Peer, _: Attempt) -> Result<Option<u64>, Down> {
    peer.gaps.push(peer.down_since.elapsed().as_millis());
    Ok(peer.lifetimes.next())
}

/// Ends the loop once the peer has no more lifetimes.
async fn serve(peer: &mut Peer, lifetime: Option<u64>) -> Result<(), Down> {
    let Some(lifetime) = lifetime else { return Ok(()) };
    sleep(ms(lifetime)).await;
    peer.down_since = Instant::now();
    Err(Down(0))
}

fn doubling() -> Retry {
    Retry::attempts(2).backoff(Backoff::exponential(ms(100)).cap(secs(1)).jitter(Jitter::None))
}

async fn gaps(settings: Builder<Tokio>, lifetimes: &[u64]) -> Vec<u128> {
    let (pipeline, mut peer) = (settings.build().unwrap(), peer(lifetimes));
    let task = tokio::spawn(async move {
        pipeline.reconnect(&mut peer, connect, serve).await.unwrap();
        peer.gaps
    });
    task.await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_accepts_and_at_once_closes_causes_growing_delays() {
    assert_eq!(gaps(builder().retry(doubling()), &[0; 6]).await, [0, 100, 200, 400, 800, 1_000, 1_000]);
}

#[tokio::test(start_paused = true)]
async fn after_an_hour_of_health_the_first_delay_is_the_shortest_and_no_time_limit_has_run_out() {
    let settings = builder().retry(doubling()).timeout(secs(900)).attempt_timeout(secs(1));
    let lifetimes = [0, 0, 9_999, HOUR, 0, 10_000];
    assert_eq!(gaps(settings, &lifetimes).await, [0, 100, 200, 400, 100, 200, 100]);
}

#[tokio::test(start_paused = true)]
async fn a_custom_backoff_starts_afresh_too() {
    let retry = Retry::forever().backoff(Backoff::custom(|retry| ms(retry.into())).jitter(Jitter::None));
    assert_eq!(gaps(builder().retry(retry), &[0, 0, HOUR, 0]).await, [0, 1, 2, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn no_pipeline_makes_a_hot_loop_or_gives_up() {
    let eager = builder().retry(Retry::attempts(1).backoff(Backoff::none())).build().unwrap();
    for (pipeline, most) in [(builder().build().unwrap(), 30), (Pipeline::standard(), 30), (eager, 161)] {
        let mut peer = peer(&[0; 1_000]);
        assert!(timeout(secs(60), pipeline.reconnect(&mut peer, connect, serve)).await.is_err());
        assert!((5..=most).contains(&peer.gaps.len()), "{} connections in a minute", peer.gaps.len());
    }
}

#[tokio::test(start_paused = true)]
async fn early_drops_open_the_breaker_and_the_loop_waits_it_out() {
    let breaker = Breaker::new().consecutive_failures(3).open_for(secs(15));
    let gaps = gaps(builder().retry(doubling()).breaker(breaker), &[500; 4]).await;
    assert_eq!(gaps, [0, 100, 200, 15_000, 30_000]);
}

#[tokio::test(start_paused = true)]
async fn the_loop_waits_out_an_empty_budget_a_rate_limit_and_a_full_bulkhead() {
    let budget = Budget::new().capacity(1).percent(0).refill_every(secs(20));
    assert_eq!(gaps(builder().retry(doubling().budget(budget)), &[0; 3]).await, [0, 100, 19_900, 20_000]);
    assert_eq!(
        gaps(builder().retry(doubling()).rate_limit(RateLimit::per_minute(1)), &[0]).await,
        [0, 60_000]
    );

    let (pipeline, mut peer) =
        (builder().retry(doubling()).bulkhead(Bulkhead::new(1)).build().unwrap(), peer(&[]));
    let blocker = pipeline.clone().into_permit().now().unwrap();
    tokio::spawn(after(ms(650), async { drop(blocker) }));
    pipeline.reconnect(&mut peer, connect, serve).await.unwrap();
    assert_eq!(peer.gaps, [700]);
}

#[tokio::test(start_paused = true)]
async fn a_stable_connection_is_one_success_that_frees_its_permits_whatever_ends_it() {
    let (log, mut peer) = (Log::default(), peer(&[0, HOUR]));
    let breaker = Breaker::new().consecutive_failures(1).successes_to_close(1).open_for(secs(1));
    let settings = builder().retry(doubling()).breaker(breaker).bulkhead(Bulkhead::new(1));
    let pipeline = settings.observer(log.clone()).build().unwrap();
    let slowly = async |peer: &mut Peer, attempt| after(ms(7), connect(peer, attempt)).await;
    let state = || (pipeline.breaker_state(), gauges(&pipeline).in_flight);
    let (ended, young, stable) = tokio::join!(
        pipeline.reconnect(&mut peer, slowly, serve).stable_after(secs(60)).into_future(),
        after(secs(61), async { state() }),
        after(secs(62), async { state() }),
    );
    assert_eq!(
        (ended, young, stable),
        (Ok(()), (Some(BreakerState::HalfOpen), 1), (Some(BreakerState::Closed), 0))
    );
    assert_eq!(
        settled(&log),
        [Verdict::Transient, Verdict::Success, Verdict::Success].map(|verdict| (verdict, ms(7)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_connect_that_hangs_is_cut_short_and_tried_again() {
    let pipeline = builder().retry(doubling()).timeout(secs(5)).build().unwrap();
    let (start, mut limits) = (Instant::now(), Vec::new());
    let connect = async |limits: &mut Vec<Option<Duration>>, attempt: Attempt| {
        limits.push(attempt.remaining());
        if attempt.number() < 3 { pending().await } else { Ok::<_, Down>(()) }
    };
    pipeline.reconnect(&mut limits, connect, async |_, ()| Ok(())).await.unwrap();
    assert_eq!((start.elapsed(), limits), (ms(10_300), vec![Some(secs(5)); 3]));
}

#[tokio::test(start_paused = true)]
async fn a_permanent_error_stops_the_loop_even_on_a_stable_connection() {
    let pipeline = builder().build().unwrap();
    for lifetime in [0, HOUR] {
        let mut peer = peer(&[lifetime, 0]);
        let banned = |_: &_| Outcome::new(Verdict::Transient).permanent();
        let error = pipeline.reconnect(&mut peer, connect, serve).classify(banned).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.last_error(), peer.gaps.len()),
            (ErrorKind::Failed, Some(&Down(0)), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_loop_at_once_in_a_backoff_a_young_or_stable_connection_or_an_open_breaker() {
    for (lifetimes, at) in [([0, 0], 50), ([HOUR, 0], 50), ([HOUR, 0], 60_000), ([0, 0], 5_000)] {
        let settings = builder().retry(doubling()).breaker(Breaker::new().consecutive_failures(2));
        let pipeline = settings.bulkhead(Bulkhead::new(1)).build().unwrap();
        let (start, mut peer) = (Instant::now(), peer(&lifetimes));
        let error = pipeline.reconnect(&mut peer, connect, serve).cancel(sleep(ms(at))).await.unwrap_err();
        assert_eq!((error.kind(), start.elapsed()), (ErrorKind::Cancelled, ms(at)));
        assert!(pipeline.drain(ms(0)).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_a_drain_or_an_impossible_cost_ends_the_loop() {
    let pipeline = builder().rate_limit(RateLimit::per_second(9)).bulkhead(Bulkhead::new(1)).build().unwrap();
    let mut peer = peer(&[HOUR, 61_000, HOUR]);
    let error = pipeline.reconnect(&mut peer, connect, serve).deadline(secs(60)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DeadlineExceeded);
    let error = pipeline.reconnect(&mut peer, connect, serve).cost(10).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CostTooHigh);
    let drain = after(secs(60), async { pipeline.drain(secs(5)).await });
    let (ended, drained) = tokio::join!(pipeline.reconnect(&mut peer, connect, serve).into_future(), drain);
    assert_eq!((ended.unwrap_err().kind(), drained, peer.gaps.len()), (ErrorKind::Draining, true, 2));
}

#[tokio::test(start_paused = true)]
async fn a_spawned_loop_takes_closures_that_borrow() {
    let task = tokio::spawn(async {
        let (pipeline, host, mut seen) = (Pipeline::standard(), String::from("broker"), Vec::new());
        let served = pipeline.reconnect(
            &mut seen,
            async |_, attempt| Ok::<_, Down>(format!("{host}/{}", attempt.number())),
            async |seen, connection| {
                sleep(ms(1)).await;
                seen.push(connection);
                if seen.len() < 2 { Err(Down(0)) } else { Ok(host.len()) }
            },
        );
        (served.await, seen)
    });
    assert_eq!(task.await.unwrap(), (Ok(6), vec!["broker/1".to_owned(), "broker/2".to_owned()]));
}
