use crate::time::Instant;

/// What came of advancing a call.
#[derive(Debug)]
pub enum Progress<T> {
    Done(T),
    /// Advance it again when it is woken, or at this time.
    Wait(Instant),
}

impl<T> Progress<T> {
    /// Advance it again at once.
    pub(crate) const AGAIN: Self = Self::Wait(Instant::ZERO);
}
