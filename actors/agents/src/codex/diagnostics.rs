//! Codex's warnings, hook results and rate limits.
//!
//! These notifications are ignored on purpose:
//! - `deprecationNotice` announces a future change and has no effect on the turn.
//! - `thread/settings/updated` echoes the settings of `turn/start`, or a terminal's own change.
//! - `thread/closed` for the main thread follows an unsubscribe, which this client never sends.

use serde_json::Value;
use tetherline_protocol::SECOND;
use tetherline_protocol::agent::Notice;

use super::session::CodexSession;
use crate::driver::DriverOutput;
use crate::notices::sanitize_message;
use crate::rpc::JsonFields;

const MAX_TRACKED_WINDOWS: usize = 16;

impl CodexSession {
    /// Handles the notifications that concern the process, or the thread in `params`.
    pub(super) fn report_diagnostic(&mut self, method: &str, params: &Value, output: &mut DriverOutput) {
        let is_other_thread = params["threadId"].as_str().is_some_and(|thread| thread != self.thread_id);
        if is_other_thread && self.is_shared_with_terminal {
            return;
        }
        let notices = &mut self.reported_notices;
        match method {
            "warning" | "guardianWarning" => notices.report_warning(params.str_field("message"), output),
            "configWarning" => {
                let message = format!("{}\n{}", params.str_field("summary"), params.str_field("details"));
                notices.report_warning(&message, output);
            }
            "model/verification" => {
                for name in params.array_field("verifications").iter().filter_map(Value::as_str) {
                    notices.report_warning(
                        &format!("the provider requests account verification: {name}"),
                        output,
                    );
                }
            }
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                let server = params.str_field("name").to_owned();
                let reason = sanitize_message(params.str_field("error"));
                notices.report_notice(Notice::McpServerFailed { server, reason }, output);
            }
            "model/rerouted" if !is_other_thread => {
                let model = params.str_field("toModel").to_owned();
                if let Some(turn) = &mut self.turn {
                    turn.usage.model = Some(model.clone());
                }
                notices.report_notice(Notice::ModelRerouted(model), output);
            }
            "hook/completed" => self.report_hook_result(&params["run"], is_other_thread, output),
            _ => {}
        }
    }

    fn report_hook_result(&mut self, run: &Value, is_subagent: bool, output: &mut DriverOutput) {
        // A `context` entry is input for the model.
        let entries = run.array_field("entries").iter().filter(|entry| entry["kind"] != "context");
        let message = entries.map(|entry| entry.str_field("text")).collect::<Vec<_>>().join("\n");
        let blocks_prompt = run["eventName"] == "userPromptSubmit"
            && matches!(run.str_field("status"), "blocked" | "stopped");
        match &mut self.turn {
            Some(turn) if blocks_prompt && !is_subagent => {
                turn.hook_stop_reason = Some(sanitize_message(&message));
            }
            Some(turn) => turn.reported_notices.report_warning(&message, output),
            None => self.reported_notices.report_warning(&message, output),
        }
    }

    /// `limits` is partial: it covers one `limitId`, and a window that it omits is unchanged.
    pub(super) fn update_rate_limits(&mut self, limits: &Value) {
        for name in ["primary", "secondary"].into_iter().filter(|name| limits[name].is_object()) {
            let key = format!("{}/{name}", limits.str_field("limitId"));
            let is_exhausted = limits[name]["usedPercent"].as_f64() >= Some(100.0);
            self.exhausted_windows.remove(&key);
            if let Some(seconds) = limits[name]["resetsAt"].as_i64().filter(|_| is_exhausted)
                && self.exhausted_windows.len() < MAX_TRACKED_WINDOWS
            {
                self.exhausted_windows.insert(key, seconds.saturating_mul(SECOND));
            }
            self.limit_resets = self.exhausted_windows.values().copied().max();
        }
    }
}
