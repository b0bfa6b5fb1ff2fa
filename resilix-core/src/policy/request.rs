use core::num::NonZeroU32;

use super::Tenant;

/// How many named quotas a pipeline can hold, beside its rate limit.
pub const MAX_QUOTAS: usize = 3;

/// How much a call matters. Under pressure, calls are shed from the bottom up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Priority {
    /// Someone is waiting, and there is no other answer. An unlabelled call is critical.
    #[default]
    Critical,
    /// Someone is waiting, and would get a poorer answer without it.
    Degraded,
    /// Nobody would notice at once.
    BestEffort,
    /// Batch work that can come back later.
    Bulk,
}

/// An attempt that asks to be admitted. Outer policies leave notes in it for inner ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// How much the call matters.
    pub priority: Priority,
    /// What it takes from a rate limit.
    pub cost: u32,
    /// What it takes from each named quota.
    pub(crate) quota_costs: [u32; MAX_QUOTAS],
    /// A fingerprint of the call's tenant.
    pub tenant: Option<NonZeroU32>,
    /// How far its tenant is above an equal share: 0 for not at all, 255 for as far as can be.
    pub excess: u8,
    /// The slots that would be taken if every tenant held as many as this one asks to.
    pub(crate) slots_if_equal: u32,
    /// It is a breaker's probe, which should not be shed at random.
    pub probe: bool,
    /// It is asking again from the head of the queue, where tenants are already in order.
    pub queued: bool,
    /// It is a hedge, which nobody misses if it is refused.
    pub hedge: bool,
    /// Which answer it is waiting for. A policy sets this when it refuses with
    /// [`Wait::ForAnswer`](super::Wait::ForAnswer), and finds it here when the call asks again.
    pub awaited: Option<u16>,
}

impl Request {
    /// A critical request of cost 1, with no tenant.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            priority: Priority::Critical,
            cost: 1,
            quota_costs: [1; MAX_QUOTAS],
            tenant: None,
            excess: 0,
            slots_if_equal: u32::MAX,
            probe: false,
            queued: false,
            hedge: false,
            awaited: None,
        }
    }

    /// Sets the priority.
    #[must_use]
    pub const fn with_priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Sets the cost.
    #[must_use]
    pub const fn with_cost(mut self, cost: u32) -> Self {
        self.cost = cost;
        self
    }

    /// Sets the tenant.
    #[must_use]
    pub fn with_tenant<'a>(mut self, tenant: impl Into<Tenant<'a>>) -> Self {
        self.tenant = Some(tenant.into().fingerprint());
        self
    }

    /// Whether nothing would be shed after it: critical, and within its tenant's share.
    #[inline]
    pub(crate) fn is_foremost(&self) -> bool {
        self.priority == Priority::Critical && self.excess == 0
    }
}

impl Default for Request {
    fn default() -> Self {
        Self::new()
    }
}
