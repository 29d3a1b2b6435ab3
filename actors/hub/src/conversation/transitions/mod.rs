//! The transitions of a conversation. Each submodule handles one group of events.

mod agent_events;
mod files;
mod interim_text;
mod process;
mod prompts;
mod recovery;
mod requests;
mod stop;
mod trust;
mod turn_end;
mod turn_start;
mod updates;

use tetherline_config::Project;
use tetherline_markup::escape;
use tetherline_protocol::agent::AgentCapabilities;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::Author;
use tetherline_protocol::transcript::TranscriptWrite;

use super::deadlines::Deadline;
use super::phase::TurnPhase;
use super::{Action, Context, Conversation, Effect, Event, TaskEvent, UserEvent, Write};
use crate::model::{DailySpend, InboxItem, InboxPayload, Origin, OutboundContent, OutboundText};

/// The handling of one event.
pub(super) struct Transition<'a> {
    conversation: &'a mut Conversation,
    context: &'a Context<'a>,
    effects: Vec<Effect>,
}

impl<'a> Transition<'a> {
    pub fn run(conversation: &'a mut Conversation, event: Event, context: &'a Context<'a>) -> Vec<Effect> {
        let mut transition = Self { conversation, context, effects: Vec::new() };
        match event {
            Event::Restored => transition.resume(),
            Event::Advance { spend } => transition.advance(spend),
            Event::Suspended(duration) => transition.exclude_suspended_time(duration),
            Event::Poisoned => transition.discard_poisoned_work(),
            Event::User(event) => transition.handle_user_event(event),
            Event::Process(event) => {
                transition.track_checkpoint(&event);
                transition.handle_process_event(event)
            }
            Event::Agent(event) => {
                transition.track_text(&event);
                transition.handle_agent_event(event)
            }
            Event::Task(event) => transition.handle_task_event(event),
        }
        let Self { conversation, effects, .. } = transition;
        if conversation.phase.set_awaiting_input(!conversation.requests.is_empty(), context.now) {
            conversation.last_exchange_at = context.now;
        }
        effects
    }

    fn handle_user_event(&mut self, event: UserEvent) {
        match event {
            UserEvent::SubmitPrompt { id, prompt, queued_notice } => {
                self.submit_prompt(id, *prompt, queued_notice)
            }
            UserEvent::CancelPrompts(ids) => drop(self.cancel_prompts(|entry| ids.contains(&entry.id))),
            UserEvent::EditPrompt { id, text, timestamp } => self.edit_prompt(id, text, timestamp),
            UserEvent::Steer { prompt, role } => self.steer(*prompt, role),
            UserEvent::Stop { by, reason, idle_reply } => self.request_stop(*by, reason, idle_reply),
            UserEvent::Respond { request, decision } => self.respond(*request, *decision),
            UserEvent::RequestExpired(id) => self.expire_request(&id),
            UserEvent::RequestTrust { requester, settings } => self.request_trust(&requester, &settings),
            UserEvent::TrustGranted => self.conversation.trust_confirmation = None,
            UserEvent::TrustRefused(requester) => self.refuse_trust(&requester),
            UserEvent::ForgetClosedRequest => self.conversation.state.last_closed_request = None,
            UserEvent::WarmUp(role) => self.warm_up(role),
            UserEvent::ReleaseProcess => self.release_process(),
            UserEvent::ShutDown => self.shut_down(),
            UserEvent::Delete => self.delete(),
            UserEvent::Update(update) => self.apply_update(update),
        }
    }

    fn handle_task_event(&mut self, event: TaskEvent) {
        match event {
            TaskEvent::GrantEvaluated { request, is_granted } => self.resolve_permission(request, is_granted),
            TaskEvent::AttachmentsDownloaded { id, result } => self.complete_download(id, result),
            TaskEvent::WorktreeCreated(result) => self.enter_worktree(result),
            TaskEvent::SnapshotTaken { turn_id, has_succeeded } => {
                self.complete_snapshot(&turn_id, has_succeeded)
            }
            TaskEvent::ChangesComputed { turn_id, changes } => self.record_changes(&turn_id, changes),
            TaskEvent::FilesStaged(batch) => self.deliver_files(batch),
            TaskEvent::HostToolReturned { run, call, result } => {
                self.return_host_tool_result(&run, call, result)
            }
        }
    }

    /// Restarts the work that a restart of the session cancelled.
    fn resume(&mut self) {
        let conversation = &*self.conversation;
        let downloads = conversation.queue.iter().filter(|entry| !entry.prompt.attachments.is_empty());
        let downloads = downloads.map(|entry| Action::DownloadAttachments {
            id: entry.id,
            prompt: Box::new(entry.prompt.clone()),
        });
        let files =
            conversation.state.pending_files.iter().map(|batch| Action::StageFiles(Box::new(batch.clone())));
        self.effects.extend(downloads.chain(files).map(Effect::from));
        self.finish_if_ready();
        self.resume_process();
    }

    fn advance(&mut self, spend: Option<DailySpend>) {
        let now = self.context.now;
        self.conversation.advanced_at = now;
        let deadlines = self.conversation.list_deadlines(self.context.config);
        match deadlines.into_iter().find(|(time, _)| *time <= now).map(|(_, deadline)| deadline) {
            Some(Deadline::StopEscalation) => self.escalate_stop(),
            Some(Deadline::IdleProcess) => self.terminate_process(),
            Some(Deadline::Watchdog(reason)) => self.begin_stop(reason, None),
            Some(Deadline::Finishing) => self.finish_now(),
            Some(Deadline::Continuation) => self.submit_continuation(),
            None if self.conversation.get_turn().is_some() => self.enforce_spend_cap(spend),
            None => self.start_next_turn(spend),
        }
    }

    /// A continuation enters through the inbox, so that it is stored like any other prompt.
    fn submit_continuation(&mut self) {
        if let Some(continuation) = self.conversation.state.continuation.take() {
            let payload = InboxPayload::Continue(self.conversation.state.id.clone());
            self.emit(Write::AddInboxItem(Box::new(InboxItem::new(continuation.origin, payload))));
        }
    }

    fn exclude_suspended_time(&mut self, duration: tetherline_protocol::Millis) {
        let conversation = &mut *self.conversation;
        conversation.last_exchange_at = (conversation.last_exchange_at + duration).min(self.context.now);
        // `AwaitingInput` excludes its whole duration when it ends.
        if let TurnPhase::Running(turn) = &mut conversation.phase {
            turn.excluded_time += duration;
        }
    }

    fn emit(&mut self, effect: impl Into<Effect>) {
        self.effects.push(effect.into());
    }

    fn get_project(&self) -> Option<&'a Project> {
        self.context.config.find_project(&self.conversation.state.project)
    }

    /// An agent of unknown kind is assumed to read prose, and to be capable of nothing else.
    fn get_agent_capabilities(&self) -> AgentCapabilities {
        let unknown = AgentCapabilities { is_conversational: true, ..AgentCapabilities::default() };
        self.context.agent_kind.map_or(unknown, |kind| kind.capabilities)
    }

    /// Returns the agent's display name, escaped for Markdown.
    fn format_agent_title(&self) -> String {
        escape(self.context.agent_kind.map_or(&self.conversation.state.agent, |kind| kind.title))
    }

    fn format_label(&self, to: &Origin) -> String {
        self.conversation.format_label(self.context.is_current, to)
    }

    /// Builds a message whose replies address this conversation.
    fn build_text(&self, purpose: Purpose, markdown: String) -> OutboundText {
        let conversation = Some(self.conversation.state.id.clone());
        OutboundText { conversation, ..OutboundText::new(purpose, self.context.language, markdown) }
    }

    fn send(&mut self, to: &Origin, content: impl Into<OutboundContent>) {
        self.emit(Write::Send { to: Box::new(to.clone()), content: Box::new(content.into()) });
    }

    /// Reports what became of a message or a turn, in the chat and in the transcript.
    fn send_notice(&mut self, to: &Origin, markdown: String) {
        let text = self.build_text(Purpose::Reply, self.format_label(to) + &markdown);
        self.append_history(Author::Bridge, markdown);
        self.send(to, OutboundText { reply_to: to.message.clone(), ..text });
    }

    fn reply(&mut self, to: &Origin, markdown: String) {
        self.emit(Write::Reply { to: Box::new(to.clone()), markdown, is_quoted: false });
    }

    fn reply_quoting(&mut self, to: &Origin, markdown: String) {
        self.emit(Write::Reply { to: Box::new(to.clone()), markdown, is_quoted: true });
    }

    fn complete(&mut self, origin: &Origin, has_failed: bool) {
        if origin.event.is_some() {
            self.emit(Write::Complete { origin: Box::new(origin.clone()), has_failed });
        }
    }

    fn append_history(&mut self, author: Author, text: impl Into<String>) {
        self.emit(Write::AppendHistory { author, text: text.into() });
    }

    fn write_transcript(&mut self, writes: Vec<TranscriptWrite>) {
        self.effects.extend(writes.into_iter().map(|write| Write::Transcript(write).into()));
    }

    fn emit_hook(&mut self, event: &'static str, origin: &Origin, content: &str) {
        if !self.context.config.hooks.is_empty() {
            self.emit(Action::EmitHook {
                event,
                origin: Box::new(origin.clone()),
                content: content.to_owned(),
            });
        }
    }
}
