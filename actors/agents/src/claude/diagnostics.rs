//! Claude Code's warnings, hook results and MCP server failures.
//!
//! These messages are ignored on purpose:
//! - `permission_denied` repeats the text of the failed tool result, which is reported.
//! - `task_started`, `task_progress` and `task_updated` repeat `background_tasks_changed` and the
//!   sub-agent's tool calls. `task_notification` starts a turn, in which the model reports the result.
//! - `tool_progress` holds only the elapsed time, and `tool_use_summary` paraphrases reported calls.
//! - `commands_changed` is not needed, since every unknown command is forwarded to Claude Code.
//! - `active_goal` follows the user's own `/goal`, whose iterations all run inside one turn.

use serde_json::Value;
use tetherline_protocol::agent::Notice;

use crate::driver::DriverOutput;
use crate::notices::{NoticeFilter, sanitize_message};
use crate::rpc::JsonFields;
use crate::turn::Turn;

/// A hook that exits with this code blocks an action, and its stderr is input for the model.
const BLOCKING_EXIT_CODE: u64 = 2;

/// Reports the `system` message `line`. `process_notices` deduplicates across turns.
pub fn report_diagnostic(
    line: &Value,
    turn: Option<&mut Turn>,
    process_notices: &mut NoticeFilter,
    output: &mut DriverOutput,
) {
    match (line.str_field("subtype"), turn) {
        ("informational", Some(turn)) if line["prevent_continuation"] == true => {
            turn.hook_stop_reason = Some(sanitize_message(line.str_field("content")));
        }
        ("informational", turn) if line["level"] != "info" => {
            let notices = turn.map_or(process_notices, |turn| &mut turn.reported_notices);
            notices.report_warning(line.str_field("content"), output);
        }
        ("hook_response", _) if line["outcome"] == "error" && line["exit_code"] != BLOCKING_EXIT_CODE => {
            let message =
                format!("the hook {} failed: {}", line.str_field("hook_name"), line.str_field("stderr"));
            process_notices.report_warning(&message, output);
        }
        // The reason of a hook that stops the turn appears in no other message.
        ("hook_response", Some(turn)) => {
            let response: Value = serde_json::from_str(line.str_field("stdout")).unwrap_or_default();
            if response["continue"] == false {
                turn.hook_stop_reason = Some(sanitize_message(response.str_field("stopReason")));
            }
        }
        // The lower priorities are hints for the terminal interface.
        ("notification", _) if matches!(line.str_field("priority"), "high" | "immediate") => {
            process_notices.report_warning(line.str_field("text"), output);
        }
        ("model_refusal_fallback", _) => {
            let model = line.str_field("fallback_model").to_owned();
            process_notices.report_notice(Notice::ModelRerouted(model), output);
        }
        ("session_writes_lost", _) => {
            let code = line.str_field("error_code");
            let message = format!("the disk is full ({code}), so part of the session was not saved");
            process_notices.report_warning(&message, output);
        }
        _ => {}
    }
}

/// Reports the entries of `servers`, the `mcp_servers` of `system/init`, that failed to start.
pub fn report_failed_servers(servers: &[Value], notices: &mut NoticeFilter, output: &mut DriverOutput) {
    for server in servers.iter().filter(|server| server["status"] == "failed") {
        let reason = sanitize_message(server.str_field("error"));
        let server = server.str_field("name").to_owned();
        notices.report_notice(Notice::McpServerFailed { server, reason }, output);
    }
}
