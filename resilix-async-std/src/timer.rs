//! Timers that stay set from one call to the next.
//!
//! Setting an async-io timer allocates in the reactor and interrupts it with a system call. So each
//! thread keeps the timers of finished calls, still set, and a new call only leaves its waker with
//! one. If that rings too soon for the call, the call sets it again.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake};

use atomic_waker::AtomicWaker;
use resilix_core::time::{Instant, Timer};

/// The most alarms that a thread keeps, at about 200 bytes each.
const MOST_SPARES: usize = 4096;

thread_local! {
    #[allow(clippy::vec_box, reason = "a call holds its alarm by one pointer")]
    static SPARES: RefCell<Vec<Box<Alarm>>> = const { RefCell::new(Vec::new()) };
}

/// The timer of [`AsyncIo`](crate::AsyncIo).
#[derive(Debug, Default)]
pub struct AsyncIoTimer(Option<Box<Alarm>>);

impl Timer for AsyncIoTimer {
    #[inline]
    fn poll_until(mut self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        let spare = || SPARES.try_with(|spares| spares.borrow_mut().pop()).ok().flatten();
        let alarm = self.0.get_or_insert_with(|| spare().unwrap_or_else(Alarm::new));
        // In this order, so that a ring is either seen here or finds the waker.
        alarm.bell.task.register(cx.waker());
        if alarm.set_for <= deadline && alarm.bell.armed.load(Ordering::Acquire) {
            return Poll::Pending;
        }
        alarm.set(deadline)
    }
}

impl Drop for AsyncIoTimer {
    #[inline]
    fn drop(&mut self) {
        let Some(alarm) = self.0.take() else { return };
        drop(alarm.bell.task.take());
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < MOST_SPARES {
                spares.push(alarm);
            }
        });
    }
}

#[derive(Debug)]
struct Alarm {
    timer: async_io::Timer,
    set_for: Instant,
    bell: Arc<Bell>,
}

impl Alarm {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self { timer: async_io::Timer::never(), set_for: Instant::NEVER, bell: Arc::default() })
    }

    #[cold]
    fn set(&mut self, deadline: Instant) -> Poll<()> {
        self.bell.armed.store(true, Ordering::Release);
        (self.timer, self.set_for) = (async_io::Timer::at(deadline.to_std()), deadline);
        let polled = Pin::new(&mut self.timer).poll(&mut Context::from_waker(&self.bell.clone().into()));
        polled.map(|_| self.bell.armed.store(false, Ordering::Release))
    }
}

/// What the reactor wakes, in place of a task.
#[derive(Debug, Default)]
struct Bell {
    /// Whether it is still to ring.
    armed: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.armed.store(false, Ordering::Release);
        self.task.wake();
    }
}
