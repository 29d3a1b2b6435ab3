//! Steps a conversation's agent, and carries out what concerns its process and its slot.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tetherline_protocol::agent::{AgentCommand, AgentEvent, AgentProcess, Failure, UsageReporting, Wake};
use tetherline_protocol::ids::{ConversationId, RunId};
use tetherline_runtime::{clock, health};
use tetherline_store::{StoreError, conversations, usage};

use super::tasks::Completion;
use super::{ChatSession, SessionMessage};
use crate::agent_pool::{LaunchDetails, LaunchError, LaunchTarget, SlotUsage, get_max_live};
use crate::conversation::{Event, ProcessEvent};
use crate::i18n;
use crate::model::{ConversationStatus, DailySpend, LaunchRequest, has_spend_cap};
use crate::workspace::{may_expose_files, register_secrets};

pub(super) struct ProcessHandle {
    process: Box<dyn AgentProcess>,
    has_events: Arc<AtomicBool>,
    /// A run can be attached only from a stored checkpoint, which its first step produces.
    needs_first_step: bool,
    is_commit_pending: bool,
}

impl ProcessHandle {
    fn new(process: Box<dyn AgentProcess>, has_events: Arc<AtomicBool>) -> Self {
        Self { process, has_events, needs_first_step: true, is_commit_pending: false }
    }

    pub fn confirm_commit(&mut self) {
        if std::mem::take(&mut self.is_commit_pending) {
            self.process.confirm_commit();
        }
    }

    fn has_events(&self) -> bool {
        self.has_events.load(Ordering::Relaxed)
    }
}

impl ChatSession {
    /// Advances one conversation by at most one step of its agent, since each step must be committed
    /// before the next. Returns `true` if there may be more to do.
    pub(super) async fn advance(&mut self, id: &ConversationId) -> anyhow::Result<bool> {
        let mut has_progressed = false;
        // The agent's events come first: it may have exited, or started a turn by itself.
        if !self.get_live_process(id).is_some_and(ProcessHandle::has_events) {
            let spend = self.read_daily_spend(id).await?;
            has_progressed = self.apply_advance(id, spend).await?;
        }
        if let Some((loaded, process)) = self.conversations.get(id).zip(self.get_live_process(id))
            && (process.has_events()
                || process.needs_first_step
                || !loaded.machine.get_ready_commands().is_empty())
        {
            self.step_agent(id).await?;
            has_progressed = true;
        }
        self.update_slot(id);
        self.update_progress(id);
        Ok(has_progressed)
    }

    fn get_live_process(&self, id: &ConversationId) -> Option<&ProcessHandle> {
        self.conversations.get(id).filter(|loaded| loaded.machine.is_live())?.process.as_ref()
    }

    /// Returns what the conversation's next payer has spent today, or `None` if no cap applies.
    async fn read_daily_spend(&self, id: &ConversationId) -> Result<Option<DailySpend>, StoreError> {
        let config = self.config();
        let Some(machine) = self.conversations.get(id).map(|loaded| &loaded.machine) else { return Ok(None) };
        let project = config.find_project(&machine.state().project);
        let capped = project.filter(|project| has_spend_cap(project));
        let Some((project, sender)) = capped.zip(machine.find_next_payer()) else { return Ok(None) };
        let project = project.name.clone();
        let principal = sender.principal_id();
        let day = i18n::format_day(clock::now());
        let agent = machine.state().agent.clone();
        let reporting = self.find_agent_kind(&agent).map(|kind| kind.capabilities.usage_reporting);
        let read = move |db: &_| {
            let (by_project, by_user) = usage::get_daily_cost(db, &day, &project, &principal)?;
            let is_metered = match reporting {
                Some(UsageReporting::Always | UsageReporting::NoModel) | None => true,
                Some(UsageReporting::Never) => false,
                Some(UsageReporting::Unknown) => !usage::has_unmetered_turn(db, &agent, &project, &day)?,
            };
            Ok(Some(DailySpend { by_project, by_user, is_metered }))
        };
        self.database().read(read).await
    }

    /// Reads the `.env` files of the conversation `id`, so that their current values are masked.
    pub async fn refresh_secrets(&self, id: &ConversationId) {
        if let Some(workspace) = self.get_workspace(id) {
            register_secrets(workspace.list_secret_directories()).await;
        }
    }

    async fn step_agent(&mut self, id: &ConversationId) -> anyhow::Result<()> {
        let commands = self
            .conversations
            .get(id)
            .map(|loaded| loaded.machine.get_ready_commands().to_vec())
            .unwrap_or_default();
        // The agent reads a mentioned file without a tool call.
        if commands
            .iter()
            .any(|command| matches!(command, AgentCommand::Prompt(prompt) if prompt.text.contains('@')))
        {
            self.refresh_secrets(id).await;
        }
        let Some(loaded) = self.conversations.get_mut(id) else { return Ok(()) };
        let Some(handle) = &mut loaded.process else { return Ok(()) };
        // A prompt must not run twice, even after a power cut.
        if commands.iter().any(|command| {
            matches!(command, AgentCommand::Prompt(_) | AgentCommand::Steer(_) | AgentCommand::Compact)
        }) {
            self.uncommitted.unit.require_sync();
        }
        handle.has_events.store(false, Ordering::Relaxed);
        let step = match handle.process.step(commands).await {
            Ok(step) => step,
            Err(lost) => {
                health::record_restart(&format!("agent {id}"), &lost.0);
                loaded.process = None;
                return self.apply(id, ProcessEvent::HandleLost).await;
            }
        };
        handle.needs_first_step = false;
        handle.is_commit_pending = true;
        let stepped = ProcessEvent::Stepped {
            has_events: !step.events.is_empty(),
            has_checkpoint: step.checkpoint.is_some(),
        };
        loaded.checkpoint = step.checkpoint;
        self.apply(id, stepped).await?;
        if step.events.iter().any(may_expose_files) {
            self.refresh_secrets(id).await;
        }
        for event in step.events {
            if let AgentEvent::Exited(failure) = &event {
                tracing::info!(session = %id, "the agent exited: {failure}");
            }
            self.apply(id, Event::Agent(event)).await?;
        }
        Ok(())
    }

    /// Tells the pool how the slot is used, which decides whose agent is evicted.
    fn update_slot(&mut self, id: &ConversationId) {
        let Some(loaded) = self.conversations.get_mut(id) else { return };
        let machine = &loaded.machine;
        loaded.permit.take_if(|_| !machine.needs_slot());
        if let Some(permit) = loaded.permit.as_ref().filter(|_| machine.is_live()) {
            permit.set_usage(match machine.get_status() {
                ConversationStatus::AwaitingInput => SlotUsage::AwaitingInput,
                _ if machine.is_idle() => SlotUsage::IdleSince(machine.state().updated_at),
                _ => SlotUsage::Busy,
            });
        }
    }

    pub(super) fn claim_slot(
        &mut self,
        id: &ConversationId,
        is_owner: bool,
        can_change_runner: bool,
    ) -> Option<ProcessEvent> {
        let config = self.config();
        let wake = self.build_slot_waker();
        let pool = &self.dependencies.agents;
        let loaded = self.conversations.get_mut(id)?;
        let state = loaded.machine.state();
        let project = config.find_project(&state.project)?;
        let chosen = (can_change_runner && loaded.permit.is_none())
            .then(|| pool.choose_runner(&config, project))
            .flatten();
        let runner = chosen.or_else(|| state.get_runner(project));
        let permit = loaded.permit.get_or_insert_with(|| pool.enqueue_for_slot(runner, is_owner, wake));
        let claim = permit.try_acquire(get_max_live(&config, runner));
        let runner = chosen.map(|runner| runner.name.clone()).or_else(|| state.runner.clone());
        Some(ProcessEvent::SlotClaimed { runner, claim })
    }

    pub(super) async fn attach_process(
        &mut self,
        id: &ConversationId,
        run: &RunId,
    ) -> Result<ProcessEvent, StoreError> {
        let conversation = id.clone();
        let checkpoint =
            self.database().read(move |db| conversations::get_checkpoint(db, &conversation)).await?;
        let (has_events, wake) = self.build_agent_waker();
        let attached = match checkpoint {
            Some(checkpoint) => self.dependencies.agents.attach(run, &checkpoint, wake).await,
            None => Err(Failure::Lost),
        };
        let process = match attached {
            Ok(process) => process,
            Err(failure) => return Ok(ProcessEvent::AttachFailed(failure)),
        };
        // The agent may have read these values under the previous daemon.
        self.refresh_secrets(id).await;
        let config = self.config();
        let wake = self.build_slot_waker();
        if let Some(loaded) = self.conversations.get_mut(id) {
            let state = loaded.machine.state();
            let runner = config.find_project(&state.project).and_then(|project| state.get_runner(project));
            // The process already runs, so it gets a slot whatever the limit.
            let permit = loaded
                .permit
                .get_or_insert_with(|| self.dependencies.agents.enqueue_for_slot(runner, false, wake));
            permit.try_acquire(usize::MAX);
            has_events.store(true, Ordering::Relaxed);
            loaded.process = Some(ProcessHandle::new(process, has_events));
        }
        Ok(ProcessEvent::Attached)
    }

    pub(super) fn start_launch(&mut self, id: &ConversationId, request: LaunchRequest) {
        let Some(loaded) = self.conversations.get(id) else { return };
        let target = LaunchTarget {
            config: self.config(),
            conversation: id.clone(),
            project: loaded.machine.state().project.clone(),
            chat_key: self.chat.row.key.to_string(),
            host_tools: self.dependencies.host_tools.list_tools(),
            secret_directories: self
                .get_workspace(id)
                .map(|workspace| workspace.list_secret_directories())
                .unwrap_or_default(),
        };
        let (has_events, wake) = self.build_agent_waker();
        let pool = self.dependencies.agents.clone();
        self.tasks.add(async move {
            let id = target.conversation.clone();
            let launched = Box::pin(pool.launch_process(target, request, wake)).await;
            Completion::Launch(
                id,
                launched.map(|(process, details)| (ProcessHandle::new(process, has_events), details)),
            )
        });
    }

    pub(super) async fn complete_launch(
        &mut self,
        id: &ConversationId,
        result: Result<(ProcessHandle, LaunchDetails), LaunchError>,
    ) -> anyhow::Result<()> {
        let config = self.config();
        let Some(loaded) = self.conversations.get_mut(id) else { return Ok(()) };
        let state = loaded.machine.state();
        let record_launch = |failure: Option<&Failure>| {
            let project = config.find_project(&state.project);
            project.is_some_and(|project| {
                self.dependencies.agents.record_launch(project, state.get_runner(project), failure)
            })
        };
        let event = match result {
            Ok((handle, LaunchDetails { token_digest, is_in_repository })) => {
                record_launch(None);
                // The first step follows the prompt that waits, so that both are stored in one commit.
                handle.has_events.store(false, Ordering::Relaxed);
                loaded.process = Some(handle);
                ProcessEvent::Launched { token_digest, is_in_repository }
            }
            Err(LaunchError::Failed(failure)) => {
                ProcessEvent::LaunchFailed { has_other_runner: record_launch(Some(&failure)), failure }
            }
            Err(LaunchError::Untrusted(settings)) => ProcessEvent::LaunchRefused(Box::new(settings)),
        };
        self.apply(id, event).await
    }

    pub(super) fn start_termination(&mut self, id: &ConversationId) {
        let handle = self.conversations.get_mut(id).and_then(|loaded| loaded.process.take());
        self.tasks.add_event(id, async move {
            if let Some(handle) = handle {
                handle.process.terminate().await;
            }
            ProcessEvent::Terminated
        });
    }

    fn build_slot_waker(&self) -> Rc<dyn Fn()> {
        let address = self.address.clone();
        Rc::new(move || address.wake())
    }

    /// Returns a flag that is set when the agent has events, and the callback that sets it.
    fn build_agent_waker(&self) -> (Arc<AtomicBool>, Wake) {
        let has_events = Arc::new(AtomicBool::new(false));
        let flag = has_events.clone();
        let mailbox = self.address.mailbox.clone();
        let wake = move || {
            if !flag.swap(true, Ordering::Relaxed) {
                mailbox.send_unbounded(SessionMessage::Wake);
            }
        };
        (has_events, Arc::new(wake))
    }
}
