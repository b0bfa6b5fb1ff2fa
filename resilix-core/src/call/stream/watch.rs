//! The time limits and the settlement of a stream that has given its first item.
//!
//! A clock reading costs more than the rest of an item. A stream that has been polled many times in
//! quick succession therefore reads it only now and then, and the timer covers the polls between.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use super::StreamHandle;
use crate::call::Permit;
use crate::call::run::Now;
use crate::error::Failure;
use crate::pipeline::Handle;
use crate::time::{Instant, Span, Timer};
use crate::{Ending, ErrorKind, EventKind, Outcome, Source, Verdict};

/// Readings this close together are in quick succession.
const QUICK: Span = Span::millis(1);
/// After this many of those, this many polls pass without one.
const STRIDE: u8 = 16;

#[derive(Debug)]
pub(super) struct Watch<H: Handle> {
    pub(super) permit: Permit<StreamHandle<H>>,
    idle: Span,
    read_at: Instant,
    /// Since when the consumer has been waiting, or `NEVER` if that has not been timed.
    silent_since: Instant,
    /// Whether the consumer's last poll found no item.
    waiting: bool,
    quick_readings: u8,
    polls_to_skip: u8,
    /// Whether this poll read the clock.
    fresh: bool,
}

impl<H: Handle> Watch<H> {
    pub(super) fn new(permit: Permit<StreamHandle<H>>) -> Self {
        Self {
            idle: permit.run.handle.idle_limit(),
            permit,
            read_at: Instant::ZERO,
            silent_since: Instant::NEVER,
            waiting: false,
            quick_readings: 0,
            polls_to_skip: 0,
            fresh: false,
        }
    }

    /// Comes first in each poll, since a stream that is always ready never reaches the timer.
    #[inline]
    pub(super) fn is_out_of_time(&mut self) -> bool {
        self.fresh = self.polls_to_skip == 0;
        if self.fresh {
            return self.read_clock();
        }
        self.polls_to_skip -= 1;
        false
    }

    /// Gives whether the total limit has passed.
    fn read_clock(&mut self) -> bool {
        if self.is_unlimited() {
            self.polls_to_skip = u8::MAX;
            return false;
        }
        let now = Now::new().read(self.permit.run.host());
        let quick = now.since(self.read_at) < QUICK;
        self.quick_readings = if quick { self.quick_readings.saturating_add(1) } else { 0 };
        self.polls_to_skip = if self.quick_readings >= STRIDE { STRIDE } else { 0 };
        self.read_at = now;
        now >= self.permit.run.deadline
    }

    #[inline]
    fn is_unlimited(&self) -> bool {
        self.idle == Span::NEVER && self.permit.run.deadline == Instant::NEVER
    }

    #[inline]
    pub(super) fn item_came(&mut self) {
        (self.waiting, self.silent_since) = (false, Instant::NEVER);
    }

    /// Comes when there is no item. Is ready once a limit has passed.
    #[inline]
    pub(super) fn poll_limits(&mut self, mut timer: Pin<&mut impl Timer>, cx: &mut Context<'_>) -> Poll<()> {
        self.waiting = true;
        if self.is_unlimited() {
            return Poll::Pending;
        }
        let deadline = self.permit.run.deadline;
        if self.silent_since == Instant::NEVER {
            if !self.fresh {
                // Most of a quick stream's waits end before they are worth timing.
                ready!(timer.as_mut().poll_until(cx, self.read_at.plus(QUICK).min(deadline)));
                self.read_clock();
            }
            self.silent_since = self.read_at;
        }
        timer.poll_until(cx, self.silent_since.plus(self.idle).min(deadline))
    }

    /// Settles the stream at whichever limit came first.
    #[cold]
    pub(super) fn time_out(&mut self) -> Failure {
        let run = &self.permit.run;
        if self.silent_since.plus(self.idle) < run.deadline {
            run.emit(EventKind::TimedOut { kind: ErrorKind::IdleTimeout });
            return self.fail(Verdict::Timeout.into(), ErrorKind::IdleTimeout);
        }
        // The total limit may have gone on a long stream or a slow consumer. As with an attempt, the
        // upstream is blamed only if it was silent for half of a limit of our own.
        let kind = run.out_of_time();
        let ours = self.idle.min(run.handle.call_limits().timeout);
        let hung = kind == ErrorKind::Timeout && run.deadline.since(self.silent_since).0 >= ours.0 / 2;
        self.fail(if hung { Verdict::Timeout } else { self.verdict_on_leaving() }.into(), kind)
    }

    #[cold]
    pub(super) fn cancel(&mut self) -> Failure {
        self.fail(self.verdict_on_leaving().into(), ErrorKind::Cancelled)
    }

    #[cold]
    fn fail(&mut self, outcome: Outcome, kind: ErrorKind) -> Failure {
        self.permit.end(outcome, Ending::Failure(kind));
        self.permit.run.failure(kind)
    }

    /// Settles a stream that ended by its own result, and gives its failure if that is one.
    pub(super) fn end(&mut self, outcome: Outcome, is_ok: bool) -> Option<Failure> {
        if !(is_ok && outcome.is_answer()) {
            return Some(self.fail(outcome, ErrorKind::Failed));
        }
        self.permit.end(outcome, Ending::Value(Source::Fresh));
        None
    }

    /// Consumers often stop at the item that they wanted. If that were abandonment, a breaker would
    /// take it for an upstream that hangs until callers leave.
    fn verdict_on_leaving(&self) -> Verdict {
        if self.waiting { Verdict::Abandoned } else { Verdict::Answered }
    }
}

impl<H: Handle> Drop for Watch<H> {
    fn drop(&mut self) {
        self.permit.end(self.verdict_on_leaving().into(), Ending::Dropped);
    }
}
