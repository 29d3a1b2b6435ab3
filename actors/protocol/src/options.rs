//! The `options` table of a platform or an agent. Each adapter declares its keys as data; the
//! config crate checks a file against them, so an adapter reads values that are already clean.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionSpec {
    pub name: &'static str,
    pub value_type: ValueType,
    /// If the option is missing, the platform or agent is reported as down.
    pub required: bool,
    /// One line for the setup wizard and the example config.
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Text,
    /// Text that is scrubbed from logs and chats, and kept out of agents' environments.
    Secret,
    Flag,
    Number,
    /// An array, or one string with commas.
    List,
    /// An array, or one string split as a shell would.
    Words,
    /// One of these, in any letter case.
    Choice(&'static [&'static str]),
}

impl OptionSpec {
    pub const fn required(name: &'static str, value_type: ValueType, help: &'static str) -> Self {
        Self { name, value_type, required: true, help }
    }

    pub const fn optional(name: &'static str, value_type: ValueType, help: &'static str) -> Self {
        Self { name, value_type, required: false, help }
    }
}

/// Values of the types that their [`OptionSpec`] declares. An empty string is omitted as unset.
#[derive(Clone, Default, PartialEq)]
pub struct Options(pub BTreeMap<String, Value>);

impl Options {
    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub fn get_bool(&self, key: &str) -> Option<bool> {
        self.0.get(key)?.as_bool()
    }

    pub fn get_u64(&self, key: &str) -> Option<u64> {
        self.0.get(key)?.as_u64()
    }

    pub fn get_list(&self, key: &str) -> Vec<String> {
        let items = self.0.get(key).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

/// Shows the keys only, since values may be secrets.
impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}
