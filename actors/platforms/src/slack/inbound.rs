//! Converts Slack events to inbound events.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::chat::{Address, Attachment, Body, ChatUser, Inbound, Message, Quote, Timestamp};
use tetherline_protocol::platform::PlatformResult;
use tetherline_runtime::clock;

use super::{CAPABILITIES, Slack, table, wire};
use crate::backlog::{History, HistoryPage, PositionedMessage};

/// A display name is optional, and the acknowledgement is due in three seconds.
const NAME_LOOKUP_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_CACHED_NAMES: usize = 256;

pub struct EventConverter<'a> {
    pub slack: &'a Slack,
    pub bot_user_id: String,
}

impl EventConverter<'_> {
    pub async fn convert_message(&self, message: wire::Message) -> Option<PositionedMessage> {
        let wire::Message { channel, ts, thread_ts, .. } = &message;
        let is_user_message = matches!(message.r#type.as_str(), "message" | "app_mention")
            && matches!(
                message.subtype.as_deref(),
                None | Some("file_share" | "thread_broadcast" | "me_message")
            );
        let user = message
            .user
            .as_ref()
            .filter(|user| is_user_message && message.bot_id.is_none() && **user != self.bot_user_id)?;
        let timestamp = wire::parse_timestamp(ts)?;
        // History gives a thread's first message a `thread_ts` too.
        let root = thread_ts.as_ref().filter(|root| *root != ts);
        let address =
            self.build_address(channel, root.or(is_group(channel).then_some(ts)).map(String::as_str));
        let mention = format!("<@{}>", self.bot_user_id);
        let text = self.normalize_command_prefix(decode_text(&message.text, &self.bot_user_id), &mention);
        let body = Body::Message(Message {
            id: Some(ts.as_str().into()),
            mentions: text.contains(&mention).then_some(mention).into_iter().collect(),
            addressed: message.r#type == "app_mention",
            text: table::extract_tables(&message).fold(text, |text, table| format!("{text}\n\n{table}")),
            attachments: message.files.iter().map(convert_attachment).collect(),
            quote: self.extract_shared_message(&message.attachments),
        });
        Some(PositionedMessage {
            chat: root.map_or_else(|| channel.clone(), |root| format!("{channel}/{root}")),
            position: timestamp.sequence?,
            new_thread: (root.is_none() && address.group).then(|| format!("{channel}/{ts}")),
            // A mention arrives as two events, so the event's own id would not do.
            event: self.build_inbound(format!("{channel}:{ts}"), address, user, timestamp, body).await,
        })
    }

    /// Translates a `message_changed` event. Slack also sends one for a link preview or a thread reply.
    pub async fn translate_edit(&self, change: wire::Message) -> Option<Inbound> {
        let current = *change.message?;
        let previous = change.previous_message?;
        let mention = format!("<@{}>", self.bot_user_id);
        // An edit that first mentions the bot also arrives as an `app_mention`, which is a new prompt.
        let is_first_mention = is_group(&change.channel)
            && current.thread_ts.is_none()
            && current.text.contains(&mention)
            && !previous.text.contains(&mention);
        if current.text == previous.text || is_first_mention {
            return None;
        }
        let event = self.convert_message(wire::Message { channel: change.channel, ..current }).await?.event;
        let event_id = format!("{}:edit:{}", event.event_id, change.ts);
        Some(Inbound {
            event_id,
            timestamp: wire::parse_timestamp(&change.ts)?,
            body: event.body.into_edit()?,
            ..event
        })
    }

    pub async fn convert_block_actions(&self, payload: &wire::BlockActions) -> Option<Inbound> {
        let action = payload.actions.first()?;
        let channel = &payload.container.channel_id;
        let user = &payload.user.id;
        let root = payload.message.thread_ts.as_ref().or(payload.container.thread_ts.as_ref());
        let address =
            self.build_address(channel, root.filter(|root| **root != payload.message.ts).map(String::as_str));
        let id = format!("{channel}:{user}:{}", action.action_ts);
        let timestamp = wire::parse_timestamp(&action.action_ts)?;
        Some(
            self.build_inbound(id, address, user, timestamp, Body::Button { data: action.value.clone() })
                .await,
        )
    }

    /// The app's one slash command carries ours: `/tetherline status`.
    pub async fn convert_slash_command(&self, command: wire::SlashCommand) -> Inbound {
        let arguments = decode_text(&command.text, &self.bot_user_id);
        let arguments = arguments.trim().trim_start_matches('/');
        let text = format!("/{}", if arguments.is_empty() { "help" } else { arguments });
        let body = Body::Message(Message { text, addressed: true, ..Message::default() });
        let address = self.build_address(&command.channel_id, None);
        let timestamp = Timestamp { at: clock::now(), sequence: None };
        self.build_inbound(command.trigger_id, address, &command.user_id, timestamp, body).await
    }

    async fn build_inbound(
        &self,
        event_id: String,
        address: Address,
        user: &str,
        timestamp: Timestamp,
        body: Body,
    ) -> Inbound {
        let sender = Some(ChatUser {
            id: user.into(),
            name: self.get_user_name(user).await.unwrap_or_else(|| user.to_owned()),
        });
        let thread_is_task = address.group && address.thread.is_some();
        Inbound { event_id, address, sender, timestamp, thread_is_task, target: None, body }
    }

    /// If threads are not sessions, `root` goes in `context`, so replies still go to the prompt's thread.
    fn build_address(&self, channel: &str, root: Option<&str>) -> Address {
        let group = is_group(channel);
        let is_session = self.slack.session_per_thread || !group;
        let (thread, context) = if is_session { (root, None) } else { (None, root) };
        Address {
            chat: channel.into(),
            thread: thread.map(Into::into),
            group,
            context: context.map(Into::into),
        }
    }

    /// Slack's client keeps a leading slash to itself, so `.stop` stands for `/stop`; `.env` stays a word.
    fn normalize_command_prefix(&self, text: String, mention: &str) -> String {
        let trimmed = text.trim_start().trim_start_matches(mention).trim_start();
        let Some(command) = trimmed.strip_prefix(CAPABILITIES.command_prefix) else { return text };
        let name = command.split(char::is_whitespace).next().unwrap_or_default();
        if self
            .slack
            .context
            .ingress
            .get_command_menu()
            .iter()
            .any(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            format!("{}/{command}", text.strip_suffix(trimmed).unwrap_or_default())
        } else {
            text
        }
    }

    fn extract_shared_message(&self, attachments: &[Value]) -> Option<Quote> {
        let shared = attachments
            .iter()
            .find(|candidate| candidate["is_share"] == true || candidate["is_msg_unfurl"] == true)?;
        let files = Vec::<wire::File>::deserialize(&shared["files"]).unwrap_or_default();
        Some(Quote {
            text: decode_text(shared["text"].as_str().unwrap_or_default(), &self.bot_user_id),
            attachments: files.iter().map(convert_attachment).collect(),
            ..Quote::default()
        })
    }

    async fn get_user_name(&self, user: &str) -> Option<String> {
        let Slack { user_names, context, api, .. } = self.slack;
        if let Some(name) = user_names.borrow().get(user) {
            return Some(name.clone());
        }
        if !context.ingress.is_authorized(&user.into()).await {
            return None;
        }
        let response = tokio::time::timeout(
            NAME_LOOKUP_TIMEOUT,
            api.post_form::<Value>("users.info", &[("user", user)]),
        )
        .await;
        let response = response.ok().and_then(Result::ok).unwrap_or_default();
        let fields = [&response["user"]["profile"]["display_name"], &response["user"]["real_name"]];
        let name = fields.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).unwrap_or(user);
        let mut names = user_names.borrow_mut();
        if names.len() >= MAX_CACHED_NAMES {
            names.clear();
        }
        names.insert(user.to_owned(), name.to_owned());
        Some(name.to_owned())
    }
}

impl History for EventConverter<'_> {
    async fn fetch_after(&self, chat: &str, after: u64) -> PlatformResult<HistoryPage> {
        let (channel, thread) =
            chat.split_once('/').map_or((chat, None), |(channel, root)| (channel, Some(root)));
        let mut found = self.slack.api.fetch_history(channel, thread, &wire::format_ts(after)).await?;
        // A thread's replies always come with its first message.
        found.retain(|message| wire::parse_ts_micros(&message.ts) > Some(after));
        found.sort_by_cached_key(|message| wire::parse_ts_micros(&message.ts));
        let last_position = found.last().and_then(|message| wire::parse_ts_micros(&message.ts));
        let mut messages = Vec::new();
        for message in found {
            messages
                .extend(self.convert_message(wire::Message { channel: channel.to_owned(), ..message }).await);
        }
        Ok(HistoryPage { messages, last_position, has_more: false })
    }
}

/// Button clicks and history do not include the channel type, but the ID's prefix encodes it.
fn is_group(channel: &str) -> bool {
    !channel.starts_with('D')
}

fn convert_attachment(file: &wire::File) -> Attachment {
    let kind = crate::media::classify_mime_type(&file.mimetype);
    let handle = file.download_url().unwrap_or(&file.id).clone();
    Attachment { kind, name: file.name.clone(), size: file.size, handle, transcript: None }
}

/// The text as it was typed. Slack wraps links and names in `<…>`, and escapes the brackets of the text.
fn decode_text(text: &str, bot_user_id: &str) -> String {
    let mut segments = text.split('<');
    let mut decoded = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let (inside, after) = segment.split_once('>').unwrap_or((segment, ""));
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        decoded += &match target.split_at_checked(1) {
            Some(("@", user)) if user == bot_user_id => format!("<@{bot_user_id}>"),
            Some((sigil @ ("@" | "#"), id)) => {
                format!("{sigil}{}", if label.is_empty() { id } else { label })
            }
            Some(("!", name)) if label.is_empty() => format!("@{name}"),
            _ if label.is_empty() => target.to_owned(),
            // Slack made the link itself, as it does of `main.py`.
            _ if target.ends_with(label) || target.starts_with('!') => label.to_owned(),
            _ => format!("{label} ({target})"),
        };
        decoded += after;
    }
    decoded.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
