//! QEMU's BBC micro:bit, a Cortex-M0. On a real board, its HAL crate does all of this.

pub mod sleep;
mod time_driver;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use cortex_m_semihosting::debug;
use embassy_executor::{InterruptExecutor, SendSpawner};

#[derive(Clone, Copy)]
enum Interrupt {
    Timer = 8,
    Executor = 20,
}

// SAFETY: they are the nRF51's numbers for TIMER0 and SWI0.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

/// For the executor, so that any other interrupt can come in the middle of a task.
const LOWEST_PRIORITY: u8 = 0xc0;

/// Tasks run in an interrupt so that the idle loop can use `wfi`, over which QEMU skips time.
static EXECUTOR: InterruptExecutor = InterruptExecutor::new();

/// Starts the clock and the executor, and sleeps whenever no task is ready.
pub fn run(spawn_tasks: impl FnOnce(SendSpawner)) -> ! {
    time_driver::start();
    // SAFETY: nothing else uses the NVIC, and no critical section relies on a mask or a priority.
    unsafe {
        cortex_m::Peripherals::steal().NVIC.set_priority(Interrupt::Executor, LOWEST_PRIORITY);
        NVIC::unmask(Interrupt::Timer);
    }
    spawn_tasks(EXECUTOR.start(Interrupt::Executor));
    loop {
        cortex_m::asm::wfi();
    }
}

#[cortex_m_rt::exception]
unsafe fn DefaultHandler(number: i16) {
    if number == Interrupt::Executor as i16 {
        // SAFETY: this is the interrupt that the executor was started on.
        unsafe { EXECUTOR.on_interrupt() };
    } else {
        time_driver::on_interrupt();
    }
}

/// The 64-bit id that the factory wrote into this chip.
pub fn device_id() -> u64 {
    const DEVICEID: *const [u32; 2] = 0x1000_0060 as _;
    // SAFETY: it is a pair of read-only registers.
    let [low, high] = unsafe { DEVICEID.read_volatile() };
    u64::from(high) << 32 | u64::from(low)
}

/// Prints a panic, and fails the run.
pub fn report_panic(info: &core::panic::PanicInfo<'_>) -> ! {
    cortex_m_semihosting::heprintln!("{}", info);
    exit(false)
}

/// Ends QEMU, with this as its exit status.
pub fn exit(passed: bool) -> ! {
    loop {
        debug::exit(if passed { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}
