//! The `incidents` command.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use resilix_conformance::incidents::{Changes, Incident, Limiter, Score, Summary, parse, timeline_svg};

use crate::Failure;
use crate::progress::Progress;

const LIMITERS: [Limiter; 3] = [Limiter::Resilix, Limiter::Oracle, Limiter::None];
const LARGEST_FILE: u64 = 1 << 20;
const MOST_DRAWN: usize = 50;

/// Scores the adaptive limiter on overload incidents, beside an oracle and no limiter
#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV file with the columns incident,seconds,rate,workers,mean_ms,sigma,deadline_ms,scored
    #[arg(required_unless_present = "random")]
    file: Option<PathBuf>,
    /// Draw N incidents at random, in place of a file
    #[arg(long, value_name = "N", conflicts_with = "file", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    random: Option<u32>,
    /// The seed of the first random incident; the others count up from it
    #[arg(long, default_value_t = 0, conflicts_with = "file")]
    seed: u64,
    /// Let workers, service time and traffic change together in a random incident
    #[arg(long, conflicts_with = "file")]
    compound: bool,
    /// Print incident,limiter,goodput_pct,p99_ms in place of the table
    #[arg(long)]
    csv: bool,
    /// Also draw each incident's timeline into this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

/// An incident's name, and the score of each of `LIMITERS`.
type Row<'a> = (&'a str, [Score; 3]);

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let changes = if arguments.compound { Changes::Several } else { Changes::One };
    let incidents = match &arguments.file {
        Some(path) => read(path).map_err(|cause| format!("{}: {cause}", path.display()))?,
        None => (0..arguments.random.unwrap_or_default())
            .map(|number| Incident::random(arguments.seed.wrapping_add(number.into()), changes))
            .collect(),
    };
    if let Some(path) = &arguments.svg {
        if incidents.len() > MOST_DRAWN {
            return Err(format!("--svg draws at most {MOST_DRAWN} incidents, not {}", incidents.len()).into());
        }
        fs::write(path, timeline_svg(&incidents)).map_err(|cause| format!("{}: {cause}", path.display()))?;
    }

    let mut progress = Progress::start();
    let mut rows = Vec::new();
    for (number, incident) in (1..).zip(&incidents) {
        let score = |limiter: Limiter| {
            let (total, name) = (incidents.len(), incident.name());
            progress.report(format_args!("incident {number} of {total}: {name}, {}", limiter.name()));
            incident.score(limiter)
        };
        rows.push((incident.name(), LIMITERS.map(score)));
    }

    let mut out = io::stdout().lock();
    if arguments.csv {
        out.write_all(&as_csv(&rows)?)?;
    } else {
        write_table(&mut out, &rows)?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Incident>, Failure> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err("the file is over 1 MiB".into());
    }
    let text = String::from_utf8(bytes).map_err(|cause| format!("save the file as UTF-8: {cause}"))?;
    Ok(parse(&text)?)
}

fn as_csv(rows: &[Row<'_>]) -> Result<Vec<u8>, Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["incident", "limiter", "goodput_pct", "p99_ms"])?;
    for (name, scores) in rows {
        for (limiter, score) in LIMITERS.iter().zip(scores) {
            let p99 = score.p99_ms.map(millis).unwrap_or_default();
            writer.write_record([*name, limiter.name(), &format!("{:.1}", score.goodput_pct), &p99])?;
        }
    }
    Ok(writer.into_inner()?)
}

fn write_table(out: &mut impl Write, rows: &[Row<'_>]) -> io::Result<()> {
    let width = rows.iter().map(|(name, _)| name.chars().count()).fold("incident".len(), usize::max);
    let names = LIMITERS.map(|limiter| format!("{:>20}", limiter.name())).concat();
    writeln!(out, "{:width$}{names}  p99 over", "")?;
    writeln!(
        out,
        "{:width$}{}  oracle's",
        "incident",
        format!("{:>10}{:>10}", "goodput", "p99 ms").repeat(3)
    )?;

    let mut summary = Summary::default();
    for (name, scores @ [ours, oracle, _]) in rows {
        write!(out, "{name:width$}")?;
        for score in scores {
            write!(out, "{:>9.1}%{:>10}", score.goodput_pct, score.p99_ms.map_or("-".into(), millis))?;
        }
        let ratio = ours.p99_ratio(oracle).map_or("-".into(), |ratio| format!("{ratio:.2}×"));
        writeln!(out, "{ratio:>10}{}", if ours.meets_targets(oracle) { "" } else { "  missed" })?;
        summary.add(ours, oracle);
    }

    let met = rows.iter().filter(|(_, [ours, oracle, _])| ours.meets_targets(oracle)).count();
    writeln!(
        out,
        "\nresilix has 95% goodput and at most twice the oracle's p99 in {met} of {}.",
        rows.len()
    )?;
    if let Summary { counted, met, lowest_goodput_pct: Some(lowest) } = summary {
        let share = 100.0 * met as f64 / counted as f64;
        writeln!(
            out,
            "Where the oracle reaches 97%: in {met} of {counted} ({share:.1}%), with lowest goodput {lowest:.1}%."
        )?;
    }
    Ok(())
}

/// With at least three significant digits, down to a tenth of a millisecond.
fn millis(value: f64) -> String {
    if value < 10.0 { format!("{value:.3}") } else { format!("{value:.1}") }
}
