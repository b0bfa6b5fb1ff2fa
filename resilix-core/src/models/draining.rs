//! A drain never reports that all calls have ended while one goes on.

use core::time::Duration;

use super::support::{Pipeline, Task, builder, endless_call, pause};
use crate::sync::{model, race};
use crate::{Backoff, Bulkhead, ErrorKind, Jitter, Retry};

fn is_drained(pipeline: &Pipeline) -> bool {
    pipeline.drain_blocking(Duration::ZERO)
}

fn drain_against_a_new_call(pipeline: &Pipeline) {
    let call = endless_call(pipeline);
    let (call, drained) = race(|| call.run(), || is_drained(pipeline));
    let ended = call.finish();
    assert!(ended == Some(Err(ErrorKind::Draining)) || (ended.is_none() && !drained), "{ended:?}, {drained}");
    assert!(is_drained(pipeline));
}

#[test]
fn drain_against_a_call_that_the_gate_counts() {
    model(|| drain_against_a_new_call(&builder().build().unwrap()));
}

#[test]
fn drain_against_a_call_that_the_bulkhead_counts() {
    model(|| drain_against_a_new_call(&builder().bulkhead(Bulkhead::new(2)).build().unwrap()));
}

#[test]
fn drain_against_a_call_passing_from_its_permit_to_a_backoff() {
    model(|| {
        let backoff = Backoff::constant(Duration::from_secs(1)).jitter(Jitter::None);
        let retry = Retry::attempts(2).backoff(backoff).without_budget();
        let pipeline = builder().bulkhead(Bulkhead::new(2)).retry(retry).build().unwrap();
        let theirs = pipeline.clone();
        let fail = |_| async {
            pause().await;
            Err::<(), _>(())
        };
        let call = Task::new(async move { theirs.call(fail).await.is_ok() }).run();
        let (call, drained) = race(|| call.resume(), || is_drained(&pipeline));
        assert_eq!((drained, call.finish()), (false, None));
        assert!(is_drained(&pipeline));
    });
}
