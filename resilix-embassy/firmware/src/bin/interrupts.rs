//! Checks that an interrupt can take and settle permits at any point in a task's call.
//!
//! Three tasks and a fast interrupt compete for one slot. The calls have no time limit, so only a
//! release can wake them, and a lost wake-up stops them for good.

#![no_std]
#![no_main]

use core::cell::Cell;

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_semihosting::hprintln;
use critical_section::Mutex;
use embassy_time::Timer;
use portable_atomic::{AtomicBool, AtomicU32, Ordering};
use resilix_embassy::{Breaker, Bulkhead, Permit, Plan, Queue, RateLimit, Retry, Throttler, Verdict};
use resilix_firmware::board;

const TASKS: u32 = 3;
const CALLS_EACH: u32 = 2_000;
/// A prime, so that the interrupt lands somewhere new in each call.
const INTERRUPT_EVERY_CYCLES: u32 = 4_999;
const MOST_INTERRUPTS: u32 = 200_000;

resilix_embassy::pipeline! {
    static BUS = Plan::seeded_by(board::device_id)
        .retry(Retry::attempts(2))
        .breaker(Breaker::new())
        .throttler(Throttler::new())
        .bulkhead(Bulkhead::new(1))
        .rate_limit(RateLimit::per_second(1_000_000).burst(1_000))
        .queue(Queue::new(TASKS));
}

static IN_USE: AtomicBool = AtomicBool::new(false);
static HELD: Mutex<Cell<Option<Permit<BUS>>>> = Mutex::new(Cell::new(None));
static INTERRUPTS: AtomicU32 = AtomicU32::new(0);
static PERMITS_IN_INTERRUPTS: AtomicU32 = AtomicU32::new(0);
static TASKS_DONE: AtomicU32 = AtomicU32::new(0);

fn take_the_bus() {
    assert!(!IN_USE.swap(true, Ordering::SeqCst), "two permits are out at once");
}

/// Holds the bus from one interrupt to the next.
#[cortex_m_rt::exception]
fn SysTick() {
    assert!(INTERRUPTS.fetch_add(1, Ordering::Relaxed) < MOST_INTERRUPTS, "the tasks are stuck");
    if let Some(permit) = critical_section::with(|section| HELD.borrow(section).take()) {
        IN_USE.store(false, Ordering::SeqCst);
        permit.settle(Verdict::Success);
    } else if let Ok(permit) = BUS.permit().now() {
        take_the_bus();
        PERMITS_IN_INTERRUPTS.fetch_add(1, Ordering::Relaxed);
        critical_section::with(|section| HELD.borrow(section).set(Some(permit)));
    }
}

#[embassy_executor::task(pool_size = TASKS as usize)]
async fn caller(pace: u32) {
    let transfer = async || {
        take_the_bus();
        Timer::after_ticks(2).await;
        IN_USE.store(false, Ordering::SeqCst);
        Ok::<(), ()>(())
    };
    for call in 0..CALLS_EACH {
        BUS.call(|_| transfer()).await.unwrap();
        Timer::after_ticks((call * pace % 97).into()).await;
    }
    if TASKS_DONE.fetch_add(1, Ordering::Relaxed) + 1 == TASKS {
        let permits = PERMITS_IN_INTERRUPTS.load(Ordering::Relaxed);
        hprintln!(
            "{} calls in tasks shared one slot with {} permits in interrupts",
            TASKS * CALLS_EACH,
            permits
        );
        board::exit(permits > 100);
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut ticker = cortex_m::Peripherals::take().unwrap().SYST;
    board::run(|spawner| {
        ticker.set_clock_source(SystClkSource::Core);
        ticker.set_reload(INTERRUPT_EVERY_CYCLES - 1);
        ticker.enable_interrupt();
        ticker.enable_counter();
        (1..=TASKS).for_each(|pace| spawner.spawn(caller(pace * 7).unwrap()));
    })
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    board::report_panic(info)
}
