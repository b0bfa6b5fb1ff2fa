//! A breaker's transitions against results and calls that arrive meanwhile.

use core::time::Duration;
use std::sync::Arc;

use super::support::{NOW, admit, env, metrics, settle};
use crate::policy::{BreakerPolicy, BreakerState, PolicyMetrics, Request};
use crate::sync::{model, race};
use crate::{Breaker, Policy, Verdict};

const OPEN_FOR: Duration = Duration::from_secs(1);

/// It has seen one success, so that the next ones are counted without its lock.
fn breaker(failures: u32) -> Arc<BreakerPolicy> {
    let breaker = Breaker::new().consecutive_failures(failures).open_for(OPEN_FOR).build().unwrap();
    settle(&breaker, admit(&breaker, 1).unwrap(), Verdict::Success);
    Arc::new(breaker)
}

fn window(breaker: &BreakerPolicy) -> (BreakerState, u32, u32) {
    let PolicyMetrics::Breaker { state, calls, failures, .. } = metrics(breaker) else { unreachable!() };
    (state, calls, failures)
}

#[test]
fn opening_against_a_late_success() {
    model(|| {
        let breaker = breaker(1);
        let (theirs, late, failing) =
            (breaker.clone(), admit(&breaker, 1).unwrap(), admit(&breaker, 1).unwrap());
        race(
            move || settle(&theirs, late, Verdict::Success),
            || settle(&breaker, failing, Verdict::Transient),
        );
        assert_eq!(breaker.state(NOW), BreakerState::Open);
        assert!(admit(&breaker, 1).is_none());
    });
}

#[test]
fn closing_afresh_against_a_late_result() {
    fn against(verdict: Verdict) {
        let breaker = breaker(1);
        let (theirs, late) = (breaker.clone(), admit(&breaker, 1).unwrap());
        race(move || settle(&theirs, late, verdict), || breaker.reset());
        assert_eq!(window(&breaker), (BreakerState::Closed, 0, 0));
    }
    model(|| against(Verdict::Success));
    model(|| against(Verdict::Transient));
}

#[test]
fn counting_a_failure_against_a_success() {
    model(|| {
        let breaker = breaker(5);
        let (theirs, good, bad) = (breaker.clone(), admit(&breaker, 1).unwrap(), admit(&breaker, 1).unwrap());
        race(move || settle(&theirs, good, Verdict::Success), || settle(&breaker, bad, Verdict::Transient));
        assert_eq!(window(&breaker), (BreakerState::Closed, 3, 1));
    });
}

#[test]
fn probe_against_probe() {
    model(|| {
        let breaker = breaker(1);
        settle(&breaker, admit(&breaker, 1).unwrap(), Verdict::Transient);
        let probe = move || breaker.admit(&mut Request::new(), &mut env(NOW + OPEN_FOR)).is_ok();
        let (theirs, ours) = race(probe.clone(), probe);
        assert_ne!(theirs, ours);
    });
}
