//! Reads the sessions that Claude Code has stored for a directory.
//!
//! They are read by `tetherline keeper transcripts`, which is started like the agent, so that it sees the
//! agent's machine, directory and environment.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::agent::{AgentKind, ExternalSession, Failure, Program};
use unicode_normalization::UnicodeNormalization;

use super::process_status;
use super::wire::extract_text;
use crate::driver::SpawnSpec;
use crate::probe::ProbeProcess;
use crate::{Launcher, transcript};

/// How many bytes of a transcript's end are read; the next size is tried only if no prompt was found.
const TAIL_SIZES: [u64; 3] = [64 << 10, 1 << 20, 16 << 20];
/// Claude Code truncates a longer directory name here and appends a hash.
const MAX_DIRECTORY_NAME_LENGTH: usize = 200;

pub async fn list_sessions(
    launcher: &Launcher,
    kind: &AgentKind,
    program: &Program,
    limit: usize,
) -> Result<Vec<ExternalSession>, Failure> {
    let spawn = SpawnSpec::for_keeper_mode(["transcripts", &limit.to_string()]);
    let (output, exit) = ProbeProcess::start(launcher, kind, program, spawn).await?.read_to_end().await;
    serde_json::from_str(&output).map_err(|_| exit.to_crash_failure())
}

/// Prints the newest `limit` sessions of the current directory as JSON.
pub fn print_sessions(limit: usize) -> io::Result<()> {
    let home = process_status::get_config_directory(&Default::default());
    writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string(&read_newest_sessions(&home, &std::env::current_dir()?, limit))?
    )
}

fn read_newest_sessions(home: &Path, work_dir: &Path, limit: usize) -> Vec<ExternalSession> {
    let work_dir: String = work_dir.to_string_lossy().nfc().collect();
    let name = encode_directory_name(&work_dir);
    let matches_project = |directory: &PathBuf| {
        let found = directory.file_name().unwrap_or_default().to_string_lossy();
        found == name
            || (name.len() > MAX_DIRECTORY_NAME_LENGTH
                && found.get(..MAX_DIRECTORY_NAME_LENGTH) == name.get(..MAX_DIRECTORY_NAME_LENGTH))
    };
    let directories = list_directory(&home.join("projects")).filter(matches_project);
    let mut files: Vec<_> =
        directories.flat_map(|directory| transcript::list_newest_first(&directory)).collect();
    files.sort_by(|a, b| b.cmp(a));

    let in_use: Vec<_> = process_status::list_running(home).map(|status| status.session_id).collect();
    let sessions = files.iter().filter_map(|(modified, file)| {
        let id = file.file_stem()?.to_str()?.to_owned();
        let mut exchanges = TAIL_SIZES
            .into_iter()
            .filter_map(|tail_size| find_last_exchange(&transcript::read_tail(file, tail_size).ok()?));
        // Directories whose names differ only in non-ASCII characters share a transcript directory.
        let exchange =
            exchanges.next().filter(|exchange| exchange.is_interactive && exchange.belongs_to(&work_dir))?;
        Some(ExternalSession {
            in_use: in_use.contains(&id),
            id,
            last_prompt: exchange.prompt,
            last_answer: exchange.answer,
            updated: *modified,
        })
    });
    sessions.take(limit).collect()
}

/// JavaScript replaces each UTF-16 unit, so an emoji becomes two hyphens.
fn encode_directory_name(work_dir: &str) -> String {
    let sanitize = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    work_dir.encode_utf16().map(sanitize).collect()
}

fn list_directory(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

struct Exchange {
    prompt: String,
    answer: Option<String>,
    cwd: Option<String>,
    /// It came from a terminal or an editor, not from a program such as ours.
    is_interactive: bool,
}

impl Exchange {
    /// A session's `cwd` follows its shell, so a `cwd` with a different encoded name is not evidence against
    /// `work_dir`.
    fn belongs_to(&self, work_dir: &str) -> bool {
        let Some(cwd) = &self.cwd else { return true };
        let start: String = cwd.nfc().take(work_dir.chars().count()).collect();
        start == work_dir || encode_directory_name(&start) != encode_directory_name(work_dir)
    }
}

fn find_last_exchange(tail: &[u8]) -> Option<Exchange> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Row {
        r#type: String,
        message: Value,
        cwd: Option<String>,
        entrypoint: String,
        is_meta: bool,
        is_sidechain: bool,
        is_compact_summary: bool,
    }
    const GENERATED_PROMPT_PREFIXES: &[&str] =
        &["<command-", "<local-command-", "<task-notification", "<bash-", "[Request interrupted"];
    let rows = transcript::parse_rows_reversed::<Row>(tail);
    let mut answer = None;
    for row in rows.filter(|row| !(row.is_meta || row.is_sidechain || row.is_compact_summary)) {
        let text = extract_text(&row.message["content"]).trim().to_owned();
        match row.r#type.as_str() {
            _ if text.is_empty() => {}
            "assistant" => answer = answer.or(Some(text)),
            "user" if !GENERATED_PROMPT_PREFIXES.iter().any(|start| text.starts_with(start)) => {
                return Some(Exchange {
                    prompt: text,
                    answer,
                    cwd: row.cwd,
                    is_interactive: !row.entrypoint.starts_with("sdk"),
                });
            }
            _ => {}
        }
    }
    None
}
