//! Reading [`Settings`](super::Settings) so that every error names its field, which a format such
//! as JSON does not do by itself.

use core::time::Duration;
use std::string::ToString;

use serde::de::{Deserialize, Deserializer, Error};

use crate::time::Span;

/// Each top-level field is wrapped by itself, so that a format which points at the source of an
/// error still points at the right section.
fn named<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: &str, from: D) -> Result<T, D::Error> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let cause = error.inner().to_string();
        // Later lines only say where, in the format's own way.
        let cause = cause.lines().next().unwrap_or_default();
        match error.path().iter().len() {
            0 => Error::custom(format_args!("{field}: {cause}")),
            _ => Error::custom(format_args!("{field}.{}: {cause}", error.path())),
        }
    })
}

macro_rules! fields {
    (durations: $($duration:ident)*; others: $($other:ident)*) => {
        $(pub(super) fn $duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
            named(stringify!($duration), from).map(|span: Option<Span>| span.map(Span::duration))
        })*
        $(pub(super) fn $other<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
            named(stringify!($other), from)
        })*
    };
}

fields! {
    durations: timeout attempt_timeout;
    others: retry hedge pushback breaker throttler adaptive_limit bulkhead rate_limit quotas queue dry_run
}
