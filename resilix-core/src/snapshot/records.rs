//! The body of format 1: for each policy a tag, a length and its snapshot.

use core::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::envelope::CRC;
use super::persist::OPTIONAL;
use super::{Records, SnapshotError};
use crate::Policy;
use crate::time::Instant;

/// The bytes that a record takes beside the policy's own.
pub const RECORD_OVERHEAD: usize = 6;

/// A [`Reader`] has one bit for each.
const MAX_RECORDS: u32 = u64::BITS;

/// Stands for a name of any length in four bytes.
fn tag(name: &str, quota: Option<&str>) -> [u8; 4] {
    let crc = &CRC;
    let mut digest = crc.digest();
    digest.update(name.as_bytes());
    if let Some(quota) = quota {
        digest.update(b".");
        digest.update(quota.as_bytes());
    }
    digest.finalize().to_le_bytes()
}

fn is_optional(wanted: [u8; 4]) -> bool {
    OPTIONAL.iter().any(|name| tag(name, None) == wanted)
}

pub(super) struct Writer<'a> {
    body: &'a mut [u8],
    written: usize,
    records: u32,
    now: Instant,
}

impl<'a> Writer<'a> {
    pub(super) fn new(body: &'a mut [u8], now: Instant) -> Self {
        Self { body, written: 0, records: 0, now }
    }

    pub(super) fn written(&self) -> usize {
        self.written
    }
}

impl Records for Writer<'_> {
    fn record_of<P>(&mut self, name: &str, quota: Option<&str>, policy: &P) -> Result<(), SnapshotError>
    where
        P: Policy<Snapshot: Serialize + DeserializeOwned>,
    {
        let free = self.body.get_mut(self.written..).filter(|_| self.records < MAX_RECORDS);
        let (head, room) =
            free.and_then(<[u8]>::split_first_chunk_mut::<RECORD_OVERHEAD>).ok_or(SnapshotError::NoRoom)?;
        let payload =
            postcard::to_slice(&policy.snapshot(self.now), room).map_err(|_| SnapshotError::NoRoom)?;
        let [l0, l1] = u16::try_from(payload.len()).map_err(|_| SnapshotError::NoRoom)?.to_le_bytes();
        let [t0, t1, t2, t3] = tag(name, quota);
        *head = [t0, t1, t2, t3, l0, l1];
        self.written += RECORD_OVERHEAD + payload.len();
        self.records += 1;
        Ok(())
    }
}

pub(super) struct Reader<'a> {
    body: &'a [u8],
    /// A bit for each record that a policy has taken.
    taken: u64,
    away: Duration,
    /// `None` to check the records and change nothing.
    apply_at: Option<Instant>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(body: &'a [u8], away: Duration, apply_at: Option<Instant>) -> Self {
        Self { body, taken: 0, away, apply_at }
    }

    /// Refuses a snapshot that has a record which no policy took.
    pub(super) fn finish(mut self) -> Result<(), SnapshotError> {
        self.take(&|tag| !is_optional(tag))?.map_or(Ok(()), |_| Err(SnapshotError::OtherShape))
    }

    /// The payload of the first record that is wanted and not yet taken.
    fn take(&mut self, is_wanted: &dyn Fn([u8; 4]) -> bool) -> Result<Option<&'a [u8]>, SnapshotError> {
        let (mut rest, mut bit) = (self.body, 1);
        while !rest.is_empty() {
            let (&[tag @ .., l0, l1], later) = rest
                .split_first_chunk::<RECORD_OVERHEAD>()
                .filter(|_| bit != 0)
                .ok_or(SnapshotError::Corrupt)?;
            let (payload, later) =
                later.split_at_checked(u16::from_le_bytes([l0, l1]).into()).ok_or(SnapshotError::Corrupt)?;
            if self.taken & bit == 0 && is_wanted(tag) {
                self.taken |= bit;
                return Ok(Some(payload));
            }
            (rest, bit) = (later, bit << 1);
        }
        Ok(None)
    }

    /// `None` if an optional record is absent.
    fn payload(&mut self, wanted: [u8; 4]) -> Result<Option<&'a [u8]>, SnapshotError> {
        match self.take(&|tag| tag == wanted)? {
            None if !is_optional(wanted) => Err(SnapshotError::OtherShape),
            payload => Ok(payload),
        }
    }
}

impl Records for Reader<'_> {
    fn record_of<P>(&mut self, name: &str, quota: Option<&str>, policy: &P) -> Result<(), SnapshotError>
    where
        P: Policy<Snapshot: Serialize + DeserializeOwned>,
    {
        let Some(payload) = self.payload(tag(name, quota))? else { return Ok(()) };
        let Ok((snapshot, [])) = postcard::take_from_bytes(payload) else {
            return Err(SnapshotError::OtherShape);
        };
        if let Some(now) = self.apply_at {
            policy.restore(&snapshot, self.away, now);
        }
        Ok(())
    }
}
