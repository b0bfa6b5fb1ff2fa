//! What the caller and other middleware get.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Extensions, HeaderName, Response};
use reqwest_middleware::{ClientBuilder, Error, Next};
use resilix_reqwest::{Options, PipelineMiddleware, pipeline_error};
use resilix_tokio::{Breaker, Bulkhead, ErrorKind, Hedge};

use crate::upstream::*;
use crate::{client, plain, with};

fn kind(result: Result<reqwest::Response, Error>) -> Option<ErrorKind> {
    pipeline_error(&result.err()?).map(resilix_tokio::Error::kind)
}

#[tokio::test]
async fn a_held_response_keeps_its_permit_until_its_body_ends_or_is_dropped() {
    let (mut writer, body) = stream();
    let upstream = Upstream::replying([Reply::Send(Response::new(body)), status(200), status(200)]).await;
    let client = client(retrying().bulkhead(Bulkhead::new(1)));
    let get = || client.get(&upstream.url).with_extension(Options::new().hold_body()).send();

    let mut streaming = get().await.unwrap();
    assert_eq!((streaming.url().as_str(), streaming.remote_addr().is_some()), (&*upstream.url, true));
    assert_eq!(kind(get().await), Some(ErrorKind::BulkheadFull));
    writer.send_data("last".into()).await.unwrap();
    drop(writer);
    while streaming.chunk().await.unwrap().is_some() {}

    let unread = get().await.unwrap();
    assert_eq!((unread.content_length(), kind(get().await)), (Some(10), Some(ErrorKind::BulkheadFull)));
    drop(unread);
    assert_eq!(kind(get().await), None);
}

#[tokio::test]
async fn the_winner_of_a_hedge_is_read_to_its_end() {
    let upstream = Upstream::replying([Reply::Hang, Reply::Send(Response::new(one_shot_megabyte()))]).await;
    let request = client(retrying().hedge(Hedge::after(MS))).get(&upstream.url);
    let response = request.with_extension(Options::new().hedge()).send().await.unwrap();
    assert_eq!(response.bytes().await.unwrap().len(), MEGABYTE);
}

#[tokio::test]
async fn a_requests_own_timeout_ends_it_and_does_not_open_the_breaker() {
    let upstream = Upstream::start(|_| Reply::Hang).await;
    let client = client(retrying().breaker(Breaker::new().consecutive_failures(1)));
    tokio::time::pause();
    for _ in 0..3 {
        assert!(client.get(&upstream.url).timeout(MS).send().await.unwrap_err().is_timeout());
        let impatient = client.get(&upstream.url).with_extension(Options::new().deadline(MS));
        assert_eq!(kind(impatient.send().await), Some(ErrorKind::DeadlineExceeded));
    }
}

#[tokio::test]
async fn the_deadline_header_has_the_attempts_limit() {
    let upstream = Upstream::replying([status(200)]).await;
    let middleware = PipelineMiddleware::new(retrying().attempt_timeout(7000 * MS).build().unwrap());
    let client = with(middleware.deadline_header(HeaderName::from_static("x-timeout-ms")));
    client.get(&upstream.url).send().await.unwrap();
    assert_eq!(upstream.seen()[0].headers["x-timeout-ms"], "7000");
}

/// Counts in the extensions, and fails a request that has a query.
fn inner<'a>(
    request: reqwest::Request,
    extensions: &'a mut Extensions,
    next: Next<'a>,
) -> BoxFuture<'a, Result<reqwest::Response, Error>> {
    *extensions.get_mut::<u32>().unwrap() += 1;
    match request.url().query() {
        Some(_) => async { Err(Error::middleware(std::io::Error::other("no token"))) }.boxed(),
        None => next.run(request, extensions),
    }
}

#[tokio::test]
async fn inner_middleware_keeps_its_extensions_and_its_errors_are_not_the_hosts() {
    let upstream = Upstream::replying([status(200), status(200)]).await;
    let pipeline = retrying().breaker(Breaker::new().consecutive_failures(1)).build().unwrap();
    let client = ClientBuilder::new(plain().build().unwrap())
        .with(PipelineMiddleware::new(pipeline))
        .with(inner)
        .build();
    for options in [Options::new(), Options::new().hedge()] {
        let mut extensions = Extensions::new();
        extensions.insert(options);
        extensions.insert(0u32);
        let mut send = async |query| {
            let request = client.get(format!("{}{query}", upstream.url)).build().unwrap();
            client.execute_with_extensions(request, &mut extensions).await
        };
        assert_eq!(send("?fail").await.unwrap_err().to_string(), "no token");
        assert_eq!(send("").await.unwrap().status(), 200);
        assert_eq!(extensions.get(), Some(&2u32));
    }
}
