//! Codex's requests, and the response format of each kind.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, Answer, ChangeKind, Choice, ChoiceKind, GrantScope, Notice, PathLocation,
    Prompt, Question, QuestionOption, Request, RequestDetail, RequestSubject,
};
use tetherline_protocol::ids::RequestId;

use super::session::CodexSession;
use super::setup::ApprovalPolicy;
use crate::driver::{Driver, DriverOutput};
use crate::edits::{FileEdit, Operation};
use crate::elicitation::Elicitation;
use crate::rpc::{self, JsonFields};
use crate::text;
use crate::turn::{EDIT_TOOL, SHELL_TOOL};

const ACCEPT: &str = "accept";
const DECLINE: &str = "decline";
const SECRET_REFUSAL: &str = "a request for a secret was declined, since a chat stores its messages. Provide the secret on the machine.";
/// Codex's own grants are left out: one writes a rule for all its sessions, and the other cannot be revoked.
const DECISIONS: &[(&str, ChoiceKind)] =
    &[(ACCEPT, ChoiceKind::AllowOnce), (DECLINE, ChoiceKind::Deny), ("cancel", ChoiceKind::DenyAndStop)];
const ACCEPT_OR_DECLINE: &[(&str, ChoiceKind)] =
    &[(ACCEPT, ChoiceKind::AllowOnce), (DECLINE, ChoiceKind::Deny)];

#[derive(Serialize, Deserialize)]
pub enum ResponseKind {
    #[serde(rename = "Decision")]
    Decision,
    /// Granted by echoing the requested permissions.
    #[serde(rename = "Permissions")]
    Permissions(Value),
    /// The ids of the questions.
    #[serde(rename = "Answers")]
    Answers(Vec<String>),
    #[serde(rename = "Elicitation")]
    Elicitation,
    #[serde(rename = "Form")]
    Form(Elicitation),
}

impl CodexSession {
    pub(super) fn handle_request(
        &mut self,
        id: RequestId,
        method: String,
        params: &Value,
        output: &mut DriverOutput,
    ) {
        self.capture_turn_id(params, output);
        let accept =
            |output: &mut DriverOutput| output.send(&rpc::build_response(&id, json!({"decision": ACCEPT})));
        let mut edits = Vec::new();
        let (response_kind, subject) = match method.as_str() {
            "item/commandExecution/requestApproval" if self.only_reads_received_files(params) => {
                return accept(output);
            }
            "item/commandExecution/requestApproval" => {
                (ResponseKind::Decision, self.build_command_subject(params))
            }
            "item/fileChange/requestApproval" => {
                let changes = self.edits.remove(params.str_field("itemId")).unwrap_or_default();
                edits.extend(changes.as_array().into_iter().flatten().flat_map(parse_file_edits));
                let is_reserved =
                    edits.is_empty() || !params["reason"].is_null() || !params["grantRoot"].is_null();
                let scope = if is_reserved { GrantScope::Reserved } else { GrantScope::Unspecified };
                let details = text::flatten_fields("write access", &params["grantRoot"]);
                (
                    ResponseKind::Decision,
                    build_permission_subject(EDIT_TOOL, details, params, DECISIONS, scope),
                )
            }
            "item/permissions/requestApproval" => {
                let requested = &params["permissions"];
                let details = text::flatten_fields("", requested);
                let subject = build_permission_subject(
                    "Permissions",
                    details,
                    params,
                    ACCEPT_OR_DECLINE,
                    GrantScope::Reserved,
                );
                (ResponseKind::Permissions(requested.clone()), subject)
            }
            // A reply would remain in the chat and in the stored history, so a secret is never requested.
            "item/tool/requestUserInput"
                if params.array_field("questions").iter().any(|question| question["isSecret"] == true) =>
            {
                if !self.is_shared_with_terminal {
                    output.send(&rpc::build_response(&id, json!({"answers": {}})));
                    output.push_event(AgentEvent::Notice(Notice::Warning(SECRET_REFUSAL.into())));
                }
                return;
            }
            // `isBlocking` needs no handling: `serverRequest/resolved` withdraws a question that expires.
            "item/tool/requestUserInput" => {
                let questions = params.array_field("questions");
                let ids = questions.iter().map(|question| question.str_field("id").to_owned()).collect();
                (
                    ResponseKind::Answers(ids),
                    RequestSubject::Questions(questions.iter().map(parse_question).collect()),
                )
            }
            // A form without fields is how a tool server's call is approved.
            "mcpServer/elicitation/request"
                if params["requestedSchema"]["properties"].as_object().is_some_and(|all| all.is_empty()) =>
            {
                let mut details = vec![RequestDetail::Note(params.str_field("message").to_owned())];
                details.extend(text::flatten_fields("", &params["_meta"]["tool_params"]));
                let tool = format!("mcp__{}", params.str_field("serverName"));
                (
                    ResponseKind::Elicitation,
                    build_permission_subject(
                        &tool,
                        details,
                        params,
                        ACCEPT_OR_DECLINE,
                        GrantScope::Unspecified,
                    ),
                )
            }
            // User verification needs a signature from the user's device, which a chat cannot provide.
            "mcpServer/elicitation/request" if params["mode"] != "openai/userVerification" => {
                let form =
                    Elicitation::new(params.str_field("serverName"), params, &params["requestedSchema"]);
                let subject = form.build_subject();
                (ResponseKind::Form(form), subject)
            }
            // The terminal has been asked too, and may know the answer.
            _ if self.is_shared_with_terminal => return,
            "item/tool/call" => {
                let tool = params.str_field("tool").to_owned();
                let input = params["arguments"].clone();
                return output.push_event(AgentEvent::HostCall { call: id, tool, input });
            }
            _ => {
                output.send(&rpc::build_method_not_found(&id, &method));
                return output.push_event(AgentEvent::Notice(Notice::RefusedRequest(method)));
            }
        };
        self.open_requests.insert(id.clone(), response_kind);
        output.push_request(Request { id, subject }, edits);
    }

    pub(super) fn send_answer(&mut self, request: &RequestId, answer: &Answer, output: &mut DriverOutput) {
        let Some(response_kind) = self.open_requests.remove(request) else { return };
        // A decision has no field for a reason. Input that is sent first is in the next model request.
        if let Some(prompt) = Prompt::from_denial_reason(answer) {
            self.handle_command(AgentCommand::Steer(prompt), output);
        }
        let (choice, replies) = match answer {
            Answer::Chosen { choice, .. } => (choice.as_str(), &[][..]),
            Answer::Replies(replies) => (DECLINE, replies.as_slice()),
            Answer::Declined { .. } => (DECLINE, &[][..]),
        };
        let result = match response_kind {
            ResponseKind::Decision => json!({"decision": choice}),
            ResponseKind::Permissions(requested) if choice == ACCEPT => {
                json!({"permissions": requested, "scope": "turn"})
            }
            ResponseKind::Permissions(_) => json!({"permissions": {}, "scope": "turn"}),
            ResponseKind::Answers(ids) => {
                let answers = ids.into_iter().zip(replies).map(|(id, reply)| (id, json!({"answers": reply})));
                json!({"answers": answers.collect::<Value>()})
            }
            ResponseKind::Form(form) => match form.resolve_answer(request, answer, output) {
                Some(result) => result,
                None => return drop(self.open_requests.insert(request.clone(), ResponseKind::Form(form))),
            },
            ResponseKind::Elicitation => {
                json!({"action": choice, "content": (choice == ACCEPT).then(|| json!({}))})
            }
        };
        output.send(&rpc::build_response(request, result));
    }

    fn build_command_subject(&self, params: &Value) -> RequestSubject {
        let mut details = Vec::from_iter(
            params["command"].as_str().map(|line| RequestDetail::Command(unwrap_shell_command(line))),
        );
        let other_cwd = params["cwd"].as_str().filter(|directory| Path::new(directory) != self.work_dir);
        details.extend(other_cwd.map(|directory| RequestDetail::Directory(directory.to_owned())));
        details.extend(list_extra_permissions(params).flat_map(|rights| text::flatten_fields("", rights)));
        // `availableDecisions` omits `decline`, which Codex accepts regardless.
        let offers_accept = params["availableDecisions"]
            .as_array()
            .is_none_or(|decisions| decisions.iter().any(|decision| decision == ACCEPT));
        let decisions: Vec<_> =
            DECISIONS.iter().copied().filter(|(id, _)| offers_accept || *id != ACCEPT).collect();
        // Under `on-request` Codex asks only to leave its sandbox. Otherwise a reason marks an
        // escalation or one of the user's own prompt rules.
        let is_reserved = (!self.is_shared_with_terminal
            && ApprovalPolicy::from_settings(&self.settings).approval == "on-request")
            || !params["reason"].is_null()
            || !params["approvalId"].is_null()
            || !offers_accept
            || params["kind"].as_str().is_some_and(|kind| kind != "command")
            || list_extra_permissions(params).next().is_some();
        let scope = match get_simple_argv(params) {
            _ if is_reserved => GrantScope::Reserved,
            argv => argv.map_or(GrantScope::Unspecified, GrantScope::Argv),
        };
        build_permission_subject(SHELL_TOOL, details, params, &decisions, scope)
    }

    /// Codex reads files through its shell and requests approval even for that. Reading received files needs
    /// none.
    fn only_reads_received_files(&self, params: &Value) -> bool {
        let line = unwrap_shell_command(params.str_field("command"));
        let is_plain = |c: char| c.is_alphanumeric() || " /._-,+'\"".contains(c);
        let argv = shell_words::split(&line).unwrap_or_default();
        let argv: Vec<_> = argv.iter().map(String::as_str).collect();
        let is_count = |argument: &str| argument.chars().all(|c| c.is_ascii_digit() || c == ',');
        let files = match argv.as_slice() {
            ["head" | "tail", "-n" | "-c", count, files @ ..] if is_count(count) => files,
            ["sed", "-n", range, files @ ..] if range.strip_suffix('p').is_some_and(is_count) => files,
            ["cat" | "head" | "tail" | "wc", files @ ..] => files,
            _ => &[],
        };
        line.chars().all(is_plain)
            && list_extra_permissions(params).next().is_none()
            && !files.is_empty()
            && files.iter().all(|file| is_visible_path_inside(file, &self.files_dir))
    }

    /// Accepts an inspected edit that the mode covers, and reports any other.
    pub(super) fn accept_or_report_edit(&mut self, request: Request, output: &mut DriverOutput) {
        let is_plain_edit = |detail: &RequestDetail| {
            matches!(detail, RequestDetail::File(change)
                if change.location == PathLocation::Project && change.kind != ChangeKind::Unverified)
        };
        let is_accepted = ApprovalPolicy::from_settings(&self.settings).accepts_edits
            && !self.is_shared_with_terminal
            && matches!(&request.subject, RequestSubject::Permission { details, scope: GrantScope::Unspecified, .. }
                if details.iter().all(is_plain_edit));
        if is_accepted {
            self.send_answer(
                &request.id,
                &Answer::Chosen { choice: ACCEPT.to_owned(), reason: None },
                output,
            );
        } else {
            output.push_event(AgentEvent::InputRequested(request));
        }
    }
}

/// The argument list that Codex reports, if it accounts for the whole command. For a compound
/// command Codex reports only the first part.
fn get_simple_argv(params: &Value) -> Option<Vec<String>> {
    let argv = Vec::<String>::deserialize(&params["proposedExecpolicyAmendment"]).ok()?;
    let script = unwrap_shell_command(params.str_field("command"));
    let mut remainder = script.as_str();
    for (index, argument) in argv.iter().enumerate() {
        let is_bare = argument.chars().all(|c| c.is_alphanumeric() || "-_./:=,+@%".contains(c));
        let spellings = [
            (!argument.contains('\'')).then(|| format!("'{argument}'")),
            (!argument.contains(['"', '$', '`', '\\', '!'])).then(|| format!("\"{argument}\"")),
            is_bare.then(|| argument.clone()),
        ];
        let start = if index == 0 { remainder } else { remainder.strip_prefix(' ')? };
        remainder = spellings.iter().flatten().find_map(|spelling| start.strip_prefix(spelling.as_str()))?;
    }
    (remainder.is_empty() && !argv.is_empty()).then_some(argv)
}

/// Whether `path` is inside `directory` with no hidden component: an edit under `.git` or `.codex` can run
/// commands later.
fn is_visible_path_inside(path: &str, directory: &Path) -> bool {
    let is_plain =
        |part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    directory.is_absolute()
        && Path::new(path).strip_prefix(directory).is_ok_and(|rest| rest.components().all(is_plain))
}

fn list_extra_permissions(params: &Value) -> impl Iterator<Item = &Value> {
    [&params["networkApprovalContext"], &params["additionalPermissions"]].into_iter().filter(|v| !v.is_null())
}

/// The command without the system shell that Codex wraps it in.
pub fn unwrap_shell_command(command: &str) -> String {
    let is_shell = |program: &str| {
        let name = program.strip_prefix("/usr").unwrap_or(program).strip_prefix("/bin/");
        matches!(name, Some("bash" | "zsh" | "sh"))
    };
    match shell_words::split(command).as_deref() {
        Ok([shell, flag, script]) if is_shell(shell) && matches!(flag.as_str(), "-c" | "-lc") => {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

fn build_permission_subject(
    tool: &str,
    mut details: Vec<RequestDetail>,
    params: &Value,
    choices: &[(&str, ChoiceKind)],
    scope: GrantScope,
) -> RequestSubject {
    details.extend(
        params["reason"]
            .as_str()
            .filter(|reason| !reason.is_empty())
            .map(|reason| RequestDetail::Warning(reason.to_owned())),
    );
    let choices = choices.iter().map(|&(id, kind)| Choice { id: id.to_owned(), label: None, kind }).collect();
    RequestSubject::Permission { tool: tool.to_owned(), details, choices, scope }
}

/// For a new or a deleted file, Codex gives the content in place of a diff.
fn parse_file_edits(change: &Value) -> Vec<FileEdit> {
    let diff = change.str_field("diff").to_owned();
    let operation = match change["kind"].str_field("type") {
        "add" => Operation::Write(diff),
        "delete" => Operation::Delete(diff),
        _ => Operation::Patch(diff),
    };
    let move_target =
        change["kind"]["move_path"].as_str().map(|path| FileEdit::new(path, Operation::MoveTarget));
    [FileEdit::new(change.str_field("path"), operation)].into_iter().chain(move_target).collect()
}

fn parse_question(question: &Value) -> Question {
    let options: Vec<QuestionOption> = Deserialize::deserialize(&question["options"]).unwrap_or_default();
    Question { text: question.str_field("question").to_owned(), options, multiple: false, free_text: true }
}
