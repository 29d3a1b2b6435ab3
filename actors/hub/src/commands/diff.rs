//! `/diff`.

use tetherline_markup::{format_code_block, format_inline_code};
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::lang::Lang;

use super::CommandContext;
use crate::i18n;
use crate::model::{FileBatch, FileSource, OutboundContent, StagingResult};
use crate::session::{ChatSession, CommandResult, Reply, TaskOrder};
use crate::workspace::{ChangeKind, ChangedFile, Diff, DiffScope, WorkspaceError};

/// A longer patch is attached as a file.
const MAX_INLINE_PATCH_BYTES: usize = 2500;
const MAX_LISTED_FILES: usize = 30;
const MAX_FILE_BUTTONS: usize = 8;

pub async fn show_diff(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    context.require_approver()?;
    let (word, rest) = context.split_subcommand();
    let (scope, scope_name, path) = match word.as_str() {
        "all" => (DiffScope::Uncommitted, "all", rest),
        "branch" => (DiffScope::Branch, "branch", rest),
        _ => (DiffScope::LastTurn, "", context.arguments.as_str()),
    };
    let path = path.trim_start_matches("./").to_owned();
    let workspace = context.get_workspace(session)?;
    let attachment_path = workspace.generate_patch_path();
    let batch = FileBatch::new(
        context.origin().clone(),
        vec![(attachment_path.clone(), None)],
        FileSource::AgentGenerated,
    );
    let staging = session.stage_files(&workspace, batch);
    let compute = async move {
        let diff = workspace.compute_diff(scope, &path).await?;
        let staged = if diff.patch.len() > MAX_INLINE_PATCH_BYTES {
            diff.with_patch_file(&attachment_path, staging).await?.results.pop()
        } else {
            None
        };
        Ok::<_, WorkspaceError>((diff, staged))
    };
    let task_context = context.clone();
    session.spawn_command_task(
        &context.input,
        TaskOrder::Concurrent,
        compute,
        async move |session, result| {
            let (diff, staged) = result.map_err(|error| error.localize(task_context.language))?;
            send_diff(session, &task_context, scope_name, diff, staged).await
        },
    )
}

async fn send_diff(
    session: &mut ChatSession,
    context: &CommandContext,
    scope_name: &str,
    diff: Diff,
    staged: Option<StagingResult>,
) -> CommandResult {
    let language = context.language;
    if diff.files.is_empty() {
        return Ok(i18n::no_changes(language).into());
    }
    let patch = format_code_block("diff", &diff.patch);
    let mut text =
        format_file_list(language, i18n::changed_files_heading(language, diff.files.len()), &diff.files);
    if staged.is_none() {
        text += &format!("\n\n{patch}");
    }
    // A menu closes when it is used, so the view of one file offers the others again.
    let openable = diff.files.iter().filter(|_| diff.files.len() > 1).chain(&diff.other_files);
    let choices = openable
        .take(MAX_FILE_BUTTONS)
        .map(|file| (file.path.clone(), format!("/diff {scope_name} ./{}", file.path)));
    let choices: Vec<_> = choices.collect();
    if choices.is_empty() {
        session.reply(context.origin(), text);
    } else {
        context.show_menu(session, text, choices).await?;
    }
    match staged {
        Some(StagingResult::Ready(file)) => session.send(context.origin(), OutboundContent::File(file)),
        // The platform or the config refuses the file, so the outbox splits the text.
        Some(_) => session.reply_with(context.origin(), session.build_text(Purpose::Answer, patch)),
        None => {}
    }
    Ok(Reply::None)
}

pub fn format_file_list(language: Lang, heading: String, files: &[ChangedFile]) -> String {
    let format_file = |file: &ChangedFile| {
        let path = format_inline_code(&file.path);
        match &file.kind {
            ChangeKind::Added => i18n::file_added(language, path),
            ChangeKind::Modified | ChangeKind::Unmerged => i18n::file_modified(language, path),
            ChangeKind::Deleted => i18n::file_deleted(language, path),
            ChangeKind::Renamed { old_path } => {
                i18n::file_renamed(language, format_inline_code(old_path), path)
            }
        }
    };
    let mut lines = vec![heading];
    lines.extend(files.iter().take(MAX_LISTED_FILES).map(format_file));
    let omitted_count = files.len().saturating_sub(MAX_LISTED_FILES);
    lines.extend((omitted_count > 0).then(|| i18n::more_paths(language, omitted_count)));
    lines.join("\n- ")
}
