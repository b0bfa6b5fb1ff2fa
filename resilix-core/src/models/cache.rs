//! Single flight and invalidation.

use super::support::{Stopped, Task, builder, pause};
use crate::cache::SharedCache;
use crate::sync::{model, race};

type Cache = SharedCache<u8, u8, Stopped>;

const KEY: u8 = 0;

fn cache() -> Cache {
    Cache::builder().ttl(core::time::Duration::from_secs(1)).capacity(1).build().unwrap()
}

/// A call whose own load gives `value`, after a pause if `pauses`.
fn call(cache: &Cache, value: u8, pauses: bool) -> Task<u8> {
    let (pipeline, cache) = (builder().build().unwrap(), cache.clone());
    let load = move |_| async move {
        if pauses {
            pause().await;
        }
        Ok::<_, core::fmt::Error>(value)
    };
    Task::new(async move { pipeline.call(load).cached(&cache, KEY).await.unwrap() })
}

#[test]
fn leader_dropped_as_a_joiner_arrives() {
    model(|| {
        let cache = cache();
        let (leader, joiner) = (call(&cache, 1, true).run(), call(&cache, 2, false));
        let (joiner, ()) = race(|| joiner.run(), || drop(leader));
        assert_eq!((joiner.finish(), cache.get(&KEY)), (Some(2), Some(2)));
    });
}

#[test]
fn leader_dropped_as_its_heir_leaves() {
    model(|| {
        let cache = cache();
        let leader = call(&cache, 1, true).run();
        let [first, second, third] = [2, 3, 4].map(|value| call(&cache, value, false).run());
        race(|| drop((first, third)), || drop(leader));
        assert_eq!(second.finish(), Some(3));
    });
}

#[test]
fn leader_lands_as_a_joiner_arrives() {
    model(|| {
        let cache = cache();
        let (leader, joiner) = (call(&cache, 1, true).run(), call(&cache, 2, false));
        let (joiner, leader) = race(|| joiner.run(), || leader.resume());
        assert_eq!((leader.finish(), joiner.finish()), (Some(1), Some(1)));
    });
}

#[test]
fn invalidation_against_a_load() {
    model(|| {
        let cache = cache();
        let old = call(&cache, 1, true).run();
        let (old, new) = race(
            || old.resume(),
            || {
                cache.invalidate(&KEY);
                call(&cache, 2, false).run()
            },
        );
        assert_eq!((old.finish(), new.finish(), cache.get(&KEY)), (Some(1), Some(2), Some(2)));
    });
}
