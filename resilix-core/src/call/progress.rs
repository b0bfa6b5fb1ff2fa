use crate::ErrorKind;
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

/// Why a call goes no further for now: it has failed, or must wait.
///
/// Cold paths give this and not the call's result. If they wrote to the result's place, the common
/// path would have to build its own there, in memory, which measurably stalls it.
pub type Halt = Progress<ErrorKind>;
