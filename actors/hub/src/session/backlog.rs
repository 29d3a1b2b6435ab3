//! Stale messages, which run only once their sender confirms them.

use tetherline_protocol::chat::Message;
use tetherline_runtime::clock;

use super::{ChatSession, CommandResult, Input, Reply};
use crate::i18n;
use crate::model::{
    CloseReason, InboxItem, InboxPayload, Interaction, InteractionKind, InteractionOption, OptionAction,
    Origin,
};

const MAX_LISTED_MESSAGES: usize = 10;
const EXCERPT_CHARS: usize = 80;

impl ChatSession {
    /// Holds `message`, and the stale messages that follow it, until their sender decides.
    pub(super) async fn request_backlog_confirmation(
        &mut self,
        input: &Input,
        message: Message,
    ) -> CommandResult {
        let origin = &input.origin;
        let (conversation, project) = self.resolve_conversation(origin, None).await?;
        let language = self.get_conversation_language(&conversation);
        let mut items = self.take_held_items(origin);
        items.push(InboxItem::new(origin.clone(), InboxPayload::Confirmed(message)));
        let is_backlog = |next: &InboxItem| {
            matches!(next.payload, InboxPayload::Stale(_))
                && next.secret.is_none()
                && next.origin.is_same_user(origin)
        };
        while let Some((id, InboxItem { origin, payload: InboxPayload::Stale(message), .. })) =
            self.inbox.pop_front_if(is_backlog)
        {
            self.remove_inbox_item(id);
            items.push(InboxItem::new(origin, InboxPayload::Confirmed(message)));
        }
        let max_count = project.config.queue_depth;
        if items.len() > max_count {
            let refused_count = items.split_off(max_count).len();
            self.reply(origin, i18n::backlog_refused(language, refused_count, max_count));
        }
        let format_line = |item: &InboxItem| match &item.payload {
            InboxPayload::Confirmed(message) => {
                let time = i18n::format_time(item.origin.timestamp.at);
                Some(format!("- {time}: {}", i18n::format_excerpt(&message.text, EXCERPT_CHARS)))
            }
            _ => None,
        };
        let lines: Vec<_> = items.iter().filter_map(format_line).take(MAX_LISTED_MESSAGES).collect();
        let text = format!("{}\n{}", i18n::confirm_backlog(language, items.len()), lines.join("\n"));
        let options = [
            InteractionOption::new(i18n::run_label(language), OptionAction::Run(items)),
            InteractionOption::new(i18n::discard(language), OptionAction::Cancel),
        ];
        let interaction = Interaction::new(
            conversation,
            &project.name,
            origin,
            InteractionKind::Confirmation,
            text,
            clock::now(),
        );
        self.open_interaction(interaction.with_options(options), "").await?;
        Ok(Reply::None)
    }

    /// Withdraws the earlier backlog confirmation of `origin`'s user, and returns the messages that it held.
    fn take_held_items(&mut self, origin: &Origin) -> Vec<InboxItem> {
        let held =
            self.interactions.iter().filter(|open| open.requester.is_same_user(origin)).find_map(|open| {
                open.options.iter().find_map(|option| match &option.action {
                    OptionAction::Run(items) => Some((open.id.clone(), items.clone())),
                    _ => None,
                })
            });
        let Some((id, items)) = held else { return Vec::new() };
        self.close_interaction(
            &id,
            CloseReason::Withdrawn,
            &i18n::replaced(self.get_language()),
            Some(origin),
        );
        items
    }
}
