//! A timeout and a retry on the async-std adapter, beside async-std's own timeout with backon.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use async_std::future::timeout;
use async_std::task;
use backon::{ExponentialBuilder, Retryable};
use resilix_async_std::{Pipeline, Retry};

use crate::contender::{Contender, Work, share, spin};
use crate::suite::Suite;

const LIMIT: Duration = Duration::from_secs(10);

/// Calls are polled in place with a real task's waker, so the scheduler is not timed.
fn in_a_task<F: IntoFuture>(name: &'static str, call: impl Fn() -> F + Sync + 'static) -> Contender {
    Contender::on_threads(name, move |calls| {
        let batch = async || {
            for _ in 0..calls {
                std::hint::black_box(call().await);
            }
        };
        task::block_on(poll_fn(|cx| {
            spin(batch(), cx);
            Poll::Ready(())
        }));
    })
}

pub fn run(suite: &mut Suite) {
    for (name, pending) in [("async-std-ready", 0), ("async-std-pending", 1)] {
        let work = move || Work::new(pending, Ok(1));
        suite.case(name, || {
            let pipeline =
                share(Pipeline::builder().timeout(LIMIT).retry(Retry::attempts(3)).build().unwrap());
            vec![
                in_a_task("resilix", move || pipeline.call(move |_| work())),
                in_a_task("async-std+backon", move || {
                    let backoff = ExponentialBuilder::new().with_jitter().with_jitter_seed(1);
                    timeout(LIMIT, work.retry(backoff).sleep(task::sleep))
                }),
            ]
        });
    }
}
