//! What is sent again, and when.

use std::collections::HashSet;

use bytes::Bytes;
use http::Method;
use http_body_util::channel::Channel;
use resilix_reqwest::{Options, pipeline_error};
use resilix_tokio::{Backoff, ErrorKind, Hedge, Pipeline, Retry};

use crate::upstream::*;
use crate::{client, client_without_redirects};

#[tokio::test]
async fn the_method_or_the_callers_mark_decides_and_the_last_response_comes_back() {
    let client = client(retrying());
    let cases = [
        (Method::GET, None, 3),
        (Method::POST, None, 1),
        (Method::PATCH, Some(Options::new().idempotent()), 3),
        (Method::DELETE, Some(Options::new().at_most_once()), 1),
    ];
    for (method, options, attempts) in cases {
        let upstream = Upstream::start(|n| with_header(502, "x-earlier", &n.to_string())).await;
        let request = client.request(method, &upstream.url).header("x-order", "7").body("lamp");
        let request = options.into_iter().fold(request, |request, options| request.with_extension(options));
        let response = tokio::spawn(request.send()).await.unwrap().unwrap();
        assert_eq!(response.headers()["x-earlier"], (attempts - 1).to_string());
        assert_eq!(response.text().await.unwrap(), "status 502");
        assert!(upstream.seen().iter().all(|seen| seen.body == "lamp" && seen.headers["x-order"] == "7"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_after_date_is_waited_for_by_the_servers_clock() {
    let Reply::Send(mut busy) = with_header(503, "retry-after", "Sun, 06 Nov 1994 08:49:37 GMT") else {
        panic!()
    };
    busy.headers_mut().insert("date", "Sun, 06 Nov 1994 08:49:30 GMT".parse().unwrap());
    let upstream = Upstream::replying([Reply::Send(busy), status(200)]).await;
    assert_eq!(client(retrying()).get(&upstream.url).send().await.unwrap().status(), 200);
    assert_eq!((upstream.seen()[1].at - upstream.seen()[0].at).as_secs(), 7);
}

#[tokio::test]
async fn a_wait_of_7200_seconds_or_25_digits_is_not_begun_within_20() {
    for wait in ["7200", &"1".repeat(25)] {
        let upstream = Upstream::replying([with_header(429, "retry-after", wait)]).await;
        let response = client(retrying().timeout(20_000 * MS)).get(&upstream.url).send().await.unwrap();
        assert_eq!((response.status().as_u16(), response.headers()["retry-after"] == wait), (429, true));
    }
}

#[tokio::test]
async fn a_post_that_commits_and_then_times_out_is_neither_repeated_nor_hedged() {
    let upstream = Upstream::replying([Reply::HangAndSkipTime]).await;
    let client = client_without_redirects(retrying().attempt_timeout(5000 * MS).hedge(Hedge::after(MS)));
    let error = client.post(&upstream.url).with_extension(Options::new().hedge()).send().await.unwrap_err();
    let error = pipeline_error(&error).unwrap();
    assert_eq!((error.kind(), error.attempts(), error.may_have_run()), (ErrorKind::AttemptTimeout, 1, true));
}

#[tokio::test]
async fn a_thousand_posts_to_a_server_that_commits_and_drops_the_connection_cause_no_duplicate() {
    for client in [client(retrying()), client_without_redirects(retrying())] {
        let upstream = Upstream::start(|_| Reply::DropConnection).await;
        for order in 0..1000 {
            assert!(
                client.post(&upstream.url).body(order.to_string()).send().await.unwrap_err().is_request()
            );
        }
        let commits: Vec<_> = upstream.seen().into_iter().map(|seen| seen.body).collect();
        assert_eq!((commits.len(), HashSet::<_>::from_iter(&commits).len()), (1000, 1000));
    }
}

#[tokio::test]
async fn a_post_that_was_redirected_to_a_dead_address_is_not_repeated() {
    let (_port, dead) = closed_port();
    let upstream = Upstream::start(move |_| with_header(303, "location", &dead)).await;
    let error = client(retrying()).post(&upstream.url).body("order").send().await.unwrap_err();
    // This is why the error proves nothing.
    assert!(error.is_connect() && error.url().unwrap().as_str() == upstream.url);
    assert_eq!(upstream.seen().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn with_no_redirects_a_post_is_repeated_after_a_refused_connection() {
    let (port, url) = closed_port();
    let backoff = Backoff::constant(1000 * MS).jitter(resilix_tokio::Jitter::None);
    let client = client_without_redirects(Pipeline::builder().retry(Retry::attempts(3).backoff(backoff)));
    let sent = tokio::spawn(client.post(url).body("order").send());
    tokio::time::sleep(500 * MS).await;
    let upstream = Upstream::on(port.listen(1).unwrap(), |_| status(201));
    assert_eq!(sent.await.unwrap().unwrap().status(), 201);
    assert_eq!(upstream.seen().len(), 1);
}

#[tokio::test]
async fn a_streamed_megabyte_is_sent_once_in_full_and_the_real_response_comes_back() {
    let (upstream, (mut writer, body)) = (Upstream::replying([status(503)]).await, Channel::<Bytes>::new(1));
    tokio::spawn(async move { writer.send_data(vec![7; MEGABYTE].into()).await });
    let request =
        client(retrying().hedge(Hedge::after(MS))).put(&upstream.url).body(reqwest::Body::wrap(body));
    assert_eq!(request.with_extension(Options::new().hedge()).send().await.unwrap().status(), 503);
    assert_eq!(upstream.seen()[0].body, vec![7; MEGABYTE]);
}
