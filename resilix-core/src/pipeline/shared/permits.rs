//! An attempt's permits, each written where the call keeps it.
//!
//! A tuple of policies passes its permits by value. Here most are absent from any one pipeline, and
//! moving their empty places about would be about an eighth of a call's instructions.

use super::policies::{Order, Quotas};
use crate::pipeline::Denial;
use crate::policy::{
    BreakerPermit, Env, FairnessPermit, LimiterPermit, Policy, RateLimitPermit, Refusal, Request, Settlement,
    ThrottlerPermit,
};

/// `Own` is the permit of the user's own policy.
#[derive(Debug)]
pub struct Permits<Own> {
    built_in: BuiltIn,
    own: Option<Own>,
}

#[derive(Debug, Default)]
struct BuiltIn {
    pushback: Option<()>,
    breaker: Option<BreakerPermit>,
    fairness: Option<FairnessPermit>,
    throttler: Option<ThrottlerPermit>,
    limiter: Option<LimiterPermit>,
    bulkhead: Option<()>,
    rate: Option<RateLimitPermit>,
    quotas: <Quotas as Policy>::Permit,
}

impl<Own> Default for Permits<Own> {
    #[inline(always)]
    fn default() -> Self {
        Self { built_in: BuiltIn::default(), own: None }
    }
}

impl<Own> Permits<Own> {
    /// Takes all or none.
    #[inline(always)]
    pub(super) fn take_from<P: Policy<Permit = Own>>(
        &mut self,
        policies: &Order<P>,
        request: &mut Request,
        env: &mut impl Env,
    ) -> Result<(), Denial> {
        let (.., quotas, own) = policies;
        if let Err(refusal) = self.take_simple(policies, request, env) {
            let BuiltIn { fairness, limiter, bulkhead, rate, .. } = &self.built_in;
            let held_room = fairness.is_some() || limiter.is_some() || bulkhead.is_some() || rate.is_some();
            self.withdraw(policies, env);
            return Err(Denial { refusal, held_room });
        }
        // Either may be several policies, of which one gave a permit that another's refusal took back.
        let taken = fill(&mut self.built_in.quotas, quotas, request, env)
            .and_then(|()| own.admit(request, env).map(|permit| self.own = Some(permit)));
        taken.map_err(|refusal| {
            self.withdraw(policies, env);
            Denial { refusal, held_room: true }
        })
    }

    #[inline(always)]
    fn take_simple<P>(
        &mut self,
        ((pushback, breaker), (fairness, throttler, limiter), (bulkhead, rate), ..): &Order<P>,
        request: &mut Request,
        env: &mut impl Env,
    ) -> Result<(), Refusal> {
        let places = &mut self.built_in;
        fill(&mut places.pushback, pushback, request, env)?;
        fill(&mut places.breaker, breaker, request, env)?;
        fill(&mut places.fairness, fairness, request, env)?;
        fill(&mut places.throttler, throttler, request, env)?;
        fill(&mut places.limiter, limiter, request, env)?;
        fill(&mut places.bulkhead, bulkhead, request, env)?;
        fill(&mut places.rate, rate, request, env)
    }

    #[cold]
    #[inline(never)]
    fn withdraw<P: Policy<Permit = Own>>(&mut self, policies: &Order<P>, env: &mut impl Env) {
        self.give_back(policies, &Settlement::REJECTED, env);
    }

    #[inline(always)]
    pub(super) fn give_back<P: Policy<Permit = Own>>(
        &mut self,
        ((pushback, breaker), (fairness, throttler, limiter), (bulkhead, rate), quotas, own): &Order<P>,
        settlement: &Settlement,
        env: &mut impl Env,
    ) {
        if let Some(permit) = self.own.take() {
            own.settle(permit, settlement, env);
        }
        let places = &mut self.built_in;
        empty(&mut places.quotas, quotas, settlement, env);
        empty(&mut places.rate, rate, settlement, env);
        empty(&mut places.bulkhead, bulkhead, settlement, env);
        empty(&mut places.limiter, limiter, settlement, env);
        empty(&mut places.throttler, throttler, settlement, env);
        empty(&mut places.fairness, fairness, settlement, env);
        empty(&mut places.breaker, breaker, settlement, env);
        empty(&mut places.pushback, pushback, settlement, env);
    }

    #[inline(always)]
    pub(super) fn has_bulkhead_slot(&self) -> bool {
        self.built_in.bulkhead.is_some()
    }
}

#[inline(always)]
fn fill<T>(
    place: &mut Option<T>,
    policy: &impl Policy<Permit = Option<T>>,
    request: &mut Request,
    env: &mut impl Env,
) -> Result<(), Refusal> {
    if let Some(permit) = policy.admit(request, env)? {
        *place = Some(permit);
    }
    Ok(())
}

#[inline(always)]
fn empty<T>(
    place: &mut Option<T>,
    policy: &impl Policy<Permit = Option<T>>,
    settlement: &Settlement,
    env: &mut impl Env,
) {
    if place.is_some() {
        policy.settle(place.take(), settlement, env);
    }
}
