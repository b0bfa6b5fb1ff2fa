//! The reused timers, where reuse could go wrong.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use resilix_tokio::{ErrorKind, Pipeline};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::support::*;

fn paused_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Leaves a set timer behind, and then checks that a limit is met exactly.
async fn finish_then_time_out(pipeline: Pipeline) {
    pipeline.call(|attempt| after(ms(10), succeed(attempt))).await.unwrap();
    let report = pipeline.call(hang).report().await;
    assert_eq!((report.result.unwrap_err().kind(), report.elapsed), (ErrorKind::Timeout, secs(5)));
    pipeline.call(|attempt| after(ms(10), succeed(attempt))).await.unwrap();
}

#[test]
fn one_pipeline_serves_several_runtimes_on_one_thread() {
    let pipeline = builder().timeout(secs(5)).build().unwrap();
    let (one, other) = (paused_runtime(), paused_runtime());
    for runtime in [&one, &other, &one, &other] {
        runtime.block_on(finish_then_time_out(pipeline.clone()));
        runtime.block_on(runtime.spawn(finish_then_time_out(pipeline.clone()))).unwrap();
    }
    drop(other);
    paused_runtime().block_on(finish_then_time_out(pipeline.clone()));
    one.block_on(finish_then_time_out(pipeline));
}

#[tokio::test(start_paused = true)]
async fn a_reused_timer_is_neither_early_nor_late() {
    let pipeline = builder().build().unwrap();
    for (left_behind, limit, idle) in [(1, 60, 0), (60, 1, 0), (1, 5, 2), (5, 5, 0)] {
        pipeline.call(|attempt| after(ms(1), succeed(attempt))).deadline(secs(left_behind)).await.unwrap();
        sleep(secs(idle)).await;
        assert_eq!(pipeline.call(hang).deadline(secs(limit)).report().await.elapsed, secs(limit));
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_task_is_not_kept_alive_by_its_waker() {
    struct Task;
    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            panic!("nothing is due");
        }
    }
    let (task, pipeline) = (Arc::new(Task), builder().timeout(secs(5)).build().unwrap());
    let mut call = Box::pin(pipeline.call(hang).into_future());
    assert!(call.as_mut().poll(&mut Context::from_waker(&Waker::from(task.clone()))).is_pending());
    assert_eq!(Arc::strong_count(&task), 2);
    drop(call);
    assert_eq!(Arc::strong_count(&task), 1);
    sleep(secs(10)).await;
}

#[tokio::test]
async fn an_operation_that_spends_the_tasks_budget_still_times_out() {
    let greedy = async |_| -> Result<(), Down> {
        loop {
            tokio::task::coop::consume_budget().await;
        }
    };
    let pipeline = builder().timeout(ms(1)).build().unwrap();
    assert_eq!(pipeline.call(greedy).await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn a_runtime_shuts_down_with_calls_in_flight() {
    let pipeline = builder().timeout(secs(5)).bulkhead(resilix_tokio::Bulkhead::new(9)).build().unwrap();
    let runtime = paused_runtime();
    runtime.spawn(pipeline.clone().into_call(hang).into_future());
    runtime.block_on(tokio::task::yield_now());
    assert_eq!(gauges(&pipeline).in_flight, 1);
    drop(runtime);
    assert_eq!(gauges(&pipeline).in_flight, 0);
}

#[cfg(feature = "fast-clock")]
#[tokio::test]
async fn the_fast_clock_shares_a_thread_with_the_default_one() {
    let (usual, fast) = (builder().build().unwrap(), resilix_tokio::FastPipeline::builder().build().unwrap());
    let yields = async |attempt| {
        tokio::task::yield_now().await;
        succeed(attempt).await
    };
    fast.call(yields).deadline(secs(3_600)).await.unwrap();
    usual.call(hang).deadline(ms(2)).await.unwrap_err();
    usual.call(yields).deadline(secs(3_600)).await.unwrap();
    let start = std::time::Instant::now();
    let error = fast.call(hang).deadline(start + ms(2)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::DeadlineExceeded && start.elapsed() >= ms(2));
}
