//! The client layer round hyper's client.

use std::collections::HashSet;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderName, Method, Request, Response};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, Bulkhead, ErrorKind, Hedge, Pipeline, Verdict};
use resilix_tower::{ClientLayer, ClientService, Options};
use tower::{Layer, ServiceExt};

use crate::upstream::*;

pub fn hyper<B: http_body::Body<Data = Bytes> + Send>() -> Client<HttpConnector, B> {
    Client::builder(TokioExecutor::new()).build_http()
}

fn client(pipeline: Pipeline) -> ClientService<Client<HttpConnector, Body>, Pipeline, Body> {
    ClientLayer::boxed(pipeline, Body::new).layer(hyper())
}

pub fn request<B>(method: Method, url: &str, options: Options, body: B) -> Request<B> {
    Request::builder().method(method).uri(url).extension(options).body(body).unwrap()
}

fn get(url: &str, options: Options) -> Request<Body> {
    request(Method::GET, url, options, Body::empty())
}

fn post(url: &str, body: impl Into<Body>) -> Request<Body> {
    request(Method::POST, url, Options::new(), body.into())
}

#[tokio::test]
async fn what_is_repeated_follows_the_method_unless_the_caller_says() {
    let unsaid = Options::new();
    for (method, options, attempts) in [
        (Method::GET, unsaid, 3),
        (Method::PUT, unsaid, 3),
        (Method::DELETE, unsaid, 3),
        (Method::POST, unsaid, 1),
        (Method::PATCH, unsaid, 1),
        (Method::POST, unsaid.idempotent(), 3),
        (Method::PUT, unsaid.at_most_once(), 1),
        (Method::GET, unsaid.no_retry(), 1),
    ] {
        let upstream = Upstream::start(|_| status(503)).await;
        let client = ClientLayer::new(retrying().build().unwrap()).layer(hyper());
        let request = request(method.clone(), &upstream.url, options, String::from("order"));
        let response = tokio::spawn(async { client.oneshot(request).await }).await.unwrap().unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes(), "status 503");
        let bodies: Vec<_> = upstream.seen().into_iter().map(|seen| seen.body).collect();
        assert_eq!(bodies, vec!["order"; attempts], "{method} {options:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_retry_comes_before_retry_after() {
    let upstream = Upstream::replying([with_header(429, "retry-after", "2"), status(200)]).await;
    let response = client(retrying().build().unwrap()).oneshot(get(&upstream.url, Options::new())).await;
    assert_eq!(response.unwrap().status(), 200);
    let waited = upstream.seen()[1].at - upstream.seen()[0].at;
    assert!((2000 * MS..2500 * MS).contains(&waited), "{waited:?}");
}

#[tokio::test]
async fn a_retry_after_beyond_the_callers_time_ends_the_call_at_once_with_the_hint() {
    for wait in ["21", "7200", &"9".repeat(25)] {
        let upstream = Upstream::replying([with_header(503, "retry-after", wait)]).await;
        let request = get(&upstream.url, Options::new().deadline(20_000 * MS));
        let response = client(retrying().build().unwrap()).oneshot(request).await.unwrap();
        assert_eq!(response.headers()["retry-after"], wait);
    }
}

#[tokio::test]
async fn a_post_that_commits_and_then_times_out_is_sent_once() {
    let upstream = Upstream::replying([Reply::HangAndSkipTime]).await;
    let client = client(retrying().attempt_timeout(5000 * MS).build().unwrap());
    let error = client.oneshot(post(&upstream.url, "order")).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts(), error.may_have_run()), (ErrorKind::AttemptTimeout, 1, true));
}

#[tokio::test]
async fn a_thousand_posts_to_a_server_that_commits_and_drops_the_connection_cause_no_duplicate() {
    // Some succeed, so that others go out on a connection from the pool.
    let upstream = Upstream::start(|n| if n % 4 == 0 { status(201) } else { Reply::DropConnection }).await;
    let client = client(retrying().build().unwrap());
    for order in 0..1000 {
        match client.clone().oneshot(post(&upstream.url, order.to_string())).await {
            Ok(response) => drop(response.collect().await.unwrap()),
            Err(error) => assert!(error.may_have_run()),
        }
    }
    let orders: HashSet<_> = upstream.seen().into_iter().map(|seen| seen.body).collect();
    assert_eq!((upstream.seen().len(), orders.len()), (1000, 1000));
}

#[tokio::test]
async fn a_post_is_repeated_after_a_refused_connection_unless_its_body_is_used_up() {
    let ((_port, url), client) = (closed_port(), client(retrying().build().unwrap()));
    let error = client.clone().oneshot(post(&url, "order")).await.unwrap_err();
    assert_eq!((error.attempts(), error.may_have_run()), (3, false));
    let error = client.oneshot(post(&url, one_shot_megabyte())).await.unwrap_err();
    assert_eq!((error.attempts(), error.may_have_run()), (1, false));
}

#[tokio::test]
async fn a_one_shot_megabyte_is_sent_once_in_full_and_the_real_response_comes_back() {
    let upstream = Upstream::replying([status(503)]).await;
    let request = request(Method::PUT, &upstream.url, Options::new().hedge(), one_shot_megabyte());
    let client = client(retrying().hedge(Hedge::after(MS)).build().unwrap());
    assert_eq!(client.oneshot(request).await.unwrap().status(), 503);
    assert_eq!(upstream.seen()[0].body, vec![7; MEGABYTE]);
}

#[tokio::test]
async fn a_body_that_is_partly_ready_arrives_in_order() {
    let (upstream, (mut writer, body)) = (Upstream::replying([status(500)]).await, stream());
    writer.send_data("early ".into()).await.unwrap();
    let request = request(Method::PUT, &upstream.url, Options::new(), body);
    let sent = tower::Service::call(&mut client(retrying().build().unwrap()), request);
    tokio::spawn(async move { writer.send_data("late".into()).await });
    assert_eq!(sent.await.unwrap().status(), 500);
    assert_eq!(upstream.seen()[0].body, "early late");
}

#[tokio::test]
async fn the_callers_own_failing_body_is_not_held_against_the_server() {
    let (upstream, (writer, body)) = (Upstream::replying([]).await, stream());
    writer.abort(std::io::ErrorKind::ConnectionRefused.into());
    let error = client(retrying().build().unwrap()).oneshot(post(&upstream.url, body)).await.unwrap_err();
    assert_eq!((error.verdict(), error.may_have_run()), (Verdict::Abandoned, true));
}

#[tokio::test]
async fn the_winner_of_a_hedge_streams_its_whole_body_and_only_the_loser_is_cancelled() {
    let (mut writer, body) = stream();
    let mut winner = Some(Reply::Send(Response::new(body)));
    let upstream = Upstream::start(move |n| winner.take_if(|_| n == 1).unwrap_or(Reply::Hang)).await;
    let pipeline = retrying().hedge(Hedge::after(MS)).bulkhead(Bulkhead::new(8)).build().unwrap();
    let request = get(&upstream.url, Options::new().hedge().hold_body());
    let response = client(pipeline.clone()).oneshot(request).await.unwrap();
    assert_eq!(in_flight(&pipeline), 1);
    tokio::spawn(async move { writer.send_data(vec![7; MEGABYTE].into()).await });
    assert_eq!(response.collect().await.unwrap().to_bytes().len(), MEGABYTE);
    assert_eq!(in_flight(&pipeline), 0);
}

#[tokio::test]
async fn a_post_is_never_hedged() {
    let upstream = Upstream::replying([Reply::HangAndSkipTime]).await;
    let client = client(retrying().hedge(Hedge::after(MS)).timeout(5000 * MS).build().unwrap());
    let request = request(Method::POST, &upstream.url, Options::new().hedge(), Body::empty());
    assert_eq!(client.oneshot(request).await.unwrap_err().attempts(), 1);
}

#[tokio::test]
async fn a_permit_is_held_for_the_body_only_on_request_and_a_broken_body_is_a_failure() {
    let [(_open, first), (writer, second)] = [stream(), stream()];
    let upstream = Upstream::replying([first, second].map(|body| Reply::Send(Response::new(body)))).await;
    let breaker = Breaker::new().consecutive_failures(1);
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(1)).breaker(breaker).build().unwrap();
    let send = |options| client(pipeline.clone()).oneshot(get(&upstream.url, options));

    let _unheld = send(Options::new()).await.unwrap();
    let held = send(Options::new().hold_body()).await.unwrap();
    assert_eq!(send(Options::new()).await.unwrap_err().kind(), ErrorKind::BulkheadFull);
    writer.abort(std::io::Error::other("broken"));
    assert!(held.collect().await.is_err());
    assert_eq!((in_flight(&pipeline), pipeline.breaker_state()), (0, Some(BreakerState::Open)));
}

#[tokio::test]
async fn the_deadline_header_carries_the_attempts_limit() {
    let upstream = Upstream::replying([status(200)]).await;
    let layer = ClientLayer::boxed(retrying().attempt_timeout(9000 * MS).build().unwrap(), Body::new);
    let client = layer.deadline_header(HeaderName::from_static("x-timeout-ms")).layer(hyper());
    client.oneshot(get(&upstream.url, Options::new())).await.unwrap();
    assert_eq!(upstream.seen()[0].headers["x-timeout-ms"], "9000");
}

#[tokio::test]
async fn an_inner_layers_refusal_teaches_the_outer_one_nothing() {
    let full = Pipeline::builder().bulkhead(Bulkhead::new(1)).build().unwrap();
    let (_held, (_port, url)) = (full.permit().now().unwrap(), closed_port());
    let outer = retrying().breaker(Breaker::new().consecutive_failures(1)).build().unwrap();
    let nested = ClientLayer::boxed(outer.clone(), Body::new).layer(client(full.clone()));
    assert_eq!(nested.oneshot(get(&url, Options::new())).await.unwrap_err().attempts(), 1);
    assert_eq!(outer.breaker_state(), Some(BreakerState::Closed));
}
