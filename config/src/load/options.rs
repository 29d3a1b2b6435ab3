//! The keys that an adapter declares.

use serde_json::Value;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};

use super::table::TableReader;

/// Returns the values, and why `component` cannot run if a required option is missing.
pub fn read_options<'a>(
    table: &TableReader<'_>,
    specs: impl IntoIterator<Item = &'a OptionSpec>,
    component: &str,
) -> (Options, Option<String>) {
    let mut options = Options::default();
    let mut disabled_reason = None;
    for spec in specs {
        match read_value(table, spec) {
            Some(value) => drop(options.0.insert(spec.name.to_owned(), value)),
            None if spec.required => {
                let reason = match table.find_unset_variable(spec.name) {
                    Some(variable) => format!("`{}` is empty: export {variable}", spec.name),
                    None => {
                        format!("`{}` is missing: set it ({})", spec.name, spec.help.trim_end_matches('.'))
                    }
                };
                disabled_reason = disabled_reason.or(table.warn_disabled(spec.name, component, reason));
            }
            None => {}
        }
    }
    (options, disabled_reason)
}

fn read_value(table: &TableReader<'_>, spec: &OptionSpec) -> Option<Value> {
    Some(match spec.value_type {
        ValueType::Text => table.get_string(spec.name)?.into(),
        ValueType::Secret => table.get_secret(spec.name)?.expose().into(),
        ValueType::Flag => table.get_bool(spec.name)?.into(),
        ValueType::Number => table.get_number::<u64>(spec.name)?.into(),
        ValueType::List => table.get_list(spec.name)?.into(),
        ValueType::Words => table.get_argv(spec.name)?.into(),
        ValueType::Choice(choices) => table.get_choice(spec.name, choices)?.into(),
    })
}
