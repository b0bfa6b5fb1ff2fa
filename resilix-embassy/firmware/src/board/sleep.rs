//! A simulated deep sleep. It is a real reset: every `static` and the clock start afresh, and only
//! one small block of RAM keeps its contents.

use cortex_m::peripheral::SCB;

/// The memory that outlasts a deep sleep. After a loss of power it holds anything.
pub type Retained = [u8; 512];

unsafe extern "C" {
    /// Placed by `memory.x`, where start-up code does not clear it.
    static mut RETAINED: Retained;
}

/// What the last [`deep_sleep`] kept.
pub fn retained() -> Retained {
    // SAFETY: it is RAM, any bytes are valid, and the only write is followed at once by a reset.
    unsafe { (&raw const RETAINED).read() }
}

/// Keeps `memory`, and starts the firmware again.
pub fn deep_sleep(memory: Retained) -> ! {
    cortex_m::interrupt::disable();
    // SAFETY: it is RAM that nothing else is placed in, and no other code runs before the reset.
    unsafe { (&raw mut RETAINED).write(memory) };
    SCB::sys_reset()
}
