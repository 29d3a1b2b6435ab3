//! Lists and hashes the settings files of a directory.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};
use tetherline_protocol::agent::{SettingsContent, SettingsFile};

const MAX_ENTRIES: usize = 2000;
const MAX_HASHED_FILE_BYTES: u64 = 1 << 20;
/// The total size of the file contents that are returned.
const MAX_CONTENT_BYTES: usize = 128 << 10;
/// Installed packages and session data, which agents create in their settings directories.
const GENERATED_NAMES: &[&str] =
    &["node_modules", "worktrees", "package-lock.json", "bun.lock", ".gitignore"];

/// Returns the files under `settings_paths` in each of `directories`, and a SHA-256 digest of
/// their relative paths and contents. Shallower files come first.
pub fn scan_settings<'a>(
    directories: impl Iterator<Item = &'a Path>,
    settings_paths: &[String],
) -> (Vec<SettingsFile>, String) {
    let mut pending = VecDeque::new();
    for (level, directory) in directories.enumerate() {
        pending.extend(settings_paths.iter().map(|path| (level, directory, directory.join(path))));
    }
    pending.retain(|(.., path)| path.exists());
    let mut files = Vec::new();
    let mut hasher = Sha256::new();
    let mut remaining_entries = MAX_ENTRIES;
    let mut remaining_bytes = MAX_CONTENT_BYTES;
    while let Some((level, directory, path)) = pending.pop_front() {
        let Ok(real_path) = path.canonicalize() else { continue };
        let is_inside = real_path.starts_with(directory);
        if real_path.is_dir() && is_inside && remaining_entries > 0 {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten().take(remaining_entries);
            let mut children: Vec<_> = entries.map(|entry| entry.path()).collect();
            remaining_entries -= children.len();
            children.retain(|child| !GENERATED_NAMES.iter().any(|name| child.ends_with(name)));
            children.sort();
            pending.extend(children.into_iter().map(|child| (level, directory, child)));
            continue;
        }
        let relative_path = path.strip_prefix(directory).unwrap_or(&path);
        let display_path = format!("{}{}", "../".repeat(level), relative_path.display());
        let bytes = read_file_prefix(&real_path);
        hasher.update(Sha256::digest(&display_path));
        hasher.update(Sha256::digest(bytes.as_deref().unwrap_or_default()));
        let content = match bytes.map(String::from_utf8) {
            // A link could otherwise disclose any file of the user to the chat.
            _ if !is_inside => SettingsContent::ExternalLink(real_path),
            Some(Ok(text)) if !is_sensitive_or_prose(&real_path, &path, &text) => {
                match remaining_bytes.checked_sub(text.len()) {
                    Some(remainder) => {
                        remaining_bytes = remainder;
                        SettingsContent::Text(text)
                    }
                    None => SettingsContent::Unavailable,
                }
            }
            Some(Ok(_)) => SettingsContent::Omitted,
            _ => SettingsContent::Unavailable,
        };
        files.push(SettingsFile { path: display_path, content });
    }
    (files, hex::encode(hasher.finalize()))
}

fn read_file_prefix(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    path.is_file().then_some(())?;
    File::open(path).ok()?.take(MAX_HASHED_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A `.env` file is listed by name only. So is Markdown that declares no hooks, MCP servers,
/// permissions or inline shell commands.
fn is_sensitive_or_prose(real_path: &Path, path: &Path, text: &str) -> bool {
    const EXECUTABLE_MARKERS: &[&str] = &["hooks", "mcpServers", "allowed-tools", "permission", "!`", "```!"];
    let is_markdown = path.extension().is_some_and(|extension| extension == "md");
    real_path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"))
        || (is_markdown && !EXECUTABLE_MARKERS.iter().any(|marker| text.contains(marker)))
}
