//! The catalog of known ACP agents. To add one, add an entry here and a row in docs/agents.md.

use tetherline_protocol::agent::Mode;

use super::entry::{CatalogEntry, ModeMapping, ProviderVariables, Quirk};

const DEFAULT: Mode = Mode {
    name: "default",
    aliases: &[],
    english: "asks before it changes anything",
    chinese: "任何改动前都先询问",
};
const EDIT: Mode = Mode {
    name: "auto-edit",
    aliases: &["edit", "acceptEdits"],
    english: "edits files freely, asks before commands",
    chinese: "可直接编辑文件，执行命令前询问",
};
const PLAN: Mode =
    Mode {
        name: "plan", aliases: &[], english: "plans, and edits nothing", chinese: "只做计划，不改动文件"
    };
const YOLO: Mode = Mode {
    name: "yolo",
    aliases: &["force", "bypass", "bypassPermissions"],
    english: "never asks",
    chinese: "从不询问",
};
const ASK: Mode = Mode {
    name: "ask",
    aliases: &[],
    english: "answers questions, and edits nothing",
    chinese: "只回答问题，不改动文件",
};

const COPILOT_AGENT: &[&str] = &["https://agentclientprotocol.com/protocol/session-modes#agent"];
const COPILOT_PLAN: &[&str] = &["https://agentclientprotocol.com/protocol/session-modes#plan"];

/// The generic ACP agent, and the defaults for the other entries.
pub const GENERIC: CatalogEntry = CatalogEntry {
    name: "acp",
    aliases: &[],
    title: "ACP agent",
    program: "",
    args: &[],
    env: &[],
    install: "set `cmd` to a program that speaks the Agent Client Protocol",
    login: "the agent's own login",
    auth_method: None,
    modes: &[DEFAULT, EDIT, PLAN, YOLO],
    mode_mappings: &[
        ModeMapping::new("default", &["default", "ask_before_edits", "approve"]),
        ModeMapping::new(
            "auto-edit",
            &["auto-edit", "autoEdit", "acceptEdits", "accept-edits", "accept_edits"],
        ),
        ModeMapping::new("plan", &["plan"]),
        ModeMapping::new("yolo", &["yolo", "bypassPermissions", "auto-approve", "accept_everything"]),
    ],
    efforts: &["low", "medium", "high"],
    provider: ProviderVariables::new("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"),
    directory_flag: None,
    resume_flag: None,
    compact_command: None,
    supports_fork: false,
    live_settings: true,
    quirk: Quirk::None,
};

pub const CATALOG: &[CatalogEntry] = &[
    CatalogEntry {
        name: "gemini",
        aliases: &["gemini-cli"],
        title: "Gemini CLI",
        program: "gemini",
        args: &["--acp"],
        install: "npm install -g @google/gemini-cli",
        login: "gemini",
        // Gemini CLI rejects the less restrictive modes in an untrusted directory.
        mode_mappings: &[
            ModeMapping::new("default", &["default"]),
            ModeMapping::new("auto-edit", &["autoEdit"]).with_args(&["--skip-trust"]),
            ModeMapping::new("plan", &["plan"]),
            ModeMapping::new("yolo", &["yolo"]).with_args(&["--skip-trust"]),
        ],
        efforts: &[],
        provider: ProviderVariables::new("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL"),
        directory_flag: Some("--include-directories"),
        resume_flag: Some("--resume"),
        live_settings: false,
        quirk: Quirk::Gemini,
        ..GENERIC
    },
    CatalogEntry {
        name: "cursor",
        aliases: &["cursor-agent"],
        title: "Cursor",
        program: "agent",
        args: &["acp"],
        env: &[("NO_OPEN_BROWSER", "1")],
        install: "https://cursor.com/cli",
        login: "agent login",
        auth_method: Some("cursor_login"),
        modes: &[DEFAULT, PLAN, ASK, YOLO],
        mode_mappings: &[
            ModeMapping::new("default", &["agent"]),
            ModeMapping::new("plan", &["plan"]),
            ModeMapping::new("ask", &["ask"]),
            ModeMapping::new("yolo", &["agent"]).with_args(&["--force"]),
        ],
        provider: ProviderVariables::with_key_only("CURSOR_API_KEY"),
        live_settings: false,
        quirk: Quirk::Cursor,
        ..GENERIC
    },
    CatalogEntry {
        name: "opencode",
        title: "OpenCode",
        program: "opencode",
        args: &["acp"],
        env: &[("OPENCODE_DISABLE_AUTOUPDATE", "1")],
        install: "npm install -g opencode-ai",
        login: "opencode auth login",
        mode_mappings: &[
            ModeMapping::new("default", &["build"]),
            ModeMapping::new("auto-edit", &["build"]),
            ModeMapping::new("plan", &["plan"]),
            ModeMapping::new("yolo", &["build"]),
        ],
        provider: ProviderVariables::NONE,
        resume_flag: Some("--session"),
        compact_command: Some("/compact"),
        supports_fork: true,
        live_settings: false,
        quirk: Quirk::OpenCode,
        ..GENERIC
    },
    CatalogEntry {
        name: "kimi",
        aliases: &["kimi-code"],
        title: "Kimi Code",
        program: "kimi",
        args: &["acp"],
        install: "npm install -g @moonshot-ai/kimi-code",
        login: "kimi login",
        modes: &[DEFAULT, PLAN, YOLO],
        efforts: &["off", "on"],
        provider: ProviderVariables::new("KIMI_MODEL_API_KEY", "KIMI_MODEL_BASE_URL", "KIMI_MODEL_NAME")
            .with_fixed(&[("KIMI_MODEL_PROVIDER_TYPE", "openai")]),
        resume_flag: Some("--session"),
        compact_command: Some("/compact"),
        supports_fork: true,
        live_settings: false,
        quirk: Quirk::Kimi,
        ..GENERIC
    },
    CatalogEntry {
        name: "qwen",
        aliases: &["qwen-code"],
        title: "Qwen Code",
        program: "qwen",
        args: &["--acp"],
        install: "npm install -g @qwen-code/qwen-code",
        login: "qwen",
        directory_flag: Some("--include-directories"),
        resume_flag: Some("--resume"),
        compact_command: Some("/compress"),
        live_settings: false,
        ..GENERIC
    },
    CatalogEntry {
        name: "codebuddy",
        title: "CodeBuddy",
        program: "codebuddy",
        args: &["--acp"],
        install: "npm install -g @tencent-ai/codebuddy-code",
        login: "codebuddy",
        provider: ProviderVariables::new("CODEBUDDY_API_KEY", "CODEBUDDY_BASE_URL", "CODEBUDDY_MODEL"),
        directory_flag: Some("--add-dir"),
        resume_flag: Some("--resume"),
        compact_command: Some("/compact"),
        live_settings: false,
        ..GENERIC
    },
    CatalogEntry {
        name: "copilot",
        title: "GitHub Copilot",
        program: "copilot",
        args: &["--acp"],
        install: "npm install -g @github/copilot",
        login: "copilot login",
        modes: &[DEFAULT, PLAN, YOLO],
        mode_mappings: &[
            ModeMapping::new("default", COPILOT_AGENT),
            ModeMapping::new("plan", COPILOT_PLAN),
            ModeMapping::new("yolo", COPILOT_AGENT).with_args(&["--allow-all"]),
        ],
        provider: ProviderVariables::new(
            "COPILOT_PROVIDER_API_KEY",
            "COPILOT_PROVIDER_BASE_URL",
            "COPILOT_MODEL",
        ),
        directory_flag: Some("--add-dir"),
        resume_flag: Some("--resume"),
        compact_command: Some("/compact"),
        live_settings: false,
        quirk: Quirk::Copilot,
        ..GENERIC
    },
    CatalogEntry {
        name: "goose",
        title: "goose",
        program: "goose",
        args: &["acp"],
        // Its own default is to approve everything.
        env: &[("GOOSE_MODE", "approve")],
        install: "https://github.com/block/goose",
        login: "goose configure",
        modes: &[DEFAULT, YOLO],
        mode_mappings: &[ModeMapping::new("default", &["approve"]), ModeMapping::new("yolo", &["auto"])],
        provider: ProviderVariables::with_key_only("OPENAI_API_KEY"),
        ..GENERIC
    },
    CatalogEntry {
        name: "vibe",
        aliases: &["mistral-vibe"],
        title: "Mistral Vibe",
        program: "vibe-acp",
        install: "uv tool install mistral-vibe",
        login: "vibe --setup",
        modes: &[DEFAULT, EDIT, YOLO],
        mode_mappings: &[
            ModeMapping::new("default", &["ask", "default"]),
            ModeMapping::new("auto-edit", &["accept-edits"]),
            ModeMapping::new("yolo", &["auto-approve"]),
        ],
        provider: ProviderVariables::with_key_only("MISTRAL_API_KEY"),
        compact_command: Some("/compact"),
        supports_fork: true,
        live_settings: false,
        quirk: Quirk::Vibe,
        ..GENERIC
    },
    CatalogEntry {
        name: "qoder",
        aliases: &["qodercli"],
        title: "Qoder",
        program: "qodercli",
        args: &["--acp"],
        install: "npm install -g @qoder-ai/qodercli",
        login: "qodercli login",
        provider: ProviderVariables::with_key_only("QODER_PERSONAL_ACCESS_TOKEN"),
        resume_flag: Some("--resume"),
        supports_fork: true,
        ..GENERIC
    },
    CatalogEntry {
        name: "deepagents",
        aliases: &["dcode"],
        title: "DeepAgents",
        program: "dcode",
        args: &["--acp"],
        install: "uv tool install deepagents-code",
        login: "dcode",
        modes: &[DEFAULT],
        provider: ProviderVariables { model: None, ..GENERIC.provider },
        live_settings: false,
        quirk: Quirk::DeepAgents,
        ..GENERIC
    },
    GENERIC,
];
