use std::time::Duration;

use resilix_core::Verdict::{Overload, Success, Transient};
use resilix_core::policy::{PolicyMetrics, Request};
use resilix_core::{ErrorKind, Outcome, Pushback};

use crate::world::{World, ms, secs};

fn busy(hint: Duration) -> Outcome {
    Outcome::new(Overload).retry_after(hint)
}

#[test]
fn a_hint_pauses_everyone_and_each_caller_gets_its_own_time() {
    let (pushback, mut world) = (Pushback::new().build().unwrap(), World::new());
    assert_eq!(world.calls(&pushback, 5, busy(secs(8))), 1);
    assert_eq!(world.refusal(&pushback, Request::new()).kind(), ErrorKind::Paused);
    world.wait(secs(3));
    let mut waits: Vec<_> = (0..1_000).map(|_| world.told_to_wait(&pushback)).collect();
    waits.sort();
    assert!(waits[0] >= secs(5) && waits[999] <= secs(6) && waits[749] - waits[249] > ms(400));
    world.wait(secs(5));
    world.clock_reads = 0;
    assert_eq!((world.calls(&pushback, 100, Success), world.clock_reads), (100, 1));
}

#[test]
fn only_an_overload_with_a_hint_pauses() {
    let (pushback, mut world) = (Pushback::new().build().unwrap(), World::new());
    assert_eq!(world.calls(&pushback, 5, Overload), 5);
    assert_eq!(world.calls(&pushback, 5, Outcome::new(Transient).retry_after(secs(1))), 5);
    assert_eq!(world.clock_reads, 0);
}

#[test]
fn the_pause_is_capped_and_a_shorter_hint_does_not_cut_it() {
    for (settings, cap) in [(Pushback::new(), secs(60)), (Pushback::new().cap(secs(5)), secs(5))] {
        let (pushback, mut world) = (settings.build().unwrap(), World::new());
        let other = world.begin(&pushback);
        world.calls(&pushback, 1, busy(Duration::MAX));
        world.end(&pushback, other, busy(secs(1)));
        assert_eq!(world.metrics(&pushback), PolicyMetrics::Pushback { paused_for: Some(cap) });
    }
    assert_eq!(Pushback::new().cap(Duration::ZERO).build().unwrap_err().field(), "pushback.cap");
}
