use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use resilix_core::time::{Clock, Instant, Runtime, Timer};

use super::alarms::Alarm;
use super::world::World;

/// The clock and timers of the simulation that this thread is running. It seeds each pipeline, cache and
/// keyed table that is built on it from the run's seed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sim;

impl Clock for Sim {
    #[inline]
    fn now(&self) -> Instant {
        World::with(|world| world.now)
    }

    fn seed(&self) -> Option<u64> {
        Some(World::with(World::draw_seed))
    }
}

impl Runtime for Sim {
    type Timer = SimTimer;

    #[inline]
    fn timer(&self) -> SimTimer {
        SimTimer::default()
    }

    /// A blocking call holds the simulation's one thread, so only time can pass while it waits.
    fn park_until(&self, deadline: Instant, _: &Waker) {
        assert!(deadline != Instant::NEVER, "it hangs: a blocking call waits for a task that cannot run");
        super::set_clock(deadline.max(self.now()) - Instant::ZERO);
    }
}

/// The timer of [`Sim`].
#[derive(Debug, Default)]
pub struct SimTimer(Option<Alarm>);

impl Timer for SimTimer {
    fn poll_until(mut self: Pin<&mut Self>, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        let (polled, _replaced) = World::with(|world| {
            let waker = self.0.filter(|set| set.deadline == deadline).and_then(|set| world.alarms.waker(set));
            if deadline > world.now && waker.is_some_and(|waker| waker.will_wake(cx.waker())) {
                return (Poll::Pending, None);
            }
            let replaced = self.0.take().and_then(|set| world.alarms.clear(set));
            if deadline != Instant::NEVER {
                if deadline <= world.now {
                    return (Poll::Ready(()), replaced);
                }
                self.0 = Some(world.alarms.set(deadline, cx.waker().clone()));
            }
            (Poll::Pending, replaced)
        });
        polled
    }
}

impl Drop for SimTimer {
    #[inline]
    fn drop(&mut self) {
        if let Some(set) = self.0 {
            World::try_with(|world| world.alarms.clear(set));
        }
    }
}
