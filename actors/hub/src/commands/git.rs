//! `/undo`.

use tetherline_protocol::lang::Lang;

use super::CommandContext;
use crate::conversation::Update;
use crate::i18n;
use crate::model::{InteractionOption, OptionAction};
use crate::session::{ChatSession, CommandResult, TaskOrder};
use crate::workspace::{FileChange, UndoPlan};

pub async fn request_undo(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    context.require_approver()?;
    let language = context.language;
    if context.get_conversation(session)?.is_busy() {
        return Err(i18n::session_busy(language, &context.conversation).into());
    }
    let workspace = context.get_workspace(session)?;
    let plan = async move { workspace.plan_undo().await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, plan, async move |session, result| {
        let plan = result.map_err(|error| error.localize(language))?;
        if plan.revertible.is_empty() {
            return Ok(format!(
                "{}\n{}",
                i18n::undo_only_conflicts(language),
                format_conflicts(language, &plan)
            )
            .into());
        }
        let proceed = InteractionOption::new(
            i18n::restore_them(language),
            OptionAction::Restore(plan.compute_digest()),
        );
        task_context.request_confirmation(session, format_plan(language, &plan), proceed).await
    })
}

/// Restores the files, provided that the plan still has the `confirmed_digest` that the user saw.
pub fn apply_undo(
    session: &mut ChatSession,
    context: &CommandContext,
    confirmed_digest: String,
) -> CommandResult {
    context.require_approver()?;
    let language = context.language;
    if context.get_conversation(session)?.is_busy() {
        return Err(i18n::undo_outdated(language).into());
    }
    let workspace = context.get_workspace(session)?;
    let restore = async move { workspace.apply_undo(&confirmed_digest).await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, restore, async move |session, result| {
        let redo = result.map_err(|error| error.localize(language))?;
        task_context.apply(session, Update::FilesRestored { redo }).await?;
        task_context.record_audit(session, "command", &format!("/undo in {}", task_context.conversation));
        Ok(i18n::restored(language).into())
    })
}

fn format_plan(language: Lang, plan: &UndoPlan) -> String {
    let (additions, others): (Vec<_>, Vec<_>) =
        plan.revertible.iter().partition(|change| change.is_addition());
    let question = i18n::confirm_undo(language, plan.revertible.len());
    let sections = [
        if others.is_empty() {
            question + "\n"
        } else {
            i18n::format_path_list(language, question, list_paths(others))
        },
        i18n::format_path_list(
            language,
            i18n::undo_deletes(language, additions.len()),
            list_paths(additions),
        ),
        format_conflicts(language, plan),
    ];
    sections.concat().trim_end().to_owned()
}

fn format_conflicts(language: Lang, plan: &UndoPlan) -> String {
    i18n::format_path_list(
        language,
        i18n::undo_conflicts(language, plan.conflicting.len()),
        list_paths(&plan.conflicting),
    )
}

fn list_paths<'a>(changes: impl IntoIterator<Item = &'a FileChange>) -> impl Iterator<Item = &'a str> {
    changes.into_iter().map(|change| change.path.as_str())
}
