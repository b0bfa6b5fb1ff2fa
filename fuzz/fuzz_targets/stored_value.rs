//! Decodes what a Redis key may hold. Whatever decodes must survive being stored again.

#![no_main]

// The module is private to its crate.
#[path = "../../integrations/redis/src/store/value.rs"]
mod value;

use std::collections::BTreeMap;
use std::fmt::Debug;

use libfuzzer_sys::fuzz_target;
use serde::Serialize;
use serde::de::DeserializeOwned;

fuzz_target!(|bytes: &[u8]| {
    // The input stands for the whole entry, its time to live, and its value.
    let entries = [
        bytes.to_vec(),
        [br#"1:{"value":0,"ttl_ms":"#, bytes, b"}"].concat(),
        [br#"1:{"ttl_ms":1,"value":"#, bytes, b"}"].concat(),
    ];
    for entry in entries {
        round_trip::<serde_json::Value>(&entry);
        round_trip::<BTreeMap<i64, String>>(&entry);
        round_trip::<Vec<Option<i128>>>(&entry);
    }
});

fn round_trip<V: Serialize + DeserializeOwned + PartialEq + Debug>(entry: &[u8]) {
    if let Some((decoded, ttl)) = value::decode::<V>(entry) {
        assert_eq!(value::decode(&value::encode(&decoded, ttl).unwrap()), Some((decoded, ttl)));
    }
}
