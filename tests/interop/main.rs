//! Real outside programs against the binary and the simulators.

#![allow(clippy::unwrap_used)]

mod agents;
mod dingtalk;
mod discord;
mod feishu;
mod kubernetes;
mod mattermost;
mod qq;
mod slack;
mod speech;
mod synapse;
#[cfg(target_os = "linux")]
mod systemd;
mod telegram;
mod tls;
mod upgrade;
mod web;
mod webhooks;
mod weixin;
