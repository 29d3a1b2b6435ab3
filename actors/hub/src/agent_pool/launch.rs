//! Starts one agent process.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use tetherline_config::Config;
use tetherline_protocol::agent::{
    AgentProcess, DirectorySettings, ExcludedSecrets, Failure, HostTool, Launch, Program, Wake,
};
use tetherline_protocol::ids::ConversationId;
use tetherline_store::{StoreError, trusted_settings};

use super::AgentPool;
use crate::i18n;
use crate::model::{LaunchRequest, build_trust_key, get_files_dir, ids};
use crate::workspace::{is_repository, register_secrets};

const TOKEN_LENGTH: usize = 32;

/// Whom a process is launched for.
pub struct LaunchTarget {
    pub config: Rc<Config>,
    pub conversation: ConversationId,
    pub project: String,
    pub chat_key: String,
    pub host_tools: Vec<HostTool>,
    /// The directories whose `.env` values are masked in the agent's output.
    pub secret_directories: Vec<PathBuf>,
}

pub struct LaunchDetails {
    pub token_digest: String,
    pub is_in_repository: bool,
}

pub enum LaunchError {
    /// An owner must confirm these settings before the agent can start.
    Untrusted(DirectorySettings),
    Failed(Failure),
}

fn to_launch_error(error: impl ToString) -> LaunchError {
    LaunchError::Failed(Failure::Other(error.to_string()))
}

impl AgentPool {
    /// Returns the settings that need an owner's confirmation before `program` may start.
    pub async fn find_unconfirmed_settings(
        &self,
        program: &Program,
    ) -> Result<Option<DirectorySettings>, StoreError> {
        let Some(settings) = self.agents.find_untrusted_settings(program).await else { return Ok(None) };
        let key = build_trust_key(&program.kind, &settings);
        let is_confirmed = self.store.read(move |db| trusted_settings::contains_key(db, &key)).await?;
        Ok((!is_confirmed).then_some(settings))
    }

    pub async fn launch_process(
        &self,
        target: LaunchTarget,
        request: LaunchRequest,
        wake: Wake,
    ) -> Result<(Box<dyn AgentProcess>, LaunchDetails), LaunchError> {
        let LaunchRequest { run, program, settings, start } = request;
        if let Some(untrusted) = self.find_unconfirmed_settings(&program).await.map_err(to_launch_error)? {
            return Err(LaunchError::Untrusted(untrusted));
        }
        let config = &target.config;
        let files_dir = get_files_dir(config, &target.conversation);
        let is_remote = !program.runner.is_empty();
        let (created, is_in_repository, ()) = tokio::join!(
            tokio::fs::create_dir_all(&files_dir),
            async { !is_remote && is_repository(&program.work_dir).await },
            register_secrets(target.secret_directories.clone()),
        );
        created.map_err(to_launch_error)?;
        let token = format!("{}.{}", target.conversation, ids::generate_token(TOKEN_LENGTH));
        let details = LaunchDetails { token_digest: ids::hash_secret(&token), is_in_repository };
        // A local agent could read other projects' keys in the config, and one may be its own login too.
        let confined_project = config.find_project(&target.project).filter(|_| is_remote);
        let foreign_keys =
            confined_project.into_iter().flat_map(|project| config.other_project_api_keys(project));
        let launch = Launch {
            settings,
            start,
            instructions: i18n::build_instructions(&files_dir, config.attachment_send, is_remote),
            env: build_environment(&target, &program, token),
            program,
            excluded_secrets: ExcludedSecrets(
                config.excluded_secrets().into_iter().chain(foreign_keys).collect(),
            ),
            files_dir,
            host_tools: target.host_tools,
        };
        let process = self.agents.launch(&run, &launch, wake).await.map_err(LaunchError::Failed)?;
        tracing::info!(session = %target.conversation, %run, "started {}", launch.program.kind);
        Ok((process, details))
    }
}

fn build_environment(target: &LaunchTarget, program: &Program, token: String) -> BTreeMap<String, String> {
    let data_dir = target.config.data_dir.display().to_string();
    let inherited_path = program.env.get("PATH").cloned().or_else(|| std::env::var("PATH").ok());
    let variables = [
        ("PATH", format!("{data_dir}/bin:{}", inherited_path.unwrap_or_default())),
        ("TETHERLINE_TOKEN", token),
        ("TETHERLINE_DATA_DIR", data_dir.clone()),
        ("CC_DATA_DIR", data_dir),
        ("CC_PROJECT", target.project.clone()),
        ("CC_SESSION_KEY", target.chat_key.clone()),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
