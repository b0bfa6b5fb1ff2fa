mod fleet;
mod limit;
mod processes;
mod server;
mod store;

use redis::FromRedisValue;
use resilix_redis::{FleetLimit, FleetRate, Redis};
use resilix_tokio::{Pipeline, RateLimit};
use tokio::time::sleep;

use super::*;

/// Long enough that a busy machine does not look like a slow server.
const PATIENT: Duration = Duration::from_secs(10);

fn url() -> String {
    std::env::var("RESILIX_TEST_REDIS").expect("run integrations/test-with-servers")
}

/// Each has a connection of its own, as another process would.
async fn connect(url: &str, namespace: &str) -> Redis {
    let redis = Redis::new(url, namespace).unwrap();
    redis.connected().await.unwrap();
    redis
}

fn command<T: FromRedisValue>(url: &str, words: &[&str]) -> T {
    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
}

async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let checking = async {
        while !check().await {
            sleep(10 * MS).await;
        }
    };
    tokio::time::timeout(PATIENT, checking).await.expect(what);
}

fn fleet_limit(redis: &Redis, rate: FleetRate) -> FleetLimit {
    redis.rate_limit("api", rate.timeout(PATIENT), RateLimit::per_second(1)).unwrap()
}
