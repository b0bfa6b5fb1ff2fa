//! The hardware that QEMU lacks.

pub mod bus;
pub mod radio;
