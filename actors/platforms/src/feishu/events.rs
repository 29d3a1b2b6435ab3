//! Converts events from either transport to inbound events.

use std::cmp::Reverse;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tetherline_protocol::chat::{Address, Body, ChatUser, Inbound, Message, Quote, Timestamp, Unreadable};
use tetherline_protocol::ids::UserId;
use tetherline_protocol::platform::{Admission, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::percent_encode;

use super::Feishu;
use super::api::DataResponse;
use super::card::ButtonValue;
use super::content::Content;
use crate::string_or_number::StringOrNumber;

/// An event that is not acknowledged in three seconds is sent again.
const QUOTE_FETCH_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_BUNDLE_DEPTH: usize = 5;
const MENTION_ALL: &str = "@_all";

#[derive(Deserialize)]
struct Envelope<'a> {
    header: Header,
    #[serde(borrow)]
    event: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    event_id: StringOrNumber,
    event_type: StringOrNumber,
}

#[derive(Deserialize)]
struct MessageReceiveEvent {
    sender: Sender,
    message: EventMessage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sender {
    sender_id: Option<UserIds>,
    sender_type: StringOrNumber,
    /// Replaces `sender_id` in a message fetched from the API.
    id: StringOrNumber,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserIds {
    open_id: StringOrNumber,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventMessage {
    message_id: StringOrNumber,
    root_id: StringOrNumber,
    parent_id: StringOrNumber,
    thread_id: StringOrNumber,
    chat_id: StringOrNumber,
    chat_type: StringOrNumber,
    message_type: StringOrNumber,
    content: StringOrNumber,
    create_time: StringOrNumber,
    mentions: Option<Vec<Mention>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mention {
    key: StringOrNumber,
    name: StringOrNumber,
    /// An object of ids in an event, and a string in a message that was looked up.
    id: Value,
}

#[derive(Deserialize)]
struct GetMessageResponse {
    items: Vec<FetchedMessage>,
}

#[derive(Deserialize)]
struct FetchedMessage {
    #[serde(default)]
    message_id: StringOrNumber,
    /// The bundle that contains this message.
    #[serde(default)]
    upper_message_id: StringOrNumber,
    msg_type: StringOrNumber,
    sender: Sender,
    body: EventMessage,
    mentions: Option<Vec<Mention>>,
}

#[derive(Deserialize)]
struct CardActionEvent {
    operator: UserIds,
    action: Action,
    context: Context,
}

#[derive(Deserialize)]
struct Action {
    value: ButtonValue,
}

#[derive(Deserialize)]
struct Context {
    open_chat_id: String,
    #[serde(default)]
    open_message_id: StringOrNumber,
}

impl Feishu {
    /// Stores an event, and returns the response body for a card click. Other event types are ignored.
    pub(super) async fn handle_event(&self, json: &[u8]) -> PlatformResult<Option<Value>> {
        let Ok(Envelope { header, event }) = serde_json::from_slice(json) else { return Ok(None) };
        let log_parse_error =
            |error| tracing::warn!("{} cannot read {}: {error}", self.context.bot, header.event_type);
        match &*header.event_type {
            "im.message.receive_v1" => {
                if let Ok(received) = serde_json::from_str(event.get()).map_err(log_parse_error)
                    && let Some(event) = self.convert_message(received).await?
                {
                    self.context.accept(vec![event], None).await?;
                }
                Ok(None)
            }
            "card.action.trigger" => {
                let click = serde_json::from_str::<CardActionEvent>(event.get()).map_err(log_parse_error);
                let _guard = click
                    .as_ref()
                    .map(|click| self.pending_clicks.register_click(&click.context.open_message_id));
                let events = click
                    .map(|click| self.convert_card_action(&header.event_id, click))
                    .into_iter()
                    .collect();
                Ok(Some(match self.context.accept(events, None).await?.pop() {
                    Some(Admission::Refused(reason)) => {
                        json!({"toast": {"type": "warning", "content": reason}})
                    }
                    _ => json!({}),
                }))
            }
            _ => Ok(None),
        }
    }

    async fn convert_message(
        &self,
        MessageReceiveEvent { sender, message: message_event }: MessageReceiveEvent,
    ) -> PlatformResult<Option<Inbound>> {
        // Two bots could otherwise answer each other for ever.
        if sender.sender_type.non_empty().is_some_and(|kind| kind != "user")
            || message_event.message_id.is_empty()
        {
            return Ok(None);
        }
        let sender = sender.sender_id.as_ref().and_then(build_user);
        let address = self.build_address(&message_event);
        let mentions = message_event.mentions.as_deref().unwrap_or_default();
        let bot_id =
            if mentions.is_empty() { None } else { self.get_or_fetch_identity().await?.open_id.non_empty() };
        let bot_mentions =
            mentions.iter().filter(|mention| bot_id.is_some() && mention.id["open_id"].as_str() == bot_id);
        let bot_mentions: Vec<String> = bot_mentions.map(Mention::format_mention).collect();
        let body = match Content::parse(
            &message_event.message_id,
            &message_event.message_type,
            &message_event.content,
        ) {
            None if address.group && bot_mentions.is_empty() => return Ok(None),
            None => match self.read_forward(&message_event, sender.as_ref().map(|sender| &sender.id)).await {
                Some(message) => Body::Message(Message { addressed: !bot_mentions.is_empty(), ..message }),
                None => Body::Unreadable(Unreadable::Addressed(message_event.message_type.to_string())),
            },
            Some(Content { text, attachments }) => Body::Message(Message {
                id: Some((&*message_event.message_id).into()),
                addressed: !bot_mentions.is_empty()
                    || (text.contains(MENTION_ALL)
                        && self.is_option_enabled("respond_to_at_everyone_and_here")),
                text: replace_mention_keys(text, mentions),
                mentions: bot_mentions,
                attachments,
                quote: self.fetch_quote(&message_event, sender.as_ref().map(|sender| &sender.id)).await,
            }),
        };
        Ok(Some(Inbound {
            event_id: message_event.message_id.0,
            thread_is_task: self.is_task_thread(&address),
            address,
            sender,
            timestamp: Timestamp {
                at: message_event.create_time.to_number().unwrap_or_else(clock::now),
                sequence: None,
            },
            target: None,
            body,
        }))
    }

    /// A thread is identified by its first message, since replying to that is the only way to post in it.
    fn build_address(&self, message_event: &EventMessage) -> Address {
        let group = &*message_event.chat_type != "p2p";
        let threaded =
            !message_event.thread_id.is_empty() || (group && self.is_option_enabled("thread_isolation"));
        let thread =
            threaded.then(|| message_event.root_id.non_empty().unwrap_or(&message_event.message_id).into());
        Address { chat: (&*message_event.chat_id).into(), thread, group, context: None }
    }

    fn is_task_thread(&self, address: &Address) -> bool {
        address.group && address.thread.is_some() && self.is_option_enabled("thread_isolation")
    }

    async fn fetch_quote(&self, message_event: &EventMessage, sender: Option<&UserId>) -> Option<Quote> {
        let id = message_event.parent_id.non_empty()?;
        // Every message in a topic names the first as its parent.
        if !message_event.thread_id.is_empty() && message_event.parent_id == message_event.root_id {
            return None;
        }
        let mut quote = Quote { id: Some(id.into()), ..Quote::default() };
        if let Some(items) = self.fetch_message(id, sender?).await
            && let Some(fetched) = items.first()
        {
            Content { text: quote.text, attachments: quote.attachments } =
                fetched.read_content(id, &items, 0);
            quote.from_bot = *fetched.sender.id == *self.api.app_id;
        }
        Some(quote)
    }

    /// Reads a forwarded card or bundle, whose event does not include the content.
    async fn read_forward(&self, posted: &EventMessage, sender: Option<&UserId>) -> Option<Message> {
        if !matches!(&*posted.message_type, "interactive" | "merge_forward") {
            return None;
        }
        let id = &*posted.message_id;
        let items = self.fetch_message(id, sender?).await?;
        let Content { text, attachments } = items.first()?.read_content(id, &items, 0);
        (!text.is_empty()).then(|| Message::forwarded(Some(id.into()), text, attachments))
    }

    /// Returns the message `id`, followed by its descendants if it is a bundle. `None` if `sender`
    /// has no access or the request fails.
    async fn fetch_message(&self, id: &str, sender: &UserId) -> Option<Vec<FetchedMessage>> {
        if !self.context.ingress.is_authorized(sender).await {
            return None;
        }
        // Without this query, a card is returned as a placeholder that asks for a newer app.
        let path = format!("im/v1/messages/{}?card_msg_content_type=user_card_content", percent_encode(id));
        let response =
            tokio::time::timeout(QUOTE_FETCH_TIMEOUT, self.api.get_with_token_refresh(&path)).await.ok()?;
        let response = response.inspect_err(|error| tracing::warn!("cannot fetch message {id}: {error}"));
        let mut items = response.ok()?.json::<DataResponse<GetMessageResponse>>().ok()?.data.items;
        items.sort_by_key(|item| !item.upper_message_id.is_empty());
        Some(items)
    }

    fn convert_card_action(&self, event_id: &str, click: CardActionEvent) -> Inbound {
        let ButtonValue { data, group, thread } = click.action.value;
        let address = Address { chat: click.context.open_chat_id.into(), thread, group, context: None };
        Inbound {
            event_id: event_id.to_owned(),
            thread_is_task: self.is_task_thread(&address),
            address,
            sender: build_user(&click.operator),
            timestamp: Timestamp { at: clock::now(), sequence: None },
            target: None,
            body: Body::Button { data },
        }
    }
}

impl FetchedMessage {
    /// `items` is the response that contains this message, and `depth` the count of enclosing bundles.
    fn read_content(&self, id: &str, items: &[Self], depth: usize) -> Content {
        let content = match &*self.msg_type {
            "interactive" => Content::from_card(&self.body.content),
            "merge_forward" if depth < MAX_BUNDLE_DEPTH => {
                let children = items.iter().filter(|item| *item.upper_message_id == *id);
                let lines: Vec<_> =
                    children.map(|child| child.format_bundle_entry(items, depth + 1)).collect();
                Content { text: lines.join("\n"), attachments: Vec::new() }
            }
            kind => Content::parse(id, kind, &self.body.content).unwrap_or_default(),
        };
        Content {
            text: replace_mention_keys(content.text, self.mentions.as_deref().unwrap_or_default()),
            ..content
        }
    }

    /// Feishu does not serve the files of a bundle, so they are only named.
    fn format_bundle_entry(&self, items: &[Self], depth: usize) -> String {
        let Content { mut text, attachments } = self.read_content(&self.message_id, items, depth);
        for attachment in &attachments {
            text += &format!("[{}, not available]", attachment.name.as_deref().unwrap_or("image"));
        }
        if text.is_empty() {
            text = format!("[{}]", self.msg_type);
        }
        format!("{}: {}", self.sender.id, text.replace('\n', "\n  "))
    }
}

impl Mention {
    fn format_mention(&self) -> String {
        self.name.non_empty().map_or_else(|| self.key.to_string(), |name| format!("@{name}"))
    }
}

/// Events carry no names, and reading them would need access to the company's directory.
fn build_user(ids: &UserIds) -> Option<ChatUser> {
    ids.open_id.non_empty().map(|id| ChatUser { id: id.into(), name: id.to_owned() })
}

fn replace_mention_keys(text: String, mentions: &[Mention]) -> String {
    let mut mentions: Vec<_> = mentions.iter().filter(|mention| !mention.key.is_empty()).collect();
    // `@_user_10` begins with `@_user_1`.
    mentions.sort_by_key(|mention| Reverse(mention.key.len()));
    let text =
        mentions.iter().fold(text, |text, mention| text.replace(&*mention.key, &mention.format_mention()));
    text.replace(MENTION_ALL, "@all")
}
