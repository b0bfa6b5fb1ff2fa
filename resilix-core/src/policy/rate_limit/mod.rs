//! Rate limits: a token bucket, a strict sliding window, and named quotas made of either.

mod bucket;
#[cfg(feature = "std")]
mod lease;
mod quota;
#[cfg(all(test, feature = "std"))]
mod retune_tests;
mod settings;
mod snapshot;
mod window;

use core::num::NonZeroU64;
use core::time::Duration;

use bucket::{Bucket, Claim};
pub use quota::Quota;
pub use settings::RateLimit;
pub use snapshot::RateLimitSnapshot;
use window::Window;

use super::pressure::Pressure;
use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement, Wait};
use crate::config::Source;
use crate::sync::Lock;
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// Enough for any window to reach 98% of its rate.
const DEFAULT_SLOTS: usize = 64;

/// A running [`RateLimit`].
///
/// `SLOTS` is the memory of a sliding window, at 24 bytes each. Firmware takes it from
/// [`RateLimit::window_slots`]. A window with no slots refuses everything.
#[derive(Debug)]
pub struct RateLimitPolicy<S = RateLimit, const SLOTS: usize = DEFAULT_SLOTS> {
    settings: S,
    bucket: Bucket,
    #[cfg(feature = "std")]
    leases: lease::Leases,
    pressure: Pressure,
    /// Its lock also guards a change of settings, and all work on the bucket but plain admission.
    window: Lock<Window<SLOTS>>,
}

/// Admission by a [`RateLimitPolicy`].
#[derive(Debug)]
#[repr(Rust, packed(4))]
pub struct RateLimitPermit {
    cost: u32,
    /// When it leaves a window, or long ago if a bucket gave it. It is packed and never zero so that
    /// an optional permit, of which a call has room for four, takes 12 bytes and not 24.
    expires: NonZeroU64,
}

impl RateLimitPermit {
    #[inline(always)]
    fn new(cost: u32, expires: Instant) -> Self {
        Self { cost, expires: NonZeroU64::new(expires.as_nanos()).unwrap_or(NonZeroU64::MIN) }
    }
}

impl<S, const SLOTS: usize> RateLimitPolicy<S, SLOTS> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self {
            settings,
            bucket: Bucket::new(),
            #[cfg(feature = "std")]
            leases: lease::Leases::new(),
            pressure: Pressure::new(),
            window: Lock::new(Window::new()),
        }
    }
}

impl<S: Source<RateLimit>, const SLOTS: usize> RateLimitPolicy<S, SLOTS> {
    fn locked<R>(&self, work: impl FnOnce(&mut Window<SLOTS>, &RateLimit) -> R) -> R {
        self.window.with(|window| self.settings.read(|settings| work(window, settings)))
    }

    /// The most that may be spent already for the request to pass, or `None` if it never could.
    #[inline(always)]
    fn most_spent(&self, request: &Request, settings: &RateLimit) -> Option<u32> {
        let capacity = settings.capacity();
        let headroom = self.pressure.headroom(request, capacity, settings.reserve_percent);
        Some(capacity.checked_sub(request.cost)?.saturating_sub(headroom))
    }

    #[inline(always)]
    fn claim(&self, request: &Request, settings: &RateLimit) -> Option<Claim> {
        settings.burst?;
        let per_token = settings.scale.per_token.get();
        let most_spent = u64::from(self.most_spent(request, settings)?) * per_token;
        Some(Claim {
            scale: settings.scale,
            ticks: u64::from(request.cost) * per_token,
            most_spent,
            at_least: 0,
        })
    }

    #[cold]
    fn refuse(&self, request: &Request, wait: Span) -> Refusal {
        self.pressure.note_refusal(request, false);
        Refusal::after(ErrorKind::RateLimited, wait)
    }

    /// Gives the time at which the cost leaves a window.
    #[inline(never)]
    fn admit_locked(&self, request: &Request, reading: Instant) -> Result<Instant, Refusal> {
        let cost = request.cost;
        self.locked(|window, settings| {
            if let Some(claim) = self.claim(request, settings) {
                let (spent, now) = self.bucket.hold(reading, &claim.scale);
                let after = claim.against(spent, now.since(reading));
                self.bucket.put(after.unwrap_or(spent), now, &claim.scale);
                after.map_err(|wait| self.refuse(request, wait))?;
                return Ok(Instant::ZERO);
            }
            let Some(most_spent) = self.most_spent(request, settings).filter(|_| SLOTS > 0) else {
                return Err(Refusal::new(ErrorKind::CostTooHigh, Wait::No));
            };
            window.expire(reading);
            if window.spent > most_spent.into() {
                return Err(self.refuse(request, window.wait(most_spent, reading)));
            }
            Ok(window.spend(cost, reading, settings))
        })
    }

    /// Makes a refund or a debt of the difference from the estimate.
    #[inline(never)]
    fn correct(&self, permit: RateLimitPermit, true_cost: u32, reading: Instant) {
        let (refund, debt) = (permit.cost.saturating_sub(true_cost), true_cost.saturating_sub(permit.cost));
        self.locked(|window, settings| {
            if settings.burst.is_some() {
                let scale = &settings.scale;
                let (spent, now) = self.bucket.hold(reading, scale);
                let spent =
                    spent.saturating_sub(scale.of_tokens(refund.into())) + scale.of_tokens(debt.into());
                self.bucket.put(settings.repayable(spent), now, scale);
            } else {
                window.expire(reading);
                window.refund(refund, Instant::from_nanos(permit.expires.get()), reading, settings);
                // The upstream may have counted the extra only now, so it stays for a whole period.
                window.spend(debt, reading, settings);
            }
        });
    }
}

impl<S: Source<RateLimit>, const SLOTS: usize> Policy for RateLimitPolicy<S, SLOTS> {
    type Permit = RateLimitPermit;
    type Snapshot = RateLimitSnapshot<SLOTS>;

    #[inline(always)]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<RateLimitPermit, Refusal> {
        let now = env.now();
        #[cfg(feature = "std")]
        if request.is_foremost()
            && self.leases.pay(request.cost, now, || {
                lease::charge(&self.bucket, now, || self.settings.read(|settings| *settings))
            })
        {
            return Ok(RateLimitPermit::new(request.cost, Instant::ZERO));
        }
        let claim = || self.settings.read(|settings| self.claim(request, settings));
        let lost_race = || {
            #[cfg(feature = "std")]
            self.settings.read(|settings| self.leases.invite(now, settings));
        };
        // On bare metal the lock costs no more than an atomic, so every call takes it and flash is saved.
        let taken = if cfg!(target_os = "none") { None } else { self.bucket.try_take(now, claim, lost_race) };
        match taken {
            Some(Ok(())) => Ok(RateLimitPermit::new(request.cost, Instant::ZERO)),
            Some(Err(wait)) => Err(self.refuse(request, wait)),
            None => {
                self.admit_locked(request, now).map(|expires| RateLimitPermit::new(request.cost, expires))
            }
        }
    }

    #[inline(always)]
    fn settle(&self, permit: RateLimitPermit, settlement: &Settlement, env: &mut impl Env) {
        let true_cost = if settlement.verdict() == Verdict::Rejected {
            0
        } else {
            self.pressure.ease();
            settlement.true_cost().unwrap_or(permit.cost)
        };
        if true_cost != permit.cost {
            self.correct(permit, true_cost, env.now());
        }
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let (spent, capacity) = (self.snapshot(now).tokens(), self.settings.read(RateLimit::capacity));
        let available = u64::from(capacity).saturating_sub(spent) as u32;
        report(PolicyMetrics::RateLimit { quota: None, available, capacity });
    }

    fn snapshot(&self, now: Instant) -> Self::Snapshot {
        let pressure = self.pressure.level();
        self.locked(|window, settings| match settings.burst {
            Some(_) => {
                RateLimitSnapshot::of_bucket(self.bucket.peek(now, &settings.scale).0, settings, pressure)
            }
            None => RateLimitSnapshot::of_window(window, now, settings, pressure),
        })
    }

    fn restore(&self, snapshot: &Self::Snapshot, away: Duration, now: Instant) {
        self.pressure.set(snapshot.pressure);
        self.locked(|window, settings| snapshot.load((&self.bucket, window), Span::of(away), now, settings));
    }

    fn reset(&self) {
        self.pressure.set(0);
        self.locked(|window, settings| {
            *window = Window::new();
            let (_, latest) = self.bucket.hold(Instant::ZERO, &settings.scale);
            self.bucket.put(0, latest, &settings.scale);
        });
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }

    fn can_afford(&self, request: &Request) -> bool {
        request.cost <= self.settings.read(RateLimit::capacity)
    }
}

#[cfg(feature = "std")]
impl<const SLOTS: usize> crate::config::Tunable for RateLimitPolicy<crate::config::Live<RateLimit>, SLOTS> {
    type Settings = RateLimit;
    const PLACEHOLDER: RateLimit = RateLimit::per_second(1);

    fn live(settings: RateLimit) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: RateLimit, now: Instant) {
        self.locked(|window, old| {
            let (ticks, _) = self.bucket.hold(now, &old.scale);
            let spent = match old.burst {
                Some(_) => RateLimitSnapshot::of_bucket(ticks, old, 0),
                None => RateLimitSnapshot::of_window(window, now, old, 0),
            };
            self.settings.set(settings);
            spent.load((&self.bucket, window), Span::ZERO, now, &settings);
        });
    }
}
