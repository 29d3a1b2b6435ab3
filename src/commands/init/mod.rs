mod answers;
mod template;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use tetherline_config::{Config, LoadResult, back_up_config, write_private};
use tetherline_protocol::hub::Role;
use tetherline_runtime::redact;

use self::answers::Answers;
use super::pair::CreatePairingCode;
use super::ping::ping_all;
use super::reload::{Reload, ensure_same_warnings};
use super::{Run, start};
use crate::context::{Context, ensure_no_errors, get_home_config_path, path_parser, with_kinds};
use crate::output::{confirm, is_interactive};

/// Set up a project and a chat platform, start the daemon, and pair
///
/// It asks for whatever the flags leave open. Run it again to add another project.
#[derive(clap::Args)]
pub struct Args {
    /// The agent's directory [default: the current one]
    #[arg(long, value_name = "DIR", value_parser = path_parser())]
    work_dir: Option<PathBuf>,
    /// The project's name [default: that of its directory]
    #[arg(short, long, alias = "name")]
    project: Option<String>,
    /// The agent's type [default: the first that is ready]
    #[arg(long)]
    agent: Option<String>,
    /// The platform's type, or none for only the web app and the terminal
    #[arg(long)]
    platform: Option<String>,
    /// One of the platform's options, such as app_id=… or token='${BOT_TOKEN}'; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Short for --set token=…
    #[arg(long)]
    token: Option<String>,
    /// The ids of people to let in without pairing
    #[arg(long, value_name = "ID,ID")]
    allow_from: Option<String>,
    /// Take the defaults and ask nothing
    #[arg(short, long)]
    yes: bool,
    /// Do not try the credentials
    #[arg(long)]
    no_check: bool,
    /// Do not start the daemon
    #[arg(long)]
    no_start: bool,
    /// Replace the config file instead of adding to it; the old one is kept beside it
    #[arg(long)]
    force: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let path =
            std::path::absolute(context.config_path().map_or_else(get_home_config_path, Path::to_owned))?;
        let context = context.with_file(&path);
        let appends = path.exists() && !self.force;
        let (before, config) = match appends {
            true => (
                std::fs::read_to_string(&path)?,
                context.load_valid_config().context("mend the config, or pass --force")?,
            ),
            false => (template::render_header(context.data_dir.as_deref())?, Config::default()),
        };
        let should_prompt = !self.yes && is_interactive();
        let mut answers = Answers::gather(&self, &config, should_prompt).await?;
        let text = loop {
            let text = format!("{}\n\n{}", before.trim_end(), template::render_project(&answers));
            let loaded = with_kinds(|kinds| tetherline_config::load_text(&text, Some(&path), kinds));
            ensure_no_errors(&loaded)?;
            match self.check_new_project(loaded, before.trim_end().lines().count(), &answers).await {
                Ok(()) => break text,
                Err(error) if should_prompt && confirm(&format!("{error}. Enter the options again?"))? => {
                    answers.ask_options_again()?
                }
                Err(error) => bail!("{error}\nNothing was written. Correct that, or pass --no-check."),
            }
        };
        let lock = tetherline_config::lock_config_directory(&path)?;
        if self.force && path.exists() {
            println!("The old config is kept as {}.", back_up_config(&path)?.display());
        } else if let Ok(current_text) = std::fs::read_to_string(&path) {
            ensure!(
                current_text == before,
                "{} changed meanwhile, so nothing was written; run this again",
                path.display()
            );
        }
        write_private(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
        drop(lock);
        println!(
            "{} the project {} in {}.",
            if appends { "Added" } else { "Wrote" },
            answers.name,
            path.display()
        );
        if self.no_start {
            println!("`tetherline start` runs it.");
            return Ok(());
        }
        serve_and_pair(&context, &answers).await
    }
}

impl Args {
    /// Looks only at the new project, which follows the first `old_lines` lines.
    async fn check_new_project(
        &self,
        loaded: LoadResult,
        old_lines: usize,
        answers: &Answers,
    ) -> anyhow::Result<()> {
        let LoadResult { mut config, warnings, .. } = loaded;
        config.secrets().iter().for_each(|secret| redact::register(secret));
        let new_warnings =
            warnings.iter().filter(|warning| warning.line.is_some_and(|line| line > old_lines));
        new_warnings.for_each(|warning| eprintln!("warning: {}: {}", warning.key, warning.message));
        if self.no_check || answers.signs_in_by_scan() {
            return Ok(());
        }
        config.projects = config.projects.pop().into_iter().collect();
        for result in ping_all(&config).await {
            ensure!(result.ok, "{} did not work: {}", result.bot.platform(), result.detail);
            println!("The credentials work: the bot is {}.", result.detail);
        }
        Ok(())
    }
}

async fn serve_and_pair(context: &Context, answers: &Answers) -> anyhow::Result<()> {
    if context.call_if_running(super::status::GetStatus).await?.is_some_and(|report| !report.terminal_only) {
        ensure_same_warnings(context, &context.call(Reload::default()).await?)?;
        println!("The running daemon has taken it up.");
    } else {
        start::start_daemon(context, &std::env::current_exe()?).await?;
    }
    if answers.signs_in_by_scan() {
        println!("Now run `tetherline wechat login`. The account that scans its code becomes the owner.");
    } else {
        print!(
            "{}",
            context.call(CreatePairingCode { role: Role::Owner, project: None }).await?.format_instructions()
        );
    }
    println!("`tetherline daemon install` makes it start with the machine.");
    Ok(())
}
