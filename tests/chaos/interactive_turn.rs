//! One turn that needs further user input: an answer to a request, or a stop.

use std::path::Path;

use tetherline_fixtures::simulator::{BotMessage, ChatClient, Event, UserAction};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UserPlan {
    Allow {
        by_button: bool,
    },
    Deny {
        by_button: bool,
    },
    Ignore,
    /// If set, the agent's child ignores `SIGTERM`, which exposes a premature "Stopped" message.
    Stop {
        ignores_interrupts: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TurnOutcome {
    Allowed,
    Denied,
    Expired,
    Stopped,
    /// A fault ended the turn, and the chat was warned.
    Aborted,
}

/// Each has a chat of its own, so every later message in that chat belongs to it.
pub struct InteractiveTurn<'a> {
    pub number: usize,
    pub plan: UserPlan,
    pub outcome: Option<TurnOutcome>,
    client: ChatClient<'a>,
    prompt: Event,
    /// The answer or the stop, once it is sent.
    response_event: Option<Event>,
}

impl<'a> InteractiveTurn<'a> {
    pub fn start(number: usize, plan: UserPlan, client: ChatClient<'a>) -> Self {
        let prompt = client.send_text(&match plan {
            UserPlan::Stop { ignores_interrupts } => {
                format!(
                    "{}child {}\nhold never",
                    if ignores_interrupts { "deaf\n" } else { "" },
                    get_sleep_seconds(number)
                )
            }
            // An empty file for each run, since that can be made on a full disk too.
            _ => format!("run mktemp job{number}.XXXXXX"),
        });
        Self { number, plan, outcome: None, client, prompt, response_event: None }
    }

    /// Answers the request or sends `/stop` if the turn has reached that point. Returns whether it did.
    pub fn try_respond(&mut self, work_dir: &Path) -> bool {
        if self.response_event.is_some() || self.outcome.is_some() {
            return false;
        }
        self.response_event = match (self.plan, self.find_request()) {
            (UserPlan::Stop { .. }, _) if self.has_child(work_dir) => Some(self.client.send_text("/stop")),
            (UserPlan::Allow { by_button }, Some(request)) => {
                assert_eq!(self.count_runs(work_dir), 0, "it ran before it was allowed: {self}");
                Some(self.answer_request(&request, by_button, 0, "/allow"))
            }
            (UserPlan::Deny { by_button }, Some(request)) => {
                Some(self.answer_request(&request, by_button, 1, "/deny"))
            }
            _ => None,
        };
        self.response_event.is_some()
    }

    /// Reads the chat, asserts that it matches the actual side effects, and records the outcome.
    pub fn update_outcome(&mut self, work_dir: &Path) {
        if self.outcome.is_some() {
            return;
        }
        let bot_messages = self.get_bot_messages();
        let has_text = |text: &str| bot_messages.iter().any(|message| message.text.contains(text));
        let (lost_commands, warnings): (Vec<_>, Vec<_>) = (bot_messages.iter())
            .filter(|message| message.text.contains('⚠'))
            .partition(|message| message.text.contains("A command of yours"));
        let is_old = self.client.simulator.state().now_ms() - self.prompt.timestamp_ms >= 3_600_000;
        let may_have_expired = is_old && self.count_runs(work_dir) == 0;
        self.outcome = match self.plan {
            UserPlan::Stop { .. } if has_text("⏹ Stopped") => {
                assert!(!self.has_child(work_dir), "its child outlived \"Stopped\": {self}");
                Some(TurnOutcome::Stopped)
            }
            _ if has_text("tool said") && may_have_expired => Some(TurnOutcome::Expired),
            _ if has_text("tool said") => {
                assert!(
                    self.response_event.is_some(),
                    "the request was resolved without a user response: {self}"
                );
                Some(if matches!(self.plan, UserPlan::Allow { .. }) {
                    TurnOutcome::Allowed
                } else {
                    TurnOutcome::Denied
                })
            }
            UserPlan::Stop { .. } if self.response_event.is_some() && !has_text("Nothing is running") => None,
            _ => warnings.first().map(|_| TurnOutcome::Aborted),
        };
        if self
            .response_event
            .as_ref()
            .is_some_and(|response_event| lost_commands.iter().any(|notice| notice.id > response_event.id))
        {
            self.response_event = None;
        }
    }

    pub fn is_waiting_for_expiry(&self) -> bool {
        self.plan == UserPlan::Ignore && self.find_request().is_some()
    }

    /// Not every platform delivers again what was not acknowledged.
    pub fn redeliver(&self) {
        self.client.simulator.deliver(self.response_event.as_ref().unwrap_or(&self.prompt));
    }

    pub fn assert_run_count(&self, work_dir: &Path) {
        let expected_run_counts = match (self.plan, self.outcome) {
            (_, Some(TurnOutcome::Allowed)) => 1..=1,
            (UserPlan::Allow { .. }, _) if self.response_event.is_some() => 0..=1,
            _ => 0..=0,
        };
        let run_count = self.count_runs(work_dir);
        assert!(expected_run_counts.contains(&run_count), "its command ran {run_count} times: {self}");
    }

    fn answer_request(&self, request: &BotMessage, by_button: bool, index: usize, command: &str) -> Event {
        // Some platforms have no buttons, and some show them in a message of their own.
        let button_message =
            self.get_bot_messages().into_iter().rfind(|message| by_button && message.buttons.len() > 1);
        let Some(button_message) = button_message else {
            // Some simulators put nothing between the heading and the command.
            let (_, rest) = request.text.split_once(" · ").unwrap();
            let id = rest.split("mktemp").next().unwrap().split_whitespace().next().unwrap();
            return self.client.send_text(&format!("{command} {}", id.trim_matches('`')));
        };
        let press = Event {
            action: UserAction::Press { button: button_message.buttons[index].clone(), on: button_message },
            ..self.client.draft_event("")
        };
        self.client.simulator.deliver(&press);
        press
    }

    fn get_bot_messages(&self) -> Vec<BotMessage> {
        let mut bot_messages = self.client.messages();
        bot_messages.retain(|message| message.id > self.prompt.id);
        bot_messages
    }

    fn find_request(&self) -> Option<BotMessage> {
        self.get_bot_messages().into_iter().rfind(|message| message.text.contains("asks to use Bash · "))
    }

    fn count_runs(&self, work_dir: &Path) -> usize {
        let files = std::fs::read_dir(work_dir).unwrap().flatten();
        let name = format!("job{}.", self.number);
        files.filter(|file| file.file_name().to_string_lossy().starts_with(&name)).count()
    }

    fn has_child(&self, work_dir: &Path) -> bool {
        let child = format!("sleep {}", get_sleep_seconds(self.number));
        tetherline_fixtures::list_processes_in(work_dir)
            .iter()
            .any(|(_, command)| command.trim_end() == child)
    }
}

/// The child's sleep duration, which identifies turn `number`.
fn get_sleep_seconds(number: usize) -> usize {
    100_000 + number
}

impl std::fmt::Display for InteractiveTurn<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { number, plan, prompt, response_event, .. } = self;
        writeln!(formatter, "{plan:?} {number} on {}", self.client.simulator.profile().title)?;
        writeln!(formatter, "{prompt:?}\n{response_event:?}")?;
        self.get_bot_messages().iter().try_for_each(|message| writeln!(formatter, "{message}"))
    }
}
