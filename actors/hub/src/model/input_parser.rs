//! Parses user input: commands, answers and the language of a message.

use tetherline_config::Config;
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;
use unicode_normalization::UnicodeNormalization;

use super::UserResponse;

const ALLOW_WORDS: &[&str] =
    &["allow", "yes", "y", "ok", "okay", "approve", "允许", "同意", "可以", "好", "好的", "是", "确认"];
const DENY_WORDS: &[&str] =
    &["deny", "no", "n", "reject", "cancel", "拒绝", "不允许", "不行", "不", "否", "取消"];
const ALLOW_ALL_WORDS: &[&str] = &[
    "allow all",
    "approve all",
    "yes all",
    "allowall",
    "允许所有",
    "允许全部",
    "全部允许",
    "所有允许",
    "都允许",
    "全部同意",
];
/// Words that are commands by themselves.
const BARE_COMMANDS: &[(&str, &str)] = &[("帮助", "help"), ("任务", "list"), ("项目", "projects")];
/// A longer text is never an answer, so it is not parsed.
const MAX_ANSWER_BYTES: usize = 64;
/// An ASCII word of this length that has a digit is taken for an API key.
const MIN_KEY_BYTES: usize = 24;

/// Normalizes `text` to NFKC, lower case and single spaces.
pub fn normalize(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Takes off the invisible characters that keyboards and clipboards leave around a message.
pub fn trim_invisible(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}'))
}

/// The first word and the rest.
pub fn split_first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Returns the normalized command name and its unmodified arguments.
pub fn parse_command(text: &str) -> Option<(String, &str)> {
    if let Some((_, name)) = BARE_COMMANDS.iter().find(|(word, _)| *word == text) {
        return Some(((*name).to_owned(), ""));
    }
    if let Some(line) = text.strip_prefix(['!', '！']) {
        let is_shell_command =
            line.trim_start().starts_with(|c: char| c.is_ascii_alphanumeric() || "./~$(".contains(c));
        return is_shell_command.then(|| ("shell".to_owned(), line.trim()));
    }
    let named = text.strip_prefix(['/', '／']).filter(|rest| rest.starts_with(char::is_alphanumeric))?;
    let (name, arguments) = split_first_word(named);
    (name.len() <= MAX_ANSWER_BYTES).then(|| (normalize(name), arguments))
}

/// Parses a message that consists entirely of an allow word, a deny word or numbers.
pub fn parse_answer(text: &str) -> Option<UserResponse> {
    if text.len() > MAX_ANSWER_BYTES {
        return None;
    }
    let normalized = normalize(text);
    let words = normalized.trim_end_matches(['.', '!', '。', ' ']);
    if ALLOW_ALL_WORDS.contains(&words) {
        Some(UserResponse::AllowAll)
    } else if ALLOW_WORDS.contains(&words) {
        Some(UserResponse::Allow)
    } else if DENY_WORDS.contains(&words) {
        Some(UserResponse::Deny(None))
    } else {
        let numbers = words.split([',', '、', ' ']).filter(|word| !word.is_empty());
        let digits =
            |word: &str| word.bytes().all(|byte| byte.is_ascii_digit()).then(|| word.parse().ok())?;
        numbers
            .map(digits)
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
            .map(UserResponse::Numbers)
    }
}

pub fn parse_reaction(emoji: &str) -> Option<UserResponse> {
    match emoji.chars().next()? {
        '👍' | '✅' | '✔' => Some(UserResponse::Allow),
        '👎' | '❌' | '✖' => Some(UserResponse::Deny(None)),
        digit => digit
            .to_digit(10)
            .filter(|_| emoji.ends_with('\u{20e3}'))
            .map(|n| UserResponse::Numbers(vec![n as usize])),
    }
}

/// An alias is a whole message, or its first word.
pub fn expand_alias(config: &Config, text: String) -> String {
    let (word, rest) = split_first_word(&text);
    let find_alias = |typed: &str| {
        config
            .aliases
            .iter()
            .find(|alias| typed.len() <= 4 * alias.name.len() && normalize(typed) == normalize(&alias.name))
    };
    match (find_alias(&text), find_alias(word)) {
        (Some(alias), _) => alias.command.clone(),
        (None, Some(alias)) => format!("{} {rest}", alias.command),
        (None, None) => text,
    }
}

pub fn parse_role(word: &str) -> Option<Role> {
    match normalize(word).as_str() {
        "member" => Some(Role::Member),
        "owner" => Some(Role::Owner),
        _ => None,
    }
}

/// Returns what may be stored of `text`, if that is a `/provider` command that holds an API key.
pub fn strip_api_key(text: &str) -> Option<String> {
    let (_, arguments) =
        parse_command(text).filter(|(name, _)| ["provider", "providers"].contains(&name.as_str()))?;
    let (subcommand, rest) = split_first_word(arguments);
    let is_add = normalize(subcommand).starts_with("add") && (!rest.is_empty() || subcommand.len() > 3);
    // A mistyped or missing subcommand must not let the key through.
    let is_key = |word: &str| {
        word.starts_with("sk-")
            || (word.len() >= MIN_KEY_BYTES && word.is_ascii() && word.contains(char::is_numeric))
    };
    (is_add || arguments.split_whitespace().any(is_key)).then(|| "/provider add".to_owned())
}

/// Returns `None` if `text` is inconclusive, as a number or a single word is.
pub fn detect_language(text: &str) -> Option<Lang> {
    let prefix = || text.chars().take(200);
    let kana = prefix().any(|c| ('\u{3040}'..='\u{30ff}').contains(&c));
    let han = prefix().filter(|c| ('\u{4e00}'..='\u{9fff}').contains(c)).count();
    let latin = prefix().filter(char::is_ascii_alphabetic).count();
    match han {
        0 => (text.split_whitespace().nth(3).is_some() && latin > 12).then_some(Lang::En),
        _ => (!kana && han * 4 >= latin).then_some(Lang::Zh),
    }
}

/// Expands the placeholders of a custom command: `{{1}}`, `{{2*}}` and `{{args}}`, each with an optional
/// `:default`. If `template` has none, `arguments` are appended.
pub fn expand_template(template: &str, arguments: &str) -> String {
    let words: Vec<_> = arguments.split_whitespace().collect();
    let value = |placeholder: &str| {
        let (name, default) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let from = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
        let argument = match (name, name.strip_suffix('*')) {
            ("args", _) => arguments.to_owned(),
            (_, Some(number)) => words.get(from(number)?..).unwrap_or_default().join(" "),
            (number, None) => words.get(from(number)?).copied().unwrap_or_default().to_owned(),
        };
        Some(if argument.is_empty() { default.to_owned() } else { argument })
    };
    let mut segments = template.split("{{");
    let mut expanded = segments.next().unwrap_or_default().to_owned();
    let mut placeholder_count = 0;
    for segment in segments {
        match segment.split_once("}}").and_then(|(placeholder, rest)| Some((value(placeholder)?, rest))) {
            Some((value, rest)) => {
                placeholder_count += 1;
                expanded.extend([&value, rest]);
            }
            None => expanded.extend(["{{", segment]),
        }
    }
    if placeholder_count == 0 && !arguments.is_empty() {
        format!("{expanded}\n\n{arguments}")
    } else {
        expanded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_message_parses_as_answer() {
        for text in
            ["do not allow", "no, that is not ok", "yes but wait", "ok?", "1st", "+1", "1.5", "不可以", ""]
        {
            assert_eq!(parse_answer(text), None, "{text}");
        }
        assert_eq!(parse_answer("ＯＫ！"), Some(UserResponse::Allow));
        assert_eq!(parse_answer("不允许。"), Some(UserResponse::Deny(None)));
        assert_eq!(parse_answer("Allow  All"), Some(UserResponse::AllowAll));
        assert_eq!(parse_answer("１，3"), Some(UserResponse::Numbers(vec![1, 3])));
    }

    #[test]
    fn commands_accept_full_width_and_bare_forms() {
        assert_eq!(parse_command("／ＮＥＷ\u{3000}My Task"), Some(("new".into(), "My Task")));
        assert_eq!(parse_command("!ls -l"), Some(("shell".into(), "ls -l")));
        assert_eq!(parse_command("任务"), Some(("list".into(), "")));
        for text in ["help me", "stop the server", "!!!", "！太好了", "/ hello", "帮助我"] {
            assert_eq!(parse_command(text), None, "{text}");
        }
    }

    #[test]
    fn placeholders_expand_to_arguments_or_defaults() {
        assert_eq!(expand_template("fix {{1}}: {{2*:anything}} {{x}}", "a.rs"), "fix a.rs: anything {{x}}");
        assert_eq!(expand_template("{{2*}}|{{args}}", "a {{1}} c"), "{{1}} c|a {{1}} c");
        assert_eq!(expand_template("review", "a.rs"), "review\n\na.rs");
    }
}
