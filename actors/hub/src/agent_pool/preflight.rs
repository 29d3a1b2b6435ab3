//! Which agents a project can offer: those that pass their preflight there.

use std::cell::RefCell;
use std::collections::HashMap;

use futures_util::future::join_all;
use tetherline_config::Project;
use tetherline_protocol::agent::{AgentKind, Failure};
use tetherline_protocol::hub::{ComponentState, Role};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::{clock, health};

use super::AgentPool;
use crate::model::{build_program, can_use_agent};

/// How long a success is cached. A failure is never cached, since users fix the cause and retry.
const SUCCESS_TTL: Millis = 30 * MINUTE;

/// When each agent last passed in each project.
#[derive(Default)]
pub(super) struct PreflightCache(RefCell<HashMap<(String, String), Millis>>);

impl PreflightCache {
    pub fn clear(&self) {
        self.0.take();
    }
}

impl AgentPool {
    pub async fn check_agent(&self, project: &Project, kind: &str) -> Result<(), Failure> {
        let key = (project.name.clone(), kind.to_owned());
        if self
            .preflights
            .0
            .borrow()
            .get(&key)
            .is_some_and(|passed_at| clock::now() - passed_at < SUCCESS_TTL)
        {
            return Ok(());
        }
        let mut program = build_program(project, kind);
        if let Some(healthy_runner) = project.runners.iter().find(|runner| !self.runners.is_down(runner)) {
            program.runner = healthy_runner.prefix.clone();
        }
        self.agents.preflight(&program).await?;
        self.preflights.0.borrow_mut().insert(key, clock::now());
        Ok(())
    }

    /// Lists the agents that `role` may use and that pass their preflight. The project's default comes first.
    pub async fn list_available(&self, project: &Project, role: Role) -> Vec<&AgentKind> {
        let kinds = self.agents.kinds().iter().filter(|kind| can_use_agent(project, kind, role));
        let checks = kinds.map(async |kind| self.check_agent(project, kind.name).await.ok().map(|()| kind));
        let mut available: Vec<_> = join_all(checks).await.into_iter().flatten().collect();
        available.sort_by_key(|kind| kind.name != project.program.kind);
        available
    }

    /// Reports the health of `project` for `status`. The preflight runs only if the executable or the work
    /// directory is missing, so this is cheap enough for every status request.
    pub async fn report_project_health(&self, project: &Project) {
        self.spawn_runner_probes(project);
        let program = project.default_program();
        let default_executable = self.agents.find_kind(&program.kind).map(|kind| kind.program.to_owned());
        let is_installed = move || {
            let name = program.cmd.first().cloned().or(default_executable).unwrap_or_default();
            !program.runner.is_empty() || (program.work_dir.is_dir() && which::which(name).is_ok())
        };
        let error = match &project.disabled_reason {
            Some(reason) => Some(reason.clone()),
            None if tokio::task::spawn_blocking(is_installed).await.unwrap_or(false) => None,
            None => self
                .check_agent(project, &project.program.kind)
                .await
                .err()
                .map(|failure| failure.to_string()),
        };
        let state = if error.is_some() { ComponentState::Down } else { ComponentState::Up };
        health::report_state(&format_project_component(&project.name), state, error.as_deref());
    }
}

pub fn format_project_component(project: &str) -> String {
    format!("project {project}")
}
