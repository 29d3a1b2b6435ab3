//! The top-level keys and tables.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use tetherline_protocol::lang::Lang;

use super::table::{TableReader, normalize_text};
use crate::provider::is_http_url;
use crate::{Config, Price, RateLimit, RateLimitSpec, Speech, SpeechProvider, StreamPreview, WebSettings};

/// The name, address and model of each transcription service that has a table of its own.
const SPEECH_SERVICES: [(&str, &str, &str); 2] = [
    ("openai", "https://api.openai.com/v1", "whisper-1"),
    ("groq", "https://api.groq.com/openai/v1", "whisper-large-v3-turbo"),
];

pub fn read_global_settings(root: &TableReader<'_>, config: &mut Config) {
    let directory = get_config_directory(config);
    set_if_some(&mut config.data_dir, root.get_path("data_dir", &directory));
    if root.find_unset_variable("data_dir").is_some()
        || root.get_raw("data_dir").is_some_and(|dir| !dir.is_string())
    {
        root.error("data_dir", "must be a whole path, since all state is kept there");
    }
    config.language = read_language(root);
    let levels = ["error", "warn", "warning", "info", "debug", "trace"];
    let level = root.get_table("log").get_choice("level", &levels);
    set_if_some(&mut config.log_level, level.map(|level| if level == "warning" { "warn" } else { level }));
    let agents = root.get_table("agents");
    set_if_some(&mut config.agents.idle_mins, agents.get_number("idle_mins"));
    config.agents.max_live = agents.get_positive("max_live");
    set_if_some(&mut config.idle_timeout_mins, root.get_number("idle_timeout_mins"));
    set_if_some(&mut config.max_turn_time_mins, root.get_number("max_turn_time_mins"));
    set_if_some(&mut config.queue_depth, root.get_table("queue").get_positive("max_depth"));
    set_if_some(&mut config.attachment_send, root.get_bool("attachment_send"));
    set_if_some(&mut config.max_attachment_size_mb, root.get_positive("max_attachment_size_mb"));
    set_if_some(&mut config.shell, root.get_string("shell"));
    config.shell_profile = root.get_string("shell_profile");
    set_if_some(&mut config.banned_words, root.get_list("banned_words"));
    config.rate_limit = read_rate_limit(&root.get_table("rate_limit"), config.rate_limit);
    let outgoing = root.get_table("outgoing_rate_limit");
    config.outgoing_rate_limit.all = read_outgoing_rate(&outgoing);
    let platforms = outgoing.get_named_tables("platforms").into_iter();
    config.outgoing_rate_limit.platforms =
        platforms.map(|(kind, table)| (kind.to_lowercase(), read_outgoing_rate(&table))).collect();
    read_stream_preview(&root.get_table("stream_preview"), &mut config.stream_preview);
    let instant = root.get_table("instant_reply");
    let content = instant.get_string("content").unwrap_or_default();
    config.instant_reply = instant.get_bool("enabled").unwrap_or(false).then_some(content);
    read_prices(root, config);
    config.speech = read_speech(&root.get_table("speech"));
    set_if_some(
        &mut config.owner.allow_read_all_sessions,
        root.get_table("owner").get_bool("allow_read_all_sessions"),
    );
    let retention = root.get_table("retention");
    set_if_some(&mut config.retention.history_days, retention.get_number("history_days"));
    set_if_some(&mut config.retention.files_days, retention.get_number("files_days"));
    read_web(&root.get_table("web"), &directory, &mut config.web);
    config.update_feed = read_url(&root.get_table("update"), "feed");
}

/// Keeps the default where the file has no value.
pub fn set_if_some<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

pub fn get_config_directory(config: &Config) -> PathBuf {
    let directory = config.path.as_deref().and_then(Path::parent).map(Path::to_owned);
    directory.unwrap_or_else(|| std::env::current_dir().unwrap_or_default())
}

pub fn read_rate_limit(table: &TableReader<'_>, default: RateLimit) -> RateLimit {
    RateLimit {
        max_messages: table.get_number("max_messages").unwrap_or(default.max_messages),
        window_secs: table.get_positive("window_secs").unwrap_or(default.window_secs),
    }
}

/// Reads `listen`: `host:port`, or only a port for the loopback address.
pub fn read_listen_address(table: &TableReader<'_>) -> Option<SocketAddr> {
    let text = normalize_text(&table.get_string("listen")?).replace("localhost", "127.0.0.1");
    let port_only =
        text.trim_start_matches(':').parse().map(|port| (IpAddr::from(Ipv4Addr::LOCALHOST), port).into());
    let address = text.parse().ok().or(port_only.ok());
    if address.is_none() {
        table.warn(
            "listen",
            "must be an IP address and a port, such as \"127.0.0.1:8788\"; this value is ignored",
        );
    }
    address
}

pub fn read_url(table: &TableReader<'_>, name: &'static str) -> Option<String> {
    let url = table.get_string(name)?;
    if !is_http_url(&url) {
        table.warn(name, "must start with https:// or http://; this value is ignored");
        return None;
    }
    Some(url)
}

fn read_language(root: &TableReader<'_>) -> Option<Lang> {
    let name = root
        .get_string("language")
        .map(|name| normalize_text(&name))
        .filter(|name| !name.eq_ignore_ascii_case("auto"))?;
    let language = Lang::parse(&name);
    if language.is_none() {
        root.warn(
            "language",
            "tetherline's own messages are in \"en\" or \"zh\"; it will follow what people write",
        );
    }
    language
}

fn read_outgoing_rate(table: &TableReader<'_>) -> Option<RateLimitSpec> {
    let burst = table.get_positive("burst");
    let max_per_second = table.get_positive_float("max_per_second")?;
    Some(RateLimitSpec { max_per_second, burst: burst.unwrap_or(max_per_second.ceil() as u32) })
}

fn read_stream_preview(table: &TableReader<'_>, preview: &mut StreamPreview) {
    set_if_some(&mut preview.enabled, table.get_bool("enabled"));
    set_if_some(&mut preview.interval_ms, table.get_positive("interval_ms"));
    set_if_some(&mut preview.min_delta_chars, table.get_number("min_delta_chars"));
    set_if_some(&mut preview.max_chars, table.get_positive("max_chars"));
    let disabled = table.get_names("disabled_platforms").unwrap_or_default();
    preview.disabled_platforms = disabled.iter().map(|kind| kind.to_lowercase()).collect();
}

fn read_speech(table: &TableReader<'_>) -> Option<Speech> {
    let enabled = table.get_bool("enabled");
    let chosen = table.get_choice("provider", &["openai", "groq", "command"]);
    let language = table.get_string("language");
    let command = table.get_command("command");
    let [openai, groq] = SPEECH_SERVICES.map(|(provider, default_url, model)| {
        let service = table.get_table(provider);
        let base_url = read_url(&service, "base_url");
        // Audio and the key must not go to the vendor because a custom `base_url` is invalid.
        let is_broken = service.find_unset_variable("base_url").is_some()
            || (base_url.is_none() && service.get_raw("base_url").is_some());
        if is_broken {
            service.warn_disabled(
                "base_url",
                "this recogniser",
                "`base_url` is not a whole address: correct it".into(),
            );
        }
        let speech_provider = SpeechProvider::Service {
            provider,
            base_url: base_url.as_deref().unwrap_or(default_url).trim_end_matches('/').to_owned(),
            api_key: service.get_shared_secret("api_key"),
            model: service.get_string("model").unwrap_or_else(|| model.to_owned()),
        };
        (!is_broken).then_some(speech_provider)
    });
    if !enabled.unwrap_or(chosen.is_some()) {
        return None;
    }
    let speech_provider = match (chosen, command) {
        (Some("command") | None, Some(command)) => SpeechProvider::Command(command),
        (Some("command"), None) => {
            table.warn_disabled(
                "command",
                "speech",
                "`command` is missing: name the recogniser's program".to_owned(),
            );
            return None;
        }
        (Some("groq"), _) => groq?,
        // Audio must not go to a service that the file did not select.
        (None, None) if table.get_raw("provider").is_some() => return None,
        _ => openai?,
    };
    Some(Speech { language, provider: speech_provider })
}

fn read_web(table: &TableReader<'_>, directory: &Path, web: &mut WebSettings) {
    set_if_some(&mut web.enabled, table.get_bool("enabled"));
    set_if_some(&mut web.listen, read_listen_address(table));
    set_if_some(&mut web.terminal, table.get_bool("terminal"));
    web.public_url = read_url(table, "public_url").map(|url| url.trim_end_matches('/').to_owned());
    web.token = table.get_secret("token");
    (web.tls_cert, web.tls_key) =
        (table.get_path("tls_cert", directory), table.get_path("tls_key", directory));
    if web.tls_cert.is_some() != web.tls_key.is_some() {
        table.warn_disabled(
            "tls_cert",
            "the web app",
            "TLS takes both `tls_cert` and `tls_key`: set the other".to_owned(),
        );
        web.enabled = false;
        web.tls_cert = None;
        web.tls_key = None;
    }
}

fn read_prices(root: &TableReader<'_>, config: &mut Config) {
    for (model, table) in root.get_named_tables("prices") {
        match ["input", "cached_input", "output"].map(|key| table.read_decimal(key)) {
            [Some(input), cached_input, Some(output)] => {
                config
                    .prices
                    .set_price(model, Price { input, cached_input: cached_input.unwrap_or(input), output });
            }
            _ => table.warn("input", "a price needs both `input` and `output`; this one is ignored"),
        }
    }
}
