//! The clauses on a runtime's clock and timers.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::time::Duration;

use futures_util::future::{join_all, poll_immediate};
use resilix_core::time::{Instant, Runtime, Timer};

use super::{AGES, Checked, Contract, STEP, same};

fn until(mut timer: Pin<&mut impl Timer>, deadline: Instant) -> impl Future<Output = ()> {
    poll_fn(move |cx| timer.as_mut().poll_until(cx, deadline))
}

/// The waits are no whole number of any likely tick, so rounding down shows.
pub async fn a_timer_never_fires_early_and_can_be_set_again<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let mut timer = pin!(on.runtime.timer());
    for nanos in [1, 999, 30_517, 999_999, 1_000_001, 7_654_321] {
        let deadline = on.runtime.now() + Duration::from_nanos(nanos);
        // A task is also polled for reasons of its own.
        for _ in 0..3 {
            if poll_immediate(until(timer.as_mut(), deadline)).await.is_some() {
                on.is_now(deadline, 1)?;
            }
        }
        until(timer.as_mut(), deadline).await;
        on.is_now(deadline, 1)?;
    }
    Ok(())
}

pub async fn a_deadline_in_the_past_needs_no_wait<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let start = on.runtime.now();
    for deadline in [Instant::ZERO, start] {
        until(pin!(on.runtime.timer()), deadline).await;
    }
    on.is_now(start, 1)
}

pub async fn the_clock_never_steps_back<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let mut readings = Vec::new();
    for _ in 0..3 {
        readings.extend((0..100).map(|_| on.runtime.now()));
        on.sleep(STEP / 5).await;
    }
    same(readings.windows(2).find(|pair| pair[1] < pair[0]), None)
}

pub async fn an_earlier_deadline_replaces_a_later_one<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (start, mut timer) = (on.runtime.now(), pin!(on.runtime.timer()));
    same(poll_immediate(until(timer.as_mut(), start + AGES)).await, None)?;
    until(timer, start + STEP).await;
    on.is_now(start + STEP, 1)
}

pub async fn a_later_deadline_replaces_an_earlier_one<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (start, mut timer) = (on.runtime.now(), pin!(on.runtime.timer()));
    poll_immediate(until(timer.as_mut(), start + STEP)).await;
    until(timer, start + 3 * STEP).await;
    on.is_now(start + 3 * STEP, 1)
}

/// An adapter may keep a dropped timer set, and lend it to the next call.
pub async fn a_dropped_timer_has_no_effect_on_the_next<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    for (dropped, pause) in [(STEP, Duration::ZERO), (AGES, Duration::ZERO), (STEP, 2 * STEP)] {
        let mut pausing = pin!(on.runtime.timer());
        let start = on.runtime.now();
        poll_immediate(until(pausing.as_mut(), start + AGES)).await;
        poll_immediate(until(pin!(on.runtime.timer()), start + dropped)).await;
        until(pausing, start + pause).await;
        until(pin!(on.runtime.timer()), start + 4 * STEP).await;
        on.is_now(start + 4 * STEP, 1)?;
    }
    Ok(())
}

pub async fn a_distant_deadline_saturates<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let now = on.runtime.now();
    for deadline in [now + 365 * AGES, now + Duration::from_secs(10_u64.pow(17)), Instant::NEVER] {
        same(on.poll_for(STEP, until(pin!(on.runtime.timer()), deadline)).await, None)?;
    }
    Ok(())
}

pub async fn timers_are_independent<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let start = on.runtime.now();
    // So few that `join_all` passes the task's own waker on.
    let waits = [3, 1, 4, 1, 2].map(async |steps| {
        until(pin!(on.runtime.timer()), start + steps * STEP).await;
        on.is_now(start + steps * STEP, 1)
    });
    join_all(waits).await.into_iter().collect()
}

/// A few spare polls are allowed, for wake-ups that earlier timers left behind.
pub async fn a_waiting_timer_does_not_poll<R: Runtime + Clone>(on: &Contract<R>) -> Checked {
    let (mut polls, mut sleep) = (0, pin!(on.sleep(10 * STEP)));
    poll_fn(|cx| {
        polls += 1;
        sleep.as_mut().poll(cx)
    })
    .await;
    if polls <= 6 { Ok(()) } else { Err(format!("one wait took {polls} polls")) }
}
