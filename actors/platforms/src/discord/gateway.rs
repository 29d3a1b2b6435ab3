//! One Gateway connection: identify or resume, heartbeats and close codes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::{NetError, Socket};

use super::wire::{Frame, GatewayBotResponse, Hello, Id};
use super::{Discord, events, inbound::EventConverter};
use crate::backlog::Backlog;

pub const MISSING_INTENT: &str = "the Message Content intent is off: turn it on under Bot, Privileged Gateway \
    Intents, at https://discord.com/developers/applications";

/// Servers, their messages, private messages, and the content of messages.
const INTENTS: u32 = 1 | 1 << 9 | 1 << 12 | 1 << 15;
/// Discord resets the token of a bot that uses up its identifies for the day.
const RESERVED_IDENTIFIES: u32 = 20;
const IDENTIFY_INTERVAL: Duration = Duration::from_secs(5);
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// Any code but 1000 and 1001 keeps the session.
const RESUMABLE_CLOSE_CODE: u16 = 4000;

mod op {
    pub const DISPATCH: u8 = 0;
    pub const HEARTBEAT: u8 = 1;
    pub const IDENTIFY: u8 = 2;
    pub const RESUME: u8 = 6;
    pub const RECONNECT: u8 = 7;
    pub const INVALID_SESSION: u8 = 9;
    pub const HEARTBEAT_ACK: u8 = 11;
}

/// Stored with each message, so that a restart resumes too.
#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    /// The session's id and the address at which it resumes.
    #[serde(rename = "resume")]
    pub resume: Option<(String, String)>,
    #[serde(rename = "sequence")]
    pub sequence: Option<u64>,
    #[serde(rename = "me")]
    pub identity: BotIdentity,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BotIdentity {
    #[serde(rename = "user")]
    pub user: Id,
    #[serde(rename = "application")]
    pub application: Id,
    /// The roles that Discord made for the bot. Users often mention one by mistake.
    #[serde(rename = "roles")]
    pub roles: Vec<Id>,
}

enum ReconnectAction {
    Resume(PlatformResult<()>),
    /// The session is invalid, so missed events will not be replayed.
    Identify(PlatformResult<()>),
}

impl From<PlatformError> for ReconnectAction {
    fn from(error: PlatformError) -> Self {
        Self::Resume(Err(error))
    }
}

impl From<NetError> for ReconnectAction {
    fn from(error: NetError) -> Self {
        let permanent = |problem: &str| Self::Identify(Err(PlatformError::Permanent(problem.into())));
        match error {
            NetError::Closed { code: 4004, .. } => {
                Self::Identify(Err(PlatformError::Unauthorized("the Gateway refused `token`".into())))
            }
            NetError::Closed { code: 4014, .. } => permanent(MISSING_INTENT),
            NetError::Closed { code: 4010 | 4011, .. } => {
                permanent("the bot is in so many servers that it needs shards; use a bot of its own")
            }
            NetError::Closed { code: 4012 | 4013, .. } => {
                permanent("Discord no longer takes this Gateway version or its intents; update tetherline")
            }
            NetError::Closed { code: 4003 | 4007 | 4009, .. } => Self::Identify(Err(error.into())),
            error => Self::Resume(Err(PlatformError::Transient(error.to_string()))),
        }
    }
}

pub async fn run_connection(discord: &Discord) -> PlatformResult<()> {
    let mut backlog = Backlog::<Session>::load(&discord.context).await?;
    let mut socket = connect(discord, &mut backlog.session).await?;
    let Err(action) = run_event_loop(discord, &mut backlog, &mut socket).await;
    let _ = socket.sender().close(RESUMABLE_CLOSE_CODE).await;
    match action {
        ReconnectAction::Resume(result) => result,
        ReconnectAction::Identify(result) => {
            // The in-memory state may be ahead of the stored messages.
            let mut stored = Backlog::<Session>::load(&discord.context).await?;
            stored.session.resume = None;
            stored.save(&discord.context).await?;
            result
        }
    }
}

async fn connect(discord: &Discord, session: &mut Session) -> PlatformResult<Socket> {
    let open = |address: &str| {
        let address = format!("{}/?v=10&encoding=json", address.trim_end_matches('/'));
        discord.context.http.get(address).websocket(HELLO_TIMEOUT)
    };
    // An old session's host may no longer exist, so fall back to the default Gateway URL.
    if let Some((_, address)) = &session.resume
        && let Ok(socket) = open(address).await
    {
        return Ok(socket);
    }
    let GatewayBotResponse { url, session_start_limit: limit } = discord.rest.get("/gateway/bot").await?;
    if session.resume.is_none() {
        if limit.remaining <= RESERVED_IDENTIFIES {
            return Err(PlatformError::RateLimited(Duration::from_millis(limit.reset_after)));
        }
        clock::sleep_until(discord.identified_at.get() + clock::to_millis(IDENTIFY_INTERVAL)).await;
        session.sequence = None;
    }
    open(&url).await.map_err(|error| PlatformError::Transient(error.to_string()))
}

async fn run_event_loop(
    discord: &Discord,
    backlog: &mut Backlog<Session>,
    socket: &mut Socket,
) -> Result<!, ReconnectAction> {
    let hello: Option<Hello> = socket.receive().await?.json::<Frame>()?.parse_data();
    let hello = hello.ok_or_else(|| PlatformError::Transient("the Gateway did not say hello".into()))?;
    let interval = Duration::from_millis(hello.heartbeat_interval.clamp(100, 600_000));
    socket.set_idle_timeout(interval * 2);
    let sender = socket.sender();
    sender.send_json(&build_identify_or_resume(discord, &backlog.session)).await?;
    let mut next_heartbeat_at = clock::now() + clock::to_millis(interval.mul_f64(rand::random()));
    let mut acknowledged = true;
    let mut established = false;
    loop {
        let heartbeat = |session: &Session| json!({"op": op::HEARTBEAT, "d": session.sequence});
        tokio::select! {
            biased;
            received = socket.receive() => {
                let received = received?;
                let frame: Frame = received.json()?;
                match frame.op {
                    op::DISPATCH => established |= events::handle_dispatch(discord, backlog, &frame).await?,
                    op::HEARTBEAT => sender.send_json(&heartbeat(&backlog.session)).await?,
                    op::HEARTBEAT_ACK => acknowledged = true,
                    op::INVALID_SESSION if frame.parse_data() != Some(true) => return Err(ReconnectAction::Identify(Ok(()))),
                    op::INVALID_SESSION | op::RECONNECT => return Err(ReconnectAction::Resume(Ok(()))),
                    _ => {}
                }
                if established {
                    discord.context.report_ready();
                }
            }
            () = clock::sleep_until(next_heartbeat_at) => {
                if !std::mem::take(&mut acknowledged) {
                    return Err(PlatformError::Transient("the Gateway missed a heartbeat".into()).into());
                }
                sender.send_json(&heartbeat(&backlog.session)).await?;
                next_heartbeat_at = clock::now() + clock::to_millis(interval);
            }
            chat = backlog.wait_for_stale_chat(), if established => {
                let converter = EventConverter { discord, identity: backlog.session.identity.clone() };
                backlog.catch_up(&discord.context, &converter, &chat).await?;
            }
        }
    }
}

fn build_identify_or_resume(discord: &Discord, session: &Session) -> Value {
    let token = &discord.rest.token;
    if let Some((id, _)) = &session.resume {
        return json!({"op": op::RESUME, "d": {"token": token, "session_id": id, "seq": session.sequence}});
    }
    discord.identified_at.set(clock::now());
    let properties = json!({"os": std::env::consts::OS, "browser": "tetherline", "device": "tetherline"});
    json!({"op": op::IDENTIFY, "d": {"token": token, "intents": INTENTS, "properties": properties}})
}

#[test]
fn stored_json_keeps_its_names() {
    crate::stored_json::assert_round_trip::<Session>(
        r#"{"resume": ["a", "b"], "sequence": 1, "me": {"user": "2", "application": "3", "roles": ["4"]}}"#,
    );
}
