//! `[[projects]]`.

use super::platform::{self, read_ids};
use super::settings::read_rate_limit;
use super::table::{TableReader, normalize_text};
use super::{Kinds, agent, providers};
use crate::{Approvers, Config, DisplaySettings, Platform, Project, UserRole, UserRoles};

pub fn read_projects(root: &TableReader<'_>, kinds: Kinds<'_>) -> Vec<Project> {
    let global_providers = providers::read_providers(root, kinds.agents);
    let shared_display = read_display(root, DisplaySettings::default());
    let mut projects: Vec<Project> = Vec::new();
    for table in root.get_tables("projects") {
        let mut project = read_project(&table, read_display(&table, shared_display.clone()));
        if project.name.is_empty() {
            table.error("name", "is missing; give each [[projects]] entry a name");
        } else if projects.iter().any(|earlier| earlier.name.eq_ignore_ascii_case(&project.name)) {
            table.error("name", format!("two projects are named \"{}\"; rename one", project.name));
        }
        agent::read_agent(&table.get_table("agent"), kinds.agents, &global_providers, &mut project);
        reject_unsupported_isolation(&table, &mut project);
        for entry in table.get_tables("platforms") {
            let mut platform = platform::read_platform(&entry, &project.name, kinds.platforms);
            check_shared_bot(&entry, &mut platform, &project, &projects);
            project.platforms.push(platform);
        }
        projects.push(project);
    }
    if projects.is_empty() {
        root.error("projects", "the file has no [[projects]] entry; `tetherline init` writes one");
    }
    projects
}

fn read_project(table: &TableReader<'_>, mut display: DisplaySettings) -> Project {
    let name = normalize_text(&table.get_string("name").unwrap_or_default());
    let (admin_from, has_wildcard) = read_ids(table, "admin_from");
    if has_wildcard {
        table.warn("admin_from", "\"*\" makes nobody an owner; list their ids, or use `tetherline pair`");
    }
    let approvers = match table.get_choice("approvers", &["requesters", "owners"]) {
        Some("requesters") => Approvers::Requesters,
        None if table.get_raw("approvers").is_none() => Approvers::Requesters,
        _ => Approvers::Owners,
    };
    read_indicators(table, &mut display);
    Project {
        name,
        admin_from,
        approvers,
        display,
        disabled_commands: read_disabled_commands(table).unwrap_or_default(),
        users: read_users(&table.get_table("users")),
        inject_sender: table.get_bool("inject_sender").unwrap_or(false),
        reset_on_idle_mins: table.get_number("reset_on_idle_mins").unwrap_or(0),
        agent_idle_mins: table.get_positive("agent_session_idle_timeout_mins"),
        filter_external_sessions: table.get_bool("filter_external_sessions").unwrap_or(false),
        daily_spend_per_user: table.get_positive_float("daily_spend_per_user"),
        daily_spend_per_project: table.get_positive_float("daily_spend_per_project"),
        worktree_per_thread: table.get_choice("worktree", &["off", "per_thread"]) == Some("per_thread"),
        worktree_setup: table.get_string("worktree_setup"),
        ..Project::default()
    }
}

/// Ignoring these keys would run the agent with more rights, or in another directory, than configured.
fn reject_unsupported_isolation(table: &TableReader<'_>, project: &mut Project) {
    if table.get_raw("run_as_user").is_some() {
        let reason = r#"`run_as_user` is not supported: use runner = ["sudo", "-n", "-iu", "USER"] instead"#;
        project.disabled_reason = table.warn_disabled("run_as_user", "this project", reason.to_owned());
    }
    if table.get_raw("permission_review").is_some() {
        let reason = r#"`permission_review` is not supported: put its approvers in `admin_from`, set approvers = "owners" and remove the table"#;
        project.disabled_reason = table.warn_disabled("permission_review", "this project", reason.to_owned());
        project.approvers = Approvers::Owners;
    }
    match table.get_string("mode").as_deref() {
        Some("multi-workspace") => {
            let reason = "multi-workspace is not supported: remove `mode`, set `work_dir` and use /dir";
            project.disabled_reason = table.warn_disabled("mode", "this project", reason.to_owned());
        }
        Some(_) => table.warn("mode", "is ignored: it belongs under [projects.agent.options]"),
        None => {}
    }
}

fn check_shared_bot(
    entry: &TableReader<'_>,
    platform: &mut Platform,
    project: &Project,
    earlier: &[Project],
) {
    if platform.disabled_reason.is_some() {
        return;
    }
    if project.platforms.iter().any(|other| other.bot == platform.bot) {
        let reason = "the project names this bot twice: remove one entry".to_owned();
        platform.disabled_reason = entry.warn_disabled("type", "the second", reason);
    }
    let differs = |other: &Platform| other.bot == platform.bot && other.options != platform.options;
    if let Some(first) = earlier.iter().find(|project| project.platforms.iter().any(differs)) {
        let message =
            format!("the project \"{}\" has the same bot, and its connection options are used", first.name);
        entry.warn("options", message);
    }
}

fn read_display(parent: &TableReader<'_>, mut display: DisplaySettings) -> DisplaySettings {
    let table = parent.get_table("display");
    let quiet = parent.get_bool("quiet").map(|quiet| if quiet { 0 } else { display.verbosity.max(1) });
    let by_mode = table
        .get_choice("mode", &["full", "compact", "quiet"])
        .map(|mode| if mode == "full" { 2 } else { 0 });
    let level = by_mode.or(quiet).unwrap_or(display.verbosity);
    let thinking = table.get_bool("thinking_messages").unwrap_or(level == 2);
    let tools = table.get_bool("tool_messages").unwrap_or(level >= 1);
    let by_parts = if thinking { 2 } else { u8::from(tools) };
    display.verbosity = table
        .get_choice("verbosity", &["0", "1", "2"])
        .and_then(|level| level.parse().ok())
        .unwrap_or(by_parts);
    display.name_prefix = table.get_string("name_prefix").or(display.name_prefix);
    display.thinking_max_len = table.get_number("thinking_max_len").unwrap_or(display.thinking_max_len);
    display.tool_max_len = table.get_number("tool_max_len").unwrap_or(display.tool_max_len);
    display.history_max_len = table.get_number("history_max_len").unwrap_or(display.history_max_len);
    read_indicators(&table, &mut display);
    display
}

fn read_indicators(table: &TableReader<'_>, display: &mut DisplaySettings) {
    display.footer = table.get_bool("reply_footer").unwrap_or(display.footer);
    display.context_indicator = table.get_bool("show_context_indicator").unwrap_or(display.context_indicator);
    display.workdir_indicator = table.get_bool("show_workdir_indicator").unwrap_or(display.workdir_indicator);
}

fn read_users(table: &TableReader<'_>) -> UserRoles {
    let role = |(name, role): (&str, TableReader<'_>)| {
        let (user_ids, has_wildcard) = read_ids(&role, "user_ids");
        let limit = read_rate_limit(&role.get_table("rate_limit"), Config::default().rate_limit);
        UserRole {
            name: name.to_owned(),
            user_ids,
            has_wildcard,
            disabled_commands: read_disabled_commands(&role),
            rate_limit: role.get_raw("rate_limit").map(|_| limit),
        }
    };
    UserRoles {
        default_role: table.get_string("default_role").unwrap_or_else(|| "member".to_owned()),
        roles: table.get_named_tables("roles").into_iter().map(role).collect(),
    }
}

fn read_disabled_commands(table: &TableReader<'_>) -> Option<Vec<String>> {
    Some(table.get_names("disabled_commands")?.iter().map(|name| normalize_command_name(name)).collect())
}

pub fn normalize_command_name(input: &str) -> String {
    input.trim_start_matches(['/', '／']).to_lowercase()
}
