//! Follows a session that is open in the agent's own terminal, and gives it back.

use async_trait::async_trait;
use tetherline_config::{Project, find_project_for_directory};
use tetherline_protocol::handoff::{TerminalHandoff, TerminalSession};
use tetherline_protocol::hub::{HubError, HubResult, Role};
use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations::{self, Conversation};

use super::{HubApi, to_hub_error};
use crate::access::{accepts_notices, find_owner_chats};
use crate::model::{ChatRef, Origin};
use crate::persistence;
use crate::session::{ProcessRelease, SessionMessage, TerminalAttachment};

#[async_trait(?Send)]
impl TerminalHandoff for HubApi {
    async fn adopt_session(&self, terminal: &TerminalSession, answer: Option<String>) -> HubResult<()> {
        let config = self.daemon.config();
        let existing = self.find_conversations_of(terminal).await?;
        let project = self.find_local_project(terminal, &existing).await?;
        let mut owners =
            find_owner_chats(&self.database, &self.access, &[&project]).await.map_err(to_hub_error)?;
        owners.retain(|(chat, _)| accepts_notices(&config, &chat.key.bot));
        owners.sort_by_key(|(chat, _)| !existing.iter().any(|row| row.chat == chat.id));
        let owner = owners.into_iter().next().map(|(chat, origin)| (chat.id, origin));
        let existing =
            existing.into_iter().min_by_key(|row| Some(row.chat) != owner.as_ref().map(|(chat, _)| *chat));
        let (chat, recipient) = self.choose_recipient(existing.as_ref(), owner).await?;
        let attachment = Box::new(TerminalAttachment {
            terminal: terminal.clone(),
            project: project.name,
            conversation: existing.map(|row| row.id),
            recipient,
            answer,
        });
        self.call_session(chat, |reply| SessionMessage::AttachTerminalSession { attachment, reply }).await
    }

    async fn release_session(&self, terminal: &TerminalSession) -> HubResult<()> {
        for row in self.find_conversations_of(terminal).await?.into_iter().filter(|row| row.active) {
            let reason = match self
                .call_session(row.chat, |reply| SessionMessage::ReleaseProcess {
                    conversation: row.id,
                    reply,
                })
                .await?
            {
                ProcessRelease::Busy => "a turn is running in the chat; /stop there ends it",
                ProcessRelease::Terminating => "the chat's agent is closing",
                ProcessRelease::Released => continue,
            };
            return Err(HubError::Refused(reason.into()));
        }
        Ok(())
    }

    async fn find_latest_session(
        &self,
        project: &str,
        only: Option<ConversationId>,
    ) -> HubResult<TerminalSession> {
        let config = self.daemon.config();
        let project_name = project.to_owned();
        let is_candidate = move |row: &Conversation| {
            row.project == project_name
                && row.agent_session.is_some()
                && only.as_ref().map_or(row.is_owner_only, |id| row.id == *id)
        };
        let latest = self
            .read(move |db| conversations::find_recent(db, 1, is_candidate))
            .await?
            .pop()
            .and_then(|row| {
                let work_dir =
                    row.work_dir.or_else(|| Some(config.find_project(project)?.program.work_dir.clone()))?;
                Some(TerminalSession { kind: row.agent, id: row.agent_session?, work_dir })
            });
        latest
            .ok_or_else(|| HubError::NotFound(format!("project `{project}` has no such session to continue")))
    }
}

impl HubApi {
    async fn find_conversations_of(&self, terminal: &TerminalSession) -> HubResult<Vec<Conversation>> {
        let agent_session = Some(terminal.id.clone());
        self.read(move |db| {
            conversations::find_recent(db, usize::MAX, |row| row.agent_session == agent_session)
        })
        .await
    }

    /// Returns the project of one of the `existing` conversations, or else the one that contains the terminal's directory.
    async fn find_local_project(
        &self,
        terminal: &TerminalSession,
        existing: &[Conversation],
    ) -> HubResult<Project> {
        let local: Vec<_> = self
            .daemon
            .config()
            .projects
            .iter()
            .filter(|project| project.runners.is_empty())
            .cloned()
            .collect();
        if let Some(project) =
            local.iter().find(|project| existing.iter().any(|row| row.project == project.name))
        {
            return Ok(project.clone());
        }
        let directory = terminal.work_dir.clone();
        let project =
            tokio::task::spawn_blocking(move || find_project_for_directory(&local, &directory).cloned())
                .await;
        project
            .map_err(to_hub_error)?
            .ok_or_else(|| HubError::NotFound(format!("{} is in no project", terminal.work_dir.display())))
    }

    /// Returns the chat that follows a terminal, and whom it notifies. An agent session has only one
    /// conversation, since two agents must not write one transcript.
    async fn choose_recipient(
        &self,
        existing: Option<&Conversation>,
        owner: Option<(ChatRef, Origin)>,
    ) -> HubResult<(ChatRef, Origin)> {
        let owner_chat = owner.as_ref().map(|(chat, _)| *chat);
        let recipient = match existing.filter(|row| Some(row.chat) != owner_chat) {
            Some(row) if !self.try_move_conversation(row, owner_chat).await? => {
                let requester =
                    persistence::decode_conversation(row).ok().and_then(|stored| stored.state.last_requester);
                requester
                    .filter(|requester| requester.role == Role::Owner)
                    .map(|requester| (row.chat, requester.origin))
            }
            _ => owner,
        };
        recipient.ok_or_else(|| HubError::NotFound("no owner has written to a bot in private yet".into()))
    }

    async fn try_move_conversation(&self, row: &Conversation, to: Option<ChatRef>) -> HubResult<bool> {
        let Some(to) = to.filter(|_| row.is_owner_only) else { return Ok(false) };
        self.call_session(row.chat, |reply| SessionMessage::MoveConversation {
            conversation: row.id.clone(),
            to,
            reply,
        })
        .await
    }
}
