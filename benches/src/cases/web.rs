//! The tower layer and the reqwest middleware, with no network behind them.

use std::time::Duration;

use http::{Extensions, Method};
use reqwest::{Request, Response};
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use reqwest_retry::RetryTransientMiddleware;
use reqwest_retry::policies::ExponentialBackoff;
use resilix_reqwest::PipelineMiddleware;
use resilix_tokio::{Breaker, Bulkhead, Pipeline, RateLimit, Retry};
use resilix_tower::{Idempotent, PipelineLayer};
use tower::{Service, ServiceBuilder, ServiceExt};
use tower_resilience::{bulkhead, circuitbreaker, ratelimiter, retry, timelimiter};

use crate::contender::{Contender, Work, each_on_tokio, share};
use crate::suite::Suite;

const LIMIT: Duration = Duration::from_secs(10);
/// More slots and tokens than any contender can use.
const PLENTY: u32 = 1_000_000;

pub fn run(suite: &mut Suite) {
    suite.case("tower-layer", || tower_layers(0));
    suite.case("tower-layer-pending", || tower_layers(1));

    let retrying = || Pipeline::builder().retry(Retry::attempts(3)).build().unwrap();
    for (name, method) in [("reqwest-middleware", Method::GET), ("reqwest-middleware-post", Method::POST)] {
        suite.overhead(name, || {
            let theirs = RetryTransientMiddleware::new_with_policy(
                ExponentialBackoff::builder().build_with_max_retries(2),
            );
            vec![
                sending("resilix", client().with(PipelineMiddleware::new(retrying())), &method),
                sending("reqwest-retry", client().with(theirs), &method),
                sending("no middleware", client(), &method),
            ]
        });
    }
    suite.overhead("reqwest-middleware-standard", || {
        let ours = client().with(PipelineMiddleware::new(Pipeline::standard()));
        vec![sending("resilix", ours, &Method::GET), sending("no middleware", client(), &Method::GET)]
    });
}

/// Timeout, retry, breaker, bulkhead and rate limit.
fn tower_layers(pending: u8) -> Vec<Contender> {
    let work = move |request| Work::new(pending, Ok(request));
    let pipeline = Pipeline::builder()
        .timeout(LIMIT)
        .retry(Retry::attempts(3))
        .breaker(Breaker::new())
        .bulkhead(Bulkhead::new(PLENTY))
        .rate_limit(RateLimit::per(PLENTY, Duration::from_millis(1)).burst(PLENTY));
    let ours = PipelineLayer::new(pipeline.build().unwrap()).rules(Idempotent);

    let rate = ratelimiter::RateLimiterLayer::builder().limit_for_period(PLENTY as usize);
    let slots = bulkhead::BulkheadLayer::builder().max_concurrent_calls(PLENTY as usize).reject_when_full();
    let theirs = ServiceBuilder::new()
        .layer(timelimiter::TimeLimiterLayer::builder().timeout_duration(LIMIT).build())
        .layer(retry::RetryLayer::builder().max_attempts(3).build())
        .layer(circuitbreaker::CircuitBreakerLayer::builder().build().unwrap())
        .layer(slots.build().unwrap())
        .layer(rate.refresh_period(Duration::from_millis(1)).build().unwrap());
    vec![
        calling("resilix", ServiceBuilder::new().layer(ours).service_fn(work)),
        calling("tower-resilience", theirs.service_fn(work)),
    ]
}

/// Each thread calls a clone of its own.
fn calling(name: &'static str, service: impl Service<u64> + Clone + Send + Sync + 'static) -> Contender {
    Contender::on_tokio(name, move |calls| {
        let mut service = service.clone();
        async move {
            for request in 0..calls {
                assert!(service.ready().await.is_ok() && service.call(request).await.is_ok());
            }
        }
    })
}

fn client() -> ClientBuilder {
    ClientBuilder::new(reqwest::Client::new())
}

/// Answers in place of the network.
struct Answer;

#[async_trait::async_trait]
impl Middleware for Answer {
    async fn handle(
        &self,
        _: Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        Ok(http::Response::new("").into())
    }
}

fn sending(name: &'static str, client: ClientBuilder, method: &Method) -> Contender {
    let client = share(client.with(Answer).build());
    let request = client.request(method.clone(), "http://localhost:8080/items?page=2");
    let request = share(request.header("accept", "application/json").bearer_auth("token").build().unwrap());
    each_on_tokio!(name, client.execute(request.try_clone().unwrap()).await.unwrap())
}
