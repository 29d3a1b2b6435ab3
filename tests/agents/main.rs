//! Agent processes, their keepers and runners, through the binary.

#![allow(clippy::unwrap_used)]

mod claude;
mod commands;
mod cursor;
mod fake_agents;
mod harness;
mod kills;
mod protocol;
mod runners;
mod survival;
mod termination;
