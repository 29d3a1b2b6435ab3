//! Gets a slot for the agent's process, launches it, attaches to it and terminates it.

use tetherline_config::Project;
use tetherline_protocol::agent::{AgentCommand, AgentKind, Failure, Outcome, Settings, Start};
use tetherline_protocol::hub::Role;

use super::Transition;
use super::turn_start::Rejection;
use crate::conversation::phase::{Preparation, TurnPhase};
use crate::conversation::process::ProcessState;
use crate::conversation::{Action, ProcessEvent, Query};
use crate::i18n;
use crate::model::{
    LaunchRequest, ProjectContext, Run, SlotClaim, Turn, compute_fingerprint, ids, matches_fingerprint,
};
use crate::permission::settings::restrict_to_config;

/// A process whose handle is lost this often, with no checkpoint in between, is terminated.
const MAX_ATTACH_FAILURES: u8 = 3;

impl Transition<'_> {
    /// Returns `true` if a process with the settings that `turn` needs is live; otherwise works towards one.
    pub(super) fn prepare_process(
        &mut self,
        project: &ProjectContext,
        kind: &AgentKind,
        turn: &Turn,
    ) -> bool {
        self.revoke_unauthorized_grants(project, kind, Some(&turn.origin));
        // Background work that outside text has started gets no grants from a later turn either.
        let has_external_work = self
            .conversation
            .get_run()
            .is_some_and(|run| run.settings.is_external && run.background_count > 0);
        let is_external =
            has_external_work || turn.task.as_ref().is_some_and(|task| task.has_untrusted_text());
        let settings = self.resolve_run_settings(project, kind, project.role, is_external);
        // Only a new process drops the agent's own grants, or a mode that the agent switched to by itself.
        let is_reusable = |run: &Run| {
            !(is_external && run.has_grants)
                && (kind.capabilities.live_settings || run.settings.mode == settings.mode)
        };
        let conversation = &mut *self.conversation;
        match &mut conversation.process {
            ProcessState::Live { run, .. }
                if is_reusable(run)
                    && matches_fingerprint(
                        run.fingerprint,
                        &conversation.state.build_program(project),
                        &settings,
                        kind,
                    ) =>
            {
                if run.settings != settings {
                    run.settings = settings.clone();
                    conversation.commands.push(AgentCommand::Configure(settings));
                }
                return true;
            }
            ProcessState::Live { .. } => self.terminate_process(),
            ProcessState::NotRunning | ProcessState::WaitingForSlot { .. } => {
                self.claim_slot(project.role, is_external)
            }
            ProcessState::Launching { .. } | ProcessState::Detached { .. } | ProcessState::Terminating(_) => {
            }
        }
        false
    }

    /// `is_external` is set for a prompt that holds text from outside the chat.
    fn resolve_run_settings(
        &self,
        project: &Project,
        kind: &AgentKind,
        role: Role,
        is_external: bool,
    ) -> Settings {
        let state = &self.conversation.state;
        let settings = state.resolve_settings(project, role);
        if is_external {
            restrict_to_config(settings, state.get_configured_settings(project), kind)
        } else {
            settings
        }
    }

    /// With no prompt ready, continues a warm-up or terminates a process that should go.
    pub(super) fn maintain_idle_process(&mut self) {
        let conversation = &*self.conversation;
        let should_terminate = conversation.terminate_when_idle || self.context.is_eviction_requested;
        match conversation.process {
            // The prompt that waited for this slot was cancelled.
            ProcessState::WaitingForSlot { is_blocked: true, .. } => self.release_slot(),
            ProcessState::WaitingForSlot { role, .. } => self.claim_slot(role, false),
            ProcessState::Live { .. } if should_terminate && conversation.is_idle() => {
                self.terminate_process()
            }
            _ => {}
        }
    }

    pub(super) fn warm_up(&mut self, role: Role) {
        self.conversation.terminate_when_idle = false;
        let state = &self.conversation.state;
        let Some(project) = ProjectContext::with_checked_role(self.context.config, &state.project, role)
        else {
            return;
        };
        let needs_worktree = project.worktree_per_thread && state.work_dir.is_none();
        if self.conversation.process == ProcessState::NotRunning
            && !needs_worktree
            && !state.is_context_lost
            && let Ok(kind) = self.check_agent(&project)
        {
            self.revoke_unauthorized_grants(&project, kind, None);
            self.conversation.process =
                ProcessState::WaitingForSlot { role, is_external: false, is_blocked: false };
        }
    }

    pub(super) fn release_process(&mut self) {
        let conversation = &mut *self.conversation;
        conversation.terminate_when_idle = !conversation.process.is_non_resumable();
        if matches!(conversation.process, ProcessState::WaitingForSlot { .. })
            && conversation.queue.is_empty()
        {
            self.release_slot();
        }
    }

    fn claim_slot(&mut self, role: Role, is_external: bool) {
        let is_blocked =
            matches!(self.conversation.process, ProcessState::WaitingForSlot { is_blocked: true, .. });
        self.conversation.process = ProcessState::WaitingForSlot { role, is_external, is_blocked };
        let can_change_runner = self.conversation.state.can_change_runner();
        self.emit(Query::ClaimSlot { is_owner: role == Role::Owner, can_change_runner });
    }

    fn release_slot(&mut self) {
        self.conversation.process = ProcessState::NotRunning;
        self.emit(Query::ReleaseSlot);
    }

    pub(super) fn handle_process_event(&mut self, event: ProcessEvent) {
        match event {
            ProcessEvent::SlotClaimed { runner, claim } => self.handle_slot_claim(runner, claim),
            ProcessEvent::Launched { token_digest, is_in_repository } => {
                self.handle_launch(token_digest, is_in_repository);
            }
            ProcessEvent::LaunchFailed { failure, has_other_runner } => {
                self.handle_launch_failure(&failure, has_other_runner);
            }
            ProcessEvent::LaunchRefused(settings) => {
                if matches!(self.conversation.process, ProcessState::Launching { .. }) {
                    self.release_slot();
                    self.handle_untrusted_launch(&settings);
                }
            }
            ProcessEvent::Attached => self.handle_attach(None),
            ProcessEvent::AttachFailed(failure) => self.handle_attach(Some(failure)),
            ProcessEvent::Stepped { has_events, has_checkpoint } => {
                self.handle_step(has_events, has_checkpoint)
            }
            ProcessEvent::HandleLost => {
                if let ProcessState::Live { run, failure_count } = self.conversation.process.clone() {
                    self.conversation.process =
                        ProcessState::Detached { run, failure_count: failure_count + 1 };
                    self.resume_process();
                }
            }
            ProcessEvent::Terminated => self.handle_termination(),
        }
    }

    fn handle_slot_claim(&mut self, runner: Option<String>, claim: SlotClaim) {
        let ProcessState::WaitingForSlot { role, is_external, is_blocked } = self.conversation.process else {
            return;
        };
        self.conversation.state.runner = runner;
        let has_prompt = self.conversation.phase == TurnPhase::Preparing(Preparation::Process);
        match claim {
            SlotClaim::Acquired => self.launch_process(role, is_external),
            SlotClaim::Evicting => {}
            // A warm-up does not wait in line.
            SlotClaim::Waiting(_) if !has_prompt => self.release_slot(),
            SlotClaim::Waiting(position) => {
                self.conversation.process =
                    ProcessState::WaitingForSlot { role, is_external, is_blocked: true };
                let sender = self.conversation.queue.front().map(|entry| entry.prompt.origin.clone());
                if let Some(sender) = sender.filter(|_| !is_blocked) {
                    self.reply(&sender, i18n::waiting_for_slot(self.context.language, position));
                }
            }
        }
    }

    fn launch_process(&mut self, role: Role, is_external: bool) {
        let state = &self.conversation.state;
        let Some((project, kind)) = self.get_project().zip(self.context.agent_kind) else {
            return self.release_slot();
        };
        let program = state.build_program(project);
        let settings = self.resolve_run_settings(project, kind, role, is_external);
        let start = match (&state.agent_session, &state.fork_of) {
            (Some(session), _) => Start::Resume(session.clone()),
            (None, Some(session)) => Start::Fork(session.clone()),
            (None, None) => Start::Fresh,
        };
        let run = Run::new(
            ids::generate_run_id(),
            compute_fingerprint(&program, &settings, kind),
            settings.clone(),
        );
        self.emit(Action::LaunchProcess(Box::new(LaunchRequest {
            run: run.id.clone(),
            program,
            settings,
            start,
        })));
        self.conversation.process = ProcessState::Launching { run, is_cancelled: false };
    }

    fn handle_launch(&mut self, token_digest: String, is_in_repository: bool) {
        let ProcessState::Launching { run, is_cancelled } = self.conversation.process.clone() else { return };
        let run = Run { token_digest, takes_snapshots: is_in_repository, ..run };
        self.conversation.process = ProcessState::Live { run, failure_count: 0 };
        self.conversation.last_exchange_at = self.context.now;
        self.withdraw_trust_confirmation();
        // A later daemon without a config may serve another directory of the same name.
        if let Some(project) = self.get_project().filter(|_| self.context.config.path.is_none()) {
            self.conversation.state.work_dir = Some(self.conversation.state.get_work_dir(project));
        }
        if is_cancelled {
            self.terminate_process();
        }
    }

    fn handle_launch_failure(&mut self, failure: &Failure, has_other_runner: bool) {
        if !matches!(self.conversation.process, ProcessState::Launching { .. }) {
            return;
        }
        self.release_slot();
        let will_retry = has_other_runner && self.conversation.state.can_change_runner();
        // The failure of a warm-up is reported when a prompt meets it.
        if !will_retry && self.conversation.phase == TurnPhase::Preparing(Preparation::Process) {
            let reason = i18n::format_failure(self.context.language, &self.format_agent_title(), failure);
            self.reject_ready_prompts(Rejection(reason));
        }
    }

    /// Attaches to a stored run, or closes a turn or a stop that has no run.
    pub(super) fn resume_process(&mut self) {
        match &self.conversation.process {
            ProcessState::Detached { run, .. } => self.emit(Query::AttachProcess(run.id.clone())),
            ProcessState::NotRunning if !matches!(self.conversation.phase, TurnPhase::Finishing { .. }) => {
                self.withdraw_requests(None);
                self.end_turn(Outcome::Failed(Failure::Lost), None);
                self.continue_stop();
            }
            _ => {}
        }
    }

    fn handle_attach(&mut self, failure: Option<Failure>) {
        let ProcessState::Detached { run, failure_count } = self.conversation.process.clone() else { return };
        self.conversation.process = ProcessState::Live { run, failure_count };
        let is_unreadable = failure_count >= MAX_ATTACH_FAILURES;
        let unreadable = is_unreadable.then(|| Failure::Other(i18n::agent_unreadable(self.context.language)));
        if let Some(failure) = failure.or(unreadable) {
            self.handle_exit(failure);
        } else if self.conversation.state.is_deleted {
            self.terminate_process();
        }
    }

    fn handle_step(&mut self, has_events: bool, has_checkpoint: bool) {
        let conversation = &mut *self.conversation;
        conversation.commands.remove_ready();
        if has_events {
            conversation.last_exchange_at = self.context.now;
        }
        // Progress that precedes an unreadable line has no checkpoint, and is no sign of health.
        if let ProcessState::Live { failure_count, .. } = &mut conversation.process
            && has_events
            && has_checkpoint
        {
            *failure_count = 0;
        }
    }

    /// The agent's process has exited with `failure`. The rest of its tree is terminated.
    pub(super) fn handle_exit(&mut self, failure: Failure) {
        self.finish_now();
        self.terminate_process();
        self.end_turn(Outcome::Failed(failure), None);
    }

    pub(super) fn terminate_process(&mut self) {
        self.withdraw_requests(None);
        self.conversation.commands.clear();
        match &mut self.conversation.process {
            ProcessState::Live { run, .. } => {
                self.conversation.process = ProcessState::Terminating(run.clone());
                self.emit(Action::TerminateProcess);
            }
            ProcessState::Launching { is_cancelled, .. } => *is_cancelled = true,
            ProcessState::WaitingForSlot { .. } => self.release_slot(),
            ProcessState::NotRunning | ProcessState::Detached { .. } | ProcessState::Terminating(_) => {}
        }
    }

    fn handle_termination(&mut self) {
        let ProcessState::Terminating(run) = self.conversation.process.clone() else { return };
        if let Some(recipient) = self.conversation.get_recipient().filter(|_| run.has_had_turn).cloned() {
            let id = self.conversation.state.id.clone();
            self.emit_hook("session.ended", &recipient, id.as_str());
        }
        let conversation = &mut *self.conversation;
        conversation.state.is_context_lost |= run.is_non_resumable && run.has_had_turn;
        conversation.terminate_when_idle = false;
        conversation.commands.clear();
        // The slot is kept for a prompt that waits, unless it was given up for another conversation.
        if conversation.queue.is_empty() || self.context.is_eviction_requested {
            self.release_slot();
        } else {
            conversation.process = ProcessState::NotRunning;
        }
        self.finish_now();
        self.end_turn(Outcome::Interrupted, None);
        self.continue_stop();
    }

    /// Drops the turn and its process, or else the next prompt, without reading either again.
    pub(super) fn discard_poisoned_work(&mut self) {
        let language = self.context.language;
        if let ProcessState::Detached { failure_count, .. } = &mut self.conversation.process {
            *failure_count = u8::MAX;
        }
        if self.conversation.get_turn().is_some() {
            self.end_turn(Outcome::Failed(Failure::Other(i18n::agent_unreadable(language))), None);
        } else if let Some(first) = self.conversation.queue.front().cloned() {
            self.send_notice(&first.prompt.origin, i18n::parked(language));
            self.cancel_prompts(|entry| entry.id == first.id);
        }
    }
}
