//! Runner health and selection. An unhealthy runner is listed in `status`, skipped by new conversations,
//! and probed again on each status request or runner selection.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tetherline_config::{Config, Project, Runner};
use tetherline_protocol::agent::{Failure, Program};
use tetherline_protocol::hub::ComponentState;
use tetherline_protocol::{MINUTE, Millis, SECOND};
use tetherline_runtime::{clock, health};

use super::{AgentPool, get_max_live};

/// How long a probe result is cached. Both exceed the preflight timeout.
const HEALTHY_TTL: Millis = 5 * MINUTE;
const UNHEALTHY_TTL: Millis = 30 * SECOND;

#[derive(Clone, Default)]
pub(super) struct RunnerHealthCache(Rc<RefCell<HashMap<String, RunnerHealth>>>);

#[derive(Default)]
struct RunnerHealth {
    is_down: bool,
    expires_at: Millis,
}

impl RunnerHealthCache {
    pub fn is_down(&self, runner: &Runner) -> bool {
        self.0.borrow().get(&runner.name).is_some_and(|entry| entry.is_down)
    }

    fn record_health(&self, name: &str, failure: Option<&Failure>) {
        let (state, reason, ttl) = match failure {
            None => (ComponentState::Up, None, HEALTHY_TTL),
            Some(Failure::RunnerDown { reason, .. }) => {
                (ComponentState::Retrying, Some(reason.clone()), UNHEALTHY_TTL)
            }
            Some(failure) => (ComponentState::Down, Some(failure.to_string()), UNHEALTHY_TTL),
        };
        health::report_state(&format_component_name(name), state, reason.as_deref());
        let entry = RunnerHealth { is_down: failure.is_some(), expires_at: clock::now() + ttl };
        self.0.borrow_mut().insert(name.to_owned(), entry);
    }

    pub fn clear(&self) {
        self.0.take().keys().for_each(|name| health::remove_component(&format_component_name(name)));
    }
}

impl AgentPool {
    /// Returns the healthy runner of `project` that has the smallest share of its slots in demand.
    pub fn choose_runner<'a>(&self, config: &Config, project: &'a Project) -> Option<&'a Runner> {
        self.spawn_runner_probes(project);
        project.runners.iter().min_by_key(|runner| {
            let demand_per_mille =
                self.slots.count_demand(&runner.name) * 1000 / get_max_live(config, Some(runner));
            (self.runners.is_down(runner), demand_per_mille)
        })
    }

    pub fn record_runner_health(&self, runner: &str, failure: Option<&Failure>) {
        self.runners.record_health(runner, failure);
    }

    /// Records how a launch on `runner` went. Returns `true` if that is down and another one of `project` is not.
    pub fn record_launch(
        &self,
        project: &Project,
        runner: Option<&Runner>,
        failure: Option<&Failure>,
    ) -> bool {
        let Some(runner) = runner.filter(|_| matches!(failure, None | Some(Failure::RunnerDown { .. })))
        else {
            return false;
        };
        self.record_runner_health(&runner.name, failure);
        failure.is_some() && project.runners.iter().any(|other| !self.runners.is_down(other))
    }

    /// Probes, in the background, each runner of `project` whose cached health has expired.
    pub(super) fn spawn_runner_probes(&self, project: &Project) {
        for runner in &project.runners {
            let mut cache = self.runners.0.borrow_mut();
            let entry = cache.entry(runner.name.clone()).or_default();
            if entry.expires_at > clock::now() {
                continue;
            }
            entry.expires_at = clock::now() + UNHEALTHY_TTL;
            let agents = self.agents.clone();
            let runners = self.runners.clone();
            let name = runner.name.clone();
            let program = Program { runner: runner.prefix.clone(), ..project.default_program() };
            actix::spawn(async move {
                runners.record_health(&name, agents.preflight(&program).await.err().as_ref())
            });
        }
    }
}

fn format_component_name(runner: &str) -> String {
    format!("runner {runner}")
}
