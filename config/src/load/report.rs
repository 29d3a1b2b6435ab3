//! The diagnostics and secrets collected while loading a config.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::LoadResult;
use super::unknown_keys::UnknownKey;
use crate::{Config, Secret};

/// A warning or an error. `message` never contains the value of a key that could be a secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    /// Such as `projects[0].agent.type`; empty for the file as a whole.
    #[serde(rename = "key")]
    pub key: String,
    #[serde(rename = "line")]
    pub line: Option<usize>,
    #[serde(rename = "message")]
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(formatter, "{}: ", self.key)?;
        }
        formatter.write_str(&self.message)
    }
}

#[derive(Default)]
pub struct LoadReport {
    pub lines: HashMap<String, usize>,
    /// The keys whose value names a variable that is not set, with that variable.
    pub unset_variables: HashMap<String, String>,
    pub warnings: RefCell<Vec<Diagnostic>>,
    pub errors: RefCell<Vec<Diagnostic>>,
    pub unknown_keys: RefCell<Vec<UnknownKey>>,
    pub known_keys: RefCell<BTreeSet<(String, &'static str)>>,
    pub secrets: RefCell<Vec<Secret>>,
    pub agent_secrets: RefCell<Vec<Secret>>,
}

impl LoadReport {
    pub fn warn(&self, key: &str, message: impl Into<String>) {
        self.warnings.borrow_mut().push(self.build_diagnostic(key, message.into()));
    }

    /// Adds a warning that replaces the earlier ones for `key`.
    pub fn replace_warnings(&self, key: &str, message: String) {
        self.warnings.borrow_mut().retain(|earlier| earlier.key != key);
        self.warn(key, message);
    }

    pub fn error(&self, key: &str, message: impl Into<String>) {
        self.errors.borrow_mut().push(self.build_diagnostic(key, message.into()));
    }

    pub fn finish(self, config: Config) -> LoadResult {
        let mut warnings = self.warnings.into_inner();
        warnings.sort_by_key(|warning| warning.line);
        LoadResult {
            config: Config {
                secrets: self.secrets.into_inner(),
                agent_secrets: self.agent_secrets.into_inner(),
                ..config
            },
            warnings,
            errors: self.errors.into_inner(),
            known_keys: self.known_keys.into_inner(),
        }
    }

    /// A key that the file lacks gets the line of the nearest table that it has.
    fn build_diagnostic(&self, key: &str, message: String) -> Diagnostic {
        let parents = key.rmatch_indices(['.', '[']).filter_map(|(end, _)| key.get(..end));
        let line = [key].into_iter().chain(parents).find_map(|key| self.lines.get(key)).copied();
        Diagnostic { key: key.to_owned(), line, message }
    }
}

pub fn join_key(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
