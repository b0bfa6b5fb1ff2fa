//! The limiter's arithmetic: 32-bit fixed point that cannot overflow or divide by zero.

/// A ratio of one.
pub(super) const ONE: u32 = 256;

/// One call in flight. Loads keep fractions, because the mean load on two workers matters.
pub(super) const CALL: u32 = 16;

/// The largest latency or load. Three of them add up without overflow.
pub(super) const MOST: u32 = 1 << 30;

/// `percent` as a ratio.
pub(super) const fn ratio(percent: u32) -> u32 {
    percent * ONE / 100
}

/// `total / count`, at most [`MOST`].
#[inline(never)]
pub(super) fn mean(total: u64, count: u32) -> u32 {
    (total / u64::from(count.max(1))).min(u64::from(MOST)) as u32
}

/// `value × up / down`, at most [`MOST`].
#[inline(never)]
pub(super) fn scale(value: u32, up: u32, down: u32) -> u32 {
    mean(u64::from(value) * u64::from(up), down)
}

/// `value × ratio`, at most [`MOST`].
#[inline(never)]
pub(super) fn times(value: u32, ratio: u32) -> u32 {
    ((u64::from(value) * u64::from(ratio)) / u64::from(ONE)).min(u64::from(MOST)) as u32
}

/// Moves `from` towards `to` by `part / whole` of the way, and by at least one.
#[inline(never)]
pub(super) fn approach(from: u32, to: u32, part: u32, whole: u32) -> u32 {
    let gap = from.abs_diff(to);
    let step = (scale(gap, part, whole) + 1).min(gap);
    if to > from { from + step } else { from - step }
}

/// The square root, rounded down. `u32::isqrt` would put a table in flash.
pub(super) fn root(value: u32) -> u32 {
    let (mut root, mut bit) = (0, 1 << 15);
    while bit > 0 {
        if (root | bit) * (root | bit) <= value {
            root |= bit;
        }
        bit >>= 1;
    }
    root
}
