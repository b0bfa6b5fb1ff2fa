//! A pipeline or a policy for each key.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilix_tokio::keyed::TokenBucket;
use resilix_tokio::pipeline::{Builder, Forced};
use resilix_tokio::policy::{BreakerState, BulkheadPolicy, Request};
use resilix_tokio::{
    Bulkhead, ErrorKind, Event, EventKind, Keyed, Outcome, Pipeline, Pushback, RateLimit, Tokio, Verdict,
};
use tokio::time::advance;

use super::{MINUTE, SECOND, attempt, touchy};

fn keyed(capacity: usize, template: Builder<Tokio>) -> Keyed<u32> {
    Keyed::builder().capacity(capacity).template(template.build().unwrap()).unwrap()
}

fn buckets(capacity: usize, limit: RateLimit) -> Keyed<u32, TokenBucket> {
    Keyed::builder().capacity(capacity).token_bucket(limit).unwrap()
}

fn succeed(keyed: &Keyed<u32>, key: u32) -> Result<(), ErrorKind> {
    attempt(&keyed.get(&key), Verdict::Success)
}

fn flood(keyed: &Keyed<u32>) {
    (1_000..1_200).for_each(|key| drop(keyed.get(&key)));
}

#[tokio::test(start_paused = true)]
async fn one_hosts_open_breaker_leaves_the_others_alone() {
    let hosts: Keyed<String> = Keyed::builder().template(touchy().build().unwrap()).unwrap();
    let task = tokio::spawn(async move {
        let (down, up) = (String::from("down"), "up");
        let call = async |host: &str| {
            let answer = if host == up { Ok(host.len()) } else { Err("reset") };
            hosts.get(host).call(|_| async { answer }).await.map_err(|error| error.kind())
        };
        [call(&down).await, call(&down).await, call(up).await]
    });
    assert_eq!(task.await.unwrap(), [Err(ErrorKind::Failed), Err(ErrorKind::CircuitOpen), Ok(2)]);
}

#[tokio::test(start_paused = true)]
async fn a_function_of_the_key_gives_each_its_own_settings() {
    let make = |key: Option<&u32>| {
        Pipeline::builder().rate_limit(RateLimit::per_minute(*key.unwrap_or(&1))).build().unwrap()
    };
    let customers = Keyed::builder().capacity(2).build(make).unwrap();
    let admitted = |key| (0..10).filter(|_| succeed(&customers, key).is_ok()).count();
    assert_eq!([admitted(3), admitted(5), admitted(7)], [3, 5, 1]);
}

#[tokio::test(start_paused = true)]
async fn every_keys_events_reach_the_templates_observer() {
    let finished = Arc::new(AtomicU32::new(0));
    let count = finished.clone();
    let observer = move |event: &Event<'_>| {
        assert_eq!(event.pipeline, "hosts");
        count.fetch_add(matches!(event.kind, EventKind::Finished { .. }).into(), Ordering::Relaxed);
    };
    let template = Pipeline::builder().name("hosts").observer(observer).build().unwrap();
    let hosts = Keyed::builder().template(template).unwrap();
    for host in ["a", "b", "a"] {
        hosts.get(host).permit().now().unwrap().settle(Verdict::Success);
    }
    assert_eq!(finished.load(Ordering::Relaxed), 3);
}

#[tokio::test(start_paused = true)]
async fn by_default_it_keeps_a_thousand_keys_for_ten_idle_minutes() {
    let keyed: Keyed<u32> = Keyed::builder().template(touchy().build().unwrap()).unwrap();
    (0..1_500).for_each(|key| drop(keyed.get(&key)));
    let len_after_traffic = || {
        (0..200).for_each(|_| drop(keyed.get(&1_499)));
        keyed.len()
    };
    advance(10 * MINUTE - SECOND).await;
    assert_eq!(len_after_traffic(), 1_000);
    advance(3 * MINUTE).await;
    assert_eq!(len_after_traffic(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_flood_gives_no_fresh_start_to_an_open_breaker_a_spent_quota_a_pause_or_a_call_in_flight() {
    let template = touchy()
        .quota("tokens", RateLimit::per_minute(1))
        .pushback(Pushback::new())
        .bulkhead(Bulkhead::new(1));
    let keyed = keyed(5, template);
    let unmetered = |key| keyed.get(&key).into_permit().cost_of("tokens", 0).now().unwrap();
    unmetered(1).settle(Verdict::Transient);
    succeed(&keyed, 2).unwrap();
    unmetered(3).settle(Outcome::new(Verdict::Overload).retry_after(MINUTE));
    let _in_flight = unmetered(4);
    flood(&keyed);
    assert_eq!(
        [1, 2, 3, 4].map(|key| succeed(&keyed, key).unwrap_err()),
        [ErrorKind::CircuitOpen, ErrorKind::RateLimited, ErrorKind::Paused, ErrorKind::BulkheadFull]
    );
    assert_eq!(keyed.len(), 5);
}

#[tokio::test(start_paused = true)]
async fn idleness_does_not_evict_a_spent_quota_or_a_forced_breaker() {
    let keyed = keyed(10, touchy().rate_limit(RateLimit::per(1, 60 * MINUTE)));
    succeed(&keyed, 1).unwrap();
    keyed.get(&2).force_breaker(Some(Forced::Open)).unwrap();
    advance(30 * MINUTE).await;
    flood(&keyed);
    assert_eq!(
        [1, 2].map(|key| succeed(&keyed, key)),
        [Err(ErrorKind::RateLimited), Err(ErrorKind::CircuitOpen)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_half_open_breaker_outlasts_a_flood_but_not_its_idle_time() {
    let keyed = keyed(2, touchy());
    attempt(&keyed.get(&1), Verdict::Transient).unwrap();
    advance(2 * MINUTE).await;
    flood(&keyed);
    assert_eq!(keyed.get(&1).breaker_state(), Some(BreakerState::HalfOpen));
    advance(11 * MINUTE).await;
    flood(&keyed);
    assert!(!keyed.contains(&1));
}

#[tokio::test(start_paused = true)]
async fn a_key_in_use_outlasts_keys_that_come_once() {
    let keyed = keyed(10, touchy());
    for key in 1..500 {
        drop((keyed.get(&0), keyed.get(&0), keyed.get(&key)));
        assert!(keyed.contains(&0));
    }
}

#[tokio::test(start_paused = true)]
async fn many_open_breakers_do_not_hide_the_one_key_that_can_be_evicted() {
    let keyed = keyed(100, touchy());
    (0..99).for_each(|key| attempt(&keyed.get(&key), Verdict::Transient).unwrap());
    flood(&keyed);
    for key in 200..300 {
        succeed(&keyed, key).unwrap();
        assert!(keyed.contains(&key));
    }
}

#[tokio::test(start_paused = true)]
async fn a_million_keys_that_call_once_stay_under_the_cap_and_throttled_keys_gain_nothing() {
    let keyed = buckets(100, RateLimit::per_minute(1).burst(1));
    let admitted = (0..1_000_000).filter(|key| keyed.check(key, Request::new()).is_ok()).count();
    assert_eq!((admitted, keyed.len()), (101, 100));
    assert!((0..200).all(|key| keyed.check(&key, Request::new()).is_err()));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_spent_the_overflows_quota_does_not_also_get_a_fresh_one() {
    let keyed = keyed(1, Pipeline::builder().rate_limit(RateLimit::per_minute(1)));
    succeed(&keyed, 1).unwrap();
    advance(30 * SECOND).await;
    succeed(&keyed, 2).unwrap();
    assert!(!keyed.contains(&2));
    advance(31 * SECOND).await;
    assert_eq!(succeed(&keyed, 2), Err(ErrorKind::RateLimited));
    assert!(keyed.contains(&2));
    advance(29 * SECOND).await;
    assert_eq!(succeed(&keyed, 2), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_opened_the_overflows_breaker_takes_it_along() {
    let keyed = keyed(1, touchy());
    let occupant = keyed.get(&1);
    attempt(&keyed.get(&2), Verdict::Transient).unwrap();
    drop(occupant);
    assert_eq!(succeed(&keyed, 2), Err(ErrorKind::CircuitOpen));
    assert!(keyed.contains(&2));
}

#[tokio::test(start_paused = true)]
async fn a_key_with_a_call_in_the_overflow_does_not_also_get_fresh_slots() {
    let keyed = keyed(1, Pipeline::builder().bulkhead(Bulkhead::new(1)));
    let occupant = keyed.get(&1);
    let in_flight = keyed.get(&2).into_permit().now().unwrap();
    drop(occupant);
    assert_eq!(succeed(&keyed, 2), Err(ErrorKind::BulkheadFull));
    drop(in_flight);
    assert_eq!((succeed(&keyed, 2), keyed.contains(&2)), (Ok(()), true));
}

#[tokio::test(start_paused = true)]
async fn an_overflow_that_is_never_quiet_does_not_keep_its_keys_for_ever() {
    let keyed = keyed(1, touchy());
    let occupant = keyed.get(&1);
    let _overflow = keyed.get(&2);
    drop(occupant);
    advance(10 * MINUTE).await;
    assert_eq!((succeed(&keyed, 2), keyed.contains(&2)), (Ok(()), true));
}

#[tokio::test(start_paused = true)]
async fn removing_ten_thousand_named_breakers_frees_their_observers() {
    let observer = Arc::new(|_: &Event<'_>| {});
    let keyed = Keyed::builder().template(touchy().observer(observer.clone()).build().unwrap()).unwrap();
    let at_first = Arc::strong_count(&observer);
    for name in (0..10_000).map(|number| format!("breaker {number}")) {
        keyed.get(name.as_str()).permit().now().unwrap().settle(Verdict::Transient);
        assert!(keyed.remove(name.as_str()));
    }
    assert_eq!((keyed.len(), Arc::strong_count(&observer)), (0, at_first));
}

#[tokio::test(start_paused = true)]
async fn every_pipeline_can_be_retuned_and_new_keys_follow_the_template() {
    let template = Pipeline::builder().rate_limit(RateLimit::per_minute(1)).build().unwrap();
    let keyed: Keyed<u32> = Keyed::builder().template(template.clone()).unwrap();
    succeed(&keyed, 1).unwrap();
    let mut settings = template.settings();
    settings.rate_limit = Some(RateLimit::per_minute(3));
    template.reconfigure(settings.clone()).unwrap();
    let (keys, pipelines): (Vec<_>, Vec<_>) = keyed.pipelines().into_iter().unzip();
    pipelines.iter().for_each(|pipeline| pipeline.reconfigure(settings.clone()).unwrap());
    assert_eq!(keys, [Some(1), None]);
    assert_eq!([1, 2].map(|key| (0..5).filter(|_| succeed(&keyed, key).is_ok()).count()), [2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_policys_permit_pins_its_key_and_returns_to_the_policy_that_gave_it() {
    let keyed: Keyed<u32, BulkheadPolicy> =
        Keyed::builder().capacity(1).build(|_| Bulkhead::new(1).build().unwrap()).unwrap();
    let admit = |key: &'static u32| keyed.admit(key, Request::new());
    let (own, shared) = (admit(&1).unwrap(), admit(&2).unwrap());
    assert!(!keyed.remove(&1));
    assert!([&1, &2, &3].iter().all(|key| admit(key).is_err()));
    drop(shared);
    assert!(admit(&3).is_ok() && admit(&1).is_err());
    own.settle(Verdict::Success);
    assert!(admit(&1).is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_policys_permit_can_be_held_across_an_await_in_a_spawned_task() {
    let keyed: Keyed<String, BulkheadPolicy> =
        Keyed::builder().build(|_| Bulkhead::new(1).build().unwrap()).unwrap();
    let task = tokio::spawn(async move {
        let key = String::from("shard");
        let _held = keyed.admit(key.as_str(), Request::new()).unwrap();
        advance(30 * MINUTE).await;
        keyed.check(key.as_str(), Request::new()).unwrap_err().kind()
    });
    assert_eq!(task.await.unwrap(), ErrorKind::BulkheadFull);
}

#[tokio::test(start_paused = true)]
async fn a_drain_covers_every_key_and_new_ones_within_one_limit() {
    let keyed = keyed(10, touchy());
    let permits = [1, 2].map(|key| keyed.get(&key).into_permit().now().unwrap());
    let (start, draining) = (tokio::time::Instant::now(), keyed.clone());
    assert!(!tokio::spawn(async move { draining.drain(SECOND).await }).await.unwrap());
    assert_eq!(start.elapsed(), SECOND);
    assert_eq!([1, 2, 3].map(|key| succeed(&keyed, key)), [Err(ErrorKind::Draining); 3]);
    drop(permits);
    assert!(keyed.drain(SECOND).await);
    keyed.resume();
    assert_eq!([1, 2, 3].map(|key| succeed(&keyed, key)), [Ok(()); 3]);
}

#[test]
fn a_function_that_panics_for_one_key_leaves_the_map_working() {
    let make =
        |key: Option<&u32>| Pipeline::builder().bulkhead(Bulkhead::new(*key.unwrap_or(&1))).build().unwrap();
    let keyed = Keyed::builder().capacity(1).build(make).unwrap();
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| keyed.get(&0))).is_err());
    assert_eq!((succeed(&keyed, 1), keyed.contains(&1)), (Ok(()), true));
}

#[test]
fn threads_that_race_with_eviction_never_overspend_a_keys_quota() {
    let keyed = buckets(8, RateLimit::per(1, 60 * MINUTE).burst(5));
    let admitted: [AtomicU32; 4] = Default::default();
    std::thread::scope(|scope| {
        for thread in 1..=4 {
            let (keyed, admitted) = (&keyed, &admitted);
            scope.spawn(move || {
                for round in 0..2_000 {
                    let _ = keyed.check(&(thread * 10_000 + round), Request::new().with_cost(0));
                    let passed = keyed.check(&(round % 4), Request::new()).is_ok();
                    admitted[round as usize % 4].fetch_add(passed.into(), Ordering::Relaxed);
                }
            });
        }
    });
    assert!(admitted.iter().all(|count| count.load(Ordering::Relaxed) <= 5), "{admitted:?}");
    assert!(keyed.len() <= 8);
}

#[test]
fn looking_up_a_borrowed_key_allocates_nothing() {
    let hosts: Keyed<String> = Keyed::builder().template(Pipeline::standard()).unwrap();
    let customers: Keyed<String, _> =
        Keyed::builder().token_bucket(RateLimit::per_second(9).burst(9)).unwrap();
    let look_up = || {
        attempt(&hosts.get("example.com"), Verdict::Success).unwrap();
        customers.check("acme", Request::new()).unwrap();
        customers.admit("acme", Request::new()).unwrap().settle(Verdict::Success);
    };
    look_up();
    assert_eq!(allocation_counter::measure(look_up).count_total, 0);
}

fn memory_stays_flat_over(keys: u32) {
    // Keys of the first can always be evicted, and those of the second never.
    for template in [touchy(), touchy().rate_limit(RateLimit::per(1, 600 * MINUTE))] {
        let keyed = keyed(1_000, template);
        let grown_by = |keys: std::ops::Range<u32>| {
            allocation_counter::measure(|| keys.for_each(|key| _ = succeed(&keyed, key))).bytes_current
        };
        let (at_cap, later) = (grown_by(0..1_000), grown_by(1_000..keys));
        assert!(at_cap < 6_000_000 && later < at_cap / 20, "{at_cap} bytes, and then {later} more");
        assert_eq!(keyed.len(), 1_000);
        println!("{at_cap} bytes, and then {later} more");
    }
}

#[test]
fn distinct_keys_leave_memory_flat_at_the_cap() {
    memory_stays_flat_over(30_000);
}

#[test]
#[ignore = "slow without --release"]
fn ten_million_distinct_keys_leave_memory_flat_at_the_cap() {
    memory_stays_flat_over(10_000_000);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let builder = Keyed::<u32, TokenBucket>::builder;
    let limit = RateLimit::per_second(1).burst(1);
    let errors = [
        builder().capacity(0).token_bucket(limit),
        builder().idle_for(Duration::ZERO).token_bucket(limit),
        builder().token_bucket(RateLimit::per_second(1)),
        builder().token_bucket(RateLimit::per_second(0).burst(1)),
    ];
    assert_eq!(
        errors.map(|error| error.unwrap_err().field()),
        ["keyed.capacity", "keyed.idle_for", "rate_limit.burst", "rate_limit.limit"]
    );
}
