//! Claude Code's `can_use_tool` requests, and the answer that each kind expects.

use anstream::adapter::strip_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::{
    Answer, Choice, ChoiceKind, GrantScope, Question, QuestionOption, RequestDetail, RequestSubject,
};

use super::tools;
use crate::edits::FileEdit;
use crate::elicitation::Elicitation;
use crate::rpc::JsonFields;

const ALLOW: &str = "allow";
const ALLOW_EDITS: &str = "allow-edits";
const DENY: &str = "deny";
/// A request with one of these fields is for a user to answer, whatever the field's value.
const RESERVING_FIELDS: &[&str] =
    &["matched_ask_rule", "decision_reason_rule_source", "classifier_approvable"];
const RESERVING_FLAGS: &[&str] =
    &["requires_user_interaction", "auto_mode_unchecked", "suppress_always_allow_rule", "default_to_no"];
const RESERVING_REASON_TYPES: &[&str] = &["rule", "safetyCheck", "hook", "classifier", "sandboxOverride"];
/// The reason of an ordinary request, which adds nothing to its card.
const GENERIC_REASON: &str = "This command requires approval";
/// An allow rule would otherwise also cover its command outside the sandbox.
const UNSANDBOXED_RULE: &str = "Bash(dangerouslyDisableSandbox:true)";

/// The state needed to answer an open request.
#[derive(Serialize, Deserialize)]
pub enum ResponseKind {
    #[serde(rename = "Permission")]
    Permission,
    #[serde(rename = "Plan")]
    Plan,
    #[serde(rename = "Questions")]
    Questions {
        #[serde(rename = "input")]
        input: Value,
    },
    #[serde(rename = "Elicitation")]
    Elicitation(Elicitation),
}

pub fn parse_request(request: &Value) -> (ResponseKind, RequestSubject, Vec<FileEdit>) {
    let tool = request["tool_name"].as_str().unwrap_or_default();
    let input = &request["input"];
    let mut choices = vec![build_choice(ALLOW, ChoiceKind::AllowOnce), build_choice(DENY, ChoiceKind::Deny)];
    match tool {
        "AskUserQuestion" if !input.array_field("questions").is_empty() => {
            let questions = input.array_field("questions").iter().map(parse_question).collect();
            (
                ResponseKind::Questions { input: input.clone() },
                RequestSubject::Questions(questions),
                Vec::new(),
            )
        }
        "ExitPlanMode" => {
            choices.push(build_choice(ALLOW_EDITS, ChoiceKind::AllowEdits));
            (
                ResponseKind::Plan,
                RequestSubject::Plan { plan: input.str_field("plan").to_owned(), choices },
                Vec::new(),
            )
        }
        _ => {
            let (mut details, edits) = tools::build_details(tool, input);
            let reason = request["decision_reason"].as_str().filter(|reason| *reason != GENERIC_REASON);
            details.extend(reason.map(|reason| RequestDetail::Warning(strip_str(reason).to_string())));
            details.extend(
                request["title"].as_str().map(|title| RequestDetail::Note(strip_str(title).to_string())),
            );
            details
                .extend(request["blocked_path"].as_str().map(|path| RequestDetail::BlockedPath(path.into())));
            details.extend(request["agent_id"].is_string().then_some(RequestDetail::FromSubagent));
            let scope = match list_suggested_rules(request) {
                _ if is_reserved(request) || details.contains(&RequestDetail::LeavesSandbox) => {
                    GrantScope::Reserved
                }
                rules if rules.is_empty() => GrantScope::Unspecified,
                rules => GrantScope::Rules(rules),
            };
            (
                ResponseKind::Permission,
                RequestSubject::Permission { tool: tool.to_owned(), details, choices, scope },
                edits,
            )
        }
    }
}

fn is_reserved(request: &Value) -> bool {
    let reason_type = request.str_field("decision_reason_type");
    // The only sign of an ask rule inside some compound commands is that suggestions are absent.
    let omits_suggestions =
        matches!(reason_type, "subcommandResults" | "other") && request["permission_suggestions"].is_null();
    omits_suggestions
        || RESERVING_REASON_TYPES.contains(&reason_type)
        || RESERVING_FIELDS.iter().any(|field| !request[field].is_null())
        || RESERVING_FLAGS.iter().any(|flag| !request[flag].is_null() && request[flag] != false)
}

/// The suggested allow rules, in the syntax of `permissions.allow`. Suggested modes and directories are ignored.
fn list_suggested_rules(request: &Value) -> Vec<String> {
    let suggestions = request.array_field("permission_suggestions").iter();
    let additions =
        suggestions.filter(|update| update["type"] == "addRules" && update["behavior"] == "allow");
    let format_rule = |rule: &Value| {
        let tool = rule["toolName"].as_str()?;
        let escape = |content: &str| content.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
        Some(
            rule["ruleContent"]
                .as_str()
                .map_or(tool.into(), |content| format!("{tool}({})", escape(content))),
        )
    };
    additions.flat_map(|update| update.array_field("rules")).filter_map(format_rule).collect()
}

/// The control request that replaces the session's granted rules. It writes no file.
pub fn build_rules_request(allow_rules: &[String]) -> Value {
    let ask_rules = Vec::from_iter((!allow_rules.is_empty()).then_some(UNSANDBOXED_RULE));
    json!({"subtype": "apply_flag_settings", "settings": {"permissions": {"allow": allow_rules, "ask": ask_rules}}})
}

/// Claude's own suggestions are never echoed: they would write rules into the user's project.
pub fn build_decision(response_kind: ResponseKind, answer: Answer) -> Value {
    let allow_with_mode = |mode: &str| json!({"behavior": "allow", "updatedPermissions": [{"type": "setMode", "mode": mode, "destination": "session"}]});
    match (response_kind, answer) {
        (ResponseKind::Permission, Answer::Chosen { choice, .. }) if choice == ALLOW => {
            json!({"behavior": "allow"})
        }
        (ResponseKind::Plan, Answer::Chosen { choice, .. }) if choice == ALLOW => allow_with_mode("default"),
        (ResponseKind::Plan, Answer::Chosen { choice, .. }) if choice == ALLOW_EDITS => {
            allow_with_mode("acceptEdits")
        }
        (ResponseKind::Questions { mut input }, Answer::Replies(replies)) => {
            let question_texts = input
                .array_field("questions")
                .iter()
                .map(|question| question.str_field("question").to_owned());
            input["answers"] = question_texts
                .zip(replies)
                .map(|(question_text, reply)| (question_text, reply.join(", ")))
                .collect();
            json!({"behavior": "allow", "updatedInput": input})
        }
        (_, Answer::Chosen { reason: Some(reason), .. }) => {
            build_denial(&format!("The user denied this: {reason}"))
        }
        (_, Answer::Declined { reason }) => build_denial(&reason),
        _ => build_denial("The user denied this."),
    }
}

fn build_denial(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}

fn parse_question(question: &Value) -> Question {
    let option = |option: &Value| QuestionOption {
        label: option.str_field("label").to_owned(),
        description: option["description"].as_str().map(Into::into),
    };
    Question {
        text: question.str_field("question").to_owned(),
        options: question.array_field("options").iter().map(option).collect(),
        multiple: question["multiSelect"] == true,
        free_text: true,
    }
}

fn build_choice(id: &str, kind: ChoiceKind) -> Choice {
    Choice { id: id.into(), label: None, kind }
}
