//! Sending more than one attempt: retries, their backoff, hedges, and the budget that pays for both.

mod backoff;
mod budget;
mod hedge;
mod settings;

pub use backoff::{Backoff, Jitter};
pub use budget::{Budget, BudgetPolicy, BudgetSnapshot};
pub use hedge::{Hedge, HedgePolicy, HedgeSnapshot};
pub use settings::Retry;
