//! The heaviest tenants, in fixed memory: the Space-Saving algorithm, with decay.

use heapless::Vec;

/// What a cost of 1 weighs, so that halving keeps fractions of it.
const UNIT: u64 = 4;
/// Keeps sums and products within 64 bits.
const MAX_USE: u64 = 1 << 42;
/// Use halves after this many attempts for each tenant.
const HALF_LIFE: u32 = 32;
/// A lead of a few calls is mostly chance, so it is weighed as if the tenant had this many more.
const USE_DOUBT: u64 = 4;
const FLIGHT_DOUBT: u64 = 16;
/// So many attempts in flight are no lead at all, while they are under a quarter of the total.
const FEW: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
struct Usage {
    tenant: u32,
    used: u64,
    /// The weight of the tenant that it replaced. It protects a newcomer, and is never held against it.
    inherited: u64,
}

impl Usage {
    fn weight(&self) -> u64 {
        self.used + self.inherited
    }
}

#[derive(Clone, Copy, Debug)]
struct Account {
    usage: Usage,
    in_flight: u32,
}

impl Account {
    fn is_live(&self) -> bool {
        self.in_flight > 0 || self.usage.used > 0
    }
}

#[derive(Debug)]
pub(super) struct Ledger<const TENANTS: usize> {
    /// In order of tenant.
    accounts: Vec<Account, TENANTS>,
    in_flight: u32,
    used: u64,
    charges_since_halving: u32,
}

/// Where a tenant stands as an attempt begins.
pub(super) struct Standing {
    pub(super) excess: u8,
    pub(super) slots_if_equal: u32,
    pub(super) held: bool,
}

/// What a [`FairnessPolicy`](super::FairnessPolicy) remembers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "snapshot", derive(serde::Serialize, serde::Deserialize))]
pub struct FairnessSnapshot<const TENANTS: usize = 64> {
    usage: Vec<Usage, TENANTS>,
    charges_since_halving: u32,
}

#[cfg(feature = "snapshot")]
impl<const TENANTS: usize> postcard::experimental::max_size::MaxSize for FairnessSnapshot<TENANTS> {
    const POSTCARD_MAX_SIZE: usize = <(usize, [Usage; TENANTS], u32)>::POSTCARD_MAX_SIZE;
}

/// How much of `own` is above an equal share of `total`, from 0 to 255.
fn excess(own: u64, total: u64, tenants: u64, doubt: u64) -> u8 {
    match own.saturating_mul(tenants).saturating_sub(total) {
        0 => 0,
        lead => {
            lead.saturating_mul(255).div_ceil((own + doubt).saturating_mul(tenants).max(1)).min(255) as u8
        }
    }
}

impl<const TENANTS: usize> Ledger<TENANTS> {
    pub(super) const fn new() -> Self {
        Self { accounts: Vec::new(), in_flight: 0, used: 0, charges_since_halving: 0 }
    }

    pub(super) fn tenants(&self) -> u32 {
        self.accounts.len() as u32
    }

    fn find(&self, tenant: u32) -> Result<usize, usize> {
        self.accounts.binary_search_by_key(&tenant, |account| account.usage.tenant)
    }

    /// The tenant's account, which is opened if there is room.
    fn account(&mut self, tenant: u32) -> Option<&mut Account> {
        let index = match self.find(tenant) {
            Ok(index) => index,
            Err(_) if self.accounts.is_full() => return None,
            Err(index) => {
                // `insert` would link a panic.
                let opened = Account { usage: Usage { tenant, used: 0, inherited: 0 }, in_flight: 0 };
                let later = self.accounts.get_mut(index..)?.iter_mut();
                let last = later.fold(opened, |earlier, place| core::mem::replace(place, earlier));
                self.accounts.push(last).ok()?;
                index
            }
        };
        self.accounts.get_mut(index)
    }

    /// Evicts nobody, so that an attempt which is never sent leaves no trace.
    pub(super) fn begin(&mut self, tenant: u32) -> Standing {
        let Some(account) = self.account(tenant) else {
            return Standing { excess: 0, slots_if_equal: 0, held: false };
        };
        let Account { usage, in_flight } = *account;
        account.in_flight = in_flight.saturating_add(1);
        let tenants = u64::from(self.tenants());
        let few = in_flight <= FEW && in_flight * 4 < self.in_flight;
        let by_flight =
            if few { 0 } else { excess(in_flight.into(), self.in_flight.into(), tenants, FLIGHT_DOUBT) };
        let by_use = excess(usage.used, self.used, tenants, USE_DOUBT * UNIT);
        self.in_flight = self.in_flight.saturating_add(1);
        let slots_if_equal = in_flight.saturating_add(1).saturating_mul(self.tenants());
        Standing { excess: by_flight.max(by_use), slots_if_equal, held: true }
    }

    pub(super) fn end(&mut self, tenant: u32) {
        self.in_flight = self.in_flight.saturating_sub(1);
        if let Some(account) = self.find(tenant).ok().and_then(|index| self.accounts.get_mut(index)) {
            account.in_flight = account.in_flight.saturating_sub(1);
            if !account.is_live() {
                self.accounts.retain(Account::is_live);
            }
        }
    }

    pub(super) fn charge(&mut self, tenant: u32, cost: u32) {
        let inherited = if self.accounts.is_full() && self.find(tenant).is_err() { self.evict() } else { 0 };
        // A free call still takes a turn.
        self.add(Usage { tenant, used: u64::from(cost.max(1)) * UNIT, inherited });
        self.charges_since_halving = self.charges_since_halving.saturating_add(1);
        if self.charges_since_halving >= HALF_LIFE.saturating_mul(self.tenants()) {
            self.scale_use(|used| used / 2);
        }
    }

    fn add(&mut self, usage: Usage) {
        if let Some(account) = self.account(usage.tenant) {
            let added = usage.used.min(MAX_USE - account.usage.used);
            account.usage.used += added;
            account.usage.inherited = account.usage.inherited.max(usage.inherited.min(MAX_USE));
            self.used += added;
        }
    }

    /// Closes the lightest account with nothing in flight, and returns its weight.
    fn evict(&mut self) -> u64 {
        let idle = self.accounts.iter().filter(|account| account.in_flight == 0);
        let Some(lightest) = idle.map(|account| account.usage).min_by_key(Usage::weight) else { return 0 };
        self.accounts.retain(|account| account.usage.tenant != lightest.tenant);
        self.used -= lightest.used;
        lightest.weight()
    }

    fn scale_use(&mut self, scale: impl Fn(u64) -> u64) {
        for Account { usage, .. } in &mut self.accounts {
            usage.used = scale(usage.used);
            usage.inherited = if usage.used > 0 { scale(usage.inherited) } else { 0 };
        }
        self.accounts.retain(Account::is_live);
        self.used = self.accounts.iter().map(|account| account.usage.used).sum();
        self.charges_since_halving = 0;
    }

    pub(super) fn forget_use(&mut self) {
        self.scale_use(|_| 0);
    }

    pub(super) fn snapshot(&self) -> FairnessSnapshot<TENANTS> {
        let mut usage = Vec::new();
        for account in self.accounts.iter().filter(|account| account.usage.used > 0) {
            let _ = usage.push(account.usage);
        }
        FairnessSnapshot { usage, charges_since_halving: self.charges_since_halving }
    }

    pub(super) fn restore(&mut self, snapshot: &FairnessSnapshot<TENANTS>) {
        self.forget_use();
        for &usage in snapshot.usage.iter().filter(|usage| usage.used > 0) {
            self.add(usage);
        }
        self.charges_since_halving = snapshot.charges_since_halving;
    }
}
