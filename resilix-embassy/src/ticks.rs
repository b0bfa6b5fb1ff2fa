//! Between ticks and nanoseconds. embassy-time's own conversions overflow, and they link a 64-bit
//! division, which takes a kilobyte on a Cortex-M0.

use resilix_core::time::Instant;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// A clock of `HZ` ticks a second.
pub(crate) struct Ticks<const HZ: u64>;

impl<const HZ: u64> Ticks<HZ> {
    /// `GROUP` ticks take `GROUP_NANOS`, in lowest terms. At the usual rates `GROUP` is a power of
    /// two, so dividing by it is a shift.
    const GROUP: u64 = HZ / gcd(HZ, NANOS_PER_SECOND);
    const GROUP_NANOS: u64 = NANOS_PER_SECOND / gcd(HZ, NANOS_PER_SECOND);
    /// A tick takes at most 2 to this power nanoseconds.
    const TICK_BITS: u32 = NANOS_PER_SECOND.div_ceil(HZ).next_power_of_two().ilog2();

    /// When a tick begins, rounded down. It saturates after 584 years.
    pub(crate) fn instant(ticks: u64) -> Instant {
        let (groups, rest) = (ticks / Self::GROUP, ticks % Self::GROUP);
        if groups >= u64::MAX / Self::GROUP_NANOS {
            return Instant::NEVER;
        }
        Instant::from_nanos(groups * Self::GROUP_NANOS + rest * Self::GROUP_NANOS / Self::GROUP)
    }

    /// The first tick, from `ticks` on, at which `deadline` has passed.
    ///
    /// It closes in from below, by steps that cannot overshoot and that cover half of what is left
    /// or more. At 1 MHz a deadline a second away takes five.
    pub(crate) fn first_at(deadline: Instant, mut ticks: u64) -> u64 {
        while let left @ 1.. = deadline.as_nanos().saturating_sub(Self::instant(ticks).as_nanos())
            && ticks < u64::MAX
        {
            ticks = ticks.saturating_add((left >> Self::TICK_BITS).max(1));
        }
        ticks
    }
}

const fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use resilix_core::random::{Random, SeededRandom};

    use super::*;

    /// Numbers of every size, and their neighbours.
    fn samples() -> impl Iterator<Item = u64> {
        let mut random = SeededRandom::new(1);
        let spread =
            (0..6_400).map(move |n| (u64::from(random.draw()) << 32 | u64::from(random.draw())) >> (n % 64));
        spread.chain([u64::MAX]).flat_map(|n| [n.saturating_sub(1), n])
    }

    fn agrees_with_wide_arithmetic<const HZ: u64>() {
        let (hz, second) = (u128::from(HZ), u128::from(NANOS_PER_SECOND));
        // Saturation may begin up to a second early.
        let end = u128::from(u64::MAX) - 2 * second;
        for n in samples() {
            let nanos = u128::from(n) * second / hz;
            let instant = u128::from(Ticks::<HZ>::instant(n).as_nanos());
            assert!(
                instant == nanos || (nanos > end && instant == u128::from(u64::MAX)),
                "tick {n} at {HZ} Hz"
            );

            let due = u128::from(Ticks::<HZ>::first_at(Instant::from_nanos(n), 0));
            let exact = (u128::from(n) * hz).div_ceil(second).min(u64::MAX.into());
            if u128::from(n) < end {
                assert_eq!(due, exact, "{n} ns at {HZ} Hz");
            } else {
                assert!(due >= (end * hz / second).min(exact), "{n} ns at {HZ} Hz");
            }
        }
    }

    #[test]
    fn conversions_are_exact_and_saturate_at_every_tick_rate() {
        agrees_with_wide_arithmetic::<1>();
        agrees_with_wide_arithmetic::<100>();
        agrees_with_wide_arithmetic::<1_024>();
        agrees_with_wide_arithmetic::<32_768>();
        agrees_with_wide_arithmetic::<1_000_000>();
        agrees_with_wide_arithmetic::<48_000_000>();
        agrees_with_wide_arithmetic::<1_000_000_000>();
        agrees_with_wide_arithmetic::<5_242_880_000>();
    }

    #[test]
    fn a_deadline_that_has_passed_is_due_now() {
        assert_eq!(Ticks::<32_768>::first_at(Instant::from_nanos(NANOS_PER_SECOND), 40_000), 40_000);
    }
}
