//! What a call gives its policies: one shared clock reading, random draws, and its observers.

use core::task::Waker;

use super::Run;
use crate::pipeline::{Handle, Host};
use crate::policy::Env;
use crate::time::{Clock, Instant};
use crate::{Event, EventKind, Observer, TraceId};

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

pub(super) struct CallEnv<'a, T> {
    pub(super) host: &'a T,
    pub(super) trace_id: &'a TraceId,
    pub(super) now: &'a mut Now,
    pub(super) waker: Option<&'a Waker>,
}

impl<T: Host> Env for CallEnv<'_, T> {
    #[inline]
    fn now(&mut self) -> Instant {
        self.now.read(self.host)
    }

    #[inline]
    fn random(&mut self) -> u32 {
        self.host.random()
    }

    #[inline]
    fn emit(&mut self, event: EventKind) {
        emit(self.host, self.trace_id, event);
    }

    #[inline]
    fn waker(&self) -> Option<&Waker> {
        self.waker.filter(|_| !self.host.limits().dry_run)
    }
}

#[inline]
fn emit(host: &impl Host, &trace_id: &TraceId, kind: EventKind) {
    if host.observer().is_enabled() {
        host.observer().observe(&Event { pipeline: host.name(), trace_id, kind });
    }
}

impl<H: Handle> Run<H> {
    #[inline]
    pub(crate) fn env<'a>(&'a self, now: &'a mut Now) -> impl Env + 'a {
        CallEnv { host: self.host(), trace_id: &self.trace_id, now, waker: None }
    }

    #[inline]
    pub(crate) fn emit(&self, kind: EventKind) {
        emit(self.host(), &self.trace_id, kind);
    }
}
