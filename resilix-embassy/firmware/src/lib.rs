//! What the programs in `bin/` need of the board. On a host it is empty.

#![no_std]

#[cfg(target_os = "none")]
pub mod board;
