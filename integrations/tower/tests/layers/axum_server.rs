//! The server layer round an axum router.

use std::future::pending;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use futures_util::future::join_all;
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use resilix_tokio::policy::BreakerState;
use resilix_tokio::{Breaker, Bulkhead, Pipeline, Priority, RateLimit};
use resilix_tower::{Options, ServerLayer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tower::ServiceExt;

use crate::hyper_client::hyper;
use crate::upstream::{MS, in_flight, retrying, stream, until, url_of};

async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url_of(listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

async fn fetch(url: &str) -> Response<Incoming> {
    hyper::<Body>().get(url.parse().unwrap()).await.unwrap()
}

/// With no socket, for tests on paused time.
async fn ask(app: &Router, path: &str) -> Response<Body> {
    let request = Request::get(path).header("priority", "u=7").header("x-priority", "bulk");
    app.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
}

fn serving(body: Body) -> Router {
    let body = Arc::new(Mutex::new(Some(body)));
    Router::new().route("/", get(async move || body.lock().unwrap().take().unwrap_or_default()))
}

#[tokio::test]
async fn every_route_and_request_shares_one_limit_and_the_rest_get_503_with_retry_after() {
    let (gate, answered) = (Arc::new(Semaphore::new(0)), Mutex::new(0));
    let waiting = gate.clone();
    let handler = get(async move || waiting.acquire().await.unwrap().forget());
    let layer = ServerLayer::new(Pipeline::builder().bulkhead(Bulkhead::new(3)).build().unwrap());
    let url = serve(Router::new().route("/0", handler.clone()).route("/1", handler).layer(layer)).await;

    let requests = join_all((0..30).map(async |n| {
        let response = fetch(&format!("{url}{}", n % 2)).await;
        *answered.lock().unwrap() += 1;
        response
    }));
    let open = async {
        until(|| *answered.lock().unwrap() == 27).await;
        gate.add_permits(30);
    };
    let (served, shed): (Vec<_>, Vec<_>) =
        tokio::join!(requests, open).0.into_iter().partition(|r| r.status() == 200);
    assert_eq!(served.len(), 3);
    assert!(shed.iter().all(|response| response.status() == 503 && response.headers()["retry-after"] == "1"));
}

#[tokio::test]
async fn a_rate_limit_answers_429_with_the_time_to_the_next_token() {
    let pipeline = Pipeline::builder().rate_limit(RateLimit::per_minute(1).burst(1)).build().unwrap();
    let url = serve(serving(Body::empty()).layer(ServerLayer::new(pipeline))).await;
    assert_eq!(fetch(&url).await.status(), 200);
    let refused = fetch(&url).await;
    let wait = resilix_http::retry_after(refused.headers()).unwrap();
    assert!(refused.status() == 429 && (30..=60).contains(&wait.as_secs()), "{refused:?}");
}

#[tokio::test]
async fn the_permit_is_held_until_a_streamed_body_ends_or_its_client_leaves() {
    for client_leaves in [false, true] {
        let (pipeline, (writer, body)) = (retrying().bulkhead(Bulkhead::new(1)).build().unwrap(), stream());
        let url = serve(serving(body).layer(ServerLayer::new(pipeline.clone()))).await;
        let streaming = fetch(&url).await;
        assert_eq!(fetch(&url).await.status(), 503);
        if client_leaves {
            drop(streaming)
        } else {
            drop(writer)
        }
        until(|| in_flight(&pipeline) == 0).await;
        assert_eq!(fetch(&url).await.status(), 200);
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_read_slowly_or_leave_do_not_open_the_breaker() {
    let breaker = Breaker::new().slow_after(1000 * MS);
    let pipeline = Pipeline::builder().breaker(breaker).timeout(2000 * MS).build().unwrap();
    let app = Router::new().route("/", get(async || "page")).route("/hang", get(pending::<()>));
    let app = app.layer(ServerLayer::new(pipeline.clone()));
    for _ in 0..150 {
        let (read, dropped) = (ask(&app, "/").await, ask(&app, "/").await);
        sleep(5000 * MS).await;
        drop(dropped);
        assert_eq!(read.collect().await.unwrap().to_bytes(), "page");
    }
    for _ in 0..300 {
        assert!(tokio::time::timeout(MS, ask(&app, "/hang")).await.is_err());
    }
    assert_eq!(pipeline.breaker_state(), Some(BreakerState::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_handler_runs_once_and_its_failures_and_timeouts_open_the_breaker() {
    let breaker = Breaker::new().consecutive_failures(3).open_for(15_000 * MS);
    let pipeline = retrying().breaker(breaker).attempt_timeout(100 * MS).build().unwrap();
    let app = Router::new()
        .route("/fail", get(async || StatusCode::INTERNAL_SERVER_ERROR))
        .route("/hang", get(pending::<()>))
        .layer(ServerLayer::new(pipeline).options(|_| Options::new().idempotent().hedge()));
    for (path, status) in [("/fail", 500), ("/hang", 504), ("/fail", 500), ("/fail", 503)] {
        assert_eq!(ask(&app, path).await.status(), status);
    }
    assert_eq!(ask(&app, "/fail").await.headers()["retry-after"], "15");
}

#[tokio::test(start_paused = true)]
async fn priority_comes_from_the_servers_function_and_not_from_headers() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(10).reserve_percent(50)).build().unwrap();
    let _held: Vec<_> = (0..9).map(|_| pipeline.permit().now().unwrap()).collect();
    let layer = ServerLayer::new(pipeline.clone());
    let by_route = layer.clone().options(|request| match request.uri.query() {
        Some("export") => Options::new().priority(Priority::Bulk),
        _ => Options::new(),
    });
    let (plain, by_route) = (serving(Body::empty()).layer(layer), serving(Body::empty()).layer(by_route));
    assert_eq!(ask(&plain, "/?export").await.status(), 200);
    assert_eq!(ask(&by_route, "/?export").await.status(), 503);
    assert_eq!(ask(&by_route, "/").await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_flooding_tenant_is_shed_before_a_quiet_one() {
    let pipeline = Pipeline::builder().bulkhead(Bulkhead::new(20)).build().unwrap();
    let layer = ServerLayer::new(pipeline).options(|request| Options::new().tenant(request.uri.path()));
    let app = Router::new().route("/{tenant}", get(|| sleep(100 * MS))).layer(layer);
    let offer = async |path: &'static str, every: u32| {
        let requests = (0..10_000 / every).map(async |n| {
            sleep(n * every * MS).await;
            ask(&app, path).await.status() == 200
        });
        let served = join_all(requests).await;
        100 * served.iter().filter(|&&served| served).count() / served.len()
    };
    let (loud, quiet) = tokio::join!(offer("/loud", 1), offer("/quiet", 53));
    assert!(quiet >= 95 && loud <= 20, "{quiet}% and {loud}%");
}
