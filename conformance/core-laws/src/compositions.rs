//! Options, tuples and pointers of lawful policies are lawful.

use std::sync::Arc;
use std::time::Duration;

use resilix_core::policy::{BulkheadPolicy, FairnessPolicy};
use resilix_core::{Breaker, Bulkhead, Pushback, RateLimit, Throttler};

use crate::Cases;

#[test]
fn the_order_of_a_pipeline() {
    Cases::default().check(|| {
        (
            Pushback::new().build().unwrap(),
            Breaker::new().open_for(Duration::from_secs(1)).build().unwrap(),
            FairnessPolicy::<8>::new(),
            Throttler::new().build().unwrap(),
            Bulkhead::new(12).build().unwrap(),
            RateLimit::per_second(20).burst(10).build().unwrap(),
        )
    });
}

#[test]
fn limits_outside_the_policies_that_refuse() {
    Cases::default().check(|| {
        (
            RateLimit::per_minute(100).build().unwrap(),
            (RateLimit::per_second(7).burst(9).build().unwrap(), Bulkhead::new(5).build().unwrap()),
            Breaker::new().consecutive_failures(2).build().unwrap(),
        )
    });
}

#[test]
fn options_and_pointers() {
    Cases::default().check(|| {
        let leaked: &_ = Box::leak(Box::new(Breaker::new().build().unwrap()));
        ((), None::<BulkheadPolicy>, leaked, Some(Arc::new(Bulkhead::new(3).build().unwrap())))
    });
}
