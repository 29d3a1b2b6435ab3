//! Takes one inbox item and works out what it is: a response, a command or a prompt.

use tetherline_markup::escape;
use tetherline_protocol::MINUTE;
use tetherline_protocol::chat::{Body, Message, Quote, Unreadable};
use tetherline_protocol::hub::Author;
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::clock;
use tetherline_store::outbox;

use super::{ChatSession, CommandInvocation, CommandResult, Input, Reply, SessionError, SessionResult};
use crate::approvals::ReplyTarget;
use crate::conversation::{IdleReply, Update, UserEvent};
use crate::i18n;
use crate::model::{
    ButtonAction, InboxId, InboxItem, InboxPayload, Origin, OutboundContent, ProjectContext, QueuedPrompt,
    StopReason, input_parser, is_built_in,
};

impl ChatSession {
    /// While an exclusive command runs, only what cannot depend on its result passes it.
    pub(super) fn can_handle_now(&self, item: &InboxItem) -> bool {
        if !self.tasks.has_exclusive_task()
            || item.origin.target_conversation().is_some_and(|id| !self.tasks.has_exclusive_task_in(id))
        {
            return true;
        }
        let is_urgent_command = |line: &str| {
            input_parser::parse_command(line)
                .is_some_and(|(name, _)| self.dependencies.commands.is_urgent(&name))
        };
        let is_request = |id| !self.interactions.iter().any(|open| open.id == id && !open.is_agent_request());
        match &item.payload {
            InboxPayload::Inbound(Body::Button { data }) => match ButtonAction::parse(data) {
                Some(ButtonAction::Respond(id, _)) => is_request(id),
                Some(ButtonAction::Command(line)) => is_urgent_command(&line),
                None => true,
            },
            // With nothing running, a stop is meant for a prompt that still waits ahead of it.
            InboxPayload::Inbound(Body::Message(message)) => {
                let has_work = self.conversations.values().any(|loaded| !loaded.machine.is_idle())
                    || self.shells.iter().any(|shell| self.has_shells(&shell.conversation));
                let has_request = self.interactions.iter().any(|open| open.is_agent_request());
                (is_urgent_command(&message.text) && has_work)
                    || (has_request && input_parser::parse_answer(&message.text).is_some())
            }
            InboxPayload::Response { interaction, .. } => is_request(interaction.clone()),
            InboxPayload::Inbound(Body::Reaction { .. }) | InboxPayload::Stop(_) => true,
            _ => false,
        }
    }

    pub(super) async fn process_item(&mut self, id: InboxId, item: InboxItem) -> anyhow::Result<()> {
        let InboxItem { origin, payload, secret } = item;
        let row = &mut self.chat.row;
        if matches!(payload, InboxPayload::Inbound(_) | InboxPayload::Stale(_))
            && row.key.bot == origin.bot
            && row.key.chat == origin.address.chat
        {
            row.address = origin.address.clone();
            row.last_sender = Some(origin.user.clone());
        }
        if !self.address.link.unstored_stops.borrow().is_empty() {
            let link = self.address.link.clone();
            let handled = origin.clone();
            let is_handled = move |stop: &Origin| {
                stop.is_same_user(&handled)
                    && stop.timestamp == handled.timestamp
                    && stop.message == handled.message
            };
            self.uncommitted.callbacks.push(Box::new(move || {
                link.unstored_stops.borrow_mut().retain(|(_, stop)| !is_handled(stop))
            }));
        }
        let input = Input { id, origin };
        let result = self.dispatch(&input, payload, secret).await;
        self.finish_input(&input, result)
    }

    /// Sends the reply to `input` and removes its inbox row, unless something has taken it over.
    pub(super) fn finish_input(&mut self, input: &Input, result: CommandResult) -> anyhow::Result<()> {
        let has_failed = result.is_err();
        match result {
            Ok(Reply::Deferred) => return Ok(()),
            Ok(Reply::None) | Err(SessionError::Suppressed) => {}
            Ok(Reply::Text(markdown)) | Err(SessionError::Rejected(markdown)) => {
                self.reply(&input.origin, markdown)
            }
            Err(SessionError::Internal(error)) => return Err(error),
        }
        self.remove_inbox_item(input.id);
        self.complete(&input.origin, has_failed);
        Ok(())
    }

    async fn dispatch(
        &mut self,
        input: &Input,
        payload: InboxPayload,
        secret: Option<String>,
    ) -> CommandResult {
        let language = self.get_language();
        match payload {
            InboxPayload::Inbound(Body::Message(message)) | InboxPayload::Confirmed(message) => {
                self.handle_message(input, message, secret).await
            }
            InboxPayload::Inbound(Body::Button { data }) => match ButtonAction::parse(&data) {
                Some(ButtonAction::Respond(id, response)) => {
                    Box::pin(self.respond(input, &id, response)).await
                }
                Some(ButtonAction::Command(line)) => Box::pin(self.run_button_command(input, &line)).await,
                None => Err(i18n::button_expired(language).into()),
            },
            InboxPayload::Inbound(Body::Reaction { on, emoji }) => {
                Box::pin(self.handle_reaction(input, on, &emoji)).await
            }
            InboxPayload::Inbound(Body::Unreadable(Unreadable::Encrypted)) => {
                Err(i18n::encrypted_room(language).into())
            }
            InboxPayload::Inbound(Body::Unreadable(Unreadable::Kind(kind) | Unreadable::Addressed(kind))) => {
                Err(i18n::unreadable(language, escape(&kind)).into())
            }
            InboxPayload::Inbound(Body::Edit(message)) => {
                Box::pin(self.apply_edit(&input.origin, message, true)).await
            }
            InboxPayload::Edit { message, is_addressed } => {
                Box::pin(self.apply_edit(&input.origin, message, is_addressed)).await
            }
            // A key cannot wait for a confirmation, since it is never stored.
            InboxPayload::Stale(_) if secret.is_some() => {
                self.delete_secret_message(&input.origin);
                Err(i18n::key_too_old(language).into())
            }
            InboxPayload::Stale(message) => Box::pin(self.request_backlog_confirmation(input, message)).await,
            InboxPayload::Response { interaction, response } => {
                Box::pin(self.respond(input, &interaction, response)).await
            }
            InboxPayload::Stop(id) => {
                self.load(&id).await?;
                // An owner has no other way to revoke what they allowed in another user's conversation.
                self.apply(&id, Update::RevokeGrants).await?;
                self.stop(input, &id, StopReason::Stop, IdleReply::Default).await
            }
            InboxPayload::Automated(task) => Box::pin(self.submit_automated_prompt(input, task)).await,
            InboxPayload::Continue(id) => {
                self.submit_prompt(input, &id, QueuedPrompt::continuation(&input.origin)).await
            }
        }
    }

    async fn handle_message(
        &mut self,
        input: &Input,
        mut message: Message,
        secret: Option<String>,
    ) -> CommandResult {
        #[cfg(debug_assertions)]
        tetherline_runtime::fault_injection::panic_if_poisoned(&message.text);
        let origin = &input.origin;
        // The arguments of a command are names and paths, in any language.
        let is_prose = !message.text.starts_with(['/', '／', '!', '！']);
        let detected_language = input_parser::detect_language(&message.text).filter(|_| is_prose);
        self.chat.settings.language.detected = detected_language.or(self.chat.settings.language.detected);
        if secret.is_some() {
            self.delete_secret_message(origin);
        }
        let replied_to = self.complete_quote(origin, message.quote.as_mut()).await?;
        let target = ReplyTarget::classify(origin, message.quote.as_ref(), replied_to.clone());
        let (id, project) = self.resolve_conversation(origin, replied_to).await?;
        if let Some(language) = detected_language {
            self.apply(&id, Update::DetectedLanguage(language)).await?;
        }
        self.emit_hook("message.received", &project.name, origin, &message.text);
        // With a command, a reply to the bot or a thread's root only says which conversation is meant.
        let is_quote_relevant = input_parser::parse_command(&message.text).is_none()
            || matches!(target, ReplyTarget::OtherMessage(_));
        let quote = message.quote.clone().filter(|_| self.is_conversational(&id) && is_quote_relevant);
        if let Some(forwarded) = quote.as_ref().filter(|_| message.text.is_empty()) {
            self.check_banned_words(&forwarded.text)?;
        }
        if secret.is_none() && self.continues_paste(origin, &message.text) {
            self.check_limits(origin, &project, &message.text)?;
            let prompt = QueuedPrompt::from_fragment(origin, message.text, message.attachments, quote);
            return self.submit_prompt(input, &id, prompt).await;
        }
        let text =
            input_parser::expand_alias(&project.config, secret.unwrap_or_else(|| message.text.clone()));
        let commands = self.dependencies.commands.clone();
        if let Some((name, arguments)) =
            input_parser::parse_command(&text).filter(|(name, _)| commands.is_known(&project.config, name))
        {
            if !commands.is_urgent(&name) {
                self.check_limits(origin, &project, &text)?;
            }
            if origin.target_conversation().is_some() {
                self.append_history(&id, Author::User, &message.text);
            }
            let invocation = CommandInvocation {
                input: input.clone(),
                conversation: id,
                project,
                name,
                arguments: arguments.to_owned(),
                typed_text: Some(text.clone()),
                attachments: message.attachments,
                quote,
            };
            return commands.run(self, invocation).await;
        }
        if message.attachments.is_empty()
            && let Some(reply) = self.try_as_response(input, &id, &text, message.quote, target).await?
        {
            return Ok(reply);
        }
        self.check_limits(origin, &project, &text)?;
        self.disable_text_replies(&id, |_| true);
        self.take_late_response_notice(origin).await?;
        if text.is_empty() && message.attachments.is_empty() && quote.is_none() {
            return Ok(i18n::empty_message(self.get_conversation_language(&id)).into());
        }
        let id = self.renew_if_idle(origin, id, &project).await?;
        self.submit_prompt(input, &id, QueuedPrompt::from_message(origin, text, message.attachments, quote))
            .await
    }

    /// Whether the agent of the loaded conversation `id` reads prose. A shell would run a quoted text.
    pub fn is_conversational(&self, id: &ConversationId) -> bool {
        let kind =
            self.get(id).ok().and_then(|conversation| self.find_agent_kind(&conversation.state().agent));
        kind.is_none_or(|kind| kind.capabilities.is_conversational)
    }

    /// Hands `input` over to the queue of the conversation `id`.
    pub async fn submit_prompt(
        &mut self,
        input: &Input,
        id: &ConversationId,
        prompt: QueuedPrompt,
    ) -> CommandResult {
        self.load(id).await?;
        if prompt.task.is_none() && self.last_stops.get(id).is_some_and(|stop_id| input.id < *stop_id) {
            return Err(i18n::format_cleared_queue(self.get_conversation_language(id), &[prompt]).into());
        }
        self.apply(
            id,
            UserEvent::SubmitPrompt { id: input.id, prompt: Box::new(prompt), queued_notice: None },
        )
        .await?;
        Ok(Reply::Deferred)
    }

    /// Stops the loaded conversation `id`, which replies to `input` once the stop has taken effect.
    pub async fn stop(
        &mut self,
        input: &Input,
        id: &ConversationId,
        reason: StopReason,
        idle_reply: IdleReply,
    ) -> CommandResult {
        self.remove_inbox_item(input.id);
        if reason == StopReason::Stop {
            self.last_stops.insert(id.clone(), input.id);
        }
        self.apply(id, UserEvent::Stop { by: Box::new(input.origin.clone()), reason, idle_reply }).await?;
        Ok(Reply::Deferred)
    }

    fn delete_secret_message(&mut self, origin: &Origin) {
        let can_delete = self.dependencies.bots.get(&origin.bot).capabilities().delete;
        match origin.message.clone().filter(|_| can_delete) {
            Some(message) => self.send(origin, OutboundContent::Delete(message)),
            None if is_built_in(&origin.bot) => {}
            None => self.reply(origin, i18n::delete_your_key(self.get_language())),
        }
    }

    /// A button's data comes from the user's own app, so it is limited like typed text.
    async fn run_button_command(&mut self, input: &Input, line: &str) -> CommandResult {
        let (id, project) = self.resolve_conversation(&input.origin, None).await?;
        if !input_parser::parse_command(line)
            .is_some_and(|(name, _)| self.dependencies.commands.is_urgent(&name))
        {
            self.check_limits(&input.origin, &project, line)?;
        }
        self.run_command_line(input, line, id).await
    }

    /// Runs the command that a button or a menu of `conversation` stands for, as the user who chose it.
    pub(super) async fn run_command_line(
        &mut self,
        input: &Input,
        line: &str,
        conversation: ConversationId,
    ) -> CommandResult {
        let (conversation, project) = self.resolve_conversation(&input.origin, Some(conversation)).await?;
        let (name, arguments) =
            input_parser::parse_command(line).ok_or_else(|| i18n::button_expired(self.get_language()))?;
        let invocation = CommandInvocation {
            input: input.clone(),
            conversation,
            project,
            name,
            arguments: arguments.to_owned(),
            typed_text: None,
            attachments: Vec::new(),
            quote: None,
        };
        self.dependencies.commands.clone().run(self, invocation).await
    }

    /// Fills in `quote` if it is of the bot's own message, and returns that message's conversation.
    async fn complete_quote(
        &self,
        origin: &Origin,
        quote: Option<&mut Quote>,
    ) -> SessionResult<Option<ConversationId>> {
        let Some((id, quote)) = quote.and_then(|quote| Some((quote.id.clone()?, quote))) else {
            return Ok(None);
        };
        let bot = origin.bot.clone();
        let chat = origin.address.chat.clone();
        let sent = self.database().read(move |db| outbox::find_sent(db, &bot, &chat, &id)).await?;
        Ok(sent.map(|sent| {
            quote.from_bot = true;
            if quote.text.is_empty() {
                quote.text = sent.excerpt;
            }
            sent.conversation
        }))
    }

    /// Applies `reset_on_idle_mins`: returns `id`, or the new conversation that replaces it.
    async fn renew_if_idle(
        &mut self,
        origin: &Origin,
        id: ConversationId,
        project: &ProjectContext,
    ) -> SessionResult<ConversationId> {
        let conversation = self.get(&id)?;
        let max_idle_time = project.reset_on_idle_mins.min(1 << 32).cast_signed() * MINUTE;
        let is_stale = max_idle_time > 0
            && clock::now() - conversation.state().updated_at > max_idle_time
            && !conversation.is_blank();
        if !is_stale
            || conversation.is_busy()
            || !self.is_current(&id)
            || origin.target_conversation().is_some()
        {
            return Ok(id);
        }
        let state = self.build_state(project, &conversation.state().agent);
        self.reply(
            origin,
            i18n::renewed_after_idle(self.get_conversation_language(&id), project.reset_on_idle_mins, &id),
        );
        let renewed = self.create_conversation(state);
        self.switch_to(&renewed).await?;
        Ok(renewed)
    }
}
