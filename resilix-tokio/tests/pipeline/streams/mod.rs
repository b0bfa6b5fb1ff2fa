//! Calls that are more than one request and one reply.

mod items;
mod limits;
mod permits;
mod pushback;
mod quotas;
mod ramp;
mod reconnecting;
mod recovery;

use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use resilix_tokio::{Error, ErrorKind, EventKind, Verdict};
use tokio::time::sleep;

use crate::support::{Down, Log, ms};

/// Gives each result after its delay in milliseconds. It is not `Unpin`.
fn paced<const N: usize>(script: [(u64, Result<u32, Down>); N]) -> impl Stream<Item = Result<u32, Down>> {
    stream::iter(script).then(async |(delay, result)| {
        if delay > 0 {
            sleep(ms(delay)).await;
        }
        result
    })
}

async fn open<S>(stream: S) -> Result<S, Down> {
    Ok(stream)
}

async fn drain<T, E>(items: impl Stream<Item = Result<T, Error<E>>>) -> Vec<Result<T, ErrorKind>> {
    pin!(items).map(|item| item.map_err(|error| error.kind())).collect().await
}

fn settled(log: &Log) -> Vec<(Verdict, Duration)> {
    let settlement = |kind| match kind {
        EventKind::Settled { verdict, latency } => Some((verdict, latency)),
        _ => None,
    };
    log.kinds().into_iter().filter_map(settlement).collect()
}
