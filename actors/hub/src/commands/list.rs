//! `/list`, `/history` and `/search`.

use std::time::Duration;

use tetherline_markup::{close_open_fence, escape, format_inline_code};
use tetherline_protocol::agent::{ExternalSession, Program};
use tetherline_protocol::chat::{ButtonStyle, Purpose};
use tetherline_protocol::hub::{Author, HistoryEntry, Role};
use tetherline_protocol::transcript::{ToolStatus, TranscriptItem};
use tetherline_runtime::{clock, redact};
use tetherline_store::{conversations, history};

use super::CommandContext;
use super::help::format_usage;
use crate::i18n;
use crate::model::{
    ConversationStatus, ListEntry, OutboundText, build_command_button, build_program, input_parser,
};
use crate::persistence;
use crate::session::{ChatSession, CommandResult, Reply, SessionResult, TaskOrder};

const PAGE_SIZE: usize = 10;
/// The numbers of this many earlier pages stay valid.
const REMEMBERED_PAGES: usize = 5;
const TITLE_CHARS: usize = 48;
const BUTTON_TITLE_CHARS: usize = 16;
const MAX_TOOL_SUMMARY_CHARS: usize = 60;
/// `/history` lists this many of the latest tool calls, requests and files.
const MAX_ACTIVITY_LINES: usize = 20;
const DEFAULT_HISTORY_COUNT: usize = 10;
const MAX_HISTORY_COUNT: usize = 200;
const MAX_PHRASE_CHARS: usize = 200;
const SEARCH_EXCERPT_CHARS: usize = 100;
const SEARCH_CONTEXT_BYTES: usize = 30;
const MAX_EXTERNAL_READ: usize = 100;
const MAX_EXTERNAL_LISTED: usize = 10;
const EXTERNAL_LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// Parses the arguments of `command` as a positive number; with none, returns `default`.
fn parse_count(context: &CommandContext, command: &str, default: usize) -> SessionResult<usize> {
    let count = if context.arguments.is_empty() {
        Some(default)
    } else {
        input_parser::normalize(&context.arguments).parse().ok()
    };
    count.filter(|&count| count > 0).ok_or_else(|| format_usage(context.language, command).into())
}

pub async fn list_conversations(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let page = parse_count(context, "list", 1)?;
    let agent = context.get_conversation(session)?.state().agent.clone();
    let includes_external = page == 1
        && context.project.role == Role::Owner
        && !context.origin().address.group
        && !context.project.filter_external_sessions;
    if !includes_external {
        // The current conversation may have been created for this very message.
        session.commit().await?;
        return show_page(session, context, page, &agent, Vec::new()).await;
    }
    let external = list_external_sessions(session, context, &agent)?;
    let task_context = context.clone();
    session.spawn_command_task(
        &context.input,
        TaskOrder::Concurrent,
        external,
        async move |session, external| show_page(session, &task_context, 1, &agent, external).await,
    )
}

/// Returns the work of listing `agent`'s own sessions in this directory that no conversation stands for.
pub fn list_external_sessions(
    session: &ChatSession,
    context: &CommandContext,
    agent: &str,
) -> SessionResult<impl Future<Output = Vec<ExternalSession>> + use<>> {
    let work_dir = context.get_conversation(session)?.state().get_work_dir(&context.project);
    let program = Program { work_dir, ..build_program(&context.project, agent) };
    let agents = session.dependencies().agents.clone();
    let database = session.database().clone();
    Ok(async move {
        // Listing starts the agent in the directory.
        if !matches!(agents.find_unconfirmed_settings(&program).await, Ok(None)) {
            return Vec::new();
        }
        let listed = tokio::time::timeout(
            EXTERNAL_LIST_TIMEOUT,
            agents.list_external_sessions(&program, MAX_EXTERNAL_READ),
        )
        .await;
        let external = listed.ok().and_then(Result::ok).unwrap_or_default();
        database
            .read(move |db| conversations::filter_unknown_sessions(db, external))
            .await
            .unwrap_or_default()
    })
}

async fn show_page(
    session: &mut ChatSession,
    context: &CommandContext,
    page: usize,
    agent: &str,
    external: Vec<ExternalSession>,
) -> CommandResult {
    let language = context.language;
    let chat = session.chat().id;
    let offset = (page - 1).saturating_mul(PAGE_SIZE);
    let read = move |db: &_| {
        Ok((
            conversations::list_in_chat(db, chat, offset, PAGE_SIZE)?,
            conversations::count_in_chat(db, chat)?,
        ))
    };
    let (rows, total_count) = session.database().read(read).await?;
    let page_count = total_count.div_ceil(PAGE_SIZE);
    if rows.is_empty() {
        return Err(i18n::no_such_page(language, page_count).into());
    }
    let mut lines = vec![i18n::sessions_heading(language)];
    let mut entries = Vec::new();
    let mut buttons = Vec::new();
    for (number, row) in (offset + 1..).zip(rows) {
        let mark = if session.is_current(&row.id) { "▶ " } else { "" };
        lines.push(format!("{number}\\. {mark}{}", format_list_line(session, context, &row, true)));
        if !session.is_current(&row.id) {
            let title = if row.title().is_empty() { row.id.as_str() } else { row.title() };
            let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
            let label = format!("{number}. {}", i18n::truncate_redacted(&title, BUTTON_TITLE_CHARS));
            buttons.push(build_command_button(label, &format!("/switch {}", row.id), ButtonStyle::default()));
        }
        entries.push((number, ListEntry::Conversation(row.id)));
    }
    lines.extend((!external.is_empty()).then(|| format!("\n{}", i18n::terminal_sessions_heading(language))));
    for (number, external) in (total_count + 1..).zip(external.into_iter().take(MAX_EXTERNAL_LISTED)) {
        let title = i18n::format_excerpt(&redact::scrub(&external.last_prompt), TITLE_CHARS);
        lines.push(format!(
            "{number}\\. {title} · {}",
            i18n::format_elapsed(language, clock::now() - external.updated)
        ));
        entries.push((number, ListEntry::External { agent: agent.to_owned(), id: external.id }));
    }
    let hint = if entries.len() > 1 || page > 1 {
        i18n::how_to_switch(language)
    } else {
        i18n::how_to_start_session(language)
    };
    lines.push(format!("\n{hint}"));
    lines.extend((page < page_count).then(|| i18n::next_page(language, page, page_count, page + 1)));
    session.update_settings(|settings| {
        settings
            .list_entries
            .retain(|(number, _)| *number <= offset && *number + REMEMBERED_PAGES * PAGE_SIZE > offset);
        settings.list_entries.extend(entries);
    });
    let origin = context.origin();
    buttons.truncate(session.dependencies().bots.get(&origin.bot).capabilities().max_buttons);
    // A built-in client shows only the buttons of an interaction.
    if buttons.is_empty() || origin.event.is_some() {
        return Ok(lines.join("\n").into());
    }
    session
        .reply_with(origin, OutboundText { buttons, ..session.build_text(Purpose::Reply, lines.join("\n")) });
    Ok(Reply::None)
}

/// `shows_title` also governs the branch, whose name describes the task.
pub fn format_list_line(
    session: &ChatSession,
    context: &CommandContext,
    row: &conversations::Conversation,
    shows_title: bool,
) -> String {
    let language = context.language;
    let title = if row.title().is_empty() {
        i18n::untitled(language)
    } else {
        i18n::format_excerpt(row.title(), TITLE_CHARS)
    };
    let status = match persistence::decode_status(row) {
        ConversationStatus::Idle => i18n::format_elapsed(language, clock::now() - row.updated),
        status => i18n::format_status(language, status),
    };
    let project = (row.project != context.project.name).then(|| escape(&row.project));
    let agent = escape(session.find_agent_kind(&row.agent).map_or(&row.agent, |kind| kind.title));
    let worktree = persistence::decode_conversation(row).ok().and_then(|stored| stored.state.worktree);
    let branch = worktree.filter(|_| shows_title).map(|worktree| format!("🌿 {}", escape(&worktree.branch)));
    let fields = [
        shows_title.then_some(title),
        Some(agent),
        branch,
        Some(format_inline_code(row.id.as_str())),
        project,
        Some(status),
    ];
    fields.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub async fn show_history(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let id = context.conversation.clone();
    let count = parse_count(context, "history", DEFAULT_HISTORY_COUNT)?.min(MAX_HISTORY_COUNT);
    let read_entries = move |db: &_| {
        let mut entries = history::list_recent_dialogue(db, &id, count)?;
        let first_id = entries.first().map_or(i64::MAX, |entry| entry.id);
        entries.extend(history::list_activity(db, &id, first_id, MAX_ACTIVITY_LINES)?);
        entries.sort_by_key(|entry| entry.id);
        Ok(entries)
    };
    Ok(format_transcript(context, &session.database().read(read_entries).await?).into())
}

/// A message is a paragraph. A tool call, a request or a file is one line below the message before it.
fn format_item(context: &CommandContext, entry: &HistoryEntry) -> String {
    match &entry.item {
        TranscriptItem::ToolCall { tool } => {
            let symbol = match tool.status {
                ToolStatus::Completed => " ✓",
                ToolStatus::Failed => " ✗",
                ToolStatus::Stopped | ToolStatus::Unfinished => " ⏹",
                ToolStatus::Running | ToolStatus::Unknown => "",
            };
            let indent = if tool.parent_call_id.is_some() { "↳ " } else { "" };
            let summary = format_inline_code(&i18n::truncate_redacted(&tool.summary, MAX_TOOL_SUMMARY_CHARS));
            format!("\n{indent}🔧 {} {summary}{symbol}", escape(&tool.name))
        }
        TranscriptItem::Request { .. } => format!("\n{}", entry.text),
        TranscriptItem::File { size } => {
            format!("\n📎 {} ({})", format_inline_code(&entry.text), i18n::format_size(*size))
        }
        _ => format_entry(context, entry.speaker, &entry.text),
    }
}

pub fn format_transcript(context: &CommandContext, entries: &[HistoryEntry]) -> String {
    let text: String = entries.iter().map(|entry| format_item(context, entry)).collect();
    if text.is_empty() { i18n::session_empty(context.language) } else { text.trim_start().to_owned() }
}

pub fn format_entry(context: &CommandContext, author: Author, text: &str) -> String {
    let max_chars = Some(context.project.display.history_max_len).filter(|&max_chars| max_chars > 0);
    let text = i18n::truncate_redacted(text, max_chars.unwrap_or(usize::MAX));
    match author {
        Author::User => format!("\n\n👤 {}", escape(&text)),
        _ => format!("\n\n🤖\n{}", close_open_fence(&text)),
    }
}

pub async fn search_history(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let phrase = context.arguments.clone();
    if phrase.is_empty() || phrase.chars().count() > MAX_PHRASE_CHARS {
        return Err(format_usage(language, "search").into());
    }
    let chat = session.chat().id;
    let hits = session.database().read(move |db| history::search(db, chat, &phrase, PAGE_SIZE)).await?;
    let mut lines = String::new();
    for (id, entry) in hits {
        let elapsed = i18n::format_elapsed(language, clock::now() - entry.at);
        let excerpt =
            i18n::format_excerpt(&skip_to_phrase(&entry.text, &context.arguments), SEARCH_EXCERPT_CHARS);
        lines += &format!("\n{} · {elapsed}: {excerpt}", format_inline_code(id.as_str()));
    }
    Ok(if lines.is_empty() { i18n::nothing_found(language) } else { i18n::found(language, lines) }.into())
}

/// Returns `text` from a little before the first occurrence of `phrase`.
fn skip_to_phrase(text: &str, phrase: &str) -> String {
    let offset = text.to_ascii_lowercase().find(&phrase.to_ascii_lowercase()).unwrap_or(0);
    match text.split_at_checked(text.floor_char_boundary(offset.saturating_sub(SEARCH_CONTEXT_BYTES))) {
        Some((skipped, rest)) if !skipped.is_empty() => format!("…{rest}"),
        _ => text.to_owned(),
    }
}
