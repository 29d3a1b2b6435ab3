//! The health of each component that can fail independently, and the latest actor restarts, for `status`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tetherline_protocol::hub::{ComponentState, ComponentStatus, Restart};

use crate::{clock, redact};

const MAX_RESTART_RECORDS: usize = 50;

struct HealthRegistry {
    components: BTreeMap<String, ComponentStatus>,
    restarts: VecDeque<Restart>,
}

fn lock_registry() -> MutexGuard<'static, HealthRegistry> {
    static REGISTRY: Mutex<HealthRegistry> =
        Mutex::new(HealthRegistry { components: BTreeMap::new(), restarts: VecDeque::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Records the `state` of component `name`, and logs it if it changed. A connection is named by its bot ID.
pub fn report_state(name: &str, state: ComponentState, reason: Option<&str>) {
    let reason = reason.map(|reason| redact::scrub(reason).into_owned());
    let mut registry = lock_registry();
    let previous = registry.components.get(name);
    if previous.is_some_and(|component| component.state == state && component.reason == reason) {
        return;
    }
    let since = previous
        .filter(|component| component.state == state)
        .map_or_else(clock::now, |component| component.since);
    let last_traffic = previous.and_then(|component| component.last_traffic);
    match &reason {
        Some(reason) => tracing::warn!("{name} is {state:?}: {reason}"),
        None => tracing::info!("{name} is {state:?}"),
    }
    registry.components.insert(
        name.to_owned(),
        ComponentStatus { name: name.to_owned(), state, reason, since, last_traffic },
    );
}

/// Records that component `name` has just received traffic from its peer.
pub fn record_traffic(name: &str) {
    if let Some(component) = lock_registry().components.get_mut(name) {
        component.last_traffic = Some(clock::now());
    }
}

pub fn remove_component(name: &str) {
    lock_registry().components.remove(name);
}

pub fn record_restart(actor: &str, reason: &str) {
    let reason = redact::scrub(reason).into_owned();
    tracing::error!("restarting {actor}: {reason}");
    let mut registry = lock_registry();
    registry.restarts.truncate(MAX_RESTART_RECORDS - 1);
    registry.restarts.push_front(Restart { actor: actor.to_owned(), at: clock::now(), reason });
}

pub fn list_components() -> Vec<ComponentStatus> {
    lock_registry().components.values().cloned().collect()
}

/// Newest first.
pub fn list_restarts() -> Vec<Restart> {
    lock_registry().restarts.iter().cloned().collect()
}
