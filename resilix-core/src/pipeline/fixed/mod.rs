//! A pipeline in a `static`, whose settings are constants and which holds only what they name.

mod declare;
mod dice;
#[allow(missing_docs, reason = "only `static_pipeline!` names these")]
pub mod parts;
mod plan;

use dice::Dice;
use parts::{Declaration, Flash, Fresh, In, PolicyIn, Room};
pub use plan::Plan;

use super::gate::Gate;
use super::{Denial, Host, Limits, Pipeline};
use crate::call::WaitQueue;
use crate::policy::{
    BreakerPolicy, BulkheadPolicy, Env, LimiterPolicy, Policy, PushbackPolicy, Request, Settlement,
    ThrottlerPolicy,
};
use crate::retry::{BudgetPolicy, HedgePolicy};
use crate::sync::{AtomicU32, Ordering};
use crate::{Queue, Retry, TraceId};

/// The type of the pipeline that `static_pipeline!` declares under the name `D`. It is `Copy`.
pub type StaticPipeline<D> = Pipeline<&'static Fixed<D>>;

type Health<D> = (
    PolicyIn<<D as Declaration>::Pushback, PushbackPolicy<Flash<D>>>,
    PolicyIn<<D as Declaration>::Breaker, BreakerPolicy<Flash<D>>>,
);
type Load<D> = (
    <D as Declaration>::Fairness,
    PolicyIn<<D as Declaration>::Throttler, ThrottlerPolicy<Flash<D>>>,
    PolicyIn<<D as Declaration>::Limiter, LimiterPolicy<Flash<D>>>,
);
type Caps<D> = (PolicyIn<<D as Declaration>::Bulkhead, BulkheadPolicy<Flash<D>>>, <D as Declaration>::Rate);
/// The order of admission, which is that of a pipeline on the heap.
type Order<D> = (Health<D>, Load<D>, Caps<D>, <D as Declaration>::Quotas, <D as Declaration>::Own);

/// The state of a [`StaticPipeline`]. Its size is all the RAM that the pipeline itself takes.
pub struct Fixed<D: Declaration> {
    runtime: D::Runtime,
    policies: Order<D>,
    observer: Flash<D>,
    budget: In<D::Budget, BudgetPolicy<Flash<D>>>,
    hedge: In<D::Hedge, HedgePolicy<Flash<D>>>,
    waiters: In<D::Queue, WaitQueue<D::Waiters>>,
    gate: In<D::Gate, Gate>,
    dice: Dice,
    traced_calls: AtomicU32,
}

impl<D: Declaration> Fixed<D> {
    const NAME: &'static str = if let Some(name) = D::PLAN.name { name } else { D::IDENTIFIER };

    /// The name as a number, which sets this pipeline's draws apart from others' on the device.
    const SALT: u32 = {
        let (mut salt, mut rest) = (0u32, Self::NAME.as_bytes());
        while let [byte, later @ ..] = rest {
            (salt, rest) = (salt.wrapping_mul(257).wrapping_add(*byte as u32), later);
        }
        salt
    };

    #[doc(hidden)]
    pub const fn new(runtime: D::Runtime, own: D::Own) -> Self {
        Self {
            runtime,
            policies: (Fresh::NEW, Fresh::NEW, Fresh::NEW, Fresh::NEW, own),
            observer: Fresh::NEW,
            budget: Fresh::NEW,
            hedge: Fresh::NEW,
            waiters: Fresh::NEW,
            gate: Fresh::NEW,
            dice: Dice::new(),
            traced_calls: AtomicU32::new(0),
        }
    }

    #[doc(hidden)]
    pub const fn pipeline(&'static self) -> StaticPipeline<D> {
        Pipeline(self)
    }

    fn seed() -> u64 {
        (const { D::PLAN.seed })() ^ u64::from(Self::SALT) << 32
    }
}

impl<D: Declaration> StaticPipeline<D> {
    /// The user's own policy.
    pub fn policy(&self) -> &'static D::Own {
        let (.., own) = &self.0.policies;
        own
    }
}

impl<D: Declaration> Host for Fixed<D> {
    type Runtime = D::Runtime;
    type Policy = Order<D>;
    type Observer = Flash<D>;
    type Breaker = Flash<D>;
    type Budget = Flash<D>;
    type Hedge = Flash<D>;
    type Waiters = D::Waiters;
    type Permits = Option<<Order<D> as Policy>::Permit>;

    const HEDGES: bool = D::LAYOUT.hedge;
    const DRAINS: bool = D::LAYOUT.gate;

    #[inline(always)]
    fn name(&self) -> &str {
        Self::NAME
    }

    #[inline(always)]
    fn runtime(&self) -> &D::Runtime {
        &self.runtime
    }

    #[inline(always)]
    fn policy(&self) -> &Order<D> {
        &self.policies
    }

    #[inline(always)]
    fn admit(
        &self,
        permits: &mut Self::Permits,
        request: &mut Request,
        env: &mut impl Env,
    ) -> Result<(), Denial> {
        *permits =
            Some(self.policies.admit(request, env).map_err(|refusal| Denial { refusal, held_room: true })?);
        Ok(())
    }

    #[inline(always)]
    fn settle(&self, permits: &mut Self::Permits, settlement: &Settlement, env: &mut impl Env) {
        if let Some(permit) = permits.take() {
            self.policies.settle(permit, settlement, env);
        }
    }

    #[inline(always)]
    fn observer(&self) -> &Flash<D> {
        &self.observer
    }

    #[inline(always)]
    fn limits(&self) -> Limits {
        const { D::PLAN.limits }
    }

    fn breaker(&self) -> Option<&BreakerPolicy<Flash<D>>> {
        let ((_, breaker), ..) = &self.policies;
        D::Breaker::policy(breaker)
    }

    #[inline(always)]
    fn retry(&self) -> Option<Retry> {
        const { D::PLAN.retry }
    }

    #[inline(always)]
    fn budget(&self) -> Option<&BudgetPolicy<Flash<D>>> {
        D::Budget::get(&self.budget)
    }

    #[inline(always)]
    fn hedge(&self) -> Option<&HedgePolicy<Flash<D>>> {
        D::Hedge::get(&self.hedge)
    }

    #[inline(always)]
    fn queue(&self) -> Option<Queue> {
        const { D::PLAN.queue }
    }

    #[inline(always)]
    fn waiters(&self) -> Option<&WaitQueue<D::Waiters>> {
        D::Queue::get(&self.waiters)
    }

    #[inline(always)]
    fn gate(&self) -> Option<&Gate> {
        D::Gate::get(&self.gate)
    }

    #[inline(always)]
    fn counts(_: &Self::Permits) -> bool {
        false
    }

    fn counted_attempts(&self) -> u32 {
        0
    }

    #[inline]
    fn quota_index(&self, wanted: &str) -> Option<usize> {
        const { &D::PLAN.quotas }.iter().position(|quota| quota.is_some_and(|(name, _)| name == wanted))
    }

    fn random(&self) -> u32 {
        self.dice.draw(Self::seed)
    }

    fn trace_id(&self) -> TraceId {
        let salt = self.dice.key(Self::seed).into();
        TraceId::generate(salt, self.traced_calls.fetch_add(1, Ordering::Relaxed).into())
    }
}

impl<D: Declaration> core::fmt::Debug for Fixed<D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Fixed").field("name", &Self::NAME).finish_non_exhaustive()
    }
}
