//! One pipeline for each host.

use std::sync::Arc;

use resilix_reqwest::{PipelineMiddleware, pipeline_error};
use resilix_tokio::{Breaker, Bulkhead, ErrorKind, Keyed, Metrics, RateLimit};

use crate::upstream::*;
use crate::{client, with};

#[tokio::test]
async fn one_hosts_open_breaker_leaves_another_alone() {
    let ((_port, dead), healthy) = (closed_port(), Upstream::start(|_| status(404)).await);
    let client = client(retrying().breaker(Breaker::new().consecutive_failures(3)));
    assert!(client.get(&dead).send().await.unwrap_err().is_connect());

    let refused = client.get(format!("{dead}other/path")).send().await.unwrap_err();
    let refused = pipeline_error(&refused).unwrap();
    assert!(refused.kind() == ErrorKind::CircuitOpen && refused.retry_after().is_some());
    for _ in 0..5 {
        assert_eq!(client.get(&healthy.url).send().await.unwrap().status(), 404);
    }
}

#[tokio::test]
async fn a_hosts_key_has_no_credentials_and_a_dropped_request_frees_its_permit() {
    let upstream = Upstream::replying([Reply::Hang]).await;
    let hosts = Keyed::builder().template(retrying().bulkhead(Bulkhead::new(1)).build().unwrap()).unwrap();
    let client = with(PipelineMiddleware::keyed(hosts.clone()));
    let url = upstream.url.replace("//", "//user:secret@").parse().unwrap();
    let mut sent = Box::pin(client.execute(reqwest::Request::new(http::Method::GET, url)));
    tokio::select! {
        result = &mut sent => panic!("{result:?}"),
        () = until(|| upstream.seen().len() == 1) => {}
    }
    let pipeline = hosts.get(upstream.url.trim_start_matches("http://").trim_end_matches('/'));
    assert_eq!((hosts.len(), in_flight(&pipeline)), (1, 1));
    drop(sent);
    assert_eq!(in_flight(&pipeline), 0);
}

#[tokio::test]
async fn every_host_has_a_pipeline_of_its_own_however_many_there_are() {
    let client = client(retrying().breaker(Breaker::new().consecutive_failures(3)));
    let ports: Vec<_> = (0..8).map(|_| closed_port()).collect();
    for is_open in [false, true] {
        for (_, url) in &ports {
            assert_eq!(pipeline_error(&client.get(url).send().await.unwrap_err()).is_some(), is_open);
        }
    }
}

#[tokio::test]
async fn a_pipeline_may_have_the_users_own_policy_and_observer() {
    let (upstream, metrics) = (Upstream::replying([status(200)]).await, Arc::new(Metrics::new()));
    let shared = Arc::new(RateLimit::per_minute(1).burst(1).build().unwrap());
    let hosts = Keyed::builder()
        .build(move |_| retrying().policy(shared.clone()).observer(metrics.clone()).build().unwrap());
    let (client, (_port, other)) = (with(PipelineMiddleware::keyed(hosts.unwrap())), closed_port());
    client.get(&upstream.url).send().await.unwrap();
    let refused = client.get(other).send().await.unwrap_err();
    assert_eq!(pipeline_error(&refused).unwrap().kind(), ErrorKind::RateLimited);
}
