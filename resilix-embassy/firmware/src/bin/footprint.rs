//! One small firmware, built once for each row of the footprint table with `--cfg 'row="NAME"'`.
//!
//! A task reads a sensor three times, and the row says what is wrapped round the read. With no row,
//! nothing is: that is the firmware that the others are measured against.

#![no_std]
#![no_main]
#![allow(unused_imports, reason = "each row uses its own")]

use core::hint::black_box;
use core::time::Duration;

use embassy_time::Timer;
use resilix_embassy::{
    AdaptiveLimit, Breaker, Bulkhead, CacheSettings, Embassy, Event, FixedCache, FixedSingleFlight, Hedge,
    Plan, Pushback, Queue, RateLimit, Retry, Throttler,
};
use resilix_firmware::board;

async fn read_sensor() -> Result<u16, u8> {
    Timer::after_ticks(33).await;
    black_box(Ok(21))
}

/// A row's plan, and the options of its call.
macro_rules! rows {
    ($($row:literal: { $($plan:tt)* } $({ $($options:tt)* })?)*) => {
        $(
            #[cfg(row = $row)]
            resilix_embassy::pipeline! {
                static SENSOR = Plan::seeded_by(board::device_id) $($plan)*;
            }

            #[cfg(row = $row)]
            macro_rules! read {
                () => { SENSOR.call(|_| read_sensor()) $($($options)*)? };
            }
        )*

        #[cfg(not(any($(row = $row,)* row = "backon", row = "backon-timeout")))]
        macro_rules! read {
            () => { read_sensor() };
        }
    };
}

#[allow(dead_code, reason = "not every row has a limit")]
const LIMIT: Duration = Duration::from_secs(10);

#[cfg(row = "single-flight")]
static FLIGHTS: FixedSingleFlight<u8, u16> = FixedSingleFlight::new(LIMIT);

#[cfg(row = "cache")]
static CACHE: FixedCache<u8, u16, 4> = FixedCache::new(Embassy, CacheSettings::new().ttl(LIMIT));

#[cfg(row = "observer")]
fn observe(event: &Event<'_>) {
    black_box(event);
}

rows! {
    "empty": {}
    "timeout": { .timeout(LIMIT) }
    "retry": { .retry(Retry::attempts(3)) }
    "breaker": { .breaker(Breaker::new()) }
    "timeout-retry-breaker": { .timeout(LIMIT).retry(Retry::attempts(3)).breaker(Breaker::new()) }
    "two-call-sites": { .timeout(LIMIT).retry(Retry::attempts(3)).breaker(Breaker::new()) }
    "pushback": { .pushback(Pushback::new()) }
    "throttler": { .throttler(Throttler::new()) }
    "adaptive-limit": { .adaptive_limit(AdaptiveLimit::new()) }
    "bulkhead": { .bulkhead(Bulkhead::new(2)) }
    "bulkhead-queue": { .bulkhead(Bulkhead::new(2)).queue(Queue::new(4)) }
    "token-bucket": { .rate_limit(RateLimit::per_second(10).burst(4)) }
    "sliding-window": { .rate_limit(RateLimit::per_second(4)) }
    "hedge": { .hedge(Hedge::new()) } { .idempotent().hedge() }
    "tenants": { .bulkhead(Bulkhead::new(2)).tenants(4) } { .tenant(black_box(7_u64)) }
    "observer": { .observer(&observe) }
    "fallback": {} { .fallback(async |_| Ok(0)) }
    "single-flight": {} { .single_flight(&FLIGHTS, 1) }
    "cache": {} { .cached(&CACHE, 1) }
    "snapshot": { .breaker(Breaker::new()) }
    "every-policy": {
        .timeout(LIMIT)
        .attempt_timeout(Duration::from_secs(2))
        .retry(Retry::attempts(3))
        .hedge(Hedge::new())
        .pushback(Pushback::new())
        .breaker(Breaker::new())
        .throttler(Throttler::new())
        .adaptive_limit(AdaptiveLimit::new())
        .bulkhead(Bulkhead::new(2))
        .rate_limit(RateLimit::per_second(10).burst(4))
        .queue(Queue::new(4))
    } { .idempotent().hedge() }
}

#[cfg(any(row = "backon", row = "backon-timeout"))]
macro_rules! read {
    () => {{
        let backoff = backon::ExponentialBuilder::new().with_jitter().with_jitter_seed(board::device_id());
        let retrying = backon::Retryable::retry(read_sensor, backoff).sleep(backon::EmbassySleeper);
        #[cfg(row = "backon-timeout")]
        let retrying = embassy_time::with_timeout(embassy_time::Duration::from_secs(10), retrying);
        retrying
    }};
}

#[embassy_executor::task]
async fn sample() {
    for _ in 0..3 {
        if black_box(read!().await).is_err() {
            board::exit(false);
        }
    }
    #[cfg(row = "two-call-sites")]
    if black_box(read!().await).is_err() {
        board::exit(false);
    }
    #[cfg(row = "snapshot")]
    if SENSOR
        .snapshot(&mut [0; 128])
        .and_then(|bytes| SENSOR.restore(black_box(bytes), black_box(LIMIT)))
        .is_err()
    {
        board::exit(false);
    }
    board::exit(true);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|spawner| match sample() {
        Ok(task) => spawner.spawn(task),
        Err(_) => board::exit(false),
    })
}

/// Keeps the file name of every place that can panic in the image, where `footprint` looks for it.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    black_box(info.location());
    board::exit(false)
}
