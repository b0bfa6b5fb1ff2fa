use core::hash::Hash;
use core::marker::PhantomData;
use core::time::Duration;
use std::boxed::Box;
use std::sync::Arc;

use super::table::Table;
use super::{Keyed, Member};
use crate::ConfigError;
use crate::time::{Clock, Span};

const MAX_CAPACITY: u64 = 1 << 30;

/// Builds a [`Keyed`]. End it with [`template`](Self::template), [`token_bucket`](Self::token_bucket)
/// or [`build`](Self::build).
#[derive(Debug)]
#[must_use]
pub struct Builder<K, V, C> {
    clock: C,
    capacity: usize,
    idle_for: Span,
    makes: PhantomData<fn(K) -> V>,
}

impl<K: Hash + Eq + Clone, V: Member<C>, C: Clock> Builder<K, V, C> {
    /// Starts a map on a clock that has no default. Its pipelines must be on the same clock.
    pub fn new(clock: C) -> Self {
        Self { clock, capacity: 1_000, idle_for: Span::secs(10 * 60), makes: PhantomData }
    }

    /// The most keys that it holds, from 1 to 2³⁰. The default is 1,000.
    pub fn capacity(mut self, keys: usize) -> Self {
        self.capacity = keys;
        self
    }

    /// How long a key is kept after its last use, while there is room. The default is 10 minutes.
    pub fn idle_for(mut self, idle_for: Duration) -> Self {
        self.idle_for = Span::of(idle_for);
        self
    }

    /// Makes the map from a function of the key, which is called with `None` once, for the overflow.
    ///
    /// `make` runs outside any lock. Threads that meet a new key together may each call it, and
    /// then all use one of the results.
    ///
    /// # Errors
    /// `capacity` or `idle_for` is zero or too large.
    pub fn build(
        self,
        make: impl Fn(Option<&K>) -> V + Send + Sync + 'static,
    ) -> Result<Keyed<K, V, C>, ConfigError> {
        ConfigError::count("keyed.capacity", self.capacity as u64, 1, MAX_CAPACITY)?;
        ConfigError::duration("keyed.idle_for", self.idle_for)?;
        Ok(Keyed(Arc::new(Table::new(self.clock, self.capacity, self.idle_for, Box::new(make)))))
    }
}
