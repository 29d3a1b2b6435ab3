//! Loads `format_1/`, the data that the released binary wrote in `generator.rs`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::simulator::{BotMessage, Button, ChatClient, Simulator};
use tetherline_fixtures::{Daemon, get_project_path};

pub const WORKTREE_BRANCH: &str = "feature";
pub const WORKTREE_GROUP: u32 = 1;
pub const SHELL_GROUP: u32 = 2;
pub const COMMAND_GROUP: u32 = 3;
pub const BACKGROUND_COMMAND_GROUP: u32 = 4;

/// The Telegram user in whose private chat each state is stored.
pub mod user {
    pub const RUNNING_TURN: u32 = 10;
    pub const APPROVAL: u32 = 11;
    pub const QUESTION: u32 = 12;
    pub const PLAN: u32 = 13;
    pub const MENU: u32 = 14;
    pub const CONFIRMATION: u32 = 15;
    pub const RECOVERY: u32 = 16;
    pub const CONTINUATION: u32 = 17;
    pub const UNSENT: u32 = 18;
    pub const CODEX: u32 = 19;
    pub const ACP: u32 = 20;
    pub const STOPPING: u32 = 21;
    pub const DELETED_SESSION: u32 = 22;
}

/// All of the fixture except the database.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub generated_at: i64,
    /// Text files, by their path relative to the scratch directory.
    pub files: BTreeMap<String, String>,
    /// The last id that each platform's simulator issued.
    pub last_ids: BTreeMap<String, u64>,
    pub messages_with_buttons: Vec<MessageWithButtons>,
    pub worktree_path: String,
    pub device_token: String,
    pub revoked_device_token: String,
    pub pairing_code: String,
    pub web_session: String,
}

#[derive(Serialize, Deserialize)]
pub struct MessageWithButtons {
    pub id: u64,
    pub chat: String,
    pub text: String,
    /// Each button's label and data.
    pub buttons: Vec<(String, String)>,
}

pub struct Harness {
    pub daemon: Daemon,
    /// The first one is Telegram.
    pub simulators: Vec<Box<dyn Simulator>>,
}

pub fn get_fixture_path(name: &str) -> String {
    get_project_path(&format!("tests/cli/storage/format_1/{name}"))
}

pub fn run_git(directory: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments);
    let output = git.current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {output:?}");
}

impl Harness {
    /// Writes the config and a git repository, and starts no daemon.
    pub fn prepare(platform_count: usize) -> Self {
        let mut simulators: Vec<_> = ALL_SIMULATORS.iter().map(|start| start()).collect();
        simulators.dedup_by_key(|simulator| simulator.profile().kind);
        simulators.truncate(platform_count);
        simulators.iter().for_each(|simulator| simulator.state().disable_rate_limits());
        let builder = Daemon::builder().scripted_agent_names(&["claude", "codex", "gemini"]);
        let daemon = simulators
            .iter()
            .fold(builder, |builder, simulator| builder.with_platform(&**simulator))
            .add_project("tool")
            .project_config("agent.type = 'command'")
            .agent_options("cmd = 'sh'")
            .with_platform(&*simulators[0])
            .config("language = 'en'\nrate_limit.max_messages = 0\nagents.max_live = 64")
            .build();
        daemon.write_work_file("report.txt", "report contents");
        for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Initial commit"]] {
            run_git(&daemon.work_dir(), arguments);
        }
        Self { daemon, simulators }
    }

    /// Installs the fixture as if it had been written just now, and starts no daemon.
    pub fn load(platform_count: usize) -> (Self, Manifest) {
        let harness = Self::prepare(platform_count);
        let daemon = &harness.daemon;
        let placeholders = harness.list_placeholders();
        let read_file = |name| {
            let text = fs::read_to_string(get_fixture_path(name)).unwrap();
            placeholders.iter().fold(text, |text, (placeholder, value)| text.replace(placeholder, value))
        };
        let manifest: Manifest = serde_json::from_str(&read_file("manifest.json")).unwrap();
        for (name, contents) in &manifest.files {
            let path = daemon.root().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, contents)).unwrap();
        }
        run_git(&daemon.work_dir(), &["worktree", "add", "-b", WORKTREE_BRANCH, &manifest.worktree_path]);
        let now = harness.simulators[0].state().now_ms();
        let db = Connection::open(daemon.data_dir().join("tetherline.db")).unwrap();
        db.execute_batch(&shift_timestamps(&read_file("database.sql"), manifest.generated_at, now)).unwrap();
        harness.restore_simulators(&manifest);
        (harness, manifest)
    }

    /// Each placeholder of the fixture, with the path or the simulator's address that it stands for.
    pub fn list_placeholders(&self) -> Vec<(String, String)> {
        let mut placeholders = vec![("@ROOT@".to_owned(), self.daemon.root().to_string_lossy().into_owned())];
        for kind in ["dingtalk", "discord", "qq", "teams"] {
            let simulator = self.simulators.iter().find(|simulator| simulator.profile().kind == kind);
            // The stored addresses of a platform that is not configured are never contacted.
            let Some(options) = simulator.map(|simulator| simulator.options()) else { continue };
            let url = options["api_base"].as_str().or(options["ws_url"].as_str()).unwrap();
            let address = url.split('/').nth(2).unwrap();
            placeholders.push((format!("@{kind}_address@"), address.to_owned()));
            placeholders.push((format!("@{kind}_bot_name@"), address.replace(':', "-")));
        }
        placeholders
    }

    pub fn get_user(&self, user: u32) -> ChatClient<'_> {
        ChatClient::new_private(&*self.simulators[0], user)
    }

    pub fn get_group_user(&self, group: u32, user: u32) -> ChatClient<'_> {
        ChatClient::new_group(&*self.simulators[0], group, user)
    }

    /// Shows the old messages that have buttons under their old ids, and continues each id sequence.
    fn restore_simulators(&self, manifest: &Manifest) {
        let simulator_state = self.simulators[0].state();
        for message in &manifest.messages_with_buttons {
            while simulator_state.next_id() + 1 < message.id {}
            let buttons =
                message.buttons.iter().cloned().map(|(label, data)| Button { label, data }).collect();
            let chat = message.chat.clone();
            let text = message.text.clone();
            assert_eq!(
                simulator_state.add_message(BotMessage { chat, text, buttons, ..BotMessage::default() }),
                message.id
            );
        }
        for simulator in &self.simulators {
            let last_id = manifest.last_ids.get(simulator.profile().kind).copied().unwrap_or(0);
            while simulator.state().next_id() < last_id {}
        }
    }
}

/// Adds `now - generated_at` to every number that is a millisecond timestamp near `generated_at`.
fn shift_timestamps(sql: &str, generated_at: i64, now: i64) -> String {
    const MAX_DISTANCE_MS: u64 = 30 * 24 * 3_600_000;
    let shift = |token: &[u8]| {
        let token = str::from_utf8(token).unwrap();
        match token.parse::<i64>() {
            Ok(time) if time.abs_diff(generated_at) < MAX_DISTANCE_MS => {
                (time + now - generated_at).to_string()
            }
            _ => token.to_owned(),
        }
    };
    sql.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(shift).collect()
}
