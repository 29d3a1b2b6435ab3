//! Detects whether the user is present, from the last key press in any of their terminals.

use std::fs;
use std::os::unix::fs::MetadataExt;

use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::clock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Away,
    /// A key was pressed after `since`.
    Active,
    /// No key was pressed after `since`, but `away_secs` have not elapsed.
    Undetermined,
}

impl Presence {
    pub async fn detect_since(since: Millis, away_secs: u64) -> Self {
        let last_input_at =
            tokio::task::spawn_blocking(get_last_input_time).await.ok().flatten().unwrap_or(0);
        Self::classify(last_input_at, since, clock::now(), away_secs)
    }

    fn classify(last_input_at: Millis, since: Millis, now: Millis, away_secs: u64) -> Self {
        let idle_secs = u64::try_from((now - last_input_at) / SECOND).unwrap_or(0);
        match (idle_secs >= away_secs, last_input_at > since) {
            (true, _) => Self::Away,
            (false, true) => Self::Active,
            (false, false) => Self::Undetermined,
        }
    }
}

/// A terminal's access time moves when input is read from it, which is how `w` shows idleness.
fn get_last_input_time() -> Option<Millis> {
    let (directory, prefix) = if cfg!(target_os = "macos") { ("/dev", "ttys") } else { ("/dev/pts", "") };
    let is_terminal =
        |name: &str| name.strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok());
    let terminals = fs::read_dir(directory)
        .ok()?
        .flatten()
        .filter(|entry| is_terminal(&entry.file_name().to_string_lossy()));
    let own_terminals = terminals
        .filter_map(|entry| entry.metadata().ok())
        .filter(|metadata| metadata.uid() == nix::unistd::getuid().as_raw());
    own_terminals.map(|terminal| terminal.atime().saturating_mul(SECOND)).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_is_away_only_after_idle_period() {
        let at =
            |last_input_at, now| Presence::classify(last_input_at * SECOND, 100 * SECOND, now * SECOND, 60);
        assert_eq!([at(90, 110), at(105, 110)], [Presence::Undetermined, Presence::Active]);
        assert_eq!([at(90, 150), at(105, 165)], [Presence::Away, Presence::Away]);
    }
}
