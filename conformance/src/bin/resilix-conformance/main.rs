//! The command line of the test kit.

mod incidents;
mod progress;
mod simulate;
mod soak;

use std::error::Error;
use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Runs resilix against modelled upstreams, on virtual time.
#[derive(Parser)]
#[command(version)]
enum Command {
    Incidents(incidents::Arguments),
    Simulate(simulate::Arguments),
    Soak(soak::Arguments),
}

type Failure = Box<dyn Error>;

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Incidents(arguments) => incidents::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Soak(arguments) => soak::run(&arguments),
    };
    match result {
        // A reader such as `head` has seen all that it wants.
        Err(error) if !is_broken_pipe(&error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_broken_pipe(error: &Failure) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
