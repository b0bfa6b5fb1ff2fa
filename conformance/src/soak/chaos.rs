//! What operators, upstreams and clocks do while calls are in flight.

use std::time::Duration;

use resilix_core::pipeline::Forced;
use resilix_core::policy::PolicyMetrics;

use super::{Episode, between, pick, settings};
use crate::sim;

const DISTURBANCES: u32 = 24;

/// Disturbs the episode for about `length`, and then heals everything so that every call can end.
pub(super) async fn disturb(episode: &Episode, length: Duration) {
    let Episode { pipeline, audit, .. } = episode;
    for _ in 0..DISTURBANCES {
        sim::sleep(length.mul_f64(2.0 * sim::random()) / DISTURBANCES).await;
        check_the_queue_moves(episode).await;
        match pick(16) {
            0..5 => episode.trouble.set(Some(between(0.01, 2.0))),
            5..8 => {
                let (settings, limits) = settings::draw(episode.unit);
                pipeline.reconfigure(settings).expect(settings::VALID);
                audit.restart(limits);
            }
            8 => {
                sim::set_clock(sim::now() + episode.time(0.1, 100.0));
                audit.note_jump();
            }
            9 => {
                sim::set_clock(sim::now().saturating_sub(episode.time(0.1, 10.0)));
                audit.restart(audit.limits());
            }
            10 => {
                pipeline.reset();
                audit.restart(audit.limits());
            }
            11 => {
                // It is an error only if there is no breaker.
                let _ = pipeline.force_breaker(Some([Forced::Open, Forced::Closed][pick(2) as usize]));
                sim::sleep(episode.time(0.1, 3.0)).await;
                let _ = pipeline.force_breaker(None);
            }
            12 => {
                pipeline.drain(episode.time(0.1, 3.0)).await;
                pipeline.resume();
            }
            _ => {}
        }
    }
    episode.trouble.set(None);
}

/// A lost wake-up would otherwise be hidden by the next call or time limit.
async fn check_the_queue_moves(episode: &Episode) {
    let limits = episode.audit.limits();
    if limits.adaptive || limits.rate.or(limits.quota).is_some() {
        return;
    }
    let is_stuck = || {
        let (mut waiting, mut room) = (false, true);
        episode.pipeline.metrics(|metrics| match metrics {
            PolicyMetrics::Queue { waiting: 1.., .. } => waiting = true,
            // Half of it is enough for any priority.
            PolicyMetrics::Bulkhead { in_flight, limit } => room = 2 * in_flight < limit,
            _ => {}
        });
        waiting && room
    };
    if is_stuck() {
        // Other tasks may have been woken at this same instant.
        sim::sleep(Duration::from_nanos(1)).await;
        assert!(!is_stuck(), "calls wait in the queue while there is room: {limits:?}");
    }
}
