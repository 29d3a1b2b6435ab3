//! Renders server messages as whole lines, streaming an answer without repeating it.

use tetherline_protocol::agent::{Progress, TodoState};
use tetherline_protocol::chat::Purpose;

use super::ServerMessage;
use crate::output::escape_control_chars;

#[derive(Default)]
pub struct Screen {
    verbosity: u8,
    /// The text since the last tool, which is the answer if the turn ends here.
    streamed: String,
    /// How much of `streamed` is on the screen.
    printed_bytes: usize,
    /// The streamed text that earlier steps of the turn printed.
    flushed: String,
    thought: String,
}

impl Screen {
    pub fn new(verbosity: u8) -> Self {
        Self { verbosity, ..Self::default() }
    }

    /// The lines to print, each with its line break.
    pub fn render_message(&mut self, message: &ServerMessage) -> String {
        let text = match message {
            ServerMessage::Progress(progress) => self.render_progress(progress),
            ServerMessage::Message { purpose: Purpose::Answer, text, .. } => self.render_answer(text),
            ServerMessage::Message { purpose: Purpose::Ask, text, .. } => self.flush() + &format_line(text),
            // A turn's interim text repeats its stream.
            ServerMessage::Message { purpose: Purpose::Notice, text, reply_to: Some(_) }
                if self.flushed.contains(text.trim()) || self.streamed.contains(text.trim()) =>
            {
                String::new()
            }
            ServerMessage::Message { text, .. } => format_line(text),
            ServerMessage::File(path) => format_line(&format!("File: {}", path.display())),
            ServerMessage::Completed { .. } => {
                self.flushed.clear();
                String::new()
            }
        };
        escape_control_chars(&text)
    }

    fn render_progress(&mut self, progress: &Progress) -> String {
        let step = match progress {
            Progress::Text(delta) => return self.render_text_delta(delta),
            Progress::Thought(delta) if self.verbosity >= 2 => {
                self.thought.push_str(delta);
                return String::new();
            }
            Progress::Tool { name, summary, .. } if self.verbosity >= 1 => {
                format_line(&format!("· {name} {summary}"))
            }
            Progress::Tool { .. } => String::new(),
            Progress::Todos(todos) if self.verbosity >= 1 => {
                let checkbox = |state| if state == TodoState::Done { 'x' } else { ' ' };
                todos.iter().map(|todo| format!("[{}] {}\n", checkbox(todo.state), todo.text)).collect()
            }
            Progress::Retrying { reason } => format_line(&format!("· Retrying: {reason}")),
            Progress::Compacting => format_line("· Compacting"),
            Progress::Thought(_) | Progress::ToolOutput { .. } | Progress::Todos(_) => return String::new(),
        };
        self.flush() + &step
    }

    fn render_text_delta(&mut self, delta: &str) -> String {
        self.streamed.push_str(delta);
        let complete_len = delta
            .rfind('\n')
            .map_or(self.printed_bytes, |index| self.streamed.len() - delta.len() + index + 1);
        let lines = self.streamed.get(self.printed_bytes..complete_len).unwrap_or_default().to_owned();
        self.printed_bytes = complete_len;
        self.take_thoughts() + &lines
    }

    fn render_answer(&mut self, text: &str) -> String {
        let printed_text = self.streamed.get(..self.printed_bytes).unwrap_or_default().trim();
        let rest = format_line(
            text.trim_start().strip_prefix(printed_text).map_or(text, |rest| rest.trim_prefix('\n')),
        );
        self.streamed = String::new();
        self.printed_bytes = 0;
        self.take_thoughts() + &rest
    }

    fn flush(&mut self) -> String {
        let rest = format_line(self.streamed.get(self.printed_bytes..).unwrap_or_default());
        self.flushed.push_str(&std::mem::take(&mut self.streamed));
        self.printed_bytes = 0;
        self.take_thoughts() + &rest
    }

    fn take_thoughts(&mut self) -> String {
        std::mem::take(&mut self.thought).lines().map(|thought| format!("~ {thought}\n")).collect()
    }
}

fn format_line(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("{}\n", text.trim_end()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_rendered(deltas: &[&str], answer: &str, expected: &str) {
        let mut screen = Screen::new(1);
        let streamed =
            deltas.iter().map(|delta| ServerMessage::Progress(Progress::Text((*delta).to_owned())));
        let end =
            ServerMessage::Message { purpose: Purpose::Answer, text: answer.to_owned(), reply_to: None };
        assert_eq!(
            streamed.chain([end]).map(|message| screen.render_message(&message)).collect::<String>(),
            expected
        );
    }

    #[test]
    fn a_streamed_answer_is_printed_once() {
        assert_rendered(&["一\n二", "行\nthree"], "一\n二行\nthree\n\nfooter", "一\n二行\nthree\n\nfooter\n");
    }

    #[test]
    fn an_answer_that_differs_from_the_stream_is_printed_whole() {
        assert_rendered(&["draft\n"], "final", "draft\nfinal\n");
    }

    #[test]
    fn streamed_interim_text_is_printed_once() {
        let mut screen = Screen::new(1);
        let messages = [
            ServerMessage::Progress(Progress::Text("report".into())),
            ServerMessage::Progress(Progress::Compacting),
            ServerMessage::Message {
                purpose: Purpose::Notice,
                text: "report".into(),
                reply_to: Some("1".into()),
            },
        ];
        assert_eq!(
            messages.map(|message| screen.render_message(&message)).concat(),
            "report\n· Compacting\n"
        );
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_rendered(&[], "a\u{1b}[2Kb\rc", "a\\u{1b}[2Kb\\rc\n");
    }
}
