//! Redis keys: `resilix:NAMESPACE:KIND:PARTS`.
//!
//! The namespace and the kind hold no colon and the parts are a JSON array, so no text in one part
//! can be read as another.

use std::sync::Arc;

use resilix_core::ConfigError;
use serde::Serialize;

use crate::Error;

pub(crate) const LONGEST_KEY: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Namespace(Arc<str>);

impl Namespace {
    pub(crate) fn new(name: &str) -> Result<Self, ConfigError> {
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        if !plain || !(1..=64).contains(&name.len()) {
            return Err(ConfigError::new(
                "namespace",
                "must be 1 to 64 ASCII letters, digits, '_', '-' or '.'",
            ));
        }
        Ok(Self(name.into()))
    }

    /// `parts` is a tuple or an array.
    pub(crate) fn key(&self, kind: &'static str, parts: impl Serialize) -> Result<Vec<u8>, Error> {
        let mut key = format!("resilix:{}:{kind}:", self.0).into_bytes();
        serde_json::to_writer(&mut key, &parts).map_err(Error::Encode)?;
        if key.len() > LONGEST_KEY { Err(Error::KeyTooLong(key.len())) } else { Ok(key) }
    }
}
