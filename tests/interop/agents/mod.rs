//! The real agent programs, driven from the Telegram simulator, against the scripted model.
//!
//! What the model answers to each prompt is listed at the top of `scripted_model.py`.

#[macro_use]
mod conformance;
mod acp;
mod claude;
mod codex;
mod desk;
pub mod harness;
mod interim_text;
mod model;
pub mod real;
mod runners;
mod schedules;
mod subagents;
mod transcript;
mod trust;
