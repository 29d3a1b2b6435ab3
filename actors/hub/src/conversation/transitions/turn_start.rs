//! Starts a turn: the checks that its prompt must pass, and the hand-over to the agent.

use std::path::PathBuf;

use tetherline_markup::escape;
use tetherline_protocol::agent::{AgentCommand, AgentKind, Failure, Outcome, Prompt};
use tetherline_protocol::hub::Role;

use super::Transition;
use crate::conversation::phase::{Preparation, TurnPhase};
use crate::conversation::queue::{compose_prompt, is_agent_command};
use crate::conversation::{Action, Write};
use crate::i18n;
use crate::model::{DailySpend, ProjectContext, PromptKind, QueuedPrompt, Turn, Worktree};

const TITLE_CHARS: usize = 120;

/// Markdown that says why a prompt cannot run.
pub(super) struct Rejection(pub String);

impl<'a> Transition<'a> {
    pub(super) fn start_next_turn(&mut self, spend: Option<DailySpend>) {
        let can_start =
            matches!(self.conversation.phase, TurnPhase::Idle | TurnPhase::Preparing(Preparation::Process));
        // A request that outlived its turn must not be answered for, or ended by, another turn.
        if !can_start
            || !self.conversation.requests.is_empty()
            || self.context.is_draining
            || self.context.is_stop_pending
            || self.conversation.is_awaiting_trust()
        {
            return;
        }
        match self.find_ready_prompts() {
            Some((count, last)) => {
                if let Err(rejection) = self.try_start_turn(count, last, spend) {
                    self.reject_ready_prompts(rejection);
                }
            }
            None => {
                self.conversation.phase = TurnPhase::Idle;
                self.maintain_idle_process();
            }
        }
    }

    /// Returns how many prompts form the next turn, and the last of them.
    pub(super) fn find_ready_prompts(&self) -> Option<(usize, QueuedPrompt)> {
        let can_merge = self.get_agent_capabilities().is_conversational;
        self.conversation
            .queue
            .find_ready(can_merge, self.context.now)
            .map(|(count, last)| (count, last.clone()))
    }

    pub(super) fn reject_ready_prompts(&mut self, Rejection(reason): Rejection) {
        self.conversation.phase = TurnPhase::Idle;
        let Some((count, last)) = self.find_ready_prompts() else { return };
        self.send_notice(&last.origin, format!("{reason}\n{}", i18n::not_run(self.context.language)));
        self.cancel_first_prompts(count);
    }

    fn try_start_turn(
        &mut self,
        count: usize,
        last: QueuedPrompt,
        spend: Option<DailySpend>,
    ) -> Result<(), Rejection> {
        let language = self.context.language;
        let state = &self.conversation.state;
        // The role is checked again, since it may have been revoked while the prompt waited.
        let project =
            ProjectContext::authorize(self.context.config, self.context.roles, &state.project, &last.origin)
                .ok_or_else(|| Rejection(i18n::not_authorized(language)))?;
        let kind = self.check_agent(&project)?;
        if let Some(reason) = self.format_spend_refusal(spend) {
            return Err(Rejection(reason));
        }
        let was_queued = last.origin.received < state.updated_at && state.totals.turns > 0;
        let mut turn = Turn {
            was_queued,
            is_prompted: true,
            is_compaction: last.kind == PromptKind::Compact,
            is_agent_command: is_agent_command(&last),
            task: last.task,
            ..Turn::new(last.origin, project.role, self.context.now)
        };
        let was_live = self.conversation.is_live();
        if state.is_context_lost && !was_live {
            turn.unconfirmed_prompt = Some(self.take_prompts(count, &project).text);
            self.conversation.phase = TurnPhase::Running(turn);
            let failure = Failure::CannotResume(i18n::agent_cannot_resume(language, kind.title));
            self.end_turn(Outcome::Failed(failure), None);
        } else if project.worktree_per_thread && state.work_dir.is_none() && state.last_prompt.is_empty() {
            self.conversation.phase = TurnPhase::Preparing(Preparation::Worktree);
            self.emit(Action::CreateWorktree);
        } else if self.prepare_process(&project, kind, &turn) {
            let prompt = self.take_prompts(count, &project);
            self.start_prompted_turn(turn, prompt, &project, kind);
        } else {
            let background_count = self.conversation.process.count_background_tasks();
            if was_live && !self.conversation.is_live() && background_count > 0 {
                let notice =
                    i18n::restart_ends_background(language, self.format_agent_title(), background_count);
                self.send_notice(&turn.origin, notice);
            }
            self.conversation.phase = TurnPhase::Preparing(Preparation::Process);
        }
        Ok(())
    }

    /// Returns why no turn may run, if `spend` has reached a cap or cannot be measured.
    pub(super) fn format_spend_refusal(&self, spend: Option<DailySpend>) -> Option<String> {
        let language = self.context.language;
        let (spend, project) = spend.zip(self.get_project())?;
        let format_if_reached =
            |cap: Option<f64>, spent| cap.filter(|&cap| spent >= cap).map(i18n::format_dollars);
        if !spend.is_metered {
            Some(i18n::agent_not_metered(language, self.format_agent_title()))
        } else if let Some(cap) = format_if_reached(project.daily_spend_per_user, spend.by_user) {
            Some(i18n::user_cap_reached(language, cap))
        } else {
            format_if_reached(project.daily_spend_per_project, spend.by_project)
                .map(|cap| i18n::project_cap_reached(language, cap))
        }
    }

    pub(super) fn check_agent(&self, project: &ProjectContext) -> Result<&'a AgentKind, Rejection> {
        let agent = &self.conversation.state.agent;
        i18n::require_usable_agent(self.context.language, project, agent, self.context.agent_kind)
            .map_err(Rejection)
    }

    /// Removes `count` prompts from the queue and from the inbox, and merges them.
    fn take_prompts(&mut self, count: usize, project: &ProjectContext) -> Prompt {
        let is_conversational = self.get_agent_capabilities().is_conversational;
        let entries = self.conversation.queue.take_front(count);
        self.effects.extend(entries.iter().map(|entry| Write::RemoveInboxItem(entry.id).into()));
        let state = &mut self.conversation.state;
        for entry in &entries {
            // A slash command or a directory is only a placeholder title.
            let is_placeholder = state.last_prompt.starts_with('/');
            if state.last_prompt.is_empty() || (is_placeholder && entry.prompt.is_title_candidate()) {
                state.last_prompt = i18n::truncate_redacted(&entry.prompt.format_summary(), TITLE_CHARS);
            }
        }
        let mut preamble = Vec::new();
        if let Some(first) =
            entries.first().filter(|first| is_conversational && !is_agent_command(&first.prompt))
        {
            preamble.extend(state.prompt_prefix.take());
            if project.inject_sender {
                let origin = &first.prompt.origin;
                let platform = origin.bot.platform();
                preamble
                    .push(format!("[Sent by {:?}, id {}, on {platform}]", origin.user.name, origin.user.id));
            }
        }
        compose_prompt(entries, preamble, project.role == Role::Guest)
    }

    fn start_prompted_turn(
        &mut self,
        mut turn: Turn,
        prompt: Prompt,
        project: &ProjectContext,
        kind: &AgentKind,
    ) {
        let Some(run) = self.conversation.process.get_run().cloned() else { return };
        self.emit(Write::TurnStarted { turn_id: turn.id.clone(), principal: turn.origin.principal_id() });
        if !run.has_had_turn {
            turn.unconfirmed_prompt =
                self.conversation.state.get_resumable_session().map(|_| prompt.text.clone());
            let id = self.conversation.state.id.clone();
            self.emit_hook("session.started", &turn.origin, id.as_str());
        }
        self.emit_hook("turn.started", &turn.origin, &prompt.text);
        if let Some(reply) = project.config.instant_reply.as_ref().filter(|_| turn.task.is_none()) {
            let reply = if reply.is_empty() {
                i18n::default_instant_reply(self.context.language)
            } else {
                escape(reply)
            };
            self.reply(&turn.origin, reply);
        }
        if run.takes_snapshots {
            self.conversation.commands.begin_snapshot(&turn.id);
            self.emit(Action::TakeSnapshot { turn_id: turn.id.clone() });
        }
        let default_mode = kind.modes.first().map(|mode| mode.name);
        let can_write_without_approval = !kind.capabilities.approvals
            || !project.allowed_tools.is_empty()
            || run.settings.mode.as_deref().is_some_and(|mode| Some(mode) != default_mode);
        let commands = &mut self.conversation.commands;
        match (turn.is_compaction, can_write_without_approval) {
            (true, _) => commands.push(AgentCommand::Compact),
            (false, true) => commands.push_after_snapshot(AgentCommand::Prompt(prompt)),
            (false, false) => commands.push(AgentCommand::Prompt(prompt)),
        }
        self.conversation.state.is_owner_only &= project.role == Role::Owner;
        self.enter_turn(turn);
    }

    /// Starts a turn that the agent began by itself, on behalf of the last requester.
    pub(super) fn start_unprompted_turn(&mut self) {
        self.finish_now();
        if self.conversation.get_turn().is_none()
            && let Some(requester) = self.conversation.state.last_requester.clone()
        {
            self.enter_turn(Turn::new(requester.origin, requester.role, self.context.now));
        }
    }

    fn enter_turn(&mut self, turn: Turn) {
        let conversation = &mut *self.conversation;
        conversation.state.updated_at = turn.started_at;
        conversation.last_exchange_at = turn.started_at;
        conversation.has_reported_request_limit = false;
        if let Some(run) = conversation.process.get_run_mut() {
            run.has_had_turn = true;
        }
        match &mut conversation.phase {
            TurnPhase::Stopping { turn: stopping_turn, .. } => *stopping_turn = Some(turn),
            phase => *phase = TurnPhase::Running(turn),
        }
    }

    /// `result`'s error is Markdown.
    pub(super) fn enter_worktree(&mut self, result: Result<(Worktree, PathBuf), String>) {
        if self.conversation.phase != TurnPhase::Preparing(Preparation::Worktree) {
            return;
        }
        match result {
            Ok((worktree, work_dir)) => {
                self.conversation.state.worktree = Some(worktree);
                self.conversation.state.work_dir = Some(work_dir);
                self.conversation.phase = TurnPhase::Idle;
            }
            Err(reason) => self.reject_ready_prompts(Rejection(reason)),
        }
    }
}
