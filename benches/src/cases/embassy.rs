//! A timeout and a retry on the embassy adapter, beside embassy's own timeout with backon.

use std::cell::Cell;
use std::sync::LazyLock;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use backon::{EmbassySleeper, ExponentialBuilder, Retryable};
use embassy_time::with_timeout;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use resilix_embassy::{Plan, Retry};

use crate::contender::{Contender, Work, spin};
use crate::suite::Suite;

const LIMIT_SECS: u64 = 10;

/// The system's clock. Like embassy's own queue, it keeps each task's earliest alarm.
struct HostTime(LazyLock<Instant>);

time_driver_impl!(static DRIVER: HostTime = HostTime(LazyLock::new(Instant::now)));

thread_local!(static ALARM: Cell<u64> = const { Cell::new(u64::MAX) });

impl Driver for HostTime {
    fn now(&self) -> u64 {
        let elapsed = self.0.elapsed();
        elapsed.as_secs() * TICK_HZ + u64::from(elapsed.subsec_nanos()) * TICK_HZ / 1_000_000_000
    }

    fn schedule_wake(&self, at: u64, _: &Waker) {
        ALARM.set(ALARM.get().min(at));
    }
}

resilix_embassy::pipeline! {
    static PIPELINE = Plan::seeded_by(|| 1).timeout(Duration::from_secs(LIMIT_SECS)).retry(Retry::attempts(3));
}

fn each<F: IntoFuture>(name: &'static str, call: impl Fn() -> F + Sync + 'static) -> Contender {
    Contender::on_threads(name, move |calls| {
        let batch = async {
            for _ in 0..calls {
                std::hint::black_box(call().await);
            }
        };
        spin(batch, &mut Context::from_waker(Waker::noop()));
    })
}

pub fn run(suite: &mut Suite) {
    for (name, pending) in [("embassy-ready", 0), ("embassy-pending", 1)] {
        let work = move || Work::new(pending, Ok(1));
        suite.case(name, || {
            vec![
                each("resilix", move || PIPELINE.call(move |_| work())),
                each("embassy-time+backon", move || {
                    let backoff = ExponentialBuilder::new().with_jitter().with_jitter_seed(1);
                    let limit = embassy_time::Duration::from_secs(LIMIT_SECS);
                    with_timeout(limit, work.retry(backoff).sleep(EmbassySleeper))
                }),
            ]
        });
    }
}
