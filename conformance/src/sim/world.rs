//! The state of the simulation that this thread is running.

use std::cell::RefCell;

use futures_util::future::LocalBoxFuture;
use resilix_core::time::Instant;
use rustc_hash::FxHasher;

use super::alarms::Alarms;
use crate::dice::Dice;

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

/// Wakers and tasks are woken and dropped only outside `with`, since either can run the user's code.
pub(super) struct World {
    pub(super) now: Instant,
    pub(super) alarms: Alarms,
    /// Tasks that the executor has yet to take.
    pub(super) spawned: Vec<LocalBoxFuture<'static, ()>>,
    pub(super) dice: Dice,
    pub(super) digest: FxHasher,
}

impl World {
    /// Runs `work`, which must not panic, in a new world.
    pub(super) fn enter<T>(seed: u64, work: impl FnOnce() -> T) -> T {
        assert!(Self::try_with(|_| ()).is_none(), "`sim::run` was called inside a simulation");
        WORLD.set(Some(Self {
            now: Instant::ZERO,
            alarms: Alarms::default(),
            spawned: Vec::new(),
            dice: Dice::new(seed),
            digest: FxHasher::default(),
        }));
        let output = work();
        drop(Self::with(|world| std::mem::take(&mut world.spawned)));
        WORLD.take();
        output
    }

    #[inline]
    pub(super) fn with<T>(look: impl FnOnce(&mut Self) -> T) -> T {
        Self::try_with(look).expect("there is no simulation on this thread: do this inside `sim::run`")
    }

    #[inline]
    pub(super) fn try_with<T>(look: impl FnOnce(&mut Self) -> T) -> Option<T> {
        WORLD.with_borrow_mut(|world| world.as_mut().map(look))
    }

    pub(super) fn draw_seed(&mut self) -> u64 {
        self.dice.uniform().to_bits().rotate_left(32) ^ self.dice.uniform().to_bits()
    }

    /// Moves the clock to the earliest alarm, if there is one.
    pub(super) fn skip_ahead(&mut self) -> Option<()> {
        self.now = self.now.max(self.alarms.earliest()?.deadline);
        Some(())
    }

    /// Wakes the tasks whose alarms are due.
    pub(super) fn ring_alarms() {
        let take_due = |world: &mut Self| {
            let due = world.alarms.earliest().filter(|alarm| alarm.deadline <= world.now)?;
            world.alarms.clear(due)
        };
        while let Some(waker) = Self::with(take_due) {
            waker.wake();
        }
    }
}
