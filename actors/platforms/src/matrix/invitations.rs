//! Room invitations. A sync reports each only once, so a failed join is stored and retried.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tetherline_protocol::ids::UserId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::clock;
use tetherline_runtime::net::Method;

use super::sync::RESPONSE_TIMEOUT;
use super::{Matrix, send_request};

const STATE_KEY: &str = "invitations";
const MAX_PENDING: usize = 100;
/// The delay doubles with each attempt, so the last one is made after about four hours.
const INITIAL_RETRY_DELAY: Millis = 30 * SECOND;
const MAX_ATTEMPTS: u32 = 10;
const UNAUTHORIZED_REASON: &str =
    "This bot joins only at the invitation of people whom its owner has admitted.";

pub struct Invitations<'a> {
    bot: &'a Matrix,
    pending: Vec<Invitation>,
}

#[derive(Serialize, Deserialize)]
struct Invitation {
    #[serde(rename = "room")]
    room: String,
    #[serde(rename = "inviter")]
    inviter: UserId,
    #[serde(rename = "tries")]
    attempt_count: u32,
    #[serde(rename = "due")]
    retry_at: Millis,
}

impl<'a> Invitations<'a> {
    pub async fn load(bot: &'a Matrix) -> PlatformResult<Self> {
        let stored = bot.context.ingress.get_state(STATE_KEY).await?;
        Ok(Self {
            bot,
            pending: stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default(),
        })
    }

    /// Returns only store errors: a room whose server is unreachable must not block the others.
    pub async fn handle_invitation(&mut self, room: &str, inviter: &str) -> PlatformResult<()> {
        self.process_invitation(Invitation {
            room: room.to_owned(),
            inviter: inviter.into(),
            attempt_count: 0,
            retry_at: 0,
        })
        .await
    }

    /// Retries one due invitation. Only one, since a join can take the whole watchdog timeout.
    pub async fn retry_next_due(&mut self) -> PlatformResult<()> {
        let Some(index) = self.pending.iter().position(|pending| pending.retry_at <= clock::now()) else {
            return Ok(());
        };
        let invitation = self.pending.remove(index);
        self.process_invitation(invitation).await?;
        self.bot.context.report_alive(RESPONSE_TIMEOUT);
        Ok(())
    }

    /// Responds to `invitation`, then schedules a retry or removes it from the stored list.
    async fn process_invitation(&mut self, mut invitation: Invitation) -> PlatformResult<()> {
        let was_stored = invitation.attempt_count > 0
            || self.pending.iter().any(|pending| pending.room == invitation.room);
        self.pending.retain(|pending| pending.room != invitation.room);
        let delay = INITIAL_RETRY_DELAY << invitation.attempt_count.min(MAX_ATTEMPTS);
        invitation.attempt_count += 1;
        if self.join_or_decline(&invitation).await == RetryDecision::Retry
            && invitation.attempt_count < MAX_ATTEMPTS
            && self.pending.len() < MAX_PENDING
        {
            self.pending.push(Invitation { retry_at: clock::now().saturating_add(delay), ..invitation });
        } else if !was_stored {
            return Ok(());
        }
        Ok(self.bot.context.ingress.set_state(STATE_KEY, serde_json::to_string(&self.pending).ok()).await?)
    }

    async fn join_or_decline(&self, Invitation { room, inviter, .. }: &Invitation) -> RetryDecision {
        let bot = self.bot;
        let context = &self.bot.context;
        if context.options.get_bool("auto_join") == Some(false) {
            return RetryDecision::Done;
        }
        let should_join = context.ingress.is_authorized(inviter).await;
        let request = if should_join {
            bot.build_room_request(Method::POST, room, &["join"]).json(&json!({}))
        } else {
            let inviter = inviter.as_str();
            tracing::info!("{} declines an invitation from {inviter:?}, who is not admitted", context.bot);
            bot.build_room_request(Method::POST, room, &["leave"])
                .json(&json!({"reason": UNAUTHORIZED_REASON}))
        };
        let Err(error) = send_request::<IgnoredAny>(request).await else { return RetryDecision::Done };
        tracing::warn!("{} cannot answer the invitation to {room}: {error}", context.bot);
        if should_join && !matches!(error, PlatformError::Permanent(_)) {
            RetryDecision::Retry
        } else {
            RetryDecision::Done
        }
    }
}

#[derive(PartialEq)]
enum RetryDecision {
    Done,
    Retry,
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<Invitation>(
        r#"{"room": "r", "inviter": "u", "tries": 1, "due": 2}"#,
    );
}
