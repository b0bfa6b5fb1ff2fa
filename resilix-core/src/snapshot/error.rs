use core::fmt;

use super::envelope::FORMAT;

/// Why a snapshot could not be made or restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SnapshotError {
    /// The snapshot does not fit in the buffer, or a policy of the user's own could not be encoded.
    NoRoom,
    /// The bytes end before the snapshot does.
    Truncated,
    /// The bytes are not a snapshot, or fail its checksum.
    Corrupt,
    /// A later release wrote it, in this format.
    Newer(u8),
    /// It is of a pipeline with other policies or quotas, or with more state than this one can hold.
    OtherShape,
}

impl fmt::Display for SnapshotError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoRoom => "the snapshot does not fit in the buffer",
            Self::Truncated => "the snapshot is truncated",
            Self::Corrupt => "the bytes are not a snapshot, or are corrupt",
            Self::Newer(format) => {
                return write!(
                    f,
                    "the snapshot is in format {format}, and this release reads up to {FORMAT}"
                );
            }
            Self::OtherShape => "the snapshot is of a pipeline with other policies or quotas",
        })
    }
}

impl core::error::Error for SnapshotError {}
