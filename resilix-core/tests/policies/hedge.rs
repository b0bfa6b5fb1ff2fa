use resilix_core::Verdict::{Abandoned, Success};
use resilix_core::policy::Settlement;
use resilix_core::{Hedge, Policy};

use crate::world::{World, ms};

#[test]
fn an_outrun_attempt_lengthens_the_delay_only_if_it_was_already_slow() {
    let (estimator, mut world) = (Hedge::new().build().unwrap(), World::new());
    let mut settle = |count, verdict, latency| {
        (0..count).for_each(|_| estimator.settle((), &Settlement::new(verdict, latency), &mut world));
        estimator.delay()
    };
    assert_eq!(settle(100, Abandoned, ms(500)), None);
    let learned = settle(1_000, Success, ms(10)).unwrap();
    assert!((ms(9)..ms(11)).contains(&learned));
    assert_eq!(settle(100, Abandoned, ms(5)), Some(learned));
    assert!(settle(10, Abandoned, ms(500)).unwrap() > learned * 5 / 4);
}
