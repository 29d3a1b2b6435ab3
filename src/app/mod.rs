//! The running daemon: the store, the hub, the bots and the control socket, wired together.

mod bots;
mod systemd;
mod triggers;

use std::cell::{OnceCell, RefCell};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use anyhow::{Context as _, bail};
use futures_util::FutureExt;
use tetherline_agents::Launcher;
use tetherline_agents::handoff::{HandoffAgents, HandoffFlag};
use tetherline_config::{Config, LoadResult};
use tetherline_hub::{HubApi, HubOptions, HubService};
use tetherline_protocol::Millis;
use tetherline_protocol::hub::WEB;
use tetherline_runtime::clock;
use tetherline_store::Store;
use tetherline_web::Web;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use self::bots::{BotManager, collect_bot_settings};
use crate::commands::doctor;
use crate::context::{Context, ensure_no_errors};
use crate::control;
use crate::logging::{Log, StderrEcho};
use crate::terminal::TerminalPlatform;

pub struct App {
    pub hub: Rc<HubApi>,
    service: Rc<HubService>,
    pub agents: Rc<Launcher>,
    pub handoff: Rc<HandoffAgents>,
    /// The task that watches Codex terminals.
    pub codex_watcher: RefCell<Option<tokio::task::JoinHandle<()>>>,
    pub terminal: Rc<TerminalPlatform>,
    pub web: Web,
    pub bots: BotManager,
    pub run_mode: RunMode,
    pub started_at: Millis,
    config: RefCell<Rc<Config>>,
    triggers: triggers::TriggerServer,
    context: Context,
    log: Log,
    exit_action: watch::Sender<Option<ExitAction>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    Full,
    /// For `ask` and `chat` when no daemon runs: no platform, web app or schedule.
    TerminalOnly,
}

#[derive(Clone)]
pub enum ExitAction {
    Stop,
    /// Replaces the process with this program, which reattaches the running agents.
    Restart(PathBuf),
}

impl App {
    /// `loaded` must have no errors, and `store` must be in its data directory.
    pub async fn start(
        context: &Context,
        loaded: LoadResult,
        store: Store,
        run_mode: RunMode,
        echo: StderrEcho,
    ) -> anyhow::Result<Rc<Self>> {
        #[cfg(debug_assertions)]
        crate::commands::sabotage::restore_clock();
        let log = Log::start(&loaded.config.data_dir, loaded.config.log_level, echo)?;
        tracing::info!("tetherline {} is starting", env!("CARGO_PKG_VERSION"));
        let config = log_warnings_into_config(loaded);
        if let Err(error) = link_cli(&config.data_dir.join("bin")) {
            tracing::warn!("agents will not find the tetherline command: {error}");
        }
        let agents = Rc::new(create_launcher(&config));
        let handoff = Rc::new(HandoffAgents::new(agents.clone(), &config.data_dir));
        let handle = AppHandle::default();
        let reload_handle = handle.clone();
        let doctor_handle = handle.clone();
        let service = HubService::start(HubOptions {
            store,
            config: config.clone(),
            agents: handoff.clone(),
            is_terminal_only: run_mode != RunMode::Full,
            reload_config: Rc::new(move || reload_handle.clone().reload().boxed_local()),
            run_doctor: Rc::new(move || doctor_handle.clone().run_doctor().boxed_local()),
        })
        .await?;
        let hub = service.api().clone();
        let web = Web::new(hub.clone(), service.create_ingress(&WEB.into()), &config.data_dir);
        service.attach_bot(WEB.into(), web.platform());
        let app = Rc::new(Self {
            terminal: TerminalPlatform::start(&service, &config.data_dir),
            bots: BotManager::new(service.clone()),
            hub,
            service,
            agents,
            handoff,
            codex_watcher: RefCell::default(),
            web,
            run_mode,
            started_at: clock::now(),
            config: RefCell::new(config),
            triggers: Default::default(),
            context: context.clone(),
            log,
            exit_action: watch::Sender::new(None),
        });
        handle.0.get_or_init(|| Rc::downgrade(&app));
        app.apply_to_listeners();
        control::listen(&app)?;
        // Checked synchronously: an async file check would start a blocking thread in every daemon.
        if run_mode == RunMode::Full && HandoffFlag::path(&app.config().data_dir).exists() {
            crate::commands::desk::calls::restart_codex_watcher(&app);
        }
        Ok(app)
    }

    pub fn config(&self) -> Rc<Config> {
        self.config.borrow().clone()
    }

    /// Reads the config file again. Fails if it has errors.
    pub async fn read_config(&self) -> anyhow::Result<LoadResult> {
        let context = self.context.with_refreshed_path();
        let loaded = tokio::task::spawn_blocking(move || context.load_config()).await?;
        ensure_no_errors(&loaded)?;
        Ok(loaded)
    }

    /// Restarts only the pieces that changed, and returns the file's warnings.
    pub async fn reload(self: &Rc<Self>) -> anyhow::Result<Vec<String>> {
        let loaded = self.read_config().await.context("the old config stays in force")?;
        if loaded.config.data_dir != self.config().data_dir {
            bail!(
                "the old config stays in force: `data_dir` cannot change while the daemon runs; stop it first"
            );
        }
        let warnings = loaded.warnings.iter().map(ToString::to_string).collect();
        let config = log_warnings_into_config(loaded);
        self.log.set_level(config.log_level);
        self.agents.protect_secrets(&config);
        self.config.replace(config.clone());
        self.service.reconfigure(config);
        self.apply_to_listeners();
        tracing::info!("the config was reloaded");
        Ok(warnings)
    }

    /// Applies the config to the bots, the web server and the trigger endpoint.
    fn apply_to_listeners(self: &Rc<Self>) {
        if self.run_mode == RunMode::Full {
            let config = self.config();
            self.bots.apply_config(&config);
            self.web.configure(&config.web);
            self.triggers.apply_config(&self.hub, &config);
        }
    }

    pub fn request_exit(&self, action: ExitAction) {
        self.exit_action.send_replace(Some(action));
    }

    pub async fn wait_for_exit(&self) -> ExitAction {
        let action = self
            .exit_action
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|action| action.clone());
        action.unwrap_or(ExitAction::Stop)
    }

    /// Installs the signal handlers immediately. The future serves until a signal or a control call ends it.
    pub fn serve(self: Rc<Self>) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
        let mut hangup = signal(SignalKind::hangup())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        Ok(async move {
            actix::spawn(systemd::run_watchdog_loop(self.hub.clone()));
            let action = loop {
                tokio::select! {
                    _ = hangup.recv() => if let Err(error) = self.reload().await {
                        tracing::error!("{error:#}");
                    },
                    _ = interrupt.recv() => break ExitAction::Stop,
                    _ = terminate.recv() => break ExitAction::Stop,
                    action = self.wait_for_exit() => break action,
                }
            };
            // The call that asked for this gets its reply first.
            tokio::task::yield_now().await;
            match action {
                ExitAction::Restart(program) => self.restart(&program).await,
                ExitAction::Stop => tokio::select! {
                    () = self.stop() => Ok(()),
                    _ = interrupt.recv() => bail!("interrupted while stopping; keepers end their agents within a minute"),
                },
            }
        })
    }

    pub async fn stop(&self) {
        tracing::info!("stopping");
        systemd::notify("STOPPING=1");
        self.service.shut_down().await;
        self.bots.notify_shutdown().await;
        let _ = tokio::fs::remove_file(self.config().data_dir.join(control::SOCKET_FILE)).await;
        tracing::info!("stopped");
    }

    /// The process keeps its id, so a shell or a service manager sees no exit.
    async fn restart(&self, program: &Path) -> anyhow::Result<()> {
        tracing::info!("restarting as {}", program.display());
        self.service.suspend().await;
        let error = std::process::Command::new(program).args(std::env::args_os().skip(1)).exec();
        Err(error).with_context(|| {
            format!("cannot run {}; `tetherline start` picks the agents up", program.display())
        })
    }
}

/// A late-bound weak reference to the app, for the hub, which is created first.
#[derive(Clone, Default)]
struct AppHandle(Rc<OnceCell<Weak<App>>>);

impl AppHandle {
    fn upgrade(&self) -> Result<Rc<App>, String> {
        self.0
            .get()
            .and_then(Weak::upgrade)
            .ok_or_else(|| "the daemon is still starting; try again".to_owned())
    }

    async fn reload(self) -> Result<(), String> {
        self.upgrade()?.reload().await.map(drop).map_err(|error| format!("{error:#}"))
    }

    async fn run_doctor(self) -> String {
        match self.upgrade() {
            Ok(app) => doctor::build_chat_report(&app.context.with_refreshed_path()).await,
            Err(reason) => reason,
        }
    }
}

pub fn create_launcher(config: &Config) -> Launcher {
    let launcher = Launcher::new(&config.data_dir);
    launcher.protect_secrets(config);
    launcher
}

fn log_warnings_into_config(loaded: LoadResult) -> Rc<Config> {
    loaded.warnings.iter().for_each(|warning| tracing::warn!("config: {warning}"));
    Rc::new(loaded.config)
}

/// Links the CLI into `directory`, which is first on agents' `PATH`. Old instruction files call `cc-connect`.
fn link_cli(directory: &Path) -> std::io::Result<()> {
    let program = std::env::current_exe()?;
    std::fs::create_dir_all(directory)?;
    for link in ["tetherline", "cc-connect"].map(|name| directory.join(name)) {
        // Someone may have installed the program itself there.
        if std::fs::canonicalize(&link).is_ok_and(|target| target == program) {
            continue;
        }
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(&program, link)?;
    }
    Ok(())
}

/// Whether a daemon holds the lock of `data_dir`. It may not be listening yet.
pub fn is_data_dir_locked(data_dir: &Path) -> bool {
    std::fs::File::open(data_dir.join(tetherline_store::LOCK_FILE))
        .is_ok_and(|lock| lock.try_lock_shared().is_err())
}
