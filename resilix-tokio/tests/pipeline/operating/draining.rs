//! Refusing new calls, and waiting for the rest.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use resilix_tokio::pipeline::Builder;
use resilix_tokio::{Backoff, Bulkhead, ErrorKind, Jitter, Pipeline, Queue, Retry, Settings, Tokio, Verdict};
use tokio::time::{Instant, sleep};

use super::{MINUTE, SECOND, attempt};

/// A bulkhead counts calls in a way of its own.
fn with_and_without_a_bulkhead(builder: impl Fn() -> Builder<Tokio>) -> [Pipeline; 2] {
    [builder(), builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(4))]
        .map(|builder| builder.build().unwrap())
}

/// Whether it drained, and after how many whole seconds.
async fn drain(pipeline: &Pipeline, limit: Duration) -> (bool, u64) {
    let (pipeline, start) = (pipeline.clone(), Instant::now());
    let drained = tokio::spawn(async move { pipeline.drain(limit).await }).await.unwrap();
    (drained, start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn new_calls_are_refused_unsent_until_it_resumes() {
    let pipeline = Pipeline::standard();
    assert_eq!(drain(&pipeline, MINUTE).await, (true, 0));
    let error = pipeline.call(async |_| Ok::<_, ()>(())).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts(), error.may_have_run()), (ErrorKind::Draining, 0, false));
    pipeline.resume();
    assert_eq!(attempt(&pipeline, Verdict::Success), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_attempts_backoffs_and_the_queue() {
    let retry = Retry::attempts(2).backoff(Backoff::constant(10 * SECOND).jitter(Jitter::None));
    for (pipeline, seconds) in
        with_and_without_a_bulkhead(|| Pipeline::builder().retry(retry)).iter().zip([14, 16])
    {
        let call = || {
            pipeline.call(|attempt| async move {
                sleep(2 * SECOND).await;
                if attempt.number() == 1 { Err("reset") } else { Ok(()) }
            })
        };
        let (first, second, drained) = tokio::join!(biased; call(), call(), drain(pipeline, MINUTE));
        assert!(first.is_ok() && second.is_ok());
        assert_eq!(drained, (true, seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn it_gives_up_at_its_limit_and_a_dropped_permit_ends_the_wait() {
    for pipeline in with_and_without_a_bulkhead(Pipeline::builder) {
        let permit = pipeline.permit().now().unwrap();
        // The permit still counts once the policy that gave it is gone.
        pipeline.reconfigure(Settings::default()).unwrap();
        assert_eq!(drain(&pipeline, Duration::ZERO).await, (false, 0));
        assert_eq!(drain(&pipeline, 3 * SECOND).await, (false, 3));
        let (drained, ()) = tokio::join!(drain(&pipeline, Duration::MAX), async {
            sleep(SECOND).await;
            drop(permit);
        });
        assert_eq!(drained, (true, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn it_waits_for_a_call_that_a_dry_run_let_through() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).dry_run(true).build().unwrap();
    let [admitted, _let_through] = [(); 2].map(|()| pipeline.permit().now().unwrap());
    drop(admitted);
    assert_eq!(drain(&pipeline, SECOND).await, (false, 1));
    assert_eq!(attempt(&pipeline, Verdict::Success), Err(ErrorKind::Draining));
}

#[test]
fn no_operation_runs_after_a_drain_that_raced_with_it_has_ended() {
    for pipeline in (0..20).flat_map(|_| with_and_without_a_bulkhead(Pipeline::builder)) {
        let (drained, start) = (AtomicBool::new(false), Barrier::new(3));
        let call_until_refused = || {
            start.wait();
            while let Ok(late) =
                pipeline.call_blocking(|_| Ok::<_, ()>(drained.load(Ordering::SeqCst))).wait()
            {
                assert!(!late);
            }
        };
        std::thread::scope(|scope| {
            let _callers = [(); 2].map(|()| scope.spawn(call_until_refused));
            start.wait();
            assert!(pipeline.drain_blocking(MINUTE));
            drained.store(true, Ordering::SeqCst);
        });
    }
}
