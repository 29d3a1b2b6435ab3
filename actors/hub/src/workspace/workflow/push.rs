//! Pushes a branch, and opens a pull request for it with `gh` or `glab`.

use tetherline_runtime::redact;

use super::require_branch;
use crate::workspace::git::{Repository, format_branch_ref};
use crate::workspace::{WorkspaceError, WorkspaceResult};

/// The description of a pull request lists at most this many commits.
const MAX_DESCRIBED_COMMITS: usize = 20;

#[derive(Hash)]
pub struct PushPlan {
    pub branch: String,
    pub remote: String,
    /// Without credentials.
    pub urls: Vec<String>,
    /// The subjects of the commits that the remote branch lacked at the last fetch.
    pub commits: Vec<String>,
    pub uncommitted_count: usize,
    pub is_up_to_date: bool,
    head: Option<String>,
}

#[derive(Hash)]
pub struct PullRequestPlan {
    pub push: PushPlan,
    pub base_branch: String,
    /// `gh` or `glab`.
    pub program: &'static str,
    /// Without credentials.
    pub repository_url: String,
    pub title: String,
    pub description: String,
}

impl PushPlan {
    pub(super) async fn build(repository: &Repository) -> WorkspaceResult<Self> {
        let branch = require_branch(repository).await?;
        let remote = find_push_remote(repository, &branch).await?;
        let urls = repository.run(&["remote", "get-url", "--push", "--all", "--", &remote]).await?;
        let head = repository.resolve_revision("HEAD").await;
        let remote_head = repository.resolve_revision(&format!("refs/remotes/{remote}/{branch}")).await;
        let pushed = remote_head.clone().unwrap_or_else(|| format!("--remotes={remote}"));
        let commits = repository.list_commit_subjects(&["HEAD", "--not", &pushed]).await?;
        Ok(Self {
            urls: urls.lines().map(strip_credentials).collect(),
            uncommitted_count: repository.list_uncommitted_files().await?.len(),
            is_up_to_date: remote_head.is_some() && commits.is_empty(),
            branch,
            remote,
            commits,
            head,
        })
    }

    pub(super) async fn apply(&self, repository: &Repository) -> Result<String, String> {
        let refspec = format!("{0}:{0}", format_branch_ref(&self.branch));
        let mut arguments = vec!["push", "--quiet", "--no-follow-tags"];
        if repository.find_config_value(&format!("branch.{}.remote", self.branch)).await.is_none() {
            arguments.push("--set-upstream");
        }
        arguments.extend(["--", &self.remote, &refspec]);
        repository.run_with_hooks(&arguments).await
    }
}

impl PullRequestPlan {
    pub(super) async fn build(
        repository: &Repository,
        base_branch: String,
        base_commit: &str,
    ) -> WorkspaceResult<Self> {
        let push = PushPlan::build(repository).await?;
        if push.branch == base_branch {
            return Err(WorkspaceError::OnBaseBranch(base_branch));
        }
        let subjects =
            repository.list_commit_subjects(&["--no-merges", "HEAD", "--not", base_commit]).await?;
        let Some(title) = subjects.first() else { return Err(WorkspaceError::NoNewCommits(base_branch)) };
        let lines: Vec<_> =
            subjects.iter().take(MAX_DESCRIBED_COMMITS).map(|subject| format!("- {subject}")).collect();
        let repository_url =
            strip_credentials(&repository.run(&["remote", "get-url", "--", &push.remote]).await?);
        Ok(Self {
            program: select_program(&repository_url).await?,
            title: redact::scrub(title).into_owned(),
            description: redact::scrub(&lines.join("\n")).into_owned(),
            push,
            base_branch,
            repository_url,
        })
    }

    /// Returns the last line of the program's output, which is the URL of the pull request.
    pub(super) async fn apply(&self, repository: &Repository) -> Result<String, String> {
        if !self.push.is_up_to_date {
            self.push.apply(repository).await?;
        }
        let (subcommand, [head, base, description]): (&[&str], _) = match self.program {
            "gh" => (&["pr", "create"], ["head", "base", "body"]),
            _ => (&["mr", "create", "--yes"], ["source-branch", "target-branch", "description"]),
        };
        let options = [
            ("repo", &self.repository_url),
            (head, &self.push.branch),
            (base, &self.base_branch),
            ("title", &self.title),
            (description, &self.description),
        ]
        .map(|(name, value)| format!("--{name}={value}"));
        let arguments: Vec<_> =
            subcommand.iter().copied().chain(options.iter().map(String::as_str)).collect();
        let output = repository.run_program(self.program, &arguments).await?;
        Ok(output.trim().lines().next_back().unwrap_or_default().trim().to_owned())
    }
}

/// Chooses the remote as `git push` does, or else the only one.
async fn find_push_remote(repository: &Repository, branch: &str) -> WorkspaceResult<String> {
    let listing = repository.run(&["remote"]).await?;
    let remotes: Vec<_> = listing.lines().collect();
    for key in [
        format!("branch.{branch}.pushRemote").as_str(),
        "remote.pushDefault",
        &format!("branch.{branch}.remote"),
    ] {
        if let Some(remote) =
            repository.find_config_value(key).await.filter(|name| remotes.contains(&name.as_str()))
        {
            return Ok(remote);
        }
    }
    match remotes.as_slice() {
        [only] => Ok((*only).to_owned()),
        _ if remotes.contains(&"origin") => Ok("origin".to_owned()),
        _ => Err(WorkspaceError::NoRemote),
    }
}

/// Chooses by the host of `url` or, if that names neither service, the program that is installed.
async fn select_program(url: &str) -> WorkspaceResult<&'static str> {
    let location = url.split_once("://").map_or(url, |(_, location)| location);
    let candidates: &[&str] = match location.split(['/', ':']).next().unwrap_or_default() {
        host if host.contains("gitlab") => &["glab"],
        host if host.contains("github") => &["gh"],
        _ => &["gh", "glab"],
    };
    let find_installed = move || candidates.iter().copied().find(|program| which::which(program).is_ok());
    let program = tokio::task::spawn_blocking(find_installed).await.ok().flatten();
    program.ok_or_else(|| WorkspaceError::MissingProgram(candidates.join(" / ")))
}

/// Removes the user information of a URL, which may hold a token.
fn strip_credentials(url: &str) -> String {
    let Some((scheme, location)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = location.split_once('/').unwrap_or((location, ""));
    format!("{scheme}://{}/{path}", authority.rsplit('@').next().unwrap_or_default())
}
