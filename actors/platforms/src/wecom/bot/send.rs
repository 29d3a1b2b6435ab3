//! Text and cards from the AI bot. A reply to a fresh message is a stream, which can be edited.

use serde_json::{Value, json};
use tetherline_markup::{escape, render, truncate};
use tetherline_protocol::capabilities::{Dialect, LengthUnit, TextLimit};
use tetherline_protocol::chat::{Address, Button, ButtonStyle, OutgoingMessage, Purpose, Receipt};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis, SECOND};
use tetherline_runtime::clock;

use super::connection::BotConnection;
use crate::labels;

/// WeCom ends a stream after six minutes.
const STREAM_TTL: Millis = 5 * MINUTE + MINUTE / 2;
/// With less time left than this, an edit finishes its stream, which would otherwise appear to load forever.
const STREAM_FINISH_MARGIN: Millis = 45 * SECOND;
const STREAM_TEXT_LIMIT: TextLimit = TextLimit { max: 20_480, unit: LengthUnit::Bytes };
const TITLE_CHARS: usize = 26;
const LABEL_CHARS: usize = 10;
const SUBTITLE_CHARS: usize = 112;

/// Encodes a callback's `request_id` with the connection ID and the deadline for replying to it.
pub fn encode_reply_context(connection: &BotConnection, request_id: &str) -> String {
    format!("{} {} {request_id}", connection.id, clock::now() + STREAM_TTL)
}

/// Returns the request ID and the remaining time, if `reply_context` is unexpired and from this connection.
fn decode_reply_context<'a>(socket: &BotConnection, reply_context: &'a str) -> Option<(&'a str, Millis)> {
    let (connection_id, rest) = reply_context.split_once(' ')?;
    let (expires_at, id) = rest.split_once(' ')?;
    let remaining = expires_at.parse::<Millis>().ok()? - clock::now();
    (connection_id.parse() == Ok(socket.id) && remaining > 0).then_some((id, remaining))
}

pub async fn send_text(
    connection: &BotConnection,
    to: &Address,
    message: &OutgoingMessage,
) -> PlatformResult<Receipt> {
    let reply_context =
        to.context.as_deref().filter(|_| message.purpose != Purpose::Notice).unwrap_or_default();
    let id = MessageId::new(format_args!("{} {reply_context}", message.key));
    let is_progress = message.purpose == Purpose::Progress;
    match continue_stream(connection, &id, message).await {
        // Progress that could never be edited is better not shown.
        Err(PlatformError::Permanent(_)) if !is_progress => {
            send_proactive_message(connection, to, "markdown", json!({"content": render_markdown(message)}))
                .await
        }
        streamed => streamed.map(|()| Receipt { id: is_progress.then_some(id), timestamp: None }),
    }
}

/// `id` is the stream ID followed by the reply context.
pub async fn continue_stream(
    connection: &BotConnection,
    id: &MessageId,
    message: &OutgoingMessage,
) -> PlatformResult<()> {
    let open = id
        .as_str()
        .split_once(' ')
        .and_then(|(stream, reply_context)| Some((stream, decode_reply_context(connection, reply_context)?)));
    let ended_error = || PlatformError::Permanent("the message's stream has ended".into());
    let (stream, (request, remaining)) = open.ok_or_else(ended_error)?;
    let finish = message.purpose != Purpose::Progress || remaining < STREAM_FINISH_MARGIN;
    let body = json!({"msgtype": "stream", "stream": {"id": stream, "content": render_markdown(message), "finish": finish}});
    connection.call_with_id("aibot_respond_msg", request, body).await.map(drop)
}

pub async fn send_card(
    connection: &BotConnection,
    to: &Address,
    message: &OutgoingMessage,
) -> PlatformResult<Receipt> {
    let title = truncate(message.plain.lines().next().unwrap_or_default(), TITLE_CHARS);
    let buttons =
        message.buttons.iter().zip(labels::truncate_labels(&message.buttons, LABEL_CHARS)).map(build_button);
    // WeCom refuses a task's id that it has seen, so a second try needs a new one.
    let mut card = json!({
        "card_type": "button_interaction", "task_id": uuid::Uuid::new_v4().to_string(),
        "main_title": {"title": title}, "button_list": buttons.collect::<Value>(),
    });
    // The subtitle has the labels that are too long for their buttons.
    let truncated: Vec<_> =
        message.buttons.iter().filter(|button| button.label.chars().count() > LABEL_CHARS).collect();
    if let Some(max_chars) = SUBTITLE_CHARS.checked_div(truncated.len()) {
        let lines: Vec<_> = truncated.iter().map(|button| truncate(&button.label, max_chars - 1)).collect();
        card["sub_title_text"] = lines.join("\n").into();
    }
    send_proactive_message(connection, to, "template_card", card).await
}

fn build_button((button, label): (&Button, String)) -> Value {
    let style = match button.style {
        ButtonStyle::Primary => 1,
        ButtonStyle::Normal => 2,
        ButtonStyle::Danger => 3,
    };
    json!({"key": labels::encode_button(&label, &button.data), "text": label, "style": style})
}

pub async fn send_proactive_message(
    connection: &BotConnection,
    to: &Address,
    kind: &str,
    content: Value,
) -> PlatformResult<Receipt> {
    let chat_type = if to.group { 2 } else { 1 };
    let body = json!({"chatid": to.chat, "chat_type": chat_type, "msgtype": kind, kind: content});
    connection.call("aibot_send_msg", body).await.map(|_| Receipt::default())
}

/// The bot has no type for plain text, so that is sent as Markdown that shows it literally.
fn render_markdown(message: &OutgoingMessage) -> String {
    let literal = || {
        render(&escape(&message.plain), Dialect::WeCom, STREAM_TEXT_LIMIT).into_iter().map(|part| part.markup)
    };
    message.markup.clone().unwrap_or_else(|| literal().collect())
}
