//! The only place that names a lock or an atomic, so that each platform gets the right one.
//!
//! `loom/` stands in for this module when the models run.

#[cfg(target_os = "none")]
mod wide;

#[cfg(feature = "std")]
pub(crate) use std::sync::OnceLock;

#[cfg(not(target_os = "none"))]
pub(crate) use portable_atomic::AtomicU64;
pub(crate) use portable_atomic::{AtomicBool, AtomicU32, Ordering};
#[cfg(target_os = "none")]
pub(crate) use wide::AtomicU64;

#[cfg(target_os = "none")]
type Inner<T> = critical_section::Mutex<core::cell::RefCell<T>>;
#[cfg(all(not(target_os = "none"), feature = "std"))]
type Inner<T> = std::sync::Mutex<T>;
#[cfg(all(not(target_os = "none"), not(feature = "std")))]
type Inner<T> = spin::mutex::SpinMutex<T>;

/// A lock for short, bounded work: a critical section on bare metal, a mutex elsewhere.
///
/// It is not reentrant. Read the clock, draw random numbers, wake tasks and run users' code
/// outside it.
#[derive(Debug)]
pub(crate) struct Lock<T>(Inner<T>);

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        #[cfg(target_os = "none")]
        let value = core::cell::RefCell::new(value);
        Self(Inner::new(value))
    }

    #[cfg(target_os = "none")]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        critical_section::with(|section| {
            loop {
                // Always free, since nothing locks twice; `borrow_mut` would link a panic.
                if let Ok(mut value) = self.0.borrow(section).try_borrow_mut() {
                    break work(&mut value);
                }
            }
        })
    }

    #[cfg(not(target_os = "none"))]
    #[inline]
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        #[cfg(feature = "std")]
        let mut guard = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        #[cfg(not(feature = "std"))]
        let mut guard = self.0.lock();
        work(&mut guard)
    }
}

/// A small number that differs between threads that started in turn, for spreading out writes.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn thread_index() -> usize {
    use core::cell::Cell;
    use core::sync::atomic::AtomicUsize;

    static THREADS: AtomicUsize = AtomicUsize::new(0);
    std::thread_local! {
        static INDEX: Cell<usize> = const { Cell::new(usize::MAX) };
    }
    if INDEX.get() == usize::MAX {
        INDEX.set(THREADS.fetch_add(1, Ordering::Relaxed) % usize::MAX);
    }
    INDEX.get()
}
