//! Applies an edit to the queued prompt that came from the edited message.

use tetherline_protocol::chat::Message;

use super::{ChatSession, CommandResult, Reply, SessionError};
use crate::conversation::UserEvent;
use crate::i18n;
use crate::model::{Origin, input_parser};

impl ChatSession {
    /// An edit of a group message that is not addressed to the bot gets no reply unless it was queued.
    pub(super) async fn apply_edit(
        &mut self,
        origin: &Origin,
        edit: Message,
        is_addressed: bool,
    ) -> CommandResult {
        let mut queued = self.conversations.values().flat_map(|loaded| loaded.machine.get_queue());
        let Some(entry) = queued.find(|entry| origin.is_same_message(&entry.prompt.origin)).cloned() else {
            return Ok(if is_addressed {
                i18n::edit_not_applied(self.get_language()).into()
            } else {
                Reply::None
            });
        };
        drop(queued);
        let prompt = &entry.prompt;
        let project = self.authorize_conversation(&prompt.conversation, origin).await?;
        let language = self.get_conversation_language(&prompt.conversation);
        let limit_check = self.check_limits(origin, &project, &edit.text);
        // Edits can arrive out of order.
        if origin.timestamp.at < prompt.origin.timestamp.at {
            return Ok(Reply::None);
        }
        let text = input_parser::expand_alias(&project.config, edit.text);
        // An edit never runs a command.
        let is_command = !text.starts_with(['!', '！'])
            && input_parser::parse_command(&text)
                .is_some_and(|(name, _)| self.dependencies.commands.is_known(&project.config, &name));
        let is_empty = text.is_empty() && prompt.files.is_empty() && prompt.attachments.is_empty();
        // The sender has retracted the original text, so it must not run even if the edit is refused.
        let cancel = UserEvent::CancelPrompts(vec![entry.id]);
        let (event, notice) = match limit_check {
            Ok(()) if is_command || is_empty => (cancel, i18n::edit_cancelled_prompt(language)),
            Ok(()) => (
                UserEvent::EditPrompt { id: entry.id, text, timestamp: origin.timestamp },
                i18n::edit_applied(language),
            ),
            Err(SessionError::Rejected(reason)) => {
                (cancel, format!("{} {reason}", i18n::edit_rejected(language)))
            }
            Err(SessionError::Suppressed) => (cancel, i18n::edit_rejected(language)),
            Err(error @ SessionError::Internal(_)) => return Err(error),
        };
        self.apply(&prompt.conversation, event).await?;
        Ok(notice.into())
    }
}
