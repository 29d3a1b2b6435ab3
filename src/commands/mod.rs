//! The subcommands. A new one is a module with an `Args` that implements [`Run`], and a line in
//! the table. The doc comment of its `Args` is its help.

pub mod agents;
pub mod ask;
pub mod audit;
pub mod backup;
pub mod bind;
pub mod chat;
pub mod completions;
pub mod config;
pub mod cron;
pub mod daemon;
pub mod desk;
pub mod devices;
pub mod doctor;
pub mod env;
pub mod import;
pub mod init;
pub mod logs;
pub mod pair;
pub mod ping;
pub mod provider;
pub mod relay;
pub mod reload;
pub mod reset;
pub mod restart;
pub mod restore;
pub mod run;
#[cfg(debug_assertions)]
pub mod sabotage;
pub mod send;
pub mod serve;
mod sessions;
pub mod skill;
pub mod start;
pub mod status;
pub mod stop;
pub mod support_bundle;
pub mod timer;
pub mod unpair;
pub mod update;
pub mod wechat;

use anyhow::bail;
use tetherline_runtime::os;

use crate::context::Context;
use crate::control::TOKEN_VARIABLE;

pub trait Run {
    /// Whether it works inside an agent's shell.
    const FOR_AGENTS: bool = false;

    async fn run(self, context: &Context) -> anyhow::Result<()>;
}

macro_rules! commands {
    ($($(#[cfg($only:meta)])? $name:ident($module:ident),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[cfg($only)])? $name($module::Args),)*
        }

        impl Command {
            pub async fn run(self, context: &Context) -> anyhow::Result<()> {
                match self {
                    $($(#[cfg($only)])? Self::$name(arguments) => Box::pin(run_command(arguments, context)).await,)*
                }
            }
        }
    };
}

// In the order of `--help`.
commands! {
    Init(init),
    Import(import),
    Serve(serve),
    Start(start),
    Stop(stop),
    Restart(restart),
    Reload(reload),
    Status(status),
    Chat(chat),
    Ask(ask),
    Run(run),
    Desk(desk),
    Sessions(sessions),
    Send(send),
    Cron(cron),
    Timer(timer),
    Relay(relay),
    Pair(pair),
    Unpair(unpair),
    Bind(bind),
    Wechat(wechat),
    Devices(devices),
    Agents(agents),
    Provider(provider),
    Config(config),
    Skill(skill),
    Daemon(daemon),
    Doctor(doctor),
    Ping(ping),
    Env(env),
    Logs(logs),
    Audit(audit),
    SupportBundle(support_bundle),
    Backup(backup),
    Restore(restore),
    Reset(reset),
    Update(update),
    Completions(completions),
    #[cfg(debug_assertions)]
    Sabotage(sabotage),
}

impl Default for Command {
    fn default() -> Self {
        Self::Serve(serve::Args::default())
    }
}

/// A failure whose message the command has already printed.
#[derive(Debug, thiserror::Error)]
#[error("it failed")]
pub struct AlreadyReported;

fn is_called_by_agent() -> bool {
    std::env::var_os(TOKEN_VARIABLE).is_some() || os::is_under_keeper(os::Pid::this().as_raw())
}

async fn run_command<R: Run>(arguments: R, context: &Context) -> anyhow::Result<()> {
    if !R::FOR_AGENTS && is_called_by_agent() {
        bail!("an agent cannot run this command; only the owner can, in their own terminal");
    }
    arguments.run(context).await
}
