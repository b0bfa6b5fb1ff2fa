//! Whether to try again, how long to wait first, and paying the budget for it.

use super::{Fare, Now, Repeat, Run};
use crate::pipeline::{Handle, Host};
use crate::policy::{Policy, Request};
use crate::time::Span;
use crate::{ErrorKind, EventKind, Jitter, Observer, Retry};

/// Keeps a call with no limit on attempts from spinning.
const SHORTEST_ENDLESS_DELAY: Span = Span::millis(1);

impl<H: Handle> Run<H> {
    /// After a failed round, starts the backoff, or says how the call ends. `timed_out` is whether
    /// the round ended at an attempt's limit and not with a result.
    #[cold]
    pub(crate) fn plan_retry(&mut self, timed_out: bool, now: &mut Now) -> Result<(), ErrorKind> {
        if timed_out && now.read(self.host()) >= self.deadline {
            return Err(self.out_of_time());
        }
        let end = match self.gave_up() {
            ErrorKind::Failed if timed_out => ErrorKind::AttemptTimeout,
            end => end,
        };
        let Some(retry) = self.handle.call_retry().filter(|retry| self.allows(retry)) else {
            return Err(end);
        };

        let delay = self.next_delay(&retry, self.outcome.hint, now);
        if !self.sleep(delay, now.read(self.host())) {
            return Err(end);
        }
        self.fare = Fare::Owed;
        if self.pay_owed_fare(now).is_some() && retry.attempts.is_some() {
            return Err(end);
        }
        if self.host().observer().is_enabled() {
            self.emit(EventKind::Retry { delay: delay.duration() });
        }
        Ok(())
    }

    pub(super) fn gave_up(&self) -> ErrorKind {
        if self.retried && self.outcome.is_retryable() { ErrorKind::Exhausted } else { ErrorKind::Failed }
    }

    /// Whether the caller's own deadline may be why a failure that had no hint was not retried.
    pub(crate) fn might_have_retried_with_more_time(&self) -> bool {
        self.deadline_is_callers
            && self.deadline != crate::time::Instant::NEVER
            && self.outcome.hint == Span::ZERO
            && self.host().retry().is_some_and(|retry| self.allows(&retry))
    }

    fn allows(&self, retry: &Retry) -> bool {
        let repeatable = match self.repeat {
            Repeat::Idempotent => true,
            Repeat::Unsaid => !retry.idempotent_only,
            Repeat::AtMostOnce => false,
            Repeat::Never => return false,
        };
        self.outcome.is_retryable()
            && (repeatable || self.outcome.is_unsent())
            && retry.attempts.is_none_or(|most| self.attempts < most)
            && self.outcome.hint <= retry.max_hint
    }

    /// The backoff, or a little over `at_least` if that is longer, so that callers who were all
    /// told one time do not all come back at it.
    fn next_delay(&mut self, retry: &Retry, at_least: Span, now: &mut Now) -> Span {
        let host = self.handle.host();
        let backoff = retry.backoff.next(self.attempts.max(1), &mut self.delay, || host.random());
        let mut delay = backoff.max(at_least);
        if backoff < at_least && retry.backoff.jitter != Jitter::None {
            let spare = self.deadline.since(now.read(host).plus(at_least));
            delay = at_least.plus(Span((at_least.0 / 8).min(spare.0 / 2)).part(host.random()));
        }
        if retry.attempts.is_none() { delay.max(SHORTEST_ENDLESS_DELAY) } else { delay }
    }

    /// How long a call that retries forever sleeps on a refusal that others would fail on.
    pub(super) fn wait_out(&mut self, refused_for: Span, now: &mut Now) -> Option<Span> {
        let retry = self.handle.call_retry().filter(|retry| retry.attempts.is_none())?;
        Some(self.next_delay(&retry, refused_for, now))
    }

    /// Pays for a retry, if one is owed. If the budget is empty, says how long until it is not.
    pub(super) fn pay_owed_fare(&mut self, now: &mut Now) -> Option<Span> {
        let budget = self.handle.host().budget().filter(|_| self.fare == Fare::Owed)?;
        let paid = budget.admit(&mut Request::new(), &mut self.env(now));
        match paid {
            Ok(()) => {
                self.fare = Fare::Paid;
                None
            }
            Err(empty) => {
                self.emit(EventKind::BudgetEmpty);
                Some(empty.after.max(SHORTEST_ENDLESS_DELAY))
            }
        }
    }

    pub(super) fn refund_fare(&mut self) {
        if let (Fare::Paid, Some(budget)) = (self.fare, self.host().budget()) {
            budget.refund();
        }
        self.fare = Fare::NotDue;
    }
}
