//! Chat platforms: an adapter for each, the connection actor that keeps one bot listening, and
//! the webhook server.

pub mod adapter;
mod backlog;
mod bot;
mod connection;
pub mod context;
mod dingtalk;
mod discord;
pub mod feishu;
mod googlechat;
mod hosts;
mod html;
mod hyperlinks;
mod labels;
mod line;
mod location;
mod matrix;
mod mattermost;
mod media;
mod null_ingress;
mod oauth;
mod opus;
mod qq;
mod registry;
mod retry;
mod slack;
mod string_or_number;
mod teams;
mod telegram;
pub mod token;
mod token_refresh;
mod ttl_cache;
mod watchdog;
pub mod webhook;
mod wecom;
pub mod weixin;
mod whatsapp;

pub use bot::{Bot, BotSettings, list_kinds};

#[cfg(test)]
#[path = "../../../fixtures/src/stored_json.rs"]
mod stored_json;
