//! What a pipeline has learned, as bytes that outlast a restart or a deep sleep.
//!
//! See [`Pipeline::snapshot`] and [`Pipeline::restore`]. `docs/operating.md` describes the format.

mod envelope;
mod error;
mod persist;
mod records;

use core::time::Duration;

pub use error::SnapshotError;
#[cfg(feature = "std")]
pub(crate) use persist::FAIRNESS;
pub use persist::{Persist, Records};
pub use records::RECORD_OVERHEAD;
use records::{Reader, Writer};

use crate::pipeline::{Handle, Host, Pipeline};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::time::Clock;

impl<H: Handle<Host: Host<Policy: Persist>>> Pipeline<H> {
    /// The most bytes that a snapshot of this type of pipeline takes.
    pub const SNAPSHOT_BYTES: usize = envelope::OVERHEAD
        + <H::Host as Host>::Policy::MAX_BYTES
        + <BudgetPolicy>::MAX_BYTES
        + <HedgePolicy>::MAX_BYTES;

    /// Writes what the policies, the budget and the hedge's estimator have learned to the start of
    /// `buffer`, and returns that part of it. It holds no settings and no calls in flight.
    ///
    /// # Errors
    /// [`SnapshotError::NoRoom`], which a buffer of [`SNAPSHOT_BYTES`](Self::SNAPSHOT_BYTES) rules out.
    pub fn snapshot<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], SnapshotError> {
        let now = self.0.host().runtime().now();
        envelope::seal(buffer, |body| {
            let mut writer = Writer::new(body, now);
            self.records(&mut writer).map(|()| writer.written())
        })
    }

    /// Takes on the snapshot at the start of `bytes`, which was made `away` ago. If that time is not
    /// known, zero is the cautious choice. The settings may have changed, and calls in flight go on.
    ///
    /// # Errors
    /// The snapshot is truncated, corrupt or of a newer format, or is of a pipeline with other
    /// policies or quotas. Nothing has then changed.
    pub fn restore(&self, bytes: &[u8], away: Duration) -> Result<(), SnapshotError> {
        let body = envelope::open(bytes)?;
        let now = self.0.host().runtime().now();
        // The first pass only reads, so that a refusal comes before any change.
        for apply_at in [None, Some(now)] {
            let mut reader = Reader::new(body, away, apply_at);
            self.records(&mut reader)?;
            reader.finish()?;
        }
        self.wake_queue();
        Ok(())
    }

    fn records(&self, records: &mut impl Records) -> Result<(), SnapshotError> {
        let host = self.0.host();
        host.policy().records(records)?;
        host.budget().records(records)?;
        host.hedge().records(records)
    }
}
