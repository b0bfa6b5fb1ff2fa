//! Keys, settings, snapshots and the other controls of a running pipeline.

mod blocking;
mod draining;
mod dry_run;
#[cfg(feature = "serde")]
mod files;
mod health;
mod keyed;
mod retuning;
#[cfg(feature = "snapshot")]
mod snapshots;

use std::time::Duration;

use resilix_tokio::pipeline::Builder;
use resilix_tokio::{Breaker, ErrorKind, Observer, Outcome, Pipeline, Policy, Tokio};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// One failure opens its breaker for a minute.
fn touchy() -> Builder<Tokio> {
    Pipeline::builder().breaker(Breaker::new().consecutive_failures(1).open_for(MINUTE))
}

/// Makes one attempt that ends at once with `outcome`, or says what refused it.
fn attempt<P: Policy, O: Observer>(
    pipeline: &Pipeline<P, O>,
    outcome: impl Into<Outcome>,
) -> Result<(), ErrorKind> {
    pipeline.permit().now().map(|permit| permit.settle(outcome)).map_err(|error| error.kind())
}
