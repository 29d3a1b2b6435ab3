//! The event socket. Nothing on it is acknowledged, so each new one starts by fetching the posts
//! that are newer than the last one stored.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::net::{Method, percent_encode};

use super::inbound::{Post, Reaction};
use super::{BotUser, Mattermost};

const CURSOR_KEY: &str = "since";
const PING_INTERVAL: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// Posts of different channels can be announced slightly out of order.
const CURSOR_OVERLAP: Millis = 2 * SECOND;
const DIRECT_CHANNEL_TYPE: &str = "D";
const PAGE: usize = 200;
/// History comes newest first, so a longer gap loses its oldest posts.
const MAX_PAGES: usize = 50;

#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    event: String,
    /// Absent from the replies to actions.
    seq: Option<u64>,
    #[serde(default)]
    data: Value,
    #[serde(default)]
    broadcast: Value,
}

#[derive(Deserialize)]
struct Channel {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    last_post_at: Millis,
}

#[derive(Deserialize)]
struct PostList {
    /// The page itself. `posts` also holds other posts of its threads.
    order: Vec<String>,
    posts: HashMap<String, Post>,
}

struct Listener<'a> {
    bot: &'a Mattermost,
    bot_user: BotUser,
    /// Every post older than this is stored.
    since: Millis,
    is_group: HashMap<String, bool>,
}

pub async fn run_connection(bot: &Mattermost) -> PlatformResult<()> {
    let mut listener =
        Listener { bot, bot_user: bot.get_json("users/me").await?, since: 0, is_group: HashMap::new() };
    let mut socket =
        bot.build_request(Method::GET, "websocket").websocket(IDLE_TIMEOUT).await?.ping_every(PING_INTERVAL);
    // The first event, `hello`, means that the server now queues new posts for this socket.
    let mut expected_seq = socket.receive().await?.json::<Event>()?.seq.unwrap_or(0).saturating_add(1);
    listener.catch_up().await?;
    loop {
        bot.context.report_ready();
        let Some(frame) = socket.receive_frame().await? else { continue };
        let event: Event = frame.json()?;
        match event.seq {
            Some(seq) if seq != expected_seq => {
                return Err(PlatformError::Transient("events were skipped".to_owned()));
            }
            Some(_) => expected_seq = expected_seq.saturating_add(1),
            None => continue,
        }
        listener.handle_event(&event).await?;
    }
}

impl Listener<'_> {
    async fn catch_up(&mut self) -> PlatformResult<()> {
        let context = &self.bot.context;
        let stored =
            context.ingress.get_state(CURSOR_KEY).await?.and_then(|since| since.parse::<Millis>().ok());
        let channels = self.list_channels().await?;
        self.since = stored.unwrap_or(1);
        for channel in channels {
            self.is_group.insert(channel.id.clone(), channel.kind != DIRECT_CHANNEL_TYPE);
            // On the first start, all existing posts are old history and are skipped.
            if let Some(since) = stored.filter(|&since| channel.last_post_at >= since) {
                self.accept_missed_posts(&channel, since).await?;
            }
            self.since = self.since.max(channel.last_post_at.saturating_add(1));
        }
        if stored != Some(self.since) {
            context.ingress.set_state(CURSOR_KEY, Some(self.since.to_string())).await?;
        }
        Ok(())
    }

    async fn list_channels(&self) -> PlatformResult<Vec<Channel>> {
        let response = self.bot.build_request(Method::GET, "users/me/channels").send().await?;
        match response.json() {
            Ok(channels) if response.is_success() => Ok(channels),
            // For a bot that is in no channel yet, the server opens a list and then writes this error.
            _ if response.text().contains("app.channel.get_channels.not_found") => Ok(Vec::new()),
            _ => Ok(response.error_for_status()?.json()?),
        }
    }

    /// Reads pages, because the server's `since` parameter returns an arbitrary 1,000 posts and cannot be paged.
    async fn fetch_posts_since(&self, channel: &str, since: Millis) -> PlatformResult<HashMap<String, Post>> {
        let mut missed = HashMap::new();
        let context = &self.bot.context;
        for page in 0..MAX_PAGES {
            let path = format!(
                "channels/{}/posts?page={page}&per_page={PAGE}&skipFetchThreads=true",
                percent_encode(channel)
            );
            let PostList { order, posts } = match self.bot.get_json(&path).await {
                Err(PlatformError::Permanent(reason)) => {
                    tracing::warn!("{} cannot fetch missed posts in {channel}: {reason}", context.bot);
                    return Ok(missed);
                }
                page => page?,
            };
            context.report_alive(IDLE_TIMEOUT);
            let is_last = order.len() < PAGE
                || order.iter().filter_map(|id| posts.get(id)).any(|post| post.create_at < since);
            missed.extend(posts.into_iter().filter(|(_, post)| post.create_at >= since));
            if is_last {
                return Ok(missed);
            }
        }
        context.ingress.alert_owners(format!(
            "only the newest {} missed posts of {channel} were read",
            MAX_PAGES * PAGE
        ));
        Ok(missed)
    }

    async fn accept_missed_posts(&self, channel: &Channel, since: Millis) -> PlatformResult<()> {
        let mut posts: Vec<_> = self.fetch_posts_since(&channel.id, since).await?.into_values().collect();
        posts.sort_by_key(|post| post.create_at);
        let mut events = Vec::new();
        for post in posts {
            events.extend(
                self.bot.convert_post(post, channel.kind != DIRECT_CHANNEL_TYPE, None, &self.bot_user).await,
            );
        }
        self.bot.context.accept(events, None).await.map(drop)
    }

    async fn handle_event(&mut self, event: &Event) -> PlatformResult<()> {
        let inbound = match event.event.as_str() {
            "posted" => {
                let Some(post) = parse_nested_json::<Post>(&event.data["post"]) else { return Ok(()) };
                let group = event.data["channel_type"] != DIRECT_CHANNEL_TYPE;
                self.is_group.insert(post.channel_id.clone(), group);
                self.since = self.since.max(post.create_at.saturating_sub(CURSOR_OVERLAP));
                self.bot.convert_post(post, group, event.data["sender_name"].as_str(), &self.bot_user).await
            }
            "post_edited" => {
                let Some(post) = parse_nested_json::<Post>(&event.data["post"]) else { return Ok(()) };
                let Some(&group) = self.is_group.get(&post.channel_id) else { return Ok(()) };
                self.bot.translate_edit(post, group, &self.bot_user).await
            }
            "reaction_added" => parse_nested_json::<Reaction>(&event.data["reaction"]).and_then(|reaction| {
                let channel = event.broadcast["channel_id"].as_str()?;
                reaction.into_inbound(channel, *self.is_group.get(channel)?, &self.bot_user)
            }),
            _ => None,
        };
        if let Some(inbound) = inbound {
            self.bot.context.accept(vec![inbound], Some((CURSOR_KEY, self.since.to_string()))).await?;
        }
        Ok(())
    }
}

/// An event carries its object as JSON inside a string.
fn parse_nested_json<T: DeserializeOwned>(text: &Value) -> Option<T> {
    let parsed = serde_json::from_str(text.as_str()?);
    parsed.inspect_err(|error| tracing::warn!("skipping a Mattermost event of unknown shape: {error}")).ok()
}
