use core::ops::Deref;
use core::pin::Pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use super::{Clock, Instant, Runtime, Timer};
use crate::sync::{AtomicU64, Lock, Ordering};

#[derive(Debug)]
struct Alarm {
    timer: u64,
    deadline: Instant,
    waker: Waker,
}

#[cfg(feature = "std")]
type Alarms = std::vec::Vec<Alarm>;
#[cfg(not(feature = "std"))]
type Alarms = heapless::Vec<Alarm, 16>;

/// A clock that moves only when told to, for tests.
///
/// `&ManualClock` and `Arc<ManualClock>` are [`Runtime`]s, whose timers fire as it moves. Without
/// the `std` feature it remembers 16 timers; any more keep waking their task until there is room.
#[derive(Debug)]
pub struct ManualClock {
    now: AtomicU64,
    timers_made: AtomicU64,
    alarms: Lock<Alarms>,
}

impl ManualClock {
    /// A clock that reads [`Instant::ZERO`].
    pub const fn new() -> Self {
        Self { now: AtomicU64::new(0), timers_made: AtomicU64::new(0), alarms: Lock::new(Alarms::new()) }
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    /// Moves the clock to a reading, which may be an earlier one.
    pub fn set(&self, now: Instant) {
        self.now.store(now.as_nanos(), Ordering::SeqCst);
        while let Some(alarm) = self.take(|alarm| alarm.deadline <= now) {
            alarm.waker.wake();
        }
    }

    /// The earliest deadline that a timer is waiting for.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.alarms.with(|alarms| alarms.iter().map(|alarm| alarm.deadline).min())
    }

    fn take(&self, wanted: impl Fn(&Alarm) -> bool) -> Option<Alarm> {
        self.alarms.with(|alarms| alarms.iter().position(wanted).map(|index| alarms.remove(index)))
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Instant {
        Instant::from_nanos(self.now.load(Ordering::SeqCst))
    }
}

impl Runtime for &ManualClock {
    type Timer = ManualTimer<Self>;

    fn timer(&self) -> Self::Timer {
        ManualTimer::new(self)
    }

    #[cfg(feature = "std")]
    fn park_until(&self, deadline: Instant, unparker: &Waker) {
        let mut timer = self.timer();
        if Pin::new(&mut timer).poll_until(&mut Context::from_waker(unparker), deadline).is_pending() {
            std::thread::park();
        }
    }
}

/// The timer of a [`ManualClock`].
#[derive(Debug)]
pub struct ManualTimer<C: Deref<Target = ManualClock>> {
    clock: C,
    id: u64,
}

impl<C: Deref<Target = ManualClock>> ManualTimer<C> {
    pub(super) fn new(clock: C) -> Self {
        let id = clock.timers_made.fetch_add(1, Ordering::Relaxed);
        Self { clock, id }
    }

    fn clear(&self) {
        self.clock.take(|alarm| alarm.timer == self.id);
    }
}

impl<C: Deref<Target = ManualClock>> Timer for ManualTimer<C> {
    fn poll_until(self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        self.clear();
        let alarm = Alarm { timer: self.id, deadline, waker: cx.waker().clone() };
        if self.clock.alarms.with(|alarms| crate::slots::Slots::try_push(alarms, alarm)).is_err() {
            cx.waker().wake_by_ref();
        }
        // Read last, so that a move on another thread is either seen here or finds the alarm.
        if self.clock.now() < deadline {
            return Poll::Pending;
        }
        self.clear();
        Poll::Ready(())
    }
}

impl<C: Deref<Target = ManualClock>> Drop for ManualTimer<C> {
    fn drop(&mut self) {
        self.clear();
    }
}
