//! From text to a tree of values: the file, the environment's overrides, and `${VAR}`.

use std::ops::Range;

use figment::Figment;
use figment::providers::{Env, Format};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml_edit::{Document, Item, TableLike, TomlError};

use super::report::{Diagnostic, LoadReport, join_key};
use crate::Secret;

/// Each is set by `TETHERLINE_` and its name in capitals.
const ENV_OVERRIDES: &[(&str, &str)] = &[
    ("data_dir", "data_dir"),
    ("language", "language"),
    ("log_level", "log.level"),
    ("web_listen", "web.listen"),
];

pub fn parse_source(text: &str, report: &mut LoadReport) -> Option<Map<String, Value>> {
    let newline_offsets: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_of = |span: Range<usize>| newline_offsets.partition_point(|&offset| offset < span.start) + 1;
    match Document::parse(text) {
        Ok(document) => LineLocator { report, line_of: &line_of }.visit_table("", document.as_table()),
        Err(error) => {
            report.errors.get_mut().push(describe_syntax_error(text, &error, error.span().map(line_of)));
            return None;
        }
    }
    let variables = Env::prefixed("TETHERLINE_").ignore_empty(true).parser(|text| text.into());
    let overrides = variables.filter_map(|name| {
        ENV_OVERRIDES.iter().find(|(variable, _)| name == *variable).map(|(_, key)| (*key).into())
    });
    let Ok(mut values) = Figment::from(Toml::string(text)).merge(overrides).extract::<Map<_, _>>() else {
        report.error("", "the file holds a number or a date that cannot be read; put it in quotes");
        return None;
    };
    for (key, value) in &mut values {
        expand_value(key, value, report);
    }
    Some(values)
}

/// The parser that finds the lines also gives the values, so that the two always agree.
struct Toml;

impl Format for Toml {
    type Error = toml_edit::de::Error;

    const NAME: &'static str = "TOML";

    fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, Self::Error> {
        toml_edit::de::from_str(text)
    }
}

/// The line itself is never shown, since it may hold a secret.
fn describe_syntax_error(text: &str, error: &TomlError, line: Option<usize>) -> Diagnostic {
    let written = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
    let hint = if written.contains(['“', '”', '‘', '’', '＂']) {
        "; it has curly quotes, so retype them as plain \" quotes"
    } else if written.contains(['＝', '，', '［', '］', '【', '】', '＃', '．', '\u{3000}', '\u{a0}'])
    {
        "; it has full-width punctuation or a special space, so retype that in plain ASCII"
    } else if written.starts_with("```") {
        "; remove the ``` lines that were copied with it"
    } else if written.contains('\r') {
        "; save the file with LF or CRLF line endings"
    } else if written.contains('\\') {
        "; write text with backslashes in 'single quotes'"
    } else {
        ""
    };
    let message = format!("this is not valid TOML: {}{hint}", error.message().trim().replace('\n', ", "));
    Diagnostic { key: String::new(), line, message }
}

struct LineLocator<'a> {
    report: &'a mut LoadReport,
    line_of: &'a dyn Fn(Range<usize>) -> usize,
}

impl LineLocator<'_> {
    fn visit_table(&mut self, path: &str, table: &dyn TableLike) {
        for (name, item) in table.iter() {
            let key = join_key(path, name);
            self.record_line(&key, table.key(name).and_then(toml_edit::Key::span));
            if let Some(table) = item.as_table_like() {
                self.visit_table(&key, table);
            }
            let entries: Vec<(_, &dyn TableLike)> = match item {
                Item::ArrayOfTables(tables) => {
                    tables.iter().map(|table| (table.span(), table as _)).collect()
                }
                _ => (item.as_array().into_iter().flatten())
                    .filter_map(toml_edit::Value::as_inline_table)
                    .map(|table| (table.span(), table as _))
                    .collect(),
            };
            for (index, (span, table)) in entries.into_iter().enumerate() {
                let key = format!("{key}[{index}]");
                self.record_line(&key, span);
                self.visit_table(&key, table);
            }
        }
    }

    fn record_line(&mut self, key: &str, span: Option<Range<usize>>) {
        self.report.lines.extend(span.map(|span| (key.to_owned(), (self.line_of)(span))));
    }
}

fn expand_value(key: &str, value: &mut Value, report: &mut LoadReport) {
    match value {
        Value::String(text) => {
            *text = expand_variables(key, text, report);
            report.agent_secrets.get_mut().extend(find_url_password(text).map(Secret::new));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let key = if item.is_object() { format!("{key}[{index}]") } else { key.to_owned() };
                expand_value(&key, item, report);
            }
        }
        Value::Object(entries) => {
            entries.iter_mut().for_each(|(name, value)| expand_value(&join_key(key, name), value, report));
        }
        _ => {}
    }
}

fn find_url_password(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    let (user_info, _) = rest.split(['/', ' ']).next()?.rsplit_once('@')?;
    Some(user_info.split_once(':')?.1)
}

fn expand_variables(key: &str, text: &str, report: &mut LoadReport) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        let Some((name, after_name)) = parse_variable_name(after) else {
            expanded.push_str("${");
            rest = after;
            continue;
        };
        match std::env::var(name) {
            Ok(value) => expanded.push_str(&value),
            Err(_) => {
                report.warn(key, format!("the variable {name} is not set, so it reads as empty; export it"));
                report.unset_variables.insert(key.to_owned(), name.to_owned());
            }
        }
        rest = after_name;
    }
    expanded + rest
}

/// The names of the variables that a file's text refers to.
pub fn list_referenced_variables(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(parse_variable_name).map(|(name, _)| name)
}

fn parse_variable_name(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    let rest = rest.strip_prefix('}')?;
    name.starts_with(|c: char| !c.is_ascii_digit()).then_some((name, rest))
}
