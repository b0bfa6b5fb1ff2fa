//! Settings: how they are checked, and where a running policy reads them from.

mod error;
#[cfg(feature = "std")]
mod live;
mod quota_name;

pub use error::ConfigError;
pub(crate) use error::check;
#[cfg(feature = "std")]
pub use live::Live;
#[cfg(feature = "std")]
pub(crate) use live::Tunable;

/// Where a running policy reads its settings `T` from.
///
/// Settings are their own source. Firmware uses a type of no size that names a constant, which
/// leaves them in flash and lets the compiler drop what they turn off.
pub trait Source<T> {
    /// Runs `read` on the settings now in force.
    fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R;
}

impl<T: Copy> Source<T> for T {
    #[inline(always)]
    fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(self)
    }
}
