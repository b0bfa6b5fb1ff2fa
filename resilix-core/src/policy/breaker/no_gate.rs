//! On bare metal the lock costs no more than an atomic, so every call takes it and flash is saved.

use super::circuit::Circuit;
use crate::time::Instant;

#[derive(Debug)]
pub(super) struct Gate;

impl Gate {
    pub(super) const COUNTS_UNDATED: bool = false;

    pub(super) const fn new() -> Self {
        Self
    }

    #[inline(always)]
    pub(super) fn pass(&self) -> Option<u16> {
        None
    }

    #[inline(always)]
    pub(super) fn count_success(&self, _: u16, _: Option<Instant>, _: u32) -> bool {
        false
    }

    #[inline(always)]
    pub(super) fn drain(&self, _: &mut Circuit, _: u32) {}

    #[inline(always)]
    pub(super) fn peek(&self, _: &mut Circuit, _: u32) {}

    #[inline(always)]
    pub(super) fn publish(&self, _: &Circuit, _: bool) {}
}
