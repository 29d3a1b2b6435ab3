//! The hooks through which a Claude Code terminal reports that it is waiting for the user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tetherline_protocol::agent::{Answer, GrantScope, PathLocation, Program, RequestDetail, RequestSubject};

use super::requests::{self, ResponseKind};
use super::{launch, process_status};
use crate::driver::SpawnSpec;
use crate::edits::{add_file_changes, list_paths};
use crate::inspect::inspect_paths;
use crate::rpc::JsonFields;

pub(crate) const PERMISSION_EVENT: &str = "PermissionRequest";
const STOP_EVENT: &str = "Stop";
/// This substring of a hook's command distinguishes tetherline's hooks from the user's.
const HOOK_COMMAND_MARKER: &str = " desk hook --data-dir ";
const HOOK_TIMEOUT_SECS: u64 = 24 * 3600;
/// The options that a resumed terminal keeps. Each takes one value.
const RESUME_OPTIONS: &[&str] =
    &["--permission-mode", "--model", "--effort", "--add-dir", "--mcp-config", "--agent"];

pub fn get_config_directory() -> PathBuf {
    process_status::get_config_directory(&BTreeMap::new())
}

pub fn supports_program(program: &Program) -> bool {
    program.kind == super::KIND.name
}

/// Scripts and our own agents run the user's hooks too.
pub fn is_called_by_terminal() -> bool {
    std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "cli")
}

/// Adds tetherline's hooks to `settings`. Returns `None` if `settings` do not have the expected structure.
pub fn install_hooks(settings: &mut Value, command: &str) -> Option<()> {
    remove_hooks(settings);
    let events = settings.as_object_mut()?.entry("hooks").or_insert_with(|| json!({})).as_object_mut()?;
    for event in [PERMISSION_EVENT, STOP_EVENT] {
        let mut hook = json!({"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECS});
        if event == STOP_EVENT {
            hook["async"] = true.into();
        }
        events.entry(event).or_insert_with(|| json!([])).as_array_mut()?.push(json!({"hooks": [hook]}));
    }
    Some(())
}

/// Removes tetherline's hooks and returns whether there were any. A user's hook in the same group stays.
pub fn remove_hooks(settings: &mut Value) -> bool {
    let is_tetherline_hook =
        |hook: &Value| hook["command"].as_str().is_some_and(|line| line.contains(HOOK_COMMAND_MARKER));
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return false };
    let mut found = false;
    // A group or an event is removed only if this removal emptied it.
    let mut keeps_group = |group: &mut Value| match group.get_mut("hooks").and_then(Value::as_array_mut) {
        Some(hooks) if hooks.iter().any(is_tetherline_hook) => {
            found = true;
            hooks.retain(|hook| !is_tetherline_hook(hook));
            !hooks.is_empty()
        }
        _ => true,
    };
    events.retain(|_, groups| match groups.as_array_mut() {
        Some(groups) if !groups.is_empty() => {
            groups.retain_mut(&mut keeps_group);
            !groups.is_empty()
        }
        _ => true,
    });
    if found && events.is_empty() {
        settings.as_object_mut().map(|settings: &mut Map<_, _>| settings.shift_remove("hooks"));
    }
    found
}

/// Of the arguments that a terminal was started with, those that still apply when it is resumed.
pub fn filter_resume_arguments(arguments: &[String]) -> Vec<String> {
    let is_retained = |(index, argument): &(usize, &String)| {
        let before = index.checked_sub(1).and_then(|index| arguments.get(index));
        let option = argument.split('=').next().unwrap_or_default();
        RESUME_OPTIONS.contains(&option)
            || before.is_some_and(|before| RESUME_OPTIONS.contains(&before.as_str()))
    };
    arguments.iter().enumerate().filter(is_retained).map(|(_, argument)| argument.clone()).collect()
}

pub(crate) fn build_terminal_command(program: &Program, session: Option<&str>) -> SpawnSpec {
    let mut spawn = launch::build_base_command(program);
    spawn.args(session.into_iter().flat_map(|session| ["--resume", session]));
    spawn
}

/// Blocks on the disk. A hook's input omits the reason for the request, so a request is reserved unless it
/// has suggestions, which an ask rule suppresses, and touches nothing that a safety check guards.
pub(crate) fn parse_request(input: &Value, work_dir: &Path) -> (ResponseKind, RequestSubject) {
    let suggestions = &input["permission_suggestions"];
    let request = json!({"tool_name": input["tool_name"], "input": input["tool_input"], "permission_suggestions": suggestions});
    let (open, mut subject, edits) = requests::parse_request(&request);
    add_file_changes(&mut subject, &edits, inspect_paths(work_dir, &list_paths(&edits)));
    if let RequestSubject::Permission { details, scope, .. } = &mut subject {
        let is_guarded = |detail: &RequestDetail| matches!(detail, RequestDetail::File(change) if change.location != PathLocation::Project);
        let is_plain_edit = !edits.is_empty()
            && !input.array_field("permission_suggestions").is_empty()
            && !details.iter().any(is_guarded);
        // Rules cannot be passed to a terminal.
        let is_grantable = is_plain_edit || matches!(scope, GrantScope::Rules(_));
        *scope = if is_grantable { GrantScope::Unspecified } else { GrantScope::Reserved };
    }
    (open, subject)
}

pub(crate) fn build_response(response_kind: ResponseKind, answer: Answer) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": PERMISSION_EVENT, "decision": requests::build_decision(response_kind, answer)}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn install_and_remove_preserve_user_hooks() {
        let user_settings =
            json!({"model": "opus", "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}});
        for before in [json!({}), user_settings] {
            let mut settings = before.clone();
            install_hooks(&mut settings, "tetherline desk hook --data-dir d --away 1").unwrap();
            install_hooks(&mut settings, "tetherline desk hook --data-dir d --away 2").unwrap();
            assert_eq!(settings.to_string().matches("--away").count(), 2);
            remove_hooks(&mut settings);
            assert_eq!(settings, before);
        }
        assert_eq!(
            install_hooks(&mut json!({"hooks": []}), "tetherline desk hook --data-dir d --away 1"),
            None
        );
    }

    #[test]
    fn resume_keeps_options_and_drops_prompt() {
        let argv = ["--permission-mode", "plan", "fix it", "--model=opus", "-c"].map(String::from);
        assert_eq!(filter_resume_arguments(&argv), ["--permission-mode", "plan", "--model=opus"]);
    }
}
