//! The binary between the Telegram simulator and one real agent.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{BotMessage, ChatClient, Event, OWNER, Simulator};
use tetherline_fixtures::{Daemon, DaemonBuilder, install};

use super::model::ScriptedModel;
use super::real::RealAgent;

pub const API_KEY: &str = "sk-scripted-first";
pub const ALLOW_BUTTON: usize = 0;
pub const DENY_BUTTON: usize = 1;

/// Serializes the tests, since a real agent uses up to a gigabyte of memory.
static AGENT_LOCK: Mutex<()> = Mutex::new(());

pub struct Harness {
    pub daemon: Daemon,
    pub telegram: Telegram,
    pub model: ScriptedModel,
    _agent_lock: MutexGuard<'static, ()>,
}

impl Harness {
    pub fn start(real_agent: &RealAgent) -> Self {
        Self::start_with(real_agent, |builder| builder)
    }

    pub fn start_with(
        real_agent: &RealAgent,
        configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder,
    ) -> Self {
        let mut harness = Self::build(real_agent, configure);
        harness.daemon.start();
        harness
    }

    pub fn build(real_agent: &RealAgent, configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> Self {
        let agent_lock = AGENT_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let programs = match real_agent.pin.contains("==") {
            true => install::install_python(&Vec::from_iter(real_agent.pin.split(' '))).with_file_name(""),
            false => install::install_npm_bin(&[real_agent.pin]),
        };
        let model = ScriptedModel::start(API_KEY);
        let telegram = Telegram::start();
        let kind = real_agent.kind;
        let url = &model.url;
        let api_path = real_agent.api_path;
        let provider =
            format!("name = 'first', api_key = '{API_KEY}', base_url = '{url}{api_path}', model = 'one'");
        let mut builder = Daemon::with_platform(&telegram)
            .scripted_agent_names(&[])
            .memory_limit_mib(None)
            .env("PATH", build_search_path(programs))
            .project_config(&format!("agent.type = '{kind}'\nagent.providers = [{{ {provider} }}]"))
            .agent_options("provider = 'first'");
        // Whatever else an agent tries to reach is sent to the model, which refuses to be a proxy.
        let proxy_variables =
            [("HTTPS_PROXY", url.as_str()), ("HTTP_PROXY", url), ("NO_PROXY", "127.0.0.1,localhost")];
        for (name, value) in proxy_variables.iter().chain(real_agent.env) {
            builder = builder.env(name, value);
        }
        let daemon = configure(builder).build();
        let harness = Self { daemon, telegram, model, _agent_lock: agent_lock };
        real_agent.files.iter().for_each(|(name, content)| harness.write_home_file(name, content));
        harness
    }

    pub fn write_home_file(&self, name: &str, content: &str) {
        let path = self.daemon.home().join(name);
        fs::create_dir_all(path.parent().expect("the path must have a parent directory"))
            .expect("failed to write to the test directory");
        fs::write(path, content).expect("failed to write to the test directory");
    }

    pub fn owner_chat(&self) -> ChatClient<'_> {
        self.telegram.private_chat(OWNER)
    }

    /// Sends `text`, and waits for a request with buttons that contains `expected`.
    #[track_caller]
    pub fn send_and_expect_request(&self, text: &str, expected: &str) -> BotMessage {
        self.wait_for_request_after(self.owner_chat().send_text(text).id, expected)
    }

    #[track_caller]
    pub fn wait_for_request_after(&self, id: u64, expected: &str) -> BotMessage {
        self.owner_chat().wait_for_message(&format!("a prompt that shows {expected:?}"), |message| {
            message.id > id && message.buttons.len() > 1 && message.text.contains(expected)
        })
    }

    pub fn press_button_at(&self, prompt: &BotMessage, index: usize) -> Event {
        self.owner_chat().press_button(prompt, &prompt.buttons[index].label)
    }

    /// Runs a turn to its end, and so also waits for the turn before it.
    #[track_caller]
    pub fn expect_echo_turn(&self, word: &str) {
        let sent_event = self.owner_chat().send_text(&format!("say {word}"));
        self.wait_for_answer(&sent_event, word);
    }

    /// Sends `text`, and waits for the final answer that contains `expected`.
    #[track_caller]
    pub fn send_and_expect_answer(&self, text: &str, expected: &str) -> String {
        self.wait_for_answer(&self.owner_chat().send_text(text), expected)
    }

    /// A message that still has its Stop button is only the preview of an answer.
    #[track_caller]
    pub fn wait_for_answer(&self, event: &Event, expected: &str) -> String {
        let is_answer = |message: &BotMessage| {
            message.id > event.id && message.buttons.is_empty() && message.text.contains(expected)
        };
        self.owner_chat().wait_for_message(&format!("an answer with {expected:?}"), is_answer).text
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.daemon.work_dir().join(name).exists()
    }

    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        self.daemon.wait_until(name, || self.has_file(name).then_some(()));
    }

    pub fn find_pids(&self, command: &str) -> Vec<u32> {
        let processes = self.daemon.list_processes().into_iter();
        processes.filter(|(_, line)| line.contains(command)).map(|(pid, _)| pid).collect()
    }
}

/// Our install, the Node that runs it, and the system's tools, but none of the user's own agents.
pub fn build_search_path(programs: std::path::PathBuf) -> std::ffi::OsString {
    let inherited_path = std::env::var_os("PATH").unwrap_or_default();
    let node = std::env::split_paths(&inherited_path)
        .find(|directory| directory.join("node").exists())
        .expect("Node is on PATH");
    std::env::join_paths([programs, node, "/usr/bin".into(), "/bin".into()])
        .expect("a PATH entry contains a colon")
}
