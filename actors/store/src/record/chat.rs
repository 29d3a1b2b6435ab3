//! Records of the protocol's chat types.

use std::path::PathBuf;

use tetherline_protocol::Millis;
use tetherline_protocol::chat::{
    Address, Attachment, Body, Button, ButtonStyle, ChatUser, MediaKind, Message, Purpose, Quote, Receipt,
    Target, Timestamp, Unreadable, Upload,
};
use tetherline_protocol::hub::Role;
use tetherline_protocol::ids::{ChatId, ConversationId, MessageId, ThreadId, UserId};
use tetherline_protocol::lang::Lang;

crate::record! {
    struct AddressRecord for Address {
        required { "chat" => chat: ChatId }
        optional {
            "thread" => thread: Option<ThreadId>,
            "group" => group: bool,
            "context" => context: Option<String>,
        }
    }

    struct UserRecord for ChatUser {
        required { "id" => id: UserId, "name" => name: String }
    }

    struct TimestampRecord for Timestamp {
        required { "at" => at: Millis }
        optional { "sequence" => sequence: Option<u64> }
    }

    enum TargetRecord for Target {
        "Project" => Project(name: String),
        "Conversation" => Conversation(id: ConversationId),
    }

    enum BodyRecord for Body {
        "Message" => Message(message: Message),
        "Edit" => Edit(message: Message),
        "Button" => Button { "data" => data: String },
        "Reaction" => Reaction { "on" => on: MessageId, "emoji" => emoji: String },
        "Unreadable" => Unreadable(reason: Unreadable),
    }

    enum UnreadableRecord for Unreadable {
        "Encrypted" => Encrypted,
        "Kind" => Kind(kind: String),
        "Addressed" => Addressed(kind: String),
    }

    struct MessageRecord for Message {
        optional {
            "id" => id: Option<MessageId>,
            "text" => text: String,
            "attachments" => attachments: Vec<Attachment>,
            "quote" => quote: Option<Quote>,
        }
        transient { mentions, addressed }
    }

    struct QuoteRecord for Quote {
        required {
            "text" => text: String,
            "from_bot" => from_bot: bool,
            "attachments" => attachments: Vec<Attachment>,
        }
        optional { "id" => id: Option<MessageId> }
    }

    struct AttachmentRecord for Attachment {
        required { "kind" => kind: MediaKind, "handle" => handle: String }
        optional {
            "name" => name: Option<String>,
            "size" => size: Option<u64>,
            "transcript" => transcript: Option<String>,
        }
    }

    enum MediaKindRecord for MediaKind {
        "image" => Image,
        "voice" => Voice,
        "file" => File,
    }

    enum PurposeRecord for Purpose {
        "answer" => Answer,
        "ask" => Ask,
        "reply" => Reply,
        "notice" => Notice,
        "progress" => Progress,
        "progress_end" => ProgressEnd,
    }

    struct ButtonRecord for Button {
        required { "label" => label: String, "data" => data: String, "style" => style: ButtonStyle }
    }

    enum ButtonStyleRecord for ButtonStyle {
        "normal" => Normal,
        "primary" => Primary,
        "danger" => Danger,
    }

    struct UploadRecord for Upload {
        required {
            "key" => key: String,
            "kind" => kind: MediaKind,
            "name" => name: String,
            "mime" => mime: String,
            "size" => size: u64,
            "path" => path: PathBuf,
        }
    }

    struct ReceiptRecord for Receipt {
        optional { "id" => id: Option<MessageId>, "stamp" => timestamp: Option<Timestamp> }
    }

    enum RoleRecord for Role {
        "guest" => Guest,
        "member" => Member,
        "owner" => Owner,
    }

    enum LanguageRecord for Lang {
        "en" => En,
        "zh" => Zh,
    }
}
