//! Claude Code: one long-lived process per session, speaking `stream-json`.

mod diagnostics;
mod driver;
pub mod hooks;
mod launch;
mod outcome;
pub mod process_status;
mod requests;
#[cfg(test)]
mod tests;
mod tools;
pub(crate) mod transcripts;
mod wire;

use async_trait::async_trait;
use serde_json::Value;
use tetherline_protocol::agent::{
    AgentCapabilities, AgentKind, ExternalSession, Failure, ImageLimits, Launch, Mode, Program,
    UsageReporting,
};
use tetherline_protocol::options::{OptionSpec, ValueType};

use self::driver::ClaudeDriver;
use crate::Launcher;
use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};
use crate::probe::ProbeProcess;

const LOGIN_COMMAND: &str = "claude auth login";
const BYPASS_MODE: &str = "bypassPermissions";
const YOLO_MODE: &str = "yolo";

pub const KIND: AgentKind = AgentKind {
    name: "claudecode",
    aliases: &["claude"],
    title: "Claude Code",
    program: "claude",
    fallback_paths: &["~/.local/bin/claude", "~/.claude/local/claude"],
    install: "npm install -g @anthropic-ai/claude-code",
    modes: &[
        Mode {
            name: "default",
            aliases: &[],
            english: "Asks before it changes anything",
            chinese: "改动前先询问",
        },
        Mode {
            name: "acceptEdits",
            aliases: &["edit"],
            english: "Edits files unasked, and asks for the rest",
            chinese: "自动编辑文件，其余操作先询问",
        },
        Mode {
            name: "plan",
            aliases: &[],
            english: "Plans, and changes nothing until you accept",
            chinese: "只做计划，同意后才改动",
        },
        Mode {
            name: "auto",
            aliases: &[],
            english: "Claude judges what needs asking",
            chinese: "由 Claude 判断是否需要询问",
        },
        Mode {
            name: "dontAsk",
            aliases: &[],
            english: "Refuses whatever is not already allowed",
            chinese: "未预先允许的操作一律拒绝",
        },
        Mode {
            name: YOLO_MODE,
            aliases: &[BYPASS_MODE],
            english: "Does everything unasked",
            chinese: "所有操作都不询问",
        },
    ],
    efforts: &["low", "medium", "high", "xhigh", "max"],
    sandboxes: &[],
    option_specs: &[
        OptionSpec::optional("disallowed_tools", ValueType::List, "Tools that it may never use"),
        OptionSpec::optional("system_prompt", ValueType::Text, "Replaces its system prompt"),
        OptionSpec::optional("append_system_prompt", ValueType::Text, "Is added to its system prompt"),
        OptionSpec::optional("plugin_dir", ValueType::List, "Folders with plugins to load"),
        OptionSpec::optional(
            "max_context_tokens",
            ValueType::Number,
            "The size of the model's context, where it misjudges it",
        ),
        OptionSpec::optional(
            "router_url",
            ValueType::Text,
            "A router's address, used when no provider is active",
        ),
        OptionSpec::optional("router_api_key", ValueType::Secret, "The router's key"),
    ],
    capabilities: AgentCapabilities {
        approvals: true,
        owner_only: false,
        steer: true,
        compact: true,
        fork: true,
        // To switch to `yolo` later, a process would have to start with permission to skip every check.
        live_settings: false,
        live_model: true,
        is_conversational: true,
        images: Some(ImageLimits { max_side: 2000, max_bytes: 3_750_000 }),
        usage_reporting: UsageReporting::Always,
    },
};

pub struct Claude;

#[async_trait(?Send)]
impl AgentProtocol for Claude {
    fn kinds(&self) -> Vec<AgentKind> {
        vec![KIND]
    }

    fn start(
        &self,
        _: &'static AgentKind,
        launch: &Launch,
        output: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure> {
        let mode = launch::resolve_mode(&launch.settings)?;
        Ok((Box::new(ClaudeDriver::start(launch, mode, output)), launch::build_spawn_spec(launch, mode)))
    }

    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>> {
        Ok(Box::new(serde_json::from_str::<ClaudeDriver>(state)?))
    }

    async fn preflight(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure> {
        let mut spawn = launch::build_base_command(program);
        spawn.args(["auth", "status"]);
        let (output, exit) = ProbeProcess::start(launcher, kind, program, spawn).await?.read_to_end().await;
        match serde_json::from_str::<Value>(&output).unwrap_or_default()["loggedIn"].as_bool() {
            Some(true) => Ok(()),
            Some(false) => Err(Failure::NotLoggedIn { login: LOGIN_COMMAND.into() }),
            None => Err(exit.to_crash_failure()),
        }
    }

    async fn list_external_sessions(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        transcripts::list_sessions(launcher, kind, program, limit).await
    }

    fn build_resume_command(
        &self,
        kind: &AgentKind,
        program: &Program,
        session: &str,
    ) -> Option<Vec<String>> {
        let mut spawn = SpawnSpec::for_program(kind, program);
        spawn.args(["--resume", session]);
        Some(spawn.argv)
    }
}
