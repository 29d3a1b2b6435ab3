//! The registry of agent kinds. To add a protocol, add a directory and one line here.

use std::sync::LazyLock;

use tetherline_protocol::agent::{AgentKind, Failure};

use crate::driver::AgentProtocol;

/// In the order in which an agent is chosen when none is configured.
#[rustfmt::skip]
const PROTOCOLS: &[&dyn AgentProtocol] = &[
    &crate::claude::Claude,
    &crate::codex::Codex,
    &crate::acp::Acp,
    &crate::command::Plain,
    &crate::command::Shell,
];

static REGISTRY: LazyLock<(Vec<AgentKind>, Vec<&dyn AgentProtocol>)> = LazyLock::new(|| {
    PROTOCOLS.iter().flat_map(|family| family.kinds().into_iter().map(|kind| (kind, *family))).unzip()
});

pub fn list_kinds() -> &'static [AgentKind] {
    &REGISTRY.0
}

pub fn find_kind(name: &str) -> Result<(&'static AgentKind, &'static dyn AgentProtocol), Failure> {
    let found = REGISTRY.0.iter().zip(REGISTRY.1.iter().copied()).find(|(kind, _)| kind.matches_name(name));
    found.ok_or_else(|| Failure::Other(format!("there is no agent of type `{name}`")))
}
