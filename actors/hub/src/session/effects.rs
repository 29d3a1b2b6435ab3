//! Feeds events to a conversation and carries out the effects that precede the commit.

use std::collections::VecDeque;

use tetherline_protocol::hub::{Activity, TurnState};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::transcript::RequestOutcome;
use tetherline_runtime::clock;
use tetherline_store::inbox::{self, InboxStatus};
use tetherline_store::usage;

use super::ChatSession;
use crate::agent_pool::SlotPermit;
use crate::conversation::{Context, Effect, Event, Query, TaskEvent, Write};
use crate::i18n;
use crate::model::{CloseReason, DailySpend, InteractionKind};

impl ChatSession {
    /// Handles `event` in the loaded conversation `id`. Nothing happens if it is not loaded.
    pub async fn apply(&mut self, id: &ConversationId, event: impl Into<Event>) -> anyhow::Result<()> {
        let effects = self.run_transition(id, event.into());
        self.mark_changed(id);
        self.execute_effects(id, effects).await.map(drop)
    }

    /// Handles [`Event::Advance`]. Returns `true` if that did more than poll for a slot.
    pub(super) async fn apply_advance(
        &mut self,
        id: &ConversationId,
        spend: Option<DailySpend>,
    ) -> anyhow::Result<bool> {
        let effects = self.run_transition(id, Event::Advance { spend });
        if !effects.is_empty() {
            self.mark_changed(id);
        }
        self.execute_effects(id, effects).await
    }

    fn mark_changed(&mut self, id: &ConversationId) {
        if let Some(loaded) = self.conversations.get_mut(id) {
            loaded.may_have_changed = true;
        }
    }

    fn run_transition(&mut self, id: &ConversationId, event: Event) -> Vec<Effect> {
        let Some(loaded) = self.conversations.get_mut(id) else { return Vec::new() };
        let dependencies = &self.dependencies;
        let config = dependencies.daemon.config();
        let context = Context {
            now: clock::now(),
            config: &config,
            roles: &*dependencies.access,
            agent_kind: dependencies.agents.find_kind(&loaded.machine.state().agent),
            language: self.chat.settings.resolve_language(&config, Some(loaded.machine.state())),
            is_current: self.chat.is_current(id),
            shows_footer: self.chat.settings.footer,
            is_draining: dependencies.daemon.is_draining(),
            is_stop_pending: self
                .address
                .link
                .unstored_stops
                .borrow()
                .iter()
                .any(|(stopped, _)| stopped == id),
            is_eviction_requested: loaded.permit.as_ref().is_some_and(SlotPermit::is_eviction_requested),
        };
        loaded.machine.handle(event, &context)
    }

    /// Returns `true` if any effect was more than a slot claim.
    async fn execute_effects(&mut self, id: &ConversationId, effects: Vec<Effect>) -> anyhow::Result<bool> {
        let mut effects = VecDeque::from(effects);
        let mut has_progressed = false;
        while let Some(effect) = effects.pop_front() {
            has_progressed |= !matches!(effect, Effect::Query(Query::ClaimSlot { .. }));
            match effect {
                Effect::Write(write) => self.execute_write(id, write).await?,
                Effect::AfterCommit(action) => self.defer_action(id, action),
                Effect::Query(query) => {
                    if let Some(event) = Box::pin(self.execute_query(id, query)).await? {
                        effects.extend(self.run_transition(id, event));
                    }
                }
            }
        }
        Ok(has_progressed)
    }

    async fn execute_query(&mut self, id: &ConversationId, query: Query) -> anyhow::Result<Option<Event>> {
        Ok(match query {
            Query::ClaimSlot { is_owner, can_change_runner } => {
                self.claim_slot(id, is_owner, can_change_runner).map(Event::from)
            }
            Query::ReleaseSlot => {
                if let Some(loaded) = self.conversations.get_mut(id) {
                    loaded.permit = None;
                }
                None
            }
            Query::AttachProcess(run) => Some(self.attach_process(id, &run).await?.into()),
            Query::EvaluateGrant(query) => {
                let (request, is_granted) = self.dependencies.approvals.evaluate_grant(query).await?;
                Some(TaskEvent::GrantEvaluated { request, is_granted }.into())
            }
        })
    }

    async fn execute_write(&mut self, id: &ConversationId, write: Write) -> anyhow::Result<()> {
        match write {
            Write::Send { to, content } => self.send(&to, *content),
            Write::Reply { to, markdown, is_quoted: true } => self.reply_quoting(&to, markdown),
            Write::Reply { to, markdown, is_quoted: false } => self.reply(&to, markdown),
            Write::Complete { origin, has_failed } => self.complete(&origin, has_failed),
            Write::AppendHistory { author, text } => self.append_history(id, author, &text),
            Write::Audit { actor, action, detail } => {
                let project = self.get_project_name(id);
                self.uncommitted.unit.record_audit(Some(&project), actor, action, &detail);
            }
            Write::SavePrompt { id: row, prompt } => {
                self.uncommitted.unit.write(move |db| inbox::update(db, row, InboxStatus::Queued, &*prompt));
            }
            Write::RemoveInboxItem(row) => {
                self.remove_inbox_item(row);
                self.uncommitted.changed.push(id.clone());
            }
            Write::AddInboxItem(item) => self.uncommitted.unit.add_inbox_item(self.chat.row.id, *item),
            Write::OpenInteraction { interaction, label } => {
                Box::pin(self.open_interaction(*interaction, &label)).await?
            }
            Write::WithdrawInteraction(interaction) => {
                let result_text = i18n::withdrawn(self.get_conversation_language(id));
                if let Some(closed) =
                    self.close_interaction(&interaction, CloseReason::Withdrawn, &result_text, None)
                {
                    self.record_request_outcome(&closed, RequestOutcome::Withdrawn, &result_text);
                }
            }
            Write::DisableMenuReplies => {
                self.disable_text_replies(id, |interaction| interaction.kind == InteractionKind::Menu)
            }
            Write::Transcript(write) => {
                self.uncommitted.unit.write_transcript(id, write);
                self.uncommitted.changed.push(id.clone());
            }
            Write::RecordUnmeteredTurn => {
                let day = i18n::format_day(clock::now());
                let state = self.get(id).ok().map(|conversation| conversation.state());
                if let Some((agent, project)) =
                    state.map(|state| (state.agent.clone(), state.project.clone()))
                {
                    self.uncommitted
                        .unit
                        .write(move |db| usage::record_unmetered_turn(db, &agent, &project, &day));
                }
            }
            Write::RecordUsage { principal, cost } => {
                let day = i18n::format_day(clock::now());
                let project = self.get_project_name(id);
                self.uncommitted.unit.write(move |db| usage::add_turn(db, &day, &project, &principal, cost));
            }
            Write::TurnStarted { turn_id, principal } => {
                let session = id.clone();
                self.uncommitted.unit.log(move || tracing::info!(turn = %turn_id, %session, from = %principal, "prompt handed over"));
            }
            Write::TurnEnded { turn_id, outcome } => {
                let session = id.clone();
                let outcome = i18n::format_outcome_for_log(&outcome);
                self.uncommitted
                    .unit
                    .log(move || tracing::info!(turn = %turn_id, %session, "turn ended: {outcome}"));
                // Watchers see the end of each turn, even if the next one starts in the same commit.
                self.uncommitted
                    .unit
                    .publish(Activity::Changed { conversation: id.clone(), state: TurnState::Idle });
                if let Some(loaded) = self.conversations.get_mut(id) {
                    loaded.progress = None;
                }
            }
        }
        Ok(())
    }

    pub(super) fn get_project_name(&self, id: &ConversationId) -> String {
        self.conversations.get(id).map(|loaded| loaded.machine.state().project.clone()).unwrap_or_default()
    }
}
