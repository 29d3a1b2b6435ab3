//! A running turn of an agent whose result holds no text, so that the answer is gathered here.

use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{AgentEvent, Outcome, Progress, TurnEnd, Usage};

use crate::driver::{DriverOutput, MAX_ANSWER_BYTES};
use crate::notices::NoticeFilter;
use crate::text;

/// Every agent's shell and editor go by these names, so that `/allow Bash` means one thing.
pub const SHELL_TOOL: &str = "Bash";
pub const EDIT_TOOL: &str = "Edit";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    #[serde(rename = "text")]
    text: String,
    /// A tool ran after the text, which is then the answer only if no more follows.
    #[serde(rename = "overtaken")]
    superseded_by_tool: bool,
    #[serde(rename = "stopping")]
    pub stopping: bool,
    #[serde(rename = "usage")]
    pub usage: Usage,
    /// Set if a hook blocked the prompt or stopped the turn.
    #[serde(rename = "hook_stop_reason", skip_serializing_if = "Option::is_none")]
    pub hook_stop_reason: Option<String>,
    #[serde(rename = "reported_notices", skip_serializing_if = "NoticeFilter::is_empty")]
    pub reported_notices: NoticeFilter,
}

impl Turn {
    pub fn append_text(&mut self, delta: &str, output: &mut DriverOutput) {
        if self.superseded_by_tool && delta.trim().is_empty() {
            return;
        }
        if std::mem::take(&mut self.superseded_by_tool) {
            self.text.clear();
        }
        // Keeping text beyond the limit lets the end of the turn detect and report the truncation.
        if self.text.len() > 2 * MAX_ANSWER_BYTES {
            return;
        }
        self.text.push_str(delta);
        output.push_progress(Progress::Text(delta.to_owned()));
    }

    /// Separates two consecutive messages.
    pub fn begin_message(&mut self, output: &mut DriverOutput) {
        if !self.text.is_empty() {
            self.append_text("\n\n", output);
        }
    }

    /// `parent_call_id` is set for a sub-agent's call, which does not supersede the main agent's text.
    pub fn begin_tool(
        &mut self,
        call_id: &str,
        parent_call_id: Option<&str>,
        name: &str,
        summary: &str,
        output: &mut DriverOutput,
    ) {
        self.superseded_by_tool |= parent_call_id.is_none();
        output.push_progress(Progress::Tool {
            call_id: call_id.to_owned(),
            parent_call_id: parent_call_id.map(str::to_owned),
            name: name.to_owned(),
            summary: text::summarize(summary),
        });
    }

    pub fn text(&self) -> &str {
        self.text.trim()
    }

    pub fn end(self, outcome: Outcome, output: &mut DriverOutput) {
        output.push_event(AgentEvent::TurnEnded(TurnEnd {
            outcome,
            text: self.text().to_owned(),
            usage: self.usage,
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_answer_is_truncated_with_one_notice() {
        let mut turn = Turn::default();
        let mut output = DriverOutput::default();
        let chunk = "字".repeat(MAX_ANSWER_BYTES / 4);
        (0..8).for_each(|_| turn.append_text(&chunk, &mut output));
        assert!(turn.text().len() < 3 * MAX_ANSWER_BYTES);
        turn.end(Outcome::Completed, &mut output);
        let [_, AgentEvent::Notice(_), AgentEvent::TurnEnded(end)] = &output.events[..] else {
            panic!("it was not told")
        };
        assert_eq!(end.text.len(), MAX_ANSWER_BYTES / 3 * 3);
    }
}
