//! Who is refused when the upstream is full.

use resilix_core::Priority;
use resilix_core::policy::Request;

use super::rig::{Rig, roomy, workers};
use crate::traffic::Tally;
use crate::world::{ms, secs};

fn at(priority: Priority) -> Request {
    Request::new().with_priority(priority)
}

#[test]
fn critical_calls_pass_a_spike_of_bulk_calls_that_keeps_the_upstream_busy() {
    for (count, critical_load) in [(4, 0.5), (20, 0.3), (20, 0.8), (100, 0.6)] {
        let capacity = count as f64 * 50.0;
        let (mut rig, mut upstream) = (Rig::new(1), workers(count, ms(20)));
        let critical = (Request::new(), capacity * critical_load);
        let spike = [critical, (at(Priority::Bulk), critical.1 * 12.0)];
        let seconds = 20_000.0 / capacity;
        rig.offer_each(&[critical], secs(5), &mut upstream);
        let tallies = rig.offer_each(&spike, secs(1).mul_f64(seconds), &mut upstream);
        let busy = f64::from(Tally::sum(&tallies).admitted) / 20_000.0;
        assert!(tallies[0].share() >= 0.999 && busy >= 0.9, "{count} at {critical_load}: {tallies:?}");
        assert!(rig.p99() < ms(100), "{count} at {critical_load}: {:?}", rig.p99());
    }
}

#[test]
fn priorities_are_shed_from_the_bottom() {
    let priorities = [Priority::Critical, Priority::Degraded, Priority::BestEffort, Priority::Bulk];
    let load = priorities.map(|priority| (at(priority), 2_000.0));
    let (mut rig, mut upstream) = (Rig::new(1), workers(100, ms(20)));
    rig.offer_each(&load, secs(1), &mut upstream);
    let tallies = rig.offer_each(&load, secs(6), &mut upstream);
    let shares: Vec<_> = tallies.iter().map(|tally| tally.share()).collect();
    assert!(shares[0] > 0.999 && shares[1] > 0.85 && shares[2] < 0.6 && shares[3] < 0.15, "{shares:?}");
}

#[test]
fn a_trickle_of_bulk_calls_does_not_open_the_limit_to_a_flood_of_critical_ones() {
    let (mut rig, mut upstream) = (Rig::new(1), workers(20, ms(20)));
    rig.offer(500.0, secs(3), &mut upstream);
    let load = [(Request::new(), 3_000.0), (at(Priority::Bulk), 100.0)];
    let admitted = Tally::sum(&rig.offer_each(&load, secs(20), &mut upstream)).admitted;
    assert!(admitted > 19_000 && rig.p99() < ms(72), "{admitted} in {:?}", rig.p99());
}

#[test]
fn quiet_tenants_pass_beside_one_at_twenty_times_their_load() {
    let from = |tenant| (Request::new().with_tenant(tenant), if tenant == 0 { 1_000.0 } else { 50.0 });
    let load: Vec<_> = (0..10).map(from).collect();
    for count in [12, 20] {
        let tallies = Rig::new(1).offer_each(&load, secs(30), &mut workers(count, ms(20)));
        let busy = f64::from(Tally::sum(&tallies).admitted) / (count as f64 * 1_500.0);
        assert!(Tally::sum(&tallies[1..]).share() >= 0.99 && busy >= 0.9, "{count}: {tallies:?}");
    }
}

#[test]
fn nothing_is_shed_without_pressure() {
    let load = [(Request::new().with_tenant(1), 20.0), (at(Priority::Bulk).with_tenant(2), 1_000.0)];
    let tallies = Rig::new(1).offer_each(&load, secs(20), &mut roomy(ms(50), 0.25));
    assert_eq!(Tally::sum(&tallies).share(), 1.0);
}
