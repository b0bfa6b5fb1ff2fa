use core::time::Duration;
use std::boxed::Box;
use std::string::String;
use std::sync::{Arc, Mutex};

use super::policies::Policies;
use super::{Settings, Shared, SharedPipeline};
use crate::call::WaitQueue;
use crate::config::{ConfigError, Live, Tunable};
use crate::pipeline::gate::Gate;
use crate::pipeline::{Host, Pipeline};
use crate::policy::Policy;
use crate::random::{Random, SeededRandom};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::sync::{AtomicU64, Lock};
use crate::time::Runtime;
use crate::{
    AdaptiveLimit, Breaker, Budget, Bulkhead, Hedge, Observer, Pushback, Queue, RateLimit, Retry, Throttler,
};

/// Builds a pipeline. The order of the methods does not matter: policies always run in the order
/// that is right for them.
#[must_use]
pub struct Builder<R, P = (), O = ()> {
    runtime: R,
    policy: P,
    observer: O,
    rest: Rest,
}

/// What does not change the builder's type.
#[derive(Default)]
struct Rest {
    name: String,
    settings: Settings,
    seed: Option<u64>,
    random: Option<Box<dyn Random + Send>>,
    budget: Option<Arc<BudgetPolicy<Live<Budget>>>>,
}

impl<R: Runtime> Builder<R> {
    /// Starts a pipeline on a runtime that has no default, such as a test's manual clock.
    pub fn new(runtime: R) -> Self {
        Self { runtime, policy: (), observer: (), rest: Rest::default() }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.rest.settings.$name = $name.into();
            self
        }
    )*};
}

impl<R: Runtime, P: Policy, O: Observer> Builder<R, P, O> {
    setters! {
        /// The limit on a whole call, with its retries and every wait.
        timeout: Duration,
        /// The limit on each attempt, from its admission.
        attempt_timeout: Duration,
        /// Repeats failed attempts. Adding it declares that the pipeline's calls are safe to repeat.
        retry: Retry,
        /// When calls that ask to be hedged send their second attempt. The default is the measured p95.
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
        /// Lets calls wait for a concurrency or rate limit, where they would fail at once.
        queue: Queue,
        /// Admits everything, and reports as events what the policies would have refused.
        dry_run: bool,
    }

    /// A further rate limit, which calls draw on with `cost_of(name, ..)`. An attempt takes from all
    /// of a pipeline's limits or from none. There can be three.
    pub fn quota(mut self, name: impl Into<String>, limit: RateLimit) -> Self {
        self.rest.settings.quotas.insert(name.into(), limit);
        self
    }

    /// Replaces every setting so far, as with those read from a file.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.rest.settings = settings;
        self
    }

    /// The name that the pipeline's events carry.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.rest.name = name.into();
        self
    }

    /// Makes jitter, shedding and trace ids repeatable. Without it each pipeline has its own seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.rest.seed = Some(seed);
        self
    }

    /// Takes jitter and shedding decisions from a generator of the user's, and not from the seed.
    pub fn random(mut self, random: impl Random + Send + 'static) -> Self {
        self.rest.random = Some(Box::new(random));
        self
    }

    /// Draws on `other`'s retry budget, with that one's settings, in place of a budget of its own.
    pub fn share_budget<R2, P2, O2>(mut self, other: &SharedPipeline<R2, P2, O2>) -> Self {
        self.rest.budget = Some(other.0.budget.clone());
        self
    }

    /// Adds a policy of the user's own, or a tuple of them, after the built-in ones. To change the
    /// order of the built-in ones, or share one among pipelines, `build` them and pass them here.
    pub fn policy<Own: Policy>(self, policy: Own) -> Builder<R, Own, O>
    where
        P: Unset,
    {
        Builder { runtime: self.runtime, policy, observer: self.observer, rest: self.rest }
    }

    /// Sends events to an observer, or to a pair of them.
    pub fn observer<Own: Observer>(self, observer: Own) -> Builder<R, P, Own>
    where
        O: Unset,
    {
        Builder { runtime: self.runtime, policy: self.policy, observer, rest: self.rest }
    }

    /// Makes the pipeline.
    ///
    /// # Errors
    /// Names the first setting that is zero, too large, or contradicts another.
    pub fn build(self) -> Result<SharedPipeline<R, P, O>, ConfigError> {
        self.rest.settings.validate_for(self.rest.budget.is_none())?;
        Ok(self.assemble())
    }

    pub(super) fn assemble(self) -> SharedPipeline<R, P, O> {
        let Rest { name, settings, seed, random, budget } = self.rest;
        let seed = seed.or_else(|| self.runtime.seed()).unwrap_or_else(crate::secret::seed);
        let mut salts = SeededRandom::new(!seed);
        Pipeline(Arc::new(Shared {
            name: name.into(),
            runtime: self.runtime,
            rules: Live::new(settings.rules()),
            policies: Policies::new(&settings, self.policy),
            observer: self.observer,
            owns_budget: budget.is_none(),
            budget: budget.unwrap_or_else(|| Arc::new(BudgetPolicy::live(settings.budget()))),
            hedge: HedgePolicy::live(settings.hedge),
            waiters: WaitQueue::new(),
            gate: Gate::new(),
            random: Mutex::new(random.unwrap_or_else(|| Box::new(SeededRandom::new(seed)))),
            trace_salt: u64::from(salts.draw()) << 32 | u64::from(salts.draw()),
            traced_calls: AtomicU64::new(0).into(),
            settings: Lock::new(Box::new(settings)),
        }))
    }
}

impl<R: Runtime + Clone, O: Observer + Clone> SharedPipeline<R, (), O> {
    /// A new pipeline with this one's name, observer and present settings, and none of its state.
    /// If this one draws on another's retry budget, so does the new one.
    #[must_use]
    pub fn fresh(&self) -> Self {
        let shared = &*self.0;
        let rest = Rest {
            name: self.name().into(),
            settings: self.settings(),
            seed: Some(u64::from(shared.random()) << 32 | u64::from(shared.random())),
            random: None,
            budget: (!shared.owns_budget).then(|| shared.budget.clone()),
        };
        Builder { runtime: shared.runtime.clone(), policy: (), observer: shared.observer.clone(), rest }
            .assemble()
    }
}

/// Keeps a second policy or observer from silently replacing the first.
#[diagnostic::on_unimplemented(message = "this builder already has one: pass them together, as a tuple")]
pub trait Unset {}

impl Unset for () {}

impl<R, P, O> core::fmt::Debug for Builder<R, P, O> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Builder").field("settings", &self.rest.settings).finish_non_exhaustive()
    }
}
