//! Storage that is fixed in firmware and grows on a server, behind the same logic.

use core::ops::DerefMut;

/// A vector that may be full: `heapless::Vec`, or with the `std` feature `Vec`.
pub trait Slots<T>: DerefMut<Target = [T]> {
    /// No items.
    const EMPTY: Self;

    /// Appends an item.
    ///
    /// # Errors
    /// Gives the item back if there is no room.
    fn try_push(&mut self, item: T) -> Result<(), T>;
}

impl<T, const N: usize> Slots<T> for heapless::Vec<T, N> {
    const EMPTY: Self = Self::new();

    fn try_push(&mut self, item: T) -> Result<(), T> {
        self.push(item)
    }
}

#[cfg(feature = "std")]
impl<T> Slots<T> for std::vec::Vec<T> {
    const EMPTY: Self = Self::new();

    fn try_push(&mut self, item: T) -> Result<(), T> {
        self.push(item);
        Ok(())
    }
}
