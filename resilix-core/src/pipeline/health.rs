//! A pipeline's state in a word, for a readiness endpoint.

use super::{Handle, Host, Pipeline};
use crate::policy::Status;

impl<H: Handle> Pipeline<H> {
    /// How freely calls pass: the worst status of any policy. A pipeline that is draining is
    /// unavailable, and any other in a dry run is ready.
    ///
    /// An open breaker is unavailable only until its open period ends, whether or not calls come.
    pub fn status(&self) -> Status {
        let mut worst = Status::Ready;
        self.metrics(|metrics| worst = worst.max(metrics.status()));
        self.overall(worst)
    }

    fn overall(&self, worst: Status) -> Status {
        match worst {
            _ if self.is_draining() => Status::Unavailable,
            _ if self.0.host().limits().dry_run => Status::Ready,
            worst => worst,
        }
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.0.host().gate().is_some_and(|gate| gate.is_draining())
    }

    /// The [`status`](Self::status), with the state of every policy.
    #[cfg(feature = "std")]
    pub fn health(&self) -> Health<'_> {
        let mut policies = std::vec::Vec::new();
        self.metrics(|metrics| policies.push(metrics));
        let status =
            self.overall(policies.iter().map(|metrics| metrics.status()).fold(Status::Ready, Ord::max));
        let (draining, dry_run) = (self.is_draining(), self.0.host().limits().dry_run);
        Health { name: self.name(), status, draining, dry_run, policies }
    }
}

/// A pipeline's state at one moment. With the `serde` feature it can be serialised.
#[cfg(feature = "std")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Health<'a> {
    /// The pipeline's name.
    pub name: &'a str,
    /// How freely calls pass: see [`Pipeline::status`].
    pub status: Status,
    /// Whether it refuses new calls because of a [`drain`](Pipeline::drain).
    pub draining: bool,
    /// Whether it admits the calls that its policies refuse.
    pub dry_run: bool,
    /// Each policy, then the budget, the hedge's delay and the queue.
    pub policies: std::vec::Vec<crate::policy::PolicyMetrics<'a>>,
}

#[cfg(feature = "std")]
impl Health<'_> {
    /// Whether the service should get traffic, as it should while any call can pass: a half-open
    /// breaker needs calls to probe with.
    pub fn is_ready(&self) -> bool {
        self.status != Status::Unavailable
    }
}
