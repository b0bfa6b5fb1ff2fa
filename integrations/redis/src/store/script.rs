//! Calling `entry.lua`.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use redis::{Script, ScriptInvocation};

static ENTRY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("entry.lua")));

/// The Redis keys of the cache's stamp, the key's stamp, the value and the lease.
pub(super) type Keys = [Vec<u8>; 4];

pub(super) fn action(name: &str, keys: &[Vec<u8>]) -> ScriptInvocation<'static> {
    let mut script = ENTRY.key(keys);
    script.arg(name);
    script
}

/// 128 random bits, for a stamp or a lease.
pub(super) fn token() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

/// Rounds up, since Redis refuses an expiry of zero.
pub(super) fn millis(duration: Duration) -> u64 {
    const CENTURY: u128 = 100 * 365 * 24 * 60 * 60 * 1000;
    duration.as_nanos().div_ceil(1_000_000).clamp(1, CENTURY) as u64
}
