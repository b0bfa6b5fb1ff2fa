//! The bytes of a stored value: its format's number and a colon, and then what that format says.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT_1: &[u8] = b"1:";

#[derive(Serialize, Deserialize)]
struct Format1<V> {
    ttl_ms: u64,
    value: V,
}

pub(super) fn encode<V: Serialize>(value: &V, ttl: Duration) -> serde_json::Result<Vec<u8>> {
    let (mut bytes, ttl_ms) = (FORMAT_1.to_vec(), ttl.as_millis().try_into().unwrap_or(u64::MAX));
    serde_json::to_writer(&mut bytes, &Format1 { ttl_ms, value })?;
    Ok(bytes)
}

/// Gives the value and its time to live, or `None` for another format, another type or damage.
pub(super) fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Option<(V, Duration)> {
    let Format1 { ttl_ms, value } = serde_json::from_slice(bytes.strip_prefix(FORMAT_1)?).ok()?;
    Some((value, Duration::from_millis(ttl_ms)))
}

#[cfg(test)]
mod tests {
    use resilix_core::random::{Random, SeededRandom};

    use super::*;

    const FIXTURE: &[u8] = include_bytes!("../../tests/fixtures/value-format-1");

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Price {
        item: String,
        cents: u64,
        tax: f64,
        sizes: Vec<Option<u8>>,
    }

    #[test]
    fn format_1_is_the_committed_fixture() {
        let price =
            Price { item: "lámpara \"XL\"".into(), cents: u64::MAX, tax: 0.21, sizes: vec![Some(3), None] };
        let ttl = Duration::from_secs(60);
        assert_eq!(encode(&price, ttl).unwrap(), FIXTURE);
        assert_eq!(decode(FIXTURE), Some((price, ttl)));
    }

    #[test]
    fn another_format_or_type_is_a_miss() {
        assert_eq!(decode::<Price>(&[b"2", &FIXTURE[1..]].concat()), None);
        assert_eq!(decode::<Price>(&[b"1", FIXTURE].concat()), None);
        assert_eq!(decode::<u64>(FIXTURE), None);
    }

    #[test]
    fn truncated_or_deeply_nested_bytes_are_a_miss() {
        assert!((0..FIXTURE.len()).all(|length| decode::<Price>(&FIXTURE[..length]).is_none()));
        let nested = format!(r#"1:{{"ttl_ms":1,"value":{}"#, "[".repeat(100_000));
        assert_eq!(decode::<serde_json::Value>(nested.as_bytes()), None);
    }

    #[test]
    fn no_stored_bytes_make_the_decoder_panic() {
        let mut random = SeededRandom::new(1);
        let mut below = |bound: usize| random.draw() as usize % bound;
        let mut decoded = 0;
        for _ in 0..20_000 {
            let mut bytes = FIXTURE.to_vec();
            let edits = 1 << below(6);
            for _ in 0..edits {
                let at = below(bytes.len());
                match below(4) {
                    0 => bytes[at] = below(256) as u8,
                    1 => bytes.insert(at, FIXTURE[below(FIXTURE.len())]),
                    2 => _ = bytes.splice(at..at, [b'9'; 30]),
                    _ => _ = bytes.remove(at),
                }
            }
            decode::<serde_json::Value>(&bytes);
            if let Some((price, ttl)) = decode::<Price>(&bytes) {
                decoded += 1;
                assert_eq!(decode(&encode(&price, ttl).unwrap()), Some((price, ttl)));
            }
        }
        assert!(decoded > 100, "only {decoded} inputs reached the end of the decoder");
    }
}
