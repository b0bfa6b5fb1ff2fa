//! Sending frames to the gateway, within the radio band's duty cycle.

use core::time::Duration;

use resilix_embassy::{Breaker, Error, Plan, Priority, Queue, RateLimit, Retry};
use resilix_firmware::board;

use crate::simulated::radio;

/// At 150 ms a frame, this is a duty cycle of 1%.
pub const FRAMES_A_MINUTE: u32 = 4;
pub const OPEN_FOR: Duration = Duration::from_secs(240);

resilix_embassy::pipeline! {
    pub static UPLINK = Plan::seeded_by(board::device_id)
        .timeout(Duration::from_secs(600))
        .attempt_timeout(Duration::from_secs(1))
        .retry(Retry::attempts(3))
        .breaker(Breaker::new().consecutive_failures(3).open_for(OPEN_FOR).successes_to_close(1))
        .rate_limit(RateLimit::per_minute(FRAMES_A_MINUTE).reserve_percent(25))
        .queue(Queue::new(4));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Telemetry(i16),
    Alarm,
    Tampered,
}

pub async fn send(frame: Frame) -> Result<(), Error<radio::NoAnswer>> {
    let priority = if matches!(frame, Frame::Telemetry(_)) { Priority::Bulk } else { Priority::Critical };
    UPLINK.call(|_| radio::send(frame)).priority(priority).await
}
