//! Whether a response or a grant applies to an interaction.

use tetherline_config::Config;
use tetherline_protocol::agent::RequestSubject;

use crate::i18n;
use crate::model::{
    GrantQuery, Interaction, InteractionKind, OptionAction, Origin, RoleSource, UserDecision, UserResponse,
    input_parser,
};
use crate::permission::PermissionRequest;
use crate::permission::grants::{is_grantable, matches_request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResponseError {
    NotAuthorized,
    NotAnOption,
}

pub fn decide_response(
    config: &Config,
    roles: &dyn RoleSource,
    interaction: &Interaction,
    responder: Origin,
    response: UserResponse,
) -> Result<UserDecision, ResponseError> {
    if !interaction.can_be_answered_by(config, roles, &responder) {
        return Err(ResponseError::NotAuthorized);
    }
    // Text in reply to an approval denies it with that text as the reason, unless it is an answer word.
    let response = match (&interaction.kind, response) {
        (InteractionKind::Approval { .. }, UserResponse::Text(text)) => {
            input_parser::parse_answer(&text).unwrap_or(UserResponse::Deny(Some(text)))
        }
        (_, response) => response,
    };
    let (action, labels) = match (interaction.resolve_options(&response), &response) {
        (Some(_), UserResponse::Text(text)) => (OptionAction::Select, vec![text.clone()]),
        (Some(options), _) => {
            let first = options.first().ok_or(ResponseError::NotAnOption)?;
            (first.action.clone(), options.iter().map(|option| option.label.clone()).collect())
        }
        // A denial refuses whatever the agent asks, a question too.
        (None, UserResponse::Deny(_)) if interaction.is_agent_request() => {
            (OptionAction::Decline, vec![i18n::deny(config.language.unwrap_or_default())])
        }
        (None, _) => return Err(ResponseError::NotAnOption),
    };
    let reason = if let UserResponse::Deny(reason) = response { reason } else { None };
    Ok(UserDecision { by: responder, action, labels, reason })
}

/// Whether a stored grant answers the request of `query`. None answers a plan or a question.
pub fn is_granted(query: &GrantQuery) -> bool {
    let RequestSubject::Permission { tool, details, scope, .. } = &query.request.subject else {
        return false;
    };
    let request = PermissionRequest { tool, details, scope };
    query.accepts_grants
        && is_grantable(request)
        && (query.grants.covers_tool(tool)
            || query.grants.narrow.iter().any(|grant| matches_request(grant, request)))
}
