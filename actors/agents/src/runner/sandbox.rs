//! The `bwrap` preset: a sandbox that sees the system, the work directory and the agent's own settings, but
//! no other part of the home directory and none of tetherline's files.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tetherline_protocol::agent::{AgentKind, Failure, Launch};

use crate::keeper::relay::HOSTED_RUNS_DIRECTORY;
use crate::trust::list_settings_paths;

const SYSTEM_PATHS: &[&str] =
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/run/systemd/resolve"];
const GIT_SETTINGS: &[&str] = &[".git/config", ".git/hooks"];
/// Relative to the home directory.
const USER_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/rules",
    ".gemini/settings.json",
];
const SANDBOX_BIN_DIRECTORY: &str = "/run/tetherline";

pub struct Sandbox<'a> {
    pub kind: &'a AgentKind,
    pub launch: &'a Launch,
    /// The run's directory, which a later sandbox shares to reach the keeper.
    pub dir: &'a Path,
    pub own_executable: &'a Path,
    /// The config file and the data directory.
    pub private_paths: &'a [PathBuf],
}

#[derive(Default)]
struct Mounts {
    args: Vec<String>,
    /// The real path and the mount point of each bound directory.
    bound: Vec<(PathBuf, PathBuf)>,
}

impl Sandbox<'_> {
    /// Builds the `bwrap` arguments. `extra` are the user's own; they can bind more paths, but no private
    /// one.
    pub fn build_arguments(&self, extra: &[String]) -> Result<Vec<String>, Failure> {
        let program = &self.launch.program;
        let home = env::home_dir().unwrap_or_else(|| "/home/agent".into());
        let path =
            program.env.get("PATH").map(Into::into).or_else(|| env::var_os("PATH")).unwrap_or_default();
        let mut mounts = Mounts::default();
        mounts.add_args(["--unshare-all", "--share-net", "--new-session", "--cap-drop", "ALL"]);
        mounts.add_args(["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--unsetenv", "TMPDIR"]);
        mounts.add_args([
            "--tmpfs".as_ref(),
            home.as_os_str(),
            "--setenv".as_ref(),
            "HOME".as_ref(),
            home.as_os_str(),
        ]);

        let name = program.cmd.first().map_or(self.kind.program, String::as_str);
        let installed = which::which_in(name, Some(&path), &program.work_dir).ok();
        let installed = installed
            .iter()
            .flat_map(|found| [find_installation_root(found), found.parent().map(Into::into)])
            .flatten();
        let readable = SYSTEM_PATHS.iter().map(PathBuf::from).chain(env::split_paths(&path)).chain(installed);
        for directory in readable
            .chain([home.join(".gitconfig")])
            .filter(|path| path.is_absolute() && !home.starts_with(path))
        {
            mounts.bind("--ro-bind", &directory);
        }
        mounts.mask_private_paths(self.private_paths)?;

        let settings = list_home_settings_paths(self.kind);
        if let Some(sessions) = settings.first() {
            // If it were created inside the sandbox, it would be lost with the sandbox.
            let _ = DirBuilder::new().recursive(true).mode(0o700).create(home.join(sessions));
        }
        for relative_path in &settings {
            mounts.bind("--bind", &home.join(relative_path));
        }
        mounts.bind("--bind", &program.work_dir);
        // What the agent wrote to these would run outside the sandbox when the user next starts
        // git or the agent there.
        let project_paths = list_settings_paths(self.kind.name)
            .into_iter()
            .chain(GIT_SETTINGS.iter().map(|path| (*path).to_owned()));
        let user_paths = USER_SETTINGS.iter().map(|path| home.join(path));
        let user_paths =
            user_paths.filter(|path| settings.iter().any(|directory| path.starts_with(home.join(directory))));
        let mut paths: Vec<_> =
            project_paths.map(|path| program.work_dir.join(path)).chain(user_paths).collect();
        // Binding a path that goes through a link would expose the link's target.
        paths.retain(|path| is_link_free(path, &[&program.work_dir, &home]));
        // A mount point cannot be renamed, so the parent cannot be replaced either.
        let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        for parent in parents.into_iter().filter(|parent| *parent != program.work_dir) {
            mounts.add_args(["--bind".as_ref(), parent.as_os_str(), parent.as_os_str()]);
        }
        for path in &paths {
            mounts.add_args(["--ro-bind".as_ref(), path.as_os_str(), path.as_os_str()]);
        }
        mounts.add_args(extra);
        mounts.record_binds(extra);
        mounts.mask_private_paths(self.private_paths)?;

        if self.launch.files_dir.is_absolute() {
            mounts.bind("--ro-bind", &self.launch.files_dir);
        }
        let hosted = home.join(HOSTED_RUNS_DIRECTORY).join(self.dir.file_name().unwrap_or_default());
        mounts.add_args(["--bind".as_ref(), self.dir.as_os_str(), hosted.as_os_str()]);
        mounts.add_args([
            "--ro-bind".as_ref(),
            self.own_executable.as_os_str(),
            format!("{SANDBOX_BIN_DIRECTORY}/tetherline").as_ref(),
        ]);
        mounts.add_args([
            "--setenv",
            "PATH",
            &format!("{SANDBOX_BIN_DIRECTORY}:{}", path.display()),
            "--chdir",
            "/",
        ]);
        Ok(mounts.args)
    }
}

impl Mounts {
    fn add_args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_string_lossy().into_owned()));
    }

    fn bind(&mut self, bind_flag: &str, path: &Path) {
        let is_readable = || self.bound.iter().any(|(_, mount_point)| path.starts_with(mount_point));
        let Ok(real_path) = path.canonicalize() else { return };
        if bind_flag == "--bind" || !is_readable() {
            self.add_args([bind_flag.as_ref(), real_path.as_os_str(), path.as_os_str()]);
            self.bound.push((real_path, path.to_owned()));
        }
    }

    fn record_binds(&mut self, args: &[String]) {
        for [flag, from, mount_point] in args.array_windows() {
            if flag.starts_with("--") && flag.contains("bind") {
                self.bound
                    .extend(Path::new(from).canonicalize().map(|real_path| (real_path, mount_point.into())));
            }
        }
    }

    /// Masks each `private` path that a directory bound since the last call would expose. A mask on a file is
    /// lost when the file is replaced, so its whole directory is masked.
    fn mask_private_paths(&mut self, private: &[PathBuf]) -> Result<(), Failure> {
        for (real_path, mount_point) in std::mem::take(&mut self.bound) {
            for private in private.iter().filter_map(|path| path.canonicalize().ok()) {
                let directory = private.ancestors().find(|path| path.is_dir()).unwrap_or(&private);
                if directory == real_path {
                    let private = private.display();
                    let mount_point = mount_point.display();
                    return Err(Failure::SandboxUnavailable(format!(
                        "it would see {private}; move that out of {mount_point}"
                    )));
                }
                if let Ok(relative) = directory.strip_prefix(&real_path) {
                    self.add_args(["--tmpfs".into(), mount_point.join(relative)]);
                }
            }
        }
        Ok(())
    }
}

/// Returns whether `path` exists and has no symbolic link below the first of `roots` that contains it.
fn is_link_free(path: &Path, roots: &[&PathBuf]) -> bool {
    let mut components = path.ancestors().take_while(|ancestor| roots.iter().all(|root| root != ancestor));
    path.exists() && components.all(|component| !component.is_symlink())
}

/// All that a program needs to run: its `node_modules`, its virtual environment, or just its file.
fn find_installation_root(program: &Path) -> Option<PathBuf> {
    let real_path = program.canonicalize().ok()?;
    let is_root =
        |directory: &&Path| directory.ends_with("node_modules") || directory.join("pyvenv.cfg").exists();
    Some(real_path.ancestors().filter(is_root).last().unwrap_or(&real_path).to_owned())
}

/// Lists the paths, relative to the home directory, of an agent's login and settings. Its sessions are in the
/// first.
fn list_home_settings_paths(kind: &AgentKind) -> Vec<String> {
    let relative_paths: &[&str] = match kind.name {
        "claudecode" => &[".claude", ".claude.json"],
        "shell" | "command" | "acp" => &[],
        "opencode" | "goose" | "crush" => {
            &[".local/share/NAME", ".local/state/NAME", ".config/NAME", ".cache/NAME"]
        }
        _ => &[".NAME", ".config/NAME"],
    };
    relative_paths.iter().map(|relative_path| relative_path.replace("NAME", kind.name)).collect()
}
