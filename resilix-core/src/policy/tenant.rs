use core::hash::Hasher;
use core::num::NonZeroU32;

/// Whose call it is: a string or an integer. The string `"7"` and the integer 7 are two tenants.
#[derive(Clone, Debug)]
pub struct Tenant<'a>(Repr<'a>);

#[derive(Clone, Debug)]
enum Repr<'a> {
    Number {
        magnitude: u64,
        negative: bool,
    },
    Text(&'a str),
    #[cfg(feature = "std")]
    Owned(std::boxed::Box<str>),
}

/// A tenant's whole identity, borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TenantId<'a> {
    /// An integer of any width.
    Number(i128),
    /// A string.
    Text(&'a str),
}

impl Tenant<'_> {
    /// The identity, for comparing tenants and for keys in a store.
    pub fn id(&self) -> TenantId<'_> {
        match &self.0 {
            Repr::Number { magnitude, negative: false } => TenantId::Number(i128::from(*magnitude)),
            Repr::Number { magnitude, negative: true } => TenantId::Number(-i128::from(*magnitude)),
            Repr::Text(text) => TenantId::Text(text),
            #[cfg(feature = "std")]
            Repr::Owned(text) => TenantId::Text(text),
        }
    }

    /// Enough to share load by, and the same on every platform. Never use it to guard data.
    pub(crate) fn fingerprint(&self) -> NonZeroU32 {
        let mut hasher = siphasher::sip::SipHasher13::new();
        match self.id() {
            TenantId::Number(number) => hasher.write(&number.to_le_bytes()),
            TenantId::Text(text) => hasher.write(text.as_bytes()),
        }
        NonZeroU32::new(hasher.finish() as u32).unwrap_or(NonZeroU32::MAX)
    }
}

impl<'a> From<&'a str> for Tenant<'a> {
    fn from(text: &'a str) -> Self {
        Self(Repr::Text(text))
    }
}

#[cfg(feature = "std")]
impl<'a> From<&'a std::string::String> for Tenant<'a> {
    fn from(text: &'a std::string::String) -> Self {
        Self(Repr::Text(text))
    }
}

#[cfg(feature = "std")]
impl From<std::string::String> for Tenant<'_> {
    fn from(text: std::string::String) -> Self {
        Self(Repr::Owned(text.into()))
    }
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Tenant<'_> {
            fn from(number: $integer) -> Self {
                let number = number as i128;
                Self(Repr::Number { magnitude: number.unsigned_abs() as u64, negative: number < 0 })
            }
        }
    )*};
}

from_integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
