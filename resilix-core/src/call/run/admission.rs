//! Getting an attempt admitted, and waiting when that is the thing to do.

use core::task::Waker;

use super::env::CallEnv;
use super::{Fare, Lane, Now, Phase, Run};
use crate::call::queue::{Ticket, Turn};
use crate::call::{Attempt, Halt, Progress};
use crate::pipeline::{Denial, Handle, Host};
use crate::policy::{Policy, Refusal, Request, Until, Wait};
use crate::time::{Instant, Span};
use crate::{ErrorKind, EventKind};

/// How often the head of the queue asks a policy that other pipelines share.
const SHARED_RECHECK: Span = Span::millis(5);

impl<H: Handle> Run<H> {
    /// Waits out any backoff, and then asks the policies. With no `waker`, the call cannot wait.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn poll_admit(&mut self, waker: Option<&Waker>, now: &mut Now) -> Result<(), Halt> {
        if !matches!(self.phase, Phase::Active)
            && let Some(not_yet) = self.resume(waker, now)
        {
            return Err(not_yet);
        }
        let Request { priority, cost, quota_costs, tenant, .. } = self.request;
        let (queued, awaited) = (self.ticket().is_some(), self.request.awaited.take());
        let mut request = Request { priority, cost, quota_costs, tenant, queued, awaited, ..Request::new() };
        let counted = match self.ask(&mut request, waker, now) {
            Ok(counted) => counted,
            Err(refusal) => return Err(self.refused(refusal, &request, waker, now)),
        };
        self.leave_queue();
        if self.attempts == 0 {
            if let Err(draining) = self.pass_gate(counted) {
                self.withdraw(now);
                return Err(Progress::Done(draining));
            }
            if let Some(budget) = self.host().budget() {
                budget.earn();
            }
        }
        (self.fare, self.retried) = (Fare::NotDue, self.attempts > 0);
        self.count_attempt(false);
        Ok(())
    }

    /// Runs the policies, and opens the lane. Says whether the pipeline counts the permit.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn ask(
        &mut self,
        request: &mut Request,
        waker: Option<&Waker>,
        now: &mut Now,
    ) -> Result<bool, Refusal> {
        let (host, lane) = (self.handle.host(), self.lane.insert(Lane::until(Instant::NEVER)));
        let env = &mut CallEnv { host, trace_id: &self.trace_id, now, waker };
        let refusal = match host.admit(&mut lane.permits, request, env) {
            Ok(()) => {
                let counted = <H::Host>::counts(&lane.permits);
                self.time_lane(now);
                if request.queued || !self.host().waiters().is_some_and(|queue| queue.is_ahead_of(request)) {
                    return Ok(counted);
                }
                // Asking even so lets an open breaker refuse a call before it queues.
                self.withdraw(now);
                Refusal::new(ErrorKind::QueueFull, Wait::ForRelease)
            }
            Err(Denial { refusal, held_room }) => {
                self.lane = None;
                // What this call held for a moment may be why the head was last refused.
                if held_room {
                    self.wake_head();
                }
                refusal
            }
        };
        if !self.host().limits().dry_run {
            return Err(refusal);
        }
        self.let_through(refusal.kind(), now);
        Ok(false)
    }

    /// In a dry run a refusal is an admission with no permit.
    #[cold]
    fn let_through(&mut self, kind: ErrorKind, now: &mut Now) {
        self.lane = Some(Lane::until(Instant::NEVER));
        self.time_lane(now);
        self.emit(EventKind::Refused { kind, dry_run: true });
    }

    #[inline(always)]
    fn time_lane(&mut self, now: &mut Now) {
        if let (true, Some(lane)) = (self.timed, &mut self.lane) {
            lane.sent_at = now.read(self.handle.host());
            lane.limit = lane.sent_at.plus(self.handle.call_limits().attempt_timeout).min(self.deadline);
        }
    }

    #[inline(always)]
    pub(super) fn count_attempt(&mut self, hedge: bool) {
        self.attempts = self.attempts.saturating_add(1);
        self.emit(EventKind::Attempt { number: self.attempts, hedge });
    }

    /// What the operation is told of the attempt that was just admitted.
    #[inline(always)]
    pub(crate) fn attempt(&self) -> Attempt {
        let limited = self.lane.as_ref().filter(|lane| lane.limit != Instant::NEVER);
        let remaining = limited.map_or(Span::NEVER, |lane| lane.limit.since(lane.sent_at));
        Attempt { number: self.attempts, remaining }
    }

    /// `None` once the wait is over and the call may ask for admission.
    #[cold]
    fn resume(&mut self, waker: Option<&Waker>, now: &mut Now) -> Option<Halt> {
        // The pipeline may have been given a limit or a timed policy during the wait.
        self.timed = true;
        let time = now.read(self.host());
        if time >= self.deadline {
            return Some(Progress::Done(self.out_of_time()));
        }
        let until = self.wake_at.min(self.deadline);
        let (Some(ticket), Some(queue), Some(waker)) = (self.ticket(), self.host().waiters(), waker) else {
            if time < until {
                return Some(Progress::Wait(until));
            }
            self.phase = Phase::Active;
            return self.pay_owed_fare(now).map(|wait| self.sleep_or(wait, self.gave_up(), time));
        };
        match queue.turn(ticket, waker) {
            Turn::Head => None,
            Turn::Behind if time < until => Some(Progress::Wait(until)),
            Turn::Behind => Some(self.turn_away(ErrorKind::QueueTimeout)),
            Turn::Evicted => Some(self.turn_away(ErrorKind::QueueFull)),
        }
    }

    #[cold]
    fn refused(&mut self, refusal: Refusal, request: &Request, waker: Option<&Waker>, now: &mut Now) -> Halt {
        let affordable = self.host().policy().can_afford(request);
        let refusal = if affordable { refusal } else { Refusal::new(ErrorKind::CostTooHigh, Wait::No) };
        let kind = refusal.kind();
        self.outcome.hint = refusal.after;
        let Some(waker) = waker else { return self.turn_away(kind) };
        let sleep = match kind {
            _ if refusal.until == Until::Answer => return self.await_answer(refusal.after, request, now),
            ErrorKind::Paused => self.fit_pause(refusal, now).max(Span(1)),
            ErrorKind::CircuitOpen | ErrorKind::Throttled => match self.wait_out(refusal.after, now) {
                Some(sleep) => sleep,
                None => return self.turn_away(kind),
            },
            _ if refusal.until == Until::Never => return self.turn_away(kind),
            _ => return self.queue_up(refusal, request, waker, now),
        };
        self.leave_queue();
        if let Err(draining) = self.pass_gate(false) {
            return Progress::Done(draining);
        }
        match self.sleep_or(sleep, kind, now.read(self.host())) {
            Progress::Done(_) => self.turn_away(kind),
            waiting => waiting,
        }
    }

    /// Keeps a pause's jitter from being what takes the call past its deadline.
    fn fit_pause(&self, refusal: Refusal, now: &mut Now) -> Span {
        let (jitter, left) = (refusal.jitter(), self.deadline.since(now.read(self.host())));
        let pause = Span(refusal.after.0.saturating_sub(jitter.0));
        let room = Span(left.0.saturating_sub(pause.0) / 2);
        if jitter <= room { refusal.after } else { pause.plus(room.part(self.host().random())) }
    }

    /// Every poll before the deadline asks again. A call in the queue keeps its place.
    fn await_answer(&mut self, limit: Span, request: &Request, now: &mut Now) -> Halt {
        (self.outcome.hint, self.request.awaited) = (Span::ZERO, request.awaited);
        let time = now.read(self.host());
        if time >= self.deadline {
            return Progress::Done(self.out_of_time());
        }
        if self.ticket().is_none() {
            // A sleep of no length, so that `resume` checks the deadline first.
            self.sleep(Span::ZERO, time);
        }
        match self.pass_gate(false) {
            Ok(()) => Progress::Wait(time.plus(limit.max(Span(1))).min(self.deadline)),
            Err(draining) => Progress::Done(draining),
        }
    }

    /// Starts a sleep, or ends the call with `kind` if it would not be over before the deadline.
    pub(super) fn sleep_or(&mut self, sleep: Span, kind: ErrorKind, time: Instant) -> Halt {
        if self.sleep(sleep, time) { Progress::Wait(self.wake_at) } else { Progress::Done(kind) }
    }

    pub(super) fn sleep(&mut self, sleep: Span, time: Instant) -> bool {
        (self.phase, self.wake_at) = (Phase::Sleeping, time.plus(sleep));
        self.wake_at < self.deadline
    }

    fn queue_up(&mut self, refusal: Refusal, request: &Request, waker: &Waker, now: &mut Now) -> Halt {
        let settings = self.host().queue();
        if settings.is_none() && self.ticket().is_none() {
            return self.turn_away(refusal.kind());
        }
        let time = now.read(self.host());
        let joining = settings.filter(|_| self.ticket().is_none());
        if let Some(settings) = joining {
            self.wake_at = time.plus(settings.timeout);
        }
        let ready_at = time.plus(refusal.after);
        if refusal.until == Until::Time && (ready_at >= self.deadline || ready_at > self.wake_at) {
            return self.turn_away(refusal.kind());
        }
        if time >= self.wake_at {
            return self.turn_away(ErrorKind::QueueTimeout);
        }
        if let Some(settings) = joining {
            return self.join_queue(request, settings.capacity, waker);
        }
        self.outcome.hint = Span::ZERO;
        let ask_again_at = match refusal.until {
            Until::Time => ready_at.max(time.plus(Span(1))),
            Until::ReleaseAnywhere => time.plus(SHARED_RECHECK),
            Until::Release | Until::Answer | Until::Never => Instant::NEVER,
        };
        Progress::Wait(ask_again_at.min(self.wake_at).min(self.deadline))
    }

    fn join_queue(&mut self, request: &Request, capacity: u32, waker: &Waker) -> Halt {
        if let Err(draining) = self.pass_gate(false) {
            return Progress::Done(draining);
        }
        let Some((ticket, turn)) =
            self.host().waiters().and_then(|queue| queue.join(request, capacity, waker))
        else {
            return self.turn_away(ErrorKind::QueueFull);
        };
        (self.phase, self.outcome.hint) = (Phase::Queued(ticket), Span::ZERO);
        self.emit(EventKind::Queued);
        // A permit may have been released before this call was there to be woken.
        if turn == Turn::Head { Progress::AGAIN } else { Progress::Wait(self.wake_at.min(self.deadline)) }
    }

    fn turn_away(&self, kind: ErrorKind) -> Halt {
        self.emit(EventKind::Refused { kind, dry_run: false });
        Progress::Done(kind)
    }

    #[inline]
    fn ticket(&self) -> Option<Ticket> {
        match self.phase {
            Phase::Queued(ticket) if self.host().waiters().is_some() => Some(ticket),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn leave_queue(&mut self) {
        if let (Some(ticket), Some(queue)) = (self.ticket(), self.handle.host().waiters()) {
            self.phase = Phase::Active;
            queue.leave(ticket);
        }
    }

    #[inline]
    pub(super) fn wake_head(&self) {
        if let Some(queue) = self.host().waiters() {
            queue.wake_head(self.ticket());
        }
    }
}
