//! The types shared by all crates: IDs, messages, capabilities and the platform, agent and hub traits. This
//! crate does no I/O.

pub mod agent;
pub mod capabilities;
pub mod chat;
pub mod handoff;
pub mod hub;
pub mod ids;
pub mod lang;
pub mod options;
pub mod platform;
pub mod transcript;

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;
