//! The laws that every [`Policy`] obeys, checked over seeded random histories.
//!
//! ```
//! use resilix_conformance::laws::Laws;
//! use resilix_core::{Breaker, Bulkhead};
//!
//! let policy = || (Breaker::new().build().unwrap(), Bulkhead::new(4).build().unwrap());
//! Laws::new(policy).histories(10).check()?;
//! # Ok::<(), resilix_conformance::laws::Violation>(())
//! ```

mod checks;
mod history;
mod subject;
mod violation;

use resilix_core::Policy;
pub use violation::{Law, Violation};

use crate::panics;

/// Checks the policies that a function makes against every [`Law`].
#[derive(Clone, Debug)]
pub struct Laws<F> {
    make: F,
    histories: u64,
    steps: usize,
}

impl<P: Policy, F: Fn() -> P> Laws<F> {
    /// `make` must return a new policy each time, with the same settings and no shared state.
    pub fn new(make: F) -> Self {
        Self { make, histories: 50, steps: 400 }
    }

    /// How many histories to try for each law. Their seeds count up from 0. The default is 50.
    #[must_use]
    pub fn histories(mut self, histories: u64) -> Self {
        self.histories = histories;
        self
    }

    /// How many admissions, settlements and waits make a history. The default is 400; a policy that
    /// takes many calls to change its mind needs more.
    #[must_use]
    pub fn steps(mut self, steps: usize) -> Self {
        self.steps = steps;
        self
    }

    /// Checks every law.
    ///
    /// # Errors
    /// The first law that is broken, with the seed that [`replay`](Self::replay) takes. A panic in
    /// the policy breaks the law that was being checked.
    pub fn check(&self) -> Result<(), Violation> {
        Law::ALL.into_iter().try_for_each(|law| self.check_law(law))
    }

    /// Checks one law.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    pub fn check_law(&self, law: Law) -> Result<(), Violation> {
        (0..self.histories).try_for_each(|seed| self.replay(law, seed))
    }

    /// Checks one law over the one history that `seed` gives with this number of steps.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    pub fn replay(&self, law: Law, seed: u64) -> Result<(), Violation> {
        let history = history::History::new(seed, self.steps);
        panics::catch(|| checks::run(law, &self.make, history))
            .unwrap_or_else(|text| Err(format!("the policy panicked: {text}")))
            .map_err(|evidence| Violation { law, seed, evidence })
    }
}
