//! What a call gives its policies: one shared clock reading, random draws, and its observers.

use core::task::Waker;

use super::Run;
use crate::pipeline::{Handle, Host};
use crate::policy::Env;
use crate::time::{Clock, Instant};
use crate::{Event, EventKind, Observer};

/// The time during one poll, read from the clock only if someone asks.
#[derive(Debug)]
pub struct Now {
    /// `NEVER` until it is read.
    reading: Instant,
    /// A deadline that the timer says has passed. No reading is earlier, so a clock that lags its
    /// timer cannot make a call spin.
    pub(crate) passed: Instant,
}

impl Now {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self { reading: Instant::NEVER, passed: Instant::ZERO }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn read(&mut self, host: &impl Host) -> Instant {
        if self.reading == Instant::NEVER {
            let latest = Instant::from_nanos(u64::MAX - 1);
            self.reading = host.runtime().now().max(self.passed).min(latest);
        }
        self.reading
    }

    /// Forgets the reading, after the user's code or the timer has taken some time.
    #[inline]
    pub(crate) fn expire(&mut self) {
        self.reading = Instant::NEVER;
    }
}

struct CallEnv<'a, H: Handle> {
    run: &'a Run<H>,
    now: &'a mut Now,
    waker: Option<&'a Waker>,
}

impl<H: Handle> Env for CallEnv<'_, H> {
    #[inline]
    fn now(&mut self) -> Instant {
        self.now.read(self.run.host())
    }

    #[inline]
    fn random(&mut self) -> u32 {
        self.run.host().random()
    }

    #[inline]
    fn emit(&mut self, event: EventKind) {
        self.run.emit(event);
    }

    #[inline]
    fn waker(&self) -> Option<&Waker> {
        self.waker.filter(|_| !self.run.host().limits().dry_run)
    }
}

impl<H: Handle> Run<H> {
    #[inline]
    pub(crate) fn env<'a>(&'a self, now: &'a mut Now) -> impl Env + 'a {
        self.waiting_env(None, now)
    }

    #[inline]
    pub(super) fn waiting_env<'a>(&'a self, waker: Option<&'a Waker>, now: &'a mut Now) -> impl Env + 'a {
        CallEnv { run: self, now, waker }
    }

    #[inline]
    pub(crate) fn emit(&self, kind: EventKind) {
        let host = self.host();
        if host.observer().is_enabled() {
            host.observer().observe(&Event { pipeline: host.name(), trace_id: self.trace_id, kind });
        }
    }
}
