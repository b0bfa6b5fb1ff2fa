//! Streams and connections on a static pipeline.

use std::time::Duration;

use embassy_time::{Instant, Timer};
use futures_util::{StreamExt, stream};
use resilix_embassy::{Backoff, ErrorKind, Jitter, Plan, Retry};

use crate::driver::run;

#[test]
fn a_sensor_that_goes_silent_ends_its_stream() {
    resilix_embassy::pipeline! {
        static SENSOR = Plan::seeded_by(|| 1);
    }
    let samples = async |_| {
        Ok(stream::iter([1, 2, 60]).then(async |wait| {
            Timer::after_secs(wait).await;
            Ok::<_, ()>(wait)
        }))
    };
    let samples = SENSOR.stream(samples).idle_timeout(Duration::from_secs(5)).into_stream();
    let seen: Vec<_> = run(samples.map(|sample| sample.map_err(|error| error.kind())).collect());
    assert_eq!((seen, Instant::now().as_secs()), (vec![Ok(1), Ok(2), Err(ErrorKind::IdleTimeout)], 8));
}

#[test]
fn a_modem_redials_with_growing_delays_until_a_link_lasts() {
    resilix_embassy::pipeline! {
        static MODEM = Plan::seeded_by(|| 1)
            .retry(Retry::attempts(2).backoff(Backoff::exponential(Duration::from_secs(1)).jitter(Jitter::None)));
    }
    let mut dialled_at = Vec::new();
    let link = MODEM.reconnect(
        &mut dialled_at,
        async |dialled_at, _| {
            dialled_at.push(Instant::now().as_secs());
            Ok(dialled_at.len())
        },
        async |_, link| {
            Timer::after_secs(if link == 4 { 3_600 } else { 0 }).await;
            if link < 5 { Err("no carrier") } else { Ok(()) }
        },
    );
    assert_eq!(run(link.into_future()), Ok(()));
    assert_eq!(dialled_at, [0, 1, 3, 7, 3_608]);
}
