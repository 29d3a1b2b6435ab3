//! Reads one table leniently: any letter case, a number for a string, a comma-separated string for a list,
//! `""` for unset. An invalid value causes a warning and counts as absent. Keys that were never read are
//! added to the report when the table is dropped.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use unicode_normalization::UnicodeNormalization;

use super::report::{LoadReport, join_key};
use super::unknown_keys::UnknownKey;
use crate::{Secret, home_dir};

const MAX_ENTRIES: usize = 1000;
pub const COMMAS: [char; 3] = [',', '，', '、'];

pub struct TableReader<'a> {
    entries: Option<&'a Map<String, Value>>,
    /// Such as `projects[0].agent`.
    key: String,
    /// The same without indices, as a header spells it.
    header: String,
    requested_keys: RefCell<Vec<&'static str>>,
    pub report: &'a LoadReport,
}

impl<'a> TableReader<'a> {
    pub fn root(entries: &'a Map<String, Value>, report: &'a LoadReport) -> Self {
        Self {
            entries: Some(entries),
            key: String::new(),
            header: String::new(),
            requested_keys: RefCell::default(),
            report,
        }
    }

    /// An absent table reads as an empty one.
    pub fn get_table(&self, name: &'static str) -> Self {
        let entries = self.convert(name, "a table", Value::as_object);
        self.child(self.full_key(name), name, entries)
    }

    /// The entries of `[[name]]`. A lone `[name]` is one entry.
    pub fn get_tables(&self, name: &'static str) -> Vec<Self> {
        let key = self.full_key(name);
        let entry = |(index, value): (usize, &'a Value)| {
            Some(self.child(format!("{key}[{index}]"), name, Some(value.as_object()?)))
        };
        let entries = self.convert(name, "a list of tables", |value| match value {
            Value::Array(values) if values.len() > MAX_ENTRIES => {
                self.error(name, format!("has more than {MAX_ENTRIES} entries; remove some"));
                Some(Vec::new())
            }
            Value::Array(values) => values.iter().enumerate().map(entry).collect(),
            value => Some(vec![self.child(key.clone(), name, Some(value.as_object()?))]),
        });
        entries.unwrap_or_default()
    }

    /// Returns the subtables of `name`, whose names the user chooses.
    pub fn get_named_tables(&self, name: &'static str) -> Vec<(&'a str, Self)> {
        let key = self.full_key(name);
        let entry = |(table_name, value): (&'a String, &'a Value)| {
            Some((
                table_name.as_str(),
                self.child(join_key(&key, table_name), &format!("{name}.*"), Some(value.as_object()?)),
            ))
        };
        let entries =
            self.convert(name, "a table of tables", |value| value.as_object()?.iter().map(entry).collect());
        entries.unwrap_or_default()
    }

    pub fn get_string(&self, name: &'static str) -> Option<String> {
        self.convert(name, "text in quotes", scalar_to_string).map(|text| text.trim().to_owned())
    }

    pub fn get_secret(&self, name: &'static str) -> Option<Secret> {
        let secret = Secret::new(self.get_string(name)?);
        self.report.secrets.borrow_mut().push(secret.clone());
        Some(secret)
    }

    /// Reads a secret that is redacted but stays in agents' environments, since an agent may sign in with it.
    pub fn get_shared_secret(&self, name: &'static str) -> Option<Secret> {
        let secret = Secret::new(self.get_string(name)?);
        self.report.agent_secrets.borrow_mut().push(secret.clone());
        Some(secret)
    }

    pub fn get_bool(&self, name: &'static str) -> Option<bool> {
        self.convert(name, "true or false", |value| match normalize_key(&scalar_to_string(value)?).as_str() {
            "true" | "on" | "yes" | "1" => Some(true),
            "false" | "off" | "no" | "0" => Some(false),
            _ => None,
        })
    }

    pub fn get_number<N: std::str::FromStr>(&self, name: &'static str) -> Option<N> {
        self.convert(name, "a whole number, not negative and not too large", |value| {
            let digits = normalize_text(&scalar_to_string(value)?);
            digits.trim_suffix(".0").parse().ok()
        })
    }

    /// A number for which 0 means unset.
    pub fn get_positive<N: std::str::FromStr + Default + PartialEq>(&self, name: &'static str) -> Option<N> {
        self.get_number(name).filter(|number| *number != N::default())
    }

    /// A number with a fraction, for which 0 means unset.
    pub fn get_positive_float(&self, name: &'static str) -> Option<f64> {
        self.read_decimal(name).filter(|amount| *amount > 0.0)
    }

    /// Reads a finite number that is zero or greater.
    pub fn read_decimal(&self, name: &'static str) -> Option<f64> {
        self.convert(name, "a number, not negative", |value| {
            normalize_text(&scalar_to_string(value)?)
                .parse()
                .ok()
                .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        })
    }

    pub fn get_choice(&self, name: &'static str, choices: &[&'static str]) -> Option<&'static str> {
        self.convert(name, &format!("one of {}", choices.join(", ")), |value| {
            let input = normalize_key(&scalar_to_string(value)?);
            choices.iter().copied().find(|choice| normalize_key(choice) == input)
        })
    }

    /// An array, or one string with commas.
    pub fn get_list(&self, name: &'static str) -> Option<Vec<String>> {
        let items = self.convert(name, "a list, or text with commas", parse_list)?;
        Some(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
    }

    /// A list of names that hold no spaces, however they are separated.
    pub fn get_names(&self, name: &'static str) -> Option<Vec<String>> {
        Some(split_names(&self.get_list(name)?))
    }

    /// An array, or one string split as a shell would.
    pub fn get_argv(&self, name: &'static str) -> Option<Vec<String>> {
        self.convert(name, "a list, or a command line with balanced quotes", |value| match value {
            Value::Array(items) => items.iter().map(scalar_to_string).collect(),
            value => shell_words::split(&scalar_to_string(value)?).ok(),
        })
    }

    /// A command whose program may start with `~`.
    pub fn get_command(&self, name: &'static str) -> Option<Vec<String>> {
        let mut argv = self.get_argv(name)?;
        let program = argv.first_mut()?;
        *program = expand_home(program).to_string_lossy().into_owned();
        Some(argv)
    }

    pub fn get_path(&self, name: &'static str, base: &Path) -> Option<PathBuf> {
        Some(base.join(expand_home(&self.get_string(name)?)).components().collect())
    }

    pub fn get_string_map(&self, name: &'static str) -> BTreeMap<String, String> {
        let pairs = self.convert(name, "a table of texts", |value| {
            value
                .as_object()?
                .iter()
                .map(|(name, value)| Some((name.clone(), scalar_to_string(value)?)))
                .collect()
        });
        pairs.unwrap_or_default()
    }

    /// Returns the unconverted value. An empty string counts as absent.
    pub fn get_raw(&self, name: &'static str) -> Option<&'a Value> {
        self.requested_keys.borrow_mut().push(name);
        self.find_entry(name)
            .map(|(_, value)| value)
            .filter(|value| !value.as_str().is_some_and(|s| s.trim().is_empty()))
    }

    /// The variable that this key needs and the environment lacks.
    pub fn find_unset_variable(&self, name: &str) -> Option<&'a String> {
        self.report.unset_variables.get(&self.full_key(name))
    }

    /// Like [`Self::find_unset_variable`], for `entry` of the string map `name`.
    pub fn find_unset_variable_in(&self, name: &str, entry: &str) -> Option<&'a String> {
        self.report.unset_variables.get(&join_key(&self.full_key(name), entry))
    }

    /// Suppresses unknown-key warnings for this table, whose keys cannot be validated.
    pub fn ignore_remaining_keys(&mut self) {
        self.entries = None;
    }

    pub fn warn(&self, name: &str, message: impl Into<String>) {
        self.report.warn(&self.full_key(name), message);
    }

    /// Warns that `component` cannot run because of the key `name`, and returns `reason`.
    pub fn warn_disabled(&self, name: &str, component: &str, reason: String) -> Option<String> {
        self.report
            .replace_warnings(&self.full_key(name), format!("{reason}; {component} is down until then"));
        Some(reason)
    }

    pub fn error(&self, name: &str, message: impl Into<String>) {
        self.report.error(&self.full_key(name), message);
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    fn convert<T>(
        &self,
        name: &'static str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = read(self.get_raw(name)?);
        if value.is_none() {
            self.warn(name, format!("must be {expected}; this value is ignored"));
        }
        value
    }

    fn find_entry(&self, name: &str) -> Option<(&'a String, &'a Value)> {
        let entries = self.entries?;
        // A longer table is refused for its unknown keys, and that should be quick.
        let find_normalized = || {
            let normalized = normalize_key(name);
            entries.iter().take(2 * MAX_ENTRIES).find(|(written, _)| normalize_key(written) == normalized)
        };
        entries.get_key_value(name).or_else(find_normalized)
    }

    fn full_key(&self, name: &str) -> String {
        join_key(&self.key, self.find_entry(name).map_or(name, |(written, _)| written))
    }

    fn child(&self, key: String, name: &str, entries: Option<&'a Map<String, Value>>) -> Self {
        Self {
            entries,
            key,
            header: join_key(&self.header, name),
            requested_keys: RefCell::default(),
            report: self.report,
        }
    }
}

impl Drop for TableReader<'_> {
    fn drop(&mut self) {
        let requested_keys = self.requested_keys.take();
        self.report
            .known_keys
            .borrow_mut()
            .extend(requested_keys.iter().map(|name| (self.header.clone(), *name)));
        let read: Vec<_> = requested_keys
            .iter()
            .filter_map(|name| self.find_entry(name))
            .map(|(written, _)| written)
            .collect();
        let unread = self.entries.into_iter().flatten().filter(|(written, _)| !read.contains(written));
        self.report.unknown_keys.borrow_mut().extend(unread.map(|(name, value)| UnknownKey {
            table_key: self.key.clone(),
            table_header: self.header.clone(),
            name: name.clone(),
            value: value.clone(),
        }));
    }
}

/// The form in which names are compared: lower case, with no spaces, hyphens or underscores.
pub fn normalize_key(name: &str) -> String {
    name.nfkc()
        .filter(|c| !matches!(c, '-' | '_') && !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Full-width letters and special spaces become ordinary ones.
pub fn normalize_text(text: &str) -> String {
    text.nfkc().collect::<String>().trim().to_owned()
}

fn scalar_to_string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

pub fn expand_home(path: &str) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| home_dir().join(rest))
}

/// Parses an array of scalars, or one comma-separated string.
pub fn parse_list(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(scalar_to_string).collect(),
        value => Some(scalar_to_string(value)?.split(COMMAS).map(str::to_owned).collect()),
    }
}

/// Splits each of `items` at commas, semicolons and whitespace.
pub fn split_names(items: &[String]) -> Vec<String> {
    let joined = normalize_text(&items.join(","));
    let names = joined.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
