use crossbeam_utils::atomic::AtomicCell;

use super::Source;
use crate::sync::{AtomicBool, Ordering};
use crate::time::Instant;

/// Settings that can be replaced while calls read them, with no lock and no shared write.
pub struct Live<T> {
    /// Read in place until the first change, which most pipelines never see.
    initial: T,
    changed: AtomicBool,
    current: AtomicCell<T>,
}

impl<T: Copy> Live<T> {
    pub(crate) fn new(settings: T) -> Self {
        Self { initial: settings, changed: AtomicBool::new(false), current: AtomicCell::new(settings) }
    }

    pub(crate) fn set(&self, settings: T) {
        self.current.store(settings);
        self.changed.store(true, Ordering::Release);
    }

    #[cold]
    #[inline(never)]
    fn current(&self) -> T {
        self.current.load()
    }
}

impl<T: Copy> Source<T> for Live<T> {
    #[inline(always)]
    fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        let current;
        read(if self.changed.load(Ordering::Acquire) {
            current = self.current();
            &current
        } else {
            &self.initial
        })
    }
}

impl<T: Copy + core::fmt::Debug> core::fmt::Debug for Live<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.current().fmt(f)
    }
}

/// A running policy whose settings can be replaced. Both methods take settings already validated.
pub(crate) trait Tunable {
    type Settings: Copy;
    /// Any valid settings, to hold while the policy is switched off.
    const PLACEHOLDER: Self::Settings;

    fn live(settings: Self::Settings) -> Self;

    /// Keeps what the policy has learned, and every permit that is out stays good.
    fn retune(&self, settings: Self::Settings, now: Instant);
}
