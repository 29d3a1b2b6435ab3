//! `[[hooks]]`: runs a command or calls a URL for each event, in order and without blocking turns. Hooks are
//! not retried, and a crash loses the queued events.

use std::rc::Rc;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;
use tetherline_config::{Config, Hook, HookAction};
use tetherline_protocol::chat::ChatUser;
use tetherline_protocol::ids::ChatKey;
use tetherline_runtime::actor::{Mailbox, SupervisedActor, supervise};
use tetherline_runtime::clock;
use tetherline_runtime::net::Client;

use crate::daemon_state::DaemonState;
use crate::model::HookEvent;
use crate::{i18n, subprocess};

const MAX_CONTENT_CHARS: usize = 8000;
const MAX_OUTPUT_BYTES: u64 = 1024;

/// The address of the hook runner.
pub struct HookHandle(Mailbox<HookEvent>);

struct HookRunner {
    daemon: Rc<DaemonState>,
}

impl HookHandle {
    pub fn start(daemon: Rc<DaemonState>) -> Self {
        Self(supervise::<HookRunner>("hooks", daemon))
    }

    pub fn enqueue(&self, event: HookEvent) {
        let name = event.name;
        if !self.0.try_send(event) {
            tracing::warn!("the hook queue is full; dropping event {name}");
        }
    }
}

/// Returns `None` if no hook matches `name`, which is one of [`tetherline_config::HOOK_EVENTS`].
pub fn build_event(
    config: &Config,
    name: &'static str,
    project: &str,
    key: &ChatKey,
    user: &ChatUser,
    content: &str,
) -> Option<HookEvent> {
    if !config.hooks.iter().any(|hook| matches_event(hook, name)) {
        return None;
    }
    let fields = vec![
        ("event", name.to_owned()),
        ("timestamp", jiff::Timestamp::from_millisecond(clock::now()).unwrap_or_default().to_string()),
        ("project", project.to_owned()),
        ("platform", key.bot.platform().to_owned()),
        ("session_key", key.to_string()),
        ("user_id", user.id.to_string()),
        ("user_name", user.name.clone()),
        ("content", i18n::truncate_redacted(content, MAX_CONTENT_CHARS)),
    ];
    Some(HookEvent { name, project: project.to_owned(), fields })
}

fn matches_event(hook: &Hook, name: &str) -> bool {
    hook.event == "*" || hook.event == name
}

impl SupervisedActor for HookRunner {
    type Args = Rc<DaemonState>;
    type Message = HookEvent;

    async fn start(daemon: &Rc<DaemonState>, _: &Mailbox<HookEvent>) -> anyhow::Result<Self> {
        Ok(Self { daemon: daemon.clone() })
    }

    async fn handle(&mut self, event: HookEvent) -> anyhow::Result<()> {
        let config = self.daemon.config();
        for (number, hook) in (1..).zip(&config.hooks).filter(|(_, hook)| matches_event(hook, event.name)) {
            if let Err(error) = run_hook(&config, hook, &event).await {
                tracing::warn!("hook {number} failed on {}: {error:#}", event.name);
            }
        }
        Ok(())
    }
}

/// Runs `hook` for `event`. User text reaches a command only through environment variables, never in its
/// command line.
async fn run_hook(config: &Config, hook: &Hook, event: &HookEvent) -> anyhow::Result<()> {
    let timeout = Duration::from_secs(hook.timeout_secs);
    match &hook.action {
        HookAction::Command(line) => {
            let work_dir = config.find_project(&event.project).map(|project| &project.program.work_dir);
            let mut command = subprocess::build_shell_command(
                config,
                line,
                work_dir.filter(|directory| directory.is_dir()).unwrap_or(&config.data_dir),
            );
            for (name, value) in &event.fields {
                command.env(format!("CC_HOOK_{}", name.to_uppercase()), value.replace('\0', ""));
            }
            let output = subprocess::run_command(&mut command, timeout, MAX_OUTPUT_BYTES).await?;
            ensure!(output.status.is_some(), "the hook command timed out after {} s", hook.timeout_secs);
            ensure!(output.status.is_some_and(|status| status.success()), "{}", output.stdout.trim());
        }
        HookAction::Http(url) => {
            let body: serde_json::Map<_, _> =
                event.fields.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
            Client::default().post(url).json(&body).timeout(timeout).send().await?.error_for_status()?;
        }
    }
    Ok(())
}
