//! A value that threads write often, in a cache line of its own. Firmware has no lines to spare.

#[cfg(feature = "std")]
pub(crate) use crossbeam_utils::CachePadded as Padded;

#[cfg(not(feature = "std"))]
#[derive(Debug)]
pub(crate) struct Padded<T>(T);

#[cfg(not(feature = "std"))]
impl<T> Padded<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(value)
    }
}

#[cfg(not(feature = "std"))]
impl<T> core::ops::Deref for Padded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
