//! Every platform adapter against its simulator, through the binary.

#![allow(clippy::unwrap_used)]

#[macro_use]
mod conformance;
mod capability_table;
mod dingtalk;
mod discord;
mod edits;
mod feishu;
mod forwards;
mod googlechat;
mod line;
mod locations;
mod matrix;
mod mattermost;
mod qq;
mod rejected_buttons;
mod replies;
mod service_rules;
mod slack;
mod socks;
mod teams;
mod telegram;
mod webhook;
mod wecom;
mod weixin;
mod whatsapp;
