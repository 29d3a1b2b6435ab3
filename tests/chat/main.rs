//! What users see in a chat, through the binary: the Telegram simulator on one side, and the
//! scripted agent on the other.

#![allow(clippy::unwrap_used)]

mod access;
mod access_limits;
mod approvals;
mod commands;
mod delivery;
mod directory_trust;
mod edits;
mod files;
mod git;
mod git_workflow;
mod isolation;
mod panics;
mod progress;
mod replies;
mod secret_masking;
mod sessions;
mod settings;
mod shell;
mod support;
mod team_limits;
mod turn_output;
mod turns;
mod undo;
mod voice;
