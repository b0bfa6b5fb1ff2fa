//! A radio that records what it transmits, and a gateway that is up after each start.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering};

use critical_section::Mutex;
use embassy_time::{Instant, Timer};

use crate::uplink::Frame;

pub type Log = heapless::Vec<(Instant, Frame), 24>;

static LOG: Mutex<RefCell<Log>> = Mutex::new(RefCell::new(Log::new()));
static GATEWAY_IS_DOWN: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub struct NoAnswer;

/// Hands a frame to the radio, without waiting.
pub fn start(frame: Frame) -> Result<(), NoAnswer> {
    let now = Instant::now();
    critical_section::with(|section| LOG.borrow_ref_mut(section).push((now, frame))).unwrap();
    if GATEWAY_IS_DOWN.load(Ordering::Relaxed) { Err(NoAnswer) } else { Ok(()) }
}

pub async fn send(frame: Frame) -> Result<(), NoAnswer> {
    let answer = start(frame);
    Timer::after_millis(150).await;
    answer
}

pub fn log() -> Log {
    critical_section::with(|section| LOG.borrow_ref(section).clone())
}

pub fn lose_the_gateway() {
    GATEWAY_IS_DOWN.store(true, Ordering::Relaxed);
}
