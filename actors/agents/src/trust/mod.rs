//! Finds the agent settings that a directory supplies and that nobody has trusted yet.
//! The synchronous functions here block.

mod records;
mod scan;

use std::fs;
use std::path::{Path, PathBuf};

use tetherline_protocol::agent::{DirectorySettings, Program};

use self::records::read_trust_record;

/// An internal program option, set when the agent's own record marks the directory as untrusted.
pub const DISTRUSTED_OPTION: &str = "#distrusted";

/// Settings paths that several agents read, relative to the work directory or one of its parents.
const SHARED_SETTINGS_PATHS: &[&str] = &[
    ".mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/plugins",
    ".claude/skills",
];

/// Returns the paths from which an agent of `kind` loads hooks, MCP servers, plugins or rules.
pub fn list_settings_paths(kind: &str) -> Vec<String> {
    let own_paths: &[&str] = match kind {
        "shell" | "command" => return Vec::new(),
        "claudecode" => &[],
        "codex" => return vec![".codex".to_owned()],
        "aider" => return [".aider.conf.yml", ".aider.model.settings.yml", ".env"].map(str::to_owned).into(),
        "crush" => return ["crush.json", ".crush.json"].map(str::to_owned).into(),
        "opencode" => &[".opencode", "opencode.json", "opencode.jsonc"],
        "copilot" => &[
            ".copilot",
            ".github/copilot",
            ".github/hooks",
            ".github/extensions",
            ".github/mcp.json",
            ".github/lsp.json",
        ],
        "kimi" => &[".kimi", ".kimi-code"],
        "goose" => &[".goose", ".agents/plugins"],
        "acp" => &[".codex", ".cursor", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"],
        _ => &[".NAME"],
    };
    SHARED_SETTINGS_PATHS.iter().chain(own_paths).map(|path| path.replace("NAME", kind)).collect()
}

/// Returns whether the agent's own record on this machine marks `program.work_dir` as untrusted.
pub async fn is_distrusted(program: &Program) -> bool {
    let program = program.clone();
    let read_record = move || read_trust_record(&program, &program.work_dir.canonicalize().ok()?);
    matches!(tokio::task::spawn_blocking(read_record).await, Ok(Some(false)))
}

/// What counts as trusted without an owner's confirmation.
#[derive(Clone, Default)]
pub struct TrustPolicy {
    /// Each `work_dir` that the config names.
    pub configured_work_dirs: Vec<PathBuf>,
    /// Where tetherline creates git worktrees.
    pub worktrees_dir: PathBuf,
}

impl TrustPolicy {
    /// Returns `None` if `program.work_dir` is trusted or supplies no settings.
    pub fn find_untrusted_settings(&self, program: &Program) -> Option<DirectorySettings> {
        let work_dir = program.work_dir.canonicalize().ok()?;
        let configured: Vec<_> =
            self.configured_work_dirs.iter().filter_map(|directory| directory.canonicalize().ok()).collect();
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        // The settings in the home directory are the user's own, and apply in every directory.
        let is_trusted = |directory: &Path| {
            configured.contains(&self.resolve_worktree(directory))
                || home.as_ref().is_some_and(|home| home.starts_with(directory))
        };
        if is_trusted(&work_dir) {
            return None;
        }
        let directories = work_dir.ancestors().take_while(|directory| !is_trusted(directory));
        let (files, digest) = scan::scan_settings(directories, &list_settings_paths(&program.kind));
        let directory = self.resolve_worktree(&work_dir);
        let needs_confirmation = !files.is_empty() && read_trust_record(program, &directory) != Some(true);
        needs_confirmation.then_some(DirectorySettings { directory, files, digest })
    }

    /// Maps a path in one of tetherline's worktrees to the same path in its repository, whose trust
    /// the worktree shares. Any other path is returned unchanged.
    fn resolve_worktree(&self, directory: &Path) -> PathBuf {
        let resolve = || {
            let worktrees_dir = self.worktrees_dir.canonicalize().ok()?;
            let root = directory.ancestors().find(|root| root.parent() == Some(&worktrees_dir))?;
            let git_file = fs::read_to_string(root.join(".git")).ok()?;
            let git_dir = root.join(git_file.strip_prefix("gitdir:")?.trim());
            // `git_dir` is REPOSITORY/.git/worktrees/NAME.
            let repository = git_dir.ancestors().nth(3)?.canonicalize().ok()?;
            Some(repository.join(directory.strip_prefix(root).ok()?).components().collect())
        };
        resolve().unwrap_or_else(|| directory.to_owned())
    }
}
