//! The `soak` command.

use std::io::{self, Write};

use resilix_conformance::soak::episode;

use crate::Failure;
use crate::progress::Progress;

/// Abuses random pipelines, and checks that no limit, deadline or permit gives way
#[derive(clap::Args)]
pub struct Arguments {
    /// Go on until this many calls have been made
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    calls: u64,
    /// The seed of the first pipeline; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (mut calls, mut pipelines, mut digest, mut progress) = (0, 0_u64, 0_u64, Progress::start());
    while calls < arguments.calls {
        let seed = arguments.seed.wrapping_add(pipelines);
        let soaked = episode(seed)
            .map_err(|failure| format!("{failure}\nrepeat it with `soak --seed {seed} --calls 1`"))?;
        calls += soaked.calls as u64;
        pipelines += 1;
        digest = digest.rotate_left(7) ^ soaked.digest;
        progress.report(format_args!("{calls} of {} calls", arguments.calls));
    }
    Ok(writeln!(
        io::stdout(),
        "every check held: calls {calls}, pipelines {pipelines}\ndigest {digest:016x}"
    )?)
}
