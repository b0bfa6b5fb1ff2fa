//! Sends 200 streamed requests at once to a server with a request quota and a token quota.
//!
//! The estimates are wrong by up to 2x either way. It fails unless every answer arrives once, 95%
//! of the tighter quota is used, and under 1% of the requests draw a 429.

use std::io;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use futures_util::{Stream, TryStreamExt, stream};
use resilix_tokio::random::{Random, SeededRandom};
use resilix_tokio::{Outcome, Pipeline, Pushback, Queue, RateLimit, Retry, Verdict};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

type Failure = Box<dyn std::error::Error>;

const CALLS: u32 = 200;
const CHUNKS: u32 = 5;
const ESTIMATE: u32 = 1_000;
/// The server's quotas, each a second.
const REQUESTS: u32 = 30;
const TOKENS: u32 = 20_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (address, ledger) = (listener.local_addr()?, Arc::new(Mutex::new(Ledger::new())));
    tokio::spawn(serve(listener, ledger.clone()));

    // The server's own rates. The smaller burst leaves room for what the estimates in flight miss.
    let api: Pipeline = Pipeline::builder()
        .quota("requests", RateLimit::per_second(REQUESTS).burst(REQUESTS - 1))
        .quota("tokens", RateLimit::per_second(TOKENS).burst(TOKENS * 2 / 3))
        .queue(Queue::new(CALLS))
        .pushback(Pushback::new())
        .retry(Retry::attempts(5))
        .attempt_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(60))
        .build()?;

    let answers = try_join_all((0..CALLS).map(async |prompt| {
        let lines = api
            .stream(|_| ask(address, prompt))
            .cost_of("tokens", ESTIMATE)
            .classify(|line| match line {
                Ok(Some(Line::Busy(wait))) => Outcome::new(Verdict::Overload).retry_after(*wait),
                Ok(_) => Verdict::Success.into(),
                Err(_) => Verdict::Transient.into(),
            })
            .true_cost_of("tokens", |line| match line {
                Ok(Some(Line::Usage(tokens))) => Some(*tokens),
                Ok(Some(Line::Busy(_))) => Some(0),
                _ => None,
            })
            .into_stream();
        let (mut lines, mut chunks) = (pin!(lines), Vec::new());
        while let Some(line) = lines.try_next().await? {
            if let Line::Chunk(number) = line {
                chunks.push(number);
            }
        }
        Ok::<_, Failure>(chunks)
    }))
    .await?;

    let whole = answers.iter().filter(|chunks| chunks.iter().copied().eq(0..CHUNKS)).count() as u32;
    let ledger = ledger.lock().expect("the server does not panic");
    let (served, refused, used) = (ledger.requests.spent, ledger.refused, ledger.tokens.percent_used());
    println!("{whole} of {CALLS} answers arrived whole, from {served} streams");
    println!("{used:.1}% of the token quota was used, and {refused} requests drew a 429");
    let met = whole == CALLS && served == f64::from(CALLS) && used >= 95.0 && refused * 100 < CALLS;
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

enum Line {
    Chunk(u32),
    Usage(u32),
    Busy(Duration),
}

async fn ask(address: std::net::SocketAddr, prompt: u32) -> io::Result<impl Stream<Item = io::Result<Line>>> {
    let mut socket = TcpStream::connect(address).await?;
    socket.write_u32(prompt).await?;
    Ok(stream::try_unfold(BufReader::new(socket).lines(), async |mut lines| {
        let Some(text) = lines.next_line().await? else { return Ok(None) };
        let line = match text.split_once(' ').map(|(kind, number)| (kind, number.parse::<u32>())) {
            Some(("chunk", Ok(number))) => Line::Chunk(number),
            Some(("usage", Ok(tokens))) => Line::Usage(tokens),
            Some(("429", Ok(millis))) => Line::Busy(Duration::from_millis(millis.into())),
            _ => return Err(io::Error::other(format!("unexpected line {text:?}"))),
        };
        Ok(Some((line, lines)))
    }))
}

async fn serve(listener: TcpListener, ledger: Arc<Mutex<Ledger>>) -> io::Result<()> {
    loop {
        tokio::spawn(answer(listener.accept().await?.0, ledger.clone()));
    }
}

async fn answer(mut socket: TcpStream, ledger: Arc<Mutex<Ledger>>) -> io::Result<()> {
    let luck = f64::from(SeededRandom::new(socket.read_u32().await?.into()).draw()) / f64::from(u32::MAX);
    let tokens = (f64::from(ESTIMATE) * 2f64.powf(2.0 * luck - 1.0)).round();
    let charged = ledger.lock().expect("the server does not panic").charge(tokens);
    if let Err(seconds) = charged {
        return socket.write_all(format!("429 {}\n", (seconds * 1e3).ceil()).as_bytes()).await;
    }
    for number in 0..CHUNKS {
        tokio::time::sleep(Duration::from_millis(20)).await;
        socket.write_all(format!("chunk {number}\n").as_bytes()).await?;
    }
    socket.write_all(format!("usage {tokens}\n").as_bytes()).await
}

/// The server's accounts. It charges a request its true cost on arrival.
struct Ledger {
    requests: Bucket,
    tokens: Bucket,
    refused: u32,
}

impl Ledger {
    fn new() -> Self {
        Self { requests: Bucket::new(REQUESTS), tokens: Bucket::new(TOKENS), refused: 0 }
    }

    /// Fails with the seconds to wait.
    fn charge(&mut self, tokens: f64) -> Result<(), f64> {
        let wait = self.requests.seconds_until(1.0).max(self.tokens.seconds_until(tokens));
        if wait > 0.0 {
            self.refused += 1;
            return Err(wait);
        }
        for (bucket, cost) in [(&mut self.requests, 1.0), (&mut self.tokens, tokens)] {
            (bucket.level, bucket.spent) = (bucket.level - cost, bucket.spent + cost);
        }
        Ok(())
    }
}

/// It holds a second's allowance, and starts full.
struct Bucket {
    rate: f64,
    level: f64,
    spent: f64,
    opened: Instant,
    filled: Instant,
}

impl Bucket {
    fn new(rate: u32) -> Self {
        let (rate, now) = (rate.into(), Instant::now());
        Self { rate, level: rate, spent: 0.0, opened: now, filled: now }
    }

    fn seconds_until(&mut self, cost: f64) -> f64 {
        let since = std::mem::replace(&mut self.filled, Instant::now());
        self.level = (self.level + (self.filled - since).as_secs_f64() * self.rate).min(self.rate);
        (cost - self.level) / self.rate
    }

    /// Of all that it offered up to the last request, its first fill included.
    fn percent_used(&self) -> f64 {
        100.0 * self.spent / (self.rate * (1.0 + (self.filled - self.opened).as_secs_f64()))
    }
}
