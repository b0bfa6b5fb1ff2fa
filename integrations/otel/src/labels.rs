//! The values that labels can take, each from a bounded set.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use opentelemetry::KeyValue;
use resilix_core::policy::BreakerState;

const PIPELINE: &str = "resilix.pipeline";

/// With every ending of a call, this stays under the SDK's 2,000 series for an instrument.
const MOST_NAMES: usize = 64;

/// The pipeline names that have been seen. A program that names pipelines after hosts or tenants
/// still gets a bounded number of series.
#[derive(Debug, Default)]
pub(crate) struct Names(RwLock<HashSet<Arc<str>>>);

impl Names {
    /// Allocates only the first time that it sees a name.
    pub(crate) fn label(&self, name: &str) -> KeyValue {
        let (known, full) = {
            let names = self.0.read().unwrap_or_else(PoisonError::into_inner);
            (names.get(name).cloned(), names.len() >= MOST_NAMES)
        };
        match known.or_else(|| if full { None } else { self.add(name) }) {
            Some(name) => KeyValue::new(PIPELINE, name),
            None => KeyValue::new(PIPELINE, "_OTHER"),
        }
    }

    fn add(&self, name: &str) -> Option<Arc<str>> {
        let mut names = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if names.len() < MOST_NAMES {
            names.insert(name.into());
        }
        names.get(name).cloned()
    }
}

pub(crate) const BREAKER_STATES: [BreakerState; 6] = {
    use BreakerState::*;
    [Closed, Open, HalfOpen, Ramping, ForcedOpen, ForcedClosed]
};

pub(crate) fn breaker_state(state: BreakerState) -> &'static str {
    match state {
        BreakerState::Closed => "closed",
        BreakerState::Open => "open",
        BreakerState::HalfOpen => "half_open",
        BreakerState::Ramping => "ramping",
        BreakerState::ForcedOpen => "forced_open",
        BreakerState::ForcedClosed => "forced_closed",
    }
}

pub(crate) fn state_label(state: BreakerState) -> KeyValue {
    KeyValue::new("resilix.breaker.state", breaker_state(state))
}
