//! Runs one seeded scenario and prints a digest of its events. `run` builds it for the host and for
//! the Cortex-M0, and the two must print the same line.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod scenario;

#[cfg(not(target_os = "none"))]
fn main() {
    println!("{}", scenario::run());
}

#[cfg(target_os = "none")]
#[cortex_m_rt::entry]
fn main() -> ! {
    cortex_m_semihosting::hprintln!("{}", scenario::run());
    resilix_firmware::board::exit(true)
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    resilix_firmware::board::report_panic(info)
}
