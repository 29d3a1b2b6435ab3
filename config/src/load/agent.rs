//! `[projects.agent]` and its `options`.

use tetherline_protocol::agent::{AgentKind, Settings};

use super::table::{TableReader, expand_home, normalize_text};
use super::unknown_keys::format_unknown_name;
use super::{options, providers};
use crate::{Project, Provider, Runner, Secret, is_secret_name};

const COMPONENT: &str = "this project";

pub fn read_agent(
    agent: &TableReader<'_>,
    kinds: &[AgentKind],
    global_providers: &[Provider],
    project: &mut Project,
) {
    let mut table = agent.get_table("options");
    let current_dir = std::env::current_dir().unwrap_or_default();
    let program = &mut project.program;
    let work_dir = table.get_path("work_dir", &current_dir);
    project.has_configured_work_dir = work_dir.is_some();
    program.work_dir = work_dir.unwrap_or(current_dir);
    program.env = table.get_string_map("env");
    program.cmd = ["cmd", "cli_path", "command"]
        .map(|key| table.get_command(key))
        .into_iter()
        .flatten()
        .next()
        .unwrap_or_default();
    let keys = program.env.iter().filter(|(name, _)| is_secret_name(name));
    table.report.agent_secrets.borrow_mut().extend(keys.map(|(_, value)| Secret::new(value)));
    project.allowed_tools = table.get_list("allowed_tools").unwrap_or_default();
    read_runners(agent, &table, project);
    read_providers(agent, kinds, global_providers, project);

    let input = normalize_text(&agent.get_string("type").unwrap_or_default());
    let Some(kind) = kinds.iter().find(|kind| kind.matches_name(&input)) else {
        let names: Vec<_> = kinds.iter().map(|kind| kind.name).collect();
        let reason = match input.as_str() {
            "" => "the agent's `type` is missing: set it to one that `tetherline agents` lists".to_owned(),
            input => format_unknown_name("agent type", input, &names),
        };
        project.disabled_reason = agent.warn_disabled("type", COMPONENT, reason);
        project.program.kind = input;
        return table.ignore_remaining_keys();
    };
    kind.name.clone_into(&mut project.program.kind);
    let (mut options, down) = options::read_options(&table, kind.option_specs, COMPONENT);
    if !project.allowed_tools.is_empty() {
        options.0.insert("allowed_tools".to_owned(), project.allowed_tools.clone().into());
    }
    project.program.options = options;
    project.disabled_reason = project.disabled_reason.take().or(down);
    refuse_unsupported_restrictions(&table, kind, project);
    project.settings = read_settings(&table, kind);
    project.active_provider = read_active_provider(&table, project);
    let provider_unset_variable =
        project.active_provider.as_ref().and_then(|name| project.find_provider(name)?.unset_variable.clone());
    let unset_variables = [
        ("work_dir", table.find_unset_variable("work_dir")),
        ("env", providers::find_unset_env_variable(&table)),
        ("provider", provider_unset_variable.as_ref()),
    ];
    if let Some((key, variable)) =
        unset_variables.into_iter().find_map(|(key, variable)| Some((key, variable?)))
    {
        project.disabled_reason =
            table.warn_disabled(key, COMPONENT, format!("`{key}` is incomplete: export {variable}"));
    } else if project.runners.is_empty() {
        check_local_installation(agent, &table, kind, project);
    }
}

fn read_settings(table: &TableReader<'_>, kind: &AgentKind) -> Settings {
    let mode = table.get_string("mode").and_then(|input| {
        let names: Vec<_> = kind.modes.iter().map(|mode| mode.name).collect();
        match (kind.find_mode(&normalize_text(&input)), names.first()) {
            (Some(mode), _) => return Some(mode.name.to_owned()),
            (None, Some(default)) => {
                table.warn(
                    "mode",
                    format!(
                        "{}; until then it is \"{default}\"",
                        format_unknown_name("mode", &input, &names)
                    ),
                );
            }
            (None, None) => table.warn("mode", format!("has no effect: {} has no modes", kind.title)),
        }
        None
    });
    let read_choice = |key, choices: &[&'static str]| {
        if choices.is_empty() && table.get_raw(key).is_some() {
            table.warn(key, format!("has no effect: {} has no such setting", kind.title));
            return None;
        }
        table.get_choice(key, choices).map(str::to_owned)
    };
    Settings {
        mode,
        model: table.get_string("model"),
        effort: read_choice("reasoning_effort", kind.efforts),
        sandbox: read_choice("sandbox", kind.sandboxes),
        ..Settings::default()
    }
}

fn read_runners(agent: &TableReader<'_>, options: &TableReader<'_>, project: &mut Project) {
    let mut add = |table: &TableReader<'_>, key, name: Option<String>, max_live| {
        let prefix = table.get_command(key);
        // An agent that was meant to run elsewhere must not run here by mistake.
        let is_written =
            table.get_raw(key).is_some_and(|value| value.as_array().is_none_or(|argv| !argv.is_empty()));
        if table.find_unset_variable(key).is_some() || (is_written && prefix.is_none()) {
            project.disabled_reason = table.warn_disabled(
                key,
                COMPONENT,
                format!("its runner's `{key}` cannot be read: correct it"),
            );
        }
        let prefix = prefix.unwrap_or_default();
        let name =
            name.unwrap_or_else(|| if prefix.is_empty() { "local".to_owned() } else { prefix.join(" ") });
        if project.runners.iter().any(|runner| runner.name == name) {
            return table.warn("name", "an earlier runner has this name, so this one is ignored; rename it");
        }
        project.runners.push(Runner { name, prefix, max_live });
    };
    if options.get_raw("runner").is_some() || options.find_unset_variable("runner").is_some() {
        add(options, "runner", None, None);
    }
    for table in agent.get_tables("runners") {
        if table.get_raw("command").is_none() {
            table.warn(
                "command",
                "is missing, so this runner is this machine; write command = [] if that is meant",
            );
        }
        add(&table, "command", table.get_string("name"), table.get_positive("max_live"));
    }
}

fn read_providers(agent: &TableReader<'_>, kinds: &[AgentKind], global: &[Provider], project: &mut Project) {
    project.providers = providers::read_providers(agent, kinds);
    for name in agent.get_list("provider_refs").unwrap_or_default() {
        match global.iter().find(|provider| provider.name.eq_ignore_ascii_case(&name)) {
            _ if project.find_provider(&name).is_some() => {}
            Some(provider) => project.providers.push(provider.clone()),
            None => {
                agent.warn("provider_refs", format!("no [[providers]] entry is named \"{name}\"; add one"))
            }
        }
    }
}

fn read_active_provider(table: &TableReader<'_>, project: &Project) -> Option<String> {
    let name = table.get_string("provider")?;
    let provider = project.resolve_provider(&name, &project.program.kind);
    if provider.is_none() {
        let message =
            "names no provider of this agent, which uses its own login; see `tetherline provider list`";
        table.warn("provider", message);
    }
    Some(provider?.name)
}

fn check_local_installation(
    agent: &TableReader<'_>,
    table: &TableReader<'_>,
    kind: &AgentKind,
    project: &Project,
) {
    let work_dir = &project.program.work_dir;
    if !work_dir.is_dir() {
        table.warn_disabled(
            "work_dir",
            COMPONENT,
            format!("there is no directory {}: create it", work_dir.display()),
        );
    }
    let search_path = project.program.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    let is_missing =
        |program: &str| which::which_in(expand_home(program), search_path.as_ref(), work_dir).is_err();
    match project.program.cmd.first() {
        Some(program) if is_missing(program) => {
            table.warn_disabled(
                "cmd",
                COMPONENT,
                format!("the program {program} was not found: correct `cmd`"),
            );
        }
        None if !kind.program.is_empty()
            && [kind.program].iter().chain(kind.fallback_paths).all(|candidate| is_missing(candidate)) =>
        {
            let reason =
                format!("`{}` is not on PATH: install it ({}) or set `cmd`", kind.program, kind.install);
            agent.warn_disabled("type", COMPONENT, reason);
        }
        _ => {}
    }
}

/// Takes `project` down if `table` restricts its agent with a key that `kind` cannot enforce.
fn refuse_unsupported_restrictions(table: &TableReader<'_>, kind: &AgentKind, project: &mut Project) {
    const RESTRICTIONS: &[(&str, &str)] = &[
        ("permission_profile", "use `sandbox` or a runner instead"),
        ("run_as_user", r#"use runner = ["sudo", "-n", "-iu", "USER"] instead"#),
        ("disallowed_tools", "deny the tools in the agent's own settings and remove it"),
    ];
    for (key, advice) in
        RESTRICTIONS.iter().filter(|(key, _)| kind.option_specs.iter().all(|own| own.name != *key))
    {
        if table.get_raw(key).is_some_and(|value| value.as_array().is_none_or(|items| !items.is_empty())) {
            project.disabled_reason = table.warn_disabled(
                key,
                COMPONENT,
                format!("`{key}` is not supported for {}: {advice}", kind.title),
            );
        }
    }
}
