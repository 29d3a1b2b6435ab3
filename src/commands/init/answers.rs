//! The wizard's questions. A flag can answer each; in non-interactive mode the default is used.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use dialoguer::{Input, Password, Select};
use tetherline_config::{Config, derive_project_name, expand_home};
use tetherline_protocol::agent::AgentKind;
use tetherline_protocol::options::ValueType;
use tetherline_protocol::platform::PlatformKind;

use super::Args;
use crate::commands::agents::check_all_agents;
use crate::output::prompt_with_sigchld_blocked;

pub struct Answers {
    pub name: String,
    pub work_dir: PathBuf,
    pub agent: &'static AgentKind,
    pub platform: Option<PlatformKind>,
    pub options: BTreeMap<String, String>,
}

impl Answers {
    pub async fn gather(flags: &Args, config: &Config, is_interactive: bool) -> anyhow::Result<Self> {
        let current_dir = std::env::current_dir()?.to_string_lossy().into_owned();
        let flag_value = flags.work_dir.as_ref().map(|dir| dir.to_string_lossy().into_owned());
        let work_dir = expand_home(&prompt_text(
            flag_value,
            is_interactive,
            "The directory that the agent works in",
            current_dir,
        )?);
        let work_dir = work_dir
            .canonicalize()
            .ok()
            .filter(|dir| dir.is_dir())
            .with_context(|| format!("there is no directory {}; create it first", work_dir.display()))?;
        let name = prompt_text(
            flags.project.clone(),
            is_interactive,
            "A name for this project",
            derive_project_name(&work_dir),
        )?;
        ensure!(
            config.find_project(&name).is_none(),
            "the config already has a project {name}; choose another --project, or pass --force"
        );
        let agent = choose_agent(flags.agent.as_deref(), config, is_interactive).await?;
        let platform = choose_platform(flags.platform.as_deref(), is_interactive)?;
        let pairs = flags
            .set
            .iter()
            .map(|pair| pair.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.to_owned())));
        let mut options: BTreeMap<_, _> = pairs.collect::<Option<_>>().context("--set takes KEY=VALUE")?;
        for (key, value) in [("token", &flags.token), ("allow_from", &flags.allow_from)] {
            options.extend(value.clone().map(|value| (key.to_owned(), value)));
        }
        ensure!(platform.is_some() || options.is_empty(), "those options need a --platform");
        let mut answers = Self { name, work_dir, agent, platform, options };
        answers.complete_options(is_interactive)?;
        Ok(answers)
    }

    pub fn ask_options_again(&mut self) -> anyhow::Result<()> {
        let keys = self.platform.map_or(&[][..], |kind| kind.option_specs);
        self.options.retain(|name, _| !keys.iter().any(|key| key.name == name));
        self.complete_options(true)
    }

    /// WeChat has no credentials to type.
    pub fn signs_in_by_scan(&self) -> bool {
        self.platform.is_some_and(|kind| kind.name == "weixin") && !self.options.contains_key("token")
    }

    /// A platform that can be set up in several ways requires no key, so each is offered.
    fn complete_options(&mut self, is_interactive: bool) -> anyhow::Result<()> {
        let Some(kind) = self.platform.filter(|_| !self.signs_in_by_scan()) else { return Ok(()) };
        let prompts_for_all =
            is_interactive && self.options.is_empty() && kind.option_specs.iter().all(|key| !key.required);
        for key in kind.option_specs.iter().filter(|key| key.required || prompts_for_all) {
            if self.options.contains_key(key.name) {
                continue;
            }
            ensure!(is_interactive, "{} needs --set {}=… ({})", kind.title, key.name, key.help);
            let prompt = format!(
                "{} ({}){}",
                key.name,
                key.help,
                if key.required { "" } else { ", or Enter to skip" }
            );
            let input = match key.value_type {
                ValueType::Secret => prompt_with_sigchld_blocked(|| {
                    Password::new().with_prompt(prompt).allow_empty_password(!key.required).interact()
                })?,
                _ => prompt_with_sigchld_blocked(|| {
                    Input::<String>::new().with_prompt(prompt).allow_empty(!key.required).interact_text()
                })?,
            };
            if !input.trim().is_empty() {
                self.options.insert(key.name.to_owned(), input.trim().to_owned());
            }
        }
        Ok(())
    }
}

fn prompt_text(
    flag_value: Option<String>,
    is_interactive: bool,
    question: &str,
    default: String,
) -> anyhow::Result<String> {
    match flag_value {
        None if is_interactive => {
            Ok(Input::new().with_prompt(question).default(default).interact_text()?.trim().to_owned())
        }
        flag_value => Ok(flag_value.unwrap_or(default)),
    }
}

async fn choose_agent(
    flag_value: Option<&str>,
    config: &Config,
    is_interactive: bool,
) -> anyhow::Result<&'static AgentKind> {
    let kinds = tetherline_agents::list_kinds();
    if let Some(name) = flag_value {
        return kinds
            .iter()
            .find(|kind| kind.matches_name(name))
            .with_context(|| format!("there is no agent {name}; `tetherline agents` lists them"));
    }
    eprintln!("Looking for agents…");
    let mut found = Vec::new();
    for (kind, readiness) in
        kinds.iter().zip(check_all_agents(config).await).filter(|(kind, _)| kind.capabilities.approvals)
    {
        match readiness.reason {
            None => found.push((!kind.capabilities.is_conversational, false, kind, kind.title.to_owned())),
            Some(reason) if tetherline_config::is_installed(kind) => {
                found.push((false, true, kind, format!("{} ({reason})", kind.title)))
            }
            Some(_) => {}
        }
    }
    // Coding agents that are ready come first, and the built-in shell last.
    found.sort_by_key(|(is_shell, is_not_ready, ..)| (*is_shell, *is_not_ready));
    let labels = found.iter().map(|(.., label)| label);
    let chosen = if is_interactive && found.len() > 1 {
        prompt_with_sigchld_blocked(|| {
            Select::new().with_prompt("The agent").items(labels).default(0).interact()
        })?
    } else {
        0
    };
    let (.., kind, label) =
        found.get(chosen).context("no agent was found; `tetherline agents` says how to get one")?;
    eprintln!("The agent is {label}.");
    if !kind.capabilities.is_conversational {
        eprintln!("`tetherline agents` says how to get a coding agent.");
    }
    Ok(kind)
}

fn choose_platform(flag_value: Option<&str>, is_interactive: bool) -> anyhow::Result<Option<PlatformKind>> {
    let kinds = tetherline_platforms::list_kinds();
    match flag_value {
        Some(name) if name.eq_ignore_ascii_case("none") => Ok(None),
        Some(name) => {
            let names = || kinds.iter().map(|kind| kind.name).collect::<Vec<_>>().join(", ");
            let kind = tetherline_config::find_platform_kind(&kinds, name);
            Ok(Some(
                *kind.with_context(|| {
                    format!("there is no platform {name}; choose one of {}, none", names())
                })?,
            ))
        }
        None if is_interactive => {
            let titles =
                kinds.iter().map(|kind| kind.title).chain(["None: only the web app and this terminal"]);
            Ok(kinds
                .get(prompt_with_sigchld_blocked(|| {
                    Select::new().with_prompt("The chat platform").items(titles).default(0).interact()
                })?)
                .copied())
        }
        None => Ok(None),
    }
}
