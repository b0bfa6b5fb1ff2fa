//! The contract that every runtime adapter meets: what its clock and timers do, and what a pipeline
//! does on them.
//!
//! It is one future, to await in a task of the runtime that is being checked. On real time it takes
//! about half a second.
//!
//! ```
//! use resilix_conformance::contract::Contract;
//! # use resilix_core::time::Runtime;
//!
//! async fn meets_the_contract(runtime: impl Runtime + Clone) {
//!     Contract::new(runtime).check().await.unwrap();
//! }
//! ```

mod calls;
mod timers;
mod wakers;

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use resilix_core::time::{Instant, Runtime, Timer};

/// The length of a short wait.
const STEP: Duration = Duration::from_millis(5);
/// A wait that must not end while the contract is being checked.
const AGES: Duration = Duration::from_secs(24 * 60 * 60);

/// What was seen, if a clause is broken.
type Checked = Result<(), String>;

/// Checks one [`Runtime`].
#[derive(Clone, Debug)]
pub struct Contract<R> {
    runtime: R,
    tick: Option<Duration>,
    any_waker: bool,
}

impl<R: Runtime + Clone> Contract<R> {
    /// The contract on real time, where nothing may end early and anything may end late.
    pub fn new(runtime: R) -> Self {
        Self { runtime, tick: None, any_waker: true }
    }

    /// Says that the clock stands still while tasks run, and jumps to the next timer when they are
    /// idle. Then no wait may end more than one `tick`, the timer's resolution, late.
    #[must_use]
    pub fn on_virtual_time(mut self, tick: Duration) -> Self {
        self.tick = Some(tick);
        self
    }

    /// Leaves out the clauses that give a timer a waker of the contract's own, for a runtime whose
    /// timers accept only the wakers of its tasks.
    #[must_use]
    pub fn task_wakers_only(mut self) -> Self {
        self.any_waker = false;
        self
    }

    /// Checks every clause. A timer that loses a wake-up makes this hang, so it prints each clause's
    /// name as it begins.
    ///
    /// # Errors
    /// The first clause that is broken.
    pub async fn check(self) -> Result<(), Breach> {
        macro_rules! check {
            ($module:ident: $($clause:ident)*) => {$(
                let clause = stringify!($clause);
                println!("contract: {clause}");
                Box::pin($module::$clause(&self)).await.map_err(|evidence| Breach { clause, evidence })?;
            )*};
        }
        check! { timers:
            a_timer_never_fires_early_and_can_be_set_again
            a_deadline_in_the_past_needs_no_wait
            the_clock_never_steps_back
            an_earlier_deadline_replaces_a_later_one
            a_later_deadline_replaces_an_earlier_one
            a_dropped_timer_has_no_effect_on_the_next
            a_distant_deadline_saturates
            timers_are_independent
            a_waiting_timer_does_not_poll
        }
        if self.any_waker {
            check! { wakers:
                a_timer_wakes_its_latest_waker
                a_dropped_timer_releases_its_waker
            }
        }
        check! { calls:
            a_slow_answer_within_the_limit_is_returned
            the_total_limit_ends_a_call_that_hangs
            the_total_limit_ends_a_call_that_keeps_waking
            the_callers_deadline_shortens_the_limit
            an_attempt_that_times_out_is_retried_after_its_backoff
            cancellation_ends_a_backoff
            a_dropped_call_gives_its_slot_to_the_queue
            a_queued_call_waits_for_its_rate_token
            an_open_breaker_probes_after_its_period
            a_hedge_outruns_a_stalled_attempt
        }
        Ok(())
    }

    async fn sleep(&self, wait: Duration) {
        let (deadline, mut timer) = (self.runtime.now() + wait, pin!(self.runtime.timer()));
        poll_fn(|cx| timer.as_mut().poll_until(cx, deadline)).await;
    }

    /// Polls `future` for `wait`, and gives its output if it ends in that time.
    async fn poll_for<F: Future>(&self, wait: Duration, future: F) -> Option<F::Output> {
        match select(pin!(future), pin!(self.sleep(wait))).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// Checks that it is now `due`, which it took `waits` timers in a row to reach.
    fn is_now(&self, due: Instant, waits: u32) -> Checked {
        let now = self.runtime.now();
        match self.tick {
            _ if now < due => Err(format!("it ended {:?} early", due - now)),
            Some(tick) if now - due > tick * waits => Err(format!("it ended {:?} late", now - due)),
            _ => Ok(()),
        }
    }
}

fn same<T: PartialEq + fmt::Debug>(seen: T, expected: T) -> Checked {
    if seen == expected { Ok(()) } else { Err(format!("expected {expected:?}, and saw {seen:?}")) }
}

/// A clause of the contract that a runtime broke.
#[derive(Clone, PartialEq, Eq)]
pub struct Breach {
    clause: &'static str,
    evidence: String,
}

impl Breach {
    /// The clause's name, such as `a_distant_deadline_saturates`.
    pub fn clause(&self) -> &'static str {
        self.clause
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the clause that {} is broken: {}", self.clause.replace('_', " "), self.evidence)
    }
}

/// The same as `Display`, since this is what a failing test prints.
impl fmt::Debug for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Breach {}
