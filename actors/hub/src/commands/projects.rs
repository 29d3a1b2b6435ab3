//! Commands about where the agent works, and about its files.

use std::path::Path;

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::MediaKind;
use tetherline_protocol::hub::Role;

use super::CommandContext;
use super::help::format_usage;
use super::sessions::{build_successor, describe_conversation, start_conversation, switch_conversation};
use crate::conversation::{TaskEvent, UserEvent};
use crate::i18n;
use crate::model::{FileBatch, FileSource, admits_non_approvers, input_parser};
use crate::session::{ChatSession, CommandResult, Reply, TaskOrder};

pub async fn list_projects(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let choices = session.list_projects(context.origin()).into_iter().map(|project| {
        let mark = if project.name == context.project.name { "✓ " } else { "" };
        (format!("{mark}{}", project.name), format!("/project {}", project.name))
    });
    context
        .show_menu(session, i18n::choose_project(context.language, escape(&context.project.name)), choices)
        .await
}

pub async fn enter_project(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return list_projects(session, context).await;
    }
    let project = session.authorize_project(&context.arguments, context.origin()).or_else(|_| {
        session.authorize_project(&input_parser::normalize(&context.arguments), context.origin())
    })?;
    let id = if project.name == context.project.name {
        context.conversation.clone()
    } else {
        session.enter_project(&project).await?
    };
    switch_conversation(session, context, &id).await?;
    Ok(i18n::switched(context.language, describe_conversation(session.get(&id)?.state(), &project)).into())
}

/// Removes the quotes that users put around a path with spaces.
fn strip_quotes(path: &str) -> &Path {
    Path::new(path.trim_matches(['"', '\'', '`', '“', '”']))
}

pub async fn change_directory(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let workspace = context.get_workspace(session)?;
    let work_dir = match input_parser::normalize(&context.arguments).as_str() {
        "" => {
            return Ok(i18n::working_in(
                language,
                format_inline_code(&workspace.work_dir().to_string_lossy()),
            )
            .into());
        }
        "reset" => None,
        // Everyone who shares the conversation could have that directory read to them.
        _ if session.is_shared() && admits_non_approvers(&context.project) => {
            return Err(i18n::only_in_private(language).into());
        }
        _ => Some(
            workspace
                .resolve_directory(strip_quotes(&context.arguments))
                .await
                .map_err(|error| error.localize(language))?,
        ),
    };
    let mut state = build_successor(session, context).await?;
    state.work_dir = work_dir;
    let reply = i18n::new_session(language, describe_conversation(&state, &context.project));
    let program = state.build_program(&context.project);
    let id = start_conversation(session, context, state).await?;
    session.reply(context.origin(), reply);
    let agents = session.dependencies().agents.clone();
    let find_settings = async move { agents.find_unconfirmed_settings(&program).await };
    let requester = Box::new(context.origin().clone());
    session.spawn_command_task(
        &context.input,
        TaskOrder::Exclusive(id.clone()),
        find_settings,
        async move |session, settings| {
            if let Some(settings) = settings? {
                session.load(&id).await?;
                session
                    .apply(&id, UserEvent::RequestTrust { requester, settings: Box::new(settings) })
                    .await?;
            }
            Ok(Reply::None)
        },
    )
}

pub async fn send_file(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return Err(format_usage(context.language, "file").into());
    }
    // Where owners approve all that a member's agent does, a member reads no file unasked either.
    context.require_approver()?;
    send_path(session, context, &context.arguments, None)
}

/// Sends the file at `path`. Without a `kind`, its extension decides.
pub fn send_path(
    session: &mut ChatSession,
    context: &CommandContext,
    path: &str,
    kind: Option<MediaKind>,
) -> CommandResult {
    let source = if context.project.role == Role::Owner { FileSource::Owner } else { FileSource::Agent };
    let batch = FileBatch::new(context.origin().clone(), vec![(strip_quotes(path).to_owned(), kind)], source);
    let staging = session.stage_files(&context.get_workspace(session)?, batch);
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, staging, async move |session, batch| {
        let refusals =
            i18n::format_refused_files(task_context.language, &batch).filter(|_| source == FileSource::Owner);
        task_context.apply(session, TaskEvent::FilesStaged(batch)).await?;
        Ok(refusals.map_or(Reply::None, Reply::Text))
    })
}
