//! Notices that an agent repeats, such as the same warning on every turn.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use anstream::adapter::strip_str;
use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::{AgentEvent, Notice};

use crate::driver::DriverOutput;
use crate::text;

const MAX_DIGEST_COUNT: usize = 32;

/// The digests of the most recently reported notices.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NoticeFilter(VecDeque<u64>);

impl NoticeFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reports `notice` unless it is a duplicate.
    pub fn report_notice(&mut self, notice: Notice, output: &mut DriverOutput) {
        let mut hasher = DefaultHasher::new();
        format!("{notice:?}").hash(&mut hasher);
        let digest = hasher.finish();
        if !self.0.contains(&digest) {
            self.0.truncate(MAX_DIGEST_COUNT - 1);
            self.0.push_front(digest);
            output.push_event(AgentEvent::Notice(notice));
        }
    }

    /// Reports `message` as a [`Notice::Warning`] unless it is blank or a duplicate.
    pub fn report_warning(&mut self, message: &str, output: &mut DriverOutput) {
        let message = sanitize_message(message);
        if !message.is_empty() {
            self.report_notice(Notice::Warning(message), output);
        }
    }
}

/// Removes ANSI escapes from `message`, then redacts and truncates it.
pub fn sanitize_message(message: &str) -> String {
    text::truncate_tool_output(&strip_str(message).to_string())
}
