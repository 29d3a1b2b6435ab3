//! Unknown keys: suggests what each was meant to be, and restricts access if one looks like an access limit.

use serde_json::Value;

use super::Kinds;
use super::report::{LoadReport, join_key};
use super::table::normalize_key;
use crate::{AllowFrom, Config};

const MAX_UNKNOWN_KEYS: usize = 1000;
const PLATFORM_OPTIONS: &str = "projects.platforms.options";
const AGENT_OPTIONS: &str = "projects.agent.options";

/// cc-connect's keys that do nothing here: the table, the keys, and what to do instead.
const UNSUPPORTED_KEYS: &[(&str, &[&str], &str)] = &[
    ("", &["tts"], "answers are not read aloud"),
    ("", &["bridge"], "outside adapters are not supported; scripts can use the web API"),
    ("", &["management"], "the web app under [web] takes its place"),
    ("display", &["card_mode"], "each platform uses its best format"),
    ("projects.display", &["card_mode"], "each platform uses its best format"),
    ("relay", &["visibility"], "a relayed message is always shown"),
    ("speech", &["gemini", "qwen"], "use openai with a base_url, groq, or a command"),
    ("hooks", &["async"], "a hook never holds up a turn"),
    ("projects", &["base_dir"], "set work_dir, and use /dir or worktree = \"per_thread\""),
    ("projects", &["heartbeat"], "add a job with /cron instead"),
    ("projects", &["auto_compress"], "agents compact by themselves, or on /compact"),
    ("projects", &["references"], "file names are shown as the agent wrote them"),
    ("projects", &["observe"], "`tetherline desk on` takes its place"),
    ("projects", &["run_as_env"], "use the agent's env table"),
    ("providers", &["thinking"], "requests are not rewritten; use the agent's reasoning_effort"),
    (
        "projects.agent.providers",
        &["thinking"],
        "requests are not rewritten; use the agent's reasoning_effort",
    ),
    (AGENT_OPTIONS, &["backend", "app_server_url"], "Codex always runs as an app server of its own"),
    (AGENT_OPTIONS, &["timeout_mins"], "use max_turn_time_mins at the top level"),
    (
        PLATFORM_OPTIONS,
        &["progress_style"],
        "progress is one edited message where that is possible; see /verbose",
    ),
];

pub struct UnknownKey {
    pub table_key: String,
    pub table_header: String,
    pub name: String,
    pub value: Value,
}

pub fn report_unknown_keys(report: &LoadReport, config: &mut Config, kinds: Kinds<'_>) {
    let unknown_keys = report.unknown_keys.take();
    if unknown_keys.len() > MAX_UNKNOWN_KEYS {
        return report
            .error("", format!("{} keys are unknown; is this tetherline's config?", unknown_keys.len()));
    }
    for unknown_key in unknown_keys {
        let mut message = match find_unsupported_hint(&unknown_key) {
            Some(_) if is_switched_off(&unknown_key.value) => continue,
            Some(hint) => format!("has no effect: {hint}"),
            None => format!("is ignored: {}", suggest_correction(&unknown_key, report, kinds)),
        };
        if is_access_restriction(&unknown_key.name, &unknown_key.value)
            && restrict_platforms(&unknown_key.table_key, config)
        {
            message.push_str(
                ". It looks like an access limit, so until it is fixed only owners and paired people get in",
            );
        }
        report.warn(&join_key(&unknown_key.table_key, &unknown_key.name), message);
    }
}

/// Finds the name in `known` that is most similar to a misspelled `input`.
pub fn find_closest_name<'a>(input: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let input = normalize_key(&input.chars().take(64).collect::<String>());
    let scored = known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&input, &normalize_key(name)), name));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Formats the message that `input` is not one of `known`, with a suggestion.
pub fn format_unknown_name(category: &str, input: &str, known: &[&str]) -> String {
    let input: String = input.chars().take(24).collect();
    match find_closest_name(&input, known.iter().copied()) {
        Some(likely) => {
            format!("there is no {category} \"{input}\" (did you mean \"{likely}\"?); correct it")
        }
        None => format!("there is no {category} \"{input}\"; choose one of {}", known.join(", ")),
    }
}

fn find_unsupported_hint(unknown_key: &UnknownKey) -> Option<&'static str> {
    let fits = |header: &str, names: &[&str]| {
        header == unknown_key.table_header && names.contains(&unknown_key.name.as_str())
    };
    UNSUPPORTED_KEYS.iter().find(|(header, names, _)| fits(header, names)).map(|(.., hint)| *hint)
}

/// cc-connect writes every key back, with these values for "unset".
fn is_switched_off(value: &Value) -> bool {
    match value {
        Value::Object(entries) => {
            entries.get("enabled").map_or_else(|| entries.values().all(is_switched_off), is_switched_off)
        }
        Value::Array(items) => items.is_empty(),
        value => *value == "" || *value == false || *value == 0,
    }
}

fn suggest_correction(unknown_key: &UnknownKey, report: &LoadReport, kinds: Kinds<'_>) -> String {
    let name = normalize_key(&unknown_key.name);
    let known = report.known_keys.borrow();
    let supporting_kinds: Vec<_> = match unknown_key.table_header.as_str() {
        PLATFORM_OPTIONS => kinds.platforms.iter().map(|kind| (kind.name, kind.option_specs)).collect(),
        AGENT_OPTIONS => kinds.agents.iter().map(|kind| (kind.name, kind.option_specs)).collect(),
        _ => Vec::new(),
    };
    let supporting_kinds =
        supporting_kinds.iter().filter(|(_, keys)| keys.iter().any(|key| normalize_key(key.name) == name));
    let supporting_kinds: Vec<_> = supporting_kinds.map(|(kind, _)| *kind).collect();
    if !supporting_kinds.is_empty() {
        return format!("it works only with type {}", supporting_kinds.join(", "));
    }
    let shared_length = |header: &str| {
        header.bytes().zip(unknown_key.table_header.bytes()).take_while(|(a, b)| a == b).count()
    };
    let candidate_headers =
        known.iter().filter(|(_, key)| normalize_key(key) == name).map(|(header, _)| header.as_str());
    match candidate_headers.rev().max_by_key(|header| shared_length(header)) {
        Some(header) if header == unknown_key.table_header => {
            return "the same key is set twice in this table".to_owned();
        }
        Some("") => return "it belongs at the top of the file, before any [table]".to_owned(),
        Some(header @ ("projects" | "projects.platforms")) => {
            return format!("it belongs directly under [[{header}]]");
        }
        Some(header) => return format!("it belongs under [{header}]"),
        None => {}
    }
    let siblings =
        || known.iter().filter(|(header, _)| *header == unknown_key.table_header).map(|(_, key)| *key);
    match find_closest_name(&unknown_key.name, siblings()) {
        Some(likely) => format!("did you mean `{likely}`?"),
        None if is_access_restriction(&unknown_key.name, &unknown_key.value) => {
            format!("people are let in by `allow_from` under [{PLATFORM_OPTIONS}]")
        }
        None if siblings().count() <= 8 => {
            format!("this table takes {}", siblings().collect::<Vec<_>>().join(", "))
        }
        None => "there is no such key; `tetherline config example` lists them all".to_owned(),
    }
}

fn is_access_restriction(name: &str, value: &Value) -> bool {
    const ACCESS_KEYWORDS: &[&str] = &[
        "allow",
        "whitelist",
        "blacklist",
        "block",
        "deny",
        "denied",
        "banned",
        "restrict",
        "authorized",
        "permitted",
        "trusted",
        "users",
        "userid",
        "chatid",
        "groupid",
        "dmpolicy",
        "grouppolicy",
        "accesscontrol",
        "owneronly",
        "grouponly",
        "ignorefrom",
        "approver",
        "permissionreview",
    ];
    const NON_USER_KEYWORDS: &[&str] = &["tool", "word", "command", "session", "stream"];
    let name = normalize_key(name);
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let misspelt = ["allowfrom", "allowchat"].iter().any(|key| strsim::damerau_levenshtein(key, &name) <= 2);
    let has_nested_restriction =
        || value.as_object().into_iter().flatten().any(|(name, value)| is_access_restriction(name, value));
    misspelt
        || name == "acl"
        || name == "access"
        || (has(ACCESS_KEYWORDS) && !has(NON_USER_KEYWORDS))
        || has_nested_restriction()
}

/// Restricts each platform that a key in `table` could apply to, to paired users. Returns `false` if there is
/// none.
fn restrict_platforms(table: &str, config: &mut Config) -> bool {
    let index_under = |array: &str| {
        let step = table.split('.').find_map(|step| step.strip_prefix(array)?.strip_prefix('['))?;
        step.strip_suffix(']')?.parse::<usize>().ok()
    };
    let applies_to = |array: &str, index: usize| index_under(array).is_none_or(|named| named == index);
    let mut restricted = false;
    for (_, project) in
        config.projects.iter_mut().enumerate().filter(|(index, _)| applies_to("projects", *index))
    {
        for (_, entry) in
            project.platforms.iter_mut().enumerate().filter(|(index, _)| applies_to("platforms", *index))
        {
            entry.allow_from = AllowFrom::Paired;
            restricted = true;
        }
    }
    restricted
}
