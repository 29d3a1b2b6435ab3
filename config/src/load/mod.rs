//! Loads the config file. An error keeps the daemon from starting; a warning disables one value or component.

mod agent;
mod automation;
mod options;
mod platform;
mod project;
mod providers;
mod report;
mod settings;
mod source;
mod table;
mod unknown_keys;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use tetherline_protocol::agent::AgentKind;
use tetherline_protocol::platform::PlatformKind;

pub use self::platform::{COMMON_PLATFORM_OPTIONS, find_platform_kind};
pub use self::report::Diagnostic;
use self::report::LoadReport;
pub use self::source::list_referenced_variables;
use self::table::TableReader;
pub use self::table::{COMMAS, expand_home};
pub(crate) use self::table::{normalize_key, normalize_text};
use crate::Config;

const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// The types of platform and agent that are built in.
#[derive(Clone, Copy)]
pub struct Kinds<'a> {
    pub platforms: &'a [PlatformKind],
    pub agents: &'a [AgentKind],
}

#[derive(Debug)]
pub struct LoadResult {
    /// What could be read. It must not be served while there are errors.
    pub config: Config,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
    /// Each table and key that was looked for, such as `("queue", "max_depth")`.
    pub known_keys: BTreeSet<(String, &'static str)>,
}

pub fn load(path: &Path, kinds: Kinds<'_>) -> LoadResult {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match read_file(&path) {
        Ok(text) => load_text(&text, Some(&path), kinds),
        Err(reason) => {
            let report = LoadReport::default();
            report.error("", format!("cannot read {}: {reason}", path.display()));
            report.finish(Config { path: Some(path), ..Config::default() })
        }
    }
}

/// `path` is where the text lives or will live. Paths of the daemon's own files are relative to it.
pub fn load_text(text: &str, path: Option<&Path>, kinds: Kinds<'_>) -> LoadResult {
    let mut config = Config { path: path.map(Path::to_owned), ..Config::default() };
    let mut report = LoadReport::default();
    if let Some(values) = source::parse_source(text, &mut report) {
        let root = TableReader::root(&values, &report);
        settings::read_global_settings(&root, &mut config);
        config.projects = project::read_projects(&root, kinds);
        automation::read_automation(&root, &mut config);
        drop(root);
        unknown_keys::report_unknown_keys(&report, &mut config, kinds);
    } else if let Some(line) =
        text.lines().find(|line| line.len() < text.len() && line.trim().starts_with("data_dir"))
    {
        // A daemon that is running on an earlier, valid version of the file must still be found.
        config.data_dir = load_text(line, path, kinds).config.data_dir;
    }
    report.finish(config)
}

/// Serves the current directory with the first agent on `PATH`, or else with one that is built in.
pub fn load_without_file(kinds: Kinds<'_>) -> LoadResult {
    let with_approvals = || kinds.agents.iter().filter(|kind| kind.capabilities.approvals);
    let installed = with_approvals().find(|kind| kind.capabilities.is_conversational && is_installed(kind));
    let kind = installed
        .or_else(|| with_approvals().find(|kind| !kind.capabilities.is_conversational))
        .map_or("", |kind| kind.name);
    let name = toml_edit::Value::from(derive_project_name(&std::env::current_dir().unwrap_or_default()));
    load_text(&format!("[[projects]]\nname = {name}\nagent.type = \"{kind}\""), None, kinds)
}

/// Whether an agent's own program is on `PATH`, or where its installer puts it.
pub fn is_installed(kind: &AgentKind) -> bool {
    [kind.program]
        .iter()
        .chain(kind.fallback_paths)
        .any(|candidate| which::which(expand_home(candidate)).is_ok())
}

/// Derives from `directory` a project name that can be typed after `/project`.
pub fn derive_project_name(directory: &Path) -> String {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "default".to_owned() } else { words.join("-") }
}

fn read_file(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err("there is no such file; `tetherline init` writes one".to_owned())
        }
        Err(error) => Err(error.to_string()),
        Ok(size) if size as u64 > MAX_FILE_BYTES => Err("it is larger than 1 MiB".to_owned()),
        Ok(_) => String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}
