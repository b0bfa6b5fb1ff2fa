//! One check for each law.

use std::time::Duration;

use resilix_core::Policy;
use resilix_core::policy::PolicyMetrics;

use super::Law;
use super::history::{Ending, History, Step};
use super::subject::{Finding, Subject};

pub(super) fn run<P: Policy>(law: Law, make: &impl Fn() -> P, mut history: History) -> Finding {
    let (new, history) = (&|| Subject::new(make()), &mut history);
    match law {
        Law::PermitsAreConserved => permits_are_conserved(new, history),
        Law::RejectionIsInvisible => rejection_is_invisible(new, history),
        Law::ResetEqualsNew => reset_equals_new(new, history),
        Law::LatePermitIsHarmless => late_permit_is_harmless(new, history),
        Law::RestoreBehavesAsOriginal => restore_behaves_as_original(new, history),
    }
}

type New<'a, P> = &'a dyn Fn() -> Subject<P>;

fn permits_are_conserved<P: Policy>(new: New<'_, P>, history: &mut History) -> Finding {
    let mut subject = new();
    for step in history.stretch() {
        subject.take(step);
        counts_permits(&subject, subject.permits.len())?;
    }
    subject.settle_all(|| history.ending());
    has_all_slots(subject, new)
}

fn rejection_is_invisible<P: Policy>(new: New<'_, P>, history: &mut History) -> Finding {
    let (mut subject, mut twin) = (new(), new());
    for step in history.stretch() {
        if history.chance(30) {
            let call = history.call();
            if subject.admit(call).is_ok() {
                subject.settle_newest(Ending::REJECTED);
                subject.looks_like(&twin).map_err(|found| format!("after rejecting {call:?}, {found}"))?;
            } else if twin.admit(call).is_ok() {
                // A policy may learn from its own refusal, so the twin gets the same one.
                return Err(format!(
                    "after earlier rejections it refused {call:?}, which it would have admitted"
                ));
            }
        }
        subject.step_with(&mut twin, step)?;
    }
    Ok(())
}

fn reset_equals_new<P: Policy>(new: New<'_, P>, history: &mut History) -> Finding {
    let mut subject = new();
    subject.live(history);
    subject.settle_all(|| history.ending());
    subject.policy.reset();
    subject.behaves_like(&mut Subject { now: subject.now, ..new() }, history)
}

fn late_permit_is_harmless<P: Policy>(new: New<'_, P>, history: &mut History) -> Finding {
    let mut subject = new();
    subject.live(history);
    subject.policy.reset();
    subject.settle_all(|| Ending::REJECTED);
    subject
        .behaves_like(&mut Subject { now: subject.now, ..new() }, history)
        .map_err(|found| format!("after permits from before a reset were rejected, {found}"))?;

    let mut late = std::mem::take(&mut subject.permits);
    match (history.chance(50), history.chance(50)) {
        (true, true) => subject.policy.reset(),
        (true, false) => {
            subject.policy.restore(&new().policy.snapshot(subject.now), history.gap(), subject.now)
        }
        (false, _) => subject.wait(history.gap()),
    }
    for step in history.stretch() {
        subject.take(step);
        if let Some(permit) = late.pop_if(|_| matches!(step, Step::Settle(..)) && history.chance(20)) {
            subject.settle(permit, history.ending());
        }
        counts_permits(&subject, subject.permits.len() + late.len())?;
    }
    subject.permits.append(&mut late);
    subject.settle_all(|| history.ending());
    has_all_slots(subject, new)
}

fn restore_behaves_as_original<P: Policy>(new: New<'_, P>, history: &mut History) -> Finding {
    let (mut original, mut copy) = (new(), new());
    original.live(history);
    original.settle_all(|| history.ending());
    if history.chance(50) {
        copy.live(history);
        copy.settle_all(|| history.ending());
    }
    copy.wait(history.gap());

    let (snapshot, away) = (original.policy.snapshot(original.now), history.gap());
    original.wait(away);
    copy.policy.restore(&snapshot, away, copy.now);
    copy.behaves_like(&mut original, history).map_err(|found| format!("after {away:?} away, {found}"))
}

fn counts_permits<P: Policy>(subject: &Subject<P>, out: usize) -> Finding {
    let miscounts = |metrics: &PolicyMetrics<'_>| match *metrics {
        PolicyMetrics::Bulkhead { in_flight, .. } | PolicyMetrics::Limiter { in_flight, .. } => {
            in_flight as usize != out
        }
        PolicyMetrics::Breaker { probes, .. } => probes as usize > out,
        _ => false,
    };
    match subject.metrics().into_iter().find(miscounts) {
        Some(metrics) => Err(format!("with {out} permits out it reports {metrics:?}")),
        None => Ok(()),
    }
}

/// Checks a policy that has no permits out.
///
/// It may have learned another limit, so it is compared with a copy from its snapshot, and after a
/// reset with a new policy. A fault in only one of those is for another law to find.
fn has_all_slots<P: Policy>(mut subject: Subject<P>, new: New<'_, P>) -> Finding {
    counts_permits(&subject, 0)?;
    let mut copy = Subject { now: subject.now, ..new() };
    copy.policy.restore(&subject.policy.snapshot(subject.now), Duration::ZERO, copy.now);
    let (found, expected) = (subject.free_slots(), copy.free_slots());
    subject.policy.reset();
    let differs_from_new = subject.free_slots() != Subject { now: subject.now, ..new() }.free_slots();
    if found == Some(0) || (found != expected && differs_from_new) {
        let count = |slots: Option<usize>| slots.map_or("no limit on".to_owned(), |slots| slots.to_string());
        return Err(format!(
            "with every permit back it has {} slots, and a copy from its snapshot has {} slots",
            count(found),
            count(expected)
        ));
    }
    Ok(())
}
