//! From cc-connect's session keys to our chats.

use tetherline_config::{Platform, Project};
use tetherline_protocol::chat::{Address, ChatUser};
use tetherline_protocol::ids::ChatKey;
use tetherline_store::chats::{self, Chat};
use tetherline_store::{Connection, Error, Result};

#[derive(Debug, PartialEq)]
pub struct ImportedChat {
    key: ChatKey,
    address: Address,
    user: Option<ChatUser>,
    pub belongs_to_owner: bool,
    /// Discord session keys do not distinguish a thread ID from a channel ID.
    pub may_be_thread: bool,
}

/// The parts of a key: the chat, the thread, the user, and whether it is a group.
type KeyParts<'a> = (&'a str, Option<&'a str>, Option<&'a str>, bool);

/// `None` if the project lacks that platform, or the key names nothing that we can reach.
pub fn parse_session_key(project: &Project, session_key: &str) -> Option<ImportedChat> {
    let (kind, rest) = session_key.split_once(':')?;
    let entry =
        project.platforms.iter().find(|entry| entry.kind == kind && entry.disabled_reason.is_none())?;
    let (chat, thread, user, group) = parse_key_parts(entry, &rest.split(':').collect::<Vec<_>>())?;
    let address = Address { chat: chat.into(), thread: thread.map(Into::into), group, context: None };
    let session_user = user.filter(|_| group).map(Into::into);
    Some(ImportedChat {
        key: ChatKey {
            bot: entry.bot.clone(),
            chat: address.chat.clone(),
            thread: address.thread.clone(),
            user: session_user,
        },
        address,
        user: user.map(|id| ChatUser { id: id.into(), name: id.to_owned() }),
        may_be_thread: kind == "discord",
        belongs_to_owner: user
            .is_some_and(|id| project.is_admin(kind, id) || entry.allow_from.is_sole_entry(id)),
    })
}

impl ImportedChat {
    /// Finds or creates the chat. A message may by now have shown an ambiguous key to be private or a thread.
    pub fn find_or_create(&self, db: &Connection) -> Result<Chat> {
        let get = |id| chats::get(db, id)?.ok_or(Error::QueryReturnedNoRows);
        let shared_chat =
            chats::find_id(db, &ChatKey { user: None, ..self.key.clone() })?.map(get).transpose()?;
        let thread_candidate =
            chats::find_possible_thread(db, &self.key.bot, self.key.chat.as_str())?.map(get).transpose()?;
        let thread = thread_candidate.filter(|chat| chat.key.thread.is_some());
        let mut chat = match shared_chat.filter(|chat| !chat.address.group).or(thread) {
            Some(existing) => existing,
            None => get(chats::get_or_create(db, &self.key, &self.address)?)?,
        };
        chat.last_sender = chat.last_sender.or_else(|| self.user.clone());
        chats::save(db, &chat)?;
        Ok(chat)
    }
}

/// A key that does not distinguish a group from a private chat counts as a group until a message arrives.
fn parse_key_parts<'a>(entry: &Platform, segments: &[&'a str]) -> Option<KeyParts<'a>> {
    let is_shared = entry.share_session_in_channel;
    Some(match (entry.kind.as_str(), segments) {
        ("telegram", &[chat]) if !chat.starts_with('-') => (chat, None, Some(chat), false),
        ("telegram", &[chat, topic]) if is_shared => (chat, Some(topic), None, chat.starts_with('-')),
        ("telegram", &[chat, user]) => (chat, None, Some(user), chat.starts_with('-')),
        ("telegram", &[chat, topic, user]) => (chat, Some(topic), Some(user), chat.starts_with('-')),
        ("feishu" | "lark", &[chat, "root", thread]) | ("slack", &[chat, "t", thread]) => {
            (chat, Some(thread), None, true)
        }
        ("slack", &[chat, user]) => (chat, None, Some(user), !chat.starts_with('D')),
        ("dingtalk", &["d", _, user]) | ("weixin", &["dm", user]) | ("wecom" | "qq", &[user]) => {
            (user, None, Some(user), false)
        }
        ("dingtalk", &["g", chat, user]) => (chat, None, Some(user), true),
        ("dingtalk" | "qq", &["g", chat]) => (chat, None, None, true),
        ("line", &[user]) if user.starts_with('U') => (user, None, Some(user), false),
        ("feishu" | "lark" | "discord" | "wecom" | "qq", &[chat, user]) => {
            (chat, None, Some(user), chat != user)
        }
        ("telegram" | "feishu" | "lark" | "slack" | "discord" | "line", &[chat]) => (chat, None, None, true),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::context::with_kinds;

    #[test]
    fn session_keys_map_to_adapter_chat_keys() {
        let text = r#"[[projects]]
            name = "p"
            platforms = [
                { type = "telegram", options.token = "1:a" },
                { type = "dingtalk", options = { client_id = "a", client_secret = "b" } },
                { type = "slack", options = { bot_token = "xoxb-1", app_token = "xapp-1" } },
                { type = "qq" }, { type = "weixin" },
            ]"#;
        let config = with_kinds(|kinds| tetherline_config::load_text(text, None, kinds)).config;
        for (session_key, expected) in [
            ("telegram:7:7", Some("telegram:7")),
            ("telegram:-5:7", Some("telegram:-5:7")),
            ("telegram:-5:33:7", Some("telegram:-5:33:7")),
            ("dingtalk:d:cid:staff", Some("dingtalk:staff")),
            ("dingtalk:g:cid:staff", Some("dingtalk:cid:staff")),
            ("slack:D1:U1", Some("slack:D1")),
            ("slack:C1:t:17.5", Some("slack:C1:17.5")),
            ("qq:g:99", Some("qq:99")),
            ("weixin:dm:me@im.wechat", Some("weixin:me@im.wechat")),
            ("feishu:oc_1:ou_1", None),
            ("dingtalk:d:cid", None),
        ] {
            assert_eq!(
                parse_session_key(&config.projects[0], session_key)
                    .map(|chat| chat.key.to_string())
                    .as_deref(),
                expected
            );
        }
    }
}
