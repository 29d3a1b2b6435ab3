//! Turns the agent's requests into interactions, and passes the responses back.

use tetherline_markup::{close_open_fence, escape, format_inline_code};
use tetherline_protocol::agent::{AgentCommand, Answer, ChoiceKind, Question, Request, RequestSubject};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::{InteractionId, RequestId};

use super::Transition;
use crate::conversation::{OpenRequest, Query, Write};
use crate::i18n;
use crate::model::{
    ClosedRequest, GrantQuery, Interaction, InteractionKind, InteractionOption, OptionAction, Requester,
    UserDecision,
};
use crate::permission::PermissionRequest;
use crate::permission::card::{self, CardContext};

/// An agent that has this many requests open is refused the next.
const MAX_OPEN_REQUESTS: usize = 32;
const MAX_REMEMBERED_TOOLS: usize = 6;
const UNAVAILABLE_REASON: &str = "Nobody can be asked now.";
const EXPIRED_REASON: &str = "Nobody answered the request in time.";
const DENIED_REASON: &str = "The user denied the request.";

impl Transition<'_> {
    pub(super) fn handle_request(&mut self, request: Request) {
        self.finish_now();
        let conversation = &mut *self.conversation;
        let is_full = conversation.requests.len() >= MAX_OPEN_REQUESTS;
        let can_open_request = !is_full && conversation.phase.get_stop().is_none() && conversation.is_live();
        let Some(requester) = self.get_requester() else {
            return self.decline(request.id, UNAVAILABLE_REASON);
        };
        if !can_open_request {
            if is_full && !std::mem::replace(&mut self.conversation.has_reported_request_limit, true) {
                self.send_notice(
                    &requester.origin,
                    i18n::too_many_requests(self.context.language, MAX_OPEN_REQUESTS),
                );
            }
            return self.decline(request.id, UNAVAILABLE_REASON);
        }
        if let Some(turn) = self.conversation.phase.get_turn_mut() {
            turn.record_tool_use();
        }
        self.flush_transcript();
        let language = self.context.language;
        match request.subject {
            RequestSubject::Questions(questions) => self.ask_question(request.id, questions, Vec::new()),
            RequestSubject::Plan { plan, choices } => {
                let text = format!(
                    "{}\n\n{}",
                    i18n::plan_heading(language, self.format_agent_title()),
                    close_open_fence(&plan)
                );
                let options = card::build_options(language, &choices, self.accepts_grants());
                self.open_approval(request.id, "plan".to_owned(), &text, options);
            }
            RequestSubject::Permission { ref tool, .. } => {
                let requested_tools = &mut self.conversation.state.requested_tools;
                if !requested_tools.contains(tool) && !tool.contains(char::is_whitespace) {
                    requested_tools.truncate(MAX_REMEMBERED_TOOLS - 1);
                    requested_tools.insert(0, tool.clone());
                }
                let grants = self.conversation.state.grants.clone();
                let query = GrantQuery { grants, accepts_grants: self.accepts_grants(), request };
                self.emit(Query::EvaluateGrant(Box::new(query)));
            }
        }
    }

    /// Returns who the agent works for: the running turn's requester, or else the last one.
    fn get_requester(&self) -> Option<Requester> {
        let of_turn = self
            .conversation
            .get_turn()
            .map(|turn| Requester { origin: turn.origin.clone(), role: turn.role });
        of_turn.or_else(|| self.conversation.state.last_requester.clone())
    }

    /// Grants apply neither to a guest's turn nor to one that a trigger or a relay started.
    fn accepts_grants(&self) -> bool {
        self.get_requester().is_some_and(|requester| requester.role > Role::Guest)
            && self.conversation.get_run().is_some_and(|run| !run.settings.is_external)
    }

    pub(super) fn resolve_permission(&mut self, request: Request, is_granted: bool) {
        let RequestSubject::Permission { tool, details, choices, scope } = &request.subject else { return };
        let permission = PermissionRequest { tool, details, scope };
        let summary = card::summarize_request(permission);
        if let Some(choice) = card::find_allow_once(choices).filter(|_| is_granted) {
            let actor = format!("grant in {}", self.conversation.state.id);
            self.emit(Write::Audit { actor, action: "approval", detail: summary });
            let answer = Answer::Chosen { choice: choice.to_owned(), reason: None };
            return self
                .conversation
                .commands
                .push_after_snapshot(AgentCommand::Answer { request: request.id, answer });
        }
        let state = &self.conversation.state;
        let context = CardContext {
            lang: self.context.language,
            agent_title: &self.format_agent_title(),
            work_dir: &self.get_project().map(|project| state.get_work_dir(project)).unwrap_or_default(),
            accepts_grants: self.accepts_grants(),
            has_grants: !state.grants.is_empty(),
        };
        let (text, options) = card::build_card(permission, choices, &context);
        self.open_approval(request.id, summary, &text, options);
    }

    fn open_approval(
        &mut self,
        request: RequestId,
        summary: String,
        text: &str,
        options: Vec<InteractionOption>,
    ) {
        let Some(requester) = self.get_requester() else { return };
        let kind = InteractionKind::Approval { request, summary };
        let mut interaction =
            self.build_interaction(&requester.origin, kind, String::new()).with_options(options);
        // The id is on the first line, so that it is in the preview of a card that is too long for a message.
        interaction.text =
            text.replacen('\n', &format!(" · {}\n", format_inline_code(interaction.id.as_str())), 1);
        interaction.owners_only = requester.role == Role::Guest;
        self.emit_hook("permission.requested", &requester.origin, &interaction.text);
        self.open_request(interaction);
    }

    /// Asks the first of `questions` that has no entry in `replies`, or sends the replies to the agent.
    fn ask_question(&mut self, request: RequestId, questions: Vec<Question>, replies: Vec<Vec<String>>) {
        let Some((question, requester)) = questions.get(replies.len()).zip(self.get_requester()) else {
            let answer = Answer::Replies(replies);
            return self.conversation.commands.push(AgentCommand::Answer { request, answer });
        };
        let language = self.context.language;
        let position = if questions.len() > 1 {
            format!(" ({}/{})", replies.len() + 1, questions.len())
        } else {
            String::new()
        };
        let mut lines = vec![format!("❓ **{}**{position}", escape(question.text.trim()))];
        for option in &question.options {
            lines.extend(
                option
                    .description
                    .as_ref()
                    .map(|text| format!("• {}: {}", escape(&option.label), escape(text))),
            );
        }
        lines.extend(question.multiple.then(|| i18n::several_may_be_picked(language)));
        lines.extend(question.free_text.then(|| i18n::or_type_an_answer(language)));
        let options: Vec<_> = question
            .options
            .iter()
            .map(|option| InteractionOption::new(&option.label, OptionAction::Select))
            .collect();
        let kind = InteractionKind::Question { request, questions, replies };
        self.open_request(
            self.build_interaction(&requester.origin, kind, lines.join("\n")).with_options(options),
        );
    }

    fn open_request(&mut self, interaction: Interaction) {
        if let Some(request) = interaction.get_request_id().cloned() {
            self.send_unsent_text();
            self.conversation.requests.push(OpenRequest { interaction: interaction.id.clone(), request });
            self.open_interaction(interaction);
        }
    }

    /// Removes the open request that `interaction` shows. A request is closed at most once.
    fn close_request(&mut self, interaction: &InteractionId, outcome: ClosedRequest) -> Option<RequestId> {
        let conversation = &mut *self.conversation;
        let index = conversation.requests.iter().position(|open| open.interaction == *interaction)?;
        conversation.state.last_closed_request = Some(outcome);
        Some(conversation.requests.remove(index).request)
    }

    pub(super) fn respond(&mut self, interaction: Interaction, decision: UserDecision) {
        let Some(request) = self.close_request(&interaction.id, ClosedRequest::Answered) else { return };
        let UserDecision { by, action, labels, reason } = decision;
        if let (InteractionKind::Question { questions, mut replies, .. }, OptionAction::Select) =
            (interaction.kind, &action)
        {
            replies.push(labels);
            return self.ask_question(request, questions, replies);
        }
        let (choice, is_denial) = match &action {
            OptionAction::Choose { choice, kind } => {
                (choice, matches!(kind, ChoiceKind::Deny | ChoiceKind::DenyAndStop))
            }
            OptionAction::Grant { choice, .. } => (choice, false),
            _ => return self.decline(request, reason.as_deref().unwrap_or(DENIED_REASON)),
        };
        let command =
            AgentCommand::Answer { request, answer: Answer::Chosen { choice: choice.clone(), reason } };
        match action {
            OptionAction::Choose { kind: ChoiceKind::AllowAlways, .. } => self.record_agent_grant(&by),
            // The agent changes its mode, and reports that by itself.
            OptionAction::Choose { kind: ChoiceKind::AllowEdits, .. } => {
                self.conversation.state.grants.add_grantor(&by)
            }
            OptionAction::Grant { target, .. } => self.add_grant(target, &by),
            _ => {}
        }
        if is_denial {
            self.conversation.commands.push(command);
        } else {
            self.conversation.commands.push_after_snapshot(command);
        }
    }

    pub(super) fn expire_request(&mut self, interaction: &InteractionId) {
        if let Some(request) = self.close_request(interaction, ClosedRequest::Expired) {
            self.decline(request, EXPIRED_REASON);
        }
    }

    fn decline(&mut self, request: RequestId, reason: &str) {
        let answer = Answer::Declined { reason: reason.to_owned() };
        self.conversation.commands.push(AgentCommand::Answer { request, answer });
    }

    /// Answers and closes every request, so that no sub-agent of a surviving process waits for ever.
    pub(super) fn decline_all_requests(&mut self) {
        for open in self.conversation.requests.clone() {
            self.decline(open.request, UNAVAILABLE_REASON);
        }
        self.withdraw_requests(None);
    }

    /// Closes the request `only`, or with `None` all of them.
    pub(super) fn withdraw_requests(&mut self, only: Option<&RequestId>) {
        let withdrawn =
            self.conversation.requests.extract_if(.., |open| only.is_none_or(|id| open.request == *id));
        self.effects.extend(withdrawn.map(|open| Write::WithdrawInteraction(open.interaction).into()));
    }
}
