//! Records the sent messages, and checks the outcome of each.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{ChatClient, Event};

use crate::PROGRESS_TIMEOUT;

/// Each message's client index and event. Its index here is the number in its text, which the agent echoes.
#[derive(Default)]
pub struct DeliveryLog {
    sent: Vec<(usize, Event)>,
    drained_count: usize,
}

fn parse_message_numbers(text: &str) -> impl Iterator<Item = usize> {
    text.split_whitespace().filter_map(|word| word.strip_circumfix("msg", 'x')?.parse().ok())
}

/// Returns the message numbers in a chat's answers, and the ID of its last warning.
fn read_chat(client: &ChatClient) -> (Vec<usize>, u64) {
    let mut messages = client.messages();
    messages.retain(|message| !message.text.contains("Working"));
    let warning = messages.iter().rfind(|message| message.text.contains('⚠')).map_or(0, |message| message.id);
    let get_full_text = |message: &tetherline_fixtures::simulator::BotMessage| match &message.file {
        Some(file) => String::from_utf8_lossy(&file.bytes).into_owned(),
        None if message.text.contains("attached file") => String::new(),
        None => message.text.clone(),
    };
    (
        messages
            .iter()
            .flat_map(|message| parse_message_numbers(&get_full_text(message)).collect::<Vec<_>>())
            .collect(),
        warning,
    )
}

impl DeliveryLog {
    pub fn draft_message(&mut self, clients: &[ChatClient], client_index: usize) -> (usize, Event) {
        self.sent
            .push((client_index, clients[client_index].draft_event(&format!("msg{}x", self.sent.len()))));
        self.sent[self.sent.len() - 1].clone()
    }

    /// Waits until each message is answered, or the daemon is idle and has since sent a warning to its chat.
    ///
    /// Not every platform redelivers unacknowledged events, so pending ones are redelivered here. That cannot
    /// hide a loss, since an accepted message is dropped as a duplicate.
    pub fn drain(&mut self, daemon: &Daemon, clients: &[ChatClient], mut on_poll: impl FnMut()) {
        let mut min_pending_count = usize::MAX;
        let mut last_progress_at = Instant::now();
        let mut idle_polls = 0;
        let mut stalls = 0;
        loop {
            on_poll();
            let (answers, warnings): (Vec<_>, Vec<_>) = clients.iter().map(read_chat).unzip();
            let answered: HashSet<_> = answers.into_iter().flatten().collect();
            let pending: Vec<_> = self
                .sent
                .iter()
                .enumerate()
                .skip(self.drained_count)
                .filter(|(number, _)| !answered.contains(number))
                .collect();
            let unreported: Vec<_> = pending
                .iter()
                .filter(|(_, (client_index, event))| warnings[*client_index] < event.id)
                .collect();
            let status = daemon.get_status();
            let all = |list: &str, field: &str, value: &str| {
                status[list].as_array().unwrap().iter().all(|entry| entry[field] == value)
            };
            // A request that is left to expire keeps its agent from being idle.
            let is_idle =
                status["agents"].as_array().unwrap().iter().all(|agent| agent["state"] != "working")
                    && all("parts", "state", "up")
                    && status["outbox"][0].is_null();
            idle_polls = if is_idle && unreported.is_empty() { idle_polls + 1 } else { 0 };
            if pending.is_empty() || idle_polls > 3 {
                self.drained_count = self.sent.len();
                return;
            }
            if pending.len() < min_pending_count {
                min_pending_count = pending.len();
                last_progress_at = Instant::now();
            } else {
                assert!(
                    last_progress_at.elapsed() < PROGRESS_TIMEOUT,
                    "a message was lost without a warning: {:?}\n{status}\n{}",
                    unreported.first(),
                    daemon.read_log()
                );
                // Too many repeats would delay the answers where both share a socket.
                if stalls % (1 + pending.len() / 20) == 0 {
                    pending.iter().for_each(|(_, (client_index, event))| {
                        clients[*client_index].simulator.deliver(event)
                    });
                }
                stalls += 1;
                crate::skip_timers(daemon);
            }
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    /// Asserts the delivery guarantees, and returns a summary.
    pub fn assert_guarantees(&self, daemon: &Daemon, clients: &[ChatClient]) -> String {
        let prompts = AgentLog::in_home(&daemon.home()).prompts();
        let mut runs = HashMap::new();
        let mut chat_of_session = HashMap::new();
        for prompt in &prompts {
            assert!(!prompt.text.contains("intruder"), "a stranger got in");
            for number in parse_message_numbers(&prompt.text) {
                assert!(runs.insert(number, prompt).is_none(), "message {number} ran twice");
                let client_index = self.sent[number].0;
                assert_eq!(
                    *chat_of_session.entry(&prompt.session).or_insert(client_index),
                    client_index,
                    "two chats share a context"
                );
            }
        }
        let mut answered = HashSet::new();
        let mut repeated = 0;
        for (index, client) in clients.iter().enumerate() {
            assert_eq!(client.simulator.state().violations(), [""; 0]);
            for number in read_chat(client).0 {
                assert_eq!(self.sent[number].0, index, "message {number} was shown in another chat");
                repeated += usize::from(!answered.insert(number));
            }
        }
        let sent = self.sent.len();
        let turns = prompts.len();
        let unanswered_count = self.sent.len() - answered.len();
        assert!(
            unanswered_count * 10 < sent,
            "{unanswered_count} of {sent} messages got a warning instead of an answer"
        );
        format!(
            "messages: {sent}, turns: {turns}, answered: {}, told instead: {unanswered_count}, in an answer shown again: {repeated}",
            answered.len()
        )
    }
}
