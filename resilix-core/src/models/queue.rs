//! The queue: whatever the order, a call that can be admitted is woken.

use super::support::{Pipeline, builder, endless_call, load, quick_call};
use crate::sync::{model, race};
use crate::{AdaptiveLimit, Bulkhead, Queue, RateLimit, Verdict};

fn one_slot() -> Pipeline {
    builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(2)).build().unwrap()
}

fn release_against_joining(pipeline: &Pipeline) {
    let (permit, call) = (pipeline.permit().now().unwrap(), quick_call(pipeline));
    let (call, ()) = race(|| call.run(), || permit.settle(Verdict::Success));
    assert_eq!((call.finish(), load(pipeline)), (Some(Ok(())), (0, 0)));
}

#[test]
fn bulkhead_release_against_a_call_joining() {
    model(|| release_against_joining(&one_slot()));
}

#[test]
fn limiter_release_against_a_call_joining() {
    model(|| {
        let limit = AdaptiveLimit::new().min(1).max(1).burst(1);
        release_against_joining(&builder().adaptive_limit(limit).queue(Queue::new(1)).build().unwrap());
    });
}

#[test]
fn waiter_cancelled_as_it_is_granted() {
    model(|| {
        let pipeline = one_slot();
        let permit = pipeline.permit().now().unwrap();
        let (head, next) = (endless_call(&pipeline).run(), quick_call(&pipeline).run());
        // The head is dropped before it is woken, once it is woken, or with the slot in hand.
        race(|| drop(head.run()), || permit.settle(Verdict::Success));
        assert_eq!((next.finish(), load(&pipeline)), (Some(Ok(())), (0, 0)));
    });
}

#[test]
fn woken_waiter_against_a_newcomer() {
    model(|| {
        let pipeline = one_slot();
        let (permit, head) = (pipeline.permit().now().unwrap(), quick_call(&pipeline).run());
        permit.settle(Verdict::Success);
        // The newcomer may hold the slot for a moment, before it sees that it may not pass.
        let (head, _) = race(|| head.run(), || pipeline.permit().now().is_ok());
        assert_eq!((head.finish(), load(&pipeline)), (Some(Ok(())), (0, 0)));
    });
}

#[test]
fn call_against_one_that_holds_the_slot_until_a_later_policy_refuses() {
    model(|| {
        let limits = builder().bulkhead(Bulkhead::new(1)).rate_limit(RateLimit::per_second(5).burst(5));
        let pipeline = limits.queue(Queue::new(1)).build().unwrap();
        let call = quick_call(&pipeline);
        let (call, _) = race(|| call.run(), || pipeline.permit().cost(6).now().is_ok());
        assert_eq!((call.finish(), load(&pipeline)), (Some(Ok(())), (0, 0)));
    });
}
