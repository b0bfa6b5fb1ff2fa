//! The header and the checksum, which are the same in every format.

use crc::{CRC_32_ISO_HDLC, Crc, NoTable};

use super::SnapshotError;

/// The format that is written, and the latest that is read.
pub(super) const FORMAT: u8 = 1;
const MAGIC: [u8; 4] = *b"RSLX";
/// The magic, the format and the body's length.
const HEADER: usize = 9;
pub(super) const OVERHEAD: usize = HEADER + size_of::<u32>();

/// A table would take a kilobyte of flash.
pub(super) const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);

/// Puts the envelope round the body that `write` makes, which returns its length.
pub(super) fn seal(
    buffer: &mut [u8],
    write: impl FnOnce(&mut [u8]) -> Result<usize, SnapshotError>,
) -> Result<&[u8], SnapshotError> {
    let (header, body) = buffer.split_first_chunk_mut::<HEADER>().ok_or(SnapshotError::NoRoom)?;
    let length = write(body)?;
    let [m0, m1, m2, m3] = MAGIC;
    let [l0, l1, l2, l3] = u32::try_from(length).map_err(|_| SnapshotError::NoRoom)?.to_le_bytes();
    *header = [m0, m1, m2, m3, FORMAT, l0, l1, l2, l3];
    let snapshot = buffer.get_mut(..length.saturating_add(OVERHEAD)).ok_or(SnapshotError::NoRoom)?;
    let (checked, checksum) = snapshot.split_last_chunk_mut().ok_or(SnapshotError::NoRoom)?;
    *checksum = CRC.checksum(checked).to_le_bytes();
    Ok(snapshot)
}

/// Checks the envelope at the start of `bytes`, and returns its body.
pub(super) fn open(bytes: &[u8]) -> Result<&[u8], SnapshotError> {
    let &[m0, m1, m2, m3, format, length @ ..] =
        bytes.first_chunk::<HEADER>().ok_or(SnapshotError::Truncated)?;
    if [m0, m1, m2, m3] != MAGIC {
        return Err(SnapshotError::Corrupt);
    }
    let length = usize::try_from(u32::from_le_bytes(length)).unwrap_or(usize::MAX);
    let snapshot = bytes.get(..length.saturating_add(OVERHEAD));
    let (checked, &checksum) = snapshot.and_then(<[u8]>::split_last_chunk).ok_or(SnapshotError::Truncated)?;
    if CRC.checksum(checked) != u32::from_le_bytes(checksum) {
        return Err(SnapshotError::Corrupt);
    }
    match (format, checked.get(HEADER..)) {
        (FORMAT, Some(body)) => Ok(body),
        _ if format > FORMAT => Err(SnapshotError::Newer(format)),
        _ => Err(SnapshotError::Corrupt),
    }
}
