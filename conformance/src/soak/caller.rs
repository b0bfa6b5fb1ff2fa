//! One call, of a random kind and with random options, and the attempts that it makes.

use std::cell::Cell;
use std::fmt;
use std::future::pending;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use futures_util::{FutureExt, StreamExt, stream};
use resilix_core::time::Instant;
use resilix_core::{Attempt, Classify, Outcome, Priority, Verdict, by_error};

use super::audit::{InFlight, KEYS};
use super::settings::QUOTA;
use super::{Episode, Loaded, chance, maybe, pick};
use crate::sim;

const PRIORITIES: [Priority; 4] =
    [Priority::Critical, Priority::Degraded, Priority::BestEffort, Priority::Bulk];

/// What an operation panics with. Any other panic is a failure.
struct PlannedPanic;

/// Times are readings of the clock.
struct Caller<'a> {
    episode: &'a Episode,
    priority: Priority,
    tenant: u64,
    costs: [u32; 2],
    own_deadline: Option<Duration>,
    /// The earlier of that and the pipeline's limit.
    deadline: Option<Duration>,
    cancel_at: Option<Duration>,
    /// Attempts on which the upstream may have acted.
    sent: Cell<u32>,
}

/// Gives a call the options of the caller.
macro_rules! with_options {
    ($caller:expr, $call:expr) => {{
        let call = $call.priority($caller.priority).cost($caller.costs[0]).cost_of(QUOTA, $caller.costs[1]);
        let call = if $caller.tenant == 0 { call } else { call.tenant($caller.tenant) };
        call.deadline($caller.own_deadline.map(|deadline| Instant::ZERO + deadline))
    }};
}

pub(super) async fn call(episode: &Episode) -> Result<(), ()> {
    let now = sim::now();
    let own_deadline = maybe(0.3, || now + episode.time(0.05, 50.0));
    let caller = Caller {
        episode,
        priority: if chance(0.4) { Priority::Critical } else { PRIORITIES[pick(4) as usize] },
        tenant: (if chance(0.1) { pick(1000) } else { pick(4) }).into(),
        costs: [(); 2].map(|()| if chance(0.2) { pick(5) } else { 1 }),
        own_deadline,
        deadline: own_deadline
            .into_iter()
            .chain(episode.audit.limits().timeout.map(|limit| now + limit))
            .min(),
        cancel_at: maybe(0.1, || now + episode.time(0.05, 20.0)),
        sent: Cell::new(0),
    };
    let drop_at = maybe(0.1, || now + episode.time(0.05, 20.0));
    episode.audit.begin_call();
    match select(pin!(AssertUnwindSafe(caller.call()).catch_unwind()), pin!(until(drop_at))).await {
        Either::Left((Ok(Some(())), _)) => Ok(()),
        Either::Left((Err(panic), _)) if !panic.is::<PlannedPanic>() => resume_unwind(panic),
        _ => Err(()),
    }
}

async fn until(time: Option<Duration>) {
    match time {
        Some(time) => sim::sleep_until(Instant::ZERO + time).await,
        None => pending().await,
    }
}

#[derive(Clone, Debug)]
struct Failed(Outcome);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.verdict().code())
    }
}

impl Classify for Failed {
    fn outcome(&self) -> Outcome {
        self.0
    }
}

impl<'a> Caller<'a> {
    async fn call(&self) -> Option<()> {
        let Episode { pipeline, audit, .. } = self.episode;
        let call = || {
            let call = pipeline.call(|attempt| self.attempt(attempt).map(|result| result.map(drop)));
            with_options!(self, call).cancel(until(self.cancel_at)).classify(by_error)
        };
        let answer = match pick(23) {
            0..4 => call().await.ok(),
            4..6 => call().idempotent().await.ok(),
            6..10 => call().idempotent().hedge().await.ok(),
            10 => call().fallback(async |error| if chance(0.5) { Ok(()) } else { Err(error) }).await.ok(),
            11 => {
                let answer = call().at_most_once().await.ok();
                assert!(self.sent.get() <= 1, "an at-most-once call was sent twice");
                answer
            }
            12..14 => {
                let call = with_options!(self, pipeline.call(|attempt| self.attempt(attempt)));
                let held =
                    call.cancel(until(self.cancel_at)).classify(by_error).idempotent().hedge().hold().await;
                self.check_in_time();
                let (in_flight, permit) = held.ok()?;
                return self.use_permit(in_flight, permit).await;
            }
            14..19 => self.call_cached().await,
            19..21 => self.stream().await,
            _ => {
                let ask = with_options!(self, pipeline.permit());
                let permit = if chance(0.5) { ask.now() } else { ask.cancel(until(self.cancel_at)).await };
                self.check_in_time();
                let permit = permit.ok()?;
                return self.use_permit(audit.admit(self.costs), permit).await;
            }
        };
        self.check_in_time();
        answer
    }

    async fn call_cached(&self) -> Option<()> {
        let Episode { pipeline, cache, audit, .. } = self.episode;
        let (key, tenant) = (pick(KEYS), self.tenant);
        if chance(0.03) {
            cache.invalidate(&key);
            audit.note_invalidation(key);
        }
        let oldest = audit.version(key);
        let load = |attempt| {
            let loaded = Loaded { key, tenant, version: audit.version(key) };
            self.attempt(attempt).map(move |result| result.map(|_| loaded))
        };
        let call = with_options!(self, pipeline.call(load)).cancel(until(self.cancel_at)).classify(by_error);
        let got = call.idempotent().hedge().cached(cache, key).clone_errors().await.ok()?;
        assert_eq!((got.key, got.tenant), (key, tenant), "the cache gave another's value");
        assert!(got.version >= oldest, "the cache gave a value from before an invalidation");
        Some(())
    }

    async fn stream(&self) -> Option<()> {
        let episode = self.episode;
        let items = move |in_flight| {
            stream::unfold(in_flight, move |in_flight| async move {
                sim::sleep(episode.time(0.05, 2.0)).await;
                let item = if chance(0.05) { Err(Failed(Verdict::Transient.into())) } else { Ok(()) };
                maybe(0.6, || (item, in_flight))
            })
        };
        let open = |attempt| self.attempt(attempt).map(move |result| result.map(items));
        let call = with_options!(self, episode.pipeline.stream(open)).cancel(until(self.cancel_at));
        let mut stream = pin!(call.classify(by_error).idempotent().hedge().into_stream());
        while let Some(item) = stream.next().await {
            item.ok()?;
        }
        Some(())
    }

    fn check_in_time(&self) {
        self.episode.audit.check_by(self.deadline, "a call outlived its deadline");
        self.episode.audit.check_by(self.cancel_at, "a call outlived its cancellation");
    }

    async fn use_permit<H: resilix_core::pipeline::Handle>(
        &self,
        _in_flight: InFlight<'_>,
        permit: resilix_core::call::Permit<H>,
    ) -> Option<()> {
        sim::sleep(self.episode.time(0.1, 3.0)).await;
        let verdict =
            [Verdict::Success, Verdict::Success, Verdict::Transient, Verdict::Overload][pick(4) as usize];
        maybe(0.8, || permit.settle(verdict))
    }

    /// An answer carries the attempt's place in the audit, for a caller that holds the permit.
    fn attempt(&self, attempt: Attempt) -> impl Future<Output = Result<InFlight<'a>, Failed>> {
        let (episode, now) = (self.episode, sim::now());
        assert!(
            self.deadline.is_none_or(|deadline| now < deadline),
            "an attempt began after its call's deadline"
        );
        let in_flight = episode.audit.admit(self.costs);
        let limit = attempt.remaining().map(|remaining| now + remaining);
        let trouble = episode.trouble.get();
        let fault = trouble.filter(|&share| chance(share)).map(|_| pick(100));
        let unsent = matches!(fault, Some(0..10));
        self.sent.set(self.sent.get() + u32::from(!unsent));
        async move {
            if trouble.is_some() && chance(0.9) {
                sim::sleep(episode.time(0.3, 3.0)).await;
            }
            let outcome = match fault {
                None => None,
                Some(0..10) => Some(Outcome::new(Verdict::Transient).unsent()),
                Some(10..45) => Some(Verdict::Transient.into()),
                Some(45..55) => Some(Verdict::Overload.into()),
                Some(55..60) => Some(Outcome::new(Verdict::Overload).retry_after(episode.time(0.1, 30.0))),
                Some(60..65) => Some(Verdict::Answered.into()),
                Some(65..70) => Some(Outcome::new(Verdict::Transient).permanent()),
                Some(70..75) => Some(Verdict::Timeout.into()),
                Some(75) => resume_unwind(Box::new(PlannedPanic)),
                Some(76..88) if limit.is_some() => pending().await,
                Some(_) => {
                    sim::sleep(episode.time(3.0, 100.0)).await;
                    None
                }
            };
            episode.audit.check_by(limit, "an attempt outlived its limit");
            outcome.map(Failed).map_or(Ok(in_flight), Err)
        }
    }
}
