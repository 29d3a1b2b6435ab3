//! Reads the `.env` files of a work directory and registers their values for masking.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tetherline_config::is_secret_name;
use tetherline_protocol::agent::{AgentEvent, Progress};
use tetherline_runtime::redact;

const MAX_ENV_FILE_BYTES: u64 = 256 << 10;
const MAX_VALUES_PER_FILE: usize = 1000;
const MAX_SEARCH_DEPTH: usize = 3;
const MAX_SEARCHED_ENTRIES: usize = 5000;
/// Subdirectories are searched at most this often. The work directory is listed on every call.
const SEARCH_INTERVAL: Duration = Duration::from_secs(5);
const SKIPPED_DIRECTORIES: &[&str] = &["node_modules", "target", "vendor", "venv", "__pycache__"];
const TEMPLATE_MARKERS: &[&str] = &["example", "sample", "template", "dist"];
const MIN_SECRET_BYTES: usize = 6;
/// The minimum length of a masked value whose variable name does not indicate a secret.
const MIN_OTHER_VALUE_BYTES: usize = 8;
const MAX_PLAIN_WORD_BYTES: usize = 12;
/// Only this much of an outgoing file is searched for secrets.
const MAX_SCANNED_FILE_BYTES: u64 = 8 << 20;

type SearchCache = HashMap<PathBuf, (Instant, Vec<PathBuf>)>;
static SEARCH_CACHE: LazyLock<Mutex<SearchCache>> = LazyLock::new(Mutex::default);

/// Registers the current values of the `.env` files in and around each of `work_dirs`.
pub async fn register_secrets(work_dirs: impl IntoIterator<Item = PathBuf>) {
    let work_dirs: BTreeSet<_> = work_dirs.into_iter().collect();
    let register_all = move || work_dirs.iter().for_each(|work_dir| register_secrets_blocking(work_dir));
    if let Err(error) = tokio::task::spawn_blocking(register_all).await {
        tracing::warn!("cannot read .env files: {error}");
    }
}

/// Returns whether `event` shows that the agent may have read or changed a file.
pub fn may_expose_files(event: &AgentEvent) -> bool {
    matches!(
        event,
        AgentEvent::InputRequested(_)
            | AgentEvent::Progress(Progress::Tool { .. } | Progress::ToolOutput { .. })
    )
}

/// Returns whether `content_path`, a copy of `source`, is a `.env` file or contains a value that
/// is masked in messages. This blocks.
pub fn contains_secrets(source: &Path, content_path: &Path, work_dir: &Path) -> bool {
    register_secrets_blocking(work_dir);
    is_env_file(source)
        || read_prefix(content_path, MAX_SCANNED_FILE_BYTES).is_none_or(|text| redact::scrub(&text) != text)
}

fn register_secrets_blocking(work_dir: &Path) {
    let mut files = find_env_files(work_dir, 0);
    files.extend(find_surrounding_env_files(work_dir));
    for file in files {
        if let Some(text) = read_prefix(&file, MAX_ENV_FILE_BYTES) {
            let values = text
                .lines()
                .flat_map(extract_secrets)
                .chain(list_continuation_lines(&text))
                .take(MAX_VALUES_PER_FILE);
            redact::register_env_values(&file, values.map(str::to_owned).collect(), MAX_VALUES_PER_FILE);
        }
    }
}

/// Returns the files below `work_dir`, and those above it in the same git repository.
fn find_surrounding_env_files(work_dir: &Path) -> Vec<PathBuf> {
    let lock_cache = || SEARCH_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    lock_cache().retain(|_, (searched_at, _)| searched_at.elapsed() < SEARCH_INTERVAL);
    if let Some((_, files)) = lock_cache().get(work_dir) {
        return files.clone();
    }
    let mut files = find_env_files(work_dir, MAX_SEARCH_DEPTH);
    files.retain(|file| file.parent() != Some(work_dir));
    let root_index = work_dir.ancestors().position(|directory| directory.join(".git").exists());
    let parents = work_dir.ancestors().skip(1).take(root_index.unwrap_or(0));
    files.extend(parents.flat_map(|directory| find_env_files(directory, 0)));
    lock_cache().insert(work_dir.to_owned(), (Instant::now(), files.clone()));
    files
}

fn find_env_files(root: &Path, max_depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut remaining_entries = MAX_SEARCHED_ENTRIES;
    let mut pending = VecDeque::from([(root.to_owned(), 0)]);
    while let Some((directory, depth)) = pending.pop_front().filter(|_| remaining_entries > 0) {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten().take(remaining_entries) {
            remaining_entries -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                files.extend(is_env_file(Path::new(&name)).then(|| entry.path()));
            } else if depth < max_depth && !name.starts_with('.') && !SKIPPED_DIRECTORIES.contains(&&*name) {
                pending.push_back((entry.path(), depth + 1));
            }
        }
    }
    files
}

fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc")
        && !name.split('.').any(|part| TEMPLATE_MARKERS.contains(&part))
}

/// Returns `None` unless `path` is a readable regular file. Opening a FIFO would block.
fn read_prefix(path: &Path, max_bytes: u64) -> Option<String> {
    let mut bytes = Vec::new();
    path.is_file().then_some(())?;
    File::open(path).ok()?.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy_owned(bytes))
}

/// Returns the value in `line` as it is written, and the password in it if it is a URL. A dotenv
/// parser would expand variables and skip commented-out lines, both of which an agent shows verbatim.
fn extract_secrets(line: &str) -> Vec<&str> {
    let Some((name, value)) = line.split_once('=') else { return Vec::new() };
    let name = name.trim_start_matches(['\u{feff}', '#', ' ', '\t']).trim_prefix("export ").trim();
    if name.is_empty() || name.contains(' ') {
        return Vec::new();
    }
    let value = value.trim();
    let value = match value.chars().next().filter(|first| "\"'`".contains(*first)) {
        Some(quote) => {
            let quoted = value.trim_prefix(quote);
            quoted.rsplit_once(quote).map_or(quoted, |(inner, _)| inner)
        }
        None => value.split(" #").next().unwrap_or_default().trim_end(),
    };
    let is_secret = match is_secret_name(name) {
        true => value.len() >= MIN_SECRET_BYTES,
        false => value.len() >= MIN_OTHER_VALUE_BYTES && !is_ordinary_value(value),
    };
    let password = parse_url_password(value).filter(|password| password.len() >= MIN_SECRET_BYTES);
    // A PEM header is not secret, and masking it would hide where a key starts.
    is_secret
        .then_some(value)
        .filter(|value| !value.ends_with("KEY-----"))
        .into_iter()
        .chain(password)
        .collect()
}

/// Returns the second and later lines of each quoted value that spans several lines.
fn list_continuation_lines(text: &str) -> Vec<&str> {
    let mut continuation_lines = Vec::new();
    let mut open_quote = None;
    for line in text.lines().map(str::trim) {
        if let Some(quote) = open_quote {
            continuation_lines.extend(line.split(quote).next());
            open_quote.take_if(|quote| line.contains(*quote));
        } else if let Some((_, value)) = line.split_once('=').filter(|_| !line.starts_with('#')) {
            let value = value.trim_start();
            open_quote = value
                .chars()
                .next()
                .filter(|first| "\"'`".contains(*first) && value.matches(*first).count() == 1);
        }
    }
    continuation_lines.retain(|line| line.len() >= MIN_OTHER_VALUE_BYTES && !line.ends_with("KEY-----"));
    continuation_lines
}

fn parse_url_password(value: &str) -> Option<&str> {
    let (credentials, _) = value.split_once("://")?.1.rsplit_once('@')?;
    Some(credentials.split_once(':')?.1)
}

/// Returns whether `value` is a short word or number, a path, or a loopback URL with no
/// credentials or query. Masking these would make ordinary answers unreadable.
fn is_ordinary_value(value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let address = value.split_once("://").map_or(value, |(_, address)| address);
    let is_loopback = ["localhost", "127.0.0.1", "0.0.0.0"].iter().any(|host| address.starts_with(host));
    ((is_word || is_number) && value.len() <= MAX_PLAIN_WORD_BYTES)
        || ["./", "../", "~/"].iter().any(|prefix| value.starts_with(prefix))
        || (value.starts_with('/') && !value.contains(|c: char| c.is_ascii_uppercase()))
        || (is_loopback && !value.contains(['@', '?']))
}
