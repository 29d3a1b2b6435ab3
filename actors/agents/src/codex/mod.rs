//! Codex, through `codex app-server`.

mod diagnostics;
mod notifications;
mod probe;
mod requests;
mod session;
mod setup;
pub mod shared;
#[cfg(test)]
mod tests;
mod tool_calls;
pub mod watch;

use async_trait::async_trait;
use tetherline_protocol::agent::{
    AgentCapabilities, AgentKind, ExternalSession, Failure, ImageLimits, Launch, Mode, Program,
    UsageReporting,
};
use tetherline_protocol::options::{OptionSpec, ValueType};

use self::session::CodexSession;
use crate::Launcher;
use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};

const LOGIN_COMMAND: &str = "codex login";

pub const KIND: AgentKind = AgentKind {
    name: "codex",
    aliases: &[],
    title: "Codex",
    program: "codex",
    fallback_paths: &[
        "/Applications/Codex.app/Contents/Resources/codex",
        "~/Applications/Codex.app/Contents/Resources/codex",
    ],
    install: "npm install -g @openai/codex",
    modes: &[
        Mode {
            name: "suggest",
            aliases: &["default"],
            english: "asks before it starts a command or edits, but not before it types into a running command",
            chinese: "启动命令和编辑前先询问，但向运行中的命令输入时不询问",
        },
        Mode {
            name: "auto-edit",
            aliases: &["edit", "acceptEdits"],
            english: "edits the work directory freely, asks before commands",
            chinese: "可直接编辑工作目录，执行命令前询问",
        },
        Mode {
            name: "full-auto",
            aliases: &["auto"],
            english: "works freely inside its sandbox, asks to leave it",
            chinese: "在沙箱内自动执行，离开沙箱前询问",
        },
        Mode {
            name: "yolo",
            aliases: &["bypass", "bypassPermissions"],
            english: "never asks, and has no sandbox",
            chinese: "从不询问，也不使用沙箱",
        },
    ],
    efforts: &["low", "medium", "high", "xhigh", "max", "ultra", "persistent"],
    sandboxes: &["read-only", "workspace", "off"],
    option_specs: &[
        OptionSpec::optional("codex_home", ValueType::Text, "Codex's own folder, in place of ~/.codex"),
        OptionSpec::optional("system_prompt", ValueType::Text, "Replaces Codex's own instructions"),
        OptionSpec::optional("append_system_prompt", ValueType::Text, "Added to Codex's own instructions"),
    ],
    capabilities: AgentCapabilities {
        approvals: true,
        owner_only: false,
        steer: true,
        compact: true,
        fork: true,
        live_settings: true,
        live_model: true,
        is_conversational: true,
        images: Some(ImageLimits { max_side: 2048, max_bytes: 5 << 20 }),
        usage_reporting: UsageReporting::Always,
    },
};

pub struct Codex;

#[async_trait(?Send)]
impl AgentProtocol for Codex {
    fn kinds(&self) -> Vec<AgentKind> {
        vec![KIND]
    }

    fn start(
        &self,
        _kind: &'static AgentKind,
        launch: &Launch,
        output: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure> {
        Ok((Box::new(CodexSession::start(launch, output)), setup::build_spawn_spec(&launch.program)))
    }

    fn overrides_trust_record(&self) -> bool {
        true
    }

    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>> {
        Ok(Box::new(serde_json::from_str::<CodexSession>(state)?))
    }

    async fn preflight(
        &self,
        launcher: &Launcher,
        _kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure> {
        probe::run_preflight(launcher, program).await
    }

    async fn list_external_sessions(
        &self,
        launcher: &Launcher,
        _kind: &'static AgentKind,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        probe::list_threads(launcher, program, limit).await
    }

    fn build_resume_command(
        &self,
        _kind: &AgentKind,
        program: &Program,
        session: &str,
    ) -> Option<Vec<String>> {
        Some(setup::build_resume_command(program, session))
    }
}
