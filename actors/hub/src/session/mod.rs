//! The actor of one chat. It feeds events to the chat's conversations and carries out their effects.
//!
//! Each iteration takes one input, advances every conversation, and commits all changes in one
//! transaction; only then do hooks, launches and git run. So the store always holds a state to restart
//! from, and a crash loses only the progress on display. The actor waits for the store and for nothing
//! slower: other work runs as a task whose result returns as an input.

mod actions;
mod actor;
mod automated;
mod backlog;
mod chat;
mod dependencies;
mod dispatch;
mod edit;
mod effects;
mod error;
mod handoff;
mod inbox;
mod interactions;
mod limits;
mod loaded;
mod message;
mod process;
mod progress;
mod registry;
mod requests;
mod resolve;
mod respond;
mod shells;
mod tasks;

pub use self::actor::ChatSession;
pub use self::dependencies::{CommandHandler, CommandInvocation, HostToolHandler, SessionDependencies};
pub use self::error::{CommandResult, Reply, SessionError, SessionResult};
pub use self::inbox::Input;
pub use self::limits::MessageLimits;
pub use self::message::{NewConversation, ProcessRelease, SessionMessage, TerminalAttachment};
pub use self::registry::SessionRegistry;
pub use self::shells::BackgroundProcesses;
pub use self::tasks::TaskOrder;
