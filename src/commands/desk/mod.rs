//! Terminal handoff: makes sessions started with a plain `claude` or `codex` reachable from the chat.

pub mod calls;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, ensure};
use serde_json::{Value, json};
use tetherline_agents::handoff::{HandoffFlag, HookInvocation, hooks};
use tetherline_config::write_private;

use self::calls::{RelayHook, RestartWatcher};
use super::start::poll_until;
use super::status::GetStatus;
use super::{Run, is_called_by_agent};
use crate::context::Context;
use crate::{control, output};

/// Answer your terminal's Claude Code and Codex from the chat when you walk away
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add two hooks to Claude Code's settings, and watch Codex's terminals
    On {
        #[command(flatten)]
        away: AwayThreshold,
        /// Do not ask before changing the settings
        #[arg(short, long)]
        yes: bool,
    },
    /// Undo `desk on`
    Off,
    #[command(hide = true)]
    Hook(AwayThreshold),
}

#[derive(Clone, Copy, clap::Args)]
pub struct AwayThreshold {
    /// You count as away after this long without a key in any terminal
    #[arg(long = "away", value_name = "SECONDS", default_value_t = 120)]
    pub secs: u64,
}

impl Run for Args {
    // The user's hooks run in our own agents too, where they must do nothing, and quietly.
    const FOR_AGENTS: bool = true;

    async fn run(self, context: &Context) -> anyhow::Result<()> {
        if let Some(Action::Hook(away)) = self.action {
            if hooks::is_called_by_terminal() && !is_called_by_agent() {
                // Whatever goes wrong, the terminal carries on with its own dialog.
                if let Ok(Some(reply)) = relay_hook(context, away).await {
                    println!("{reply}");
                }
            }
            return Ok(());
        }
        ensure!(
            !is_called_by_agent(),
            "an agent cannot run this command; only the owner can, in their own terminal"
        );
        let data_dir = context.resolve_data_dir();
        let flag = HandoffFlag::read(&data_dir).await;
        match self.action {
            Some(Action::On { away, yes }) => enable_handoff(context, flag, away, yes)?,
            Some(Action::Off) => disable_handoff(&data_dir, flag)?,
            _ => {}
        }
        let is_running = context.call_if_running(RestartWatcher).await?.is_some();
        match HandoffFlag::read(&data_dir).await {
            Some(HandoffFlag { away_secs, .. }) => {
                println!(
                    "The desk is on: after {away_secs} s without a key, a waiting terminal asks in your chat."
                );
                if !is_running {
                    println!("That needs the daemon: start it with `tetherline start`.");
                }
            }
            None => println!("The desk is off."),
        }
        Ok(())
    }
}

async fn relay_hook(context: &Context, away: AwayThreshold) -> anyhow::Result<Option<Value>> {
    let input: Value = serde_json::from_reader(io::stdin().lock())?;
    loop {
        let hook = HookInvocation {
            input: input.clone(),
            home: hooks::get_config_directory(),
            away_secs: away.secs,
        };
        match context.call_if_running(RelayHook(hook)).await {
            // The dialog is still open, so the next daemon offers it again.
            Err(error) if error.is::<control::DaemonStopped>() => {
                poll_until("the next daemon", async || {
                    context.call_if_running(GetStatus).await.ok().flatten()
                })
                .await?;
            }
            reply => return Ok(reply?.flatten()),
        }
    }
}

/// Adds our hooks to settings of Claude Code.
pub fn add_hooks(settings: &mut Value, data_dir: &Path, away: AwayThreshold) -> anyhow::Result<()> {
    let program = std::env::current_exe()?;
    let data_dir = std::path::absolute(data_dir)?;
    let program = program.to_string_lossy();
    let data_dir = data_dir.to_string_lossy();
    let command = shell_words::join([
        &program,
        "desk",
        "hook",
        "--data-dir",
        &data_dir,
        "--away",
        &away.secs.to_string(),
    ]);
    hooks::install_hooks(settings, &command)
        .context("`hooks` in Claude Code's settings is not in the form that it reads")
}

fn enable_handoff(
    context: &Context,
    flag: Option<HandoffFlag>,
    away: AwayThreshold,
    yes: bool,
) -> anyhow::Result<()> {
    let data_dir = context.resolve_data_dir();
    let path = get_settings_path()?;
    let current = read_settings(&path)?;
    let mut settings = parse_settings(&path, current.as_deref())?;
    add_hooks(&mut settings, &data_dir, away)?;
    let written_settings = format!("{settings:#}\n");
    if let Some(HandoffFlag { settings_path: other, .. }) = &flag {
        ensure!(*other == path, "the desk is on in {}; run `tetherline desk off` first", other.display());
    }
    print_hooks_diff(&path, current.as_deref(), Some(&written_settings));
    ensure!(yes || !output::is_interactive() || output::confirm("Make this change?")?, "nothing was changed");
    ensure!(
        read_settings(&path)? == current,
        "{} was edited meanwhile, and is left as it is; try again",
        path.display()
    );

    let original_settings = strip_hooks(&path, flag.as_ref(), current)?;
    // The settings are written first, since `run` assumes that the hooks exist if the flag does.
    write_settings(&path, &written_settings)?;
    let flag = HandoffFlag { away_secs: away.secs, settings_path: path, original_settings, written_settings };
    Ok(write_private(&HandoffFlag::path(&data_dir), &serde_json::to_string(&flag)?)?)
}

/// Works without `flag`: the hooks remain if the flag was deleted with its data directory.
fn disable_handoff(data_dir: &Path, flag: Option<HandoffFlag>) -> anyhow::Result<()> {
    let path = flag.as_ref().map_or_else(get_settings_path, |flag| Ok(flag.settings_path.clone()))?;
    let current = read_settings(&path)?;
    let restored = strip_hooks(&path, flag.as_ref(), current.clone())?;
    if restored != current {
        print_hooks_diff(&path, current.as_deref(), restored.as_deref());
        match restored {
            Some(text) => write_settings(&path, &text)?,
            None => fs::remove_file(&path)?,
        }
    }
    if flag.is_some() {
        fs::remove_file(HandoffFlag::path(data_dir))?;
    }
    Ok(())
}

fn get_settings_path() -> io::Result<PathBuf> {
    std::path::absolute(hooks::get_config_directory().join("settings.json"))
}

/// Returns the settings without our hooks: the exact original text, unless `current` was edited since.
fn strip_hooks(
    path: &Path,
    flag: Option<&HandoffFlag>,
    current: Option<String>,
) -> anyhow::Result<Option<String>> {
    let Some(current) = current else { return Ok(None) };
    let Some(text) = flag
        .filter(|stored| stored.written_settings == current)
        .map_or(Some(current), |stored| stored.original_settings.clone())
    else {
        return Ok(None);
    };
    let mut settings = parse_settings(path, Some(&text))?;
    Ok(Some(if hooks::remove_hooks(&mut settings) { format!("{settings:#}\n") } else { text }))
}

/// The file is the user's, so it keeps its permissions.
fn write_settings(path: &Path, text: &str) -> anyhow::Result<()> {
    let previous = fs::metadata(path).ok();
    write_private(path, text)
        .and_then(|()| previous.map_or(Ok(()), |metadata| fs::set_permissions(path, metadata.permissions())))
        .with_context(|| format!("cannot write {}; `tetherline run` needs no change to it", path.display()))
}

fn read_settings(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn parse_settings(path: &Path, text: Option<&str>) -> anyhow::Result<Value> {
    let text = text.map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty());
    let settings = text.map_or(Ok(json!({})), serde_json::from_str);
    settings.with_context(|| format!("{} is not JSON, and was left as it is", path.display()))
}

/// Only the changed lines of `hooks` are shown, since the rest of the file may hold keys.
fn print_hooks_diff(path: &Path, before: Option<&str>, after: Option<&str>) {
    let hooks = |text| match parse_settings(path, text).unwrap_or_default().get("hooks") {
        Some(hooks) => format!("\"hooks\": {hooks:#}\n"),
        None => String::new(),
    };
    let before = hooks(before);
    let after = hooks(after);
    let diff = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(0).to_string();
    println!("{}:\n{}", path.display(), output::escape_control_chars(&diff));
}
