//! The activities that carry our messages.

use serde_json::{Value, json};
use tetherline_protocol::chat::{Button, ButtonStyle, OutgoingMessage};

const ADAPTIVE_CARD_TYPE: &str = "application/vnd.microsoft.card.adaptive";

pub fn build_message_activity(message: &OutgoingMessage) -> Value {
    match &message.markup {
        _ if !message.buttons.is_empty() => build_attachment_activity(build_card(message)),
        Some(markup) => json!({"type": "message", "textFormat": "markdown", "text": markup}),
        None => build_plain_activity(&message.plain),
    }
}

/// Whether `activity` uses Markdown or a card, and so could be resent as plain text.
pub fn is_formatted(activity: &Value) -> bool {
    activity["textFormat"] == "markdown" || activity["attachments"][0]["contentType"] == ADAPTIVE_CARD_TYPE
}

pub fn build_plain_activity(text: &str) -> Value {
    json!({"type": "message", "textFormat": "plain", "text": text})
}

pub fn build_attachment_activity(attachment: Value) -> Value {
    json!({"type": "message", "attachments": [attachment]})
}

/// The text is inside the card, because Teams turns text beside a card into two messages that
/// cannot be edited. A text run reads no Markdown, so a command is shown exactly.
fn build_card(message: &OutgoingMessage) -> Value {
    let text = json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": message.plain}]});
    json!({
        "contentType": ADAPTIVE_CARD_TYPE,
        "content": {
            "type": "AdaptiveCard", "version": "1.4", "msteams": {"width": "full"},
            "body": [text], "actions": message.buttons.iter().map(build_action).collect::<Value>(),
        },
    })
}

fn build_action(button: &Button) -> Value {
    let style = match button.style {
        ButtonStyle::Normal => "default",
        ButtonStyle::Primary => "positive",
        ButtonStyle::Danger => "destructive",
    };
    json!({"type": "Action.Execute", "title": button.label, "style": style, "verb": "press", "data": {"button": button.data}})
}
