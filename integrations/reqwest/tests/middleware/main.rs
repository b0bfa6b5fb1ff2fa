//! The middleware, against real hyper servers on loopback.

mod hosts;
mod repeating;
mod responses;
#[path = "../../../testing/upstream.rs"]
mod upstream;

use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware};
use resilix_reqwest::PipelineMiddleware;
use resilix_tokio::Tokio;
use resilix_tokio::pipeline::Builder;

/// With no timer of its own, for paused time to jump to.
fn plain() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().pool_idle_timeout(None)
}

fn with(middleware: impl Middleware) -> ClientWithMiddleware {
    ClientBuilder::new(plain().build().unwrap()).with(middleware).build()
}

fn client(pipeline: Builder<Tokio>) -> ClientWithMiddleware {
    with(PipelineMiddleware::new(pipeline.build().unwrap()))
}

fn client_without_redirects(pipeline: Builder<Tokio>) -> ClientWithMiddleware {
    let middleware = PipelineMiddleware::new(pipeline.build().unwrap()).client_follows_no_redirects();
    ClientBuilder::new(plain().redirect(reqwest::redirect::Policy::none()).build().unwrap())
        .with(middleware)
        .build()
}
