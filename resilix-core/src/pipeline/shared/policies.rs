//! The built-in policies, in the order of admission.

use std::boxed::Box;

use super::Settings;
use super::on_demand::FairnessOnDemand;
use super::switch::Switch;
use crate::config::{Live, Tunable};
use crate::policy::{
    BreakerPolicy, BulkheadPolicy, LimiterPolicy, MAX_QUOTAS, Policy, PushbackPolicy, Quota, RateLimitPolicy,
    ThrottlerPolicy,
};
use crate::time::Instant;
use crate::{AdaptiveLimit, Breaker, Bulkhead, Pushback, RateLimit, Throttler};

type Rate = RateLimitPolicy<Live<RateLimit>>;
/// Boxed, because few pipelines have one.
type NamedQuota = Quota<Box<str>, Box<Rate>>;

/// Whether the upstream should be called at all.
type Health = (Switch<PushbackPolicy<Live<Pushback>>>, Switch<BreakerPolicy<Live<Breaker>>>);
/// How much of the load it can take.
type Load =
    (FairnessOnDemand, Switch<ThrottlerPolicy<Live<Throttler>>>, Switch<LimiterPolicy<Live<AdaptiveLimit>>>);
/// The limits that the user set.
type Caps = (Switch<BulkheadPolicy<Live<Bulkhead>>>, Switch<Rate>);
pub(super) type Quotas = Option<(NamedQuota, Option<NamedQuota>, Option<NamedQuota>)>;

pub(super) type Order<P> = (Health, Load, Caps, Quotas, P);

pub(super) struct Policies<P>(pub(super) Order<P>);

impl<P: Policy> Policies<P> {
    pub(super) fn new(settings: &Settings, own: P) -> Self {
        let mut quotas = settings.quotas.iter().enumerate();
        let [first, second, third] = [(); MAX_QUOTAS].map(|()| {
            quotas.next().map(|(index, (name, &limit))| {
                Quota::new(name.as_str().into(), index, Box::new(Rate::live(limit)))
            })
        });
        Self((
            (Switch::new(settings.pushback), Switch::new(settings.breaker)),
            (
                FairnessOnDemand::default(),
                Switch::new(settings.throttler),
                Switch::new(settings.adaptive_limit),
            ),
            (Switch::new(settings.bulkhead), Switch::new(settings.rate_limit)),
            first.map(|first| (first, second, third)),
            own,
        ))
    }

    pub(super) fn retune(&self, settings: &Settings, now: Instant) {
        let ((pushback, breaker), (_, throttler, limiter), (bulkhead, rate_limit), ..) = &self.0;
        pushback.retune(settings.pushback, now);
        breaker.retune(settings.breaker, now);
        throttler.retune(settings.throttler, now);
        limiter.retune(settings.adaptive_limit, now);
        bulkhead.retune(settings.bulkhead, now);
        rate_limit.retune(settings.rate_limit, now);
        for (quota, &limit) in self.quotas().zip(settings.quotas.values()) {
            quota.policy().retune(limit, now);
        }
    }

    fn quotas(&self) -> impl Iterator<Item = &NamedQuota> {
        let (_, _, _, quotas, _) = &self.0;
        quotas
            .iter()
            .flat_map(|(first, second, third)| [Some(first), second.as_ref(), third.as_ref()])
            .flatten()
    }

    pub(super) fn quota_index(&self, name: &str) -> Option<usize> {
        self.quotas().position(|quota| quota.name() == name)
    }

    pub(super) fn breaker(&self) -> Option<&BreakerPolicy<Live<Breaker>>> {
        let ((_, breaker), ..) = &self.0;
        breaker.get()
    }

    pub(super) fn own(&self) -> &P {
        let (.., own) = &self.0;
        own
    }

    pub(super) fn counted_attempts(&self) -> u32 {
        let (_, _, (bulkhead, _), ..) = &self.0;
        bulkhead.policy.in_flight()
    }
}
