//! Snapshots of a work directory. They use their own index and object directory, so they write nothing into
//! the repository.

mod undo;

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use tetherline_config::Config;
use tetherline_protocol::ids::ConversationId;
use tokio::process::Command;

pub use self::undo::{FileChange, SnapshotRange, UndoPlan};
use super::repository::{ChangedFile, parse_changed_files};
use super::{COMMAND_TIMEOUT, build_git_command, run_git, run_git_trimmed};

const ALTERNATES: &str = "objects/info/alternates";

pub struct Snapshots {
    config: Rc<Config>,
    work_dir: PathBuf,
    directory: PathBuf,
}

pub struct Changes {
    pub range: SnapshotRange,
    pub files: Vec<String>,
    pub added_lines: u64,
    pub removed_lines: u64,
}

/// Removes the snapshots of sessions whose first snapshot is older than `time`. Blocking.
pub fn remove_snapshots_before(config: &Config, time: SystemTime) -> std::io::Result<()> {
    for directory in std::fs::read_dir(snapshots_dir(config))? {
        let directory = directory?.path();
        if directory
            .join(ALTERNATES)
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|created_at| created_at < time)
        {
            std::fs::remove_dir_all(directory)?;
        }
    }
    Ok(())
}

fn snapshots_dir(config: &Config) -> PathBuf {
    config.data_dir.join("snapshots")
}

impl Snapshots {
    pub fn new(config: &Rc<Config>, id: &ConversationId, work_dir: PathBuf) -> Self {
        Self { config: config.clone(), work_dir, directory: snapshots_dir(config).join(id.as_str()) }
    }

    fn build_command(&self) -> Command {
        let mut git = build_git_command(&self.config, &self.work_dir);
        git.env("GIT_INDEX_FILE", self.directory.join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.directory.join("objects"));
        git.args(["-c", "core.splitIndex=false", "-c", "core.fsync=none", "-c", "index.skipHash=true"]);
        git
    }

    /// Builds a git command that quotes paths as ASCII, so that any file name can be passed back to git.
    fn build_listing_command(&self) -> Command {
        let mut git = self.build_command();
        git.args(["-c", "core.quotePath=true"]);
        git
    }

    /// Records every file that git does not ignore, and returns the snapshot's tree ID.
    ///
    /// `git add` would look into nested repositories, and run the filters that their configs name.
    pub async fn create(&self) -> Result<String, String> {
        if !tokio::fs::try_exists(self.directory.join(ALTERNATES)).await.unwrap_or(false) {
            self.initialize().await?;
        }
        // Only a git that was killed leaves this behind, since a session takes one at a time.
        drop(tokio::fs::remove_file(self.directory.join("index.lock")).await);
        let mut tracked = self.build_listing_command();
        let mut untracked = self.build_listing_command();
        let (tracked, untracked) = tokio::try_join!(
            run_git(
                tracked.args(["diff-files", "--name-status", "--relative", "--ignore-submodules"]),
                COMMAND_TIMEOUT
            ),
            run_git(untracked.args(["ls-files", "--others", "--exclude-standard"]), COMMAND_TIMEOUT),
        )?;
        let deleted = parse_name_status(&tracked).filter(|(status, _)| *status == "D").map(|(_, path)| path);
        self.update_index(self.build_command(), &["--force-remove"], deleted).await?;
        let changed = parse_name_status(&tracked).filter(|(status, _)| *status != "D").map(|(_, path)| path);
        let untracked = untracked.lines().filter(|path| !path.trim_end_matches('"').ends_with('/'));
        self.update_index(
            self.build_command(),
            &["--add", "--remove", "--replace"],
            changed.chain(untracked),
        )
        .await?;
        run_git_trimmed(self.build_command().arg("write-tree"), COMMAND_TIMEOUT).await
    }

    /// Creates a snapshot without the files that `earlier` lacks only because they were ignored then.
    /// Otherwise a change to `.gitignore` would make `/diff` show a `.env`, and `/undo` delete it.
    async fn create_for_comparison(&self, earlier: &str) -> Result<String, String> {
        let current = self.create().await?;
        if current == earlier {
            return Ok(current);
        }
        let changes = run_git(
            self.build_listing_command().args(["diff-tree", "-r", "--name-status", earlier, &current]),
            COMMAND_TIMEOUT,
        )
        .await?;
        if !changes.contains(".gitignore") {
            return Ok(current);
        }
        let rules = self.directory.join("rules");
        drop(tokio::fs::remove_dir_all(&rules).await);
        tokio::fs::create_dir(&rules).await.map_err(|error| error.to_string())?;
        let command_with_old_rules = || {
            let mut git = self.build_listing_command();
            git.env("GIT_WORK_TREE", &rules);
            git
        };
        // Fails if `earlier` has no `.gitignore` files.
        let restore = ["restore", "--overlay", "--source", earlier, ":(glob)**/.gitignore"];
        drop(run_git(command_with_old_rules().args(restore), COMMAND_TIMEOUT).await);
        let list = ["ls-files", "--cached", "--ignored", "--exclude-standard"];
        let ignored = run_git(command_with_old_rules().args(list), COMMAND_TIMEOUT).await?;
        let added: HashSet<_> =
            parse_name_status(&changes).filter(|(status, _)| *status == "A").map(|(_, path)| path).collect();
        let formerly_ignored = ignored.lines().filter(|path| added.contains(path));
        self.update_index(command_with_old_rules(), &["--force-remove"], formerly_ignored).await?;
        run_git_trimmed(self.build_command().arg("write-tree"), COMMAND_TIMEOUT).await
    }

    async fn update_index(
        &self,
        mut git: Command,
        options: &[&str],
        paths: impl Iterator<Item = &str>,
    ) -> Result<(), String> {
        let list = paths.flat_map(|path| [path, "\n"]).collect::<String>();
        let file = self.directory.join("paths");
        if list.is_empty() {
            return Ok(());
        }
        let write = move || std::fs::write(&file, list).and_then(|()| std::fs::File::open(&file));
        let list = tokio::task::spawn_blocking(write)
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| error.to_string())?;
        run_git(git.arg("update-index").args(options).arg("--stdin").stdin(list), COMMAND_TIMEOUT)
            .await
            .map(drop)
    }

    pub async fn contains(&self, snapshot: &str) -> bool {
        run_git(self.build_command().args(["cat-file", "-e", snapshot]), COMMAND_TIMEOUT).await.is_ok()
    }

    /// Starts from the repository's own index and objects, so that unchanged files are not read.
    async fn initialize(&self) -> Result<(), String> {
        let arguments =
            ["rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects"];
        let paths =
            run_git_trimmed(build_git_command(&self.config, &self.work_dir).args(arguments), COMMAND_TIMEOUT)
                .await?;
        let (index, objects) = paths
            .split_once('\n')
            .map(|(index, objects)| (index.to_owned(), objects.to_owned()))
            .ok_or("git named no index")?;
        let directory = self.directory.clone();
        let prepare = move || {
            std::fs::create_dir_all(directory.join("objects/info"))?;
            // A repository with no commit has no index yet.
            if let Ok(modified_at) = std::fs::metadata(&index).and_then(|index| index.modified()) {
                std::fs::copy(&index, directory.join("index"))?;
                // git uses the index's modification time to detect files that may have changed with the same
                // metadata.
                std::fs::File::options()
                    .write(true)
                    .open(directory.join("index"))?
                    .set_modified(modified_at)?;
            }
            std::fs::write(directory.join(ALTERNATES), objects)
        };
        tokio::task::spawn_blocking(prepare)
            .await
            .map_err(|error| error.to_string())?
            .map_err(|error| error.to_string())
    }

    /// Takes a snapshot, and returns the range from `before` to it.
    pub async fn take_range(&self, before: &str) -> Result<SnapshotRange, String> {
        Ok(SnapshotRange { before: before.to_owned(), after: self.create_for_comparison(before).await? })
    }

    pub async fn get_changes_since(&self, snapshot: &str) -> Result<Changes, String> {
        let range = self.take_range(snapshot).await?;
        let statistics = self.run_diff_tree(&range, &["--numstat"], &[]).await?;
        let mut changes = Changes { range, files: Vec::new(), added_lines: 0, removed_lines: 0 };
        for line in statistics.lines() {
            let mut fields = line.splitn(3, '\t');
            let mut count = || fields.next().and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
            (changes.added_lines, changes.removed_lines) =
                (changes.added_lines + count(), changes.removed_lines + count());
            changes.files.extend(fields.next().map(str::to_owned));
        }
        Ok(changes)
    }

    /// Returns the patch of `paths`, or of all files if it is empty. `range` may start at a commit.
    pub async fn diff(&self, range: &SnapshotRange, paths: &[&str]) -> Result<String, String> {
        self.run_diff_tree(range, &["--patch", "--find-renames"], paths).await
    }

    pub async fn list_changed_files(&self, range: &SnapshotRange) -> Result<Vec<ChangedFile>, String> {
        Ok(parse_changed_files(
            &self.run_diff_tree(range, &["--name-status", "-z", "--find-renames"], &[]).await?,
        ))
    }

    async fn run_diff_tree(
        &self,
        SnapshotRange { before, after }: &SnapshotRange,
        options: &[&str],
        paths: &[&str],
    ) -> Result<String, String> {
        if before == after {
            return Ok(String::new());
        }
        run_git(
            self.build_command()
                .args(["--literal-pathspecs", "diff-tree", "-r", "--relative"])
                .args(options)
                .args([before.as_str(), after, "--"])
                .args(paths),
            COMMAND_TIMEOUT,
        )
        .await
    }

    pub async fn discard(&self) {
        drop(tokio::fs::remove_dir_all(&self.directory).await);
    }
}

/// Parses `--name-status` output into (status, path) pairs.
fn parse_name_status(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing.lines().filter_map(|line| line.split_once('\t'))
}
