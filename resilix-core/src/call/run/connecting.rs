//! What differs when an attempt is a connection: it outlives its limit, and succeeds by lasting.

use core::task::Waker;

use super::{Lane, Now, Run};
use crate::call::{Halt, Progress};
use crate::pipeline::Handle;
use crate::policy::TrueCosts;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// How far a connection has come.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
    Down,
    /// Up, since a time that has yet to be read.
    Made,
    Young {
        since: Instant,
    },
    Stable,
}

impl<H: Handle> Run<H> {
    /// As `poll_admit`, but it waits out every refusal that may pass, and a drain ends it.
    pub(crate) fn poll_admit_connection(&mut self, waker: &Waker, now: &mut Now) -> Result<(), Halt> {
        self.pass_gate(false).and_then(|()| self.check_gate()).map_err(Progress::Done)?;
        self.timed = true;
        match self.poll_admit(Some(waker), now) {
            Err(Progress::Done(kind))
                if kind.is_refusal() && !matches!(kind, ErrorKind::CostTooHigh | ErrorKind::Draining) =>
            {
                self.leave_queue();
                let sleep = self.wait_out(self.outcome.hint, now).unwrap_or(Span::NEVER);
                Err(self.sleep_or(sleep, kind, now.read(self.host())))
            }
            admission => admission,
        }
    }

    /// Comes after each poll of a connection, whether or not that ended it.
    pub(crate) fn follow_link(&mut self, link: &mut Link, stable_after: Span, now: &mut Now) {
        let since = match *link {
            Link::Down | Link::Stable => return,
            Link::Made => now.read(self.host()),
            Link::Young { since } => since,
        };
        let Some(sent_at) = self.lane.as_ref().map(|lane| lane.sent_at) else { return };
        let stable_at = since.plus(stable_after);
        if now.read(self.host()) < stable_at {
            *link = Link::Young { since };
            self.lane = self.lane.take().map(|lane| Lane { limit: stable_at.min(self.deadline), ..lane });
            return;
        }
        self.settle(Verdict::Success.into(), TrueCosts::UNKNOWN, since.since(sent_at), now);
        *link = Link::Stable;
        self.lane = Some(Lane::until(self.deadline));
        (self.attempts, self.delay, self.retried) = (1, Span::ZERO, false);
    }
}
