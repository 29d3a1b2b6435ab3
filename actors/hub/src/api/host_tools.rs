//! `send` and scheduling as an agent's own tools, for agents whose sandbox blocks the control socket.

use std::path::PathBuf;
use std::rc::Weak;

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::agent::HostTool;
use tetherline_protocol::hub::{Caller, Hub, SendRequest};

use super::HubApi;
use crate::model::HostToolCall;
use crate::scheduler::{NewJob, ScheduleRequest};
use crate::session::HostToolHandler;

const REMOTE_FILES_ERROR: &str = "this tool cannot reach the files of your machine: run `tetherline send --file PATH`, \
    outside your sandbox if that blocks it";

pub struct HostTools(pub Weak<HubApi>);

/// The union of all tools' parameters.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolInput {
    message: String,
    files: Vec<PathBuf>,
    id: String,
    #[serde(flatten)]
    job: NewJob,
}

impl HostToolHandler for HostTools {
    fn list_tools(&self) -> Vec<HostTool> {
        let build_tool = |name: &str, description: &str, properties: Value| HostTool {
            name: name.to_owned(),
            description: description.to_owned(),
            input_schema: json!({"type": "object", "properties": properties, "additionalProperties": false}),
        };
        let string = |description: &str| json!({"type": "string", "description": description});
        vec![
            build_tool(
                "tetherline_send",
                "Send text or files to this chat now. Use this in place of the `tetherline send` command.",
                json!({"message": string("Markdown"), "files": {"type": "array", "items": string("A path")}}),
            ),
            build_tool(
                "tetherline_schedule",
                "Schedule work in this chat. Use this in place of the `tetherline cron` and `timer` commands. \
                 Give one of cron and at, and one of prompt and exec.",
                json!({
                    "cron": string("Five crontab fields, such as `0 9 * * mon`, or `@daily`, or `@every 2h`"),
                    "at": string("To run once: a delay such as `30m`, or a time such as `18:30` or `2030-05-16T09:00`"),
                    "prompt": string("What you will be asked each time"),
                    "exec": string("A shell command to run instead; it waits for an owner's approval"),
                    "description": string("A few words for lists"),
                    "session_mode": {"type": "string", "enum": ["reuse", "new_per_run"]},
                    "timeout_mins": {"type": "integer", "minimum": 0},
                }),
            ),
            build_tool("tetherline_schedule_list", "List this chat's jobs and timers.", json!({})),
            build_tool(
                "tetherline_schedule_delete",
                "Delete a job or timer.",
                json!({"id": string("Its id")}),
            ),
        ]
    }

    fn call_tool(&self, call: HostToolCall) -> LocalBoxFuture<'static, Result<String, String>> {
        let api = self.0.upgrade();
        Box::pin(async move { api.ok_or("the daemon is stopping")?.call_host_tool(call).await })
    }
}

impl HubApi {
    async fn call_host_tool(&self, call: HostToolCall) -> Result<String, String> {
        let ToolInput { message, files, id, job } =
            serde_json::from_value(call.input).map_err(|error| error.to_string())?;
        let caller = Caller::Agent(call.conversation);
        let schedule = async |request| {
            self.handle_schedule_request(caller.clone(), request).await.map(|response| response.text)
        };
        let list_jobs = async |timers| schedule(ScheduleRequest::List { timers, project: None }).await;
        let result = match call.tool.as_str() {
            "tetherline_send" if !files.is_empty() && call.is_remote => return Err(REMOTE_FILES_ERROR.into()),
            "tetherline_send" => {
                let files = files.into_iter().map(|file| (call.work_dir.join(file), None)).collect();
                self.send(caller.clone(), SendRequest { text: message, files, ..SendRequest::default() })
                    .await
            }
            "tetherline_schedule" => schedule(ScheduleRequest::Add(Box::new(job))).await,
            "tetherline_schedule_list" => {
                async {
                    Ok(format!("Jobs:\n{}\n\nTimers:\n{}", list_jobs(false).await?, list_jobs(true).await?))
                }
                .await
            }
            "tetherline_schedule_delete" => schedule(ScheduleRequest::Delete { id }).await,
            tool => return Err(format!("there is no tool {tool}")),
        };
        result.map_err(|error| error.to_string())
    }
}
