//! Keeps a subscription up to a peer that accepts and at once closes, recovers, and fails again.
//!
//! It fails unless the delays grow while the peer flaps, the first delay after a healthy connection
//! is the shortest again, and cancelling ends the loop.

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use resilix_tokio::{Backoff, ErrorKind, Jitter, Pipeline, Retry};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

const SHORTEST: Duration = Duration::from_millis(50);
const FLAPS: usize = 5;
/// How many messages the healthy connection carries, 10 ms apart.
const MESSAGES: u32 = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, shutdown) = (listener.local_addr()?, CancellationToken::new());
    let peer = tokio::spawn(run_peer(listener, shutdown.clone()));

    // Without jitter, so that the delays can be checked. A fleet of clients should keep it.
    let broker: Pipeline = Pipeline::builder()
        .retry(Retry::forever().backoff(Backoff::exponential(SHORTEST).jitter(Jitter::None)))
        .attempt_timeout(Duration::from_secs(2))
        .build()?;

    let mut received = Vec::new();
    let ended: Result<(), _> = broker
        .reconnect(
            &mut received,
            async |_, _| TcpStream::connect(address).await,
            async |received, mut socket| {
                loop {
                    received.push(socket.read_u32().await?);
                }
            },
        )
        .stable_after(Duration::from_millis(500))
        .cancel(shutdown.cancelled())
        .await;

    let delays = peer.await??;
    let (flapping, after_health) = (&delays[..FLAPS], delays[FLAPS]);
    println!("while the peer flapped, the delays were {flapping:.0?}");
    println!("after {} messages on a healthy connection, the delay was {after_health:.0?}", received.len());
    let grew = flapping.iter().zip(0..).all(|(&delay, doublings)| delay >= SHORTEST * (1 << doublings));
    let cancelled = ended.is_err_and(|error| error.kind() == ErrorKind::Cancelled);
    let met = grew && after_health < SHORTEST * 2 && cancelled && received.into_iter().eq(0..MESSAGES);
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives how long the client took to come back after each close.
async fn run_peer(listener: TcpListener, shutdown: CancellationToken) -> io::Result<Vec<Duration>> {
    let _shut_down_on_return = shutdown.drop_guard();
    let (mut socket, mut delays) = (listener.accept().await?.0, Vec::new());
    for connection in 0..=FLAPS {
        for message in 0..if connection == FLAPS { MESSAGES } else { 0 } {
            socket.write_u32(message).await?;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let closed = Instant::now();
        drop(socket);
        socket = listener.accept().await?.0;
        delays.push(closed.elapsed());
    }
    Ok(delays)
}
