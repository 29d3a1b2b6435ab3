//! The binary between the Telegram simulator and the scripted agent.

use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{BotMessage, ChatClient, Event, OWNER, Simulator};
use tetherline_fixtures::{Daemon, DaemonBuilder};

pub struct Harness {
    pub daemon: Daemon,
    pub telegram: Telegram,
    pub agent_log: AgentLog,
}

impl Harness {
    pub fn start() -> Self {
        Self::start_with(|builder| builder)
    }

    pub fn start_with(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> Self {
        let mut harness = Self::build(configure);
        harness.daemon.start();
        harness
    }

    pub fn build(configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder) -> Self {
        let telegram = Telegram::start();
        telegram.state().disable_rate_limits();
        let builder = Daemon::with_platform(&telegram).config("outgoing_rate_limit.max_per_second = 1000000");
        let daemon = configure(builder).build();
        Self { agent_log: AgentLog::in_home(&daemon.home()), daemon, telegram }
    }

    pub fn owner_chat(&self) -> ChatClient<'_> {
        self.telegram.private_chat(OWNER)
    }

    /// Sends `text`, and waits for the final answer that contains `expected`.
    #[track_caller]
    pub fn send_and_expect_answer(&self, text: &str, expected: &str) -> String {
        send_and_expect_answer(&self.owner_chat(), text, expected)
    }

    #[track_caller]
    pub fn wait_for_answer(&self, event: &Event, expected: &str) -> String {
        wait_for_answer(&self.owner_chat(), event, expected)
    }

    /// Sends `text`, and waits for a request with buttons that contains `expected`.
    #[track_caller]
    pub fn send_and_expect_request(&self, text: &str, expected: &str) -> BotMessage {
        let sent_event = self.owner_chat().send_text(text);
        self.owner_chat().wait_for_message(&format!("a prompt that shows {expected:?}"), |message| {
            message.id > sent_event.id && message.buttons.len() > 1 && message.text.contains(expected)
        })
    }

    pub fn press_allow(&self, prompt: &BotMessage) -> Event {
        self.owner_chat().press_button(prompt, &prompt.buttons[0].label)
    }

    /// Starts a turn that spawns a detached child and blocks until [`Self::release_turn`].
    #[track_caller]
    pub fn start_blocked_turn(&self) -> Event {
        // A completed turn ensures that the daemon has stored the agent's session ID.
        self.send_and_expect_answer("say ready", "ready");
        let hold_count = self.agent_log.holds().len();
        let sent_event = self.owner_chat().send_text("child\nhold gate\nsay the long answer");
        self.daemon
            .wait_until("the turn to be held", || (self.agent_log.holds().len() > hold_count).then_some(()));
        sent_event
    }

    pub fn release_turn(&self) {
        self.daemon.write_work_file("gate", "");
    }

    pub fn find_pids(&self, command: &str) -> Vec<u32> {
        let processes = self.daemon.list_processes().into_iter();
        processes.filter(|(_, line)| line.contains(command)).map(|(pid, _)| pid).collect()
    }

    pub fn kill_processes(&self, command: &str) {
        let pids = self.find_pids(command);
        assert!(!pids.is_empty(), "no process runs {command:?}");
        pids.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL));
    }

    /// The keepers, agents and tools that are running.
    pub fn list_agent_pids(&self) -> Vec<u32> {
        ["keeper hold", "stream-json", "keeper commands", "sleep 600"]
            .iter()
            .flat_map(|command| self.find_pids(command))
            .collect()
    }

    pub fn list_spools(&self) -> Vec<PathBuf> {
        let runs = std::fs::read_dir(self.daemon.data_dir().join("runs"));
        runs.into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    #[track_caller]
    pub fn wait_for_cleanup(&self) {
        self.daemon.wait_until("every tree and spool to be gone", || {
            (self.list_agent_pids().is_empty() && self.list_spools().is_empty()).then_some(())
        });
    }
}

#[track_caller]
pub fn send_and_expect_answer(client: &ChatClient<'_>, text: &str, expected: &str) -> String {
    wait_for_answer(client, &client.send_text(text), expected)
}

/// A message that still has its Stop button is only the preview of an answer.
#[track_caller]
pub fn wait_for_answer(client: &ChatClient<'_>, event: &Event, expected: &str) -> String {
    let is_answer = |message: &BotMessage| {
        message.id > event.id && message.buttons.is_empty() && message.text.contains(expected)
    };
    client.wait_for_message(&format!("an answer with {expected:?}"), is_answer).text
}
