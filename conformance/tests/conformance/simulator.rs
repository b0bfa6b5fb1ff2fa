//! The simulator itself: its clock, its models, and that a seed decides everything.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{join, join_all};
use resilix_conformance::contract::Contract;
use resilix_conformance::sim::{
    self, Cache, Fault, Faults, Keyed, Overloaded, Pipeline, Service, Sim, SimTimer, Upstream,
};
use resilix_core::time::{Clock, Instant, Runtime, Timer};
use resilix_core::{Backoff, ErrorKind, Jitter, RateLimit, Retry, Settings, by_error};

const MS: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

/// Takes exactly 10 ms over each call.
fn exact(workers: usize) -> Service {
    Service::new(workers, 10 * MS).spread(0.0)
}

#[test]
fn the_simulator_meets_the_adapter_contract() {
    sim::run(0, Contract::new(Sim).on_virtual_time(Duration::ZERO).check()).unwrap();
}

/// A runtime whose timers are off by a millisecond.
#[derive(Clone, Default)]
struct Off<const EARLY: bool>(Rc<RefCell<SimTimer>>);

impl<const EARLY: bool> Clock for Off<EARLY> {
    fn now(&self) -> Instant {
        Sim.now()
    }
}

impl<const EARLY: bool> Runtime for Off<EARLY> {
    type Timer = Self;

    fn timer(&self) -> Self {
        Self::default()
    }
}

impl<const EARLY: bool> Timer for Off<EARLY> {
    fn poll_until(self: std::pin::Pin<&mut Self>, cx: &mut std::task::Context<'_>, at: Instant) -> Poll<()> {
        let at = if EARLY { Instant::ZERO + (at - (Instant::ZERO + MS)) } else { at + MS };
        std::pin::Pin::new(&mut *self.0.borrow_mut()).poll_until(cx, at)
    }
}

#[test]
fn the_contract_catches_a_timer_that_is_early_or_late() {
    let early = sim::run(0, Contract::new(Off::<true>::default()).check()).unwrap_err();
    assert!(early.to_string().ends_with("it ended 1ns early"), "{early}");
    let late =
        sim::run(0, Contract::new(Off::<false>::default()).on_virtual_time(MS / 2).check()).unwrap_err();
    assert_eq!(late.clause(), "a_timer_never_fires_early_and_can_be_set_again");
}

#[test]
fn tasks_run_in_the_order_of_their_timers_and_then_of_setting_them() {
    let log = Rc::new(RefCell::new(Vec::new()));
    sim::run(0, async {
        for (name, seconds) in [("c", 3600), ("a", 1), ("b", 1), ("never", 9999)] {
            let log = log.clone();
            sim::spawn(async move {
                sim::sleep(seconds * SECOND).await;
                log.borrow_mut().push((name, sim::now().as_secs()));
            });
        }
        sim::sleep(7200 * SECOND).await;
    });
    assert_eq!(Rc::into_inner(log).unwrap().into_inner(), [("a", 1), ("b", 1), ("c", 3600)]);
}

#[test]
fn timers_follow_a_clock_that_jumps() {
    let woke_at = |reading: Duration| {
        let jump = async move {
            sim::sleep(5 * SECOND).await;
            sim::set_clock(reading);
        };
        let sleep = async {
            sim::sleep(10 * SECOND).await;
            sim::now()
        };
        sim::run(0, join(sleep, jump)).0
    };
    assert_eq!([woke_at(60 * SECOND), woke_at(SECOND)], [60 * SECOND, 10 * SECOND]);
}

#[test]
fn a_blocking_call_backs_off_on_virtual_time() {
    sim::run(0, async {
        let hourly = Backoff::constant(3600 * SECOND).cap(3600 * SECOND).jitter(Jitter::None);
        let pipeline = Pipeline::builder().retry(Retry::attempts(3).backoff(hourly)).build().unwrap();
        assert_eq!(pipeline.call_blocking(|_| Err::<(), _>("down")).wait().unwrap_err().attempts(), 3);
        assert_eq!(sim::now(), 7200 * SECOND);
    });
}

#[test]
fn a_seed_decides_every_event_of_pipelines_keys_and_caches() {
    let digest = |seed| {
        sim::run(seed, async {
            let upstream = Upstream::new(Service::new(4, 10 * MS).faults(Faults::new().errors(0.3)));
            let mut settings = Settings::standard();
            settings.rate_limit = Some(RateLimit::per_minute(5));
            let pipeline = move |_: Option<&u32>| {
                Pipeline::builder().settings(settings.clone()).observer(sim::record).build().unwrap()
            };
            // Both are too small, so what they evict shows.
            let hosts: Keyed<u32, _> =
                Keyed::builder().capacity(40).idle_for(SECOND).build(pipeline).unwrap();
            let cache: Cache<u32, ()> = Cache::builder().capacity(600).build().unwrap();
            let call = async || {
                let key = (sim::random() * 2000.0) as u32;
                hosts.get(&(key % 900)).call(|_| upstream.call()).idempotent().cached(&cache, key).await
            };
            sim::traffic(20.0, 400 * SECOND, call).await;
            sim::digest()
        })
    };
    assert_eq!(digest(1), digest(1));
    assert_ne!(digest(1), digest(2));
}

#[test]
#[should_panic = "the simulation with seed 42 failed at 3s: the balance is wrong"]
fn a_panic_in_any_task_names_the_seed() {
    sim::run(42, async {
        sim::spawn(async {
            sim::sleep(3 * SECOND).await;
            panic!("the balance is wrong");
        });
        pending::<()>().await;
    });
}

#[test]
#[should_panic = "the simulation with seed 7 failed at 0ns: it hangs"]
fn a_hang_names_the_seed() {
    sim::run(7, pending::<()>());
}

#[test]
#[should_panic = "it spins"]
fn a_task_that_never_lets_time_pass_is_caught() {
    let spin = poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    sim::run(7, spin);
}

#[test]
#[should_panic = "do this inside `sim::run`"]
fn a_pipeline_that_is_built_outside_a_simulation_says_so() {
    Pipeline::standard();
}

#[test]
fn an_upstream_serves_in_order_and_refuses_past_its_queue() {
    sim::run(0, async {
        let upstream = Upstream::new(exact(2).queue(3));
        let call = async |_| upstream.call().await.map(|()| sim::now().as_millis());
        let full = Err(Fault::Real(Overloaded));
        assert_eq!(join_all((0..6).map(call)).await, [Ok(10), Ok(10), Ok(20), Ok(20), Ok(30), full]);
        assert_eq!((upstream.received(), upstream.work_done().as_millis()), (6, 50));
    });
}

#[test]
fn an_upstream_serves_a_call_whose_caller_has_gone() {
    sim::run(0, async {
        let (upstream, pipeline) =
            (Upstream::new(exact(1)), Pipeline::builder().timeout(MS).build().unwrap());
        assert_eq!(pipeline.call(|_| upstream.call()).await.unwrap_err().kind(), ErrorKind::Timeout);
        upstream.call().await.unwrap();
        assert_eq!(sim::now(), 20 * MS);
    });
}

#[test]
fn an_upstream_can_freeze_and_change() {
    sim::run(0, async {
        let upstream = Upstream::new(exact(1));
        upstream.freeze(SECOND);
        assert_eq!((upstream.call().await, sim::now()), (Ok(()), SECOND + 10 * MS));
        upstream.change(exact(1).faults(Faults::new().errors(1.0)));
        assert_eq!(upstream.call().await, Err(Fault::Error));
    });
}

/// With one worker and fixed service times, the mean wait is ρ / 2(1 − ρ) service times.
#[test]
fn traffic_and_an_upstream_agree_with_queueing_theory() {
    sim::run(3, async {
        let (upstream, total) = (Upstream::new(exact(1)), RefCell::new(Duration::ZERO));
        let call = async || {
            let began = sim::now();
            upstream.call().await.inspect(|()| *total.borrow_mut() += sim::now() - began)
        };
        let tally = sim::traffic(50.0, 400 * SECOND, call).await;
        assert!((19_500..20_500).contains(&tally.calls()), "{tally:?}");
        assert!((9_600..10_400).contains(&tally.during(200 * SECOND..).calls()));
        let mean = total.take() / tally.calls() as u32;
        assert!(mean.abs_diff(15 * MS) < MS / 2, "{mean:?}");
        assert_eq!((tally.latency(1.0), tally.success_percent()), (Some(10 * MS), Some(100.0)));
    });
}

#[test]
fn no_traffic_still_takes_its_time() {
    let (tally, now) =
        sim::run(0, async { (sim::traffic(0.0, SECOND, async || Ok::<_, ()>(())).await, sim::now()) });
    assert_eq!((tally.success_percent(), tally.latency(50.0), now), (None, None, SECOND));
}

#[test]
fn each_fault_strikes_its_share_of_calls() {
    sim::run(0, async {
        let faults = Faults::new().errors(0.1).lost_replies(0.2).hangs(0.05).delays(0.25, SECOND);
        let (injector, pipeline) =
            (faults.injector(Sim, 1), Pipeline::builder().timeout(5 * SECOND).build().unwrap());
        let mut seen = std::collections::HashMap::new();
        for _ in 0..4000 {
            let ran = RefCell::new(false);
            let report =
                pipeline.call(|_| injector.inject(async { Ok::<_, ()>(ran.replace(true)) })).report().await;
            let error = report.result.err().map(|error| format!("{:?}", error.last_error()));
            *seen.entry((error, ran.take(), report.elapsed.as_secs())).or_insert(0_u32) += 1;
        }
        for (error, ran, seconds, expected) in [
            (None, true, 0, 1600),
            (Some("Some(Error)"), false, 0, 400),
            (Some("Some(LostReply)"), true, 0, 800),
            (Some("None"), false, 5, 200),
            (None, true, 1, 1000),
        ] {
            assert!(
                seen[&(error.map(String::from), ran, seconds)].abs_diff(expected) < expected / 6,
                "{seen:?}"
            );
        }
    });
}

#[test]
fn an_injected_error_is_safe_to_repeat_and_a_lost_reply_is_not() {
    let attempts = |faults| {
        sim::run(0, async {
            let upstream = Upstream::new(exact(1).faults(faults));
            let pipeline = Pipeline::builder().retry(Retry::attempts(3)).build().unwrap();
            pipeline.call(|_| upstream.call()).at_most_once().classify(by_error).await.unwrap_err().attempts()
        })
    };
    assert_eq!([Faults::new().errors(1.0), Faults::new().lost_replies(1.0)].map(attempts), [3, 1]);
}

#[test]
#[should_panic = "add up to at most 1"]
fn shares_of_faults_must_be_possible() {
    let _ = Faults::new().errors(0.7).hangs(0.7);
}
