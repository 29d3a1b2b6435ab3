//! Chooses the conversation for the prompt of a job, a trigger or a relay.

use std::path::Path;

use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations;

use super::error::ignore_rejection;
use super::{ChatSession, CommandResult, Input, SessionError, SessionResult};
use crate::conversation::UserEvent;
use crate::model::{AutomatedPrompt, Origin, QueuedPrompt};
use crate::notification::Notification;

impl ChatSession {
    pub(super) async fn submit_automated_prompt(
        &mut self,
        input: &Input,
        task: AutomatedPrompt,
    ) -> CommandResult {
        match self.choose_conversation(&input.origin, &task).await {
            Ok(id) => {
                let prompt = QueuedPrompt::standalone(&input.origin, task.prompt.clone());
                self.submit_prompt(input, &id, QueuedPrompt { task: Some(task), ..prompt }).await
            }
            Err(error) => {
                if let SessionError::Rejected(reason) = &error {
                    self.uncommitted.unit.notify(Notification::TaskFinished {
                        source: task.source,
                        result: Err(reason.clone()),
                    });
                }
                Err(error)
            }
        }
    }

    /// Returns the current conversation if it suits `task`, or else the latest that does, or else a new one.
    async fn choose_conversation(
        &mut self,
        origin: &Origin,
        task: &AutomatedPrompt,
    ) -> SessionResult<ConversationId> {
        let project = self.authorize_project(&task.project, origin)?;
        let current = self.chat.row.current_conversation.clone();
        if task.fresh_session.is_none() {
            // Prose must not reach a shell that someone happens to have open.
            let kinds = self.dependencies.agents.kinds().iter();
            let agents: Vec<_> = kinds
                .filter(|kind| kind.capabilities.is_conversational || kind.name == project.program.kind)
                .map(|kind| kind.name)
                .collect();
            let project_name = project.name.clone();
            let is_in_directory = task.context.build_directory_filter(&project);
            let is_suitable = move |project: &str, agent: &str, work_dir: Option<&Path>| {
                project == project_name && agents.contains(&agent) && is_in_directory(work_dir)
            };
            if let Some(id) = &current
                && let Some(state) =
                    ignore_rejection(self.load(id).await)?.map(|conversation| conversation.state())
                && is_suitable(&state.project, &state.agent, state.work_dir.as_deref())
            {
                return Ok(id.clone());
            }
            let chat = self.chat.row.id;
            let find_latest = move |db: &_| {
                conversations::find_recent_in_chat(db, chat, |row| {
                    is_suitable(&row.project, &row.agent, row.work_dir.as_deref())
                })
            };
            if let Some(row) = self.database().read(find_latest).await? {
                return Ok(self.load(&row.id).await?.state().id.clone());
            }
        }
        let mut state = self.build_state(&project, &project.program.kind);
        state.name = task.fresh_session.clone();
        state.work_dir = task.context.work_dir.clone();
        let id = self.create_conversation(state);
        if task.fresh_session.is_some() {
            self.apply(&id, UserEvent::ReleaseProcess).await?;
        } else if current.is_none() {
            self.switch_to(&id).await?;
        }
        Ok(id)
    }
}
