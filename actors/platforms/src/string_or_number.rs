//! A JSON scalar that a vendor sends as a string, as a number or not at all.

use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Empty for `null` and for non-scalar values. A 64-bit ID keeps all its digits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StringOrNumber(pub String);

impl StringOrNumber {
    pub fn non_empty(&self) -> Option<&str> {
        (!self.is_empty()).then_some(self)
    }

    pub fn to_number<T: FromStr>(&self) -> Option<T> {
        self.parse().ok()
    }
}

impl Deref for StringOrNumber {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for StringOrNumber {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self)
    }
}

impl<'de> Deserialize<'de> for StringOrNumber {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            Value::Bool(flag) => flag.to_string(),
            Value::Null | Value::Array(_) | Value::Object(_) => String::new(),
        }))
    }
}
