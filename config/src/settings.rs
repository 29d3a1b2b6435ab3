//! The daemon-wide settings.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use tetherline_protocol::ids::BotId;
use tetherline_protocol::lang::Lang;

use crate::{Platform, PriceTable, Project, Provider};

/// A shorter secret would be found inside unrelated variables.
const MIN_EXCLUDED_SECRET_BYTES: usize = 6;

/// A number of minutes, days or megabytes is off where it is 0, unless it says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// `None` when the daemon runs with no file.
    pub path: Option<PathBuf>,
    pub data_dir: PathBuf,
    /// `None` detects it from users' messages.
    pub language: Option<Lang>,
    /// One of `error`, `warn`, `info`, `debug` and `trace`.
    pub log_level: &'static str,
    pub agents: AgentLimits,
    /// The maximum time without agent output during a turn.
    pub idle_timeout_mins: u64,
    pub max_turn_time_mins: u64,
    pub queue_depth: usize,
    pub attachment_send: bool,
    pub max_attachment_size_mb: u64,
    pub shell: String,
    /// Run before each shell command, in the same shell.
    pub shell_profile: Option<String>,
    pub banned_words: Vec<String>,
    pub rate_limit: RateLimit,
    pub outgoing_rate_limit: OutgoingRateLimit,
    pub stream_preview: StreamPreview,
    /// Sent as soon as a turn starts. Empty for the built-in sentence, `None` for off.
    pub instant_reply: Option<String>,
    pub speech: Option<Speech>,
    pub cron: CronDefaults,
    pub relay: RelaySettings,
    pub hooks: Vec<Hook>,
    pub commands: Vec<CustomCommand>,
    pub aliases: Vec<Alias>,
    pub owner: OwnerSettings,
    pub retention: Retention,
    pub web: WebSettings,
    pub webhook: Webhook,
    pub triggers: Vec<Trigger>,
    /// Where `update` looks for releases.
    pub update_feed: Option<String>,
    pub prices: PriceTable,
    pub projects: Vec<Project>,
    pub(crate) secrets: Vec<Secret>,
    /// Those that agents need too.
    pub(crate) agent_secrets: Vec<Secret>,
}

impl Config {
    pub fn find_project(&self, name: &str) -> Option<&Project> {
        self.projects.iter().find(|project| project.name.eq_ignore_ascii_case(name))
    }

    /// Every platform entry, with its project.
    pub fn platforms(&self) -> impl Iterator<Item = (&Project, &Platform)> {
        self.projects.iter().flat_map(|project| project.platforms.iter().map(move |entry| (project, entry)))
    }

    /// The projects that one bot serves, in the file's order, each with its entry for that bot.
    pub fn projects_for_bot<'a>(
        &'a self,
        bot: &'a BotId,
    ) -> impl Iterator<Item = (&'a Project, &'a Platform)> {
        self.platforms().filter(move |(_, entry)| entry.bot == *bot && entry.disabled_reason.is_none())
    }

    /// Every secret in the file, to be scrubbed from logs and chats.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.iter().chain(&self.agent_secrets).map(|secret| secret.expose().to_owned()).collect()
    }

    /// The secrets that no agent may inherit: all but the keys that are meant for agents.
    pub fn excluded_secrets(&self) -> Vec<String> {
        let excluded = self.secrets.iter().filter(|secret| {
            secret.expose().len() >= MIN_EXCLUDED_SECRET_BYTES && !self.agent_secrets.contains(secret)
        });
        excluded.map(|secret| secret.expose().to_owned()).collect()
    }

    /// The keys of the providers that only other projects have.
    pub fn other_project_api_keys(&self, project: &Project) -> impl Iterator<Item = String> {
        let own: Vec<_> = project.providers.iter().flat_map(Provider::secrets).collect();
        let all = self.projects.iter().flat_map(|other| &other.providers).flat_map(Provider::secrets);
        all.filter(move |key| key.len() >= MIN_EXCLUDED_SECRET_BYTES && !own.contains(key)).cloned()
    }

    pub fn max_attachment_bytes(&self) -> u64 {
        self.max_attachment_size_mb.saturating_mul(1024 * 1024)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: None,
            data_dir: home_dir().join(".tetherline"),
            language: None,
            log_level: "info",
            agents: AgentLimits { idle_mins: 15, max_live: None },
            idle_timeout_mins: 120,
            max_turn_time_mins: 0,
            queue_depth: 100,
            attachment_send: true,
            max_attachment_size_mb: 50,
            shell: "sh".to_owned(),
            shell_profile: None,
            banned_words: Vec::new(),
            rate_limit: RateLimit { max_messages: 60, window_secs: 60 },
            outgoing_rate_limit: OutgoingRateLimit::default(),
            stream_preview: StreamPreview {
                enabled: true,
                interval_ms: 1500,
                min_delta_chars: 30,
                max_chars: 2000,
                disabled_platforms: Vec::new(),
            },
            instant_reply: None,
            speech: None,
            cron: CronDefaults::default(),
            relay: RelaySettings { timeout_secs: 120, max_depth: 3 },
            hooks: Vec::new(),
            commands: Vec::new(),
            aliases: Vec::new(),
            owner: OwnerSettings::default(),
            retention: Retention { history_days: 365, files_days: 7 },
            web: WebSettings {
                enabled: true,
                listen: (Ipv4Addr::LOCALHOST, 8788).into(),
                public_url: None,
                tls_cert: None,
                tls_key: None,
                terminal: true,
                token: None,
            },
            webhook: Webhook {
                listen: (Ipv4Addr::LOCALHOST, 9111).into(),
                path: "/hook".to_owned(),
                token: None,
            },
            triggers: Vec::new(),
            update_feed: None,
            prices: PriceTable::default(),
            projects: Vec::new(),
            secrets: Vec::new(),
            agent_secrets: Vec::new(),
        }
    }
}

pub fn home_dir() -> PathBuf {
    dirs::home_dir().unwrap_or_default()
}

/// Text that `Debug` hides.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

/// For telling whether a config changed. It is not constant-time, so never check a token with it.
impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AgentLimits {
    pub idle_mins: u64,
    /// `None` is one per GiB of memory, and at least two.
    pub max_live: Option<usize>,
}

/// The maximum number of messages from one user in a sliding window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateLimit {
    /// 0 is no limit.
    pub max_messages: usize,
    pub window_secs: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutgoingRateLimit {
    pub all: Option<RateLimitSpec>,
    /// By platform type. `None` lifts the limit for that type.
    pub platforms: BTreeMap<String, Option<RateLimitSpec>>,
}

impl OutgoingRateLimit {
    pub fn for_platform(&self, platform: &str) -> Option<RateLimitSpec> {
        self.platforms.get(platform).copied().unwrap_or(self.all)
    }
}

/// Both numbers are above zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateLimitSpec {
    pub max_per_second: f64,
    pub burst: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StreamPreview {
    pub enabled: bool,
    pub interval_ms: u64,
    pub min_delta_chars: usize,
    pub max_chars: usize,
    /// Platform types, in lower case.
    pub disabled_platforms: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Speech {
    /// If `None`, the provider detects the language.
    pub language: Option<String>,
    pub provider: SpeechProvider,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SpeechProvider {
    /// `POST {base_url}/audio/transcriptions`, as OpenAI defines it. `provider` names its table.
    Service { provider: &'static str, base_url: String, api_key: Option<Secret>, model: String },
    /// Prints the transcript. `{file}` in a word is the audio's path; with none, that is appended.
    Command(Vec<String>),
}

/// The defaults of new jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CronDefaults {
    /// No notice when a job starts.
    pub silent: bool,
    pub new_session_per_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RelaySettings {
    pub timeout_secs: u64,
    pub max_depth: u32,
}

/// The events that a hook can name, beside `*`.
pub const HOOK_EVENTS: &[&str] = &[
    "message.received",
    "message.sent",
    "session.started",
    "session.ended",
    "turn.started",
    "turn.ended",
    "permission.requested",
    "permission.answered",
    "cron.triggered",
    "error",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// One of [`HOOK_EVENTS`], or `*`.
    pub event: String,
    pub action: HookAction,
    pub timeout_secs: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HookAction {
    /// A line for the shell.
    Command(String),
    /// A URL to post to.
    Http(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CustomCommand {
    /// In lower case, with no slash.
    pub name: String,
    pub description: String,
    pub action: CommandAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CommandAction {
    Prompt(String),
    Exec { line: String, work_dir: Option<PathBuf> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    pub command: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OwnerSettings {
    pub allow_read_all_sessions: bool,
}

/// A value of 0 keeps the data forever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub history_days: u64,
    pub files_days: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebSettings {
    pub enabled: bool,
    pub listen: SocketAddr,
    /// Its URL for users, with no trailing slash.
    pub public_url: Option<String>,
    /// Both are set, or neither.
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub terminal: bool,
    pub token: Option<Secret>,
}

/// The listener for triggers, which runs only if there is a `token` or a [`Trigger`].
#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub listen: SocketAddr,
    /// With a leading slash and no trailing one.
    pub path: String,
    /// Lets a caller at `path` itself name any project and chat.
    pub token: Option<Secret>,
}

/// Starts a turn when `{webhook.path}/{name}` is posted to.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub name: String,
    pub token: Secret,
    pub project: Option<String>,
    pub session: Option<String>,
    pub prompt: Option<String>,
}
