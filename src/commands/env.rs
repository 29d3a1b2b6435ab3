use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tetherline_protocol::hub::Caller;
use tetherline_runtime::redact;

use super::Run;
use crate::app::App;
use crate::context::{Context, read_environment};
use crate::control::ControlCall;
use crate::output::{escape_control_chars, print_json};

/// A name does not prove that its value is not a secret, so only these values are shown.
const NON_SECRET_VARIABLES: &[&str] = &[
    "HOME",
    "PATH",
    "USER",
    "LOGNAME",
    "SHELL",
    "PWD",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LC_ALL",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "ANTHROPIC_MODEL",
    "TETHERLINE_DATA_DIR",
    "TETHERLINE_LANGUAGE",
    "TETHERLINE_LOG_LEVEL",
    "TETHERLINE_WEB_LISTEN",
];

/// Show the environment, without secrets
#[derive(clap::Args)]
pub struct Args {
    /// That of the running daemon instead of this shell's
    #[arg(long)]
    daemon: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub type Variables = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
pub struct GetEnvironment;

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        context.load_config();
        let variables = mask_secrets(if self.daemon {
            context.call(GetEnvironment).await?
        } else {
            read_environment().collect()
        });
        if self.json {
            return print_json(&variables);
        }
        variables
            .iter()
            .for_each(|(name, value)| println!("{}", escape_control_chars(&format!("{name}={value}"))));
        Ok(())
    }
}

impl ControlCall for GetEnvironment {
    const NAME: &str = "environment";
    type Reply = Variables;

    async fn handle(self, _: &Rc<App>, _: Caller) -> anyhow::Result<Variables> {
        Ok(read_environment().collect())
    }
}

pub fn mask_secrets(variables: Variables) -> Variables {
    let mask_value = |name: &str, value: &str| match name.to_uppercase() {
        name if NON_SECRET_VARIABLES.contains(&name.as_str()) => redact::scrub(value).into_owned(),
        name if name.ends_with("_PROXY") || name.ends_with("_BASE_URL") => extract_origin(value),
        _ => redact::MASK.to_owned(),
    };
    variables.into_iter().map(|(name, value)| (name.clone(), mask_value(&name, &value))).collect()
}

/// A URL's user, path and query may each hold a key.
fn extract_origin(url: &str) -> String {
    let host = |url: url::Url| {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
    };
    url.parse().ok().and_then(host).unwrap_or_else(|| redact::MASK.to_owned())
}

/// Returns a predicate for the variables that a service needs from the installing shell: those that
/// locate and authenticate the agents, and those that the config refers to.
pub fn build_service_variable_filter(context: &Context) -> impl Fn(&str) -> bool + use<> {
    const PREFIXES: &[&str] = &[
        "ANTHROPIC_",
        "OPENAI_",
        "GEMINI_",
        "CODEX_HOME",
        "CODEX_API_KEY",
        "CURSOR_API_KEY",
        "NODE_EXTRA_CA_CERTS",
        // Where Bedrock and Vertex are found, and as whom.
        "AWS_REGION",
        "AWS_PROFILE",
        "AWS_BEARER_TOKEN_BEDROCK",
        "CLOUD_ML_REGION",
        "GOOGLE_CLOUD_",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_OAUTH",
        "CLAUDE_CODE_USE_",
        "SSL_CERT_",
        "TETHERLINE_",
    ];
    let config =
        context.config_path().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    move |name| {
        ["PATH", "LANG", "TZ"].contains(&name)
            || name.to_uppercase().ends_with("_PROXY")
            || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || tetherline_config::list_referenced_variables(&config).any(|used| used == name)
    }
}
