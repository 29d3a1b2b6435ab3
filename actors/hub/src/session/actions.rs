//! Carries out the effects that follow the commit: notifications, and the start of slow work.

use tetherline_protocol::ids::ConversationId;

use super::ChatSession;
use super::tasks::Completion;
use crate::conversation::{Action, TaskEvent};
use crate::model::{FileBatch, HostToolCall, StagedBatch};
use crate::notification::Notification;
use crate::workspace::{NewWorktree, StagingOptions, Workspace};

/// A chat with this many open interactions is offered no further file to approve.
const MAX_OPEN_INTERACTIONS: usize = 64;

impl ChatSession {
    /// Queues `action` for the next commit. If that fails, the action is dropped with the session's state.
    pub(super) fn defer_action(&mut self, id: &ConversationId, action: Action) {
        match action {
            Action::EmitHook { event, origin, content } => {
                self.emit_hook(event, &self.get_project_name(id), &origin, &content)
            }
            Action::ReportTaskResult { task, result } => {
                self.uncommitted.unit.notify(Notification::TaskFinished { source: task.source, result });
            }
            Action::ShowProgress(progress) => self.show_progress(id, progress),
            action => self.uncommitted.actions.push((id.clone(), action)),
        }
    }

    pub(super) fn start_action(&mut self, id: &ConversationId, action: Action) {
        let Some(workspace) = self.get_workspace(id) else { return };
        let language = self.get_conversation_language(id);
        match action {
            Action::LaunchProcess(request) => self.start_launch(id, *request),
            Action::TerminateProcess => self.start_termination(id),
            Action::CreateWorktree => {
                let first_entry =
                    self.conversations.get(id).and_then(|loaded| loaded.machine.get_queue().next());
                let origin = first_entry.map(|entry| Box::new(entry.prompt.origin.clone()));
                let id = id.clone();
                self.tasks.add(async move {
                    let mut setup_notice = None;
                    let result = match workspace.create_worktree(None).await {
                        Ok(NewWorktree { worktree, work_dir, setup_error }) => {
                            setup_notice = origin.zip(setup_error.map(|error| error.localize(language)));
                            Ok((worktree, work_dir))
                        }
                        Err(error) => Err(error.localize(language)),
                    };
                    Completion::Worktree {
                        id,
                        event: Box::new(TaskEvent::WorktreeCreated(result).into()),
                        setup_notice,
                    }
                });
            }
            Action::TakeSnapshot { turn_id } => {
                if workspace.request_turn_snapshot(turn_id) {
                    self.tasks.add_event(id, async move {
                        let (turn_id, has_succeeded) = workspace.take_turn_snapshot().await;
                        TaskEvent::SnapshotTaken { turn_id, has_succeeded }
                    });
                }
            }
            Action::ComputeChanges { turn_id } => self.tasks.add_event(id, async move {
                let changes = workspace.compute_turn_changes(&turn_id).await;
                TaskEvent::ChangesComputed { turn_id, changes }
            }),
            Action::DownloadAttachments { id: row, prompt } => {
                let agent = self
                    .conversations
                    .get(id)
                    .and_then(|loaded| self.find_agent_kind(&loaded.machine.state().agent));
                let image_limits = agent.and_then(|kind| kind.capabilities.images);
                let downloader = self.dependencies.downloader.clone();
                self.tasks.add_event(id, async move {
                    let result = downloader.download_attachments(&prompt, image_limits, language).await;
                    TaskEvent::AttachmentsDownloaded { id: row, result }
                });
            }
            Action::StageFiles(batch) => {
                let staging = self.stage_files(&workspace, *batch);
                self.tasks.add_event(id, async move { TaskEvent::FilesStaged(staging.await) });
            }
            Action::CallHostTool { run, call, tool, input } => {
                let host_call = HostToolCall {
                    conversation: id.clone(),
                    work_dir: workspace.work_dir().to_owned(),
                    is_remote: workspace.is_remote(),
                    tool,
                    input,
                };
                let result = self.dependencies.host_tools.call_tool(host_call);
                self.tasks.add_event(id, async move {
                    TaskEvent::HostToolReturned { run, call, result: result.await }
                });
            }
            Action::ReportRunnerFailure { runner, failure } => {
                self.dependencies.agents.record_runner_health(&runner, Some(&failure));
            }
            Action::EmitHook { .. } | Action::ReportTaskResult { .. } | Action::ShowProgress(_) => {}
        }
    }

    /// Returns the files and git of the loaded conversation `id`.
    pub fn get_workspace(&self, id: &ConversationId) -> Option<Workspace> {
        let loaded = self.conversations.get(id)?;
        Some(Workspace::new(self.config(), loaded.machine.state(), loaded.snapshots.clone()))
    }

    /// Returns the work of checking and copying the files of `batch`.
    pub fn stage_files(
        &self,
        workspace: &Workspace,
        batch: FileBatch,
    ) -> impl Future<Output = StagedBatch> + use<> {
        let platform = self.dependencies.bots.get(&batch.recipient.bot).platform();
        let options = StagingOptions {
            max_platform_bytes: platform.map(|platform| platform.capabilities().max_file_bytes),
            can_request_owner_approval: self.interactions.len() < MAX_OPEN_INTERACTIONS,
            language: self.get_conversation_language(workspace.conversation()),
        };
        let workspace = workspace.clone();
        async move { workspace.stage_files(batch, options).await }
    }
}
