//! Both layers round tonic.

use std::future::pending;

use axum::body::Body;
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, Bulkhead, Pipeline, RateLimit};
use resilix_tower::{ClientLayer, Options};
use tonic::{Code, Request, Status};

use crate::echo::{Answer, Echo, EchoClient, fails, says, streams};
use crate::upstream::{MS, closed_port, in_flight, retrying};

fn bare() -> Pipeline {
    Pipeline::builder().build().unwrap()
}

fn touchy() -> Pipeline {
    retrying().breaker(Breaker::new().consecutive_failures(1)).bulkhead(Bulkhead::new(1)).build().unwrap()
}

fn unmarked() -> Request<String> {
    Request::new("hello".into())
}

fn idempotent() -> Request<String> {
    let mut request = unmarked();
    request.extensions_mut().insert(Options::new().idempotent());
    request
}

fn pushing_back(millis: &str) -> Answer {
    let mut status = Status::unavailable("busy");
    status.metadata_mut().insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    fails(status)
}

fn endless() -> Answer {
    streams(stream::iter([Ok("first".into())]).chain(stream::pending()).boxed())
}

/// The `grpc-status` of a call from a client that sends `grpc-timeout` and does not enforce it.
async fn status_within(url: &str, timeout: &str) -> String {
    let request = http::Request::post(format!("{url}test.Echo/Watch"))
        .header("content-type", "application/grpc")
        .header("grpc-timeout", timeout);
    let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    let empty_message = Body::from(vec![0; 5]);
    let (head, body) = client.request(request.body(empty_message).unwrap()).await.unwrap().into_parts();
    let body = body.collect().await.unwrap();
    body.trailers().unwrap_or(&head.headers)["grpc-status"].to_str().unwrap().into()
}

#[tokio::test]
async fn a_call_is_repeated_with_its_message_only_if_it_is_marked_idempotent() {
    let echo = Echo::start(bare(), |n| if n < 3 { fails(Status::unavailable("down")) } else { says("hi") });
    let mut client = EchoClient::new(&echo.url, retrying().build().unwrap());
    assert_eq!(client.unary(unmarked()).await.unwrap_err().message(), "down");
    assert_eq!(tokio::spawn(async move { client.unary(idempotent()).await }).await.unwrap().unwrap(), "hi");
    let (_, metadata, message) = &echo.seen()[3];
    assert_eq!((message.as_str(), metadata.get("grpc-previous-rpc-attempts")), ("hello", Some(&2.into())));
}

#[tokio::test(start_paused = true)]
async fn pushback_is_obeyed_and_a_negative_one_forbids_a_retry() {
    let echo = Echo::start(bare(), |n| pushing_back(if n == 0 { "700" } else { "-1" }));
    let layer = ClientLayer::boxed(retrying().build().unwrap(), tonic::body::Body::new);
    let mut client = EchoClient::layered(&echo.url, layer.options(|_| Options::new().idempotent()));
    assert_eq!(client.unary(unmarked()).await.unwrap_err().message(), "busy");
    let [(first, ..), (second, ..)] = echo.seen()[..] else { panic!("not two attempts") };
    assert!((700 * MS..900 * MS).contains(&(second - first)), "{:?}", second - first);
}

#[tokio::test]
async fn the_shorter_of_the_callers_and_the_pipelines_limit_is_passed_on() {
    let echo = Echo::start(bare(), |_| says("hi"));
    let mut client = EchoClient::new(&echo.url, retrying().attempt_timeout(50_000 * MS).build().unwrap());
    for (callers, expected) in [(90, 50), (20, 20)] {
        let mut request = unmarked();
        request.set_timeout(callers * 1000 * MS);
        client.unary(request).await.unwrap();
        let sent = resilix_http::grpc::timeout(&echo.seen().pop().unwrap().1.into_headers()).unwrap();
        assert!(sent <= expected * 1000 * MS && sent > (expected - 5) * 1000 * MS, "{sent:?}");
    }
}

#[tokio::test]
async fn a_clients_own_timeout_and_refusal_have_their_grpc_codes() {
    let echo = Echo::start(bare(), |_| async { (tokio::time::pause(), pending().await).1 }.boxed());
    let breaker = Breaker::new().consecutive_failures(1).open_for(3_600_000 * MS);
    let mut client =
        EchoClient::new(&echo.url, retrying().attempt_timeout(9000 * MS).breaker(breaker).build().unwrap());
    assert_eq!(client.unary(unmarked()).await.unwrap_err().code(), Code::DeadlineExceeded);
    let refused = client.unary(unmarked()).await.unwrap_err();
    assert_eq!((refused.code(), refused.message()), (Code::Unavailable, "circuit_open"));
}

#[tokio::test]
async fn any_call_is_repeated_when_no_connection_was_made() {
    let (_port, url) = closed_port();
    let status = EchoClient::new(&url, retrying().build().unwrap()).unary(unmarked()).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    let error = resilix_http::causes(&status)
        .find_map(|cause| cause.downcast_ref::<resilix_tokio::Error<resilix_tower::BoxedError>>())
        .unwrap();
    assert_eq!((error.attempts(), error.may_have_run()), (3, false));
}

#[tokio::test]
async fn a_status_in_the_trailers_is_counted_at_both_ends_and_not_retried() {
    let (server, client) = (touchy(), touchy());
    let broken = |_| streams(stream::iter([Ok("first".into()), Err(Status::unavailable("gone"))]).boxed());
    let echo = Echo::start(server.clone(), broken);
    let replies = EchoClient::new(&echo.url, client.clone()).watch(idempotent()).await.unwrap();
    let codes: Vec<_> = replies.map(|reply| reply.map_err(|status| status.code())).collect().await;
    assert_eq!((codes, echo.seen().len()), (vec![Ok("first".into()), Err(Code::Unavailable)], 1));
    assert_eq!([server.breaker_state(), client.breaker_state()], [Some(BreakerState::Open); 2]);
}

#[tokio::test]
async fn a_stream_holds_its_permits_and_the_server_sheds_with_a_status_and_pushback() {
    let (server, client) = (touchy(), touchy());
    let echo = Echo::start(server.clone(), |_| endless());
    let replies = EchoClient::new(&echo.url, client.clone()).watch(unmarked()).await.unwrap();
    assert_eq!([in_flight(&server), in_flight(&client)], [1, 1]);

    let shed = EchoClient::new(&echo.url, bare()).unary(unmarked()).await.unwrap_err();
    assert_eq!((shed.code(), shed.message()), (Code::Unavailable, "bulkhead_full"));
    assert_eq!(shed.metadata().get("grpc-retry-pushback-ms").unwrap(), "1000");
    drop(replies);
    assert_eq!((in_flight(&client), client.breaker_state()), (0, Some(BreakerState::Closed)));
}

#[tokio::test]
async fn a_servers_rate_limit_is_resource_exhausted() {
    let limited = Pipeline::builder().rate_limit(RateLimit::per_minute(1).burst(1)).build().unwrap();
    let mut client = EchoClient::new(&Echo::start(limited, |_| says("hi")).url, bare());
    client.unary(unmarked()).await.unwrap();
    assert_eq!(client.unary(unmarked()).await.unwrap_err().code(), Code::ResourceExhausted);
}

#[tokio::test(start_paused = true)]
async fn grpc_timeout_ends_a_handler_or_a_stream_and_never_opens_the_servers_breaker() {
    let scripts: [fn(usize) -> Answer; 2] = [|_| pending().boxed(), |_| endless()];
    for script in scripts {
        let breaker = Breaker::new().consecutive_failures(2).window_calls(5).minimum_calls(2);
        let server = Pipeline::builder().breaker(breaker).bulkhead(Bulkhead::new(1)).build().unwrap();
        let echo = Echo::start(server.clone(), script);
        for timeout in ["0n", "5m", "2S"].repeat(6) {
            assert_eq!(status_within(&echo.url, timeout).await, "4");
        }
        assert_eq!((in_flight(&server), server.breaker_state()), (0, Some(BreakerState::Closed)));
    }
}

#[tokio::test]
async fn the_pipelines_timeout_ends_a_response_that_stalls_after_its_headers() {
    let echo = Echo::start(bare(), |_| endless());
    let layer = ClientLayer::boxed(retrying().timeout(9000 * MS).build().unwrap(), tonic::body::Body::new);
    // A server that ignores the deadline.
    let forgetful = tower::util::MapRequestLayer::new(|mut request: http::Request<tonic::body::Body>| {
        request.headers_mut().remove("grpc-timeout");
        request
    });
    let channel = tonic::transport::Channel::from_shared(echo.url).unwrap().connect_lazy();
    let service = tower::ServiceBuilder::new().layer(layer).layer(forgetful).service(channel);
    let mut client = tonic::client::Grpc::new(service);
    let (path, codec) =
        ("/test.Echo/Watch".parse().unwrap(), tonic_prost::ProstCodec::<_, String>::default());
    let mut replies = client.server_streaming(unmarked(), path, codec).await.unwrap().into_inner();
    assert_eq!(replies.message().await.unwrap().unwrap(), "first");
    tokio::time::pause();
    assert_eq!(replies.message().await.unwrap_err().code(), Code::DeadlineExceeded);
}
