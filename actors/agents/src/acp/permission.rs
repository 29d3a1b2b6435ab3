//! An ACP agent's requests to the user, and the response format of each kind.

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolKind,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentEvent, Answer, Choice, ChoiceKind, GrantScope, Notice, Question, QuestionOption, Request,
    RequestSubject,
};
use tetherline_protocol::ids::RequestId;

use super::cursor;
use super::entry::Quirk;
use super::session::AcpSession;
use super::tool::ToolCallState;
use crate::driver::DriverOutput;
use crate::edits::FileEdit;
use crate::rpc::{self, JsonFields};

/// Agents call these methods although they were not advertised, and continue normally when rejected.
const SILENTLY_REJECTED_PREFIXES: &[&str] = &["fs/", "terminal/", "craft/", "_"];
/// Qwen's option that writes a permanent rule into the user's project.
const PERSISTENT_RULE_OPTION_ID: &str = "proceed_always_project";

#[derive(Serialize, Deserialize)]
pub enum ResponseKind {
    /// The response selects one option; `deny` is the ID of the option that declines.
    #[serde(rename = "Options")]
    Options {
        #[serde(rename = "deny")]
        deny: Option<String>,
    },
    /// A question whose answers are options: their labels with their ids.
    #[serde(rename = "AnswerOptions")]
    AnswerOptions {
        #[serde(rename = "answers")]
        answers: Vec<(String, String)>,
        #[serde(rename = "deny")]
        deny: Option<String>,
    },
    /// Questions whose answers are sent together with the `allow` option.
    #[serde(rename = "Questions")]
    Questions {
        #[serde(rename = "allow")]
        allow: String,
        #[serde(rename = "deny")]
        deny: Option<String>,
    },
    #[serde(rename = "CursorQuestions")]
    CursorQuestions(Vec<cursor::CursorQuestion>),
    #[serde(rename = "CursorPlan")]
    CursorPlan,
}

impl AcpSession {
    pub(super) fn handle_request(
        &mut self,
        id: RequestId,
        method: String,
        params: Value,
        output: &mut DriverOutput,
    ) {
        let is_cursor = self.catalog_entry().quirk == Quirk::Cursor;
        let mut edits = Vec::new();
        let parsed = match method.as_str() {
            "session/request_permission" => serde_json::from_value(params)
                .ok()
                .map(|request| self.parse_permission_request(request, &mut edits, output)),
            "cursor/ask_question" if is_cursor => Some(cursor::parse_questions(&params)),
            "cursor/create_plan" if is_cursor => Some(cursor::parse_plan(&params)),
            _ if self.handle_cursor_notification(&method, &params, output) => {
                return output.send(&rpc::build_response(&id, json!({})));
            }
            _ => None,
        };
        let Some((response_kind, subject)) = parsed else {
            output.send(&rpc::build_method_not_found(&id, &method));
            if !SILENTLY_REJECTED_PREFIXES.iter().any(|prefix| method.starts_with(prefix)) {
                output.push_event(AgentEvent::Notice(Notice::RefusedRequest(method)));
            }
            return;
        };
        if self.turn.as_ref().is_some_and(|turn| turn.stopping) {
            return output.send(&rpc::build_response(&id, build_outcome(None)));
        }
        self.open_requests.insert(id.clone(), response_kind);
        output.push_request(Request { id, subject }, edits);
    }

    fn parse_permission_request(
        &mut self,
        request: RequestPermissionRequest,
        edits: &mut Vec<FileEdit>,
        output: &mut DriverOutput,
    ) -> (ResponseKind, RequestSubject) {
        let id = request.tool_call.tool_call_id.to_string();
        let mut tool = self.tools.remove(&id).unwrap_or_default();
        tool.update(request.tool_call.fields);
        self.report_tool_start(&id, &mut tool, output);
        let choices = request
            .options
            .into_iter()
            .map(convert_option)
            .filter(|choice| choice.id != PERSISTENT_RULE_OPTION_ID);
        let parsed = classify_request(&tool, choices.collect(), self.catalog_entry().quirk);
        if matches!(parsed.1, RequestSubject::Permission { .. }) {
            *edits = tool.list_edits();
        }
        self.tools.insert(id, tool);
        parsed
    }

    pub(super) fn send_answer(&mut self, request: &RequestId, answer: &Answer, output: &mut DriverOutput) {
        let Some(response_kind) = self.open_requests.remove(request) else { return };
        let result = match (response_kind, answer) {
            (ResponseKind::CursorQuestions(questions), _) => {
                cursor::build_answers_response(&questions, answer)
            }
            (ResponseKind::CursorPlan, _) => cursor::build_plan_response(answer),
            (ResponseKind::Options { .. }, Answer::Chosen { choice, .. }) => {
                build_outcome(Some(choice.clone()))
            }
            (ResponseKind::AnswerOptions { answers, deny }, Answer::Replies(replies)) => {
                let selected = answers
                    .into_iter()
                    .find(|(label, _)| replies.iter().flatten().any(|reply| reply == label));
                build_outcome(selected.map(|(_, id)| id).or(deny))
            }
            (ResponseKind::Questions { allow, .. }, Answer::Replies(replies)) => {
                let mut result = build_outcome(Some(allow));
                let answers =
                    replies.iter().enumerate().map(|(index, reply)| (index.to_string(), reply.join(", ")));
                result["answers"] = answers.collect();
                result
            }
            (
                ResponseKind::Options { deny }
                | ResponseKind::AnswerOptions { deny, .. }
                | ResponseKind::Questions { deny, .. },
                _,
            ) => build_outcome(deny),
        };
        output.send(&rpc::build_response(request, result));
    }

    pub(super) fn cancel_requests(&mut self, output: &mut DriverOutput) {
        for request in Vec::from_iter(self.open_requests.keys().cloned()) {
            self.cancel_request(request, output);
        }
    }

    pub(super) fn cancel_request(&mut self, request: RequestId, output: &mut DriverOutput) {
        if self.open_requests.remove(&request).is_some() {
            output.send(&rpc::build_response(&request, build_outcome(None)));
            output.push_event(AgentEvent::RequestWithdrawn(request));
        }
    }
}

fn build_outcome(option: Option<String>) -> Value {
    let selected = |id| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id));
    json!(RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, selected)))
}

fn convert_option(option: PermissionOption) -> Choice {
    let kind = match option.kind {
        PermissionOptionKind::AllowOnce => ChoiceKind::AllowOnce,
        PermissionOptionKind::AllowAlways => ChoiceKind::AllowAlways,
        PermissionOptionKind::RejectOnce => ChoiceKind::Deny,
        _ => ChoiceKind::Other,
    };
    Choice { id: option.option_id.to_string(), label: Some(option.name), kind }
}

/// Questions and plans come as permission requests too. A grant must never answer those.
fn classify_request(
    tool: &ToolCallState,
    choices: Vec<Choice>,
    quirk: Quirk,
) -> (ResponseKind, RequestSubject) {
    let of_kind = |kind| choices.iter().filter(move |choice| choice.kind == kind);
    let first_id_of_kind = |kind| of_kind(kind).next().map(|choice| choice.id.clone());
    let deny = first_id_of_kind(ChoiceKind::Deny);
    let content_text = || tool.texts().collect::<Vec<_>>().join("\n\n");
    let title = tool.title.to_lowercase();

    let is_plan = ["exitplanmode", "requesting plan approval"].iter().any(|name| title.starts_with(name));
    if tool.kind == ToolKind::SwitchMode || (tool.kind != ToolKind::Execute && is_plan) {
        let plans = [tool.input.str_field("plan").to_owned(), content_text(), tool.title.clone()];
        let plan = plans.into_iter().find(|plan| !plan.is_empty()).unwrap_or_default();
        return (ResponseKind::Options { deny }, RequestSubject::Plan { plan, choices });
    }
    let has_many_answers = tool.kind == ToolKind::Other && of_kind(ChoiceKind::AllowOnce).count() > 1;
    if has_many_answers || (quirk == Quirk::Kimi && title == "askuserquestion") {
        let answer = |choice: &Choice| (choice.label.clone().unwrap_or_default(), choice.id.clone());
        let answers: Vec<_> = of_kind(ChoiceKind::AllowOnce).map(answer).collect();
        let options =
            answers.iter().map(|(label, _)| QuestionOption { label: label.clone(), description: None });
        let text = Some(content_text())
            .filter(|content_text| !content_text.is_empty())
            .unwrap_or_else(|| tool.title.clone());
        let question = Question { text, options: options.collect(), multiple: false, free_text: false };
        return (ResponseKind::AnswerOptions { answers, deny }, RequestSubject::Questions(vec![question]));
    }
    let questions: Vec<_> = tool.input.array_field("questions").iter().filter_map(parse_question).collect();
    if let Some(allow) =
        first_id_of_kind(ChoiceKind::AllowOnce).filter(|_| !questions.is_empty() && title.starts_with("ask"))
    {
        return (ResponseKind::Questions { allow, deny }, RequestSubject::Questions(questions));
    }
    // No edit grant can be checked against a change that names no file.
    let is_reserved = tool.changes_files() && tool.list_edits().is_empty();
    let scope = if is_reserved { GrantScope::Reserved } else { GrantScope::Unspecified };
    let (tool, details) = (tool.name().to_owned(), tool.build_details());
    (ResponseKind::Options { deny }, RequestSubject::Permission { tool, details, choices, scope })
}

fn parse_question(question: &Value) -> Option<Question> {
    Some(Question {
        text: question["question"].as_str()?.to_owned(),
        options: Deserialize::deserialize(&question["options"]).ok()?,
        multiple: question["multiSelect"] == true,
        free_text: true,
    })
}
