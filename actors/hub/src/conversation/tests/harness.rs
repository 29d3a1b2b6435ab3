//! Drives a conversation as a session does, with no store, process or timer.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use tetherline_config::{Config, Project};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{
    AgentCapabilities, AgentCommand, AgentEvent, AgentKind, Choice, ChoiceKind, GrantScope, Outcome,
    Progress, Request, RequestDetail, RequestSubject, TurnEnd, Usage,
};
use tetherline_protocol::chat::{Address, ChatUser, Timestamp};
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;

use crate::approvals::{decide_response, is_granted};
use crate::conversation::phase::{Preparation, TurnPhase};
use crate::conversation::process::ProcessState;
use crate::conversation::{
    Action, Context, Conversation, Effect, Event, IdleReply, ProcessEvent, Query, TaskEvent, UserEvent, Write,
};
use crate::model::{
    ConversationState, DailySpend, InboxId, Interaction, Origin, OutboundContent, ProjectContext,
    QueuedPrompt, RoleSource, SlotClaim, StopReason, TurnChanges, UserResponse,
};

const START_TIME: Millis = 1_800_000_000_000;
const PROJECT: &str = "project";

struct OwnersOnly;

impl RoleSource for OwnersOnly {
    fn get_role(&self, _: &Project, _: &Origin) -> Option<Role> {
        Some(Role::Owner)
    }
}

pub struct Harness {
    pub conversation: Conversation,
    pub config: Rc<Config>,
    pub now: Millis,
    pub slot: SlotClaim,
    pub spend: Option<DailySpend>,
    pub is_in_repository: bool,
    pub is_eviction_requested: bool,
    /// Every command that the agent has received.
    pub received_commands: Vec<AgentCommand>,
    /// The text of every message and card that the chat has received.
    pub chat: Vec<String>,
    pub interactions: Vec<Interaction>,
    pub inbox: BTreeMap<InboxId, QueuedPrompt>,
    /// The slow actions that have started and not completed.
    pub pending_actions: VecDeque<Action>,
    pub started_turn_count: usize,
    pub ended_turn_count: usize,
    kind: AgentKind,
    last_inbox_id: InboxId,
}

impl Harness {
    pub fn new() -> Self {
        Self::with_config(|_| {})
    }

    pub fn with_config(configure: impl FnOnce(&mut Config)) -> Self {
        let kind = AgentKind {
            name: "agent",
            aliases: &[],
            title: "Agent",
            program: "agent",
            fallback_paths: &[],
            install: "",
            modes: &[],
            efforts: &[],
            sandboxes: &[],
            option_specs: &[],
            capabilities: AgentCapabilities {
                approvals: true,
                steer: true,
                is_conversational: true,
                ..AgentCapabilities::default()
            },
        };
        let mut project = Project { name: PROJECT.into(), ..Project::default() };
        project.program.kind = kind.name.into();
        let mut config = Config::default();
        config.path = Some("config.toml".into());
        config.projects.push(project);
        configure(&mut config);
        let config = Rc::new(config);
        let project = ProjectContext::with_checked_role(&config, PROJECT, Role::Owner).unwrap();
        let state = ConversationState::new("conversation".into(), 1, &project, kind.name, START_TIME);
        Self {
            conversation: Conversation::new(state, START_TIME),
            config,
            now: START_TIME,
            slot: SlotClaim::Acquired,
            spend: None,
            is_in_repository: false,
            is_eviction_requested: false,
            received_commands: Vec::new(),
            chat: Vec::new(),
            interactions: Vec::new(),
            inbox: BTreeMap::new(),
            pending_actions: VecDeque::new(),
            started_turn_count: 0,
            ended_turn_count: 0,
            kind,
            last_inbox_id: 0,
        }
    }

    pub fn build_origin(&self) -> Origin {
        Origin {
            bot: "telegram:1".into(),
            address: Address::private("chat".into()),
            user: ChatUser { id: "user".into(), name: "User".into() },
            message: None,
            timestamp: Timestamp { at: self.now, sequence: None },
            received: self.now,
            target: None,
            event: None,
        }
    }

    /// Returns the names of the turn's phase and of the process's state.
    pub fn describe_state(&self) -> (&'static str, &'static str) {
        let phase = match self.conversation.phase {
            TurnPhase::Idle => "Idle",
            TurnPhase::Preparing(Preparation::Worktree) => "PreparingWorktree",
            TurnPhase::Preparing(Preparation::Process) => "Preparing",
            TurnPhase::Running(_) => "Running",
            TurnPhase::AwaitingInput { .. } => "AwaitingInput",
            TurnPhase::Finishing { .. } => "Finishing",
            TurnPhase::Stopping { .. } => "Stopping",
        };
        let process = match self.conversation.process {
            ProcessState::NotRunning => "NotRunning",
            ProcessState::WaitingForSlot { .. } => "WaitingForSlot",
            ProcessState::Launching { .. } => "Launching",
            ProcessState::Detached { .. } => "Detached",
            ProcessState::Live { .. } => "Live",
            ProcessState::Terminating(_) => "Terminating",
        };
        (phase, process)
    }

    /// Handles `event`, then advances and steps until nothing changes.
    pub fn apply(&mut self, event: impl Into<Event>) {
        self.handle(event.into());
        loop {
            let before = (self.describe_state(), self.inbox.len(), self.chat.len());
            self.handle(Event::Advance { spend: self.spend });
            if self.conversation.is_live() && !self.conversation.get_ready_commands().is_empty() {
                self.received_commands.extend_from_slice(self.conversation.get_ready_commands());
                self.handle(ProcessEvent::Stepped { has_events: false, has_checkpoint: true }.into());
            } else if before == (self.describe_state(), self.inbox.len(), self.chat.len()) {
                return;
            }
        }
    }

    fn handle(&mut self, event: Event) {
        let context = Context {
            now: self.now,
            config: &self.config,
            roles: &OwnersOnly,
            agent_kind: Some(&self.kind),
            language: Lang::En,
            is_current: true,
            shows_footer: None,
            is_draining: false,
            is_stop_pending: false,
            is_eviction_requested: self.is_eviction_requested,
        };
        for effect in self.conversation.handle(event, &context) {
            match effect {
                Effect::Write(write) => self.execute_write(write),
                Effect::Query(Query::ClaimSlot { .. }) => {
                    self.handle(ProcessEvent::SlotClaimed { runner: None, claim: self.slot }.into())
                }
                Effect::Query(Query::AttachProcess(_)) => self.handle(ProcessEvent::Attached.into()),
                Effect::Query(Query::EvaluateGrant(query)) => {
                    self.handle(
                        TaskEvent::GrantEvaluated { is_granted: is_granted(&query), request: query.request }
                            .into(),
                    );
                }
                Effect::Query(Query::ReleaseSlot) | Effect::AfterCommit(Action::ShowProgress(_)) => {}
                Effect::AfterCommit(action) => self.pending_actions.push_back(action),
            }
        }
    }

    fn execute_write(&mut self, write: Write) {
        match write {
            Write::Send { content, .. } => {
                if let OutboundContent::Text(text) = *content {
                    self.chat.push(text.markdown);
                }
            }
            Write::Reply { markdown, .. } => self.chat.push(markdown),
            Write::SavePrompt { id, prompt } => drop(self.inbox.insert(id, *prompt)),
            Write::RemoveInboxItem(id) => drop(self.inbox.remove(&id)),
            Write::OpenInteraction { interaction, .. } => {
                self.chat.push(interaction.text.clone());
                self.interactions.push(*interaction);
            }
            Write::WithdrawInteraction(id) => self.interactions.retain(|open| open.id != id),
            Write::TurnStarted { .. } => self.started_turn_count += 1,
            Write::TurnEnded { .. } => self.ended_turn_count += 1,
            _ => {}
        }
    }

    /// Completes the oldest slow action successfully. Returns `false` if there was none.
    pub fn complete_action(&mut self) -> bool {
        let Some(action) = self.pending_actions.pop_front() else { return false };
        match action {
            Action::LaunchProcess(_) => self.apply(ProcessEvent::Launched {
                token_digest: String::new(),
                is_in_repository: self.is_in_repository,
            }),
            Action::TerminateProcess => self.apply(ProcessEvent::Terminated),
            Action::TakeSnapshot { turn_id } => {
                self.apply(TaskEvent::SnapshotTaken { turn_id, has_succeeded: true })
            }
            Action::ComputeChanges { turn_id } => {
                self.apply(TaskEvent::ChangesComputed { turn_id, changes: TurnChanges::Unchanged })
            }
            _ => {}
        }
        true
    }

    pub fn complete_all_actions(&mut self) {
        while self.complete_action() {}
    }

    pub fn submit_prompt(&mut self, text: &str) {
        self.now += 1;
        self.last_inbox_id += 1;
        let prompt =
            Box::new(QueuedPrompt::from_message(&self.build_origin(), text.into(), Vec::new(), None));
        self.apply(UserEvent::SubmitPrompt { id: self.last_inbox_id, prompt, queued_notice: None });
    }

    pub fn request_stop(&mut self, reason: StopReason) {
        self.apply(UserEvent::Stop {
            by: Box::new(self.build_origin()),
            reason,
            idle_reply: IdleReply::Default,
        });
    }

    pub fn advance_time(&mut self, duration: Millis) {
        self.now += duration;
        self.apply(Event::Advance { spend: self.spend });
    }

    /// Answers the open request at `index`, and returns it.
    pub fn respond(&mut self, index: usize, response: UserResponse) -> Interaction {
        let request = self.interactions.remove(index);
        let decision =
            decide_response(&self.config, &OwnersOnly, &request, self.build_origin(), response).unwrap();
        self.apply(UserEvent::Respond { request: Box::new(request.clone()), decision: Box::new(decision) });
        request
    }

    /// Rebuilds the conversation from what is stored, as after a crash. Running actions are lost.
    pub fn restart(&mut self) {
        let prompts = self.inbox.clone().into_iter().collect();
        self.conversation =
            Conversation::restore(self.conversation.to_stored(), prompts, &self.interactions, self.now);
        self.pending_actions.clear();
        self.apply(Event::Restored);
    }

    pub fn report_agent_event(&mut self, event: AgentEvent) {
        self.handle(ProcessEvent::Stepped { has_events: true, has_checkpoint: true }.into());
        self.apply(Event::Agent(event));
    }

    pub fn report_tool_start(&mut self) {
        let progress = Progress::Tool {
            call_id: "call".into(),
            parent_call_id: None,
            name: "Bash".into(),
            summary: "ls".into(),
        };
        self.report_agent_event(AgentEvent::Progress(progress));
    }

    pub fn report_permission_request(&mut self, id: &str) {
        let build_choice = |id: &str, kind| Choice { id: id.into(), label: None, kind };
        let subject = RequestSubject::Permission {
            tool: "Bash".into(),
            details: vec![RequestDetail::Command(format!("echo {id}"))],
            choices: vec![
                build_choice("allow", ChoiceKind::AllowOnce),
                build_choice("deny", ChoiceKind::Deny),
            ],
            scope: GrantScope::Unspecified,
        };
        self.report_agent_event(AgentEvent::InputRequested(Request { id: id.into(), subject }));
    }

    pub fn report_turn_end(&mut self, outcome: Outcome) {
        let text = if outcome == Outcome::Completed { "the answer" } else { "" };
        self.report_agent_event(AgentEvent::TurnEnded(TurnEnd {
            outcome,
            text: text.into(),
            usage: Usage::default(),
        }));
    }
}
