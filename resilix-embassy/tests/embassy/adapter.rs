//! The clock and the timer.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::time::Duration;

use embassy_time::{Instant, TICK_HZ};
use resilix_conformance::contract::Contract;
use resilix_embassy::{Embassy, ErrorKind, Plan};

use crate::driver::run;

#[test]
fn embassy_meets_the_contract() {
    let tick = Duration::from_nanos(1_000_000_000_u64.div_ceil(TICK_HZ));
    run(Contract::new(Embassy).on_virtual_time(tick).task_wakers_only().check()).unwrap();
}

#[test]
fn a_call_that_waits_an_hour_is_polled_twice() {
    resilix_embassy::pipeline! {
        static SLOW = Plan::seeded_by(|| 1).timeout(Duration::from_secs(3_600));
    }
    let (mut polls, mut call) = (0, pin!(SLOW.call(|_| pending::<Result<(), ()>>()).into_future()));
    let ended = run(poll_fn(|cx| {
        polls += 1;
        call.as_mut().poll(cx)
    }));
    assert_eq!((ended.unwrap_err().kind(), polls, Instant::now().as_secs()), (ErrorKind::Timeout, 2, 3_600));
}

#[test]
fn embassys_instants_and_durations_are_deadlines_and_saturate() {
    resilix_embassy::pipeline! {
        static LIMITED = Plan::seeded_by(|| 1).timeout(Duration::from_secs(10));
    }
    let hang = || LIMITED.call(|_| pending::<Result<(), ()>>());
    let ending = |result: Result<(), resilix_embassy::Error<()>>| {
        (result.unwrap_err().kind(), Instant::now().as_secs())
    };
    run(async {
        assert_eq!(ending(hang().deadline(Instant::from_secs(2)).await), (ErrorKind::DeadlineExceeded, 2));
        assert_eq!(
            ending(hang().deadline(embassy_time::Duration::from_secs(3)).await),
            (ErrorKind::DeadlineExceeded, 5)
        );
        assert_eq!(ending(hang().deadline(embassy_time::Duration::MAX).await), (ErrorKind::Timeout, 15));
        assert_eq!(ending(hang().deadline(Instant::MAX).await), (ErrorKind::Timeout, 25));
    });
}
