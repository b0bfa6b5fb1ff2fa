use std::fmt;

/// Something that is true of every policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Law {
    /// Once every permit is back, whatever its verdict, the policy has all its slots and no more.
    /// Its metrics count exactly the permits that are out.
    PermitsAreConserved,
    /// A permit that is at once settled as rejected changes no snapshot, metric or later decision.
    RejectionIsInvisible,
    /// After `reset`, a policy with no permits out behaves as a new one.
    ResetEqualsNew,
    /// A permit can come back after a reset, a restore or a long time. It frees its own slot and no
    /// other, and if it was rejected it teaches nothing.
    LatePermitIsHarmless,
    /// A policy that restores a snapshot, under another clock and after any time away, behaves as
    /// the original would have after that time.
    RestoreBehavesAsOriginal,
}

impl Law {
    /// Every law, in the order in which they are checked.
    pub const ALL: [Self; 5] = [
        Self::PermitsAreConserved,
        Self::RejectionIsInvisible,
        Self::ResetEqualsNew,
        Self::LatePermitIsHarmless,
        Self::RestoreBehavesAsOriginal,
    ];
}

impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PermitsAreConserved => "permits are conserved",
            Self::RejectionIsInvisible => "a rejected permit is invisible",
            Self::ResetEqualsNew => "reset equals new",
            Self::LatePermitIsHarmless => "a late permit is harmless",
            Self::RestoreBehavesAsOriginal => "a restored policy behaves as the original",
        })
    }
}

/// A history in which a policy broke a law.
#[derive(Clone, PartialEq, Eq)]
pub struct Violation {
    pub(super) law: Law,
    pub(super) seed: u64,
    pub(super) evidence: String,
}

impl Violation {
    /// The law that was broken.
    pub fn law(&self) -> Law {
        self.law
    }

    /// The seed of the history, for [`Laws::replay`](super::Laws::replay).
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { law, seed, evidence } = self;
        writeln!(f, "the law that {law} is broken with seed {seed}: {evidence}")?;
        write!(f, "repeat it with `.replay(Law::{law:?}, {seed})`")
    }
}

/// The same as `Display`, since this is what a failing test prints.
impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violation {}
