//! Each law catches a policy that breaks it.

use std::cell::Cell;
use std::time::Duration;

use resilix_conformance::laws::{Law, Laws};
use resilix_core::policy::{Env, PolicyMetrics, Refusal, Request, Settlement, Wait};
use resilix_core::time::Instant;
use resilix_core::{ErrorKind, Policy, Verdict};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    KeepsAbandonedSlots,
    FreesTimeoutsTwice,
    LearnsFromRejection,
    HidesWhatRejectionTaught,
    ResetKeepsCooldown,
    ResetForgetsPermits,
    RestoreIgnoresTimeAway,
    SnapshotHoldsClockReading,
}

/// A user's policy: eight slots, and a cooldown after a failure.
struct Cooldown {
    fault: Fault,
    in_flight: Cell<i32>,
    until: Cell<Instant>,
    rejections: Cell<u32>,
}

fn laws(fault: Fault) -> Laws<impl Fn() -> Cooldown> {
    Laws::new(move || Cooldown {
        fault,
        in_flight: 0.into(),
        until: Instant::ZERO.into(),
        rejections: 0.into(),
    })
}

impl Policy for Cooldown {
    type Permit = ();
    type Snapshot = Duration;

    fn admit(&self, _: &mut Request, env: &mut impl Env) -> Result<(), Refusal> {
        let wait = match self.until.get() - env.now() {
            _ if self.in_flight.get() >= 8 => Wait::ForRelease,
            _ if self.rejections.get() > 50 => Wait::No,
            Duration::ZERO => {
                self.in_flight.update(|taken| taken + 1);
                return Ok(());
            }
            left => Wait::For(left),
        };
        Err(Refusal::new(ErrorKind::Refused, wait))
    }

    fn settle(&self, (): (), settlement: &Settlement, env: &mut impl Env) {
        assert!(self.in_flight.get() > 0 || self.fault != Fault::ResetForgetsPermits, "no slot to free");
        let freed = match (self.fault, settlement.verdict()) {
            (Fault::KeepsAbandonedSlots, Verdict::Abandoned) => 0,
            (Fault::FreesTimeoutsTwice, Verdict::Timeout) => 2,
            _ => 1,
        };
        self.in_flight.update(|taken| taken - freed);
        match (self.fault, settlement.verdict()) {
            (_, Verdict::Transient) | (Fault::LearnsFromRejection, Verdict::Rejected) => {
                self.until.set(env.now() + Duration::from_secs(2));
            }
            (Fault::HidesWhatRejectionTaught, Verdict::Rejected) => self.rejections.update(|seen| seen + 1),
            _ => {}
        }
    }

    fn metrics<'a>(&'a self, _: Instant, _: &mut dyn FnMut(PolicyMetrics<'a>)) {}

    fn snapshot(&self, now: Instant) -> Duration {
        self.until.get() - if self.fault == Fault::SnapshotHoldsClockReading { Instant::ZERO } else { now }
    }

    fn restore(&self, left: &Duration, away: Duration, now: Instant) {
        self.until.set(match self.fault {
            Fault::RestoreIgnoresTimeAway => now + *left,
            Fault::SnapshotHoldsClockReading => Instant::ZERO + *left,
            _ => now + left.saturating_sub(away),
        });
    }

    fn reset(&self) {
        if self.fault != Fault::ResetKeepsCooldown {
            self.until.set(Instant::ZERO);
        }
        if self.fault == Fault::ResetForgetsPermits {
            self.in_flight.set(0);
        }
    }
}

#[track_caller]
fn assert_breaks(fault: Fault, law: Law) {
    assert_eq!(laws(fault).check().unwrap_err().law(), law);
}

#[test]
fn a_sound_policy_passes() {
    laws(Fault::None).check().unwrap();
}

#[test]
fn conservation_catches_a_leak_and_a_double_release() {
    assert_breaks(Fault::KeepsAbandonedSlots, Law::PermitsAreConserved);
    assert_breaks(Fault::FreesTimeoutsTwice, Law::PermitsAreConserved);
}

#[test]
fn invisibility_catches_learning_from_a_rejection_even_outside_the_snapshot() {
    assert_breaks(Fault::LearnsFromRejection, Law::RejectionIsInvisible);
    assert_breaks(Fault::HidesWhatRejectionTaught, Law::RejectionIsInvisible);
}

#[test]
fn reset_catches_state_that_survives() {
    assert_breaks(Fault::ResetKeepsCooldown, Law::ResetEqualsNew);
}

#[test]
fn lateness_catches_a_reset_that_forgets_permits_and_reports_the_panic() {
    let violation = laws(Fault::ResetForgetsPermits).check().unwrap_err();
    assert_eq!(violation.law(), Law::LatePermitIsHarmless);
    assert!(violation.to_string().contains("panicked: no slot to free"), "{violation}");
}

#[test]
fn restore_catches_lost_time_and_clock_readings() {
    assert_breaks(Fault::RestoreIgnoresTimeAway, Law::RestoreBehavesAsOriginal);
    assert_breaks(Fault::SnapshotHoldsClockReading, Law::RestoreBehavesAsOriginal);
}

#[test]
fn a_violation_names_its_law_and_the_seed_that_replays_it() {
    let laws = laws(Fault::ResetKeepsCooldown);
    let violation = laws.check().unwrap_err();
    let text = format!("{violation:?}");
    assert!(text.contains("reset equals new"), "{text}");
    assert!(text.contains(&format!(".replay(Law::ResetEqualsNew, {})", violation.seed())), "{text}");
    assert_eq!(laws.replay(violation.law(), violation.seed()), Err(violation));
}
