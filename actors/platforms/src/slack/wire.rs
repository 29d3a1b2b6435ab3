//! The parts of Slack's wire format that the adapter reads.

use serde::Deserialize;
use serde_json::Value;
use tetherline_protocol::Millis;
use tetherline_protocol::chat::Timestamp;

#[derive(Deserialize)]
pub struct Identity {
    pub user_id: String,
    #[serde(default)]
    pub user: String,
    #[serde(default)]
    pub team: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub r#type: String,
    pub envelope_id: Option<String>,
    pub payload: Value,
    /// Of a `disconnect`.
    pub reason: String,
    /// Of a `hello`.
    pub num_connections: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub r#type: String,
    pub subtype: Option<String>,
    /// Absent in history.
    pub channel: String,
    pub user: Option<String>,
    pub bot_id: Option<String>,
    pub text: String,
    pub ts: String,
    pub thread_ts: Option<String>,
    pub files: Vec<File>,
    pub blocks: Vec<Value>,
    /// A message that was shared or forwarded comes as one of these.
    pub attachments: Vec<Value>,
    pub metadata: Value,
    /// The two versions in a `message_changed` event.
    pub message: Option<Box<Message>>,
    pub previous_message: Option<Box<Message>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub mimetype: String,
    pub size: Option<u64>,
    pub url_private: Option<String>,
    pub url_private_download: Option<String>,
}

impl File {
    /// A file that is shared with another company comes without one.
    pub fn download_url(&self) -> Option<&String> {
        self.url_private_download.as_ref().or(self.url_private.as_ref())
    }
}

#[derive(Deserialize)]
pub struct BlockActions {
    pub user: User,
    pub container: Container,
    #[serde(default)]
    pub message: Message,
    pub actions: Vec<Action>,
}

#[derive(Deserialize)]
pub struct User {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Container {
    pub channel_id: String,
    pub thread_ts: Option<String>,
}

#[derive(Deserialize)]
pub struct Action {
    pub value: String,
    pub action_ts: String,
}

#[derive(Deserialize)]
pub struct SlashCommand {
    pub channel_id: String,
    pub user_id: String,
    pub trigger_id: String,
    #[serde(default)]
    pub text: String,
}

const MICROS_PER_SECOND: u64 = 1_000_000;

/// A `ts` such as `1721609600.123456`, in microseconds. A float would lose its last digits.
pub fn parse_ts_micros(ts: &str) -> Option<u64> {
    let (seconds, fraction) = ts.split_once('.')?;
    seconds
        .parse::<u64>()
        .ok()?
        .checked_mul(MICROS_PER_SECOND)?
        .checked_add(format!("{fraction:0<6.6}").parse().ok()?)
}

pub fn format_ts(position: u64) -> String {
    format!("{}.{:06}", position / MICROS_PER_SECOND, position % MICROS_PER_SECOND)
}

pub fn parse_timestamp(ts: &str) -> Option<Timestamp> {
    let position = parse_ts_micros(ts)?;
    Some(Timestamp { at: Millis::try_from(position / 1000).ok()?, sequence: Some(position) })
}
