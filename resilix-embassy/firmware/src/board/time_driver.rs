//! A tickless embassy-time driver on TIMER0.
//!
//! It stands in for the 32,768 Hz real-time counter, which QEMU lacks. Its nearest rate is
//! 31,250 Hz, so the firmware's seconds are 5% longer than the emulator's.

use core::cell::RefCell;
use core::task::Waker;

use critical_section::Mutex;
use embassy_time_driver::{Driver, time_driver_impl};
use embassy_time_queue_utils::Queue;

const START: usize = 0x000;
const CAPTURE_1: usize = 0x044;
const COMPARED_0: usize = 0x140;
const INTENSET: usize = 0x304;
const BITMODE: usize = 0x508;
const PRESCALER: usize = 0x510;
const CC_0: usize = 0x540;
const CC_1: usize = 0x544;

fn register(offset: usize) -> *mut u32 {
    (0x4000_8000 + offset) as _
}

fn write(offset: usize, value: u32) {
    // SAFETY: the offsets are those of TIMER0's registers, which only this module uses.
    unsafe { register(offset).write_volatile(value) }
}

struct State {
    queue: Queue,
    latest: u64,
}

impl State {
    /// Widens the 32-bit count, which `arm` reads often enough to see every wrap.
    fn now(&mut self) -> u64 {
        write(CAPTURE_1, 1);
        // SAFETY: as in `write`.
        let count = unsafe { register(CC_1).read_volatile() };
        self.latest += u64::from(count.wrapping_sub(self.latest as u32));
        self.latest
    }

    /// Wakes the tasks that are due, and sets the alarm for the next.
    fn arm(&mut self) {
        loop {
            let now = self.now();
            let next = self.queue.next_expiration(now).min(now + (1 << 31));
            write(COMPARED_0, 0);
            write(CC_0, next as u32);
            if self.now() < next {
                break;
            }
        }
    }
}

struct Timer0(Mutex<RefCell<State>>);

time_driver_impl!(static DRIVER: Timer0 = Timer0(Mutex::new(RefCell::new(State { queue: Queue::new(), latest: 0 }))));

fn with<R>(work: impl FnOnce(&mut State) -> R) -> R {
    critical_section::with(|section| work(&mut DRIVER.0.borrow_ref_mut(section)))
}

impl Driver for Timer0 {
    fn now(&self) -> u64 {
        with(State::now)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        with(|state| {
            if state.queue.schedule_wake(at, waker) {
                state.arm();
            }
        });
    }
}

pub(super) fn start() {
    write(BITMODE, 3);
    write(PRESCALER, 9);
    write(INTENSET, 1 << 16);
    write(START, 1);
    on_interrupt();
}

pub(super) fn on_interrupt() {
    with(State::arm);
}
