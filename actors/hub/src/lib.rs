//! The hub: all logic between a platform and an agent. It depends on no specific platform or agent, only on
//! their declared capabilities.
//!
//! ```text
//! in:   Ingress → SessionRouter (access, dedupe, commit) → ChatSession → Conversation → agent
//! out:  agent → ChatSession → Conversation → commit → Outbox → Platform
//! ```
//!
//! A module uses only those that are declared before it, so the module graph has no cycle.

// Data and pure functions.
mod model;

mod i18n;

mod permission;

mod conversation;

// Resources and the store.
mod daemon_state;
mod rate_limiter;
mod subprocess;

mod notification;

mod persistence;

mod access;
mod hooks;
mod outbox;

mod workspace;

mod agent_pool;
mod approvals;
mod maintenance;
pub mod scheduler;

// Sessions, and what calls them.
mod session;

mod api;
mod commands;
mod router;

mod service;

#[cfg(test)]
mod fuzz;

pub use crate::api::{HubApi, Trigger, TriggerResult};
pub use crate::commands::format_command_reference;
pub use crate::persistence::{delete_overdue_timers, find_undecodable_rows};
pub use crate::service::{HubOptions, HubService};
pub use crate::workspace::scaler;
