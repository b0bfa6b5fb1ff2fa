//! Admitting against settling: no limit is passed, and nothing is lost.

use std::sync::Arc;

use super::support::{admit, fill, metrics, settle};
use crate::policy::PolicyMetrics;
use crate::sync::{model, race};
use crate::{AdaptiveLimit, Bulkhead, Policy, RateLimit, Verdict};

/// One of two slots is given back while another thread takes what it can.
fn admit_against_settle<P: Policy<Permit: Send> + Send + Sync + 'static>(policy: P) {
    let policy = Arc::new(policy);
    let (theirs, permit) = (policy.clone(), admit(&policy, 1).unwrap());
    let (taken, retaken) = race(
        move || fill(&theirs, 1),
        || {
            settle(&policy, permit, Verdict::Success);
            u32::from(admit(&policy, 1).is_some())
        },
    );
    assert_eq!(taken + retaken + fill(&policy, 1), 2);
}

#[test]
fn bulkhead_admit_against_settle() {
    model(|| admit_against_settle(Bulkhead::new(2).build().unwrap()));
}

#[test]
fn limiter_admit_against_settle() {
    model(|| admit_against_settle(AdaptiveLimit::new().min(2).max(2).burst(2).build().unwrap()));
}

#[test]
fn bulkhead_admit_against_a_sweep_of_spares() {
    model(|| {
        let bulkhead = Arc::new(Bulkhead::new(2).build().unwrap());
        admit(&bulkhead, 1).unwrap();
        settle(&bulkhead, (), Verdict::Success);
        let theirs = bulkhead.clone();
        let (taken, _) = race(move || fill(&theirs, 1), || metrics(&bulkhead));
        assert_eq!((taken, metrics(&bulkhead)), (2, PolicyMetrics::Bulkhead { in_flight: 2, limit: 2 }));
    });
}

#[test]
fn bucket_admit_against_a_refund() {
    model(|| {
        let bucket = Arc::new(RateLimit::per_second(1).burst(3).build().unwrap());
        let (theirs, permit) = (bucket.clone(), admit(&bucket, 1).unwrap());
        let (taken, ()) = race(move || fill(&theirs, 1), || settle(&bucket, permit, Verdict::Rejected));
        assert!(taken >= 2, "a call was refused while there were tokens");
        assert_eq!(taken + fill(&bucket, 1), 3);
    });
}

#[test]
fn bucket_admit_against_admit_with_leases() {
    const BURST: u32 = 64_000;
    /// The most that a lease pays for at once.
    const COST: u32 = 31;
    /// More than is earned in a lease's life, so that a lease costs just what it holds.
    const SPENT: u32 = 100;
    model(|| {
        let bucket = Arc::new(RateLimit::per_second(1_000_000).burst(BURST).build().unwrap());
        admit(&bucket, SPENT).unwrap();
        // A thread that loses the first race is invited to a lease, which the second race spends.
        for _ in 0..2 {
            let theirs = bucket.clone();
            race(move || admit(&theirs, COST).unwrap(), || admit(&bucket, COST).unwrap());
            admit(&bucket, COST).unwrap();
        }
        let PolicyMetrics::RateLimit { available, .. } = metrics(&bucket) else { unreachable!() };
        admit(&bucket, available).unwrap();
        let admitted = SPENT + available + COST * (6 + fill(&bucket, COST));
        assert!((BURST - BURST / 64..=BURST).contains(&admitted), "{admitted} tokens were spent");
    });
}
