//! Commands that act on a running turn or on the queue.

use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations;

use super::CommandContext;
use super::help::format_usage;
use super::sessions::{find_conversation, find_named_or_addressed};
use crate::conversation::{IdleReply, UserEvent};
use crate::i18n;
use crate::model::{InboxItem, InboxPayload, Origin, QueuedPrompt, StopReason, input_parser};
use crate::session::{ChatSession, CommandResult, Reply, SessionError, SessionResult};

const QUEUE_EXCERPT_CHARS: usize = 80;

pub async fn stop_conversation(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    match find_named_or_addressed(session, context, &context.arguments).await {
        Err(not_found @ SessionError::Rejected(_)) => forward_stop(session, context).await?.ok_or(not_found),
        found => request_stop(session, context, &found?, StopReason::Stop).await,
    }
}

pub async fn interrupt_turn(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    // The Stop button of a progress message names its turn.
    let (query, turn_id) = match context.arguments.split_once(" --turn ") {
        Some((query, turn_id)) => (query, Some(turn_id)),
        None => (context.arguments.as_str(), None),
    };
    let id = find_named_or_addressed(session, context, query).await?;
    if turn_id.is_some() && turn_id != session.load(&id).await?.get_turn().map(|turn| turn.id.as_str()) {
        return Err(i18n::turn_already_ended(context.language).into());
    }
    request_stop(session, context, &id, StopReason::Interrupt).await
}

async fn request_stop(
    session: &mut ChatSession,
    context: &CommandContext,
    id: &ConversationId,
    reason: StopReason,
) -> CommandResult {
    let origin = context.origin();
    // The turn of a project that has left the config must still be stoppable.
    let is_orphan = context.project.config.find_project(&session.load(id).await?.state().project).is_none();
    let role =
        if is_orphan { context.project.role } else { session.authorize_conversation(id, origin).await?.role };
    let conversation = session.get(id)?;
    // Between turns, a stop ends what the last one left running or scheduled.
    let scheduled = conversation.state().continuation.as_ref().map(|continuation| &continuation.origin);
    let queued = conversation.get_queue().map(|entry| &entry.prompt.origin);
    let affects_others = conversation
        .get_recipient()
        .into_iter()
        .chain(scheduled)
        .chain(queued)
        .any(|user| !user.is_same_user(origin));
    if role == Role::Guest && affects_others {
        return Err(i18n::not_your_turn(context.language).into());
    }
    let can_stop_shell =
        |sender: &Origin| reason == StopReason::Stop && (role == Role::Owner || sender.is_same_user(origin));
    let idle_reply = if session.stop_shells(id, can_stop_shell) > 0 {
        // Each shell command reports its own stop.
        IdleReply::Silent
    } else {
        let other = session.list_busy().find(|other| *other != id);
        other.map_or(IdleReply::Default, |other| {
            IdleReply::WithHint(i18n::another_is_running(context.language, other))
        })
    };
    session.stop(&context.input, id, reason, idle_reply).await
}

/// An owner may stop anyone's conversation in their projects. Returns `None` if there is no such conversation.
async fn forward_stop(session: &mut ChatSession, context: &CommandContext) -> SessionResult<Option<Reply>> {
    let origin = context.origin();
    let id = ConversationId::from(input_parser::normalize(&context.arguments));
    let row = session.database().read(move |db| conversations::get(db, &id)).await?;
    let is_owned = |row: &conversations::Conversation| {
        session.authorize_project(&row.project, origin).is_ok_and(|project| project.role == Role::Owner)
    };
    let Some(row) = row.filter(is_owned) else { return Ok(None) };
    session.record_audit(&row.project, origin, "command", &format!("/stop {}", row.id));
    session.forward_item(
        context.input.id,
        row.chat,
        InboxItem::new(origin.clone(), InboxPayload::Stop(row.id)),
    );
    Ok(Some(Reply::Deferred))
}

pub async fn steer_turn(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return Err(format_usage(context.language, "ps").into());
    }
    let conversation = context.get_conversation(session)?;
    let role = context.project.role;
    // The turn runs with its requester's rights, so nobody with fewer may add to it.
    let is_permitted = conversation
        .get_steerable_turn()
        .is_some_and(|turn| turn.origin.is_same_user(context.origin()) || role == Role::Owner);
    let prompt = Box::new(context.build_prompt(session, &context.conversation, context.arguments.clone()));
    if is_permitted
        && prompt.attachments.is_empty()
        && context.find_agent_kind(session).is_some_and(|kind| kind.capabilities.steer)
    {
        context.apply(session, UserEvent::Steer { prompt, role }).await?;
        return Ok(i18n::steered(context.language).into());
    }
    let queued_notice = conversation.get_turn().map(|_| i18n::cannot_steer(context.language));
    context.apply(session, UserEvent::SubmitPrompt { id: context.input.id, prompt, queued_notice }).await?;
    Ok(Reply::Deferred)
}

pub async fn prompt_other_conversation(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (name, text) = input_parser::split_first_word(&context.arguments);
    if text.is_empty() {
        return Err(format_usage(context.language, "say").into());
    }
    let id = find_conversation(session, context, name).await?;
    context.submit_prompt(session, &id, text.to_owned()).await
}

pub async fn compact_context(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if !context.find_agent_kind(session).is_some_and(|kind| kind.capabilities.compact) {
        return Err(
            i18n::agent_cannot(context.language, context.get_agent_title(session), "`/compact`").into()
        );
    }
    if context.get_conversation(session)?.is_blank() {
        return Err(i18n::session_empty(context.language).into());
    }
    session
        .submit_prompt(&context.input, &context.conversation, QueuedPrompt::compaction(context.origin()))
        .await
}

pub async fn manage_queue(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let entries = (1..).zip(context.get_conversation(session)?.get_queue());
    let (subcommand, rest) = context.split_subcommand();
    let only_number = match (subcommand.as_str(), input_parser::normalize(rest).parse::<usize>()) {
        ("", _) => {
            let lines: String = entries
                .map(|(number, entry)| {
                    format!(
                        "\n{number}. {}",
                        i18n::format_excerpt(&entry.prompt.format_summary(), QUEUE_EXCERPT_CHARS)
                    )
                })
                .collect();
            return Ok(if lines.is_empty() {
                i18n::queue_empty(language)
            } else {
                i18n::queue_list(language, lines)
            }
            .into());
        }
        ("cancel" | "del" | "rm", Ok(number)) => Some(number),
        ("clear", _) if rest.is_empty() => None,
        _ => return Err(format_usage(language, "queue").into()),
    };
    let (ids, prompts): (Vec<_>, Vec<_>) = entries
        .filter(|(number, _)| only_number.is_none_or(|only| only == *number))
        .filter(|(_, entry)| {
            context.project.role == Role::Owner || entry.prompt.origin.is_same_user(context.origin())
        })
        .map(|(_, entry)| (entry.id, entry.prompt.clone()))
        .unzip();
    context.apply(session, UserEvent::CancelPrompts(ids)).await?;
    Ok(if prompts.is_empty() {
        i18n::nothing_to_cancel(language)
    } else {
        i18n::format_cleared_queue(language, &prompts)
    }
    .into())
}
