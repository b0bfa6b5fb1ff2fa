use core::pin::Pin;
use core::task::{Context, Poll};

use embassy_time_driver::{TICK_HZ, now, schedule_wake};
use resilix_core::time::{Clock, Deadline, Instant, Runtime, Timer};

type Ticks = crate::ticks::Ticks<TICK_HZ>;

/// embassy-time's clock and timers, at whatever tick rate the driver has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Embassy;

impl Clock for Embassy {
    #[inline]
    fn now(&self) -> Instant {
        Ticks::instant(now())
    }
}

impl Runtime for Embassy {
    type Timer = EmbassyTimer;

    #[inline]
    fn timer(&self) -> EmbassyTimer {
        EmbassyTimer { polled: false }
    }
}

/// The timer of [`Embassy`]. It holds no deadline, since embassy keeps one alarm for each task.
///
/// embassy cannot cancel an alarm, so a task whose call ends early may be polled once more at the
/// call's old deadline.
#[derive(Debug)]
pub struct EmbassyTimer {
    polled: bool,
}

impl Timer for EmbassyTimer {
    #[inline]
    fn poll_until(mut self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        // A first deadline was made from a reading a moment ago. If it has passed, the alarm rings at once.
        let now = if core::mem::replace(&mut self.polled, true) { now() } else { 0 };
        let due = Ticks::first_at(deadline, now);
        if due == now {
            return Poll::Ready(());
        }
        // On every poll, because the task's alarm may since have gone to an earlier deadline.
        schedule_wake(due, cx.waker());
        Poll::Pending
    }
}

impl Deadline<Embassy> for embassy_time::Instant {
    fn resolve(self, _: &Embassy) -> Instant {
        Ticks::instant(self.as_ticks())
    }
}

impl Deadline<Embassy> for embassy_time::Duration {
    fn resolve(self, _: &Embassy) -> Instant {
        Ticks::instant(now().saturating_add(self.as_ticks()))
    }
}
