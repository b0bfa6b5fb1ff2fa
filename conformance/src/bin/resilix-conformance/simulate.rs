//! The `simulate` command.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use resilix_conformance::scenarios::{Findings, Scenario, timeline_svg};

use crate::Failure;
use crate::progress::Progress;

/// Every call is kept for the percentiles, so the traffic has to be bounded.
const MOST_ANSWERS_A_SECOND: f64 = 100_000.0;

/// Runs the standard pipeline through four kinds of trouble, beside a client without it
#[derive(clap::Args)]
pub struct Arguments {
    /// The scenarios to run, in place of all four
    scenarios: Vec<Scenario>,
    /// The same seed gives the same output
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The upstream's workers; traffic is in proportion
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=2000))]
    workers: u16,
    /// The mean time that a worker takes over a call
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=1000))]
    mean_ms: u64,
    /// Also draw each scenario's timeline into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let &Arguments { seed, workers, mean_ms, .. } = arguments;
    let mean = Duration::from_millis(mean_ms);
    if f64::from(workers) / mean.as_secs_f64() > MOST_ANSWERS_A_SECOND {
        return Err(
            "the upstream would answer over 100,000 calls a second: lower --workers or raise --mean-ms"
                .into(),
        );
    }
    let scenarios = if arguments.scenarios.is_empty() { &Scenario::ALL[..] } else { &arguments.scenarios };

    let (began, mut progress) = (Instant::now(), Progress::start());
    let run = |(number, scenario): (usize, &Scenario)| {
        progress.report(format_args!("scenario {number} of {}: {}", scenarios.len(), scenario.name()));
        scenario.run(seed, workers.into(), mean)
    };
    let findings: Vec<_> = (1..).zip(scenarios).map(run).collect();
    let (calls, seconds) =
        (findings.iter().map(|found| found.calls).sum::<usize>(), began.elapsed().as_secs_f64());
    eprintln!("{calls} calls in {seconds:.2} s: {:.0} a second", calls as f64 / seconds);

    if let Some(path) = &arguments.svg {
        fs::write(path, timeline_svg(&findings)).map_err(|cause| format!("{}: {cause}", path.display()))?;
    }
    let mut out = io::stdout().lock();
    writeln!(out, "seed {seed}, {workers} workers at {mean:?}\n")?;
    write_table(&mut out, &findings)?;
    let digest = findings.iter().fold(0_u64, |digest, found| digest.rotate_left(7) ^ found.digest);
    Ok(writeln!(out, "\ndigest {digest:016x}")?)
}

fn write_table(out: &mut impl Write, findings: &[Findings]) -> io::Result<()> {
    let mut row = |[scenario, measure, ours, baseline, target]: [&str; 5]| {
        writeln!(out, "{scenario:<13}{measure:<31}{ours:>9}{baseline:>10}  {target}")
    };
    row(["scenario", "measure", "resilix", "baseline", "target"])?;
    let figure = |value: f64| if value.is_finite() { format!("{value:.2}") } else { "never".into() };
    for found in findings {
        for (scenario, measure) in [found.scenario.name(), ""].into_iter().zip(&found.measures) {
            let target = format!("{}{}", measure.target, if measure.met { "" } else { ": missed" });
            row([scenario, measure.name, &figure(measure.resilix), &figure(measure.baseline), &target])?;
        }
    }
    Ok(())
}
