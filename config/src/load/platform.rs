//! `[[projects.platforms]]`.

use std::collections::{BTreeMap, HashSet};

use tetherline_protocol::ids::BotId;
use tetherline_protocol::options::{OptionSpec, Options, ValueType};
use tetherline_protocol::platform::PlatformKind;

use super::options;
use super::table::{TableReader, normalize_key, parse_list, split_names};
use super::unknown_keys::format_unknown_name;
use crate::provider::is_http_url;
use crate::{AllowFrom, IdList, Platform};

const COMPONENT: &str = "this platform";

/// What every adapter finds in its options, beside its own keys.
pub const COMMON_PLATFORM_OPTIONS: &[OptionSpec] = &[
    OptionSpec::optional("api_base", ValueType::Text, "Sends all of its calls to this address instead"),
    OptionSpec::optional("proxy", ValueType::Text, "An http:// or socks5:// proxy"),
    OptionSpec::optional("proxy_username", ValueType::Text, "The proxy's user"),
    OptionSpec::optional("proxy_password", ValueType::Secret, "The proxy's password"),
];

pub fn read_platform(entry: &TableReader<'_>, project: &str, kinds: &[PlatformKind]) -> Platform {
    let input = entry.get_string("type").unwrap_or_default();
    let mut table = entry.get_table("options");
    let mut platform = Platform {
        kind: input.to_lowercase(),
        bot: BotId::from_parts(&input.to_lowercase(), project),
        options: Options::default(),
        allow_from: read_allow_from(&table),
        group_allow_from: BTreeMap::new(),
        share_session_in_channel: false,
        group_reply_all: false,
        allow_chat: IdList::default(),
        group_only: false,
        notices: table.get_bool("notices").unwrap_or(true),
        disabled_reason: None,
    };
    let Some(kind) = find_platform_kind(kinds, &input) else {
        let names: Vec<_> = kinds.iter().map(|kind| kind.name).collect();
        platform.disabled_reason =
            entry.warn_disabled("type", COMPONENT, format_unknown_name("platform type", &input, &names));
        ["token", "secret", "app_secret", "client_secret"]
            .into_iter()
            .for_each(|name| drop(table.get_secret(name)));
        table.ignore_remaining_keys();
        return platform;
    };
    kind.name.clone_into(&mut platform.kind);
    (platform.options, platform.disabled_reason) =
        options::read_options(&table, kind.option_specs.iter().chain(COMMON_PLATFORM_OPTIONS), COMPONENT);
    if platform.options.get_str("api_base").is_some_and(|url| !is_http_url(url)) {
        let reason = "`api_base` is not an address: start it with https:// or http://".to_owned();
        platform.disabled_reason = table.warn_disabled("api_base", COMPONENT, reason);
    }
    platform.bot = if platform.disabled_reason.is_none() {
        (kind.bot_id)(&platform.options)
    } else {
        BotId::from_parts(kind.name, project)
    };
    read_group_keys(&table, kind, &mut platform);
    platform
}

/// Finds a type in any letter case.
pub fn find_platform_kind<'a>(kinds: &'a [PlatformKind], input: &str) -> Option<&'a PlatformKind> {
    let name = if normalize_key(input) == "wechat" { "weixin".to_owned() } else { normalize_key(input) };
    kinds.iter().find(|kind| normalize_key(kind.name) == name)
}

fn read_allow_from(table: &TableReader<'_>) -> AllowFrom {
    match read_ids(table, "allow_from") {
        (named, true) => AllowFrom::Open(named),
        (named, false) if named.is_empty() => AllowFrom::Paired,
        // The only ID on a list is an owner; an unset variable must not shrink a longer list to that.
        (named, false) if named.0.len() == 1 && table.find_unset_variable("allow_from").is_some() => {
            table.warn(
                "allow_from",
                "lacks a name, so until it is fixed only admin_from and paired people get in",
            );
            AllowFrom::Paired
        }
        (named, false) => AllowFrom::Listed(named),
    }
}

/// The ids under `name`, and whether `*` was among them.
pub fn read_ids(table: &TableReader<'_>, name: &'static str) -> (IdList, bool) {
    let mut seen = HashSet::new();
    let names = table.get_names(name).unwrap_or_default().into_iter();
    let ids = names.filter(|id| seen.insert(id.to_ascii_lowercase()) && id != "*").collect();
    (IdList(ids), seen.contains("*"))
}

fn read_group_keys(table: &TableReader<'_>, kind: &PlatformKind, platform: &mut Platform) {
    if !kind.groups {
        let keys =
            ["share_session_in_channel", "group_reply_all", "require_mention", "allow_chat", "group_only"];
        for key in keys.into_iter().filter(|key| table.get_raw(key).is_some()) {
            table.warn(key, format!("has no effect: {} has no groups; remove it", kind.title));
        }
        return;
    }
    let scope_is_channel = platform.options.get_str("session_scope") == Some("channel");
    platform.share_session_in_channel =
        table.get_bool("share_session_in_channel").unwrap_or(scope_is_channel);
    let without_mention = table.get_bool("require_mention").map(|required| !required);
    platform.group_reply_all = table.get_bool("group_reply_all").or(without_mention).unwrap_or(false);
    platform.group_only = table.get_bool("group_only").unwrap_or(false);
    read_group_allow_from(table, platform);
    match read_ids(table, "allow_chat") {
        (_, true) => {}
        // A limit that could not be read must not turn into no limit.
        (chats, false) if chats.is_empty() && is_unreadable(table, "allow_chat") => {
            platform.allow_from = AllowFrom::Paired;
            table.warn(
                "allow_chat",
                "names no chat, so until it is fixed only owners and paired people get in",
            );
        }
        (chats, false) => platform.allow_chat = chats,
    }
}

/// An empty or unreadable list admits nobody to its group.
fn read_group_allow_from(table: &TableReader<'_>, platform: &mut Platform) {
    const KEY: &str = "group_allow_from";
    let Some(value) = table.get_raw(KEY) else { return };
    let Some(groups) = value.as_object() else {
        let reason = format!("`{KEY}` must be a table of group ids, each with a list of user ids");
        platform.disabled_reason = table.warn_disabled(KEY, COMPONENT, reason);
        return;
    };
    for (group, users) in groups {
        let mut user_ids = split_names(&parse_list(users).unwrap_or_default());
        let is_open = user_ids.iter().any(|id| id == "*");
        user_ids.retain(|id| id != "*");
        if user_ids.is_empty() && !is_open {
            table.warn(KEY, format!("lists nobody for the group \"{group}\", so that group is closed"));
        }
        let rule =
            if is_open { AllowFrom::Open(IdList(user_ids)) } else { AllowFrom::Listed(IdList(user_ids)) };
        platform.group_allow_from.insert(group.trim().to_lowercase(), rule);
    }
}

fn is_unreadable(table: &TableReader<'_>, name: &'static str) -> bool {
    let written =
        table.get_raw(name).is_some_and(|value| value.as_array().is_none_or(|items| !items.is_empty()));
    written || table.find_unset_variable(name).is_some()
}
