//! A rate limit or a pipeline for each key.

use std::hash::Hash;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};

use governor::clock::MonotonicClock;
use governor::{Quota, RateLimiter};
use resilix_tokio::policy::Request;
use resilix_tokio::random::{Random, SeededRandom};
use resilix_tokio::time::SystemClock;
use resilix_tokio::{Keyed, Pipeline, RateLimit, keyed};

use crate::contender::{Contender, each_on_threads, share};
use crate::suite::Suite;

/// More than any key is asked for.
const RATE: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

/// Uses every key once, and then keys at random. No two batches take the same ones in the same order.
fn over_keys<K: Sync>(
    name: &'static str,
    keys: &'static [K],
    passes: impl Fn(&K) -> bool + Sync + 'static,
) -> Contender {
    assert!(keys.iter().all(&passes));
    let batches = AtomicU64::new(0);
    Contender::on_threads(name, move |calls| {
        let mut random = SeededRandom::new(batches.fetch_add(1, Ordering::Relaxed));
        for _ in 0..calls {
            black_box(passes(&keys[((u64::from(random.draw()) * keys.len() as u64) >> 32) as usize]));
        }
    })
}

fn rate_limits<K: Hash + Eq + Clone + Send + Sync + 'static>(
    count: u64,
    key: fn(u64) -> K,
) -> Vec<Contender> {
    let keys = share((0..count).map(key).collect::<Vec<_>>());
    let limit = RateLimit::per_second(RATE.get()).burst(RATE.get());
    let ours = keyed::Builder::<K, _, _>::new(SystemClock).capacity(keys.len()).token_bucket(limit).unwrap();
    let governor = RateLimiter::dashmap_with_clock(Quota::per_second(RATE), MonotonicClock);
    vec![
        over_keys("resilix", keys, move |key| ours.check(key, Request::new()).is_ok()),
        over_keys("governor", keys, move |key| governor.check_key(key).is_ok()),
    ]
}

fn name(number: u64) -> String {
    format!("customer-{number}")
}

fn pipelines<K: Hash + Eq + Clone>() -> Keyed<K> {
    Keyed::builder().template(Pipeline::standard()).unwrap()
}

pub fn run(suite: &mut Suite) {
    suite.case("rate-limit-keyed", || rate_limits(100, |number| number));
    suite.case("rate-limit-keyed-string", || rate_limits(100, name));
    suite.case("rate-limit-keyed-1m", || rate_limits(1_000_000, |number| number));
    suite.case("rate-limit-keyed-1m-string", || rate_limits(1_000_000, name));
    suite.case("keyed-get", || {
        let (hosts, keys) = (pipelines::<String>(), share((0..100).map(name).collect::<Vec<_>>()));
        vec![over_keys("resilix", keys, move |key| hosts.get(key.as_str()).name().is_empty())]
    });
    suite.case("keyed-flood", || {
        let (hosts, next) = (pipelines::<u64>(), AtomicU64::new(0));
        vec![each_on_threads!("resilix", |_| hosts.get(&next.fetch_add(1, Ordering::Relaxed)))]
    });
}
