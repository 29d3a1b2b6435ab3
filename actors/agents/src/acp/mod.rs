//! Every agent that speaks the Agent Client Protocol.

mod catalog;
mod cursor;
mod entry;
mod gemini;
mod opencode;
mod permission;
mod probe;
mod selectors;
mod session;
mod setup;
#[cfg(test)]
mod tests;
mod tool;
mod updates;

use async_trait::async_trait;
use tetherline_protocol::agent::{AgentKind, ExternalSession, Failure, Launch, Program};

use self::entry::{CatalogEntry, Quirk};
use self::session::AcpSession;
use crate::Launcher;
use crate::driver::{AgentProtocol, Driver, DriverOutput, SpawnSpec};

pub struct Acp;

#[async_trait(?Send)]
impl AgentProtocol for Acp {
    fn kinds(&self) -> Vec<AgentKind> {
        catalog::CATALOG.iter().map(CatalogEntry::to_agent_kind).collect()
    }

    fn start(
        &self,
        kind: &'static AgentKind,
        launch: &Launch,
        output: &mut DriverOutput,
    ) -> Result<(Box<dyn Driver>, SpawnSpec), Failure> {
        let spawn = setup::build_spawn_spec(kind, launch)?;
        Ok((Box::new(AcpSession::start(CatalogEntry::find_or_generic(kind.name), launch, output)), spawn))
    }

    fn restore(&self, state: &str) -> serde_json::Result<Box<dyn Driver>> {
        Ok(Box::new(serde_json::from_str::<AcpSession>(state)?))
    }

    async fn preflight(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
    ) -> Result<(), Failure> {
        probe::run_preflight(launcher, kind, program).await
    }

    async fn list_external_sessions(
        &self,
        launcher: &Launcher,
        kind: &'static AgentKind,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        match CatalogEntry::find_or_generic(kind.name).quirk {
            Quirk::Gemini => Ok(gemini::list_sessions(program, limit).await),
            _ => probe::list_sessions(launcher, kind, program, limit).await,
        }
    }

    fn build_resume_command(
        &self,
        kind: &AgentKind,
        program: &Program,
        session: &str,
    ) -> Option<Vec<String>> {
        let mut command = SpawnSpec::for_program(kind, program);
        command.args([CatalogEntry::find_or_generic(kind.name).resume_flag?, session]);
        Some(command.argv)
    }
}
