//! Carries out a user's response to an interaction. Whether it applies is the approval actor's decision.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::{Message, Quote};
use tetherline_protocol::ids::{ConversationId, InteractionId, MessageId};
use tetherline_protocol::transcript::RequestOutcome;
use tetherline_store::{history, interactions, trusted_settings};

use super::error::ignore_rejection;
use super::{ChatSession, CommandResult, Input, Reply, SessionResult};
use crate::approvals::{ReplyMatch, ReplyTarget, ResponseError, TextReply, may_reply_to_card};
use crate::conversation::{Update, UserEvent};
use crate::i18n;
use crate::model::{
    CloseReason, ClosedRequest, InboxItem, InboxPayload, Interaction, InteractionKind, OptionAction, Origin,
    OutboundContent, QueuedPrompt, UserDecision, UserResponse, format_transcript_prefix, input_parser,
};

const MAX_LABEL_CHARS: usize = 200;
const MAX_COPIED_ENTRIES: usize = 30;

impl ChatSession {
    /// Returns `None` if `text` responds to nothing, and so is a prompt.
    pub(super) async fn try_as_response(
        &mut self,
        input: &Input,
        conversation: &ConversationId,
        text: &str,
        quote: Option<Quote>,
        target: ReplyTarget,
    ) -> SessionResult<Option<Reply>> {
        let origin = &input.origin;
        let accepts_text =
            self.list_requests(conversation).any(Interaction::accepts_text) && !text.is_empty();
        let selects_option = |response: &UserResponse| {
            matches!(response, UserResponse::Numbers(_))
                && self.list_requests(conversation).any(|request| request.resolve_options(response).is_some())
        };
        let response = match input_parser::parse_answer(text) {
            Some(response) if !accepts_text || selects_option(&response) => response,
            _ if accepts_text || (!text.is_empty() && may_reply_to_card(origin, quote.as_ref())) => {
                UserResponse::Text(text.to_owned())
            }
            _ => return Ok(None),
        };
        let reply = TextReply {
            origin: origin.clone(),
            chat: self.chat.row.id,
            response: response.clone(),
            quote,
            target,
            conversation: conversation.clone(),
        };
        let language = self.get_conversation_language(conversation);
        match self.dependencies.approvals.match_reply(reply).await?? {
            ReplyMatch::One(id) => Box::pin(self.respond(input, &id, response)).await.map(Some),
            ReplyMatch::TooEarly | ReplyMatch::Nothing if matches!(response, UserResponse::Text(_)) => {
                Ok(None)
            }
            ReplyMatch::TooEarly => Err(i18n::answer_too_early(language).into()),
            ReplyMatch::Nothing => {
                self.take_late_response_notice(origin).await?.map_or(Ok(None), |notice| Err(notice.into()))
            }
            ReplyMatch::Ambiguous(ids) => {
                self.disable_text_replies(conversation, |_| true);
                let ids: Vec<_> = ids.iter().map(|id| format_inline_code(id.as_str())).collect();
                Err(i18n::answer_ambiguous(language, ids.join(", ")).into())
            }
        }
    }

    /// Returns the reply to a bare "yes" from `origin` if it can only be late for a closed request. Any
    /// later "yes" is a prompt again.
    pub(super) async fn take_late_response_notice(
        &mut self,
        origin: &Origin,
    ) -> anyhow::Result<Option<String>> {
        let mut notice = None;
        let closed_requests: Vec<_> = (self.conversations.iter())
            .filter(|(id, _)| origin.target_conversation().is_none_or(|target| target == *id))
            .filter_map(|(id, loaded)| Some((id.clone(), loaded.machine.state().last_closed_request?)))
            .collect();
        for (id, outcome) in closed_requests {
            let language = self.get_conversation_language(&id);
            notice = Some(match outcome {
                ClosedRequest::Answered => i18n::already_answered(language),
                ClosedRequest::Expired => i18n::already_expired(language),
            });
            self.apply(&id, UserEvent::ForgetClosedRequest).await?;
        }
        Ok(notice)
    }

    pub(super) async fn handle_reaction(
        &mut self,
        input: &Input,
        message: MessageId,
        emoji: &str,
    ) -> CommandResult {
        let bot = input.origin.bot.clone();
        let address = input.origin.address.clone();
        let id = self
            .database()
            .read(move |db| interactions::find_by_message_id(db, &bot, &address, &message))
            .await?;
        match id.zip(input_parser::parse_reaction(emoji)) {
            Some((id, response)) => self.respond(input, &id, response).await,
            None => Ok(Reply::None),
        }
    }

    pub async fn respond(
        &mut self,
        input: &Input,
        id: &InteractionId,
        response: UserResponse,
    ) -> CommandResult {
        let Some(interaction) = self.interactions.iter().find(|open| open.id == *id).cloned() else {
            return self.respond_elsewhere(input, id, response).await;
        };
        let origin = &input.origin;
        let language = self.get_conversation_language(&interaction.conversation);
        let decision =
            self.dependencies.approvals.decide(interaction.clone(), origin.clone(), response.clone()).await?;
        let decision = decision.map_err(|error| match error {
            ResponseError::NotAuthorized => i18n::not_yours_to_answer(language),
            ResponseError::NotAnOption => i18n::not_an_option(language, interaction.options.len()),
        })?;
        if let UserResponse::Text(text) | UserResponse::Deny(Some(text)) = &response {
            self.check_banned_words(text)?;
        }
        let labels = decision.labels.join(", ");
        let (outcome, mark) = match &decision.action {
            action if action.is_refusal() => (RequestOutcome::Denied, "❌"),
            OptionAction::Select => (RequestOutcome::Answered, "✅"),
            _ => (RequestOutcome::Allowed, "✅"),
        };
        let mut result_text = format!("{mark} {}", i18n::format_excerpt(&labels, MAX_LABEL_CHARS));
        if origin.address.group || !interaction.requester.is_same_user(origin) {
            result_text += &format!(" · {}", i18n::format_user(origin));
        }
        self.close_interaction(id, CloseReason::Answered, &result_text, Some(origin));
        if let InteractionKind::Approval { summary, .. } = &interaction.kind {
            self.emit_hook(
                "permission.answered",
                &interaction.project,
                origin,
                &format!("{labels}: {summary}"),
            );
            self.record_audit(&interaction.project, origin, "approval", &format!("{id} {labels}: {summary}"));
        }
        self.record_request_outcome(&interaction, outcome, &result_text);
        if !interaction.is_agent_request() {
            return self.run_option(input, interaction, decision).await;
        }
        let conversation = interaction.conversation.clone();
        self.apply(
            &conversation,
            UserEvent::Respond { request: Box::new(interaction), decision: Box::new(decision) },
        )
        .await?;
        Ok(Reply::None)
    }

    /// Handles a response to an interaction that is closed, or that another chat's session holds.
    async fn respond_elsewhere(
        &mut self,
        input: &Input,
        id: &InteractionId,
        response: UserResponse,
    ) -> CommandResult {
        let language = self.get_language();
        let requested = id.clone();
        let row = self.database().read(move |db| interactions::get::<Interaction>(db, &requested)).await?;
        let row = row.ok_or_else(|| i18n::no_such_request(language, format_inline_code(id.as_str())))?;
        let decision = self
            .dependencies
            .approvals
            .decide(row.interaction, input.origin.clone(), response.clone())
            .await?;
        match row.close_reason.as_deref() {
            _ if matches!(decision, Err(ResponseError::NotAuthorized)) => {
                Err(i18n::not_yours_to_answer(language).into())
            }
            None if row.chat != self.chat.row.id => {
                let payload = InboxPayload::Response { interaction: id.clone(), response };
                self.forward_item(input.id, row.chat, InboxItem::new(input.origin.clone(), payload));
                Ok(Reply::Deferred)
            }
            Some(reason) if reason == CloseReason::Answered.as_str() => {
                Err(i18n::already_answered(language).into())
            }
            _ => Err(i18n::already_expired(language).into()),
        }
    }

    /// Carries out the chosen option of a menu, a confirmation or a recovery offer.
    async fn run_option(
        &mut self,
        input: &Input,
        interaction: Interaction,
        decision: UserDecision,
    ) -> CommandResult {
        let origin = &input.origin;
        let id = interaction.conversation.clone();
        // Held messages run in whichever conversation is current, even if the one at the time is gone.
        if let OptionAction::Run(items) = decision.action {
            for item in items {
                self.uncommitted.unit.add_inbox_item(self.chat.row.id, item);
            }
            return Ok(Reply::None);
        }
        self.load(&id).await?;
        let language = self.get_conversation_language(&id);
        let prompter = interaction.get_prompter(origin);
        // The turn then reports to its requester's chat, and not to the client that responded.
        let submits_prompt = matches!(
            decision.action,
            OptionAction::Continue
                | OptionAction::ResetContext { .. }
                | OptionAction::ContinueWithProvider(_)
        );
        if submits_prompt && prompter.event.is_none() {
            self.complete(origin, false);
        }
        match decision.action {
            OptionAction::Command(line) => self.run_command_line(input, &line, id).await,
            OptionAction::SendPrompt(Message { text, attachments, quote, .. }) => {
                self.submit_prompt(input, &id, QueuedPrompt::from_message(origin, text, attachments, quote))
                    .await
            }
            OptionAction::Continue => {
                self.submit_prompt(input, &id, QueuedPrompt::continuation(&prompter)).await
            }
            OptionAction::ContinueAt(due_at) => {
                self.apply(
                    &id,
                    Update::ScheduleContinuation { due_at, origin: Box::new(prompter.without_message()) },
                )
                .await?;
                Ok(i18n::will_continue_at(language, i18n::format_time(due_at)).into())
            }
            OptionAction::ResetContext { prompt, lost_session } => {
                let state = self.get(&id)?.state();
                // An earlier offer may have started the new context already.
                if state.is_context_lost
                    || (lost_session.is_some() && lost_session.as_ref() == state.get_resumable_session())
                {
                    self.apply(&id, Update::ResetContext).await?;
                    self.copy_transcript(&id, &id).await?;
                }
                self.submit_prompt(input, &id, QueuedPrompt::standalone(&prompter, prompt)).await
            }
            OptionAction::CopyTranscript(source) => {
                self.copy_transcript(&source, &id).await?;
                Ok(i18n::transcript_copied(language).into())
            }
            OptionAction::SendFile(file) => {
                let detail = format!("{} send {}", interaction.id, file.source.display());
                self.record_audit(&interaction.project, origin, "approval", &detail);
                self.send(&interaction.requester, OutboundContent::File(file));
                Ok(Reply::None)
            }
            OptionAction::TrustDirectory(key) => {
                self.record_audit(
                    &interaction.project,
                    origin,
                    "approval",
                    &format!("{} trust {key}", interaction.id),
                );
                self.uncommitted.unit.write(move |db| trusted_settings::insert_key(db, &key));
                self.apply(&id, UserEvent::TrustGranted).await?;
                Ok(Reply::None)
            }
            OptionAction::Cancel => {
                self.discard_options(interaction, "refused").await?;
                Ok(Reply::None)
            }
            action => {
                self.dependencies.commands.clone().run_action(self, input.clone(), interaction, action).await
            }
        }
    }

    /// Puts the latest dialogue of `source` before the next prompt of `destination`.
    async fn copy_transcript(
        &mut self,
        source: &ConversationId,
        destination: &ConversationId,
    ) -> anyhow::Result<()> {
        let source = source.clone();
        let entries = self
            .database()
            .read(move |db| history::list_recent_dialogue(db, &source, MAX_COPIED_ENTRIES))
            .await?;
        self.apply(destination, Update::PromptPrefix(format_transcript_prefix(&entries))).await
    }

    /// Denies a request that has waited too long, or withdraws an offer.
    pub(super) async fn expire_interaction(&mut self, id: &InteractionId) -> anyhow::Result<()> {
        let Some(interaction) = self.interactions.iter().find(|open| open.id == *id).cloned() else {
            return Ok(());
        };
        let language = self.get_conversation_language(&interaction.conversation);
        match &interaction.kind {
            InteractionKind::Menu | InteractionKind::Recovery => {
                self.remove_interaction(id, CloseReason::Expired)
            }
            InteractionKind::Confirmation => {
                self.close_interaction(id, CloseReason::Expired, &i18n::expired(language), None)
            }
            InteractionKind::Approval { .. } | InteractionKind::Question { .. } => {
                let result_text = i18n::expired_and_denied(language);
                self.record_request_outcome(&interaction, RequestOutcome::Expired, &result_text);
                self.close_interaction(id, CloseReason::Expired, &result_text, None)
            }
        };
        if let InteractionKind::Approval { summary, .. } = &interaction.kind {
            let detail = format!("{id} expired: {summary}");
            self.uncommitted.unit.record_audit(
                Some(&interaction.project),
                "nobody".into(),
                "approval",
                &detail,
            );
        }
        if interaction.is_agent_request() {
            self.apply(&interaction.conversation, UserEvent::RequestExpired(id.clone())).await
        } else {
            self.discard_options(interaction, "expired").await
        }
    }

    /// Cleans up after an interaction none of whose options will run. `result` goes to the audit log.
    async fn discard_options(&mut self, interaction: Interaction, result: &str) -> anyhow::Result<()> {
        let requester = &interaction.requester;
        if interaction.get_trust_key().is_some()
            && ignore_rejection(self.load(&interaction.conversation).await)?.is_some()
        {
            self.apply(&interaction.conversation, UserEvent::TrustRefused(Box::new(requester.clone())))
                .await?;
        }
        for option in &interaction.options {
            if let OptionAction::SendFile(file) = &option.action {
                self.uncommitted.unit.record_file_audit(file, result);
                if !interaction.can_be_answered_by(&self.config(), &*self.dependencies.access, requester) {
                    self.reply(
                        requester,
                        i18n::file_not_allowed(self.get_language(), escape(&file.upload.name)),
                    );
                }
                let staged_copy = file.upload.path.clone();
                self.uncommitted
                    .callbacks
                    .push(Box::new(move || drop(actix::spawn(tokio::fs::remove_file(staged_copy)))));
            }
        }
        Ok(())
    }
}
