//! One item of a long stream, under an idle limit. Ours has a total limit and holds permits too.

use std::hint::black_box;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::poll_fn;
use resilix_tokio::Pipeline;
use tokio_stream::{Stream, StreamExt};

use crate::contender::{Contender, Failed, share};
use crate::suite::Suite;

const IDLE: Duration = Duration::from_secs(10);

pub fn run(suite: &mut Suite) {
    for (case, pending) in [("stream-item", 0), ("stream-item-pending", 1)] {
        suite.case(case, || {
            let pipeline: &Pipeline = share(Pipeline::standard());
            vec![
                Contender::on_tokio("resilix", move |items| {
                    let call = pipeline.stream(move |_| async move { Ok(upstream(items, pending)) });
                    consume(call.idle_timeout(IDLE).into_stream(), items)
                }),
                Contender::on_tokio("tokio-stream", move |items| {
                    consume(upstream(items, pending).timeout(IDLE), items)
                }),
            ]
        });
    }
}

/// Is pending so many times before each item.
fn upstream(mut items: u64, pending: u8) -> impl Stream<Item = Result<u64, Failed>> {
    let mut left = pending;
    poll_fn(move |_| {
        if black_box(left) > 0 {
            left -= 1;
            return Poll::Pending;
        }
        let item = items.checked_sub(1);
        (items, left) = (item.unwrap_or(0), pending);
        Poll::Ready(black_box(item.map(Ok)))
    })
}

async fn consume<T, E>(stream: impl Stream<Item = Result<T, E>>, items: u64) {
    let (mut stream, mut received) = (pin!(stream), 0);
    while let Some(Ok(item)) = stream.next().await {
        black_box(item);
        received += 1;
    }
    assert_eq!(received, items);
}
