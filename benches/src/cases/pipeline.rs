//! Five policies together (timeout, retry, breaker, bulkhead and rate limit), beside the stacks that
//! an expert would build by hand.

use std::num::NonZeroU32;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use failsafe::futures::CircuitBreaker;
use governor::clock::{Clock, MonotonicClock, QuantaClock};
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use recloser::{AsyncRecloser, Recloser};
use resilix_tokio::pipeline::{Builder, SharedPipeline};
use resilix_tokio::time::Runtime;
use resilix_tokio::{Breaker, Bulkhead, FastTokio, Pipeline, RateLimit, Retry, Tokio, Verdict};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_retry::strategy::ExponentialBackoff;

use crate::contender::{Contender, Failed, Work, each_on_threads, each_on_tokio, share};
use crate::suite::Suite;

const LIMIT: Duration = Duration::from_secs(10);
const SLOTS: u32 = 1_000_000;
/// More than any contender can use, so that every call is admitted.
pub const RATE: u32 = 1_000_000_000;

fn five_policies<R: Runtime + Default>() -> Builder<R> {
    SharedPipeline::builder()
        .timeout(LIMIT)
        .retry(Retry::attempts(3))
        .breaker(Breaker::new())
        .bulkhead(Bulkhead::new(SLOTS))
        .rate_limit(RateLimit::per_second(RATE).burst(RATE))
}

pub type Governor<C> = RateLimiter<NotKeyed, InMemoryState, C, NoOpMiddleware<<C as Clock>::Instant>>;

pub fn governor<C: Clock + Default>() -> Governor<C> {
    RateLimiter::direct_with_clock(Quota::per_second(NonZeroU32::new(RATE).unwrap()), C::default())
}

/// The bulkhead and rate limit of a hand-built stack.
struct Limits<C: Clock> {
    slots: Semaphore,
    rate: Governor<C>,
}

impl<C: Clock + Default> Limits<C> {
    fn new(slots: u32) -> &'static Self {
        share(Self { slots: Semaphore::new(slots as usize), rate: governor() })
    }

    #[inline]
    fn admit(&self) -> Result<tokio::sync::SemaphorePermit<'_>, Stop> {
        let slot = self.slots.try_acquire().map_err(|_| Stop::Refused)?;
        self.rate.check().map_err(|_| Stop::Refused)?;
        Ok(slot)
    }
}

#[derive(Debug, PartialEq)]
enum Stop {
    Refused,
    /// The upstream's real answer, which is not retried and says that it is healthy.
    Answered,
}

/// What each call of a case meets.
#[derive(Clone, Copy)]
struct Setting {
    pending: u8,
    result: Result<u64, Failed>,
    /// The bulkhead's size, and the slots that other calls hold throughout.
    slots: (u32, u32),
}

const READY: Setting = Setting { pending: 0, result: Ok(1), slots: (SLOTS, 0) };
const PENDING: Setting = Setting { pending: 1, ..READY };

fn ours<R: Runtime + Send + Sync + 'static>(builder: Builder<R>, setting: Setting) -> Contender {
    let Setting { pending, result, slots: (slots, held) } = setting;
    let pipeline = share(builder.bulkhead(Bulkhead::new(slots)).build().unwrap());
    (0..held).for_each(|_| std::mem::forget(pipeline.permit().now().unwrap()));
    let classify = |result: &Result<_, _>| if result.is_ok() { Verdict::Success } else { Verdict::Answered };
    each_on_tokio!("resilix", pipeline.call(|_| Work::new(pending, result)).classify(classify).await)
}

fn hand_built<C: Clock + Default + Sync + 'static>(setting: Setting) -> [Contender; 2] {
    let Setting { pending, result, slots: (slots, held) } = setting;
    let limits = Limits::<C>::new(slots - held);
    let attempt = move || async move {
        let _slot = limits.admit()?;
        Work::new(pending, result).await.map_err(|_| Stop::Answered)
    };
    // No error in these cases is the upstream's failure, so none counts or is retried.
    let recloser = share(AsyncRecloser::from(Recloser::default()));
    let failsafe = share(failsafe::Config::new().build());
    [
        each_on_tokio!("tokio+backon+recloser+governor", {
            let guarded = || recloser.call_with(|_: &Stop| false, attempt());
            timeout(LIMIT, guarded.retry(ExponentialBuilder::default().with_jitter()).when(|_| false)).await
        }),
        each_on_tokio!("tokio+tokio-retry+failsafe+governor", {
            let guarded = || failsafe.call_with(|_: &Stop| false, attempt());
            let backoff = ExponentialBackoff::from_millis(10).take(2);
            timeout(LIMIT, tokio_retry::RetryIf::start(backoff, guarded, |_: &_| false)).await
        }),
    ]
}

fn beside_hand_built<R, C>(suite: &mut Suite, name: &str, setting: Setting)
where
    R: Runtime + Default + Send + Sync + 'static,
    C: Clock + Default + Sync + 'static,
{
    suite.case(name, || {
        [ours(five_policies::<R>(), setting)].into_iter().chain(hand_built::<C>(setting)).collect()
    });
}

pub fn run(suite: &mut Suite) {
    beside_hand_built::<Tokio, MonotonicClock>(suite, "pipeline-ready", READY);
    beside_hand_built::<Tokio, MonotonicClock>(suite, "pipeline-pending", PENDING);
    beside_hand_built::<FastTokio, QuantaClock>(suite, "pipeline-ready-fast-clock", READY);
    beside_hand_built::<FastTokio, QuantaClock>(suite, "pipeline-pending-fast-clock", PENDING);
    beside_hand_built::<Tokio, MonotonicClock>(
        suite,
        "pipeline-error",
        Setting { result: Err(Failed), ..READY },
    );
    beside_hand_built::<Tokio, MonotonicClock>(suite, "pipeline-refused", Setting { slots: (1, 1), ..READY });

    suite.case("pipeline-slow-calls", || {
        vec![ours(five_policies::<Tokio>().breaker(Breaker::new().slow_after(LIMIT / 2)), READY)]
    });
    suite.case("pipeline-standard", || {
        let pipeline = share(Pipeline::standard());
        vec![each_on_tokio!("resilix", pipeline.call(|_| Work::new(0, Ok(1))).await)]
    });
    suite.case("pipeline-hedged", || {
        let pipeline = share(five_policies::<Tokio>().build().unwrap());
        vec![each_on_tokio!("resilix", pipeline.call(|_| Work::new(0, Ok(1))).idempotent().hedge().await)]
    });
    suite.case("pipeline-tenant", || {
        let pipeline = share(five_policies::<Tokio>().build().unwrap());
        vec![each_on_tokio!("resilix", pipeline.call(|_| Work::new(0, Ok(1))).tenant("acme").await)]
    });
    without_a_runtime(suite);
}

/// No peer has a time limit here, so theirs is a stack of four.
fn without_a_runtime(suite: &mut Suite) {
    suite.case("pipeline-blocking", || {
        let pipeline = share(five_policies::<Tokio>().build().unwrap());
        let (limits, breaker) = (Limits::<MonotonicClock>::new(SLOTS), share(Recloser::default()));
        vec![
            each_on_threads!("resilix", |index| pipeline.call_blocking(|_| Ok::<_, Failed>(index)).wait()),
            each_on_threads!("backon+recloser+governor", |index| {
                let guarded = || breaker.call(|| limits.admit().map(|_slot| index));
                guarded.retry(ExponentialBuilder::default().with_jitter()).sleep(std::thread::sleep).call()
            }),
        ]
    });
    suite.case("pipeline-permit", || {
        let pipeline = share(five_policies::<Tokio>().build().unwrap());
        let (limits, breaker) = (Limits::<MonotonicClock>::new(SLOTS), share(Recloser::default()));
        vec![
            each_on_threads!("resilix", |_| pipeline
                .permit()
                .now()
                .map(|permit| permit.settle(Verdict::Success))),
            each_on_threads!("recloser+governor", |_| breaker.call(|| limits.admit().map(drop))),
        ]
    });
}
