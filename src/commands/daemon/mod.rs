mod launchd;
mod systemd;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, ensure};

use super::env::{self, Variables};
use super::start::poll_until;
use super::status::GetStatus;
use super::{Run, logs, pair, restart, stop};
use crate::context::{Context, read_environment};

/// Run as a service of systemd or launchd, from boot and after a crash
#[derive(clap::Args)]
#[command(visible_alias = "service")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install and start the service, with this shell's PATH and the variables that the config names
    Install {
        /// A systemd system unit that runs as this user, installed through sudo
        #[arg(long)]
        system: bool,
        /// Write it for launchd (the default on macOS)
        #[arg(long, conflicts_with = "system")]
        launchd: bool,
        /// Print the unit and change nothing
        #[arg(long, alias = "print")]
        dry_run: bool,
    },
    /// Stop the service and remove it; the config and the data stay
    Uninstall,
    /// Start the service
    Start,
    /// Stop the service and every agent
    Stop,
    /// Restart it; running turns carry on
    Restart,
    /// Show what the service manager knows
    Status,
    /// Show the daemon's log
    Logs(logs::Args),
}

/// How the daemon is to be run.
pub struct ServiceSpec {
    command: Vec<String>,
    directory: PathBuf,
    data_dir: PathBuf,
    variables: Variables,
}

pub trait ServiceManager {
    fn unit_path(&self) -> PathBuf;
    fn render_unit(&self, service: &ServiceSpec) -> anyhow::Result<String>;
    fn install(&self, service: &ServiceSpec) -> anyhow::Result<()>;
    fn uninstall(&self) -> anyhow::Result<()>;
    fn start(&self) -> anyhow::Result<()>;
    fn stop(&self) -> anyhow::Result<()>;
    fn print_status(&self) -> anyhow::Result<()>;
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self.action {
            Action::Install { system, launchd, dry_run } => {
                let manager: &dyn ServiceManager = match system {
                    _ if launchd || cfg!(target_os = "macos") => &launchd::Launchd,
                    true => &systemd::Systemd::System,
                    false => &systemd::Systemd::User,
                };
                if dry_run {
                    let service = build_service_spec(context)?;
                    print!(
                        "{}",
                        manager.render_unit(&ServiceSpec {
                            variables: env::mask_secrets(service.variables),
                            ..service
                        })?
                    );
                    return Ok(());
                }
                install_service(context, manager).await
            }
            Action::Uninstall => {
                find_installed_manager()?.uninstall()?;
                let _ = std::fs::remove_file(systemd::get_environment_file_path(&context.resolve_data_dir()));
                println!("The service is removed.");
                Ok(())
            }
            Action::Start => start_service(context, find_installed_manager()?).await,
            Action::Stop => find_installed_manager()?.stop(),
            // The manager's own restart would end the agents.
            Action::Restart if context.call_if_running(GetStatus).await?.is_some() => {
                restart::Args {}.run(context).await
            }
            Action::Restart => start_service(context, find_installed_manager()?).await,
            Action::Status => find_installed_manager()?.print_status(),
            Action::Logs(logs) => logs.run(context).await,
        }
    }
}

fn build_service_spec(context: &Context) -> anyhow::Result<ServiceSpec> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let is_needed = env::build_service_variable_filter(context);
    Ok(ServiceSpec {
        command: [vec![program, "serve".to_owned()], context.to_arguments()?].concat(),
        directory: std::env::current_dir()?,
        data_dir: context.load_valid_config()?.data_dir,
        variables: read_environment().filter(|(name, _)| is_needed(name)).collect(),
    })
}

async fn install_service(context: &Context, manager: &dyn ServiceManager) -> anyhow::Result<()> {
    if let Ok(other) = find_installed_manager() {
        let path = other.unit_path();
        ensure!(
            path == manager.unit_path(),
            "{} is installed; run `tetherline daemon uninstall` first",
            path.display()
        );
    }
    manager.install(&build_service_spec(context)?)?;
    println!("Installed {}.", manager.unit_path().display());
    if stop::stop_daemon(context).await? {
        println!("The daemon that was running has made way for it.");
    }
    start_service(context, manager).await
}

async fn start_service(context: &Context, manager: &dyn ServiceManager) -> anyhow::Result<()> {
    context.load_valid_config()?;
    manager.start()?;
    let report =
        poll_until("the service to answer", async || context.call_if_running(GetStatus).await.ok()?).await?;
    println!("tetherline is running (pid {}).", report.pid);
    pair::invite_first_owner(context, &report).await
}

pub fn find_installed_manager() -> anyhow::Result<&'static dyn ServiceManager> {
    let managers: [&dyn ServiceManager; 3] =
        [&systemd::Systemd::User, &launchd::Launchd, &systemd::Systemd::System];
    let found = managers.into_iter().find(|manager| manager.unit_path().exists());
    found.context("no service is installed; `tetherline daemon install` installs one")
}

/// Runs the service manager command `argv`, which writes directly to the terminal.
fn run_command(argv: &[&str]) -> anyhow::Result<()> {
    let (program, arguments) = argv.split_first().context("there is no command")?;
    let status = Command::new(program).args(arguments).status();
    let status = status.with_context(|| {
        format!("cannot run {program}; without a service manager, use `tetherline start`")
    })?;
    ensure!(
        status.success(),
        "`{}` failed ({status}); without a service manager, use `tetherline start`",
        argv.join(" ")
    );
    Ok(())
}
