//! The adaptive throttler.

mod history;
mod mix;
mod settings;

use core::time::Duration;

pub use history::ThrottlerSnapshot;
use history::{Fate, History};
use mix::Rank;
pub use settings::Throttler;

use super::{Env, Policy, PolicyMetrics, Refusal, Request, Settlement, Wait};
use crate::config::Source;
use crate::sync::{AtomicBool, AtomicU64, Lock, Ordering};
use crate::time::{Instant, Span};
use crate::{ErrorKind, Verdict};

/// A running [`Throttler`].
#[derive(Debug)]
pub struct ThrottlerPolicy<S = Throttler> {
    settings: S,
    // Copies from the history, which healthy calls read without the lock.
    shedding: AtomicBool,
    quiet_until: AtomicU64,
    history: Lock<History>,
}

/// Admission by a [`ThrottlerPolicy`].
#[derive(Debug)]
pub struct ThrottlerPermit {
    rank: Rank,
    probe: bool,
}

impl<S> ThrottlerPolicy<S> {
    /// As `build`, for a `static` or for settings kept elsewhere. They must pass `validate`.
    pub const fn from_source(settings: S) -> Self {
        Self {
            settings,
            shedding: AtomicBool::new(false),
            quiet_until: AtomicU64::new(0),
            history: Lock::new(History::EMPTY),
        }
    }
}

impl<S: Source<Throttler>> ThrottlerPolicy<S> {
    fn locked<R>(&self, work: impl FnOnce(&mut History, &Throttler) -> R) -> R {
        let settings = self.settings.read(|settings| *settings);
        self.history.with(|history| {
            let result = work(history, &settings);
            self.shedding.store(history.is_shedding(), Ordering::Relaxed);
            self.quiet_until.store(history.quiet_until.as_nanos(), Ordering::Relaxed);
            result
        })
    }

    fn view(&self, now: Instant) -> History {
        let mut history = self.history.with(|history| *history);
        self.settings.read(|settings| history.age(now, settings));
        history
    }

    #[cold]
    #[inline(never)]
    fn sheds(&self, rank: Rank, env: &mut impl Env) -> bool {
        let (now, draw) = (env.now(), env.random());
        self.locked(|history, settings| {
            // A copy, since a call that passes must leave no trace.
            let mut aged = *history;
            aged.age(now, settings);
            let sheds = aged.sheds(rank, draw, settings);
            if sheds {
                history.count(Fate::Shed, rank, now, settings);
            }
            sheds
        })
    }

    #[inline(never)]
    fn count(&self, fate: Fate, rank: Rank, now: Instant) {
        self.locked(|history, settings| history.count(fate, rank, now, settings));
    }
}

impl<S: Source<Throttler>> Policy for ThrottlerPolicy<S> {
    type Permit = ThrottlerPermit;
    type Snapshot = ThrottlerSnapshot;

    #[inline]
    fn admit(&self, request: &mut Request, env: &mut impl Env) -> Result<ThrottlerPermit, Refusal> {
        let rank = Rank::of(request);
        // A call that has waited had its draw when it arrived.
        let exempt = request.probe || request.queued || request.awaited.is_some();
        if self.shedding.load(Ordering::Relaxed) && !exempt && self.sheds(rank, env) {
            return Err(Refusal::new(ErrorKind::Throttled, Wait::No));
        }
        Ok(ThrottlerPermit { rank, probe: request.probe })
    }

    #[inline]
    fn settle(&self, permit: ThrottlerPermit, settlement: &Settlement, env: &mut impl Env) {
        let (fate, now) = match settlement.verdict() {
            Verdict::Rejected | Verdict::Abandoned => return,
            Verdict::Transient | Verdict::Overload | Verdict::Timeout => (Fate::Failed, env.now()),
            Verdict::Success | Verdict::Answered => {
                let sent_at = settlement.sent_at().unwrap_or_else(|| env.now());
                if sent_at.as_nanos() < self.quiet_until.load(Ordering::Relaxed) {
                    return;
                }
                (if permit.probe { Fate::AcceptedProbe } else { Fate::Accepted }, sent_at)
            }
        };
        self.count(fate, permit.rank, now);
    }

    fn metrics<'a>(&'a self, now: Instant, report: &mut dyn FnMut(PolicyMetrics<'a>)) {
        let history = self.view(now);
        let (total, share) = (history.total(), self.settings.read(|settings| history.share(settings)));
        report(PolicyMetrics::Throttler {
            requests: total.requests,
            accepts: total.accepts,
            refusing_percent: (share * 100).div_ceil(1 << 16) as u8,
        });
    }

    fn snapshot(&self, now: Instant) -> ThrottlerSnapshot {
        self.view(now).snapshot(now)
    }

    fn restore(&self, snapshot: &ThrottlerSnapshot, away: Duration, now: Instant) {
        self.locked(|history, settings| {
            *history = History::restored(snapshot, Span::of(away), now, settings)
        });
    }

    fn reset(&self) {
        self.locked(|history, _| *history = History::EMPTY);
    }
}

#[cfg(feature = "std")]
impl crate::config::Tunable for ThrottlerPolicy<crate::config::Live<Throttler>> {
    type Settings = Throttler;
    const PLACEHOLDER: Throttler = Throttler::new();

    fn live(settings: Throttler) -> Self {
        Self::from_source(crate::config::Live::new(settings))
    }

    fn retune(&self, settings: Throttler, now: Instant) {
        self.locked(|history, old| {
            history.age(now, old);
            *history = History::restored(&history.snapshot(now), Span::ZERO, now, &settings);
        });
        self.settings.set(settings);
    }
}
