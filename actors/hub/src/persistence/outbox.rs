//! The record of `outbox.payload`.

use std::path::PathBuf;

use tetherline_protocol::chat::{Button, Purpose, Upload};
use tetherline_protocol::ids::{ConversationId, InteractionId, MessageId};
use tetherline_protocol::lang::Lang;
use tetherline_store::outbox::OutboxPayload;
use tetherline_store::record;

use crate::model::{OutboundContent, OutboundMessage, OutboundText, StagedFile};

record! {
    struct OutboundMessageRecord for OutboundMessage {
        required { "seed" => seed: u64, "content" => content: OutboundContent }
    }

    enum OutboundContentRecord for OutboundContent {
        "Text" => Text(text: OutboundText),
        "File" => File(file: StagedFile),
        "Retire" => CloseInteraction { "ask" => interaction: InteractionId, "verdict" => result_text: String, "news" => should_notify: bool },
        "EndProgress" => EndProgress { "message" => message: MessageId, "line" => line: String },
        "Delete" => Delete(message: MessageId),
        "Settled" => Completed { "event" => event: String, "failed" => failed: bool },
    }

    struct OutboundTextRecord for OutboundText {
        required { "purpose" => purpose: Purpose, "lang" => lang: Lang, "markdown" => markdown: String }
        optional {
            "footer" => footer: Option<String>,
            "buttons" => buttons: Vec<Button>,
            "ask" => interaction: Option<InteractionId>,
            "reply_to" => reply_to: Option<MessageId>,
            "conversation" => conversation: Option<ConversationId>,
        }
    }

    struct StagedFileRecord for StagedFile {
        required {
            "upload" => upload: Upload,
            "source" => source: PathBuf,
            "project" => project: String,
            "sender" => sender: String,
            "lang" => lang: Lang,
        }
        optional { "conversation" => conversation: Option<ConversationId> }
    }
}

impl OutboxPayload for OutboundMessage {
    fn is_signal(&self) -> bool {
        matches!(self.content, OutboundContent::Completed { .. })
    }
}
