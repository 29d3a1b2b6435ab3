//! `/delete`.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;
use tetherline_store::conversations;

use super::CommandContext;
use super::help::format_usage;
use super::sessions::{describe_conversation, find_conversation};
use crate::i18n;
use crate::model::{InteractionOption, OptionAction, input_parser};
use crate::persistence;
use crate::session::{ChatSession, CommandResult, SessionResult, TaskOrder};
use crate::workspace::{PendingLoss, RemoveOutcome};

/// A shorter prefix of an id may match by accident.
const MIN_UNCONFIRMED_PREFIX: usize = 3;

pub async fn request_deletion(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return Err(format_usage(context.language, "delete").into());
    }
    let id = find_conversation(session, context, &context.arguments).await?;
    let context = context.for_conversation(session, id).await?;
    require_deletion_rights(session, &context)?;
    let typed = input_parser::normalize(&context.arguments);
    let is_short_prefix = typed.len() < MIN_UNCONFIRMED_PREFIX
        && typed.parse::<usize>().is_err()
        && context.conversation.as_str().starts_with(&typed);
    if !is_short_prefix {
        return delete_conversation(session, &context, None).await;
    }
    let description = describe_conversation(context.get_conversation(session)?.state(), &context.project);
    let proceed = InteractionOption::new(i18n::delete_label(context.language), OptionAction::Delete);
    context.request_confirmation(session, i18n::confirm_delete(context.language, description), proceed).await
}

/// A shared conversation holds other users' transcript, and perhaps their unsaved work.
fn require_deletion_rights(session: &ChatSession, context: &CommandContext) -> SessionResult {
    if session.is_shared() {
        context.require_role(Role::Member)?;
        context.require_approver()?;
    }
    Ok(())
}

/// Deletes the conversation and its files, or asks first if that would lose work. `confirmed_digest`
/// identifies the loss that the user has accepted.
pub async fn delete_conversation(
    session: &mut ChatSession,
    context: &CommandContext,
    confirmed_digest: Option<String>,
) -> CommandResult {
    require_deletion_rights(session, context)?;
    let language = context.language;
    let conversation = context.get_conversation(session)?;
    if conversation.is_busy() {
        return Err(i18n::session_busy(language, &context.conversation).into());
    }
    if let Some(worktree) = &conversation.state().worktree {
        let id = context.conversation.clone();
        let path = worktree.path.clone();
        let works_there = move |row: &conversations::Conversation| {
            row.id != id
                && row.work_dir.as_ref().is_some_and(|directory| directory.starts_with(&path))
                && !persistence::decode_conversation(row).is_ok_and(|stored| stored.state.is_deleted)
        };
        if let Some(other) =
            session.database().read(|db| conversations::find_recent(db, 1, works_there)).await?.pop()
        {
            return Err(i18n::worktree_in_use(language, format_inline_code(other.id.as_str())).into());
        }
    }
    let workspace = context.get_workspace(session)?;
    let was_confirmed = confirmed_digest.is_some();
    let remove = async move { workspace.remove(confirmed_digest.as_deref()).await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, remove, async move |session, result| {
        let context = task_context;
        match result.map_err(|error| error.localize(language))? {
            RemoveOutcome::Removed => {
                let description = describe_conversation(
                    session.load(&context.conversation).await?.state(),
                    &context.project,
                );
                session.delete_conversation(&context.conversation).await?;
                Ok(i18n::deleted(language, description).into())
            }
            RemoveOutcome::WouldLose(_) if was_confirmed => Err(i18n::delete_outdated(language).into()),
            RemoveOutcome::WouldLose(loss) => {
                let proceed = InteractionOption::new(
                    i18n::delete_label(language),
                    OptionAction::DeleteWorktree(loss.compute_digest()),
                );
                context.request_confirmation(session, describe_loss(language, &loss), proceed).await
            }
        }
    })
}

fn describe_loss(language: Lang, loss: &PendingLoss) -> String {
    let branch = format_inline_code(&loss.branch);
    let work = match &loss.work {
        Ok(work) => work,
        Err(error) => return i18n::worktree_unknown(language, branch, escape(error)),
    };
    let heading = i18n::worktree_has_work(language, branch, work.files.len(), work.commit_count);
    let files = if work.files.is_empty() {
        heading + "\n"
    } else {
        i18n::format_path_list(language, heading, work.files.iter().map(String::as_str))
    };
    let ignored_heading = i18n::worktree_ignored_files(language, work.ignored_paths.len());
    let ignored =
        i18n::format_path_list(language, ignored_heading, work.ignored_paths.iter().map(String::as_str));
    (files + &ignored).trim_end().to_owned()
}
