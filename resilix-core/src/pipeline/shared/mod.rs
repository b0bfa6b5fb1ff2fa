//! A pipeline on the heap, which has room for every policy and can be retuned while it runs.

mod builder;
mod on_demand;
mod permits;
mod policies;
mod settings;
mod switch;
#[cfg(feature = "serde")]
mod written;

use std::boxed::Box;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

pub use builder::Builder;
use permits::Permits;
use policies::Policies;
pub use settings::Settings;

use super::gate::Gate;
use super::{Denial, Host, Limits, Pipeline};
use crate::call::{WaitQueue, Waiter};
use crate::config::{ConfigError, Live, Source, Tunable};
use crate::policy::{BreakerPolicy, Env, Policy, Request, Settlement};
use crate::random::Random;
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::sync::{AtomicU64, Lock, Ordering};
use crate::time::Runtime;
use crate::{Breaker, Budget, Hedge, Observer, Queue, Retry, TraceId};

/// A pipeline on runtime `R`, with the user's own policy `P` and observer `O`.
pub type SharedPipeline<R, P = (), O = ()> = Pipeline<Arc<Shared<R, P, O>>>;

/// The settings that the executor itself reads.
#[derive(Clone, Copy, Debug)]
struct Rules {
    limits: Limits,
    budgeted: bool,
    retry: Option<Retry>,
    queue: Option<Queue>,
}

/// What the clones of a [`SharedPipeline`] share.
pub struct Shared<R, P = (), O = ()> {
    name: Box<str>,
    runtime: R,
    rules: Live<Rules>,
    policies: Policies<P>,
    observer: O,
    budget: Arc<BudgetPolicy<Live<Budget>>>,
    /// A budget that another pipeline owns keeps that one's settings.
    owns_budget: bool,
    hedge: HedgePolicy<Live<Hedge>>,
    waiters: WaitQueue<Vec<Waiter>>,
    gate: Gate,
    random: Mutex<Box<dyn Random + Send>>,
    trace_salt: u64,
    traced_calls: crossbeam_utils::CachePadded<AtomicU64>,
    /// Held for the whole of a change, so that two do not interleave.
    settings: Lock<Box<Settings>>,
}

impl<R: Runtime + Default> SharedPipeline<R> {
    /// Starts a pipeline that has no limits and no policies.
    pub fn builder() -> Builder<R> {
        Builder::new(R::default())
    }

    /// A safe pipeline with no settings: see [`Settings::standard`].
    pub fn standard() -> Self {
        Self::builder().settings(Settings::standard()).assemble()
    }
}

impl<R: Runtime, P: Policy, O: Observer> SharedPipeline<R, P, O> {
    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.0.settings.with(|settings| Settings::clone(settings))
    }

    /// Puts new settings in force, for every clone. Policies keep what they have learned, and calls
    /// in flight keep their permits and deadlines. Policies can be added and removed.
    ///
    /// # Errors
    /// A setting is invalid, or the names of the quotas differ. The old settings then stay in force.
    pub fn reconfigure(&self, settings: Settings) -> Result<(), ConfigError> {
        settings.validate_for(self.0.owns_budget)?;
        let shared = &*self.0;
        let now = shared.runtime.now();
        shared.settings.with(|current| {
            if !current.quotas.keys().eq(settings.quotas.keys()) {
                return Err(ConfigError::new(
                    "quotas",
                    "cannot be added, removed or renamed in a running pipeline",
                ));
            }
            shared.policies.retune(&settings, now);
            shared.hedge.retune(settings.hedge, now);
            if shared.owns_budget {
                shared.budget.retune(settings.budget(), now);
            }
            shared.rules.set(settings.rules());
            **current = settings;
            Ok(())
        })?;
        self.wake_queue();
        Ok(())
    }

    /// The user's own policy.
    pub fn policy(&self) -> &P {
        self.0.policies.own()
    }
}

impl<R: Runtime, P: Policy, O: Observer> Host for Shared<R, P, O> {
    type Runtime = R;
    type Policy = policies::Order<P>;
    type Observer = O;
    type Breaker = Live<Breaker>;
    type Budget = Live<Budget>;
    type Hedge = Live<Hedge>;
    type Waiters = Vec<Waiter>;
    type Permits = Permits<P::Permit>;

    #[inline]
    fn name(&self) -> &str {
        &self.name
    }

    #[inline]
    fn runtime(&self) -> &R {
        &self.runtime
    }

    #[inline]
    fn policy(&self) -> &Self::Policy {
        &self.policies.0
    }

    #[inline(always)]
    fn admit(
        &self,
        permits: &mut Self::Permits,
        request: &mut Request,
        env: &mut impl Env,
    ) -> Result<(), Denial> {
        permits.take_from(&self.policies.0, request, env)
    }

    #[inline(always)]
    fn settle(&self, permits: &mut Self::Permits, settlement: &Settlement, env: &mut impl Env) {
        permits.give_back(&self.policies.0, settlement, env);
    }

    #[inline]
    fn observer(&self) -> &O {
        &self.observer
    }

    #[inline]
    fn limits(&self) -> Limits {
        self.rules.read(|rules: &Rules| rules.limits)
    }

    fn breaker(&self) -> Option<&BreakerPolicy<Live<Breaker>>> {
        self.policies.breaker()
    }

    fn retry(&self) -> Option<Retry> {
        self.rules.read(|rules: &Rules| rules.retry)
    }

    #[inline]
    fn budget(&self) -> Option<&BudgetPolicy<Live<Budget>>> {
        self.rules.read(|rules: &Rules| rules.budgeted).then_some(&*self.budget)
    }

    #[inline]
    fn hedge(&self) -> Option<&HedgePolicy<Live<Hedge>>> {
        Some(&self.hedge)
    }

    fn queue(&self) -> Option<Queue> {
        self.rules.read(|rules: &Rules| rules.queue)
    }

    #[inline]
    fn waiters(&self) -> Option<&WaitQueue<Vec<Waiter>>> {
        Some(&self.waiters)
    }

    #[inline]
    fn gate(&self) -> Option<&Gate> {
        Some(&self.gate)
    }

    #[inline]
    fn counts(permits: &Self::Permits) -> bool {
        permits.has_bulkhead_slot()
    }

    fn counted_attempts(&self) -> u32 {
        self.policies.counted_attempts()
    }

    fn quota_index(&self, name: &str) -> Option<usize> {
        self.policies.quota_index(name)
    }

    fn random(&self) -> u32 {
        self.random.lock().unwrap_or_else(PoisonError::into_inner).draw()
    }

    fn trace_id(&self) -> TraceId {
        TraceId::generate(self.trace_salt, self.traced_calls.fetch_add(1, Ordering::Relaxed))
    }
}

impl<R, P, O> core::fmt::Debug for Shared<R, P, O> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Shared").field("name", &self.name).field("rules", &self.rules).finish_non_exhaustive()
    }
}
