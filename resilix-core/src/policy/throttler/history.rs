//! What the throttler has seen, and the share of calls that it should therefore refuse.

use super::Throttler;
use super::mix::{Mix, Rank};
use crate::time::{Instant, Span};

const BUCKETS: usize = 8;

/// A run of accepts shows a recovery at this count and time, or at any count and twice the time.
/// Count alone would not do, since a quota by the second accepts a long run every second.
const RUN_ACCEPTS: u32 = 10;
const RUN_TIME: Span = Span::secs(10);
/// A gap between calls adds at most this to a run, since idleness shows nothing.
const RUN_GAP: Span = Span::secs(5);
/// This many failures in a row, with no accept for a whole bucket, are an outage and not overload.
const OUTAGE_FAILURES: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub(super) struct Tally {
    pub(super) requests: u32,
    pub(super) accepts: u32,
}

impl Tally {
    const EMPTY: Self = Self { requests: 0, accepts: 0 };
}

/// What became of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Shed,
    Failed,
    Accepted,
    AcceptedProbe,
}

/// Everything but clock readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
struct Counts {
    /// The newest first.
    buckets: [Tally; BUCKETS],
    mix: Mix,
    run_accepts: u32,
    run_nanos: u64,
    failures_in_a_row: u8,
    /// Whether the formula gave more than zero at the latest request.
    shedding: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct History {
    counts: Counts,
    /// Zero while the buckets are empty.
    bucket_ends: Instant,
    /// [`RUN_GAP`] after the latest request.
    gap_ends: Instant,
    /// Until then accepts go uncounted, and the run that cleared the throttler stands for them.
    pub(super) quiet_until: Instant,
}

/// What a [`ThrottlerPolicy`](super::ThrottlerPolicy) remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "snapshot",
    derive(serde::Serialize, serde::Deserialize, postcard::experimental::max_size::MaxSize)
)]
pub struct ThrottlerSnapshot {
    counts: Counts,
    bucket_nanos_left: u64,
    gap_nanos_left: u64,
    quiet_nanos_left: u64,
}

fn bucket_time(settings: &Throttler) -> Span {
    Span(settings.window.0.div_ceil(BUCKETS as u64))
}

fn quiet_time(settings: &Throttler) -> Span {
    Span(settings.window.0 / 2)
}

impl History {
    pub(super) const EMPTY: Self = Self {
        counts: Counts {
            buckets: [Tally::EMPTY; BUCKETS],
            mix: Mix::EMPTY,
            run_accepts: 0,
            run_nanos: 0,
            failures_in_a_row: 0,
            shedding: false,
        },
        bucket_ends: Instant::ZERO,
        gap_ends: Instant::ZERO,
        quiet_until: Instant::ZERO,
    };

    /// Forgets what is too old.
    pub(super) fn age(&mut self, now: Instant, settings: &Throttler) {
        while now >= self.bucket_ends && self.bucket_ends != Instant::ZERO {
            let mut newer = Tally::EMPTY;
            for bucket in &mut self.counts.buckets {
                newer = core::mem::replace(bucket, newer);
            }
            self.counts.mix.halve();
            self.bucket_ends = self.bucket_ends.plus(bucket_time(settings));
            if self.total().requests == 0 {
                *self = Self::EMPTY;
            }
        }
    }

    pub(super) fn count(&mut self, fate: Fate, rank: Rank, now: Instant, settings: &Throttler) {
        self.age(now, settings);
        let accepted = matches!(fate, Fate::Accepted | Fate::AcceptedProbe);
        let counts = &mut self.counts;
        if self.bucket_ends == Instant::ZERO {
            self.bucket_ends = now.plus(bucket_time(settings));
        } else {
            let gap = RUN_GAP.0.saturating_sub(self.gap_ends.since(now).0);
            counts.run_nanos = counts.run_nanos.saturating_add(gap);
        }
        self.gap_ends = self.gap_ends.max(now.plus(RUN_GAP));

        let [newest, previous, ..] = &mut counts.buckets;
        // A breaker would be open by now, unless the failures were overloads or were mostly shed.
        let ends_outage = accepted
            && counts.failures_in_a_row >= OUTAGE_FAILURES
            && previous.requests > 0
            && previous.accepts | newest.accepts == 0;
        counts.failures_in_a_row =
            if accepted { 0 } else { counts.failures_in_a_row.saturating_add((fate == Fate::Failed).into()) };
        newest.requests = newest.requests.saturating_add(1);
        newest.accepts = newest.accepts.saturating_add(accepted.into());
        counts.mix.count(rank);
        counts.run_accepts = counts.run_accepts.saturating_add(accepted.into());
        if fate == Fate::Failed {
            (counts.run_accepts, counts.run_nanos, self.quiet_until) = (0, 0, Instant::ZERO);
        }

        let recovered = counts.run_accepts >= RUN_ACCEPTS && counts.run_nanos >= RUN_TIME.0
            || counts.run_accepts > 0 && counts.run_nanos >= 2 * RUN_TIME.0;
        if recovered || ends_outage || fate == Fate::AcceptedProbe {
            let mut buckets = [Tally::EMPTY; BUCKETS];
            buckets[0] = Tally { requests: counts.run_accepts, accepts: counts.run_accepts };
            counts.buckets = buckets;
            self.bucket_ends = now.plus(bucket_time(settings));
            // A short run is too little credit to stand for the calls to come.
            if recovered && counts.run_accepts >= RUN_ACCEPTS {
                self.quiet_until = now.plus(quiet_time(settings));
            }
            (counts.run_accepts, counts.run_nanos) = (0, 0);
        }
        self.counts.shedding = self.surplus(settings) > 0;
    }

    pub(super) fn total(&self) -> Tally {
        self.counts.buckets.iter().fold(Tally::EMPTY, |total, bucket| Tally {
            requests: total.requests.saturating_add(bucket.requests),
            accepts: total.accepts.saturating_add(bucket.accepts),
        })
    }

    /// `requests − K·accepts`, in hundredths of a request.
    fn surplus(&self, settings: &Throttler) -> u64 {
        let Tally { requests, accepts } = self.total();
        if requests < settings.minimum_calls {
            return 0;
        }
        (u64::from(requests) * 100)
            .saturating_sub(u64::from(accepts) * u64::from(settings.multiplier_percent))
    }

    pub(super) fn is_shedding(&self) -> bool {
        self.counts.shedding
    }

    /// The share of calls to refuse, in 65,536ths.
    pub(super) fn share(&self, settings: &Throttler) -> u32 {
        if !self.counts.shedding {
            return 0;
        }
        let share = (self.surplus(settings) << 16) / ((u64::from(self.total().requests) + 1) * 100);
        (share as u32).min((u32::from(settings.max_refusal_percent) << 16) / 100)
    }

    pub(super) fn sheds(&self, rank: Rank, draw: u32, settings: &Throttler) -> bool {
        self.counts.mix.sheds(rank, self.share(settings), draw)
    }

    pub(super) fn snapshot(&self, now: Instant) -> ThrottlerSnapshot {
        ThrottlerSnapshot {
            counts: self.counts,
            bucket_nanos_left: self.bucket_ends.since(now).0,
            gap_nanos_left: self.gap_ends.since(now).0,
            quiet_nanos_left: self.quiet_until.since(now).0,
        }
    }

    pub(super) fn restored(
        snapshot: &ThrottlerSnapshot,
        away: Span,
        now: Instant,
        settings: &Throttler,
    ) -> Self {
        // The time away passes on a clock that read zero at the snapshot.
        let left = |nanos: u64, most: Span| Instant::from_nanos(nanos.min(most.0));
        let mut history = Self {
            counts: snapshot.counts,
            bucket_ends: left(snapshot.bucket_nanos_left, bucket_time(settings)),
            gap_ends: left(snapshot.gap_nanos_left, RUN_GAP),
            quiet_until: left(snapshot.quiet_nanos_left, quiet_time(settings)),
        };
        let back = Instant::ZERO.plus(away);
        history.age(back, settings);
        if history.bucket_ends == Instant::ZERO {
            return Self::EMPTY;
        }
        for time in [&mut history.bucket_ends, &mut history.gap_ends, &mut history.quiet_until] {
            *time = if *time > back { now.plus(time.since(back)) } else { Instant::ZERO };
        }
        history
    }
}
