//! The HTTP and gRPC rules, with no network.

mod any_header;
mod grpc;
mod http_rules;

use http::{HeaderMap, HeaderName};

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|&(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}
