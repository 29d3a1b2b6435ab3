//! Commands about who may do what.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::InteractionId;
use tetherline_store::interactions;

use super::CommandContext;
use super::help::format_usage;
use super::sessions::{find_conversation, find_named_or_addressed};
use crate::access::pairing;
use crate::conversation::Update;
use crate::i18n;
use crate::model::{GrantTarget, Interaction, MAX_GRANT_COUNT, UserResponse, ids, input_parser};
use crate::permission::card::describe_grants;
use crate::session::{ChatSession, CommandResult, SessionResult};

const SUMMARY_CHARS: usize = 100;

pub async fn allow_request_or_tool(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if let (subcommand, conversation_name) = context.split_subcommand()
        && subcommand == "none"
    {
        return revoke_grants(session, context, conversation_name).await;
    }
    if let Some((id, rest)) = parse_request_argument(session, context).await? {
        let response = match input_parser::parse_answer(rest) {
            None if rest.is_empty() => UserResponse::Allow,
            Some(numbers @ UserResponse::Numbers(_)) => numbers,
            _ => UserResponse::Text(rest.to_owned()),
        };
        return session.respond(&context.input, &id, response).await;
    }
    context.require_approver()?;
    if context.arguments.is_empty() {
        show_grants(session, context).await
    } else {
        grant_tool(session, context).await
    }
}

async fn show_grants(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let conversation = context.get_conversation(session)?;
    let state = conversation.state();
    let heading = match describe_grants(language, &state.grants, conversation.has_agent_grants()) {
        Some(_) if state.grants.allows_all_tools => i18n::all_tools_granted(language),
        Some(grants) => i18n::tools_granted(language, grants),
        None => i18n::no_tools_granted(language),
    };
    let text =
        [heading].into_iter().chain(format_open_requests(session, context)).collect::<Vec<_>>().join("\n");
    // A menu would make the number that answers an open request ambiguous.
    let has_open_request = session.list_interactions().iter().any(Interaction::is_agent_request);
    let grantable =
        state.requested_tools.iter().filter(|tool| !has_open_request && !state.grants.covers_tool(tool));
    let choices: Vec<_> = grantable.map(|tool| (tool.clone(), format!("/allow {tool}"))).collect();
    context.show_menu(session, text, choices).await
}

async fn grant_tool(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let tool = context.arguments.trim();
    if tool.contains(char::is_whitespace)
        || input_parser::parse_answer(tool).is_some()
        || tool.starts_with(char::is_numeric)
        || context.get_conversation(session)?.state().grants.tools.len() >= MAX_GRANT_COUNT
    {
        return Err(format_usage(context.language, "allow").into());
    }
    let is_all = input_parser::normalize(tool) == "all";
    let target = if is_all { GrantTarget::AllTools } else { GrantTarget::Tool(tool.to_owned()) };
    let by = Box::new(context.origin().clone());
    context.apply(session, Update::Grant { target, by }).await?;
    context.record_audit(session, "approval", &format!("{tool} allowed in {}", context.conversation));
    let reply = if is_all {
        i18n::all_tools_granted(context.language)
    } else {
        i18n::tools_granted(context.language, format_inline_code(tool))
    };
    Ok(reply.into())
}

/// An empty `conversation_name` stands for the addressed conversation.
async fn revoke_grants(
    session: &mut ChatSession,
    context: &CommandContext,
    conversation_name: &str,
) -> CommandResult {
    let id = find_named_or_addressed(session, context, conversation_name).await?;
    let context = context.for_conversation(session, id).await?;
    context.require_role(Role::Member)?;
    context.apply(session, Update::RevokeGrants).await?;
    context.record_audit(session, "approval", &format!("grants revoked in {}", context.conversation));
    let reply = match context.get_conversation(session)?.has_agent_grants() {
        true => i18n::agent_grants_end_later(context.language),
        false => i18n::no_tools_granted(context.language),
    };
    Ok(reply.into())
}

pub async fn deny_request(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let Some((id, reason)) = parse_request_argument(session, context).await? else {
        let lines = [format_usage(context.language, "deny")]
            .into_iter()
            .chain(format_open_requests(session, context));
        return Err(lines.collect::<Vec<_>>().join("\n").into());
    };
    let reason = Some(reason.to_owned()).filter(|reason| !reason.is_empty());
    session.respond(&context.input, &id, UserResponse::Deny(reason)).await
}

/// Returns a line for each open request of the addressed conversation.
pub fn format_open_requests(session: &ChatSession, context: &CommandContext) -> Vec<String> {
    session.list_requests(&context.conversation).map(|request| format_request(context, request)).collect()
}

pub fn format_request(context: &CommandContext, request: &Interaction) -> String {
    let summary = i18n::format_excerpt(request.get_summary(), SUMMARY_CHARS);
    i18n::open_request(context.language, format_inline_code(request.id.as_str()), summary)
}

/// Parses `REQUEST …` or `SESSION REQUEST …` into the request's id and the remaining text.
async fn parse_request_argument<'a>(
    session: &ChatSession,
    context: &'a CommandContext,
) -> SessionResult<Option<(InteractionId, &'a str)>> {
    let (first, after_first) = input_parser::split_first_word(&context.arguments);
    let (second, after_second) = input_parser::split_first_word(after_first);
    let normalized_first = input_parser::normalize(first);
    if let Some(id) = ids::parse_interaction_id(&normalized_first) {
        return Ok(Some((id, after_first)));
    }
    let Some(id) = ids::parse_interaction_id(&input_parser::normalize(second)) else { return Ok(None) };
    let requested = id.clone();
    let row = session.database().read(move |db| interactions::get::<Interaction>(db, &requested)).await?;
    let named = find_conversation(session, context, first).await.ok();
    match row.map(|row| row.interaction.conversation) {
        Some(owner) if owner.as_str().starts_with(&normalized_first) || named.as_ref() == Some(&owner) => {
            Ok(Some((id, after_second)))
        }
        _ => {
            Err(i18n::no_such_request(context.language, format_inline_code(&format!("{first} {second}")))
                .into())
        }
    }
}

pub async fn show_identity(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let user = format_inline_code(context.origin().user.id.as_str());
    let chat = format_inline_code(&session.chat().key.to_string());
    let role = i18n::format_role(context.language, context.project.role);
    Ok(i18n::whoami(context.language, user, role, escape(&context.project.name), chat).into())
}

/// Issues a code for one project. The router handles `/pair CODE`, since strangers send it.
pub async fn create_pairing_code(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let role = input_parser::parse_role(&context.arguments).ok_or_else(|| i18n::how_to_pair(language))?;
    context.require_role(Role::Owner)?;
    if context.origin().address.group {
        return Err(i18n::only_in_private(language).into());
    }
    let code = pairing::issue_code(session.database(), role, Some(context.project.name.clone())).await?;
    context.record_audit(session, "pairing", &format!("made a code for a new {role:?}"));
    let command = format_inline_code(&format!("/pair {code}"));
    Ok(i18n::pairing_code(
        language,
        command,
        i18n::format_role(language, role),
        escape(&context.project.name),
    )
    .into())
}
