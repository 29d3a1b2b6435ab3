//! Runs one real turn on an agent, independently of the daemon and its sessions.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tetherline_agents::Launcher;
use tetherline_config::Config;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, AgentProcess, Agents, ExcludedSecrets, Launch, Outcome, Prompt, Settings,
};
use tokio::sync::Notify;

use super::Check;
use crate::commands::agents::resolve_program;

const TURN_TIMEOUT: Duration = Duration::from_secs(180);

pub async fn run_smoke_test(
    config: &Config,
    agent: &str,
    prompt: String,
    mode: Option<String>,
    cwd: Option<PathBuf>,
) -> anyhow::Result<Check> {
    let temp_directory = tempfile::tempdir()?;
    let launcher = Launcher::new(temp_directory.path());
    launcher.protect_secrets(config);
    let kind = launcher
        .find_kind(agent)
        .with_context(|| format!("there is no agent {agent}; `tetherline agents` lists them"))?;
    let modes = || kind.modes.iter().map(|mode| mode.name).collect::<Vec<_>>().join(", ");
    let mode = mode.map(|mode| {
        kind.find_mode(&mode).with_context(|| format!("there is no mode {mode}; choose one of {}", modes()))
    });
    let project = config.projects.iter().find(|project| project.program.kind == kind.name);
    if let Some((name, reason)) =
        project.and_then(|entry| Some((&entry.name, entry.disabled_reason.as_ref()?)))
    {
        bail!("the project {name} is down: {reason}");
    }
    let mut launch = Launch {
        program: resolve_program(config, kind),
        settings: Settings {
            mode: mode.transpose()?.map(|mode| mode.name.to_owned()),
            ..project.map(|project| project.settings.clone()).unwrap_or_default()
        },
        excluded_secrets: ExcludedSecrets(config.excluded_secrets()),
        files_dir: temp_directory.path().to_owned(),
        ..Launch::default()
    };
    if let Some(cwd) = cwd {
        launch.program.work_dir = std::path::absolute(cwd)?;
    }
    if let Some(settings) = launcher.find_untrusted_settings(&launch.program).await {
        bail!(
            "{} has its own agent settings and is no configured `work_dir`; pass another directory with --cwd",
            settings.directory.display()
        );
    }
    let wakeup = Arc::new(Notify::new());
    let waker = wakeup.clone();
    let turn = async {
        let mut process =
            launcher.launch(&"trial".into(), &launch, Arc::new(move || waker.notify_one())).await?;
        let result = tokio::select! {
            result = tokio::time::timeout(TURN_TIMEOUT, run_turn(&mut *process, prompt, &wakeup)) => {
                result.unwrap_or_else(|_| Err(anyhow!("the turn timed out after {} s", TURN_TIMEOUT.as_secs())))
            }
            _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        };
        process.terminate().await;
        result
    };
    Ok(match turn.await {
        Ok(result) => Check::ok(kind.name, result),
        Err(error) => Check::fail(
            kind.name,
            format!("{error:#}"),
            format!("see whether {} works by itself in this shell", kind.title),
        ),
    })
}

async fn run_turn(process: &mut dyn AgentProcess, text: String, wakeup: &Notify) -> anyhow::Result<String> {
    let mut commands = vec![AgentCommand::Prompt(Prompt { text, ..Prompt::default() })];
    loop {
        let step = process.step(std::mem::take(&mut commands)).await?;
        process.confirm_commit();
        for event in step.events {
            match event {
                AgentEvent::InputRequested(_) => {
                    return Ok("it works, and asked for an approval, which a trial does not give".to_owned());
                }
                AgentEvent::Exited(failure) => bail!(failure),
                AgentEvent::TurnEnded(end) => match end.outcome {
                    Outcome::Failed(failure) => bail!(failure),
                    Outcome::Completed | Outcome::Interrupted => {
                        return Ok(format!("it answered: {}", end.text.trim()));
                    }
                },
                _ => {}
            }
        }
        wakeup.notified().await;
    }
}
