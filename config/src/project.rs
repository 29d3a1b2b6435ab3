//! One `[[projects]]` entry.

use std::path::Path;

use tetherline_protocol::agent::{self, Program, Settings};

use crate::{IdList, Platform, Provider, RateLimit};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub name: String,
    /// With no provider and no runner: a session chooses those.
    pub program: Program,
    /// Whether the file sets `work_dir`. Otherwise it is the current directory, which is not trusted.
    pub has_configured_work_dir: bool,
    pub settings: Settings,
    pub allowed_tools: Vec<String>,
    /// The inline ones, then the global ones that it refers to.
    pub providers: Vec<Provider>,
    /// The name of one of `providers`.
    pub active_provider: Option<String>,
    /// Empty for this machine.
    pub runners: Vec<Runner>,
    /// An entry is an id on any of the project's platforms, or `platform:id`.
    pub admin_from: IdList,
    pub approvers: Approvers,
    pub display: DisplaySettings,
    /// In lower case, with no slash. `*` is every built-in command.
    pub disabled_commands: Vec<String>,
    pub users: UserRoles,
    pub inject_sender: bool,
    /// 0 is never.
    pub reset_on_idle_mins: u64,
    /// Replaces `[agents] idle_mins`.
    pub agent_idle_mins: Option<u64>,
    pub filter_external_sessions: bool,
    /// In US dollars a day.
    pub daily_spend_per_user: Option<f64>,
    pub daily_spend_per_project: Option<f64>,
    pub worktree_per_thread: bool,
    /// A shell command that runs in each new worktree.
    pub worktree_setup: Option<String>,
    /// Why the config keeps it from running. A missing program or directory is not recorded
    /// here, since either may appear while the daemon runs.
    pub disabled_reason: Option<String>,
    pub platforms: Vec<Platform>,
}

impl Project {
    pub fn find_provider(&self, name: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name.eq_ignore_ascii_case(name))
    }

    /// The provider of that name as an agent of `kind` uses it, if it serves that kind.
    pub fn resolve_provider(&self, name: &str, kind: &str) -> Option<agent::Provider> {
        self.find_provider(name)?.resolve(kind)
    }

    /// The project's own agent, with its active provider and its first runner.
    pub fn default_program(&self) -> Program {
        let provider =
            self.active_provider.as_ref().and_then(|name| self.resolve_provider(name, &self.program.kind));
        let runner = self.runners.first().map(|runner| runner.prefix.clone()).unwrap_or_default();
        Program { provider, runner, ..self.program.clone() }
    }

    /// Whether `admin_from` lists the user `id` of `platform`.
    pub fn is_admin(&self, platform: &str, id: &str) -> bool {
        self.admin_from.contains(id) || self.admin_from.contains(&format!("{platform}:{id}"))
    }
}

/// Finds the project whose `work_dir` is the closest ancestor of `directory`; the first one wins a tie.
/// Blocking.
pub fn find_project_for_directory<'a>(projects: &'a [Project], directory: &Path) -> Option<&'a Project> {
    // A process knows its directory only by the real path, while `work_dir` may contain a symlink.
    let depth = |work_dir: &Path| {
        let paths = [work_dir.to_owned()].into_iter().chain(work_dir.canonicalize());
        paths.filter(|path| directory.starts_with(path)).map(|path| path.as_os_str().len()).max()
    };
    let candidates =
        projects.iter().rev().filter_map(|project| Some((depth(&project.program.work_dir)?, project)));
    candidates.max_by_key(|(depth, _)| *depth).map(|(_, project)| project)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Runner {
    pub name: String,
    /// The command through which the keeper is started; empty for this machine.
    pub prefix: Vec<String>,
    pub max_live: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approvers {
    /// Members answer the requests of their own turns.
    #[default]
    Requesters,
    Owners,
}

/// A length of 0 disables truncation.
#[derive(Clone, Debug, PartialEq)]
pub struct DisplaySettings {
    /// 0 is answers only, 1 adds tools, 2 adds thinking.
    pub verbosity: u8,
    pub footer: bool,
    pub context_indicator: bool,
    pub workdir_indicator: bool,
    /// Put before each answer.
    pub name_prefix: Option<String>,
    pub thinking_max_len: usize,
    pub tool_max_len: usize,
    pub history_max_len: usize,
}

impl Default for DisplaySettings {
    fn default() -> Self {
        Self {
            verbosity: 1,
            footer: true,
            context_indicator: true,
            workdir_indicator: false,
            name_prefix: None,
            thinking_max_len: 300,
            tool_max_len: 500,
            history_max_len: 1000,
        }
    }
}

/// Named user groups with their own limits. They grant neither access nor ownership.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserRoles {
    pub default_role: String,
    pub roles: Vec<UserRole>,
}

impl UserRoles {
    pub fn find_role(&self, id: &str) -> Option<&UserRole> {
        let find = |predicate: &dyn Fn(&UserRole) -> bool| self.roles.iter().find(|role| predicate(role));
        find(&|role| role.user_ids.contains(id))
            .or_else(|| find(&|role| role.has_wildcard))
            .or_else(|| find(&|role| role.name == self.default_role))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserRole {
    pub name: String,
    pub user_ids: IdList,
    /// Its `user_ids` held `*`.
    pub has_wildcard: bool,
    /// Replaces the project's list, where it is given.
    pub disabled_commands: Option<Vec<String>>,
    pub rate_limit: Option<RateLimit>,
}
