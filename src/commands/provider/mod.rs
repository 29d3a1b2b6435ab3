mod cc_switch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde_json::json;
use tetherline_config::{COMMAS, Config, EditError, Project, Provider};
use tetherline_runtime::clock;
use tetherline_store::audit::{self, AuditRecord};
use tetherline_store::{Durability, Store};

use super::Run;
use super::reload::{Reload, ensure_same_warnings};
use crate::context::{Context, choose_project, path_parser};
use crate::output::{format_table, is_interactive, print_json};

/// Add, list, switch, remove or import model providers
#[derive(clap::Args)]
pub struct Args {
    /// The project; needed where there are several
    #[arg(short, long, global = true)]
    project: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add one. The names glm, kimi, minimax and deepseek need only a key
    Add(New),
    /// List them, without their keys
    #[command(alias = "ls")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make one the project's default
    #[command(alias = "use")]
    Switch(Named),
    /// Go back to the agent's own login
    Clear,
    /// Remove one
    #[command(aliases = ["rm", "delete"])]
    Remove(Named),
    /// Copy them from cc-switch
    Import {
        /// Its database [default: where cc-switch keeps it]
        #[arg(long, value_name = "FILE", value_parser = path_parser())]
        db_path: Option<PathBuf>,
        /// Only the providers of this app
        #[arg(long = "type", value_parser = ["claude", "codex"], ignore_case = true)]
        app: Option<String>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Named {
    /// The provider's name
    #[arg(value_name = "NAME")]
    word: Option<String>,
    /// The same, as cc-connect takes it
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Args)]
struct New {
    #[command(flatten)]
    named: Named,
    /// The key, or '${VARIABLE}'; asked for if it is left out
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// The address of its API
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model to use
    #[arg(long)]
    model: Option<String>,
    /// Variables for the agent
    #[arg(long, value_name = "K=V,K=V")]
    env: Vec<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let config = context.load_valid_config()?;
        let named = self.project.as_deref();
        let (path, project) = match self.action {
            Action::List { json } => return print_providers(&config, named, json),
            _ => resolve_target(&config, named)?,
        };
        let change = match self.action {
            Action::List { .. } => return Ok(()),
            Action::Add(new) => {
                let provider = new.into_provider(&project.program.kind)?;
                tetherline_config::add_provider(path, &project.name, &provider)?;
                format!("added {0}; `tetherline provider switch {0}` makes it the default", provider.name)
            }
            Action::Switch(named) => {
                let name = named.into_name();
                let provider = project.resolve_provider(&name, &project.program.kind);
                let provider = provider.with_context(|| {
                    format!("there is no provider {name}; see `tetherline provider list`")
                })?;
                tetherline_config::set_active_provider(path, &project.name, Some(&provider.name))?;
                format!("switched to {}", provider.name)
            }
            Action::Clear => {
                tetherline_config::set_active_provider(path, &project.name, None)?;
                "switched to the agent's own login".to_owned()
            }
            Action::Remove(named) => {
                let name = named.into_name();
                tetherline_config::remove_provider(path, &project.name, &name)?;
                format!("removed {name}")
            }
            Action::Import { db_path, app } => {
                import_providers(path, project, cc_switch::read_providers(db_path, app.as_deref())?)?
            }
        };
        let detail = format!("{}: {change}", project.name);
        println!("{detail}");
        reload_and_audit(context, path, detail).await
    }
}

impl Named {
    fn into_name(self) -> String {
        self.word.or(self.name).unwrap_or_default()
    }
}

impl New {
    fn into_provider(self, kind: &str) -> anyhow::Result<Provider> {
        let env = parse_variables(&self.env.join(","))
            .context("--env takes NAME=VALUE pairs, separated by commas")?;
        let mut api_key = self.api_key;
        if api_key.is_none() && self.env.is_empty() && is_interactive() {
            api_key = Some(
                dialoguer::Password::new().with_prompt("API key").allow_empty_password(true).interact()?,
            );
        }
        let api_key = api_key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        ensure!(
            api_key.is_some() || self.base_url.is_some() || !self.env.is_empty(),
            "give --api-key, --base-url or --env"
        );
        let name = self.named.into_name();
        let base_url = self.base_url;
        let model = self.model;
        Ok(Provider { name, api_key, base_url, model, env, ..Provider::default() }
            .validate_and_complete(kind)?)
    }
}

/// A segment with no `=` belongs to the previous value, as in `NO_PROXY=a,b`.
fn parse_variables(input: &str) -> Option<BTreeMap<String, String>> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for segment in input.split(COMMAS).filter(|segment| !segment.is_empty()) {
        match segment.split_once('=') {
            Some((name, value)) => pairs.push((name.trim().to_owned(), value.to_owned())),
            None => pairs.last_mut()?.1.extend([",", segment]),
        }
    }
    Some(pairs.into_iter().collect())
}

fn resolve_target<'a>(
    config: &'a Config,
    project_name: Option<&str>,
) -> anyhow::Result<(&'a Path, &'a Project)> {
    let path = config
        .path
        .as_deref()
        .context("there is no config file to keep providers in; run `tetherline init`")?;
    ensure!(
        project_name.is_some() || config.projects.len() == 1,
        "there are several projects; name one with --project"
    );
    Ok((path, choose_project(config, project_name, path)?))
}

fn print_providers(config: &Config, project_name: Option<&str>, json: bool) -> anyhow::Result<()> {
    let projects = match project_name {
        Some(_) => vec![choose_project(config, project_name, &config.data_dir)?],
        None => config.projects.iter().collect(),
    };
    let entries = projects.iter().flat_map(|project| {
        let usable = project.providers.iter().filter_map(|provider| provider.resolve(&project.program.kind));
        usable.map(|provider| {
            (&project.name, project.active_provider.as_ref() == Some(&provider.name), provider)
        })
    });
    let entries: Vec<_> = entries.collect();
    if json {
        let entry = |(project, active, resolved): (_, _, tetherline_protocol::agent::Provider)| json!({ "project": project, "name": resolved.name, "active": active, "base_url": resolved.base_url, "model": resolved.model });
        return print_json(&entries.into_iter().map(entry).collect::<Vec<_>>());
    }
    if entries.is_empty() {
        println!(
            "There are no providers, so agents use their own login. `tetherline provider add NAME` adds one."
        );
    }
    let rows = entries.into_iter().map(|(project, active, resolved)| {
        let active = if active { "active" } else { "" }.to_owned();
        [
            project.clone(),
            resolved.name,
            resolved.base_url.unwrap_or_default(),
            resolved.model.unwrap_or_default(),
            active,
        ]
    });
    print!("{}", format_table(rows));
    Ok(())
}

fn import_providers(
    path: &Path,
    project: &Project,
    mut found: Vec<cc_switch::Entry>,
) -> anyhow::Result<String> {
    let is_compatible = |entry: &cc_switch::Entry| {
        entry.provider.as_ref().is_ok_and(|imported| imported.resolve(&project.program.kind).is_some())
    };
    // Of two with one name, the one that this project can use gets it.
    found.sort_by_key(|entry| !is_compatible(entry));
    let mut added = 0;
    for entry in found {
        let is_usable = is_compatible(&entry);
        let status = match entry
            .provider
            .map(|provider| tetherline_config::add_provider(path, &project.name, &provider))
        {
            Ok(Ok(())) => {
                added += 1;
                match (is_usable, entry.is_current) {
                    (false, _) => "imported, for another agent than this project's",
                    (true, true) => "imported; it is the current one in cc-switch",
                    (true, false) => "imported",
                }
            }
            Ok(Err(EditError::ProviderExists(_))) => "skipped: that name is taken",
            Ok(Err(error)) => return Err(error.into()),
            Err(reason) => reason,
        };
        print!("{}", format_table([[entry.name, status.to_owned()]]));
    }
    Ok(format!("imported {added} from cc-switch"))
}

/// Makes a running daemon reload the config, and audits the change whether or not one is running.
async fn reload_and_audit(context: &Context, path: &Path, detail: String) -> anyhow::Result<()> {
    let action = "provider".to_owned();
    let loaded = context.load_config();
    let provider_warnings = loaded.warnings.iter().filter(|warning| warning.key.contains("provider"));
    provider_warnings.for_each(|warning| eprintln!("warning: {warning}"));
    if let Some(warnings) =
        context.call_if_running(Reload { change: Some((action.clone(), detail.clone())) }).await?
    {
        let daemon_warnings: Vec<_> = warnings.into_iter().filter(|text| text.contains("provider")).collect();
        return ensure_same_warnings(context, &daemon_warnings);
    }
    // Another such command may have the store open.
    let _lock = tetherline_config::lock_config_directory(path)?;
    let record = AuditRecord {
        at: clock::now(),
        project: None,
        actor: super::audit::ACTOR.to_owned(),
        action,
        detail,
    };
    let store = Store::open(&loaded.config.data_dir)?;
    Ok(store.write(Durability::Synced, move |db| audit::insert(db, &record)).await?)
}
