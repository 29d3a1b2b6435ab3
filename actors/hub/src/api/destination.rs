//! Finds the chat that a caller names, and checks that the caller may reach it.

use tetherline_protocol::hub::{Caller, Destination, HubError, HubResult};
use tetherline_protocol::ids::{BotId, ChatKey, ConversationId, UserId};
use tetherline_store::chats::{self, Chat};
use tetherline_store::{Connection, conversations};

use super::{HubApi, build_project_not_found, build_session_not_found};
use crate::model::{ActingContext, ChatRef, is_built_in};
use crate::session::SessionMessage;

const MAX_MATCHED_CHATS: usize = 1000;
const MAX_NAMED_CHOICES: usize = 8;

impl HubApi {
    /// Returns the chat that `caller` may write to and, for an agent, its own conversation.
    pub(super) async fn authorize_destination(
        &self,
        caller: &Caller,
        to: &Destination,
    ) -> HubResult<(ChatRef, Option<ConversationId>)> {
        let Caller::Agent(id) = caller else { return Ok((self.resolve_destination(to).await?.id, None)) };
        let requested = id.clone();
        let chat = self
            .read(move |db| find_chat_of_conversation(db, &requested))
            .await?
            .ok_or_else(|| build_session_not_found(id))?;
        if to.session.as_deref() != Some(id.as_str()) && !matches_destination(&chat, to) {
            return Err(HubError::Refused("an agent reaches only its own chat".into()));
        }
        Ok((chat.id, Some(id.clone())))
    }

    /// For an agent, returns the user whose turn it runs. For the owner, returns the last sender in the
    /// chat that `to` names.
    pub(super) async fn resolve_acting_context(
        &self,
        caller: &Caller,
        to: &Destination,
    ) -> HubResult<ActingContext> {
        let (chat, caller) = self.authorize_destination(caller, to).await?;
        self.call_session(chat, |reply| SessionMessage::ResolveActingContext {
            caller,
            project: to.project.clone(),
            reply,
        })
        .await
    }

    /// Returns the one chat that `to` names.
    async fn resolve_destination(&self, to: &Destination) -> HubResult<Chat> {
        let config = self.daemon.config();
        let project = to
            .project
            .as_ref()
            .map(|name| config.find_project(name).ok_or_else(|| build_project_not_found(name)))
            .transpose()?;
        let project_bots =
            project.map(|project| project.platforms.iter().map(|entry| entry.bot.clone()).collect());
        let destination = to.clone();
        let mut matches = self.read(move |db| find_matching_chats(db, &destination, project_bots)).await?;
        if matches.iter().any(|chat| !is_built_in(&chat.key.bot)) {
            matches.retain(|chat| !is_built_in(&chat.key.bot));
        }
        if to.session.is_none() && (to.chat.is_some() || to.user.is_some()) {
            // The sessions of one group, or the threads of one chat, are one destination.
            matches.sort_by_key(|chat| (chat.key.bot.clone(), chat.key.thread.is_some()));
            matches.dedup_by_key(|chat| chat.key.bot.clone());
        }
        match <[Chat; 1]>::try_from(matches) {
            Ok([only]) => Ok(only),
            Err(none) if none.is_empty() => Err(HubError::NotFound(
                "no such chat has written to a bot yet: send it a message there first".into(),
            )),
            Err(several) => {
                let names: Vec<_> =
                    several.iter().take(MAX_NAMED_CHOICES).map(|chat| chat.key.to_string()).collect();
                Err(HubError::Refused(format!("name one chat with --session: {}", names.join(", "))))
            }
        }
    }
}

fn find_chat_of_conversation(db: &Connection, id: &ConversationId) -> tetherline_store::Result<Option<Chat>> {
    conversations::get(db, id)?.map_or(Ok(None), |row| chats::get(db, row.chat))
}

/// `project_bots` is `None` if `to` names no project.
fn find_matching_chats(
    db: &Connection,
    to: &Destination,
    project_bots: Option<Vec<BotId>>,
) -> tetherline_store::Result<Vec<Chat>> {
    if let Some(chat) =
        to.session.as_deref().map(|id| find_chat_of_conversation(db, &id.into())).transpose()?.flatten()
    {
        return Ok(vec![chat]);
    }
    let is_in_project =
        |bot: &BotId| is_built_in(bot) || project_bots.as_ref().is_none_or(|bots| bots.contains(bot));
    chats::find(db, MAX_MATCHED_CHATS, |chat| is_in_project(&chat.key.bot) && matches_destination(chat, to))
}

fn matches_destination(chat: &Chat, to: &Destination) -> bool {
    let is_private_with = |user: &UserId| {
        !chat.address.group && chat.last_sender.as_ref().is_some_and(|sender| sender.id == *user)
    };
    to.session.as_deref().is_none_or(|name| matches_session_key(chat, name))
        && to.chat.as_ref().is_none_or(|id| chat.key.chat == *id)
        && to.user.as_ref().is_none_or(is_private_with)
}

/// cc-connect's keys also name the user of a private chat, and mark some kinds of chat with a word.
fn matches_session_key(chat: &Chat, name: &str) -> bool {
    let private_user =
        chat.last_sender.as_ref().filter(|_| !chat.address.group).map(|sender| sender.id.clone());
    let key_with_user = ChatKey { user: chat.key.user.clone().or(private_user), ..chat.key.clone() };
    let unmarked: Vec<_> =
        name.split(':').filter(|part| !["dm", "d", "g", "t", "root"].contains(part)).collect();
    [chat.key.to_string(), key_with_user.to_string()]
        .iter()
        .any(|key| key == name || *key == unmarked.join(":"))
}
