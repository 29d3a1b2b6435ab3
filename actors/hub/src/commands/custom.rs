//! The commands that `[[commands]]` in the config adds.

use tetherline_config::CommandAction;
use tetherline_markup::escape;
use tetherline_protocol::hub::Role;

use super::{CommandContext, shell};
use crate::i18n;
use crate::model::input_parser;
use crate::session::{ChatSession, CommandResult};

pub async fn run_custom_command(
    session: &mut ChatSession,
    context: &CommandContext,
    name: &str,
) -> CommandResult {
    let command = context.project.config.commands.iter().find(|custom| custom.name == name);
    match command.map(|custom| &custom.action) {
        Some(CommandAction::Prompt(template)) => {
            let prompt = input_parser::expand_template(template, &context.arguments);
            context.submit_prompt(session, &context.conversation, prompt).await
        }
        Some(CommandAction::Exec { line, work_dir }) => {
            context.require_role(Role::Member)?;
            context.require_approver()?;
            context.record_audit(session, "command", &format!("/{name} {}", context.arguments));
            // Arguments are passed as positional parameters, so the shell never reads them as code.
            let arguments =
                shell_words::split(&context.arguments).map_err(|error| escape(&error.to_string()))?;
            let line = if arguments.is_empty() || line.contains("$@") || line.contains("$1") {
                line.clone()
            } else {
                format!("{} \"$@\"", line.trim_end())
            };
            shell::spawn_shell(session, context, &line, arguments, work_dir.clone())
        }
        None => Err(i18n::button_expired(context.language).into()),
    }
}
