//! Chat commands: finds one, checks that the user may use it, and runs it.

mod access;
mod context;
mod ctl;
mod custom;
mod delete;
mod diff;
mod git;
mod git_workflow;
mod help;
mod list;
mod projects;
mod providers;
mod registry;
mod schedules;
mod sessions;
mod settings;
mod shell;
mod shell_intent;
mod status;
mod turns;

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use tetherline_config::Config;
use tetherline_markup::format_inline_code;
use tetherline_protocol::hub::Role;

use self::context::CommandContext;
pub use self::help::{build_command_menu, format_command_reference};
use crate::i18n;
use crate::model::{Interaction, OptionAction, QueuedPrompt, input_parser};
use crate::scheduler::SchedulerHandle;
use crate::session::{ChatSession, CommandHandler, CommandInvocation, CommandResult, Input};

pub type Callback<T> = Rc<dyn Fn() -> LocalBoxFuture<'static, T>>;

/// What commands need beyond their session.
pub struct ChatCommands {
    pub scheduler: SchedulerHandle,
    /// Reads the config again after a command has written to it.
    pub reload_config: Callback<Result<(), String>>,
    /// Returns the report of `/doctor`, as plain text.
    pub run_doctor: Callback<String>,
}

impl CommandHandler for ChatCommands {
    fn is_known(&self, config: &Config, name: &str) -> bool {
        registry::find_command(name).is_some() || config.commands.iter().any(|custom| custom.name == name)
    }

    fn is_urgent(&self, name: &str) -> bool {
        registry::find_command(name)
            .is_some_and(|command| ["stop", "interrupt", "allow", "deny"].contains(&command.name))
    }

    fn run<'a>(
        self: Rc<Self>,
        session: &'a mut ChatSession,
        invocation: CommandInvocation,
    ) -> LocalBoxFuture<'a, CommandResult> {
        Box::pin(async move {
            let CommandInvocation {
                input,
                conversation,
                project,
                name,
                arguments,
                typed_text,
                attachments,
                quote,
            } = invocation;
            let context = CommandContext {
                arguments,
                ..CommandContext::new(self, session, input, conversation, project)
            };
            context.set_attachments(attachments, quote);
            let is_shell = registry::find_command(&name).is_some_and(|command| command.name == "shell");
            match typed_text.filter(|_| is_shell && !context.arguments.is_empty()) {
                Some(text) => shell::confirm_or_run(session, &context, &name, text).await,
                None => run_command(session, &context, &name).await,
            }
        })
    }

    fn run_action<'a>(
        self: Rc<Self>,
        session: &'a mut ChatSession,
        input: Input,
        interaction: Interaction,
        action: OptionAction,
    ) -> LocalBoxFuture<'a, CommandResult> {
        Box::pin(async move {
            let project = session.authorize_conversation(&interaction.conversation, &input.origin).await?;
            let context =
                CommandContext::new(self, session, input, interaction.conversation.clone(), project);
            match action {
                OptionAction::ContinueWithProvider(name) => {
                    let confirmation = providers::activate_provider(session, &context, Some(&name)).await?;
                    session.reply(context.origin(), confirmation);
                    let prompt = QueuedPrompt::continuation(&interaction.get_prompter(context.origin()));
                    session.submit_prompt(&context.input, &context.conversation, prompt).await
                }
                OptionAction::Restore(digest) => git::apply_undo(session, &context, digest),
                OptionAction::Git { step, digest } => {
                    git_workflow::apply_step(session, &context, step, digest)
                }
                OptionAction::Prompt(text) => {
                    context.submit_prompt(session, &context.conversation, text).await
                }
                OptionAction::Delete => delete::delete_conversation(session, &context, None).await,
                OptionAction::DeleteWorktree(digest) => {
                    delete::delete_conversation(session, &context, Some(digest)).await
                }
                _ => Err(i18n::button_expired(context.language).into()),
            }
        })
    }
}

async fn run_command(session: &mut ChatSession, context: &CommandContext, name: &str) -> CommandResult {
    if is_disabled(context, name) {
        return Err(i18n::command_disabled(context.language, format_inline_code(&format!("/{name}"))).into());
    }
    let reply = match registry::find_command(name) {
        Some(command) => {
            context.require_role(command.role)?;
            if command.arguments.is_empty() && !context.arguments.is_empty() {
                let name = format_inline_code(&format!("/{name}"));
                return Err(i18n::takes_no_arguments(context.language, name).into());
            }
            if command.role == Role::Owner {
                let line = format!("/{} {}", command.name, context.arguments);
                context.record_audit(
                    session,
                    "command",
                    input_parser::strip_api_key(&line).unwrap_or(line).trim_end(),
                );
            }
            (command.handler)(session, context).await?
        }
        None => custom::run_custom_command(session, context, name).await?,
    };
    if context.has_unused_attachments() {
        session.reply(context.origin(), i18n::command_takes_no_files(context.language));
    }
    Ok(reply)
}

/// Whether `disabled_commands`, of the user's role or else of the project, lists `name`.
fn is_disabled(context: &CommandContext, name: &str) -> bool {
    let role = context.project.users.find_role(context.origin().user.id.as_str());
    let disabled =
        role.and_then(|role| role.disabled_commands.as_ref()).unwrap_or(&context.project.disabled_commands);
    let built_in = registry::find_command(name).map(|command| command.name);
    disabled.iter().any(|listed| match built_in {
        Some(name) => {
            listed == "*" || registry::find_command(listed).is_some_and(|command| command.name == name)
        }
        None => listed == name,
    })
}
