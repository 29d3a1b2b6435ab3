//! `/shell` and the leading `!`.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tetherline_markup::{escape, format_code_block, format_inline_code};
use tetherline_protocol::chat::Message;
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;

use super::help::format_usage;
use super::shell_intent::is_unambiguous_command;
use super::{CommandContext, is_disabled, run_command};
use crate::i18n;
use crate::model::{InteractionKind, InteractionOption, OptionAction, is_built_in};
use crate::session::{BackgroundProcesses, ChatSession, CommandResult, Reply, TaskOrder};
use crate::subprocess::{CommandOutput, ShellProcess, build_shell_command};
use crate::workspace::register_secrets;

const SHELL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
const MAX_LABEL_CHARS: usize = 60;

/// Runs the shell command `name`, typed as `text`, unless it may be prose or a forwarded message.
pub async fn confirm_or_run(
    session: &mut ChatSession,
    context: &CommandContext,
    name: &str,
    text: String,
) -> CommandResult {
    if !text.starts_with(['!', '！']) {
        return request_confirmation_or_run(session, context, name, text, false).await;
    }
    let workspace = context.get_workspace(session)?;
    let task_context = context.clone();
    let check = async move {
        is_unambiguous_command(&task_context.project.config, &task_context.arguments, workspace.work_dir())
            .await
    };
    let task_context = context.clone();
    let name = name.to_owned();
    let order = TaskOrder::Exclusive(context.conversation.clone());
    session.spawn_command_task(&context.input, order, check, async move |session, is_command| {
        session.load(&task_context.conversation).await?;
        request_confirmation_or_run(session, &task_context, &name, text, !is_command).await
    })
}

async fn request_confirmation_or_run(
    session: &mut ChatSession,
    context: &CommandContext,
    name: &str,
    text: String,
    is_ambiguous: bool,
) -> CommandResult {
    let language = context.language;
    let bot = &context.origin().bot;
    let may_be_forwarded =
        !is_built_in(bot) && !session.dependencies().bots.get(bot).capabilities().marks_forwards;
    let workspace = context.get_workspace(session)?;
    let is_permitted = context.project.role == Role::Owner
        && !is_disabled(context, name)
        && workspace.require_local().is_ok();
    let question = match (is_permitted, is_ambiguous) {
        (true, true) => i18n::confirm_ambiguous_shell(language),
        (true, false) if may_be_forwarded => i18n::confirm_unmarked_shell(language),
        (false, true) => return context.submit_prompt(session, &context.conversation, text).await,
        (_, false) => return run_command(session, context, name).await,
    };
    let (attachments, quote) = context.take_attachments();
    let message = Message { text, attachments, quote, ..Message::default() };
    let mut options = vec![
        InteractionOption::new(
            i18n::run_label(language),
            OptionAction::Command(format!("/shell {}", context.arguments)),
        ),
        InteractionOption::new(i18n::cancel(language), OptionAction::Cancel),
    ];
    options.extend(
        is_ambiguous.then(|| {
            InteractionOption::new(i18n::send_to_agent(language), OptionAction::SendPrompt(message))
        }),
    );
    let text = format!("{question}\n{}", format_code_block("sh", &context.arguments));
    context.open_interaction(session, InteractionKind::Confirmation, text, options).await
}

pub async fn run_shell(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return Err(format_usage(context.language, "shell").into());
    }
    spawn_shell(session, context, &context.arguments, Vec::new(), None)
}

/// Runs `line` with the positional `arguments` in `work_dir`, or else in the conversation's directory.
pub fn spawn_shell(
    session: &mut ChatSession,
    context: &CommandContext,
    line: &str,
    arguments: Vec<String>,
    work_dir: Option<PathBuf>,
) -> CommandResult {
    let language = context.language;
    let mut command = match work_dir {
        Some(work_dir) => build_shell_command(&context.project.config, line, &work_dir),
        None => context
            .get_workspace(session)?
            .build_shell_command(line)
            .map_err(|error| error.localize(language))?,
    };
    command.args(arguments);
    let mut stop_signal = session.register_shell(&context.conversation, context.origin());
    let shutdown_token = session.dependencies().daemon.shutdown_token().clone();
    let secret_directories = context.get_workspace(session)?.list_secret_directories();
    let run = async move {
        register_secrets(secret_directories).await;
        let format_error = |error: io::Error| i18n::shell_not_started(language, escape(&error.to_string()));
        let mut process = ShellProcess::spawn(&command, MAX_OUTPUT_BYTES).map_err(format_error)?;
        tokio::select! {
            result = process.wait_for_shell(SHELL_TIMEOUT) => Ok((result.map_err(format_error)?, process, stop_signal)),
            _ = &mut stop_signal => {
                process.terminate().await;
                Err(i18n::stopped(language))
            }
            () = shutdown_token.cancelled() => Err(i18n::command_interrupted(language)),
        }
    };
    let label = format_inline_code(&i18n::truncate_redacted(
        line.lines().next().unwrap_or_default(),
        MAX_LABEL_CHARS,
    ));
    let CommandContext { input, conversation, .. } = context.clone();
    session.spawn_command_task(&context.input, TaskOrder::Concurrent, run, async move |session, result| {
        let (output, process, stop_signal) = result?;
        let reply = format_output(language, &output, process.has_background_processes());
        if !process.has_background_processes() {
            return Ok(reply.into());
        }
        session.watch_background_processes(
            Some(input.id),
            &input.origin,
            BackgroundProcesses { process, stop_signal, label },
        )?;
        let notice = i18n::shell_in_background(language, conversation);
        session.reply(&input.origin, format!("{reply}\n{notice}").trim_start().to_owned());
        session.complete(&input.origin, false);
        Ok(Reply::Deferred)
    })
}

fn format_output(language: Lang, output: &CommandOutput, has_background_processes: bool) -> String {
    let text = output.stdout.trim_end();
    let code_block = (!text.is_empty()).then(|| format_code_block("", text));
    let status_line = match output.status {
        None => Some(i18n::shell_timed_out(language, SHELL_TIMEOUT.as_secs())),
        Some(status) if status.success() => {
            (code_block.is_none() && !has_background_processes).then(|| i18n::shell_done(language))
        }
        Some(status) => Some(format!("❌ {}", escape(&status.to_string()))),
    };
    let truncation_notice = output
        .is_truncated
        .then(|| i18n::shell_output_truncated(language, i18n::format_size(MAX_OUTPUT_BYTES)));
    [code_block, truncation_notice, status_line].into_iter().flatten().collect::<Vec<_>>().join("\n")
}
