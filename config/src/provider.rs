//! Model providers: as the file holds them, as users type them, and the presets.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use tetherline_protocol::agent;
use unicode_normalization::UnicodeNormalization;

/// The maps by agent type replace `base_url`, `model` and `models` for that type.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub name: String,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub models: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    /// The types of agent that it serves; empty for all.
    pub agent_types: Vec<String>,
    pub endpoints: BTreeMap<String, String>,
    pub agent_models: BTreeMap<String, String>,
    pub agent_model_lists: BTreeMap<String, Vec<String>>,
    /// Short names for models.
    pub model_aliases: BTreeMap<String, String>,
    /// The unset variable that leaves its key or its address incomplete.
    #[serde(skip)]
    pub unset_variable: Option<String>,
}

impl Provider {
    /// `None` if it does not serve agents of `kind`.
    pub fn resolve(&self, kind: &str) -> Option<agent::Provider> {
        let is_supported =
            self.agent_types.is_empty() || self.agent_types.iter().any(|served| served == kind);
        is_supported.then(|| agent::Provider {
            name: self.name.clone(),
            api_key: self.api_key.clone(),
            base_url: self.endpoints.get(kind).or(self.base_url.as_ref()).cloned(),
            model: self.agent_models.get(kind).or(self.model.as_ref()).cloned(),
            models: self.agent_model_lists.get(kind).unwrap_or(&self.models).clone(),
            env: self.env.clone(),
            headers: self.headers.clone(),
        })
    }

    /// Reads what follows `/provider add`: `NAME KEY [URL] [MODEL]`, or a JSON object.
    /// An error never repeats what was typed, since that may hold the key.
    pub fn parse(input: &str, kind: &str) -> Result<Self, ProviderError> {
        // Phone keyboards type curly quotes and full-width punctuation.
        let input = input.nfkc().collect::<String>().replace(['“', '”'], "\"");
        let input = input.trim();
        let provider = if input.starts_with('{') {
            serde_json::from_str(input).map_err(|error| ProviderError::Json { column: error.column() })?
        } else {
            let words: Vec<_> = input.split_whitespace().map(str::to_owned).collect();
            let [name, key, rest @ ..] = words.as_slice() else { return Err(ProviderError::Usage) };
            let (base_url, model) = match rest {
                [] => (None, None),
                [model] if !model.contains("://") => (None, Some(model.clone())),
                [url] => (Some(url.clone()), None),
                [url, model] => (Some(url.clone()), Some(model.clone())),
                _ => return Err(ProviderError::Usage),
            };
            Self { name: name.clone(), api_key: Some(key.clone()), base_url, model, ..Self::default() }
        };
        provider.validate_and_complete(kind)
    }

    /// Checks a new provider, and gives one that is named after a preset that preset's endpoint.
    pub fn validate_and_complete(mut self, kind: &str) -> Result<Self, ProviderError> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if self.name.is_empty() || self.name.chars().count() > 64 || !self.name.chars().all(is_plain) {
            return Err(ProviderError::Name);
        }
        if self.base_url.iter().chain(self.endpoints.values()).any(|url| !is_http_url(url)) {
            return Err(ProviderError::Url);
        }
        if let Some(preset) = find_preset(&self.name).filter(|_| self.base_url.is_none()) {
            self.base_url = Some(preset.endpoint(kind).ok_or(ProviderError::NoEndpoint)?.to_owned());
            self.model.get_or_insert_with(|| preset.model.to_owned());
        }
        Ok(self)
    }

    /// The key, and whichever variables and headers look like keys.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let named = self.env.iter().chain(&self.headers).filter(|(name, _)| is_secret_name(name));
        self.api_key.iter().chain(named.map(|(_, value)| value))
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Provider({})", self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    #[error("give a name and a key, then a URL and a model if they are needed")]
    Usage,
    #[error(
        "the JSON is wrong at column {column}; it takes name, api_key, base_url, model, models, env and headers"
    )]
    Json { column: usize },
    #[error("a provider's name is up to 64 letters, digits, dots, hyphens and underscores")]
    Name,
    #[error("the base URL must start with https:// or http://")]
    Url,
    #[error("that preset has no endpoint for this type of agent; give a base URL")]
    NoEndpoint,
}

/// Whether a variable, header or key of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    const SECRET_KEYWORDS: &[&str] = &[
        "key",
        "apikey",
        "token",
        "secret",
        "password",
        "passwd",
        "pass",
        "credential",
        "credentials",
        "authorization",
        "cookie",
        "pat",
        "dsn",
    ];
    name.split(['_', '-', '.'])
        .any(|word| SECRET_KEYWORDS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

pub(crate) fn is_http_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return text.starts_with("${") };
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known)) && !rest.is_empty()
}

pub struct Preset {
    pub name: &'static str,
    /// The endpoint that speaks Anthropic's API.
    pub anthropic: &'static str,
    /// The endpoint that speaks OpenAI's Chat Completions.
    pub openai: &'static str,
    pub model: &'static str,
}

impl Preset {
    /// Codex speaks only the Responses API and Gemini only Google's, which no preset offers.
    pub fn endpoint(&self, kind: &str) -> Option<&'static str> {
        match kind {
            "claudecode" => Some(self.anthropic),
            "codex" | "gemini" => None,
            _ => Some(self.openai),
        }
    }
}

pub const PRESETS: &[Preset] = &[
    Preset {
        name: "glm",
        anthropic: "https://open.bigmodel.cn/api/anthropic",
        openai: "https://open.bigmodel.cn/api/paas/v4",
        model: "glm-4.7",
    },
    Preset {
        name: "kimi",
        anthropic: "https://api.moonshot.cn/anthropic",
        openai: "https://api.moonshot.cn/v1",
        model: "kimi-k2.5",
    },
    Preset {
        name: "minimax",
        anthropic: "https://api.minimaxi.com/anthropic",
        openai: "https://api.minimaxi.com/v1",
        model: "MiniMax-M2.5",
    },
    Preset {
        name: "deepseek",
        anthropic: "https://api.deepseek.com/anthropic",
        openai: "https://api.deepseek.com/v1",
        model: "deepseek-v4-pro",
    },
];

pub fn find_preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
}
