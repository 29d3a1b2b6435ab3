//! The global options of every command, which select the config file and the data directory.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tetherline_config::{
    Config, Kinds, LoadResult, Project, expand_home, find_project_for_directory, is_secret_name,
};
use tetherline_runtime::redact;

use crate::control::{self, ControlCall};
use crate::output;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The config file [default: ./config.toml once trusted, then ~/.tetherline/config.toml]
    #[arg(long, global = true, value_name = "FILE", value_parser = path_parser())]
    pub config: Option<PathBuf>,
    /// Where all state is kept, in place of the config's data_dir
    #[arg(long, global = true, value_name = "DIR", value_parser = path_parser())]
    pub data_dir: Option<PathBuf>,
    #[arg(skip)]
    resolved_path: OnceCell<Option<PathBuf>>,
}

impl Context {
    pub fn with_file(&self, path: &Path) -> Self {
        Self { config: Some(path.to_owned()), resolved_path: OnceCell::new(), ..self.clone() }
    }

    /// Returns a copy that also finds a config file which `init` has written since the last lookup.
    pub fn with_refreshed_path(&self) -> Self {
        let path = self.config_path().map(Path::to_owned).or_else(find_home_config);
        Self { resolved_path: OnceCell::from(path), ..self.clone() }
    }

    /// `None` when there is no file, and the current directory is served.
    pub fn config_path(&self) -> Option<&Path> {
        self.resolved_path
            .get_or_init(|| self.config.clone().or_else(find_trusted_local_config).or_else(find_home_config))
            .as_deref()
    }

    /// Loads the config with its warnings and errors, and registers its secrets for redaction.
    pub fn load_config(&self) -> LoadResult {
        let mut loaded = with_kinds(|kinds| match self.config_path() {
            Some(path) => tetherline_config::load(path, kinds),
            None => tetherline_config::load_without_file(kinds),
        });
        if let Some(data_dir) = &self.data_dir {
            loaded.config.data_dir = std::path::absolute(data_dir).unwrap_or_else(|_| data_dir.clone());
        }
        loaded
            .config
            .secrets()
            .into_iter()
            .chain(list_inherited_secrets())
            .for_each(|secret| redact::register(&secret));
        loaded
    }

    /// Loads the config. Fails if it has errors.
    pub fn load_valid_config(&self) -> anyhow::Result<Config> {
        let loaded = self.load_config();
        ensure_no_errors(&loaded)?;
        Ok(loaded.config)
    }

    /// Works even while the config has errors, so that a running daemon can still be reached.
    pub fn resolve_data_dir(&self) -> PathBuf {
        // An agent is given the absolute path, and may be unable to read the config file.
        let from_environment =
            std::env::var_os("TETHERLINE_DATA_DIR").map(PathBuf::from).filter(|dir| dir.is_absolute());
        self.data_dir.clone().or(from_environment).unwrap_or_else(|| self.load_config().config.data_dir)
    }

    /// Makes one call to the running daemon.
    pub async fn call<C: ControlCall>(&self, call: C) -> anyhow::Result<C::Reply> {
        let reply = self.call_if_running(call).await?;
        reply.with_context(|| match ensure_no_errors(&self.load_config()) {
            Err(error) => error.to_string(),
            Ok(()) => format!(
                "no daemon is running for {}; start one with `tetherline start`",
                self.resolve_data_dir().display()
            ),
        })
    }

    pub async fn call_if_running<C: ControlCall>(&self, call: C) -> anyhow::Result<Option<C::Reply>> {
        let Some(mut connection) = control::connect(&self.resolve_data_dir())? else { return Ok(None) };
        connection.call(&call).await.map(Some)
    }

    /// Returns the flags that make another process use the same config file and data directory.
    pub fn to_arguments(&self) -> anyhow::Result<Vec<String>> {
        let mut arguments = Vec::new();
        for (flag, path) in [("--config", self.config_path()), ("--data-dir", self.data_dir.as_deref())] {
            if let Some(path) = path {
                arguments
                    .extend([flag.to_owned(), std::path::absolute(path)?.to_string_lossy().into_owned()]);
            }
        }
        Ok(arguments)
    }
}

/// Returns the secrets that agents inherit from our environment and may repeat in an error.
fn list_inherited_secrets() -> impl Iterator<Item = String> {
    let is_secret =
        |name: &str, value: &str| is_secret_name(name) && value.len() >= 12 && !value.starts_with('/');
    read_environment().filter(move |(name, value)| is_secret(name, value)).map(|(_, value)| value)
}

/// A clap parser for paths that expands `~`, which a shell does not expand in `--flag=~/x`.
pub fn path_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| path.to_str().map_or_else(|| path.clone(), expand_home))
}

pub fn read_environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

pub fn with_kinds<T>(callback: impl FnOnce(Kinds<'_>) -> T) -> T {
    callback(Kinds {
        platforms: &tetherline_platforms::list_kinds(),
        agents: tetherline_agents::list_kinds(),
    })
}

pub fn ensure_no_errors(loaded: &LoadResult) -> anyhow::Result<()> {
    let file = loaded.config.path.as_deref().unwrap_or(Path::new("the config")).display();
    let errors: Vec<_> = loaded.errors.iter().map(|error| format!("{file}: {error}")).collect();
    if errors.is_empty() { Ok(()) } else { bail!(errors.join("\n")) }
}

/// Returns the project called `name`. Without a name: the one that contains `current_dir`, or else the first.
pub fn choose_project<'a>(
    config: &'a Config,
    name: Option<&str>,
    current_dir: &Path,
) -> anyhow::Result<&'a Project> {
    let chosen = match name {
        Some(name) => config.find_project(name),
        None => find_project_for_directory(&config.projects, current_dir).or(config.projects.first()),
    };
    chosen.with_context(|| {
        let names: Vec<_> = config.projects.iter().map(|project| project.name.as_str()).collect();
        format!("there is no project \"{}\"; choose one of {}", name.unwrap_or_default(), names.join(", "))
    })
}

pub fn get_home_config_path() -> PathBuf {
    Config::default().data_dir.join("config.toml")
}

fn find_home_config() -> Option<PathBuf> {
    Some(get_home_config_path()).filter(|path| path.exists())
}

/// Adds `path` to the trust list, so that it is used whenever tetherline runs in its directory.
pub fn trust_config(path: &Path) -> anyhow::Result<()> {
    let path = fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
    let list = fs::read_to_string(get_trust_list_path()).unwrap_or_default();
    tetherline_config::write_private(&get_trust_list_path(), &format!("{list}{}\n", path.display()))?;
    Ok(())
}

/// A cloned repository must not run its own `cmd`, so `./config.toml` is used only once the user trusts it.
fn find_trusted_local_config() -> Option<PathBuf> {
    let path = fs::canonicalize("config.toml").ok().filter(|path| path.is_file())?;
    if fs::canonicalize(get_home_config_path()).is_ok_and(|home| home == path) {
        return None;
    }
    if fs::read_to_string(get_trust_list_path())
        .is_ok_and(|list| list.lines().any(|line| Path::new(line) == path))
    {
        return Some(path);
    }
    if !fs::read_to_string(&path).ok()?.contains("[[projects]]") {
        return None;
    }
    if !output::is_interactive() {
        eprintln!(
            "./config.toml is not used until you run `tetherline config trust` or pass --config config.toml"
        );
        return None;
    }
    let question = "./config.toml can make tetherline run any program. Do you trust it?";
    (output::confirm(question).ok()? && trust_config(&path).is_ok()).then_some(path)
}

fn get_trust_list_path() -> PathBuf {
    get_home_config_path().with_file_name("trusted-configs")
}
