//! What owners see of everyone's conversations. An owner of one project sees that project only.

use tetherline_markup::{escape, format_code_block, format_inline_code};
use tetherline_protocol::chat::MediaKind;
use tetherline_protocol::hub::{ComponentState, Role};
use tetherline_runtime::health;
use tetherline_store::{audit, chats, conversations, history, interactions, outbox};

use super::access::format_request;
use super::{CommandContext, list, projects};
use crate::agent_pool::format_project_component;
use crate::i18n;
use crate::model::{Interaction, input_parser};
use crate::session::{ChatSession, CommandResult, TaskOrder};

const MAX_LISTED_ROWS: usize = 20;
const MAX_SCANNED_AUDIT_RECORDS: usize = 500;
const AUDIT_DETAIL_CHARS: usize = 200;

pub async fn run_ctl(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let projects = session.list_projects(context.origin()).into_iter();
    let owned: Vec<_> =
        projects.filter(|project| project.role == Role::Owner).map(|project| project.name.clone()).collect();
    let (subcommand, rest) = context.split_subcommand();
    match (subcommand.as_str(), rest.is_empty()) {
        ("sessions", _) => list_all_conversations(session, context, owned).await,
        ("health", _) => show_health(session, context, &owned).await,
        ("ownerlog", _) => show_audit_log(session, context, &owned, "command").await,
        ("attachlog", _) => show_audit_log(session, context, &owned, "attachment").await,
        ("show", false) => show_transcript(session, context, &owned, rest).await,
        ("sendfile", false) => projects::send_path(session, context, rest, Some(MediaKind::File)),
        ("sendimage", false) => projects::send_path(session, context, rest, Some(MediaKind::Image)),
        _ => Ok(i18n::ctl_help(context.language).into()),
    }
}

async fn list_all_conversations(
    session: &ChatSession,
    context: &CommandContext,
    owned: Vec<String>,
) -> CommandResult {
    let read = move |db: &_| {
        let rows =
            conversations::find_recent(db, MAX_LISTED_ROWS, |row| owned.contains(&row.project))?.into_iter();
        rows.map(|row| {
            Ok((
                chats::get(db, row.chat)?,
                interactions::list_open_in_chat::<Interaction>(db, row.chat)?,
                row,
            ))
        })
        .collect()
    };
    let rows: Vec<_> = session.database().read(read).await?;
    let mut lines = vec![i18n::all_sessions_heading(context.language)];
    for (chat, interactions, row) in rows {
        // A title is a prompt, so it is as private as the transcript.
        let shows_title =
            row.chat == session.chat().id || context.project.config.owner.allow_read_all_sessions;
        let chat = chat.map(|chat| format_inline_code(&chat.key.to_string())).unwrap_or_default();
        lines.push(format!("{} · {chat}", list::format_list_line(session, context, &row, shows_title)));
        let requests =
            interactions.iter().filter(|open| open.conversation == row.id && open.is_agent_request());
        lines.extend(requests.map(|request| format_request(context, request)));
    }
    Ok(lines.join("\n").into())
}

fn is_daemon_owner(session: &ChatSession, context: &CommandContext) -> bool {
    session.dependencies().access.is_daemon_owner(&context.project.config, context.origin())
}

async fn show_health(session: &ChatSession, context: &CommandContext, owned: &[String]) -> CommandResult {
    let sees_all = is_daemon_owner(session, context);
    let owned_platforms =
        context.project.config.platforms().filter(|(project, _)| owned.contains(&project.name));
    let bots = owned_platforms.map(|(_, platform)| platform.bot.to_string());
    let visible: Vec<_> = bots.chain(owned.iter().map(|project| format_project_component(project))).collect();
    let mut lines = Vec::new();
    for component in health::list_components()
        .into_iter()
        .filter(|component| sees_all || visible.contains(&component.name))
    {
        let mark = match component.state {
            ComponentState::Up => "✅",
            ComponentState::Starting | ComponentState::Retrying => "⏳",
            ComponentState::Down => "❌",
        };
        let reason = component.reason.map(|reason| format!(": {}", escape(&reason))).unwrap_or_default();
        lines.push(format!("{mark} {}{reason}", escape(&component.name)));
    }
    let (unsent, active) =
        session.database().read(|db| Ok((outbox::summarize(db)?, conversations::list_active(db)?))).await?;
    let live_count = active.iter().filter(|row| row.run.is_some() && owned.contains(&row.project)).count();
    let waiting_count = session.dependencies().agents.count_waiting();
    lines.push(i18n::health_counts(
        context.language,
        live_count,
        waiting_count,
        health::list_restarts().len(),
    ));
    let delayed = unsent
        .iter()
        .filter(|row| row.reason.is_some() && (sees_all || visible.contains(&row.bot.to_string())));
    for row in delayed.take(MAX_LISTED_ROWS) {
        lines.push(format!(
            "{} {}",
            format_inline_code(row.chat.as_str()),
            i18n::format_outbox_status(context.language, row)
        ));
    }
    Ok(lines.join("\n").into())
}

async fn show_audit_log(
    session: &ChatSession,
    context: &CommandContext,
    owned: &[String],
    action: &'static str,
) -> CommandResult {
    let sees_all = is_daemon_owner(session, context);
    let mut records = session
        .database()
        .read(move |db| audit::list_recent(db, Some(action), MAX_SCANNED_AUDIT_RECORDS))
        .await?;
    records
        .retain(|record| sees_all || record.project.as_ref().is_some_and(|project| owned.contains(project)));
    let format_record = |record: &audit::AuditRecord| {
        let detail = i18n::format_excerpt(&record.detail, AUDIT_DETAIL_CHARS);
        format!("{} · {} · {detail}", i18n::format_time(record.at), escape(&record.actor))
    };
    let lines: Vec<_> =
        records.iter().skip(records.len().saturating_sub(MAX_LISTED_ROWS)).map(format_record).collect();
    Ok(if lines.is_empty() { i18n::nothing_recorded(context.language) } else { lines.join("\n") }.into())
}

async fn show_transcript(
    session: &ChatSession,
    context: &CommandContext,
    owned: &[String],
    name: &str,
) -> CommandResult {
    if !context.project.config.owner.allow_read_all_sessions {
        return Err(i18n::reading_not_allowed(context.language).into());
    }
    let prefix = input_parser::normalize(name);
    let mut matches =
        session.database().read(move |db| conversations::find_by_name_or_id(db, None, &prefix)).await?;
    matches.retain(|row| owned.contains(&row.project));
    let [row] = <[_; 1]>::try_from(matches)
        .map_err(|_| i18n::no_such_session(context.language, format_inline_code(name)))?;
    let entries = session
        .database()
        .read(move |db| history::list_recent_dialogue(db, &row.id, 2 * MAX_LISTED_ROWS))
        .await?;
    Ok(list::format_transcript(context, &entries).into())
}

pub async fn run_doctor(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if !is_daemon_owner(session, context) {
        return Err(i18n::needs_daemon_owner(context.language).into());
    }
    let report = (context.commands.run_doctor)();
    session.spawn_command_task(&context.input, TaskOrder::Concurrent, report, async |_, report| {
        Ok(format_code_block("", &report).into())
    })
}
