use futures_util::{StreamExt, stream};
use serde::Serialize;
use tetherline_config::Config;
use tetherline_protocol::agent::{AgentKind, Agents, Program};
use tetherline_runtime::redact;

use super::Run;
use crate::app::create_launcher;
use crate::context::Context;
use crate::output::{format_table, print_json};

/// Each check may start an agent of some hundred megabytes.
const MAX_CONCURRENT_CHECKS: usize = 3;

/// List the coding agents, and whether each would start
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
pub struct Readiness {
    #[serde(rename = "name")]
    pub name: &'static str,
    #[serde(rename = "title")]
    pub title: &'static str,
    #[serde(rename = "ready")]
    pub ready: bool,
    #[serde(rename = "reason")]
    pub reason: Option<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut agents = check_all_agents(&context.load_valid_config()?).await;
        if self.json {
            return print_json(&agents);
        }
        agents.sort_by_key(|agent| !agent.ready);
        let row =
            |agent: Readiness| [agent.name.to_owned(), agent.reason.unwrap_or_else(|| "ready".to_owned())];
        print!("{}", format_table(agents.into_iter().map(row)));
        Ok(())
    }
}

pub async fn check_all_agents(config: &Config) -> Vec<Readiness> {
    let launcher = create_launcher(config);
    let check = async |kind: &AgentKind| {
        let failure = launcher.preflight(&resolve_program(config, kind)).await.err();
        let reason = failure.map(|failure| redact::scrub(&failure.to_string()).into_owned());
        Readiness { name: kind.name, title: kind.title, ready: reason.is_none(), reason }
    };
    stream::iter(launcher.kinds()).map(check).buffered(MAX_CONCURRENT_CHECKS).collect().await
}

/// Returns the program of the first project that uses `kind`, or else the defaults for `kind`.
pub fn resolve_program(config: &Config, kind: &AgentKind) -> Program {
    let configured = config.projects.iter().find(|project| project.program.kind == kind.name);
    configured.map(|project| project.default_program()).unwrap_or_else(|| Program {
        kind: kind.name.to_owned(),
        work_dir: std::env::current_dir().unwrap_or_default(),
        ..Program::default()
    })
}
