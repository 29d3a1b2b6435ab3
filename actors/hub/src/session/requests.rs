//! Handles the messages that other actors and the API send to a session.

use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::{Author, Role, SendRequest};
use tetherline_protocol::ids::ConversationId;

use super::error::ignore_rejection;
use super::message::ReplySender;
use super::tasks::Completion;
use super::{ChatSession, NewConversation, SessionError, SessionMessage, SessionResult};
use crate::access::get_last_sender;
use crate::conversation::{TaskEvent, UserEvent};
use crate::i18n;
use crate::model::{
    ActingContext, FileBatch, FileSource, JobContext, OutboundText, ProjectContext, StagedBatch,
    StagingResult,
};

impl ChatSession {
    pub(super) async fn handle_request(&mut self, message: SessionMessage) -> anyhow::Result<()> {
        match message {
            SessionMessage::Wake => Ok(()),
            SessionMessage::CreateConversation { request, reply } => {
                let result = self.create_for_owner(request).await;
                self.reply_after_commit(reply, result)
            }
            SessionMessage::Send { request, caller, reply } => match self.send_text(*request, caller).await {
                Ok((id, batch)) => {
                    if let Some(workspace) = self.get_workspace(&id) {
                        let staging = self.stage_files(&workspace, batch);
                        self.tasks
                            .add(async move { Completion::SendFiles(id, Box::new(staging.await), reply) });
                    }
                    Ok(())
                }
                Err(error) => self.reply_after_commit(reply, Err(error)),
            },
            SessionMessage::ResolveActingContext { caller, project, reply } => {
                let result = self.resolve_acting_context(caller, project).await;
                self.reply_after_commit(reply, result)
            }
            SessionMessage::ExpireInteraction(id) => self.expire_interaction(&id).await,
            SessionMessage::AdoptJobProcesses(processes) => {
                ignore_rejection(self.adopt_job_processes(*processes).await).map(drop)
            }
            SessionMessage::MigrateChatId(chat) => {
                self.chat.row.key.chat = chat.clone();
                self.chat.row.address.chat = chat;
                Ok(())
            }
            SessionMessage::AttachTerminalSession { attachment, reply } => {
                let result = self.attach_terminal_session(*attachment).await;
                self.reply_after_commit(reply, result)
            }
            SessionMessage::ReleaseProcess { conversation, reply } => {
                let result = self.release_process(&conversation).await;
                self.reply_after_commit(reply, result)
            }
            SessionMessage::MoveConversation { conversation, to, reply } => {
                let result = self.move_conversation(&conversation, to).await;
                self.reply_after_commit(reply, result)
            }
            SessionMessage::ShutDown { reply } => {
                for id in self.list_loaded_ids() {
                    self.apply(&id, UserEvent::ShutDown).await?;
                }
                let has_process = self.conversations.values().any(|loaded| loaded.machine.has_process());
                self.reply_after_commit(reply, Ok(has_process))
            }
        }
    }

    /// An internal error restarts the session, and its caller sees the reply channel close.
    pub(super) fn reply_after_commit<T: 'static>(
        &mut self,
        reply: ReplySender<T>,
        result: SessionResult<T>,
    ) -> anyhow::Result<()> {
        if let Err(SessionError::Internal(error)) = result {
            return Err(error);
        }
        self.uncommitted.callbacks.push(Box::new(move || drop(reply.send(result))));
        Ok(())
    }

    async fn create_for_owner(&mut self, request: NewConversation) -> SessionResult<ConversationId> {
        let project = ProjectContext::with_checked_role(&self.config(), &request.project, Role::Owner);
        let project = project.ok_or_else(|| i18n::no_such_project(self.get_language(), &request.project))?;
        if let Some(mode) = &request.mode {
            self.uncommitted.unit.record_audit(Some(&project.name), request.actor, "mode", mode);
        }
        let mut state = self.build_state(&project, &request.agent);
        state.settings.mode = request.mode;
        let id = self.create_conversation(state);
        self.apply(&id, UserEvent::WarmUp(Role::Owner)).await?;
        Ok(id)
    }

    /// Sends the text of `request`, and returns its files for staging.
    async fn send_text(
        &mut self,
        request: SendRequest,
        caller: Option<ConversationId>,
    ) -> SessionResult<(ConversationId, FileBatch)> {
        // `session` may name a chat instead of a conversation.
        let named = match (&caller, request.to.session.map(ConversationId::from)) {
            (None, Some(id)) => ignore_rejection(self.load(&id).await.map(drop))?.map(|()| id),
            _ => caller.clone(),
        };
        let (id, recipient) = self.resolve_recipient(named).await?;
        if !request.text.trim().is_empty() {
            let (author, label) = match caller {
                Some(_) => (Author::Agent, self.get(&id)?.format_label(self.is_current(&id), &recipient)),
                None => (Author::Bridge, String::new()),
            };
            self.append_history(&id, author, &request.text);
            let text = self.build_text(Purpose::Notice, label + &request.text);
            self.send(&recipient, OutboundText { conversation: Some(id.clone()), ..text });
        }
        let source = match caller {
            None => FileSource::Owner,
            Some(_) if self.get_workspace(&id).is_some_and(|workspace| workspace.is_remote()) => {
                FileSource::FetchedFromRunner
            }
            Some(_) => FileSource::Agent,
        };
        Ok((id, FileBatch::new(recipient, request.files, source)))
    }

    /// Delivers the staged files of a `Send`, and returns the reply to its caller.
    pub(super) async fn complete_send(
        &mut self,
        id: &ConversationId,
        batch: StagedBatch,
    ) -> SessionResult<String> {
        self.load(id).await?;
        let language = self.get_conversation_language(id);
        let refusals = i18n::format_refused_files(language, &batch);
        let awaiting_count =
            batch.results.iter().filter(|result| matches!(result, StagingResult::NeedsOwner(..))).count();
        self.apply(id, TaskEvent::FilesStaged(batch)).await?;
        match (refusals, awaiting_count) {
            (Some(refusals), _) => Err(refusals.into()),
            (None, 0) => Ok(i18n::send_queued(language, &self.chat.row.key)),
            (None, count) => Ok(i18n::send_awaits_owner(language, count)),
        }
    }

    async fn resolve_acting_context(
        &mut self,
        caller: Option<ConversationId>,
        project: Option<String>,
    ) -> SessionResult<ActingContext> {
        let chat = self.chat.row.id;
        if let (None, Some(project)) = (&caller, project) {
            let lang = self.get_language();
            let origin = get_last_sender(&self.chat.row).ok_or_else(|| i18n::not_authorized(lang))?;
            let project = self.authorize_project(&project, &origin)?.name.clone();
            return Ok(ActingContext {
                chat,
                origin,
                project,
                job_context: JobContext::default(),
                lang,
                task: None,
            });
        }
        let is_agent = caller.is_some();
        let (id, origin) = self.resolve_recipient(caller).await?;
        let conversation = self.get(&id)?;
        let job_context = JobContext {
            work_dir: conversation.state().work_dir.clone().filter(|_| is_agent),
            is_external: is_agent && conversation.get_run().is_some_and(|run| run.settings.is_external),
        };
        Ok(ActingContext {
            chat,
            origin,
            job_context,
            project: conversation.state().project.clone(),
            lang: self.get_conversation_language(&id),
            task: conversation.get_turn().and_then(|turn| turn.task.clone()),
        })
    }
}
