//! What a session is given, and the two interfaces through which it calls the modules above it.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use tetherline_config::Config;
use tetherline_protocol::chat::{Attachment, Quote};
use tetherline_protocol::ids::ConversationId;

use super::{ChatSession, CommandResult, Input, MessageLimits};
use crate::access::AccessControl;
use crate::agent_pool::AgentPool;
use crate::approvals::Approvals;
use crate::daemon_state::DaemonState;
use crate::model::{HostToolCall, Interaction, OptionAction, ProjectContext};
use crate::outbox::BotRegistry;
use crate::persistence::Database;
use crate::workspace::Downloader;

pub struct SessionDependencies {
    pub daemon: Rc<DaemonState>,
    pub database: Database,
    pub access: Rc<AccessControl>,
    pub approvals: Approvals,
    pub agents: Rc<AgentPool>,
    pub bots: Rc<BotRegistry>,
    pub downloader: Downloader,
    pub limits: MessageLimits,
    pub commands: Rc<dyn CommandHandler>,
    pub host_tools: Box<dyn HostToolHandler>,
}

/// A command, with the conversation that its message addressed.
pub struct CommandInvocation {
    pub input: Input,
    pub conversation: ConversationId,
    pub project: ProjectContext,
    pub name: String,
    pub arguments: String,
    /// The whole message, if the command was typed rather than chosen from a button or a menu.
    pub typed_text: Option<String>,
    pub attachments: Vec<Attachment>,
    pub quote: Option<Quote>,
}

pub trait CommandHandler {
    /// Whether `name` is a built-in command or one of `config`. Any other goes to the agent as a prompt.
    fn is_known(&self, config: &Config, name: &str) -> bool;

    /// Whether `name` only ends or answers what is running. No rate limit or slow command delays it.
    fn is_urgent(&self, name: &str) -> bool;

    fn run<'a>(
        self: Rc<Self>,
        session: &'a mut ChatSession,
        invocation: CommandInvocation,
    ) -> LocalBoxFuture<'a, CommandResult>;

    /// Carries out the option that a user chose on a command's confirmation.
    fn run_action<'a>(
        self: Rc<Self>,
        session: &'a mut ChatSession,
        input: Input,
        interaction: Interaction,
        action: OptionAction,
    ) -> LocalBoxFuture<'a, CommandResult>;
}

/// The tools through which an agent sends files and schedules jobs when its sandbox blocks the CLI.
pub trait HostToolHandler {
    fn list_tools(&self) -> Vec<tetherline_protocol::agent::HostTool>;

    /// The returned future sends messages to the calling session, so it must run as a task.
    fn call_tool(&self, call: HostToolCall) -> LocalBoxFuture<'static, Result<String, String>>;
}
