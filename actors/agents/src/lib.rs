//! The agent process actor, its keeper and the agent protocols.

mod acp;
mod claude;
mod codex;
mod command;
mod connection;
pub mod driver;
mod edits;
mod elicitation;
mod failure;
#[cfg(test)]
mod fuzz;
pub mod handoff;
mod inspect;
pub mod keeper;
mod keeper_client;
mod launcher;
mod lines;
mod notices;
mod pagination;
pub mod probe;
mod process;
mod registry;
#[cfg(test)]
mod replay;
mod rpc;
mod runner;
#[cfg(test)]
mod stored_format_tests;
pub mod text;
mod transcript;
mod trust;
mod turn;
mod version;

pub use self::launcher::Launcher;
pub use self::registry::list_kinds;

#[cfg(test)]
#[path = "../../../fixtures/src/stored_json.rs"]
mod stored_json;
