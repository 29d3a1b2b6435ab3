//! Converts an agent's progress into transcript writes. It uses no clock and no store.
//!
//! Writes result only from events that come with a driver checkpoint. Both are committed together,
//! so the events that are replayed after a crash never repeat a write.

use std::mem::take;

use tetherline_protocol::agent::Progress;
use tetherline_protocol::transcript::{ToolStatus, TranscriptItem, TranscriptWrite};

/// The limit of one item of narration or reasoning.
const MAX_BUFFERED_BYTES: usize = 64 << 10;

/// The text and the reasoning that were streamed since the last write.
#[derive(Debug, Default)]
pub struct TranscriptRecorder {
    text: String,
    reasoning: String,
}

impl TranscriptRecorder {
    pub fn record(&mut self, progress: &Progress) -> Vec<TranscriptWrite> {
        match progress {
            Progress::Text(delta) => append_bounded(&mut self.text, delta),
            Progress::Thought(delta) => append_bounded(&mut self.reasoning, delta),
            Progress::Tool { call_id, parent_call_id, name, summary } => {
                // A sub-agent runs concurrently with the main agent, whose text may be incomplete.
                let mut writes = if parent_call_id.is_none() { self.flush() } else { Vec::new() };
                writes.push(TranscriptWrite::StartTool {
                    call_id: call_id.clone(),
                    parent_call_id: parent_call_id.clone(),
                    name: name.clone(),
                    summary: summary.clone(),
                });
                return writes;
            }
            Progress::ToolOutput { call_id, text, failed, .. } => {
                let status = if *failed { ToolStatus::Failed } else { ToolStatus::Completed };
                return vec![TranscriptWrite::FinishTool {
                    call_id: call_id.clone(),
                    status,
                    result: text.clone(),
                }];
            }
            Progress::Todos(_) | Progress::Retrying { .. } | Progress::Compacting => {}
        }
        Vec::new()
    }

    /// Writes the buffered reasoning and text, so that they precede the next item.
    pub fn flush(&mut self) -> Vec<TranscriptWrite> {
        [
            (TranscriptItem::Reasoning, take(&mut self.reasoning)),
            (TranscriptItem::AgentText, take(&mut self.text)),
        ]
        .into_iter()
        .filter(|(_, text)| !text.trim().is_empty())
        .map(|(item, text)| TranscriptWrite::Append { item, text: text.trim().to_owned() })
        .collect()
    }

    /// Drops the buffered text, which the turn's answer repeats.
    pub fn discard_text(&mut self) {
        self.text.clear();
    }

    /// Must be called however a turn ends. `used_tools` comes from the stored turn, because a tool
    /// may have started before a restart. A turn without tools writes no reasoning.
    pub fn end_turn(&mut self, used_tools: bool, was_stopped: bool) -> Vec<TranscriptWrite> {
        if !used_tools {
            self.reasoning.clear();
            return self.flush();
        }
        let status = if was_stopped { ToolStatus::Stopped } else { ToolStatus::Unfinished };
        [TranscriptWrite::CloseRunningTools { status }].into_iter().chain(self.flush()).collect()
    }
}

fn append_bounded(buffer: &mut String, delta: &str) {
    let end = delta.floor_char_boundary(MAX_BUFFERED_BYTES.saturating_sub(buffer.len()));
    buffer.push_str(delta.get(..end).unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn build_tool_start(parent_call_id: Option<&str>) -> Progress {
        let parent_call_id = parent_call_id.map(str::to_owned);
        Progress::Tool { call_id: "a".into(), parent_call_id, name: "Bash".into(), summary: "ls".into() }
    }

    fn create_recorder_with_buffered_text() -> TranscriptRecorder {
        let mut recorder = TranscriptRecorder::default();
        assert_eq!(recorder.record(&Progress::Thought("reasoning".into())), []);
        assert_eq!(recorder.record(&Progress::Text("narration".into())), []);
        recorder
    }

    #[test]
    fn turn_without_tools_writes_nothing() {
        let mut recorder = create_recorder_with_buffered_text();
        recorder.discard_text();
        assert_eq!(recorder.end_turn(false, false), []);
    }

    #[test]
    fn reasoning_and_text_precede_the_tool_call() {
        assert_matches!(
            create_recorder_with_buffered_text().record(&build_tool_start(None)).as_slice(),
            [
                TranscriptWrite::Append { item: TranscriptItem::Reasoning, .. },
                TranscriptWrite::Append { item: TranscriptItem::AgentText, .. },
                TranscriptWrite::StartTool { .. },
            ]
        );
    }

    #[test]
    fn subagent_tool_call_does_not_split_the_main_agents_text() {
        let writes = create_recorder_with_buffered_text().record(&build_tool_start(Some("parent")));
        assert_matches!(writes.as_slice(), [TranscriptWrite::StartTool { .. }]);
    }

    #[test]
    fn turn_end_closes_tools_that_started_before_a_restart() {
        for (was_stopped, status) in [(true, ToolStatus::Stopped), (false, ToolStatus::Unfinished)] {
            let writes = TranscriptRecorder::default().end_turn(true, was_stopped);
            assert_eq!(writes, [TranscriptWrite::CloseRunningTools { status }]);
        }
    }
}
