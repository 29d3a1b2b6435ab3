//! The real agent programs, each pinned, and what keeps it on the scripted model.

pub struct RealAgent {
    pub kind: &'static str,
    pub pin: &'static str,
    /// What follows the model's address in the provider's `base_url`.
    pub api_path: &'static str,
    /// Turns off telemetry and update checks, and shortens retries.
    pub env: &'static [(&'static str, &'static str)],
    /// The same, as files in the home directory.
    pub files: &'static [(&'static str, &'static str)],
    /// It retries a 429 for minutes, and no setting shortens that.
    pub has_long_retry: bool,
}

const DEFAULTS: RealAgent =
    RealAgent { kind: "", pin: "", api_path: "/v1", env: &[], files: &[], has_long_retry: false };

pub const CLAUDE: RealAgent = RealAgent {
    kind: "claudecode",
    pin: "@anthropic-ai/claude-code@2.1.361",
    api_path: "",
    env: &[("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"), ("CLAUDE_CODE_MAX_RETRIES", "1")],
    ..DEFAULTS
};

pub const CODEX: RealAgent = RealAgent {
    kind: "codex",
    pin: "@openai/codex@0.182.0",
    files: &[(
        ".codex/config.toml",
        "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n",
    )],
    ..DEFAULTS
};

pub const GEMINI: RealAgent = RealAgent {
    kind: "gemini",
    pin: "@google/gemini-cli@0.72.0",
    api_path: "",
    files: &[(
        ".gemini/settings.json",
        r#"{"general": {"enableAutoUpdate": false, "maxAttempts": 1}, "privacy": {"usageStatisticsEnabled": false}}"#,
    )],
    ..DEFAULTS
};

pub const OPENCODE: RealAgent = RealAgent {
    kind: "opencode",
    pin: "opencode-ai@1.19.6",
    env: &[("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")],
    has_long_retry: true,
    ..DEFAULTS
};

pub const KIMI: RealAgent = RealAgent {
    kind: "kimi",
    pin: "@moonshot-ai/kimi-code@2.12.0",
    env: &[("KIMI_DISABLE_TELEMETRY", "1"), ("KIMI_CODE_NO_AUTO_UPDATE", "1")],
    ..DEFAULTS
};

pub const QWEN: RealAgent = RealAgent {
    kind: "qwen",
    pin: "@qwen-code/qwen-code@0.35.1",
    has_long_retry: true,
    files: &[(
        ".qwen/settings.json",
        r#"{"general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}}"#,
    )],
    ..DEFAULTS
};

pub const CODEBUDDY: RealAgent = RealAgent {
    kind: "codebuddy",
    pin: "@tencent-ai/codebuddy-code@2.192.0",
    env: &[("DISABLE_TELEMETRY", "1"), ("DISABLE_AUTOUPDATER", "1"), ("DISABLE_ERROR_REPORTING", "1")],
    ..DEFAULTS
};

pub const COPILOT: RealAgent = RealAgent {
    kind: "copilot",
    pin: "@github/copilot@1.0.102",
    env: &[("COPILOT_OFFLINE", "true")],
    ..DEFAULTS
};

pub const QODER: RealAgent = RealAgent { kind: "qoder", pin: "@qoder-ai/qodercli@1.1.112", ..DEFAULTS };

pub const VIBE: RealAgent = RealAgent {
    kind: "vibe",
    pin: "mistral-vibe==3.0.2",
    has_long_retry: true,
    env: &[("VIBE_ENABLE_TELEMETRY", "false"), ("VIBE_ENABLE_UPDATE_CHECKS", "false")],
    ..DEFAULTS
};

/// Its ACP mode does not start with the newest version of the protocol's library.
pub const DEEPAGENTS: RealAgent =
    RealAgent { kind: "deepagents", pin: "deepagents-code==0.2.2 agent-client-protocol==0.12.1", ..DEFAULTS };
