//! Hits and single flight. A case has 100 integer keys, unless its name says strings or a million.

use std::cell::Cell;
use std::hash::Hash;
use std::ops::Add;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use resilix_tokio::time::Clock;
use resilix_tokio::{Cache, Pipeline, SingleFlight, Tokio};
use tower::{Layer, Service};
use tower_resilience_coalesce::CoalesceLayer;

use crate::contender::{Contender, Failed, Work, each_on_threads, each_on_tokio, share};
use crate::suite::Suite;

const TTL: Duration = Duration::from_secs(3_600);

trait BenchKey: Clone + Eq + Hash + Send + Sync + 'static {
    /// Goes in the name of the case.
    const KIND: &str;

    fn numbered(number: u64) -> Self;
}

impl BenchKey for u64 {
    const KIND: &str = "";

    fn numbered(number: u64) -> Self {
        number
    }
}

impl BenchKey for String {
    const KIND: &str = "-string";

    fn numbered(number: u64) -> Self {
        format!("catalog/item/{number:08}")
    }
}

/// Every key, in an order that is not the one in which they were stored.
struct Keys<K>(Vec<K>);

impl<K: BenchKey> Keys<K> {
    fn new(count: u64) -> &'static Self {
        const COPRIME: u64 = 2_654_435_761;
        share(Self((0..count).map(|index| K::numbered(index * COPRIME % count)).collect()))
    }

    fn in_stored_order(&self) -> impl Iterator<Item = K> {
        (0..self.0.len() as u64).map(K::numbered)
    }

    /// Each thread goes round from a place of its own, so that no batch finds its keys warm. Two go
    /// opposite ways, or one would catch the other up and they would stay on the same key.
    #[inline]
    fn next(&self) -> &K {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static PLACE_AND_STEP: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
        }
        let (count, (mut place, mut step)) = (self.0.len(), PLACE_AND_STEP.get());
        if step == 0 {
            let thread = THREADS.fetch_add(1, Ordering::Relaxed);
            (place, step) = (thread * 381_967 % count, if thread.is_multiple_of(2) { 1 } else { count - 1 });
        }
        place = if place + step < count { place + step } else { place + step - count };
        PLACE_AND_STEP.set((place, step));
        &self.0[place]
    }

    /// Room to spare, so that no contender evicts and every call is a hit.
    fn capacity(&self) -> usize {
        (self.0.len() * 2).max(10_000)
    }
}

fn pipeline() -> &'static Pipeline {
    share(Pipeline::builder().build().unwrap())
}

fn filled<K: BenchKey>(keys: &Keys<K>) -> &'static Cache<K, u64> {
    let (pipeline, cache) =
        (pipeline(), share(Cache::builder().ttl(TTL).capacity(keys.capacity()).build().unwrap()));
    for key in keys.in_stored_order() {
        pipeline.call_blocking(|_| Ok::<_, Failed>(1)).cached(cache, key).wait().unwrap();
    }
    assert_eq!(cache.len(), keys.0.len());
    cache
}

fn never_loaded() -> Result<u64, Failed> {
    panic!("every call is a hit")
}

fn hit<K: BenchKey>(count: u64) -> Vec<Contender> {
    let keys = Keys::<K>::new(count);
    let (pipeline, ours) = (share(Pipeline::standard()), filled(keys));
    let moka =
        share(moka::future::Cache::builder().max_capacity(keys.capacity() as u64).time_to_live(TTL).build());
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        for key in keys.in_stored_order() {
            moka.insert(key, 1u64).await;
        }
    });
    vec![
        each_on_tokio!(
            "resilix",
            pipeline.call(|_| async { never_loaded() }).cached(ours, keys.next()).await
        ),
        each_on_tokio!("moka", moka.try_get_with_by_ref(keys.next(), async { never_loaded() }).await),
    ]
}

fn blocking_hit() -> Vec<Contender> {
    let keys = Keys::<u64>::new(100);
    let (pipeline, ours) = (share(Pipeline::standard()), filled(keys));
    let moka =
        share(moka::sync::Cache::builder().max_capacity(keys.capacity() as u64).time_to_live(TTL).build());
    keys.in_stored_order().for_each(|key| moka.insert(key, 1u64));
    vec![
        each_on_threads!("resilix", |_| pipeline
            .call_blocking(|_| never_loaded())
            .cached(ours, keys.next())
            .wait()),
        each_on_threads!("moka", |_| moka.try_get_with_by_ref(keys.next(), never_loaded)),
    ]
}

/// `now` is the peer's clock.
fn get<K: BenchKey, I>(count: u64, now: impl Fn() -> I + Sync + 'static) -> Vec<Contender>
where
    I: Copy + Ord + Add<Duration, Output = I> + Send + Sync + 'static,
{
    let keys = Keys::<K>::new(count);
    let (ours, peer) = (filled(keys), share(quick_cache::sync::Cache::new(keys.capacity())));
    for key in keys.in_stored_order() {
        peer.insert(key, (1u64, now() + TTL));
    }
    vec![
        each_on_threads!("resilix", |_| ours.get(keys.next()).unwrap()),
        each_on_threads!("quick_cache", |_| {
            let now = now();
            peer.get(keys.next()).filter(|&(_, expires)| now < expires).unwrap().0
        }),
    ]
}

/// Each call leads a flight of its own, unless two threads meet on a key.
fn single_flight<K: BenchKey>(count: u64, pending: u8) -> Vec<Contender> {
    let keys = Keys::<K>::new(count);
    let (pipeline, ours) = (pipeline(), share(SingleFlight::<K, u64>::new()));
    let group = share(async_singleflight::Group::<K, u64, Failed>::new());
    let service = tower::service_fn(move |_: &K| Work::new(pending, Ok(1)));
    let coalesce = share(CoalesceLayer::new(|key: &&'static K| K::clone(key)).layer(service));
    vec![
        each_on_tokio!(
            "resilix",
            pipeline.call(|_| Work::new(pending, Ok(1))).single_flight(ours, keys.next()).await
        ),
        Contender::on_tokio("tower-resilience", move |calls| async move {
            let mut service = coalesce.clone();
            for _ in 0..calls {
                let _ = std::hint::black_box(service.call(keys.next()).await);
            }
        }),
        each_on_tokio!("async_singleflight", group.work(keys.next(), Work::new(pending, Ok(1))).await),
    ]
}

fn run_with<K: BenchKey>(suite: &mut Suite) {
    for (count, size) in [(100, ""), (1_000_000, "-1m")] {
        let name = |case| format!("{case}{}{size}", K::KIND);
        suite.case(&name("cache-hit"), || hit::<K>(count));
        suite.case(&name("cache-get"), || get::<K, _>(count, || Tokio.now()));
        suite.case(&name("single-flight"), || single_flight::<K>(count, 0));
    }
}

pub fn run(suite: &mut Suite) {
    run_with::<u64>(suite);
    run_with::<String>(suite);
    // The peer is spared turning the reading into nanoseconds, as our clock does.
    suite.case("cache-get-raw-clock", || get::<u64, _>(100, Instant::now));
    suite.case("cache-hit-blocking", blocking_hit);
    suite.case("single-flight-pending", || single_flight::<u64>(100, 1));
}
