//! The standard pipeline in trouble, over several seeds and sizes of upstream.

use std::process::Command;
use std::time::Duration;

use futures_util::future::join;
use resilix_conformance::scenarios::{Measure, Scenario};
use resilix_conformance::sim::{self, Faults, Pipeline, Service, Upstream};
use resilix_conformance::soak;
use resilix_core::by_error;

const SECOND: Duration = Duration::from_secs(1);

/// Runs a scenario for each pair of workers and mean milliseconds, each time with another seed.
fn meets_its_targets(scenario: Scenario, sizes: &[(usize, u64)]) -> Vec<[Measure; 2]> {
    let run = |(seed, &(workers, mean))| {
        let measures = scenario.run(seed, workers, Duration::from_millis(mean)).measures;
        assert!(measures.iter().all(|measure| measure.met), "seed {seed}, {workers} workers: {measures:?}");
        measures
    };
    (1..).zip(sizes).map(run).collect()
}

#[test]
fn critical_calls_get_through_a_spike_of_bulk_ones() {
    for [answered, _] in meets_its_targets(Scenario::BulkSpike, &[(2, 200), (8, 1), (24, 20)]) {
        assert!(answered.baseline < 10.0, "{answered:?}");
    }
}

#[test]
fn quiet_tenants_get_through_beside_a_loud_one() {
    for [answered, _] in meets_its_targets(Scenario::LoudTenant, &[(4, 200), (10, 1), (24, 20)]) {
        assert!(answered.baseline < 10.0, "{answered:?}");
    }
}

#[test]
fn hedging_cuts_the_tail_for_little_load() {
    meets_its_targets(Scenario::Stalls, &[(8, 200), (12, 1), (32, 20)]);
}

#[test]
fn a_thousand_clients_recover_from_an_outage_where_naive_retries_do_not() {
    for [recovery, answered] in meets_its_targets(Scenario::Outage, &[(10, 20), (4, 5), (50, 50)]) {
        assert!(recovery.baseline.is_infinite() && answered.baseline < 1.0, "{recovery:?}, {answered:?}");
    }
}

#[test]
fn one_shared_pipeline_recovers_from_each_kind_of_outage() {
    let service = Service::new(4, Duration::from_millis(20));
    let outages = [
        (service, 30 * SECOND),
        (service.queue(500), 30 * SECOND),
        (service.faults(Faults::new().errors(1.0)), Duration::ZERO),
        (service.faults(Faults::new().hangs(1.0)), Duration::ZERO),
    ];
    for (seed, (broken, freeze)) in (1..).zip(outages) {
        sim::run(seed, async {
            let (upstream, pipeline) = (Upstream::new(service), Pipeline::standard());
            let outage = async {
                sim::sleep(20 * SECOND).await;
                upstream.change(broken);
                upstream.freeze(freeze);
                sim::sleep(30 * SECOND).await;
                upstream.change(service);
            };
            let call = async || pipeline.call(|_| upstream.call()).idempotent().classify(by_error).await;
            let (tally, ()) = join(sim::traffic(140.0, 90 * SECOND, call), outage).await;
            let later = tally.during(80 * SECOND..);
            assert!(later.success_percent() >= Some(95.0), "{later:?}");
        });
    }
}

#[test]
fn a_slice_of_the_soak_keeps_every_promise() {
    // A hedge outlived its limit in the last.
    for seed in (0..40).chain([1246]) {
        assert!(soak::episode(seed).unwrap().calls > 1500);
    }
    assert_eq!(soak::episode(3), soak::episode(3));
}

#[test]
fn the_simulate_command_prints_a_table_and_then_a_digest_that_follows_the_seed() {
    let svg = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("stalls.svg");
    let simulate = |seed| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_resilix-conformance"));
        command.args(["simulate", "stalls", "--workers", "8", "--seed", seed, "--svg"]).arg(&svg);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let (first, other) = (simulate("1"), simulate("2"));
    assert!(first.contains("extra load") && first.lines().last().unwrap().starts_with("digest "), "{first}");
    assert_eq!(first, simulate("1"));
    assert_ne!(first.lines().last(), other.lines().last());
    assert!(std::fs::read_to_string(svg).unwrap().contains("stalls: p99.9 in ms"));
}
