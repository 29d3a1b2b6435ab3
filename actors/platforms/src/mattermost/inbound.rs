//! Converts posts and reactions to inbound events.

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::{
    Address, Attachment, Body, ChatUser, Inbound, MediaKind, Message, Quote, Timestamp,
};
use tetherline_runtime::net::percent_encode;

use super::{BotUser, Mattermost};
use crate::media::classify_mime_type;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Post {
    id: String,
    pub channel_id: String,
    user_id: String,
    root_id: String,
    message: String,
    /// Empty for a post that a user wrote.
    #[serde(rename = "type")]
    kind: String,
    pub create_at: Millis,
    edit_at: Millis,
    delete_at: Millis,
    file_ids: Option<Vec<String>>,
    props: Value,
    metadata: Value,
}

#[derive(Deserialize)]
pub struct Reaction {
    user_id: String,
    post_id: String,
    emoji_name: String,
    create_at: Millis,
}

impl Mattermost {
    pub(super) async fn convert_post(
        &self,
        post: Post,
        group: bool,
        name: Option<&str>,
        bot_user: &BotUser,
    ) -> Option<Inbound> {
        // A webhook posts under its creator's user ID, so it must not be attributed to that user.
        let is_automated = ["from_webhook", "from_bot"].iter().any(|property| post.props[property] == "true");
        let is_system_post = !post.kind.is_empty() && post.kind != "me";
        if post.user_id == bot_user.id || is_automated || is_system_post || post.delete_at != 0 {
            return None;
        }
        let root = Some(post.root_id.as_str()).filter(|root| !root.is_empty());
        let mut address = Address { group, ..Address::private(post.channel_id.as_str().into()) };
        let thread_is_task = group && self.context.options.get_bool("thread_isolation") != Some(false);
        let mut quote = None;
        if thread_is_task {
            address.thread = Some(root.unwrap_or(&post.id).into());
        } else if let Some(root) = root {
            // The answer goes to the thread, while the session stays that of the channel.
            address.context = Some(root.to_owned());
            quote = self.fetch_quote(root, bot_user).await;
        }
        let mentions = find_mentions(&post.message, &bot_user.username);
        let message = Message {
            id: Some(post.id.as_str().into()),
            addressed: !mentions.is_empty() || quote.as_ref().is_some_and(|quote| quote.from_bot),
            attachments: post.extract_attachments(),
            // Users type a space before a command, so that Mattermost does not take it as its own.
            text: post.message.trim_start().to_owned(),
            mentions,
            quote,
        };
        let name = name.unwrap_or(&post.user_id).trim_start_matches('@').to_owned();
        Some(Inbound {
            event_id: post.id,
            address,
            sender: Some(ChatUser { id: post.user_id.into(), name }),
            timestamp: Timestamp { at: post.create_at, sequence: None },
            thread_is_task,
            target: None,
            body: Body::Message(message),
        })
    }

    /// Translates a `post_edited` event. One for a link preview or a pin has no new `edit_at`.
    pub(super) async fn translate_edit(&self, post: Post, group: bool, me: &BotUser) -> Option<Inbound> {
        let at = Some(post.edit_at).filter(|at| *at != 0)?;
        let event = self.convert_post(post, group, None, me).await?;
        let event_id = format!("{}/edit/{at}", event.event_id);
        let timestamp = Timestamp { at, sequence: None };
        Some(Inbound { event_id, timestamp, body: event.body.into_edit()?, ..event })
    }

    async fn fetch_quote(&self, id: &str, bot_user: &BotUser) -> Option<Quote> {
        let post: Post = self.get_json(&format!("posts/{}", percent_encode(id))).await.ok()?;
        let attachments = post.extract_attachments();
        let from_bot = post.user_id == bot_user.id;
        Some(Quote { id: Some(id.into()), text: post.message, from_bot, attachments })
    }
}

impl Post {
    fn extract_attachments(&self) -> Vec<Attachment> {
        let attachment = |id: &String| {
            let mut infos = self.metadata["files"].as_array().into_iter().flatten();
            let info = infos.find(|info| info["id"] == *id).unwrap_or(&Value::Null);
            let kind = match classify_mime_type(info["mime_type"].as_str().unwrap_or_default()) {
                // There are no voice notes, so only a recording with no text stands for one.
                MediaKind::Voice if !self.message.is_empty() => MediaKind::File,
                kind => kind,
            };
            let name = info["name"].as_str().map(str::to_owned);
            Attachment { kind, name, size: info["size"].as_u64(), handle: id.clone(), transcript: None }
        };
        self.file_ids.iter().flatten().map(attachment).collect()
    }
}

impl Reaction {
    pub fn into_inbound(self, channel: &str, group: bool, bot_user: &BotUser) -> Option<Inbound> {
        const DIGITS: [&str; 9] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
        let emoji = match self.emoji_name.as_str() {
            _ if self.user_id == bot_user.id => return None,
            "white_check_mark" | "heavy_check_mark" => "✅".to_owned(),
            "x" => "❌".to_owned(),
            name => format!("{}\u{fe0f}\u{20e3}", DIGITS.iter().position(|digit| *digit == name)? + 1),
        };
        Some(Inbound {
            event_id: format!("{}/{}/{}/{}", self.post_id, self.user_id, self.emoji_name, self.create_at),
            address: Address { group, ..Address::private(channel.into()) },
            sender: Some(ChatUser { id: self.user_id.as_str().into(), name: self.user_id }),
            timestamp: Timestamp { at: self.create_at, sequence: None },
            thread_is_task: false,
            target: None,
            body: Body::Reaction { on: self.post_id.into(), emoji },
        })
    }
}

/// Each `@username` of the bot. The event's own list of mentions would also count `@channel`.
fn find_mentions(text: &str, username: &str) -> Vec<String> {
    let tokens = text.split(|c: char| !c.is_ascii_alphanumeric() && !"@._-".contains(c));
    let is_bot_mention =
        |word: &&str| word.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(username));
    tokens.map(|word| word.trim_end_matches('.')).filter(is_bot_mention).map(str::to_owned).collect()
}
