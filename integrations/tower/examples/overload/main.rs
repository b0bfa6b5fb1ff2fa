//! An axum server at three times its capacity, with and without the layer.
//!
//! `cargo run --release -p resilix-tower --example overload` takes about 35 seconds, and fails if a
//! target is missed. The load comes from a second process, which is this program again.

mod load;
mod server;

use std::error::Error;
use std::process::{Command, ExitCode, Stdio};

use load::{PHASES, Tally};

const LEAST_GOODPUT_PERCENT: f64 = 90.0;
const LEAST_CRITICAL_PERCENT: f64 = 99.0;
/// Under this share of its peak goodput, a server has collapsed.
const COLLAPSED_PERCENT: f64 = 50.0;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    if let Some(port) = std::env::args().nth(1) {
        let port = port.parse().map_err(|_| "this example takes no arguments")?;
        runtime.block_on(load::offer(port))?.iter().for_each(|tally| println!("{tally}"));
        return Ok(ExitCode::SUCCESS);
    }

    let bare = under_load(runtime.block_on(server::start(server::app()))?)?;
    let shedding = under_load(runtime.block_on(server::start(server::app().layer(server::shed()?)))?)?;

    let goodput = |run: &[Tally; 2], phase: usize| f64::from(run[phase].served) / PHASES[phase].seconds;
    let peak = goodput(&bare, 0).max(goodput(&shedding, 0));
    let kept = |run, phase| 100.0 * goodput(run, phase) / peak;
    println!("server      load  goodput/s  of peak  critical served  p99 of served");
    for (name, run) in [("bare", &bare), ("with layer", &shedding)] {
        for (phase, tally) in run.iter().enumerate() {
            let (load, rate, kept) = (PHASES[phase].load, goodput(run, phase), kept(run, phase));
            let (critical, p99) = (tally.critical_percent(), tally.p99_millis);
            println!("{name:10} {load:4}x {rate:10.0} {kept:7.1}% {critical:15.1}% {p99:11} ms");
        }
    }

    let targets = [
        ("the layer keeps 90% of peak goodput", kept(&shedding, 1) >= LEAST_GOODPUT_PERCENT),
        (
            "the layer serves 99% of critical requests",
            shedding[1].critical_percent() >= LEAST_CRITICAL_PERCENT,
        ),
        ("the bare server collapses", kept(&bare, 1) < COLLAPSED_PERCENT),
    ];
    for (target, met) in targets {
        println!("{}: {target}", if met { "met" } else { "MISSED" });
    }
    Ok(if targets.iter().all(|(_, met)| *met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Runs the load generator, whose every request has a time limit, against the server at `port`.
fn under_load(port: u16) -> Result<[Tally; 2], Box<dyn Error>> {
    let output =
        Command::new(std::env::current_exe()?).arg(port.to_string()).stderr(Stdio::inherit()).output()?;
    let tallies: Vec<_> = String::from_utf8(output.stdout)?.lines().filter_map(Tally::parse).collect();
    tallies.try_into().map_err(|_| format!("the load generator failed: {}", output.status).into())
}
