//! The tables that add commands or act without a user: schedules, triggers, hooks and aliases.

use std::collections::HashSet;
use std::path::Path;

use super::project::normalize_command_name;
use super::settings::{get_config_directory, read_listen_address, read_url, set_if_some};
use super::table::TableReader;
use crate::{Alias, CommandAction, Config, CustomCommand, HOOK_EVENTS, Hook, HookAction, Trigger, Webhook};

pub fn read_automation(root: &TableReader<'_>, config: &mut Config) {
    let cron = root.get_table("cron");
    set_if_some(&mut config.cron.silent, cron.get_bool("silent"));
    config.cron.new_session_per_run =
        cron.get_choice("session_mode", &["reuse", "new_per_run"]) == Some("new_per_run");
    let relay = root.get_table("relay");
    set_if_some(&mut config.relay.timeout_secs, relay.get_positive("timeout_secs"));
    set_if_some(&mut config.relay.max_depth, relay.get_positive("max_depth"));
    let directory = get_config_directory(config);
    config.hooks = read_entries(root, "hooks", "an `event`, and a `command` or a `url`", read_hook);
    config.commands = read_entries(root, "commands", "a `name`, and either `prompt` or `exec`", |table| {
        read_custom_command(table, &directory)
    });
    config.aliases = read_entries(root, "aliases", "a `name` and a `command`", |table| {
        table
            .get_string("name")
            .zip(table.get_string("command"))
            .map(|(name, command)| Alias { name, command })
    });
    let mut names = HashSet::new();
    config.triggers = read_entries(root, "triggers", "a `name` of its own and a `token`", |table| {
        let trigger =
            read_trigger(table).filter(|trigger| names.insert(trigger.name.to_ascii_lowercase()))?;
        if trigger.project.as_ref().is_some_and(|name| config.find_project(name).is_none()) {
            table.warn("project", "names no project, so every call of this trigger is refused; correct it");
        }
        Some(trigger)
    });
    if !read_webhook(&root.get_table("webhook"), &mut config.webhook) {
        config.triggers.clear();
    }
}

fn read_entries<T>(
    root: &TableReader<'_>,
    name: &'static str,
    requirements: &str,
    mut read: impl FnMut(&TableReader<'_>) -> Option<T>,
) -> Vec<T> {
    let read_or_warn = |table: TableReader<'_>| {
        let entry = read(&table);
        if entry.is_none() {
            table.report.warn(table.key(), format!("is ignored: it needs {requirements}"));
        }
        entry
    };
    root.get_tables(name).into_iter().filter_map(read_or_warn).collect()
}

fn read_hook(table: &TableReader<'_>) -> Option<Hook> {
    let event = table.get_choice("event", &[HOOK_EVENTS, &["*"]].concat());
    // The URL of a chat's incoming webhook is a credential, so it is registered as a secret.
    table.get_secret("url");
    let timeout_secs = table.get_positive("timeout").unwrap_or(10);
    let action = match (
        table.get_choice("type", &["command", "http"]),
        table.get_string("command"),
        read_url(table, "url"),
    ) {
        (Some("command") | None, Some(command), _) => HookAction::Command(command),
        (Some("http") | None, _, Some(url)) => HookAction::Http(url),
        _ => return None,
    };
    Some(Hook { event: event?.to_owned(), action, timeout_secs })
}

fn read_custom_command(table: &TableReader<'_>, directory: &Path) -> Option<CustomCommand> {
    let name = table.get_string("name");
    let description = table.get_string("description").unwrap_or_default();
    let action =
        match (table.get_string("prompt"), table.get_string("exec"), table.get_path("work_dir", directory)) {
            (Some(prompt), None, _) => CommandAction::Prompt(prompt),
            (None, Some(line), work_dir) => CommandAction::Exec { line, work_dir },
            _ => return None,
        };
    Some(CustomCommand { name: normalize_command_name(&name?), description, action })
}

fn read_trigger(table: &TableReader<'_>) -> Option<Trigger> {
    let [name, project, session, prompt] =
        ["name", "project", "session", "prompt"].map(|key| table.get_string(key));
    Some(Trigger { token: table.get_secret("token")?, name: name?, project, session, prompt })
}

/// Returns `false` if the listener is disabled.
fn read_webhook(table: &TableReader<'_>, webhook: &mut Webhook) -> bool {
    if let Some(port) = table.get_positive("port") {
        webhook.listen.set_port(port);
    }
    set_if_some(&mut webhook.listen, read_listen_address(table));
    set_if_some(
        &mut webhook.path,
        table.get_string("path").map(|path| format!("/{}", path.trim_matches('/'))),
    );
    let enabled = table.get_bool("enabled");
    let token = table.get_secret("token");
    if enabled == Some(true) && token.is_none() {
        table.warn("token", "is missing, so only [[triggers]] with tokens of their own are served; set one");
    }
    webhook.token = token.filter(|_| enabled != Some(false));
    enabled != Some(false)
}
