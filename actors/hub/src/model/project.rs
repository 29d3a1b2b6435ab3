//! A project together with a user's role in it, and what each role may do there.

use std::ops::Deref;
use std::rc::Rc;

use tetherline_config::{AllowFrom, Approvers, Config, Platform, Project};
use tetherline_protocol::agent::{AgentKind, Program};
use tetherline_protocol::hub::Role;

use super::Origin;

pub trait RoleSource {
    /// Returns the current role of `origin`'s user in `project`, or `None` for a stranger.
    fn get_role(&self, project: &Project, origin: &Origin) -> Option<Role>;
}

/// A project of the config as it was when this was created.
#[derive(Clone)]
pub struct ProjectContext {
    pub config: Rc<Config>,
    pub role: Role,
    project_index: usize,
}

impl ProjectContext {
    /// For work on behalf of a user whose `role` was checked before.
    pub fn with_checked_role(config: &Rc<Config>, project: &str, role: Role) -> Option<Self> {
        let project_index =
            config.projects.iter().position(|candidate| candidate.name.eq_ignore_ascii_case(project))?;
        Some(Self { config: config.clone(), role, project_index })
    }

    /// Returns `None` if there is no such project, or if `origin`'s user has no role in it.
    pub fn authorize(
        config: &Rc<Config>,
        roles: &dyn RoleSource,
        project: &str,
        origin: &Origin,
    ) -> Option<Self> {
        let context = Self::with_checked_role(config, project, Role::Guest)?;
        Some(Self { role: roles.get_role(&context, origin)?, ..context })
    }

    pub fn list_authorized(config: &Rc<Config>, roles: &dyn RoleSource, origin: &Origin) -> Vec<Self> {
        let authorize = |(project_index, project)| {
            Some(Self { config: config.clone(), role: roles.get_role(project, origin)?, project_index })
        };
        config.projects.iter().enumerate().filter_map(authorize).collect()
    }
}

impl Deref for ProjectContext {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.config.projects[self.project_index]
    }
}

/// Whether a user of `role` may approve the requests of their own turns and widen their mode.
pub fn can_approve(project: &Project, role: Role) -> bool {
    role == Role::Owner || (role == Role::Member && project.approvers == Approvers::Requesters)
}

/// Whether `project` admits anyone who may not approve.
pub fn admits_non_approvers(project: &Project) -> bool {
    let admits_guests = |platform: &Platform| {
        platform.group_allow_from.values().chain([&platform.allow_from]).any(AllowFrom::is_open)
    };
    !can_approve(project, Role::Member) || project.platforms.iter().any(admits_guests)
}

/// An agent that cannot ask before it acts runs only where the config names it, and never for a guest.
pub fn can_use_agent(project: &Project, kind: &AgentKind, role: Role) -> bool {
    let asks_or_is_configured =
        kind.capabilities.approvals || (project.program.kind == kind.name && role > Role::Guest);
    asks_or_is_configured && (!kind.capabilities.owner_only || role == Role::Owner)
}

/// Returns the agent of `kind` as `project` runs it. A kind other than the project's own gets neither the
/// project's command nor its options, and gets its provider only if that names the kind.
pub fn build_program(project: &Project, kind: &str) -> Program {
    let default_program = project.default_program();
    if default_program.kind == kind {
        return default_program;
    }
    let active = project.active_provider.as_deref().and_then(|name| project.find_provider(name));
    let names_kind = active.filter(|provider| {
        provider.agent_types.iter().any(|name| name == kind) || provider.endpoints.contains_key(kind)
    });
    let provider = names_kind.and_then(|provider| provider.resolve(kind));
    Program {
        kind: kind.to_owned(),
        cmd: Vec::new(),
        options: Default::default(),
        provider,
        ..default_program
    }
}
