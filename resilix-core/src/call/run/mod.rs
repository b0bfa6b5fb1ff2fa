//! The decisions of one call, as a synchronous state machine that does not know its result type.
//!
//! The order is `begin`, then for each round `poll_admit`, one of `settle`, `fail` or `cut_short`,
//! and `plan_retry`; then `finish`. Dropping it at any point gives back all that it holds.

mod admission;
mod connecting;
mod env;
mod hedging;
mod retrying;
mod settling;

pub(crate) use connecting::Link;
pub(crate) use env::Now;
pub(crate) use hedging::Twin;
pub(crate) use settling::Lane;

use super::queue::Ticket;
use super::terms::{Repeat, Terms};
use crate::error::Failure;
use crate::pipeline::{Handle, Host};
use crate::policy::{Policy, Request};
use crate::time::{Instant, Span};
use crate::{Ending, ErrorKind, EventKind, Observer, Outcome, TraceId, Verdict};

#[derive(Clone, Copy, Debug)]
enum Phase {
    /// Not begun, or finished: there is nothing to give back.
    Idle,
    /// Asking for admission, or sent.
    Active,
    /// Until `wake_at`.
    Sleeping,
    /// Until its turn, or `wake_at` at the latest.
    Queued(Ticket),
}

/// Where the next retry stands with the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fare {
    NotDue,
    Owed,
    Paid,
}

/// One call's state, which starts from its [`Terms`].
pub struct Run<H: Handle> {
    pub(crate) handle: H,
    pub(crate) request: Request,
    pub(crate) trace_id: TraceId,
    repeat: Repeat,
    inbound: bool,
    fault: Option<ErrorKind>,
    /// The caller's until `begin`, and then the earlier of that and the total limit.
    pub(crate) deadline: Instant,
    deadline_is_callers: bool,
    /// Whether `started` was read, and attempts read the clock when they are sent.
    timed: bool,
    started: Instant,
    phase: Phase,
    wake_at: Instant,
    /// The backoff's growth so far.
    delay: Span,
    fare: Fare,
    /// The gate's count that this call is in.
    counted_in: Option<u8>,
    pub(crate) attempts: u32,
    /// Whether any attempt was a retry, which a hedge is not.
    retried: bool,
    may_have_run: bool,
    /// Of the latest attempt, with the latest hint from the server or a policy.
    pub(crate) outcome: Outcome,
    pub(crate) lane: Option<Lane<H>>,
}

impl<H: Handle> Run<H> {
    #[inline]
    pub(crate) fn new(terms: Terms<H>) -> Self {
        let Terms { handle, request, trace_id, repeat, inbound, fault, deadline } = terms;
        Self {
            handle,
            request,
            trace_id,
            repeat,
            inbound,
            fault,
            deadline,
            deadline_is_callers: true,
            timed: false,
            started: Instant::ZERO,
            phase: Phase::Idle,
            wake_at: Instant::NEVER,
            delay: Span::ZERO,
            fare: Fare::NotDue,
            counted_in: None,
            attempts: 0,
            retried: false,
            may_have_run: false,
            outcome: Outcome::new(Verdict::Rejected),
            lane: None,
        }
    }

    #[inline]
    pub(crate) fn host(&self) -> &H::Host {
        self.handle.host()
    }

    /// Starts the call's time. `timed` and `traced` ask for what the pipeline itself may not need.
    #[inline]
    pub(crate) fn begin(&mut self, timed: bool, traced: bool, now: &mut Now) -> Result<(), ErrorKind> {
        let host = self.handle.host();
        let (limits, observed) = (self.handle.call_limits(), host.observer().is_enabled());
        self.phase = Phase::Active;
        if (traced || observed) && self.trace_id == TraceId::NONE {
            self.trace_id = host.trace_id();
        }
        self.timed = timed
            || observed
            || limits.timeout != Span::NEVER
            || limits.attempt_timeout != Span::NEVER
            || self.deadline != Instant::NEVER
            || host.policy().is_timed();
        if self.timed {
            self.started = now.read(host);
            let total = self.started.plus(limits.timeout);
            if total <= self.deadline {
                (self.deadline, self.deadline_is_callers) = (total, false);
            } else if self.deadline <= self.started {
                return Err(self.out_of_time());
            }
        }
        match self.fault {
            Some(fault) => Err(fault),
            None => self.check_gate(),
        }
    }

    #[inline]
    fn check_gate(&self) -> Result<(), ErrorKind> {
        match self.host().gate() {
            Some(gate) if gate.is_draining() => {
                self.emit(EventKind::Refused { kind: ErrorKind::Draining, dry_run: false });
                Err(ErrorKind::Draining)
            }
            _ => Ok(()),
        }
    }

    /// Makes `drain` wait for this call. One that holds a permit which the pipeline counts anyway
    /// need not enter until it lets that go, which spares most calls two atomic writes.
    #[inline]
    pub(crate) fn enter(&mut self) {
        if let (Some(gate), None) = (self.handle.host().gate(), self.counted_in) {
            self.counted_in = Some(gate.enter());
        }
    }

    /// Comes before a first wait or attempt. Once the call can be seen, by its permit or by
    /// entering, it looks at the gate again: a drain that began before then may have missed it.
    #[inline]
    pub(crate) fn pass_gate(&mut self, permit_is_counted: bool) -> Result<(), ErrorKind> {
        if self.counted_in.is_some() {
            return Ok(());
        }
        if !permit_is_counted {
            self.enter();
        }
        self.check_gate()
    }

    /// Reports that the call's deadline has passed, and says whose it was.
    #[cold]
    pub(crate) fn out_of_time(&self) -> ErrorKind {
        let kind = if self.deadline_is_callers { ErrorKind::DeadlineExceeded } else { ErrorKind::Timeout };
        self.emit(EventKind::TimedOut { kind });
        kind
    }

    pub(crate) fn elapsed(&self, now: &mut Now) -> Span {
        now.read(self.host()).since(self.started)
    }

    #[inline]
    pub(crate) fn failure(&self, kind: ErrorKind) -> Failure {
        Failure { kind, attempts: self.attempts, may_have_run: self.may_have_run, outcome: self.outcome }
    }

    /// Gives back whatever a wait was holding.
    pub(crate) fn stop_waiting(&mut self) {
        self.leave_queue();
        self.refund_fare();
    }

    /// Ends the call, which holds no permit and is not waiting.
    #[inline]
    pub(crate) fn finish(&mut self, ending: Ending, now: &mut Now) {
        self.phase = Phase::Idle;
        if let (Some(gate), Some(count)) = (self.handle.host().gate(), self.counted_in) {
            gate.leave(count);
        }
        if self.host().observer().is_enabled() {
            let elapsed = self.elapsed(now).duration();
            self.emit(EventKind::Finished { ending, attempts: self.attempts, elapsed });
        }
    }

    /// Hands the call over to a new owner.
    pub(crate) fn take(&mut self) -> Self {
        core::mem::replace(self, Self::new(Terms::new(self.handle.clone())))
    }

    #[cold]
    fn abandon_call(&mut self) {
        let now = &mut Now::new();
        self.stop_waiting();
        if self.lane.is_some() {
            self.abandon(now);
        }
        self.finish(Ending::Dropped, now);
    }
}

impl<H: Handle> Drop for Run<H> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Idle) {
            self.abandon_call();
        }
    }
}

impl<H: Handle> core::fmt::Debug for Run<H> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Run")
            .field("phase", &self.phase)
            .field("attempts", &self.attempts)
            .finish_non_exhaustive()
    }
}
