//! The hub's message catalogue, in English and Chinese. Messages are Markdown, so callers escape untrusted
//! values before passing them in.

mod commands;
mod consent;
mod files;
mod format;
mod git;
mod handoff;
mod help;
mod instructions;
mod interactions;
mod progress;
pub mod schedule;
mod storage;
mod trust;
mod turns;

pub use self::commands::*;
pub use self::consent::*;
pub use self::files::*;
pub use self::format::*;
pub use self::git::*;
pub use self::handoff::*;
pub use self::help::*;
pub use self::instructions::*;
pub use self::interactions::*;
pub use self::progress::*;
pub use self::storage::*;
pub use self::trust::*;
pub use self::turns::*;
