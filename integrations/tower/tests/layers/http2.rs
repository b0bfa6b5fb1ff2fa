//! Which HTTP/2 errors prove that a request was not processed.

use h2::Reason;
use http::{Method, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use resilix_tower::{ClientLayer, Options};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt};

use crate::hyper_client::request;
use crate::upstream::{retrying, url_of};

#[derive(Clone, Copy)]
enum Fault {
    Reset(Reason),
    /// A `GOAWAY` that names the stream as received.
    GoAway(Reason),
}

/// Whether a POST is repeated after its first stream meets `fault`.
async fn post_is_repeated_after(fault: Fault) -> bool {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url_of(listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut fault, mut unanswered) = (Some(fault), Vec::new());
        while let Ok((socket, _)) = listener.accept().await {
            let mut connection = h2::server::handshake(socket).await.unwrap();
            while let Some(Ok((_, mut stream))) = connection.accept().await {
                match fault.take() {
                    Some(Fault::Reset(reason)) => stream.send_reset(reason),
                    Some(Fault::GoAway(reason)) => connection.abrupt_shutdown(reason),
                    None => drop(stream.send_response(Response::new(()), true)),
                }
                unanswered.push(stream);
            }
        }
    });
    let hyper = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    let client = ClientLayer::new(retrying().build().unwrap()).layer(hyper);
    let result = client.oneshot(request(Method::POST, &url, Options::new(), String::new())).await;
    !result.is_err_and(|error| error.attempts() == 1 && error.may_have_run())
}

#[tokio::test]
async fn a_post_is_repeated_after_a_refused_stream() {
    assert!(post_is_repeated_after(Fault::Reset(Reason::REFUSED_STREAM)).await);
}

#[tokio::test]
async fn a_post_is_not_repeated_after_another_reset_or_a_goaway_that_includes_it() {
    for reason in [Reason::NO_ERROR, Reason::INTERNAL_ERROR] {
        assert!(!post_is_repeated_after(Fault::Reset(reason)).await, "reset: {reason}");
        assert!(!post_is_repeated_after(Fault::GoAway(reason)).await, "GOAWAY: {reason}");
    }
}
