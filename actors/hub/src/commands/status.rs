//! `/status`, `/usage` and `/version`.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::{ButtonStyle, Purpose};
use tetherline_runtime::clock;
use tetherline_store::{outbox, usage};

use super::CommandContext;
use super::access::format_open_requests;
use super::sessions::{describe_conversation, find_named_or_addressed};
use crate::i18n;
use crate::model::{ConversationState, ConversationStatus, OutboundText, build_command_button};
use crate::permission::card::describe_grants;
use crate::session::{ChatSession, CommandResult, Reply};

pub async fn show_status(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let id = find_named_or_addressed(session, context, &context.arguments).await?;
    let context = &context.for_conversation(session, id).await?;
    let language = context.language;
    let conversation = context.get_conversation(session)?;
    let state = conversation.state();
    let work_dir = format_inline_code(&state.get_work_dir(&context.project).to_string_lossy());
    let mut lines = vec![
        i18n::status_session(language, describe_conversation(state, &context.project)),
        i18n::status_project(language, escape(&context.project.name), work_dir),
        format_agent_settings(session, context, state),
        match (conversation.get_turn(), conversation.get_status()) {
            (Some(turn), ConversationStatus::Working) => {
                i18n::working(language, i18n::format_duration(language, clock::now() - turn.started_at))
            }
            (_, status) => i18n::format_status(language, status),
        },
    ];
    let grants = describe_grants(language, &state.grants, conversation.has_agent_grants());
    lines.extend(grants.as_ref().map(|grants| i18n::status_grants(language, grants)));
    lines.extend(session.get_current_tool(&context.conversation).map(|tool| format!("🔧 {tool}")));
    lines.extend(format_open_requests(session, context));
    let queued_count = conversation.get_queue().count();
    lines.extend((queued_count > 0).then(|| i18n::status_queue(language, queued_count)));
    let background_count = conversation.get_run().map_or(0, |run| run.background_count);
    lines.extend((background_count > 0).then(|| i18n::status_background(language, background_count)));
    lines.extend(
        state
            .continuation
            .as_ref()
            .map(|continuation| i18n::will_continue_at(language, i18n::format_time(continuation.due_at))),
    );
    let others: Vec<_> = session
        .list_busy()
        .filter(|id| **id != context.conversation)
        .map(|id| format_inline_code(id.as_str()))
        .collect();
    lines.extend((!others.is_empty()).then(|| i18n::status_others(language, others.join(", "))));
    let origin = context.origin();
    let unsent = session.database().read(outbox::summarize).await?;
    let delayed = unsent
        .iter()
        .filter(|row| row.bot == origin.bot && row.chat == origin.address.chat && row.reason.is_some());
    lines.extend(delayed.map(|row| i18n::format_outbox_status(language, row)));
    if grants.is_none() {
        return Ok(lines.join("\n").into());
    }
    let revoke_command = format!("/allow none {}", context.conversation);
    let buttons =
        vec![build_command_button(i18n::revoke_grants(language), &revoke_command, ButtonStyle::Danger)];
    session
        .reply_with(origin, OutboundText { buttons, ..session.build_text(Purpose::Reply, lines.join("\n")) });
    Ok(Reply::None)
}

fn format_agent_settings(
    session: &ChatSession,
    context: &CommandContext,
    state: &ConversationState,
) -> String {
    let settings = state.resolve_settings(&context.project, context.project.role);
    let default_mode =
        context.find_agent_kind(session).and_then(|kind| kind.modes.first()).map(|mode| mode.name.to_owned());
    let fields = [
        Some(context.get_agent_title(session)),
        settings.mode.or(default_mode).map(|mode| i18n::in_mode(context.language, mode)),
        settings.model.or(state.totals.model.clone()),
        settings.effort,
        state.build_program(&context.project).provider.map(|provider| provider.name),
        state.runner.clone(),
    ];
    escape(&fields.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}

pub async fn show_usage(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let day = i18n::format_day(clock::now());
    let project = context.project.name.clone();
    let principal = context.origin().principal_id();
    let (_, cost_today) =
        session.database().read(move |db| usage::get_daily_cost(db, &day, &project, &principal)).await?;
    let totals = &context.get_conversation(session)?.state().totals;
    let cap = context
        .project
        .daily_spend_per_user
        .map(|cap| format!(" / {}", i18n::format_dollars(cap)))
        .unwrap_or_default();
    let mut lines =
        vec![i18n::usage_of_session(language, totals.turns, totals.input_tokens, totals.output_tokens)];
    lines.extend(totals.context_percent.map(|percent| i18n::context_used(language, percent)));
    lines.push(match totals.turns > 0 && totals.cost == 0.0 && cost_today == 0.0 {
        true => i18n::no_cost_reported(language),
        false => i18n::usage_cost(
            language,
            i18n::format_dollars(totals.cost),
            i18n::format_dollars(cost_today) + &cap,
        ),
    });
    Ok(lines.join("\n").into())
}

pub async fn show_version(_: &mut ChatSession, _: &CommandContext) -> CommandResult {
    Ok(concat!("tetherline ", env!("CARGO_PKG_VERSION")).to_owned().into())
}
