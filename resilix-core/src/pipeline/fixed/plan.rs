use core::time::Duration;

use crate::config::{ConfigError, check};
use crate::pipeline::Limits;
use crate::policy::MAX_QUOTAS;
use crate::time::Span;
use crate::{
    AdaptiveLimit, Breaker, Budget, Bulkhead, Hedge, Observer, Pushback, Queue, RateLimit, Retry, Throttler,
};

/// The most tenants that a plan can follow, which bounds the time under a lock.
const MAX_TENANTS: usize = 64;

/// The settings of a pipeline that lives in a `static`. They stay in flash, and the pipeline has
/// code and state only for what they name. The order of the methods does not matter.
#[derive(Clone, Copy)]
#[must_use]
pub struct Plan {
    pub(super) seed: fn() -> u64,
    pub(super) name: Option<&'static str>,
    pub(super) limits: Limits,
    pub(super) retry: Option<Retry>,
    pub(super) hedge: Option<Hedge>,
    pub(super) pushback: Option<Pushback>,
    pub(super) breaker: Option<Breaker>,
    pub(super) throttler: Option<Throttler>,
    pub(super) adaptive_limit: Option<AdaptiveLimit>,
    pub(super) bulkhead: Option<Bulkhead>,
    pub(super) rate_limit: Option<RateLimit>,
    pub(super) quotas: [Option<(&'static str, RateLimit)>; MAX_QUOTAS],
    /// It may be more than there is room for, which `validate` refuses.
    quotas_named: usize,
    pub(super) queue: Option<Queue>,
    tenants: usize,
    drainable: bool,
    pub(super) observer: Option<&'static (dyn Observer + Sync)>,
}

macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub const fn $name(mut self, $name: $type) -> Self {
            self.$name = Some($name);
            self
        }
    )*};
}

impl Plan {
    /// Starts a plan that has no limits and no policies.
    ///
    /// `seed` must give a number that differs between devices, such as the chip's unique id or a
    /// reading of its random generator. With a constant, devices that lose power together retry
    /// together. It is called when a random number is first needed, which may be in an interrupt
    /// that takes a permit. Pipelines with different names get different draws from one seed.
    pub const fn seeded_by(seed: fn() -> u64) -> Self {
        Self {
            seed,
            name: None,
            limits: Limits { timeout: Span::NEVER, attempt_timeout: Span::NEVER, dry_run: false },
            retry: None,
            hedge: None,
            pushback: None,
            breaker: None,
            throttler: None,
            adaptive_limit: None,
            bulkhead: None,
            rate_limit: None,
            quotas: [None; MAX_QUOTAS],
            quotas_named: 0,
            queue: None,
            tenants: 0,
            drainable: false,
            observer: None,
        }
    }

    /// The limit on a whole call, with its retries and every wait.
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = Span::of(timeout);
        self
    }

    /// The limit on each attempt, from its admission.
    pub const fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.limits.attempt_timeout = Span::of(timeout);
        self
    }

    parts! {
        /// The name that events carry. The default is the name of the `static`.
        name: &'static str,
        /// Repeats failed attempts, and so declares that the pipeline's calls are safe to repeat.
        retry: Retry,
        /// Lets calls ask to be hedged. Without it, a call that asks fails the build.
        hedge: Hedge,
        /// Pauses every call when the upstream answers one with an overload hint.
        pushback: Pushback,
        /// Stops calling an upstream that is failing, and probes for its return.
        breaker: Breaker,
        /// Sheds calls in proportion to those that the upstream does not accept.
        throttler: Throttler,
        /// Learns how many attempts the upstream can take at once, and refuses more.
        adaptive_limit: AdaptiveLimit,
        /// A fixed limit on attempts in flight.
        bulkhead: Bulkhead,
        /// A limit on attempts, or their cost, in a period.
        rate_limit: RateLimit,
        /// Lets calls wait for a concurrency or rate limit. Each place in it is reserved in RAM.
        queue: Queue,
        /// Sends events to a function or to a `static` observer.
        observer: &'static (dyn Observer + Sync),
    }

    /// A further rate limit, which calls draw on with `cost_of(name, ..)`. There can be three.
    pub const fn quota(mut self, name: &'static str, limit: RateLimit) -> Self {
        if self.quotas_named < MAX_QUOTAS {
            self.quotas[self.quotas_named] = Some((name, limit));
        }
        self.quotas_named += 1;
        self
    }

    /// Follows this many of the heaviest tenants, up to 64, so that limits shed those above an equal
    /// share first. Without it, a call's tenant only keeps its cache entries apart.
    pub const fn tenants(mut self, tenants: usize) -> Self {
        self.tenants = tenants;
        self
    }

    /// Counts calls, so that the pipeline can be drained. Without it, `drain` fails the build.
    pub const fn drainable(mut self) -> Self {
        self.drainable = true;
        self
    }

    /// Admits everything, and reports as events what the policies would have refused.
    pub const fn dry_run(mut self, dry_run: bool) -> Self {
        self.limits.dry_run = dry_run;
        self
    }

    /// Checks every setting. Declaring a pipeline does so, and an error there fails the build.
    ///
    /// # Errors
    /// Names the first field that is zero, too large, or contradicts another.
    pub const fn validate(&self) -> Result<(), ConfigError> {
        macro_rules! check_those_named {
            ($($part:ident)*) => {$(
                if let Some(part) = &self.$part {
                    check!(part.validate());
                }
            )*};
        }
        check!(self.limits.validate());
        check_those_named!(retry hedge pushback breaker throttler adaptive_limit bulkhead rate_limit queue);
        check!(ConfigError::count("quotas", self.quotas_named as u64, 0, MAX_QUOTAS as u64));
        let mut unchecked = self.quotas.as_slice();
        while let [Some((name, limit)), later @ ..] = unchecked {
            check!(limit.validate());
            if has_quota(later, name) {
                return Err(ConfigError::new("quotas", "must have different names"));
            }
            unchecked = later;
        }
        ConfigError::count("tenants", self.tenants as u64, 0, MAX_TENANTS as u64)
    }

    /// With no retry there may still be hedges to pay for.
    pub(super) const fn budget(&self) -> Option<Budget> {
        match self.retry {
            Some(retry) => retry.budget,
            None if self.hedge.is_some() => Some(Budget::new()),
            None => None,
        }
    }

    /// What the pipeline needs room for.
    ///
    /// # Panics
    /// A setting is invalid. The macro calls this in a constant, where that fails the build.
    #[doc(hidden)]
    pub const fn layout(&self) -> Layout {
        if let Err(error) = self.validate() {
            error.fail_the_build();
        }
        let mut rates = [self.rate_limit; MAX_QUOTAS + 1];
        let mut window_slots = [0; MAX_QUOTAS + 1];
        let mut meter = 0;
        while meter <= MAX_QUOTAS {
            if meter > 0 {
                rates[meter] = if let Some((_, limit)) = self.quotas[meter - 1] { Some(limit) } else { None };
            }
            if let Some(limit) = rates[meter] {
                window_slots[meter] = limit.window_slots();
            }
            meter += 1;
        }
        Layout {
            budget: self.budget().is_some(),
            hedge: self.hedge.is_some(),
            pushback: self.pushback.is_some(),
            breaker: self.breaker.is_some(),
            throttler: self.throttler.is_some(),
            adaptive_limit: self.adaptive_limit.is_some(),
            bulkhead: self.bulkhead.is_some(),
            gate: self.drainable,
            rates,
            window_slots,
            tenants: self.tenants,
            waiters: if let Some(queue) = self.queue { queue.capacity as usize } else { 0 },
        }
    }
}

/// Names that differ only in case count as one: that is the comparison which a constant can make.
const fn has_quota(quotas: &[Option<(&str, RateLimit)>], wanted: &str) -> bool {
    match quotas {
        [Some((name, _)), later @ ..] => name.eq_ignore_ascii_case(wanted) || has_quota(later, wanted),
        _ => false,
    }
}

impl core::fmt::Debug for Plan {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Plan").field("name", &self.name).field("limits", &self.limits).finish_non_exhaustive()
    }
}

/// The parts that a [`Plan`] names, and their sizes.
#[derive(Debug)]
#[allow(missing_docs, reason = "only `static_pipeline!` reads it")]
pub struct Layout {
    pub budget: bool,
    pub hedge: bool,
    pub pushback: bool,
    pub breaker: bool,
    pub throttler: bool,
    pub adaptive_limit: bool,
    pub bulkhead: bool,
    pub gate: bool,
    /// The rate limit, and then each quota.
    pub rates: [Option<RateLimit>; MAX_QUOTAS + 1],
    pub window_slots: [usize; MAX_QUOTAS + 1],
    pub tenants: usize,
    pub waiters: usize,
}
