//! The `/sync` long poll. Each `since` token is stored with its events, and an old token
//! returns those events again.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::net::Method;

use super::invitations::Invitations;
use super::{Matrix, parse_response, send_request};

const CURSOR_KEY: &str = "since";
const LONG_POLL_TIMEOUT_MS: &str = "30000";
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(45);
/// A page is empty when the bot may see none of it. This many in a row are treated as the end.
const MAX_EMPTY_PAGES: usize = 50;

#[derive(Deserialize)]
struct SyncResponse {
    next_batch: String,
    #[serde(default)]
    rooms: Rooms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rooms {
    join: BTreeMap<String, JoinedRoom>,
    invite: BTreeMap<String, InvitedRoom>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JoinedRoom {
    timeline: Timeline,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InvitedRoom {
    invite_state: Timeline,
}

/// Events stay untyped, since any member of a room can put any JSON in one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Timeline {
    events: Vec<Value>,
    /// Events are missing before these, as far as `prev_batch`.
    limited: bool,
    prev_batch: String,
}

#[derive(Deserialize)]
struct MessagesResponse {
    chunk: Vec<Value>,
    end: Option<String>,
}

impl Matrix {
    pub(super) async fn run_sync_loop(&self) -> PlatformResult<()> {
        let bot_user_id = self.get_bot_user_id().await?;
        let filter = build_sync_filter();
        let mut since = self.context.ingress.get_state(CURSOR_KEY).await?;
        let mut invitations = Invitations::load(self).await?;
        let mut poll_timeout = "0";
        loop {
            let query =
                [("timeout", Some(poll_timeout)), ("since", since.as_deref()), ("filter", Some(&filter))];
            let request = self.build_request(Method::GET, "client/v3/sync").query(&query);
            let response = request.timeout(RESPONSE_TIMEOUT).send().await?;
            if response.status == 400 && since.is_some() {
                self.context.ingress.alert_owners(
                    "the homeserver rejected the stored sync token; messages may have been missed".to_owned(),
                );
                return Ok(self.context.ingress.set_state(CURSOR_KEY, None).await?);
            }
            let SyncResponse { next_batch, rooms } = parse_response(response)?;
            for (room, invited) in &rooms.invite {
                let invitation = invited
                    .invite_state
                    .events
                    .iter()
                    .rfind(|event| is_membership_event_for(event, bot_user_id));
                if let Some(inviter) = invitation.and_then(|event| event["sender"].as_str()) {
                    invitations.handle_invitation(room, inviter).await?;
                }
            }
            let mut events = Vec::new();
            // The first sync returns old history, which is skipped.
            if let Some(since) = &since {
                for (room, joined) in &rooms.join {
                    events.extend(self.read_timeline(room, &joined.timeline, since, bot_user_id).await?);
                }
            }
            if since.is_none() || !events.is_empty() {
                self.context.accept(events, Some((CURSOR_KEY, next_batch.clone()))).await?;
            }
            since = Some(next_batch);
            poll_timeout = LONG_POLL_TIMEOUT_MS;
            self.context.report_alive(RESPONSE_TIMEOUT);
            invitations.retry_next_due().await?;
        }
    }

    async fn read_timeline(
        &self,
        room: &str,
        timeline: &Timeline,
        since: &str,
        bot_user_id: &str,
    ) -> PlatformResult<Vec<Inbound>> {
        if timeline.limited || timeline.events.iter().any(|event| event["type"] == "m.room.member") {
            self.is_group_by_room.borrow_mut().remove(room);
        }
        let events = skip_events_before_join(&timeline.events, bot_user_id);
        if timeline.limited && events.len() == timeline.events.len() {
            self.fill_gap(room, since, &timeline.prev_batch, bot_user_id).await?;
        }
        self.convert_events(room, events, bot_user_id).await
    }

    /// Stores, page by page, the events that a sync left out.
    async fn fill_gap(&self, room: &str, from: &str, to: &str, bot_user_id: &str) -> PlatformResult<()> {
        let mut from = from.to_owned();
        let mut empty_pages = 0;
        loop {
            let query = [("dir", "f"), ("from", &from), ("to", to), ("limit", "100")];
            let page: MessagesResponse =
                match send_request(self.build_room_request(Method::GET, room, &["messages"]).query(&query))
                    .await
                {
                    Err(PlatformError::Permanent(reason)) => {
                        tracing::warn!("{} cannot fetch missed events in {room}: {reason}", self.context.bot);
                        return Ok(());
                    }
                    page => page?,
                };
            let events = self
                .convert_events(room, skip_events_before_join(&page.chunk, bot_user_id), bot_user_id)
                .await?;
            self.context.accept(events, None).await?;
            self.context.report_alive(RESPONSE_TIMEOUT);
            empty_pages = if page.chunk.is_empty() { empty_pages + 1 } else { 0 };
            match page.end.filter(|end| empty_pages < MAX_EMPTY_PAGES && *end != from) {
                Some(end) => from = end,
                None => return Ok(()),
            }
        }
    }
}

/// Drops the events before the bot's invitation or join, which a newly joined room includes.
fn skip_events_before_join<'a>(events: &'a [Value], bot_user_id: &str) -> &'a [Value] {
    let is_invite_or_join = |event: &Value| {
        let previous = event["unsigned"]["prev_content"]["membership"].as_str();
        let membership = &event["content"]["membership"];
        is_membership_event_for(event, bot_user_id)
            && (membership == "invite"
                || (membership == "join" && !matches!(previous, Some("invite" | "join"))))
    };
    events.rsplit(is_invite_or_join).next().unwrap_or_default()
}

fn is_membership_event_for(event: &Value, user: &str) -> bool {
    event["type"] == "m.room.member" && event["state_key"] == user
}

fn build_sync_filter() -> String {
    let exclude_all = json!({"not_types": ["*"]});
    let types = ["m.room.message", "m.room.encrypted", "m.room.member", "m.reaction", "m.sticker"];
    let timeline = json!({"limit": 50, "types": types});
    let room = json!({"timeline": timeline, "state": exclude_all, "ephemeral": exclude_all, "account_data": exclude_all});
    json!({"presence": exclude_all, "account_data": exclude_all, "room": room}).to_string()
}
