//! The hub's entry point for agents: starts them, reattaches to them and removes orphaned runs.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tetherline_config::Config;
use tetherline_protocol::agent::{
    AgentKind, AgentProcess, Agents, DirectorySettings, ExternalSession, Failure, Launch, Program, Wake,
};
use tetherline_protocol::ids::RunId;
use uuid::Uuid;

use crate::driver::{DriverOutput, RUN_DIR, SpawnSpec};
use crate::keeper::wire::StartRequest;
use crate::keeper_client::KeeperClient;
use crate::process::{KeeperProcess, ProcessState, RunState};
use crate::runner::{Runner, Sandbox};
use crate::trust::{self, TrustPolicy};
use crate::{registry, version};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// The variable that tells the CLI, when an agent runs it, where the control socket is.
const DATA_DIR_VARIABLE: &str = "TETHERLINE_DATA_DIR";

pub struct Launcher {
    data_dir: PathBuf,
    /// Read at once, since it is lost when the file is replaced.
    own_executable: PathBuf,
    secrets: RefCell<Vec<String>>,
    private_paths: RefCell<Vec<PathBuf>>,
    trust_policy: RefCell<TrustPolicy>,
}

impl Launcher {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        let data_dir = data_dir.into();
        let data_dir = std::path::absolute(&data_dir).unwrap_or(data_dir);
        Self {
            own_executable: std::env::current_exe().unwrap_or_default(),
            secrets: RefCell::default(),
            trust_policy: RefCell::default(),
            private_paths: RefCell::new(vec![data_dir.clone()]),
            data_dir,
        }
    }

    /// Hides the secrets of `config` from every started program, and its file from sandboxes.
    pub fn protect_secrets(&self, config: &Config) {
        self.secrets.replace(config.excluded_secrets());
        self.private_paths.replace(config.path.iter().chain([&self.data_dir]).cloned().collect());
        let configured = config.projects.iter().filter(|project| project.has_configured_work_dir);
        self.trust_policy.replace(TrustPolicy {
            configured_work_dirs: configured.map(|project| project.program.work_dir.clone()).collect(),
            worktrees_dir: config.data_dir.join("worktrees"),
        });
    }

    /// Fails if the installed agent is below its minimum version.
    pub async fn check_version(&self, program: &Program) -> Result<(), Failure> {
        self.run_probe(program, async |program| version::check_installed_version(self, program).await).await
    }

    /// Runs `probe` with a timeout. If the work directory has untrusted settings, which a probe
    /// would load, it runs in an empty directory instead.
    async fn run_probe(
        &self,
        program: &Program,
        probe: impl AsyncFnOnce(&Program) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.find_untrusted_settings(program).await.is_none() {
            return with_probe_timeout(probe(program)).await;
        }
        let empty_directory = tempfile::tempdir().map_err(|error| Failure::Other(error.to_string()))?;
        with_probe_timeout(probe(&Program { work_dir: empty_directory.path().to_owned(), ..program.clone() }))
            .await
    }

    pub(crate) fn build_client(
        &self,
        dir: PathBuf,
        kind: &AgentKind,
        launch: &Launch,
    ) -> Result<KeeperClient, Failure> {
        let private_paths = &self.private_paths.borrow();
        let sandbox =
            Sandbox { kind, launch, dir: &dir, own_executable: &self.own_executable, private_paths };
        let runner = Runner::from_argv(&launch.program.runner, &sandbox)?;
        Ok(self.build_client_for_runner(runner, dir, &launch.excluded_secrets.0))
    }

    fn build_client_for_runner(
        &self,
        runner: Option<Runner>,
        dir: PathBuf,
        more_secrets: &[String],
    ) -> KeeperClient {
        let known = self.secrets.borrow();
        let contains_secret =
            |value: &str| known.iter().chain(more_secrets).any(|secret| value.contains(secret));
        let excluded_variables =
            std::env::vars_os().filter(|(_, value)| contains_secret(&value.to_string_lossy()));
        KeeperClient {
            runner,
            dir,
            data_dir: self.data_dir.clone(),
            excluded_variables: excluded_variables.map(|(name, _)| name).collect(),
        }
    }

    fn runs_dir(&self) -> PathBuf {
        self.data_dir.join("runs")
    }

    /// Escapes `run` so that it is safe as a directory name and as an argument for a remote shell.
    fn get_run_directory(&self, run: &RunId) -> PathBuf {
        let escape_byte = |byte: u8| {
            if byte.is_ascii_alphanumeric() || byte == b'-' {
                char::from(byte).to_string()
            } else {
                format!("_{byte:02x}")
            }
        };
        self.runs_dir().join(run.as_str().bytes().map(escape_byte).collect::<String>())
    }
}

#[async_trait(?Send)]
impl Agents for Launcher {
    fn kinds(&self) -> &[AgentKind] {
        registry::list_kinds()
    }

    async fn preflight(&self, program: &Program) -> Result<(), Failure> {
        let (kind, protocol) = registry::find_kind(&program.kind)?;
        self.run_probe(program, async |program| protocol.preflight(self, kind, program).await).await
    }

    async fn find_untrusted_settings(&self, program: &Program) -> Option<DirectorySettings> {
        let (policy, program) = (self.trust_policy.borrow().clone(), program.clone());
        match tokio::task::spawn_blocking(move || policy.find_untrusted_settings(&program)).await {
            Ok(settings) => settings,
            // Returning `None` would treat the directory as trusted.
            Err(error) => std::panic::resume_unwind(Box::new(error.to_string())),
        }
    }

    async fn launch(
        &self,
        run: &RunId,
        launch: &Launch,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure> {
        let (kind, protocol) = registry::find_kind(&launch.program.kind)?;
        if launch.files_dir.is_absolute() {
            // Some agents reject a directory that does not exist yet.
            let _ = tokio::fs::create_dir_all(&launch.files_dir).await;
        }
        let mut client = self.build_client(self.get_run_directory(run), kind, launch)?;
        let (connection, received) = client.connect().await?;
        let mut launch = Cow::Borrowed(launch);
        if let (Some(runner), Some(received)) = (&mut client.runner, received) {
            map_paths_to_runner(runner, &received, launch.to_mut());
        }
        if protocol.overrides_trust_record() && trust::is_distrusted(&launch.program).await {
            launch.to_mut().program.options.0.insert(trust::DISTRUSTED_OPTION.to_owned(), true.into());
        }
        let mut output = DriverOutput::default();
        let (driver, spawn) = protocol.start(kind, &launch, &mut output)?;
        let start = StartRequest {
            proxies_control_socket: client.is_remote(),
            grace_ms: client.grace_period().as_millis() as u64,
            ..build_start_request(&launch, spawn)
        };
        let connection = client.start(connection, kind, &start).await?;
        let run_state = RunState { kind: kind.name.to_owned(), client, ..RunState::default() };
        Ok(KeeperProcess::spawn(
            format!("agent {run}"),
            ProcessState::new(run_state, driver, output),
            Some(connection),
            wake,
        ))
    }

    async fn attach(
        &self,
        run: &RunId,
        checkpoint: &str,
        wake: Wake,
    ) -> Result<Box<dyn AgentProcess>, Failure> {
        let mut state = ProcessState::restore(checkpoint)?;
        state.run.client =
            self.build_client_for_runner(state.run.client.runner.take(), self.get_run_directory(run), &[]);
        Ok(KeeperProcess::spawn(format!("agent {run}"), state, None, wake))
    }

    async fn terminate_orphans(&self, keep: &[RunId]) {
        let Ok(mut entries) = tokio::fs::read_dir(self.runs_dir()).await else { return };
        let keep: Vec<_> = keep.iter().map(|run| self.get_run_directory(run)).collect();
        let mut orphans = Vec::new();
        while let Ok(Some(entry)) = entries.next_entry().await {
            orphans.extend(Some(entry.path()).filter(|dir| !keep.contains(dir)));
        }
        join_all(
            orphans
                .into_iter()
                .map(async |dir| self.build_client_for_runner(None, dir, &[]).terminate().await),
        )
        .await;
    }

    async fn list_external_sessions(
        &self,
        program: &Program,
        limit: usize,
    ) -> Result<Vec<ExternalSession>, Failure> {
        let (kind, protocol) = registry::find_kind(&program.kind)?;
        with_probe_timeout(protocol.list_external_sessions(self, kind, program, limit)).await
    }

    fn build_resume_command(&self, program: &Program, session: &str) -> Option<Vec<String>> {
        let (kind, protocol) = registry::find_kind(&program.kind).ok()?;
        protocol.build_resume_command(kind, program, session)
    }
}

async fn with_probe_timeout<T>(probe: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let timeout_error = |_| Failure::Other(format!("it did not answer in {} s", PROBE_TIMEOUT.as_secs()));
    tokio::time::timeout(PROBE_TIMEOUT, probe).await.map_err(timeout_error)?
}

/// Builds the keeper's start request. With the default grace period of 0, the agent exits with its
/// connection.
pub(crate) fn build_start_request(launch: &Launch, spawn: SpawnSpec) -> StartRequest {
    let SpawnSpec { argv, fallbacks, required_programs, env, unset, files } = spawn;
    let env = launch.program.env.clone().into_iter().chain(launch.env.clone()).chain(env).collect();
    StartRequest {
        argv,
        fallbacks,
        required_programs,
        work_dir: launch.program.work_dir.clone(),
        env,
        unset,
        files,
        ..StartRequest::default()
    }
}

/// Replaces the paths of this machine with the runner's.
fn map_paths_to_runner(runner: &mut Runner, received: &Path, launch: &mut Launch) {
    launch.env.remove("PATH");
    launch.env.insert(DATA_DIR_VARIABLE.into(), RUN_DIR.into());
    if !runner.is_sandbox && launch.files_dir.is_absolute() {
        let name = Uuid::new_v5(&Uuid::NAMESPACE_URL, launch.files_dir.as_os_str().as_encoded_bytes());
        let remote_directory = received.join(name.to_string());

        runner.file_directories =
            Some((std::mem::replace(&mut launch.files_dir, remote_directory.clone()), remote_directory));
    }
}
