//! Times resilix beside its peers, in one run, on one thread and on two that share one instance.

mod cases;
mod contender;
mod plot;
mod suite;

use clap::{Arg, ArgAction, Command};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Command::new("resilix-benches")
        .about("Times resilix beside its peers. The ratio is the fastest peer's time over ours.")
        .arg(
            Arg::new("csv")
                .long("csv")
                .action(ArgAction::SetTrue)
                .help("Print CSV, with only the fastest peer"),
        )
        .arg(Arg::new("svg").long("svg").value_name("FILE").help("Also plot the ratios"))
        .arg(Arg::new("FILTER").help("Run only the cases whose names contain this"))
        .get_matches();
    let filter = arguments.get_one::<String>("FILTER").cloned().unwrap_or_default();
    let mut suite = suite::Suite::new(filter, arguments.get_flag("csv"));
    cases::run(&mut suite);
    if suite.is_empty() {
        return Err("no case has a name that contains the filter".into());
    }
    arguments.get_one::<String>("svg").map_or(Ok(()), |path| plot::draw(path.as_ref(), &suite.ratios))
}
