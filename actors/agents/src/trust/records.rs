//! Reads the trust decisions that users made in an agent's own terminal interface.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tetherline_protocol::agent::Program;

use crate::transcript::get_directory_variable;

/// Returns whether the agent's own record trusts `directory`, or `None` if it has no entry for it.
/// An entry also covers subdirectories in the same git repository, but no nested repository.
pub fn read_trust_record(program: &Program, directory: &Path) -> Option<bool> {
    let get_variable = |name| get_directory_variable(&program.env, name);
    let read_json = |path: PathBuf| serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok();
    let root_index = directory.ancestors().position(|parent| parent.join(".git").exists());
    let mut keys = directory.ancestors().take(root_index.unwrap_or(0) + 1).filter_map(Path::to_str);
    match program.kind.as_str() {
        "claudecode" => {
            let config_dir = get_variable("CLAUDE_CONFIG_DIR").or_else(|| get_variable("HOME"))?;
            let record = read_json(config_dir.join(".claude.json"))?;
            keys.any(|key| record["projects"][key]["hasTrustDialogAccepted"] == true).then_some(true)
        }
        "codex" => {
            let codex_home = program.options.get_str("codex_home").map(PathBuf::from);
            let codex_home = codex_home.or_else(|| get_variable("CODEX_HOME"));
            let codex_home = codex_home.or_else(|| Some(get_variable("HOME")?.join(".codex")))?;
            let record: Value =
                toml_edit::de::from_str(&fs::read_to_string(codex_home.join("config.toml")).ok()?).ok()?;
            keys.find_map(|key| Some(record["projects"][key]["trust_level"].as_str()? == "trusted"))
        }
        "gemini" => {
            let home = get_variable("GEMINI_CLI_HOME").or_else(|| get_variable("HOME"))?;
            let record = read_json(home.join(".gemini/trustedFolders.json"))?;
            keys.find_map(|key| Some(record[key].as_str()? != "DO_NOT_TRUST"))
        }
        _ => None,
    }
}
