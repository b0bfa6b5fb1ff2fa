use resilix_redis::RedisStore;
use resilix_tokio::cache::{Claim, Store};
use resilix_tokio::{Cache, Source, StoreCache, Tenant};

use super::*;

type Prices = StoreCache<String, u32>;

async fn cache(namespace: &str, name: &str) -> Prices {
    let store = connect(&url(), namespace).await.store(name);
    Cache::builder().store(store).store_timeout(PATIENT).build().unwrap()
}

/// What a call gets, where a load would give `value`.
async fn read(cache: &Prices, tenant: Option<Tenant<'_>>, key: &str, value: u32) -> u32 {
    let pipeline = Pipeline::standard();
    let call = pipeline.call(async |_| Ok::<_, Infallible>(value));
    let call = if let Some(tenant) = tenant { call.tenant(tenant) } else { call };
    call.cached(cache, key).await.unwrap()
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn no_namespace_cache_key_or_tenant_text_collides_with_another() {
    let texts = ["", "7", "null", "a", "a:b", "b", "a\",\"b", "a\\", "\0\r\n", "*"];
    let tenants: Vec<Option<Tenant<'_>>> = [None, Some(7.into()), Some((-7).into())]
        .into_iter()
        .chain(texts.map(|text| Some(text.into())))
        .collect();
    let mut caches = Vec::new();
    for (namespace, name) in [("n", "a"), ("n", "a:b"), ("n", "a\",\"a"), ("n.a", "a")] {
        caches.push(cache(namespace, name).await);
    }
    for offered in [0, 1000] {
        let mut place = 0;
        for cache in &caches {
            for (tenant, key) in tenants.iter().flat_map(|tenant| texts.map(|key| (tenant, key))) {
                place += 1;
                assert_eq!(
                    read(cache, tenant.clone(), key, offered + place).await,
                    place,
                    "{tenant:?} {key:?}"
                );
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn keys_and_values_have_the_documented_form_and_all_expire() {
    read(&cache("form", "prices").await, Some("acme".into()), "lamp", 250).await;
    let entry = r#"resilix:form:value:["prices","lamp","acme"]"#;
    let mut keys: Vec<String> = command(&url(), &["KEYS", "resilix:form:*"]);
    keys.sort();
    assert_eq!(keys, [r#"resilix:form:stamp:["prices","lamp"]"#, r#"resilix:form:stamp:["prices"]"#, entry]);
    assert_eq!(command::<String>(&url(), &["HGET", entry, "value"]), r#"1:{"ttl_ms":60000,"value":250}"#);
    assert!(keys.iter().all(|key| (50_000..=60_000).contains(&command::<i64>(&url(), &["PTTL", key]))));
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn an_invalidation_reaches_other_processes_and_only_what_it_names() {
    let (here, there) = (cache("invalidate", "a").await, cache("invalidate", "a").await);
    let other = cache("invalidate", "b").await;
    let read_all = async |value| {
        [
            read(&here, Some("acme".into()), "x", value).await,
            read(&here, Some("zeta".into()), "x", value).await,
            read(&here, None, "x", value).await,
            read(&here, None, "y", value).await,
            read(&other, None, "x", value).await,
        ]
    };
    assert_eq!(read_all(1).await, [1; 5]);
    there.invalidate_for("acme", "x").await.unwrap();
    assert_eq!(read_all(2).await, [2, 1, 1, 1, 1]);
    there.invalidate("x").await.unwrap();
    assert_eq!(read_all(3).await, [3, 3, 3, 1, 1]);
    there.clear().await.unwrap();
    assert_eq!(read_all(4).await, [4, 4, 4, 4, 1]);
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_load_that_another_process_invalidates_is_never_stored_or_waited_for() {
    let (here, there) = (cache("race", "a").await, cache("race", "a").await);
    let pipeline = Pipeline::standard();
    for key in ["one tenant", "every tenant", "every key"] {
        let load = async |_| {
            match key {
                "one tenant" => there.invalidate_for("acme", key).await.unwrap(),
                "every tenant" => there.invalidate(key).await.unwrap(),
                _ => there.clear().await.unwrap(),
            }
            Ok::<_, Infallible>(read(&there, Some("acme".into()), key, 2).await - 1)
        };
        assert_eq!(pipeline.call(load).tenant("acme").cached(&here, key).await, Ok(1));
        assert_eq!(read(&here, Some("acme".into()), key, 3).await, 2, "{key}");
    }
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn damaged_or_newer_values_are_replaced() {
    let (cache, entry) = (cache("damage", "a").await, r#"resilix:damage:value:["a","x",null]"#);
    read(&cache, None, "x", 0).await;
    let changes: [&[&str]; 5] = [
        &["HSET", entry, "value", r#"2:{"ttl_ms":60000,"value":0}"#],
        &["HSET", entry, "value", r#"1:{"ttl_ms":60000,"value":"text"}"#],
        &["HSET", entry, "at_ms", "yesterday"],
        &["HSET", entry, "at_ms", "-inf"],
        &["SET", entry, "not a hash"],
    ];
    for (value, change) in (1..).zip(changes) {
        command::<()>(&url(), change);
        assert_eq!(
            [read(&cache, None, "x", value).await, read(&cache, None, "x", 0).await],
            [value; 2],
            "{change:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_stale_value_is_served_when_the_upstream_fails_with_its_age_from_the_server() {
    let store = connect(&url(), "stale").await.store("a");
    let cache = Cache::builder().ttl(50 * MS).stale_if_error(6 * PATIENT).store(store).store_timeout(PATIENT);
    let cache: Prices = cache.build().unwrap();
    read(&cache, None, "x", 1).await;
    sleep(60 * MS).await;
    let report = Pipeline::standard().call(async |_| Err("down")).cached(&cache, "x").report().await;
    assert_eq!((report.result, report.source), (Ok(1), Source::Stale));
    assert!((50 * MS..PATIENT).contains(&report.age.unwrap()));
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_key_over_1024_bytes_is_refused_by_name_and_the_call_goes_on() {
    let (cache, key) = (cache("long", "a").await, "k".repeat(1024));
    assert_eq!([read(&cache, None, &key, 1).await, read(&cache, None, &key, 2).await], [1, 2]);
    let error = cache.invalidate(&key).await.unwrap_err().to_string();
    assert!(error.contains("may have at most 1024"), "{error}");
}

async fn lease(store: &RedisStore, key: u8) -> Option<resilix_redis::Lease> {
    match Store::<u8, u32>::lease(store, None, &key, 6 * PATIENT).await.unwrap() {
        Claim::Granted(lease) => Some(lease),
        _ => None,
    }
}

#[tokio::test]
#[ignore = "needs Redis: run integrations/test-with-servers"]
async fn a_lease_lasts_while_its_holder_lives_and_soon_ends_if_it_dies_or_drops_it() {
    let store = connect(&url(), "leases").await.store("a");
    let alive = lease(&store, 1).await.unwrap();
    std::thread::spawn(|| {
        let doomed = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let lease = doomed.block_on(async { lease(&connect(&url(), "leases").await.store("a"), 2).await });
        drop((doomed, lease.unwrap()));
    })
    .join()
    .unwrap();

    assert!(lease(&store, 2).await.is_none());
    eventually("a dead holder's lease lapses", async || lease(&store, 2).await.is_some()).await;
    assert!(lease(&store, 1).await.is_none(), "an older lease with a live holder is renewed");

    drop(alive);
    let dropped = tokio::time::Instant::now();
    eventually("a dropped lease is released", async || lease(&store, 1).await.is_some()).await;
    assert!(dropped.elapsed() < 1900 * MS, "it lapsed");
}
