//! Agent processes as a shared resource: slots, runners, preflight checks and launches.

mod launch;
mod preflight;
mod runners;
mod slots;

use std::ops::Deref;
use std::rc::Rc;
use std::sync::LazyLock;

use tetherline_config::{Config, Runner};
use tetherline_protocol::agent::Agents;
use tetherline_runtime::os;
use tetherline_store::Store;

pub use self::launch::{LaunchDetails, LaunchError, LaunchTarget};
use self::preflight::PreflightCache;
pub use self::preflight::format_project_component;
use self::runners::RunnerHealthCache;
use self::slots::AgentSlots;
pub use self::slots::{SlotPermit, SlotUsage};

pub struct AgentPool {
    agents: Rc<dyn Agents>,
    store: Store,
    slots: Rc<AgentSlots>,
    preflights: PreflightCache,
    runners: RunnerHealthCache,
}

impl AgentPool {
    pub fn new(agents: Rc<dyn Agents>, store: Store) -> Self {
        Self {
            agents,
            store,
            slots: Rc::default(),
            preflights: PreflightCache::default(),
            runners: RunnerHealthCache::default(),
        }
    }

    /// Joins the queue for a slot on `runner`. `wake` is called when the position may have changed, or
    /// when the slot's agent is to be evicted.
    pub fn enqueue_for_slot(
        &self,
        runner: Option<&Runner>,
        is_owner: bool,
        wake: Rc<dyn Fn()>,
    ) -> SlotPermit {
        self.slots.enqueue(runner.map_or("", |runner| &runner.name), is_owner, wake)
    }

    pub fn count_waiting(&self) -> usize {
        self.slots.count_waiting()
    }

    /// Must be called after a config reload, which may have changed agents and runners.
    pub fn clear_caches(&self) {
        self.preflights.clear();
        self.runners.clear();
    }
}

impl Deref for AgentPool {
    type Target = dyn Agents;

    fn deref(&self) -> &Self::Target {
        &*self.agents
    }
}

/// Returns how many agents may run on `runner`. The default is one for each GiB of memory, and at least two.
pub fn get_max_live(config: &Config, runner: Option<&Runner>) -> usize {
    static DEFAULT_MAX_LIVE: LazyLock<usize> = LazyLock::new(|| ((os::total_memory() >> 30) as usize).max(2));
    runner.and_then(|runner| runner.max_live).or(config.agents.max_live).unwrap_or(*DEFAULT_MAX_LIVE).max(1)
}
