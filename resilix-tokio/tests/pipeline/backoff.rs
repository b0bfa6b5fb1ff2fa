//! The delays that each backoff gives.

use std::time::Duration;

use resilix_tokio::random::{ManualRandom, SeededRandom};
use resilix_tokio::{Backoff, Jitter};

use crate::support::*;

fn exact(backoff: Backoff, count: usize) -> Vec<u128> {
    backoff.jitter(Jitter::None).delays(ManualRandom(0)).take(count).map(|delay| delay.as_millis()).collect()
}

#[test]
fn each_kind_grows_as_it_says() {
    assert_eq!(exact(Backoff::none(), 3), [0, 0, 0]);
    assert_eq!(exact(Backoff::constant(secs(60)), 3), [60_000; 3]);
    assert_eq!(exact(Backoff::linear(ms(100)).cap(ms(350)), 5), [100, 200, 300, 350, 350]);
    assert_eq!(exact(Backoff::exponential(ms(100)), 3), [100, 200, 400]);
    assert_eq!(exact(Backoff::exponential(ms(100)).factor(1.5), 4), [100, 150, 225, 337]);
    assert_eq!(exact(Backoff::exponential(ms(100)).factor(1.0), 2), [100, 100]);
}

#[test]
fn a_custom_backoff_is_capped_too() {
    let fibonacci = |retry| secs((1..retry).fold((1, 1), |(a, b), _| (b, a + b)).0);
    assert_eq!(
        exact(Backoff::custom(fibonacci).cap(secs(6)), 7),
        [1, 1, 2, 3, 5, 6, 6].map(|secs| secs * 1_000)
    );
    assert_eq!(exact(Backoff::custom(|_| Duration::MAX), 1), [30_000]);
}

#[test]
fn doubling_stays_at_the_cap_for_any_number_of_retries() {
    assert!(exact(Backoff::exponential(secs(1)).cap(secs(2)), 200)[1..].iter().all(|&delay| delay == 2_000));
}

#[test]
fn jitter_at_the_cap_spreads_below_it_without_piling_up() {
    for (jitter, shortest) in
        [(Jitter::Full, ms(0)), (Jitter::Equal, secs(5)), (Jitter::Decorrelated, ms(100))]
    {
        let backoff = Backoff::exponential(ms(100)).cap(secs(10)).jitter(jitter);
        let delays: Vec<_> = backoff.delays(SeededRandom::new(1)).skip(20).take(10_000).collect();
        assert!(delays.iter().all(|delay| (shortest..=secs(10)).contains(delay)), "{jitter:?}");
        for tenth in 0..10 {
            let width = (secs(10) - shortest) / 10;
            let band = shortest + width * tenth..shortest + width * (tenth + 1);
            let count = delays.iter().filter(|delay| band.contains(delay)).count();
            let expected = if jitter == Jitter::Decorrelated { 100..6_000 } else { 850..1_150 };
            assert!(expected.contains(&count), "{jitter:?} has {count} in {band:?}");
        }
    }
}

#[test]
fn clients_that_reach_the_cap_together_spread_over_all_of_it() {
    let backoff = Backoff::exponential(ms(100)).cap(secs(60));
    let mut delays: Vec<_> =
        (0..1_000).map(|seed| backoff.delays(SeededRandom::new(seed)).nth(15).unwrap()).collect();
    delays.sort();
    assert!(delays[100] < secs(9) && delays[900] > secs(51));
}

#[cfg(feature = "serde")]
#[test]
fn a_file_names_the_kind_and_the_jitter_in_any_letter_case() {
    let first_two = |text| {
        let backoff: Backoff = serde_json::from_str(text).unwrap();
        backoff.delays(ManualRandom(0)).take(2).collect::<Vec<_>>()
    };
    assert_eq!(first_two(r#"{"kind": "none"}"#), [ms(0); 2]);
    assert_eq!(first_two(r#"{"kind": "Linear", "initial": "2s", "jitter": " EQUAL "}"#), [secs(1), secs(2)]);
}
