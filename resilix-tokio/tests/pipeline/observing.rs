//! Events, metrics, reports and fallbacks.

use std::sync::{Arc, Mutex, OnceLock};

use resilix_tokio::policy::BreakerState;
use resilix_tokio::{
    Attempt, Breaker, Ending, ErrorKind, Event, EventKind, Metrics, Observer, Pipeline, Retry, Source,
    Verdict,
};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn events_tell_a_calls_story_under_its_name_and_trace_id() {
    let log = Log::default();
    let pipeline = builder()
        .name("catalog")
        .attempt_timeout(secs(2))
        .retry(every(ms(100), Retry::attempts(3)))
        .breaker(Breaker::new().consecutive_failures(2))
        .observer(log.clone())
        .build()
        .unwrap();
    let op = async |attempt: Attempt| {
        if attempt.number() == 1 { fail(attempt).await } else { hang(attempt).await }
    };
    pipeline.call(op).trace_id(0xabc).await.unwrap_err();
    assert_eq!(
        log.kinds(),
        [
            EventKind::Attempt { number: 1, hedge: false },
            EventKind::Settled { verdict: Verdict::Transient, latency: ms(0) },
            EventKind::Retry { delay: ms(100) },
            EventKind::Attempt { number: 2, hedge: false },
            EventKind::Breaker { from: BreakerState::Closed, to: BreakerState::Open },
            EventKind::Settled { verdict: Verdict::Timeout, latency: secs(2) },
            EventKind::TimedOut { kind: ErrorKind::AttemptTimeout },
            EventKind::Retry { delay: ms(100) },
            EventKind::Refused { kind: ErrorKind::CircuitOpen, dry_run: false },
            EventKind::Finished {
                ending: Ending::Failure(ErrorKind::CircuitOpen),
                attempts: 2,
                elapsed: ms(2_200)
            },
        ]
    );
    for (name, trace_id, _) in log.events() {
        assert_eq!((&*name, &*trace_id.to_string()), ("catalog", "00000000000000000000000000000abc"));
    }
}

#[tokio::test(start_paused = true)]
async fn made_trace_ids_differ_and_do_not_disturb_seeded_decisions() {
    let (log, retrying) = (Log::default(), || builder().retry(Retry::attempts(8)));
    let (plain, watched) = (retrying().build().unwrap(), retrying().observer(log.clone()).build().unwrap());
    let mut ids = Vec::new();
    for _ in 0..3 {
        let start = tokio::time::Instant::now();
        plain.call(fail).await.unwrap_err();
        let unwatched = start.elapsed();
        let report = watched.call(fail).report().await;
        assert_eq!((report.elapsed, report.trace_id), (unwatched, log.events().last().unwrap().1));
        ids.push(report.trace_id);
    }
    ids.dedup();
    assert_eq!(ids.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn three_retryable_values_count_as_one_exhausted_call() {
    let metrics = Arc::new(Metrics::new());
    let pipeline = builder().retry(Retry::attempts(3)).observer(metrics.clone()).build().unwrap();
    assert_eq!(pipeline.call(async |_| Ok::<_, Down>(503)).classify(|_| Verdict::Overload).await, Ok(503));
    let counts = metrics.counts();
    assert_eq!(
        (counts.calls, counts.successes, counts.exhausted, counts.attempts, counts.retries),
        (1, 0, 1, 3, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn an_observer_can_read_the_pipeline_as_the_breaker_trips() {
    #[derive(Default)]
    struct Reader {
        pipeline: OnceLock<Pipeline<(), Arc<Reader>>>,
        seen: Mutex<Vec<Option<BreakerState>>>,
    }
    impl Observer for Reader {
        fn observe(&self, event: &Event<'_>) {
            let pipeline = self.pipeline.get().unwrap();
            gauges(pipeline);
            if let EventKind::Breaker { .. } = event.kind {
                self.seen.lock().unwrap().push(pipeline.breaker_state());
            }
        }
    }
    let reader = Arc::new(Reader::default());
    let pipeline =
        builder().breaker(Breaker::new().consecutive_failures(1)).observer(reader.clone()).build().unwrap();
    reader.pipeline.get_or_init(|| pipeline).call(fail).await.unwrap_err();
    assert_eq!(*reader.seen.lock().unwrap(), [Some(BreakerState::Open)]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_runs_outside_the_time_limit_and_can_decline() {
    let log = Log::default();
    let pipeline = builder().timeout(secs(1)).observer(log.clone()).build().unwrap();
    let slow_default = |_| after(secs(5), async { Ok(0) });
    let report = pipeline.call(hang).fallback(slow_default).report().await;
    assert_eq!((report.result, report.source, report.elapsed), (Ok(0), Source::Fallback, secs(6)));
    let ending = Ending::Value(Source::Fallback);
    assert_eq!(log.kinds().last(), Some(&EventKind::Finished { ending, attempts: 1, elapsed: secs(6) }));

    assert_eq!(pipeline.call(succeed).fallback(slow_default).await, Ok(1));
    let declined = pipeline.call(fail).fallback(async |error| Err(error)).await.unwrap_err();
    assert_eq!((declined.kind(), declined.into_last_error()), (ErrorKind::Failed, Some(Down(1))));
    let cancelled = pipeline.call(fail).fallback(slow_default).cancel(tokio::time::sleep(secs(2))).await;
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_permit_has_a_trace_id_only_if_it_is_given_one_or_observed() {
    let (log, unobserved) = (Log::default(), builder().build().unwrap());
    assert_eq!(unobserved.permit().now().unwrap().trace_id(), None);
    assert_eq!(unobserved.permit().trace_id(7).now().unwrap().trace_id(), Some(7.into()));

    let observed = builder().observer(log.clone()).build().unwrap();
    let made = observed.permit().now().unwrap().trace_id();
    assert_eq!(made, Some(log.events()[0].1));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_event_names_only_the_limit_that_ran_out() {
    let log = Log::default();
    let pipeline = builder().timeout(secs(1)).observer(log.clone()).build().unwrap();
    pipeline.call(hang).await.unwrap_err();
    let timeouts = log.kinds().into_iter().filter(|kind| matches!(kind, EventKind::TimedOut { .. }));
    assert_eq!(timeouts.collect::<Vec<_>>(), [EventKind::TimedOut { kind: ErrorKind::Timeout }]);
}
