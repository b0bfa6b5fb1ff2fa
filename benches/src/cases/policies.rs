//! Each policy alone, beside the libraries that do only that.

use std::sync::Arc;
use std::time::Duration;

use failsafe::CircuitBreaker;
use governor::clock::MonotonicClock;
use recloser::Recloser;
use resilix_tokio::policy::{Request, Settlement};
use resilix_tokio::random::SeededRandom;
use resilix_tokio::time::SystemClock;
use resilix_tokio::{AdaptiveLimit, Breaker, Bulkhead, Pipeline, Policy, RateLimit, Retry, Verdict};
use throttle_net::{AdaptiveLimiter, Aimd};
use tokio::sync::Semaphore;
use tower::retry::budget::{Budget, TpsBudget};
use tower::{Service, ServiceExt};

use super::pipeline::{RATE, governor};
use crate::contender::{Contender, Failed, Work, each_on_threads, each_on_tokio, share};
use crate::suite::Suite;

const LIMIT: Duration = Duration::from_secs(10);

/// Admits and settles. One call in `fail_every` fails.
fn ours(policy: impl Policy + Sync + 'static, fail_every: u64) -> Contender {
    let policy = share(policy);
    Contender::on_threads("resilix", move |calls| {
        let env = &mut (SystemClock, SeededRandom::new(1));
        for result in results(calls, fail_every) {
            let permit = policy.admit(&mut Request::new(), env).expect("the policy admits every call");
            let verdict = if result.is_ok() { Verdict::Success } else { Verdict::Transient };
            policy.settle(permit, &Settlement::new(verdict, Duration::from_millis(1)), env);
        }
    })
}

fn results(calls: u64, fail_every: u64) -> impl Iterator<Item = Result<(), Failed>> {
    let mut left = fail_every;
    (0..calls).map(move |_| {
        left = if left == 1 { fail_every } else { left - 1 };
        std::hint::black_box(if left == 1 { Err(Failed) } else { Ok(()) })
    })
}

fn breakers(fail_every: u64) -> Vec<Contender> {
    let (recloser, failsafe) = (share(Recloser::default()), share(failsafe::Config::new().build()));
    vec![
        ours(Breaker::new().build().unwrap(), fail_every),
        Contender::on_threads("recloser", move |calls| {
            results(calls, fail_every).for_each(|result| _ = std::hint::black_box(recloser.call(|| result)));
        }),
        Contender::on_threads("failsafe", move |calls| {
            results(calls, fail_every).for_each(|result| _ = std::hint::black_box(failsafe.call(|| result)));
        }),
    ]
}

/// Retries that draw on a budget, as tower's documentation has them.
#[derive(Clone)]
struct Budgeted(Arc<TpsBudget>);

impl tower::retry::Policy<(), u64, Failed> for Budgeted {
    type Future = std::future::Ready<()>;

    fn retry(&mut self, (): &mut (), result: &mut Result<u64, Failed>) -> Option<Self::Future> {
        if result.is_ok() {
            self.0.deposit();
        }
        (result.is_err() && self.0.withdraw()).then(|| std::future::ready(()))
    }

    fn clone_request(&mut self, (): &()) -> Option<()> {
        Some(())
    }
}

fn tower_service<S: Service<()> + Clone + Send + Sync + 'static>(service: S) -> Contender {
    Contender::on_tokio("tower", move |calls| {
        let mut service = service.clone();
        async move {
            for _ in 0..calls {
                let Ok(ready) = service.ready().await else { panic!("the service is always ready") };
                let _ = std::hint::black_box(ready.call(()).await);
            }
        }
    })
}

pub fn run(suite: &mut Suite) {
    let work = |pending| tower::service_fn(move |()| Work::new(pending, Ok(1)));
    suite.case("timeout-pending", || {
        let pipeline = share(Pipeline::builder().timeout(LIMIT).build().unwrap());
        vec![
            each_on_tokio!("resilix", pipeline.call(|_| Work::new(1, Ok(1))).await),
            each_on_tokio!("tokio", tokio::time::timeout(LIMIT, Work::new(1, Ok(1))).await),
            tower_service(tower::timeout::Timeout::new(work(1), LIMIT)),
        ]
    });
    suite.case("retry", || {
        let pipeline = share(Pipeline::builder().retry(Retry::attempts(3)).build().unwrap());
        vec![
            each_on_tokio!("resilix", pipeline.call(|_| Work::new(0, Ok(1))).await),
            tower_service(tower::retry::Retry::new(Budgeted(Arc::default()), work(0))),
        ]
    });
    suite.case("breaker", || breakers(u64::MAX));
    suite.case("breaker-some-failures", || breakers(100));
    suite.case("bulkhead", || {
        let semaphore = share(Semaphore::new(64));
        vec![
            ours(Bulkhead::new(64).build().unwrap(), u64::MAX),
            each_on_threads!("tokio", |_| semaphore.try_acquire().map(drop)),
            tower_service(tower::limit::ConcurrencyLimit::new(work(0), 64)),
        ]
    });
    suite.case("rate-limit", || {
        let governor = share(governor::<MonotonicClock>());
        vec![
            ours(RateLimit::per_second(RATE).burst(RATE).build().unwrap(), u64::MAX),
            each_on_threads!("governor", |_| governor.check()),
        ]
    });
    suite.case("rate-limit-strict", || vec![ours(RateLimit::per_second(RATE).build().unwrap(), u64::MAX)]);
    suite.case("adaptive-limit", || {
        let limiter =
            share(AdaptiveLimiter::builder().floor(8).ceiling(1_000).initial(100).build(Aimd::new(1, 0.5)));
        vec![
            ours(AdaptiveLimit::new().build().unwrap(), u64::MAX),
            each_on_threads!("throttle-net", |_| limiter.try_acquire().map(|permit| permit.success())),
        ]
    });
}
