//! Finds, loads and creates the conversation that a message is for.

use std::collections::BTreeMap;

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::Target;
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::clock;
use tetherline_store::conversations;

use super::error::ignore_rejection;
use super::loaded::LoadedConversation;
use super::{ChatSession, SessionResult};
use crate::access::get_last_sender;
use crate::conversation::{Conversation, Event, UserEvent};
use crate::i18n;
use crate::model::{
    ConversationState, InboxId, Origin, ProjectContext, QueuedPrompt, StoredConversation, ids,
};
use crate::persistence;

impl ChatSession {
    /// Rebuilds `stored` with their queues and open requests. A prompt whose conversation is gone is removed.
    pub(super) fn restore_conversations(
        &mut self,
        stored: Vec<StoredConversation>,
        prompts: Vec<(InboxId, QueuedPrompt)>,
    ) {
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for (id, prompt) in prompts {
            queues.entry(prompt.conversation.clone()).or_default().push((id, prompt));
        }
        for conversation in stored {
            let queue = queues.remove(&conversation.state.id).unwrap_or_default();
            self.insert_stored(conversation, queue);
        }
        for (id, _) in queues.into_values().flatten() {
            self.remove_inbox_item(id);
        }
    }

    fn insert_stored(&mut self, stored: StoredConversation, queue: Vec<(InboxId, QueuedPrompt)>) {
        let id = stored.state.id.clone();
        let machine = Conversation::restore(stored.clone(), queue, &self.interactions, clock::now());
        self.conversations.insert(id, LoadedConversation::new(machine, Some(stored)));
    }

    /// Returns the conversation `id` of this chat, reading it from the store if it is not loaded.
    pub async fn load(&mut self, id: &ConversationId) -> SessionResult<&Conversation> {
        if !self.conversations.contains_key(id) {
            let requested = id.clone();
            let stored =
                self.database().read(move |db| persistence::load_conversation(db, &requested)).await?;
            if let Some(stored) = stored.filter(|stored| stored.state.chat == self.chat.row.id) {
                self.insert_stored(stored, Vec::new());
                self.apply(id, Event::Restored).await?;
            }
        }
        self.get(id)
    }

    /// Returns the conversation `id` if it is loaded and not deleted.
    pub fn get(&self, id: &ConversationId) -> SessionResult<&Conversation> {
        let conversation = self.conversations.get(id).map(|loaded| &loaded.machine);
        conversation
            .filter(|conversation| !conversation.state().is_deleted)
            .ok_or_else(|| i18n::no_such_session(self.get_language(), format_inline_code(id.as_str())).into())
    }

    /// Returns the conversations that have a turn, a prompt or a request in progress.
    pub fn list_busy(&self) -> impl Iterator<Item = &ConversationId> {
        self.conversations.iter().filter(|(_, loaded)| loaded.machine.is_busy()).map(|(id, _)| id)
    }

    /// Returns the projects in which `origin`'s user has a role.
    pub fn list_projects(&self, origin: &Origin) -> Vec<ProjectContext> {
        ProjectContext::list_authorized(&self.config(), &*self.dependencies.access, origin)
    }

    pub fn authorize_project(&self, project: &str, origin: &Origin) -> SessionResult<ProjectContext> {
        ProjectContext::authorize(&self.config(), &*self.dependencies.access, project, origin)
            .ok_or_else(|| i18n::no_such_project(self.get_language(), format_inline_code(project)).into())
    }

    /// Loads the conversation `id`, and returns its project with `origin`'s role in it.
    pub async fn authorize_conversation(
        &mut self,
        id: &ConversationId,
        origin: &Origin,
    ) -> SessionResult<ProjectContext> {
        let project = self.load(id).await?.state().project.clone();
        self.authorize_project(&project, origin)
    }

    /// Returns the conversation that `origin` targets or `replied_to`, or else the current one, which is
    /// created if there is none.
    pub(super) async fn resolve_conversation(
        &mut self,
        origin: &Origin,
        replied_to: Option<ConversationId>,
    ) -> SessionResult<(ConversationId, ProjectContext)> {
        let target_project = match &origin.target {
            Some(Target::Conversation(id)) => {
                return Ok((id.clone(), self.authorize_conversation(id, origin).await?));
            }
            Some(Target::Project(name)) => Some(self.authorize_project(name, origin)?),
            None => None,
        };
        let mut unavailable_project = None;
        for id in replied_to.into_iter().chain(self.chat.row.current_conversation.clone()) {
            match ignore_rejection(self.authorize_conversation(&id, origin).await)? {
                Some(project) if target_project.as_ref().is_none_or(|target| target.name == project.name) => {
                    return Ok((id, project));
                }
                Some(_) => {}
                None => {
                    unavailable_project =
                        self.conversations.get(&id).map(|loaded| loaded.machine.state().project.clone())
                }
            }
        }
        if let Some(project) = target_project {
            return Ok((self.enter_project(&project).await?, project));
        }
        let language = self.get_language();
        let project =
            self.list_projects(origin).into_iter().next().ok_or_else(|| i18n::not_authorized(language))?;
        if let Some(unavailable) = unavailable_project {
            // One user's lack of access must not move a conversation that others share.
            if self.is_shared() && project.config.find_project(&unavailable).is_some() {
                return Err(i18n::no_such_project(language, format_inline_code(&unavailable)).into());
            }
            self.reply(
                origin,
                i18n::project_unavailable(language, escape(&unavailable), escape(&project.name)),
            );
        }
        let id = self.create_conversation(self.build_state(&project, &project.program.kind));
        self.switch_to(&id).await?;
        Ok((id, project))
    }

    /// Returns where output that follows no message goes: to the recipient of `conversation`'s agent, or
    /// else to the user who last wrote here, in the current conversation.
    pub(super) async fn resolve_recipient(
        &mut self,
        conversation: Option<ConversationId>,
    ) -> SessionResult<(ConversationId, Origin)> {
        let last_sender =
            get_last_sender(&self.chat.row).ok_or_else(|| i18n::not_authorized(self.get_language()));
        match conversation {
            Some(id) => {
                let recipient = self.load(&id).await?.get_recipient().map(Origin::without_message);
                Ok((id, recipient.map_or(last_sender, Ok)?))
            }
            None => {
                let origin = last_sender?;
                Ok((self.resolve_conversation(&origin, None).await?.0, origin))
            }
        }
    }

    /// Switches to the chat's latest conversation in `project`, or to a new one.
    pub async fn enter_project(&mut self, project: &ProjectContext) -> SessionResult<ConversationId> {
        let chat = self.chat.row.id;
        let name = project.name.clone();
        let find_latest =
            move |db: &_| conversations::find_recent_in_chat(db, chat, |row| row.project == name);
        let id = match self.database().read(find_latest).await? {
            Some(row) => self.load(&row.id).await?.state().id.clone(),
            None => self.create_conversation(self.build_state(project, &project.program.kind)),
        };
        self.switch_to(&id).await?;
        Ok(id)
    }

    /// Returns the initial state of a new conversation, for the caller to adjust before it is created.
    pub fn build_state(&self, project: &ProjectContext, agent: &str) -> ConversationState {
        ConversationState::new(
            ids::generate_conversation_id(),
            self.chat.row.id,
            project,
            agent,
            clock::now(),
        )
    }

    pub fn create_conversation(&mut self, state: ConversationState) -> ConversationId {
        let id = state.id.clone();
        self.conversations
            .insert(id.clone(), LoadedConversation::new(Conversation::new(state, clock::now()), None));
        id
    }

    /// Makes `id` current. A turn of the previous conversation goes on, and its agent ends once it is idle.
    pub async fn switch_to(&mut self, id: &ConversationId) -> anyhow::Result<()> {
        if let Some(previous) =
            self.chat.row.current_conversation.replace(id.clone()).filter(|previous| previous != id)
        {
            self.apply(&previous, UserEvent::ReleaseProcess).await?;
        }
        self.relabel_progress();
        Ok(())
    }

    /// Deletes the loaded conversation `id`, with its shell commands.
    pub async fn delete_conversation(&mut self, id: &ConversationId) -> anyhow::Result<()> {
        self.chat.row.current_conversation.take_if(|current| current == id);
        self.shells.retain(|shell| shell.conversation != *id);
        self.apply(id, UserEvent::Delete).await
    }
}
