use std::fmt;

use redis::RedisError;
use resilix_core::ConfigError;

use crate::key::LONGEST_KEY;

/// Why something could not be set up in Redis, or done there.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be used.
    Config(ConfigError),
    /// The address is invalid, or the server could not be reached or refused a command.
    Redis(RedisError),
    /// A Redis key would have this many bytes, with its namespace and tenant, which is over 1,024.
    KeyTooLong(usize),
    /// A key or a value cannot be written as JSON.
    Encode(serde_json::Error),
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::Redis(error) => write!(f, "Redis: {error}"),
            Self::KeyTooLong(length) => {
                write!(f, "the Redis key has {length} bytes, but may have at most {LONGEST_KEY}")
            }
            Self::Encode(error) => write!(f, "a key or value cannot be written as JSON: {error}"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Redis(error) => Some(error),
            Self::Encode(error) => Some(error),
            Self::Config(_) | Self::KeyTooLong(_) => None,
        }
    }
}
