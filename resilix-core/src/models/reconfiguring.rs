//! New settings against calls that are under way.

use std::sync::Arc;

use super::support::{NOW, Pipeline, admit, builder, fill, load, quick_call};
use crate::config::{Live, Tunable};
use crate::policy::RateLimitPolicy;
use crate::sync::{model, race};
use crate::{Bulkhead, Queue, RateLimit, Settings};

fn reconfigure(pipeline: &Pipeline, change: impl FnOnce(&mut Settings)) {
    let mut settings = pipeline.settings();
    change(&mut settings);
    pipeline.reconfigure(settings).unwrap();
}

#[test]
fn raising_a_limit_against_a_call_joining_the_queue() {
    model(|| {
        let pipeline = builder().bulkhead(Bulkhead::new(1)).queue(Queue::new(1)).build().unwrap();
        let (_permit, call) = (pipeline.permit().now().unwrap(), quick_call(&pipeline));
        let raise = || reconfigure(&pipeline, |settings| settings.bulkhead = Some(Bulkhead::new(2)));
        let (call, ()) = race(|| call.run(), raise);
        assert_eq!((call.finish(), load(&pipeline)), (Some(Ok(())), (1, 0)));
    });
}

#[test]
fn adding_a_bulkhead_against_a_call() {
    model(|| {
        let pipeline = builder().build().unwrap();
        let call = quick_call(&pipeline);
        let add = || reconfigure(&pipeline, |settings| settings.bulkhead = Some(Bulkhead::new(1)));
        let (ended, ()) = race(|| call.finish(), add);
        assert_eq!((ended, load(&pipeline)), (Some(Ok(())), (0, 0)));
    });
}

#[test]
fn changing_a_rate_against_a_call() {
    fn change_to(limit: RateLimit) {
        let rate = Arc::new(RateLimitPolicy::<Live<RateLimit>>::live(RateLimit::per_second(1_000).burst(3)));
        let (theirs, _permit) = (rate.clone(), admit(&rate, 1).unwrap());
        race(move || admit(&theirs, 1).unwrap(), || rate.retune(limit, NOW));
        assert_eq!(fill(&rate, 1), 1);
    }
    model(|| change_to(RateLimit::per_minute(7).burst(3)));
    model(|| change_to(RateLimit::per_minute(3)));
}
