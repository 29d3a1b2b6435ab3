//! Follows a session that is open in the agent's own terminal, and gives it back.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::agent::{AgentEvent, Notice};
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations;

use super::{ChatSession, ProcessRelease, SessionResult, TerminalAttachment};
use crate::conversation::{Event, Update, UserEvent};
use crate::i18n;
use crate::model::{ChatRef, is_built_in};

impl ChatSession {
    pub(super) async fn attach_terminal_session(&mut self, attachment: TerminalAttachment) -> SessionResult {
        let TerminalAttachment { terminal, project, conversation, recipient, answer } = attachment;
        let project = self.authorize_project(&project, &recipient)?;
        // Two calls in a row both find the store as it was before the first.
        let mut states = self.conversations.values().map(|loaded| loaded.machine.state());
        let loaded = states
            .find(|state| state.agent_session.as_ref() == Some(&terminal.id))
            .map(|state| state.id.clone());
        let id = conversation.or(loaded).unwrap_or_else(|| {
            let mut state = self.build_state(&project, &terminal.kind);
            state.agent_session = Some(terminal.id.clone());
            state.work_dir =
                Some(terminal.work_dir.clone()).filter(|directory| *directory != project.program.work_dir);
            state.last_prompt = terminal.work_dir.display().to_string();
            self.create_conversation(state)
        });
        if self.load(&id).await?.has_process() {
            return Ok(());
        }
        let was_current = self.is_current(&id);
        self.switch_to(&id).await?;
        let notice = (!was_current).then(|| {
            let agent =
                self.find_agent_kind(&terminal.kind).map_or(terminal.kind.as_str(), |kind| kind.title);
            let directory = format_inline_code(&terminal.work_dir.to_string_lossy());
            i18n::terminal_waits(self.get_conversation_language(&id), escape(agent), directory)
        });
        self.apply(&id, Update::Recipient { origin: Box::new(recipient), notice }).await?;
        self.apply(&id, UserEvent::WarmUp(Role::Owner)).await?;
        if let Some(answer) = answer.filter(|answer| !answer.is_empty()) {
            self.apply(&id, Event::Agent(AgentEvent::Notice(Notice::Message(answer)))).await?;
        }
        Ok(())
    }

    pub(super) async fn release_process(&mut self, id: &ConversationId) -> SessionResult<ProcessRelease> {
        self.load(id).await?;
        self.apply(id, UserEvent::ReleaseProcess).await?;
        let conversation = self.get(id)?;
        Ok(match (conversation.is_idle(), conversation.has_process()) {
            (false, _) => ProcessRelease::Busy,
            (true, true) => ProcessRelease::Terminating,
            (true, false) => ProcessRelease::Released,
        })
    }

    /// Moves an idle conversation of a built-in chat to where its owner will notice it. The web app
    /// still reaches it there.
    pub(super) async fn move_conversation(
        &mut self,
        id: &ConversationId,
        to: ChatRef,
    ) -> SessionResult<bool> {
        let is_movable = is_built_in(&self.chat.row.key.bot);
        let conversation = self.load(id).await?;
        if !is_movable || conversation.has_pending_work() {
            return Ok(false);
        }
        let recipient =
            conversation.get_recipient().filter(|origin| origin.target_conversation().is_none()).cloned();
        let was_current = self.chat.row.current_conversation.take_if(|current| current == id).is_some();
        if let Some(recipient) = recipient.filter(|_| was_current) {
            let notice =
                i18n::session_moved(self.get_conversation_language(id), format_inline_code(id.as_str()));
            self.send(&recipient, self.build_text(Purpose::Notice, notice));
        }
        self.conversations.remove(id);
        let id = id.clone();
        self.uncommitted.unit.write(move |db| conversations::move_to_chat(db, &id, to));
        Ok(true)
    }
}
