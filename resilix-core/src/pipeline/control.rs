//! Looking into a running pipeline, and shutting it down.

use core::future::poll_fn;
use core::ops::ControlFlow;
use core::pin::pin;
use core::time::Duration;

use super::{Handle, Host, Pipeline};
use crate::ConfigError;
use crate::call::Terms;
use crate::call::run::{Now, Run};
use crate::policy::{BreakerState, Policy, PolicyMetrics};
use crate::time::{Clock, Instant, Runtime, Span, Timer};

/// How often a drain counts. Being told would cost every call a shared write.
const DRAIN_RECHECK: Span = Span::millis(5);

/// A state that an operator can hold a breaker in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forced {
    /// It refuses every call.
    Open,
    /// It admits every call.
    Closed,
}

impl<H: Handle> Pipeline<H> {
    /// Reports the present state of each policy, the budget, the hedge's delay and the queue.
    pub fn metrics<'a>(&'a self, mut report: impl FnMut(PolicyMetrics<'a>)) {
        let host = self.0.host();
        let now = host.runtime().now();
        host.policy().metrics(now, &mut report);
        if let Some(budget) = host.budget() {
            budget.metrics(now, &mut report);
        }
        if let Some(hedge) = host.hedge() {
            hedge.metrics(now, &mut report);
        }
        if let (Some(queue), Some(waiters)) = (host.queue(), host.waiters()) {
            report(PolicyMetrics::Queue { waiting: waiters.len(), capacity: queue.capacity });
        }
    }

    /// The breaker's state, or `None` if the pipeline has no breaker.
    pub fn breaker_state(&self) -> Option<BreakerState> {
        self.0.host().breaker().map(|breaker| breaker.state(self.0.host().runtime().now()))
    }

    /// Holds the breaker open or closed whatever calls do, or with `None` lets it start afresh.
    ///
    /// # Errors
    /// The pipeline has no breaker.
    pub fn force_breaker(&self, forced: Option<Forced>) -> Result<(), ConfigError> {
        let breaker = self.0.host().breaker().ok_or(ConfigError::new("breaker", "is not set"))?;
        let (run, now) = (Run::new(Terms::new(self.0.host())), &mut Now::new());
        let env = &mut run.env(now);
        match forced {
            Some(Forced::Open) => breaker.force_open(env),
            Some(Forced::Closed) => breaker.force_closed(env),
            None => breaker.release(env),
        }
        self.wake_queue();
        Ok(())
    }

    /// Forgets what the policies, the budget and the hedge's estimator have learned, and ends a
    /// forced state of the breaker. Calls in flight keep their permits.
    pub fn reset(&self) {
        let host = self.0.host();
        host.policy().reset();
        host.budget().reset();
        host.hedge().reset();
        self.wake_queue();
    }

    /// Has the first call in the queue ask again, after a change that may have made room.
    pub(crate) fn wake_queue(&self) {
        if let Some(waiters) = self.0.host().waiters() {
            waiters.wake_waiting_head(None);
        }
    }

    /// Refuses new calls with [`Draining`](crate::ErrorKind::Draining) from now on, and waits up to
    /// `limit` for those that have begun: in an attempt, a queue or a backoff, or holding a permit.
    /// The future gives whether they all ended.
    ///
    /// # Cancel safety
    /// Dropping the future stops the wait. The pipeline still refuses calls until
    /// [`resume`](Self::resume).
    pub fn drain(&self, limit: Duration) -> impl Future<Output = bool> {
        self.await_drain(self.begin_drain(limit))
    }

    pub(crate) async fn await_drain(&self, deadline: Instant) -> bool {
        let mut timer = pin!(self.0.host().runtime().timer());
        let mut passed = Instant::ZERO;
        loop {
            match self.check_drain(passed, deadline) {
                ControlFlow::Break(drained) => return drained,
                ControlFlow::Continue(again_at) => passed = again_at,
            }
            poll_fn(|cx| timer.as_mut().poll_until(cx, passed)).await;
        }
    }

    /// As [`drain`](Self::drain), parking this thread. It needs no async runtime.
    #[cfg(feature = "std")]
    pub fn drain_blocking(&self, limit: Duration) -> bool {
        let (deadline, unparker) = (self.begin_drain(limit), crate::call::unparker());
        loop {
            match self.check_drain(Instant::ZERO, deadline) {
                ControlFlow::Break(drained) => return drained,
                ControlFlow::Continue(again_at) => self.0.host().runtime().park_until(again_at, &unparker),
            }
        }
    }

    /// Closes the gate, and returns when the wait must end.
    pub(crate) fn begin_drain(&self, limit: Duration) -> Instant {
        const { assert!(<H::Host>::DRAINS, "to drain a static pipeline, add `.drainable()` to its plan") };
        let host = self.0.host();
        if let Some(gate) = host.gate() {
            gate.set_draining(true);
        }
        host.runtime().now() + limit
    }

    /// Whether every call ended, or when to look again. The timer says that `passed` has passed.
    fn check_drain(&self, passed: Instant, deadline: Instant) -> ControlFlow<bool, Instant> {
        let host = self.0.host();
        // In this order, since a call enters the gate before it gives its permit back.
        if host.counted_attempts() == 0 && host.gate().is_none_or(|gate| gate.calls() == 0) {
            return ControlFlow::Break(true);
        }
        match host.runtime().now().max(passed) {
            now if now < deadline => ControlFlow::Continue(now.plus(DRAIN_RECHECK).min(deadline)),
            _ => ControlFlow::Break(false),
        }
    }

    /// Takes calls again after a [`drain`](Self::drain).
    pub fn resume(&self) {
        if let Some(gate) = self.0.host().gate() {
            gate.set_draining(false);
        }
    }
}
