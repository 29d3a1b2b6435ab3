//! Decides whether the text after a leading `!` is unambiguously a shell command.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tetherline_config::Config;

use crate::subprocess;

/// Builtins of `sh` and `bash` that need not exist as programs. Keywords such as `if` are absent.
const BUILTINS: &[&str] = &[
    ".", "alias", "builtin", "cd", "command", "declare", "echo", "eval", "exec", "exit", "export", "false",
    "hash", "jobs", "kill", "popd", "printf", "pushd", "pwd", "read", "set", "source", "test", "times",
    "trap", "true", "type", "ulimit", "umask", "unset", "wait",
];
const KEYWORDS: &[&str] = &[
    "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi", "for", "function", "if", "in",
    "repeat", "select", "then", "until", "while",
];
const PROFILE_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether `line` is a single line whose first word is a builtin, a program on `PATH`, an
/// executable relative to `work_dir`, or a command that `shell_profile` provides.
pub async fn is_unambiguous_command(config: &Config, line: &str, work_dir: &Path) -> bool {
    let is_separator = |character: char| character.is_whitespace() || ";|&<>".contains(character);
    let first_word = line.split(is_separator).next().unwrap_or_default();
    if line.contains(['\n', '\r', '\u{2028}', '\u{2029}']) || KEYWORDS.contains(&first_word) {
        return false;
    }
    BUILTINS.contains(&first_word)
        || is_program(first_word, work_dir).await
        || is_provided_by_profile(config, first_word, work_dir).await
}

async fn is_program(word: &str, work_dir: &Path) -> bool {
    let in_home = word.strip_prefix("~/").zip(env::home_dir()).map(|(relative, home)| home.join(relative));
    let program = in_home.unwrap_or_else(|| PathBuf::from(word));
    let work_dir = work_dir.to_owned();
    let find_program = move || which::which_in(program, env::var_os("PATH"), work_dir).is_ok();
    tokio::task::spawn_blocking(find_program).await.unwrap_or(false)
}

/// `shell_profile` can extend `PATH` and define functions, which only the shell can resolve.
async fn is_provided_by_profile(config: &Config, word: &str, work_dir: &Path) -> bool {
    if config.shell_profile.is_none() || word.contains('/') {
        return false;
    }
    let mut command = subprocess::build_shell_command(config, "command -v -- \"$1\"", work_dir);
    let result = subprocess::run_command(command.arg(word), PROFILE_LOOKUP_TIMEOUT, 0).await;
    result.is_ok_and(|output| output.status.is_some_and(|status| status.success()))
}
