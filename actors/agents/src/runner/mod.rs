//! Runners: a command prefix through which a keeper is started somewhere else.

pub mod calls;
mod sandbox;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::Failure;

pub use self::sandbox::Sandbox;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Runner {
    /// The prefix as the config gives it.
    #[serde(rename = "name")]
    pub name: String,
    #[serde(rename = "prefix")]
    pub prefix: Vec<String>,
    /// It is on this machine and sees the received files where they are.
    #[serde(rename = "is_sandbox")]
    pub is_sandbox: bool,
    /// The local directory of received files, and the directory on the runner that they are copied to.
    #[serde(rename = "files")]
    pub file_directories: Option<(PathBuf, PathBuf)>,
}

impl Runner {
    /// `None` for this machine.
    pub fn from_argv(argv: &[String], sandbox: &Sandbox<'_>) -> Result<Option<Self>, Failure> {
        let Some((program, args)) = argv.split_first() else { return Ok(None) };
        let engine = Path::new(program).file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_sandbox = engine == "bwrap";
        let args =
            if is_sandbox { sandbox.build_arguments(args)? } else { add_preset_arguments(engine, args) };
        let prefix = [program.clone()].into_iter().chain(args).collect();
        Ok(Some(Self { name: argv.join(" "), prefix, is_sandbox, file_directories: None }))
    }

    /// Where a received file is copied to.
    pub fn to_remote_path(&self, file: &Path) -> Option<PathBuf> {
        let (local, remote) = self.file_directories.as_ref()?;
        Some(remote.join(file.strip_prefix(local).ok()?))
    }
}

/// Adds the arguments that `engine` needs to carry a plain stream and never prompt on a terminal.
fn add_preset_arguments(engine: &str, args: &[String]) -> Vec<String> {
    let mut args = args.to_vec();
    let exec = args.iter().position(|arg| arg == "exec");
    let (index, added): (usize, &[&str]) = match (engine, exec) {
        ("ssh", _) => (0, &["-T", "-o", "BatchMode=yes"]),
        ("docker" | "podman" | "kubectl", Some(exec)) => (exec + 1, &["-i"]),
        ("docker" | "podman" | "kubectl", None) => (0, &["exec", "-i"]),
        _ => (0, &[]),
    };
    args.splice(index..index, added.iter().map(ToString::to_string));
    if engine == "kubectl" && !args.iter().any(|arg| arg == "--") {
        args.push("--".into());
    }
    args
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn presets_add_required_arguments() {
        let cases = [
            ("ssh -p 22 box", "-T -o BatchMode=yes -p 22 box"),
            ("docker agents", "exec -i agents"),
            ("podman --remote exec -u me agents", "--remote exec -i -u me agents"),
            ("kubectl -n team agent-0", "exec -i -n team agent-0 --"),
            ("kubectl exec agent-0 -- nice", "exec -i agent-0 -- nice"),
            ("sudo -n -iu agent", "-n -iu agent"),
        ];
        for (configured, expected) in cases {
            let argv = shell_words::split(configured).unwrap();
            assert_eq!(add_preset_arguments(&argv[0], &argv[1..]).join(" "), expected);
        }
    }
}
