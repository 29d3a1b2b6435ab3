//! Masks secrets that the config does not list: values from `.env` files, and tokens in
//! well-known formats.

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, PoisonError, RwLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::MASK;

/// Values of further files evict those of the file that was registered first.
const MAX_ENV_FILES: usize = 256;

/// Token prefixes, each with the minimum length of the rest of the token.
const TOKEN_FORMATS: &[(&str, usize)] = &[
    ("AIza", 35),
    ("AKIA", 16),
    ("ASIA", 16),
    ("GOCSPX-", 20),
    ("SG.", 60),
    ("dckr_pat_", 20),
    ("eyJ", 60),
    ("gho_", 30),
    ("ghp_", 30),
    ("ghr_", 30),
    ("ghs_", 30),
    ("ghu_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("gsk_", 40),
    ("hf_", 30),
    ("npm_", 36),
    ("pypi-", 50),
    ("rk_live_", 10),
    ("sk-", 32),
    ("sk-ant-", 20),
    ("sk-proj-", 20),
    ("sk_live_", 10),
    ("sk_test_", 16),
    ("whsec_", 24),
    ("xapp-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("ya29.", 30),
];
const PEM_HEADER_SUFFIX: &str = "PRIVATE KEY-----";
const MAX_PEM_BYTES: usize = 16 << 10;
const MIN_PEM_LINE_BYTES: usize = 16;

/// Its pattern indexes are those of `TOKEN_FORMATS`, followed by `PEM_HEADER_SUFFIX`.
static PREFIX_MATCHER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    build_matcher(TOKEN_FORMATS.iter().map(|(prefix, _)| *prefix).chain([PEM_HEADER_SUFFIX]))
});

struct EnvValues {
    files: VecDeque<(PathBuf, BTreeSet<String>)>,
    matcher: Option<AhoCorasick>,
}

static ENV_VALUES: RwLock<EnvValues> = RwLock::new(EnvValues { files: VecDeque::new(), matcher: None });

/// Masks `values` from now on. The values of the previous version of `file` stay masked if the
/// total does not exceed `max_values`, since a diff shows both versions.
pub fn register_env_values(file: &Path, mut values: BTreeSet<String>, max_values: usize) {
    let mut registry = ENV_VALUES.write().unwrap_or_else(PoisonError::into_inner);
    let index = registry.files.iter().position(|(path, _)| path == file);
    let previous = index.and_then(|index| registry.files.get(index));
    if previous.map_or(values.is_empty(), |(_, previous)| previous.is_superset(&values)) {
        return;
    }
    if let Some((_, previous)) = index.and_then(|index| registry.files.remove(index)) {
        values.extend(previous.into_iter().take(max_values.saturating_sub(values.len())));
    }
    registry.files.truncate(MAX_ENV_FILES - 1);
    registry.files.push_front((file.to_owned(), values));
    let unique: BTreeSet<_> = registry.files.iter().flat_map(|(_, values)| values).collect();
    registry.matcher = build_matcher(unique.into_iter().map(String::as_str));
}

fn build_matcher<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Option<AhoCorasick> {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(patterns).ok()
}

pub(super) fn mask_secrets(text: &str) -> Cow<'_, str> {
    let mut ranges = find_secrets(text);
    ranges.extend(find_escaped_secrets(text));
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut is_secret = vec![false; text.len()];
    for range in ranges {
        is_secret.get_mut(range).into_iter().for_each(|flags| flags.fill(true));
    }
    let mut masked = String::with_capacity(text.len());
    let mut is_in_mask = false;
    for (offset, character) in text.char_indices() {
        let is_masked = is_secret.get(offset) == Some(&true) && !is_shell_syntax(character);
        match (is_masked, std::mem::replace(&mut is_in_mask, is_masked)) {
            (true, true) => {}
            (true, false) => masked.push_str(MASK),
            (false, _) => masked.push(character),
        }
    }
    Cow::Owned(masked)
}

/// These characters stay visible, so a value in a `.env` file cannot hide the structure of a
/// command in an approval request.
fn is_shell_syntax(character: char) -> bool {
    character.is_whitespace() || ";|&$`<>()".contains(character)
}

/// Finds secrets whose punctuation is backslash-escaped, as in Markdown.
fn find_escaped_secrets(text: &str) -> Vec<Range<usize>> {
    if !text.contains('\\') {
        return Vec::new();
    }
    // Each entry is an offset in `unescaped` at which one backslash was removed.
    let mut unescaped = String::with_capacity(text.len());
    let mut removals = Vec::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters.next_if(|next| character == '\\' && next.is_ascii_punctuation());
        removals.extend(escaped.map(|_| unescaped.len()));
        unescaped.push(escaped.unwrap_or(character));
    }
    let map_offset = |offset: usize| offset + removals.partition_point(|&removal| removal < offset);
    find_secrets(&unescaped).into_iter().map(|range| map_offset(range.start)..map_offset(range.end)).collect()
}

fn find_secrets(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let registry = ENV_VALUES.read().unwrap_or_else(PoisonError::into_inner);
    for found in registry.matcher.iter().flat_map(|matcher| matcher.find_overlapping_iter(text)) {
        match ranges.last_mut() {
            Some(last) if found.start() <= last.end => *last = last.start.min(found.start())..found.end(),
            _ => ranges.push(found.range()),
        }
    }
    // Text that has been scanned is not scanned again, which keeps the time linear.
    let mut token_end = 0;
    let mut pem_end = 0;
    for found in PREFIX_MATCHER.iter().flat_map(|matcher| matcher.find_overlapping_iter(text)) {
        let (Some(before), Some(rest)) = (text.get(..found.start()), text.get(found.end()..)) else {
            continue;
        };
        match TOKEN_FORMATS.get(found.pattern().as_usize()) {
            Some(_) if found.start() < token_end || before.ends_with(|c: char| c.is_ascii_alphanumeric()) => {
            }
            Some(&(prefix, min_length)) => {
                let body = parse_token_body(prefix, rest);
                if body.len() >= min_length {
                    token_end = found.end() + body.len();
                    ranges.extend(is_random_token(prefix, body).then_some(found.start()..token_end));
                }
            }
            None if found.start() < pem_end => {}
            None => {
                let body = rest.get(..rest.floor_char_boundary(MAX_PEM_BYTES)).unwrap_or_default();
                let body = body.split("-----END").next().unwrap_or_default();
                pem_end = found.end() + body.len();
                ranges.extend(find_base64_lines(body, found.end()));
            }
        }
    }
    ranges
}

fn parse_token_body<'a>(prefix: &str, rest: &'a str) -> &'a str {
    let allows_dots = prefix.ends_with('.') || prefix == "eyJ";
    let is_token_character =
        |c: char| c.is_ascii_alphanumeric() || "_-".contains(c) || (allows_dots && c == '.');
    rest.split(|c| !is_token_character(c)).next().unwrap_or_default().trim_end_matches('.')
}

/// Distinguishes a token from an identifier with the same prefix, such as `npm_config_registry`.
fn is_random_token(prefix: &str, body: &str) -> bool {
    match prefix {
        "eyJ" => body.matches('.').count() == 2,
        "AKIA" | "ASIA" => {
            body.len() == 16 && body.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
        }
        "hf_" | "npm_" | "pypi-" | "sk-" => body.split(['_', '-']).any(|segment| segment.len() >= 16),
        _ => true,
    }
}

/// Returns the ranges of base64 lines in `body`, shifted by `offset`.
fn find_base64_lines(body: &str, mut offset: usize) -> impl Iterator<Item = Range<usize>> {
    let is_separator = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte);
    body.as_bytes().split(is_separator).filter_map(move |line| {
        let range = offset..offset + line.len();
        offset = range.end + 1;
        (line.len() >= MIN_PEM_LINE_BYTES).then_some(range)
    })
}
