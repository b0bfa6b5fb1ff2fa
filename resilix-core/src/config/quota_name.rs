use core::fmt;

/// Firmware's settings are checked as it is built, so its errors carry no name.
const ROOM: usize = if cfg!(feature = "std") { 40 } else { 0 };

/// The start of a quota's name, held in place so that an error stays `Copy`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct QuotaName {
    bytes: [u8; ROOM],
    length: u8,
    is_cut: bool,
}

impl QuotaName {
    #[cfg(feature = "std")]
    pub(super) fn new(name: &str) -> Self {
        let length = name.floor_char_boundary(ROOM);
        let bytes = core::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0));
        Self { bytes, length: length as u8, is_cut: length < name.len() }
    }
}

impl fmt::Display for QuotaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.bytes.get(..self.length.into()).and_then(|name| str::from_utf8(name).ok());
        write!(f, "{}{}", name.unwrap_or_default().escape_debug(), if self.is_cut { "..." } else { "" })
    }
}

impl fmt::Debug for QuotaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}
