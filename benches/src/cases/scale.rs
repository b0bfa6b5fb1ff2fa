//! The cost of a call, and of leaving the queue, as the number of other calls grows.

use std::collections::VecDeque;
use std::pin::Pin;
use std::time::Duration;

use resilix_tokio::{Bulkhead, Pipeline, Queue};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::contender::{Contender, Work, share};
use crate::suite::Suite;

const LIMIT: Duration = Duration::from_secs(600);

/// Keeps `crowd` calls pending on each thread. A step ends the oldest, by polling it again or by
/// dropping it, and starts another in its place.
fn in_turn<F: Future + 'static>(
    name: &'static str,
    crowd: usize,
    finish: bool,
    call: impl Fn() -> F + Copy + Send + Sync + 'static,
) -> Contender {
    Contender::in_tasks(name, move |cx| {
        let mut calls: VecDeque<Pin<Box<F>>> = (0..crowd).map(|_| Box::pin(call())).collect();
        calls.iter_mut().for_each(|call| assert!(call.as_mut().poll(cx).is_pending()));
        move |steps, cx| {
            for _ in 0..steps {
                calls.rotate_left(1);
                let oldest = calls.back_mut().expect("the crowd is not empty");
                assert!(!finish || oldest.as_mut().poll(cx).is_ready());
                oldest.set(call());
                assert!(oldest.as_mut().poll(cx).is_pending());
            }
        }
    })
}

pub fn run(suite: &mut Suite) {
    for crowd in [10, 100_000] {
        suite.case(&format!("in-flight-{crowd}"), || {
            let pipeline = Pipeline::builder().timeout(LIMIT).bulkhead(Bulkhead::new(1_000_000));
            let (pipeline, slots) = (share(pipeline.build().unwrap()), share(Semaphore::new(1_000_000)));
            vec![
                in_turn("resilix", crowd, true, || pipeline.call(|_| Work::new(1, Ok(1))).into_future()),
                in_turn("tokio", crowd, true, || {
                    timeout(LIMIT, async {
                        let _slot = slots.try_acquire();
                        Work::new(1, Ok(1)).await
                    })
                }),
            ]
        });
        suite.case(&format!("queue-cancel-{crowd}"), || {
            let pipeline =
                Pipeline::builder().timeout(LIMIT).bulkhead(Bulkhead::new(1)).queue(Queue::new(1_000_000));
            let (pipeline, slots) = (share(pipeline.build().unwrap()), share(Semaphore::new(0)));
            std::mem::forget(pipeline.permit().now().unwrap());
            vec![
                in_turn("resilix", crowd, false, || pipeline.call(|_| Work::new(0, Ok(1))).into_future()),
                in_turn("tokio", crowd, false, || timeout(LIMIT, slots.acquire())),
            ]
        });
    }
}
