use std::path::Path;

use anyhow::{Context as _, ensure};
use serde_json::{Value, json};
use tetherline_config::{LoadResult, Platform, Project};
use tetherline_protocol::options::{OptionSpec, ValueType};

use super::{AlreadyReported, Run};
use crate::context::{self, Context};
use crate::output::{escape_control_chars, format_table, print_json};

/// Check the config file, or print an example
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say whether the daemon would start, and warn of keys that do nothing
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a config that documents every key
    Example,
    /// Print the path of the file in use
    Path,
    /// Use ./config.toml whenever tetherline runs in this directory
    Trust,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self.action {
            Action::Check { json } => {
                let loaded = context.load_config();
                if json {
                    print_json(&build_summary(&loaded))?
                } else {
                    print_summary(&loaded)
                }
                ensure!(loaded.errors.is_empty(), AlreadyReported);
            }
            Action::Example => print!("{}", build_example()),
            Action::Path => {
                let path =
                    context.config_path().context("there is no config file; `tetherline init` writes one")?;
                println!("{}", std::path::absolute(path)?.display());
            }
            Action::Trust => {
                context::trust_config(Path::new("config.toml"))?;
                println!("./config.toml is trusted.");
            }
        }
        Ok(())
    }
}

/// The keys of single platforms and agents come from the adapters, so they are never out of date.
fn build_example() -> String {
    let platforms = tetherline_platforms::list_kinds()
        .into_iter()
        .map(|kind| ("platforms", kind.name, kind.option_specs));
    let agents = tetherline_agents::list_kinds().iter().map(|kind| ("agent", kind.name, kind.option_specs));
    let section = |(table, name, keys): (&str, &str, &[OptionSpec])| {
        let row = |key: &OptionSpec| {
            let value_type = match key.value_type {
                ValueType::Choice(choices) => choices.join("|"),
                value_type => format!("{value_type:?}").to_lowercase(),
            };
            [
                format!("#   {}", key.name),
                value_type + if key.required { ", required" } else { "" },
                key.help.to_owned(),
            ]
        };
        format!(
            "\n# [projects.{table}.options] with type = \"{name}\" also takes:\n{}",
            format_table(keys.iter().map(row))
        )
    };
    let sections = platforms.chain(agents).filter(|(.., keys)| !keys.is_empty()).map(section);
    tetherline_config::EXAMPLE_CONFIG.to_owned() + &sections.collect::<String>()
}

pub fn build_summary(loaded: &LoadResult) -> Value {
    let platform = |entry: &Platform| json!({ "type": entry.kind, "access": entry.allow_from.label() });
    let project = |project: &Project| {
        json!({
            "name": project.name,
            "agent": project.program.kind,
            "work_dir": project.program.work_dir.to_string_lossy(),
            "platforms": project.platforms.iter().map(platform).collect::<Vec<_>>(),
        })
    };
    let projects: Vec<_> = loaded.config.projects.iter().map(project).collect();
    json!({ "projects": projects, "warnings": loaded.warnings, "errors": loaded.errors })
}

fn print_summary(loaded: &LoadResult) {
    match &loaded.config.path {
        Some(path) => println!("{}", path.display()),
        None => println!("There is no config file, so the current directory is served."),
    }
    let rows = loaded.config.projects.iter().map(|project| {
        let platforms =
            project.platforms.iter().map(|entry| format!("{} ({})", entry.kind, entry.allow_from.label()));
        let work_dir = project.program.work_dir.display().to_string();
        [
            format!("  {}", project.name),
            project.program.kind.clone(),
            work_dir,
            platforms.collect::<Vec<_>>().join(", "),
        ]
    });
    print!("{}", format_table(rows));
    for (label, diagnostics) in [("warning", &loaded.warnings), ("error", &loaded.errors)] {
        diagnostics
            .iter()
            .for_each(|diagnostic| println!("{label}: {}", escape_control_chars(&diagnostic.to_string())));
    }
    println!(
        "{}",
        if loaded.errors.is_empty() { "The daemon would start." } else { "The daemon would not start." }
    );
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use toml_edit::{DocumentMut, Item, TableLike};

    use crate::context::with_kinds;

    fn collect_keys(prefix: &str, table: &dyn TableLike, keys: &mut BTreeSet<String>) {
        for (name, item) in table.iter() {
            let is_named_by_user =
                ["roles.", "limit.platforms.", "prices."].iter().any(|parent| prefix.ends_with(parent));
            let key = format!("{prefix}{}", if is_named_by_user { "*" } else { name });
            match item {
                Item::ArrayOfTables(tables) => {
                    tables.iter().for_each(|element| collect_keys(&format!("{key}."), element, keys))
                }
                Item::Table(table) => collect_keys(&format!("{key}."), table, keys),
                _ => {}
            }
            keys.insert(key);
        }
    }

    #[test]
    fn the_example_has_every_key_that_is_read_and_no_other() {
        let is_setting = |line: &&str| !line.is_empty() && !line.starts_with(' ');
        let lines = super::build_example();
        let text: Vec<_> =
            lines.lines().map(|line| line.strip_prefix('#').filter(is_setting).unwrap_or(line)).collect();
        let text = text.join("\n").replace("${", "{");
        let loaded = with_kinds(|kinds| tetherline_config::load_text(&text, None, kinds));
        let diagnostic_keys: Vec<_> =
            loaded.errors.iter().chain(&loaded.warnings).map(|diagnostic| diagnostic.key.as_str()).collect();
        assert_eq!(diagnostic_keys, ["projects[0].agent.options.sandbox"], "{:#?}", loaded.warnings);

        let mut keys = BTreeSet::new();
        collect_keys("", text.parse::<DocumentMut>().unwrap().as_table(), &mut keys);
        let rejected_or_legacy = [
            "projects.mode",
            "projects.permission_review",
            "projects.run_as_user",
            "projects.agent.options.cli_path",
            "projects.agent.options.command",
            "projects.agent.options.permission_profile",
            "projects.agent.options.run_as_user",
        ];
        for (table_path, name) in loaded.known_keys {
            let table_path = table_path
                .replace("projects.display", "display")
                .replace("projects.agent.providers", "providers");
            let key = format!("{table_path}.{name}").trim_start_matches('.').to_owned();
            let is_adapter_key = table_path.ends_with("options") && text.contains(&format!("#   {name} "));
            assert!(
                keys.contains(&key) || is_adapter_key || rejected_or_legacy.contains(&key.as_str()),
                "{key} is not in the example"
            );
        }
    }
}
