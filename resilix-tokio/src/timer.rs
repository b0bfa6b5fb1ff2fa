//! Timers that are set once and lent to call after call.
//!
//! Setting and dropping a `Sleep` each take a lock that the whole runtime shares. Most calls end
//! long before their limit, so each thread keeps its sleeps set and only changes whom they wake. A
//! sleep that is set for earlier than its present call needs wakes that call once, which sets it again.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use resilix_core::time::{Instant, Timer};
use spin::mutex::SpinMutex;
use tokio::runtime::{self, Handle};
use tokio::task::{self, coop};
use tokio::time::Sleep;

/// The most alarms that a thread keeps, at about 250 bytes each.
const SPARES: usize = 4096;

/// A clock whose readings tokio's timers can be set by.
pub trait Scale {
    /// Differs between clocks, whose readings cannot be compared.
    const ID: u8;

    fn to_tokio(deadline: Instant) -> tokio::time::Instant;
}

/// A timer on tokio, for readings of the clock `C`.
#[derive(Debug, Default)]
pub struct TokioTimer<C>(Option<Box<Alarm>>, PhantomData<fn() -> C>);

impl<C: Scale> Timer for TokioTimer<C> {
    #[inline]
    fn poll_until(mut self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        self.0.get_or_insert_with(Alarm::borrow).poll_until::<C>(cx.waker(), deadline)
    }
}

impl<C> Drop for TokioTimer<C> {
    #[inline]
    fn drop(&mut self) {
        if let Some(alarm) = self.0.take() {
            alarm.give_back();
        }
    }
}

/// Stands between a sleep and the task that it wakes.
#[derive(Debug, Default)]
struct Relay(SpinMutex<Listener>);

#[derive(Debug, Default)]
struct Listener {
    task: Option<Waker>,
    rang: bool,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let before = std::mem::replace(&mut *self.0.lock(), Listener { task: None, rang: true });
        if let Some(task) = before.task {
            task.wake();
        }
    }
}

#[derive(Debug)]
struct Alarm {
    runtime: runtime::Id,
    sleep: Pin<Box<Sleep>>,
    /// When the sleep will wake the relay, or `NEVER` if it is not set.
    set_for: Instant,
    scale: u8,
    relay: Arc<Relay>,
}

impl Alarm {
    fn borrow() -> Box<Self> {
        let spare = POOL.try_with(|pool| pool.borrow_mut().take()).ok().flatten();
        spare.unwrap_or_else(Self::new)
    }

    #[cold]
    fn new() -> Box<Self> {
        let sleep = Box::pin(tokio::time::sleep_until(Instant::NEVER.to_std().into()));
        Box::new(Self {
            runtime: Handle::current().id(),
            sleep,
            set_for: Instant::NEVER,
            scale: 0,
            relay: Arc::default(),
        })
    }

    fn give_back(self: Box<Self>) {
        // A finished task must not be kept alive by its waker.
        let task = self.relay.0.lock().task.take();
        drop(task);
        let _ = POOL.try_with(|pool| pool.borrow_mut().put(self));
    }

    fn poll_until<C: Scale>(&mut self, task: &Waker, deadline: Instant) -> Poll<()> {
        let mut waker = Some(task.clone());
        let rang = {
            let mut listener = self.relay.0.lock();
            std::mem::swap(&mut listener.task, &mut waker);
            std::mem::take(&mut listener.rang)
        };
        if !rang && self.set_for <= deadline && self.scale == C::ID {
            return Poll::Pending;
        }
        self.scale = C::ID;
        self.set(rang, deadline, C::to_tokio(deadline))
    }

    #[cold]
    fn set(&mut self, rang: bool, deadline: Instant, at: tokio::time::Instant) -> Poll<()> {
        if rang && tokio::time::Instant::now() >= at {
            self.set_for = Instant::NEVER;
            return Poll::Ready(());
        }
        // A new sleep, since the call may have moved to another runtime or outlived its first.
        self.sleep.set(tokio::time::sleep_until(at));
        self.runtime = Handle::current().id();
        let relay = Waker::from(self.relay.clone());
        // An operation that spends the task's whole budget must not starve its own time limit.
        let polled =
            Pin::new(&mut coop::unconstrained(self.sleep.as_mut())).poll(&mut Context::from_waker(&relay));
        self.set_for = if polled.is_ready() { Instant::NEVER } else { deadline };
        polled
    }
}

/// A thread's spare alarms, all of one runtime.
struct Pool {
    runtime: Option<runtime::Id>,
    /// A task that is known to be on that runtime. Asking for the runtime itself writes to a count
    /// that all of its threads share.
    task: Option<task::Id>,
    #[allow(clippy::vec_box, reason = "a call holds its alarm by one pointer")]
    spares: Vec<Box<Alarm>>,
}

thread_local! {
    static POOL: RefCell<Pool> = const { RefCell::new(Pool { runtime: None, task: None, spares: Vec::new() }) };
}

impl Pool {
    fn take(&mut self) -> Option<Box<Alarm>> {
        let task = task::try_id();
        if task.is_none() || task != self.task {
            let runtime = Handle::try_current().ok().map(|handle| handle.id());
            if runtime != self.runtime {
                self.spares.clear();
            }
            (self.runtime, self.task) = (runtime, task);
        }
        self.spares.pop()
    }

    fn put(&mut self, alarm: Box<Alarm>) {
        if self.runtime == Some(alarm.runtime) && self.spares.len() < SPARES {
            self.spares.push(alarm);
        }
    }
}
