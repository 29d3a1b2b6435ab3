//! Plain data and pure functions over it. Nothing here performs I/O.

mod chat;
mod conversation;
mod directive;
mod files;
mod fingerprint;
mod grants;
pub mod ids;
mod inbox;
pub mod input_parser;
mod interaction;
mod job;
mod origin;
mod outbound;
mod project;
mod prompt;
mod trust;
mod turn;
mod turn_text;
mod usage;

pub use self::chat::*;
pub use self::conversation::*;
pub use self::directive::*;
pub use self::files::*;
pub use self::fingerprint::*;
pub use self::grants::*;
pub use self::inbox::*;
pub use self::interaction::*;
pub use self::job::*;
pub use self::origin::*;
pub use self::outbound::*;
pub use self::project::*;
pub use self::prompt::*;
pub use self::trust::*;
pub use self::turn::*;
pub use self::turn_text::{TextSegment, is_substantial_text, strip_no_reply_marker};
pub use self::usage::*;
