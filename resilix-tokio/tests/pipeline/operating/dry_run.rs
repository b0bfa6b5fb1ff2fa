//! Admitting everything, and reporting what would have been refused.

use std::sync::{Arc, Mutex};

use resilix_tokio::pipeline::Builder;
use resilix_tokio::random::{Random, SeededRandom};
use resilix_tokio::{
    AdaptiveLimit, Breaker, Bulkhead, ErrorKind, Event, EventKind, Observer, Outcome, Pipeline, Pushback,
    Queue, RateLimit, Throttler, Tokio, Verdict,
};
use tokio::time::{Instant, advance};

use super::{MINUTE, SECOND, attempt, touchy};

/// The refusals that a dry run let through.
#[derive(Default)]
struct Spared(Mutex<Vec<ErrorKind>>);

impl Observer for Spared {
    fn observe(&self, event: &Event<'_>) {
        if let EventKind::Refused { kind, dry_run: true } = event.kind {
            self.0.lock().unwrap().push(kind);
        }
    }
}

fn dry(builder: Builder<Tokio>) -> (Pipeline<(), Arc<Spared>>, Arc<Spared>) {
    let spared = Arc::<Spared>::default();
    (builder.dry_run(true).observer(spared.clone()).build().unwrap(), spared)
}

#[tokio::test(start_paused = true)]
async fn it_admits_everything_and_reports_just_what_the_same_pipeline_refuses() {
    let builder = || {
        Pipeline::builder()
            .seed(7)
            .pushback(Pushback::new())
            .breaker(Breaker::new().open_for(5 * SECOND))
            .throttler(Throttler::new())
            .adaptive_limit(AdaptiveLimit::new().max(5))
            .bulkhead(Bulkhead::new(4))
            .rate_limit(RateLimit::per_second(6))
    };
    let (real, (trial, spared)) = (builder().build().unwrap(), dry(builder()));
    let (mut random, mut refused) = (SeededRandom::new(1), Vec::new());
    for round in 0..400 {
        let mut permits = Vec::new();
        for _ in 0..random.draw() % 7 {
            let permit = real.permit().now().inspect_err(|error| refused.push(error.kind())).ok();
            permits.push((permit, trial.permit().now().unwrap()));
        }
        advance(SECOND / 4).await;
        for (permit, on_trial) in permits {
            let outcome = match random.draw() % 50 {
                0 => Outcome::new(Verdict::Overload).retry_after(SECOND),
                _ if round % 100 > 80 => Verdict::Transient.into(),
                _ => Verdict::Success.into(),
            };
            permit.into_iter().for_each(|permit| permit.settle(outcome));
            on_trial.settle(outcome);
        }
    }
    assert_eq!(*spared.0.lock().unwrap(), refused);
    for kind in [ErrorKind::Paused, ErrorKind::CircuitOpen, ErrorKind::BulkheadFull, ErrorKind::RateLimited] {
        assert!(refused.contains(&kind), "{kind}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_call_waits_for_a_token_or_a_pause() {
    let builder = Pipeline::builder().pushback(Pushback::new()).rate_limit(RateLimit::per_minute(1));
    let (pipeline, spared) = dry(builder.queue(Queue::new(9)));
    let (start, first) = (Instant::now(), pipeline.permit().await.unwrap());
    assert_eq!(pipeline.call(async |_| Ok::<_, ()>(1)).await.unwrap(), 1);
    first.settle(Outcome::new(Verdict::Overload).retry_after(MINUTE));
    assert_eq!(pipeline.call(async |_| Ok::<_, ()>(2)).await.unwrap(), 2);
    assert!(start.elapsed().is_zero());
    assert_eq!(*spared.0.lock().unwrap(), [ErrorKind::RateLimited, ErrorKind::Paused]);
}

#[tokio::test(start_paused = true)]
async fn time_limits_still_end_a_call() {
    let (pipeline, _) = dry(Pipeline::builder().timeout(SECOND));
    let error = pipeline.call(|_| std::future::pending::<Result<(), ()>>()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn ending_it_enforces_what_the_policies_have_learned() {
    let (pipeline, _) = dry(touchy());
    assert_eq!(
        [Verdict::Transient, Verdict::Success].map(|verdict| attempt(&pipeline, verdict)),
        [Ok(()); 2]
    );
    let mut settings = pipeline.settings();
    settings.dry_run = false;
    pipeline.reconfigure(settings).unwrap();
    assert_eq!(attempt(&pipeline, Verdict::Success), Err(ErrorKind::CircuitOpen));
}
