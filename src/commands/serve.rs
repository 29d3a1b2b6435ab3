use std::io::Write;

use tetherline_protocol::hub::{Hub, Role};
use tetherline_store::{MigrationGuard, Store};

use super::{Run, pair};
use crate::app::{App, RunMode};
use crate::context::{Context, ensure_no_errors};
use crate::logging::StderrEcho;
use crate::terminal::build_missing_agent_notice;

/// Run the daemon in the foreground (the default)
#[derive(Default, clap::Args)]
pub struct Args {
    /// Leaves the terminal's session and writes to the log file alone.
    #[arg(long, hide = true)]
    detached: bool,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let loaded = context.load_config();
        ensure_no_errors(&loaded)?;
        if self.detached {
            // After a restart it already leads its session.
            let _ = nix::unistd::setsid();
        }
        let store = Store::open(&loaded.config.data_dir)?;
        let migration = MigrationGuard::new(&store, &loaded.config.data_dir);
        let echo = if self.detached { StderrEcho::Off } else { StderrEcho::On };
        let app = App::start(context, loaded, store, RunMode::Full, echo).await?;
        let serving = app.clone().serve()?;
        migration.commit();
        if !self.detached {
            let _ =
                std::io::stdout().write_all(build_startup_message(&app).await.unwrap_or_default().as_bytes());
        }
        // The outermost future is polled whenever any task wakes, so the work runs in a task of its own.
        actix::spawn(serving).await?
    }
}

async fn build_startup_message(app: &App) -> anyhow::Result<String> {
    let config = app.config();
    let mut message = build_missing_agent_notice(&config).unwrap_or_default();
    if let (None, Some(project)) = (&config.path, config.projects.first()) {
        let directory = project.program.work_dir.display();
        let agent = &project.program.kind;
        message += &format!("Serving {directory} with {agent}. `tetherline init` adds a chat platform.\n");
    }
    if !app.hub.get_status().await?.has_owner {
        message += &pair::create_invitation(app, Role::Owner, None).await?.format_instructions();
    } else if let Some(address) = app.web.get_url() {
        message += &format!("The web app is at {address}. `tetherline pair` lets a new browser in.\n");
    }
    Ok(message)
}
