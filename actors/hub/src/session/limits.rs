//! Limits on incoming text: the message rate, banned words, and the fragments of a long paste.

use tetherline_protocol::{Millis, SECOND};

use super::{ChatSession, SessionError, SessionResult};
use crate::i18n;
use crate::model::{Origin, ProjectContext, input_parser, is_built_in, may_be_paste_fragment};
use crate::rate_limiter::RateLimiter;

/// Many platforms count in whole seconds, so two fragments of a paste may be stamped one apart.
const PASTE_WINDOW: Millis = SECOND + 1;

/// Shared by all chats, since a user's limit covers all of their chats.
#[derive(Default)]
pub struct MessageLimits {
    messages: RateLimiter,
    rate_limit_notices: RateLimiter,
    paste_fragments: RateLimiter,
}

impl ChatSession {
    pub(super) fn check_limits(
        &self,
        origin: &Origin,
        project: &ProjectContext,
        text: &str,
    ) -> SessionResult {
        let limits = &self.dependencies.limits;
        let role_limit = project.users.find_role(origin.user.id.as_str()).and_then(|role| role.rate_limit);
        let limit = role_limit.unwrap_or(project.config.rate_limit);
        let window = limit.window_secs.min(1 << 32).cast_signed() * SECOND;
        let sent_at = origin.timestamp.at;
        if limit.max_messages > 0
            && !is_built_in(&origin.bot)
            && let Err(blocked_until) =
                limits.messages.try_acquire(&origin.principal_id(), sent_at, limit.max_messages, window)
        {
            // One notice for each wait keeps a flood from being answered with a flood.
            let notice_key = format!("{} {blocked_until}", origin.principal_id());
            if limits.rate_limit_notices.try_acquire(&notice_key, sent_at, 1, window).is_err() {
                return Err(SessionError::Suppressed);
            }
            let language = self.get_language();
            let wait = i18n::format_duration(language, (blocked_until - sent_at).max(SECOND));
            return Err(i18n::rate_limited(language, wait).into());
        }
        self.check_banned_words(text)
    }

    pub(super) fn check_banned_words(&self, text: &str) -> SessionResult {
        let config = self.config();
        if config.banned_words.is_empty() {
            return Ok(());
        }
        let normalized = input_parser::normalize(text);
        let is_present =
            |word: &String| !word.trim().is_empty() && normalized.contains(&input_parser::normalize(word));
        if config.banned_words.iter().any(is_present) {
            Err(i18n::banned_word(self.get_language()).into())
        } else {
            Ok(())
        }
    }

    /// A platform splits a long paste anywhere, so a later fragment is text, unless it is a response,
    /// an urgent command or a command without arguments.
    pub(super) fn continues_paste(&self, origin: &Origin, text: &str) -> bool {
        if is_built_in(&origin.bot) {
            return false;
        }
        let fragments = &self.dependencies.limits.paste_fragments;
        let key = format!("{} {}", self.chat.row.id, origin.principal_id());
        let follows_fragment = fragments.blocked_until(&key, origin.timestamp.at, 1, PASTE_WINDOW).is_some();
        if may_be_paste_fragment(text) {
            fragments.record(&key, origin.timestamp.at, PASTE_WINDOW);
        }
        let is_plain_command = |(name, arguments): (String, &str)| {
            arguments.is_empty() || self.dependencies.commands.is_urgent(&name)
        };
        follows_fragment
            && input_parser::parse_answer(text).is_none()
            && !input_parser::parse_command(text).is_some_and(is_plain_command)
    }
}
