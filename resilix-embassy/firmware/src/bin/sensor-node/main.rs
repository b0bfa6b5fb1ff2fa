//! A sensor node: it reads a flaky bus, uploads under a duty-cycle limit with alarms ahead of
//! telemetry, and carries its open breaker across a deep sleep.
//!
//! `sensor` and `uplink` are what a real node would have. `simulated` stands in for its hardware,
//! and this file takes it through a day and checks what happens.

#![no_std]
#![no_main]

mod sensor;
mod simulated;
mod uplink;

use core::time::Duration;

use cortex_m_semihosting::hprintln;
use embassy_executor::SendSpawner;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_time::{Instant, Timer};
use resilix_embassy::policy::BreakerState;
use resilix_embassy::{ErrorKind, Verdict};
use resilix_firmware::board::{self, sleep};
use simulated::{bus::Bus, radio};
use uplink::{FRAMES_A_MINUTE, Frame, OPEN_FOR, UPLINK};

const ASLEEP_FOR: Duration = Duration::from_secs(100);
const READINGS: usize = 12;

static OUTBOX: Channel<CriticalSectionRawMutex, Frame, READINGS> = Channel::new();

#[cortex_m_rt::entry]
fn main() -> ! {
    board::run(|spawner| spawner.spawn(node(spawner).unwrap()))
}

#[embassy_executor::task]
async fn node(spawner: SendSpawner) {
    // After a loss of power the checksum fails, and the pipeline starts afresh.
    if UPLINK.restore(&sleep::retained(), ASLEEP_FOR).is_ok() {
        stay_quiet_until_the_breaker_probes().await;
        board::exit(true);
    }
    read_the_flaky_bus().await;
    upload_with_alarms_first(spawner).await;
    lose_the_gateway().await;

    let mut memory = [0; _];
    let saved = UPLINK.snapshot(&mut memory).unwrap().len();
    hprintln!("sleep: for {:?}, keeping a snapshot of {} bytes", ASLEEP_FOR, saved);
    sleep::deep_sleep(memory);
}

async fn read_the_flaky_bus() {
    let mut bus = Bus::default();
    for _ in 0..READINGS {
        let reading = sensor::read(&mut bus).await.unwrap();
        assert_eq!(reading, simulated::bus::TEMPERATURE);
        OUTBOX.send(Frame::Telemetry(reading)).await;
    }
    assert!(bus.nacks > 0 && bus.hangs > 0);
    assert_eq!(bus.resets, bus.hangs);
    hprintln!("bus: {} readings, through {} NACKs and {} hangs", READINGS, bus.nacks, bus.hangs);
}

/// Three of these share the pipeline, so telemetry is always waiting in its queue.
#[embassy_executor::task(pool_size = 3)]
async fn uploader() {
    loop {
        uplink::send(OUTBOX.receive().await).await.unwrap();
    }
}

async fn upload_with_alarms_first(spawner: SendSpawner) {
    for _ in 0..3 {
        spawner.spawn(uploader().unwrap());
    }
    Timer::after_secs(10).await;

    // Telemetry has left a frame of each minute spare. The first tampering gets it, in the interrupt.
    let telemetry_sent = radio::log().len();
    for _ in 0..2 {
        cortex_m::peripheral::SCB::set_pendsv();
        Timer::after_secs(1).await;
    }
    // Now an alarm has to wait, but it passes the telemetry that was waiting before it.
    uplink::send(Frame::Alarm).await.unwrap();
    let next = radio::log().into_iter().skip(telemetry_sent).map(|(_, frame)| frame);
    assert!(next.take(2).eq([Frame::Tampered, Frame::Alarm]));

    while radio::log().len() < READINGS + 2 {
        Timer::after_secs(60).await;
    }
    let log = radio::log();
    let closest = log.windows(FRAMES_A_MINUTE as usize + 1).map(|run| run[run.len() - 1].0 - run[0].0).min();
    assert!(closest.unwrap().as_secs() >= 60);
    hprintln!("uplink: {} frames, at most {} in any minute, alarms first", log.len(), FRAMES_A_MINUTE);
}

/// The tamper switch. It cannot wait, so it takes a permit now or not at all.
#[cortex_m_rt::exception]
fn PendSV() {
    if let Ok(permit) = UPLINK.permit().now() {
        let sent = radio::start(Frame::Tampered);
        permit.settle(if sent.is_ok() { Verdict::Success } else { Verdict::Transient });
    }
}

async fn lose_the_gateway() {
    radio::lose_the_gateway();
    Timer::after_secs(60).await;
    let error = uplink::send(Frame::Alarm).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::Exhausted, 3));
    assert_eq!(UPLINK.breaker_state(), Some(BreakerState::Open));
    hprintln!("uplink: the gateway is down, and the breaker is open for {:?}", OPEN_FOR);
}

async fn stay_quiet_until_the_breaker_probes() {
    let error = uplink::send(Frame::Alarm).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CircuitOpen);
    assert!(radio::log().is_empty());
    let wait = error.retry_after().unwrap();
    assert!(wait.abs_diff(OPEN_FOR - ASLEEP_FOR) < Duration::from_secs(1));
    hprintln!("wake: the breaker is still open, for {:.0?} more", wait);

    Timer::after(embassy_time::Duration::try_from(wait).unwrap() + embassy_time::Duration::from_secs(1))
        .await;
    uplink::send(Frame::Alarm).await.unwrap();
    assert_eq!(UPLINK.breaker_state(), Some(BreakerState::Closed));
    hprintln!("uplink: a probe at {} s closed the breaker", Instant::now().as_secs());
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    board::report_panic(info)
}
