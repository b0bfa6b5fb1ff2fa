//! Changing the settings of a running pipeline, and forcing its breaker.

use std::future::pending;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use resilix_tokio::pipeline::Forced;
use resilix_tokio::policy::{BreakerState, PolicyMetrics};
use resilix_tokio::{
    AdaptiveLimit, Backoff, Breaker, Budget, Bulkhead, ErrorKind, Event, EventKind, Hedge, Outcome, Pipeline,
    Pushback, Queue, RateLimit, Retry, Settings, Throttler, Verdict,
};
use tokio::time::{Instant, advance, sleep};

use super::{MINUTE, SECOND, attempt, touchy};

fn retune(pipeline: &Pipeline, change: impl FnOnce(&mut Settings)) {
    let mut settings = pipeline.settings();
    change(&mut settings);
    pipeline.reconfigure(settings).unwrap();
}

fn admitted(pipeline: &Pipeline) -> usize {
    (0..20).filter(|_| attempt(pipeline, Verdict::Success).is_ok()).count()
}

#[tokio::test(start_paused = true)]
async fn an_open_breaker_stays_open() {
    let pipeline = touchy().build().unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    retune(&pipeline, |settings| settings.breaker = Some(Breaker::new().open_for(2 * MINUTE)));
    assert_eq!(pipeline.permit().now().unwrap_err().retry_after(), Some(MINUTE));
}

#[tokio::test(start_paused = true)]
async fn what_was_spent_stays_spent_for_every_clone() {
    let limit = RateLimit::per_minute;
    for pipeline in [Pipeline::builder().rate_limit(limit(3)), Pipeline::builder().quota("a", limit(3))] {
        let pipeline = pipeline.build().unwrap();
        assert_eq!(admitted(&pipeline), 3);
        retune(&pipeline.clone(), |settings| {
            settings
                .rate_limit
                .iter_mut()
                .chain(settings.quotas.values_mut())
                .for_each(|old| *old = limit(5));
        });
        assert_eq!(admitted(&pipeline), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lower_limit_lets_calls_in_flight_finish_and_then_holds() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(3)).build().unwrap();
    let permits = [(); 3].map(|()| pipeline.permit().now().unwrap());
    retune(&pipeline, |settings| settings.bulkhead = Some(Bulkhead::new(1)));
    for permit in permits {
        assert_eq!(attempt(&pipeline, Verdict::Success), Err(ErrorKind::BulkheadFull));
        permit.settle(Verdict::Success);
    }
    assert_eq!(attempt(&pipeline, Verdict::Success), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_makes_room_admits_the_whole_queue_at_once() {
    let changes: [fn(&mut Settings); 4] = [
        |settings| settings.bulkhead = Some(Bulkhead::new(4)),
        |settings| settings.bulkhead = None,
        |settings| settings.dry_run = true,
        |settings| *settings = Settings::default(),
    ];
    for change in changes {
        let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(3)).build().unwrap();
        let _held = pipeline.permit().now().unwrap();
        let waiting =
            [(); 3].map(|()| tokio::spawn(pipeline.clone().into_permit().deadline(MINUTE).into_future()));
        sleep(SECOND).await;
        let start = Instant::now();
        retune(&pipeline, change);
        let permits = futures_util::future::join_all(waiting).await;
        assert!(permits.iter().all(|permit| matches!(permit, Ok(Ok(_)))));
        assert!(start.elapsed().is_zero());
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_in_flight_keeps_its_deadline_and_the_next_gets_the_new_one() {
    let pipeline = Pipeline::builder().timeout(10 * SECOND).build().unwrap();
    let time_out = async || {
        let start = Instant::now();
        let error = pipeline.call(|_| pending::<Result<(), ()>>()).await.unwrap_err();
        (error.kind(), start.elapsed())
    };
    let (first, second) = tokio::join!(time_out(), async {
        sleep(SECOND).await;
        retune(&pipeline, |settings| settings.timeout = Some(2 * SECOND));
        time_out().await
    });
    assert_eq!([first, second], [(ErrorKind::Timeout, 10 * SECOND), (ErrorKind::Timeout, 2 * SECOND)]);
}

#[tokio::test(start_paused = true)]
async fn removing_retry_ends_a_call_that_would_have_retried_for_ever() {
    let pipeline =
        Pipeline::builder().retry(Retry::forever().backoff(Backoff::constant(SECOND))).build().unwrap();
    let (result, ()) =
        tokio::join!(pipeline.call(async |_| Err::<(), _>("down")).deadline(60 * MINUTE), async {
            sleep(5 * SECOND).await;
            retune(&pipeline, |settings| settings.retry = None);
        });
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Exhausted && error.attempts() < 30, "{error:?}");
}

#[tokio::test(start_paused = true)]
async fn policies_can_be_added_and_removed_while_permits_are_out() {
    let pipeline = Pipeline::builder().build().unwrap();
    let mut every = Settings::standard();
    (every.bulkhead, every.rate_limit) = (Some(Bulkhead::new(4)), Some(RateLimit::per_minute(10)));
    let mut permits = Vec::new();
    for settings in [&every, &Settings::default(), &every] {
        permits.push(pipeline.permit().now().unwrap());
        pipeline.reconfigure(settings.clone()).unwrap();
    }
    permits.into_iter().for_each(|permit| permit.settle(Verdict::Transient));
    let policies = pipeline.health().policies;
    assert!(policies.contains(&PolicyMetrics::Bulkhead { in_flight: 0, limit: 4 }));
    assert!(policies.iter().any(|metrics| matches!(metrics, PolicyMetrics::Limiter { in_flight: 0, .. })));
    assert_eq!(admitted(&pipeline), 10);
}

#[tokio::test(start_paused = true)]
async fn an_invalid_change_leaves_all_of_the_old_settings_in_force() {
    let lender = Pipeline::builder().build().unwrap();
    let pipeline =
        Pipeline::builder().share_budget(&lender).rate_limit(RateLimit::per_minute(2)).build().unwrap();
    let before = format!("{:?}", pipeline.settings());
    let refused_field = |spoil: fn(&mut Settings)| {
        let mut settings = Settings::default();
        spoil(&mut settings);
        pipeline.reconfigure(settings).unwrap_err().field()
    };
    assert_eq!(refused_field(|settings| settings.queue = Some(Queue::new(0))), "queue.capacity");
    assert_eq!(
        refused_field(|settings| settings.quotas = [("new".into(), RateLimit::per_second(1))].into()),
        "quotas"
    );
    assert_eq!(
        refused_field(|settings| settings.retry = Some(Retry::attempts(2).without_budget())),
        "share_budget"
    );
    assert_eq!((format!("{:?}", pipeline.settings()), admitted(&pipeline)), (before, 2));
}

#[test]
fn retuning_under_load_keeps_the_limit_and_loses_no_slot() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).build().unwrap();
    let (inside, done) = (AtomicU32::new(0), AtomicBool::new(false));
    let work = || {
        for _ in 0..2_000 {
            let _ = pipeline
                .call_blocking(|_| {
                    let others = inside.fetch_add(1, Ordering::SeqCst);
                    std::hint::spin_loop();
                    inside.fetch_sub(1, Ordering::SeqCst);
                    assert!(others < 2);
                    Ok::<_, ()>(())
                })
                .wait();
        }
    };
    let outcomes = std::thread::scope(|scope| {
        scope.spawn(|| {
            for limit in [2, 1].into_iter().cycle().take_while(|_| !done.load(Ordering::SeqCst)) {
                let mut settings = if limit == 1 { Settings::standard() } else { Settings::default() };
                settings.bulkhead = Some(Bulkhead::new(limit));
                pipeline.reconfigure(settings).unwrap();
            }
        });
        let outcomes = [(); 4].map(|()| scope.spawn(work)).map(|worker| worker.join());
        done.store(true, Ordering::SeqCst);
        outcomes
    });
    assert!(outcomes.iter().all(Result::is_ok));
    pipeline.metrics(|metrics| {
        if let PolicyMetrics::Bulkhead { in_flight, .. } | PolicyMetrics::Limiter { in_flight, .. } = metrics
        {
            assert_eq!(in_flight, 0);
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_forced_breaker_holds_whatever_calls_and_time_do_and_reports_each_change() {
    let states = Arc::new(Mutex::new(Vec::new()));
    let seen = states.clone();
    let observer = move |event: &Event<'_>| {
        if let EventKind::Breaker { to, .. } = event.kind {
            seen.lock().unwrap().push(to);
        }
    };
    let pipeline = touchy().observer(observer).build().unwrap();
    pipeline.force_breaker(Some(Forced::Open)).unwrap();
    advance(600 * MINUTE).await;
    pipeline.reconfigure(pipeline.settings()).unwrap();
    let refusal = pipeline.permit().now().unwrap_err();
    assert_eq!((refusal.kind(), refusal.retry_after()), (ErrorKind::CircuitOpen, None));

    pipeline.force_breaker(Some(Forced::Closed)).unwrap();
    assert!((0..50).all(|_| attempt(&pipeline, Verdict::Transient).is_ok()));

    pipeline.force_breaker(None).unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    use BreakerState::*;
    assert_eq!(*states.lock().unwrap(), [ForcedOpen, ForcedClosed, Closed, Open]);
}

#[tokio::test(start_paused = true)]
async fn forcing_a_breaker_open_turns_the_queue_away_at_once() {
    let pipeline = touchy().bulkhead(Bulkhead::new(1)).queue(Queue::new(2)).build().unwrap();
    let _held = pipeline.permit().now().unwrap();
    let waiting =
        [(); 2].map(|()| tokio::spawn(pipeline.clone().into_permit().deadline(MINUTE).into_future()));
    sleep(SECOND).await;
    pipeline.force_breaker(Some(Forced::Open)).unwrap();
    for call in waiting {
        assert_eq!(call.await.unwrap().unwrap_err().kind(), ErrorKind::CircuitOpen);
    }
}

#[test]
fn forcing_a_breaker_that_is_not_there_is_an_error() {
    let error = Pipeline::builder().build().unwrap().force_breaker(Some(Forced::Open)).unwrap_err();
    assert_eq!(error.to_string(), "breaker is not set");
}

#[tokio::test(start_paused = true)]
async fn every_policy_takes_its_new_settings() {
    let pipeline =
        Pipeline::builder().settings(Settings::standard()).pushback(Pushback::new()).build().unwrap();
    retune(&pipeline, |settings| {
        settings.retry = Some(Retry::attempts(3).budget(Budget::new().capacity(7)));
        settings.hedge = Hedge::after(SECOND);
        settings.adaptive_limit = Some(AdaptiveLimit::new().max(2));
        settings.pushback = Some(Pushback::new().cap(SECOND));
        settings.breaker = Some(Breaker::new().consecutive_failures(1).open_for(MINUTE));
        settings.throttler = Some(Throttler::new().minimum_calls(1).max_refusal_percent(3));
    });
    let overloaded = pipeline.permit().now().unwrap();
    assert!(pipeline.health().policies.contains(&PolicyMetrics::Limiter { in_flight: 1, limit: 2 }));
    attempt(&pipeline, Verdict::Transient).unwrap();
    overloaded.settle(Outcome::new(Verdict::Overload).retry_after(MINUTE));

    let (policies, state) = (pipeline.health().policies, BreakerState::Open);
    for expected in [
        PolicyMetrics::Budget { available: 7, capacity: 7 },
        PolicyMetrics::Hedge { delay: Some(SECOND) },
        PolicyMetrics::Pushback { paused_for: Some(SECOND) },
        PolicyMetrics::Breaker {
            state,
            calls: 0,
            failures: 0,
            slow: 0,
            probes: 0,
            retry_after: Some(MINUTE),
        },
        PolicyMetrics::Throttler { requests: 2, accepts: 0, refusing_percent: 3 },
    ] {
        assert!(policies.contains(&expected), "{expected:?} is not in {policies:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_probe_keeps_its_slot_and_a_ramp_its_length() {
    let breaker =
        Breaker::new().consecutive_failures(1).open_for(MINUTE).successes_to_close(1).ramp_for(MINUTE);
    let pipeline = Pipeline::builder().breaker(breaker.window(2 * SECOND)).build().unwrap();
    attempt(&pipeline, Verdict::Transient).unwrap();
    advance(MINUTE).await;
    let probe = pipeline.permit().now().unwrap();
    retune(&pipeline, |_| {});
    advance(20 * SECOND).await;
    assert_eq!(attempt(&pipeline, Verdict::Success), Err(ErrorKind::CircuitOpen));
    assert!(matches!(pipeline.health().policies[0], PolicyMetrics::Breaker { probes: 1, .. }));

    probe.settle(Verdict::Success);
    retune(&pipeline, |_| {});
    advance(MINUTE - SECOND).await;
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Ramping));
    retune(&pipeline, |settings| settings.breaker = Some(Breaker::new()));
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}
