//! The tool calls of a progress message, with each sub-agent's calls under the call that started it.

use std::collections::VecDeque;

use tetherline_protocol::lang::Lang;

use crate::i18n;

const MAX_VISIBLE_CALLS: usize = 3;
const MAX_VISIBLE_CHILDREN: usize = 2;
/// Calls that are no longer visible are kept, because their sub-agents may still be running.
const MAX_RETAINED_CALLS: usize = 64;

/// Newest first.
#[derive(Default)]
pub struct ToolList(VecDeque<ToolCall>);

struct ToolCall {
    call_id: String,
    markdown: String,
    has_failed: bool,
    /// Newest first.
    children: VecDeque<ToolCall>,
}

impl ToolCall {
    fn new(call_id: &str, markdown: String) -> Self {
        Self { call_id: call_id.to_owned(), markdown, has_failed: false, children: VecDeque::new() }
    }

    fn format_line(&self) -> String {
        format!("{} {}", if self.has_failed { "❌" } else { "🔧" }, self.markdown)
    }
}

impl ToolList {
    /// Adds a call. A sub-agent's call makes its parent the newest.
    pub fn add_call(&mut self, call_id: &str, parent_call_id: Option<&str>, markdown: String, lang: Lang) {
        let mut call = ToolCall::new(call_id, markdown);
        if let Some(parent_id) = parent_call_id {
            let index = self.0.iter().position(|parent| parent.call_id == parent_id);
            let parent = index.and_then(|index| self.0.remove(index));
            let mut parent = parent.unwrap_or_else(|| ToolCall::new(parent_id, i18n::subagent(lang)));
            parent.children.truncate(MAX_VISIBLE_CHILDREN - 1);
            parent.children.push_front(call);
            call = parent;
        }
        self.0.truncate(MAX_RETAINED_CALLS - 1);
        self.0.push_front(call);
    }

    /// Returns `true` if the call is in the list.
    pub fn mark_failed(&mut self, call_id: &str, parent_call_id: Option<&str>) -> bool {
        let top_level = self.0.iter_mut().find(|call| call.call_id == parent_call_id.unwrap_or(call_id));
        let call = match parent_call_id {
            Some(_) => {
                top_level.and_then(|parent| parent.children.iter_mut().find(|call| call.call_id == call_id))
            }
            None => top_level,
        };
        call.map(|call| call.has_failed = true).is_some()
    }

    pub fn get_newest(&self) -> Option<&String> {
        self.0.front().map(|call| &call.children.front().unwrap_or(call).markdown)
    }

    /// Returns the visible calls, oldest first.
    pub fn format_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for call in self.0.iter().take(MAX_VISIBLE_CALLS).rev() {
            lines.push(call.format_line());
            lines.extend(call.children.iter().rev().map(|child| format!("↳ {}", child.format_line())));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_list(calls: &[(&str, Option<&str>)]) -> ToolList {
        let mut list = ToolList::default();
        for (call_id, parent_call_id) in calls {
            list.add_call(call_id, *parent_call_id, (*call_id).to_owned(), Lang::En);
        }
        list
    }

    #[test]
    fn interleaved_subagent_calls_are_grouped_under_their_parents() {
        let list =
            build_list(&[("a", None), ("b", None), ("a1", Some("a")), ("b1", Some("b")), ("a2", Some("a"))]);
        assert_eq!(list.format_lines(), ["🔧 b", "↳ 🔧 b1", "🔧 a", "↳ 🔧 a1", "↳ 🔧 a2"]);
    }

    #[test]
    fn subagent_of_an_earlier_turn_gets_a_placeholder_parent() {
        assert_eq!(build_list(&[("a1", Some("a"))]).format_lines(), ["🔧 Sub-agent", "↳ 🔧 a1"]);
    }

    #[test]
    fn only_the_failed_call_is_marked() {
        let mut list = build_list(&[("a", None), ("a1", Some("a")), ("b", None), ("c", None)]);
        assert!(list.mark_failed("a1", Some("a")) && list.mark_failed("b", None));
        assert_eq!(list.format_lines(), ["🔧 a", "↳ ❌ a1", "❌ b", "🔧 c"]);
    }
}
