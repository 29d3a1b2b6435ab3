//! One Socket Mode connection. An envelope is acknowledged once its event is stored.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::Inbound;
use tetherline_protocol::platform::{Admission, PlatformError, PlatformResult};
use tetherline_runtime::net::Socket;

use super::inbound::EventConverter;
use super::wire::{BlockActions, Envelope, Message, SlashCommand};
use super::{Slack, outbound};
use crate::backlog::Backlog;

const PING_INTERVAL: Duration = Duration::from_secs(30);
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

pub async fn run_connection(slack: &Slack) -> PlatformResult<()> {
    let converter = EventConverter { slack, bot_user_id: slack.api.fetch_identity().await?.user_id };
    let mut backlog: Backlog = Backlog::load(&slack.context).await?;
    let mut socket = open_socket(slack, 0).await?;
    backlog.mark_all_stale();
    loop {
        tokio::select! {
            biased;
            frame = socket.receive_frame() => {
                slack.context.report_ready();
                let Some(envelope) = frame?.and_then(|frame| frame.json::<Envelope>().ok()) else { continue };
                if envelope.r#type == "disconnect" {
                    socket = replace_socket(slack, &envelope.reason).await?;
                    backlog.mark_all_stale();
                } else {
                    handle_envelope(&converter, &mut backlog, &socket, envelope).await?;
                }
            }
            chat = backlog.wait_for_stale_chat() => backlog.catch_up(&slack.context, &converter, &chat).await?,
        }
    }
}

async fn open_socket(slack: &Slack, already_open: u32) -> PlatformResult<Socket> {
    let address = slack.api.fetch_socket_url().await?;
    let mut socket = slack.context.http.get(address).websocket(IDLE_TIMEOUT).await?.ping_every(PING_INTERVAL);
    let hello: Envelope = socket.receive().await?.json()?;
    if hello.r#type != "hello" {
        return Err(PlatformError::Transient(format!("Slack refused the socket: {}", hello.reason)));
    }
    if hello.num_connections > already_open + 1 {
        let sockets = hello.num_connections;
        tracing::warn!(
            sockets,
            "this Slack app has other sockets open; a second copy would take some messages"
        );
    }
    slack.context.report_ready();
    Ok(socket)
}

/// The old socket stays open until the new one works.
async fn replace_socket(slack: &Slack, reason: &str) -> PlatformResult<Socket> {
    match reason {
        "warning" | "refresh_requested" => open_socket(slack, 1).await,
        "link_disabled" => {
            Err(PlatformError::Permanent("Socket Mode is off: turn it on in the app's settings".into()))
        }
        _ => Err(PlatformError::Transient(format!("Slack closed the socket: {reason}"))),
    }
}

async fn handle_envelope(
    converter: &EventConverter<'_>,
    backlog: &mut Backlog,
    socket: &Socket,
    envelope: Envelope,
) -> PlatformResult<()> {
    let EventConverter { slack, .. } = converter;
    let mut acknowledgement = json!({"envelope_id": envelope.envelope_id});
    let mut rejected_click = None;
    match envelope.r#type.as_str() {
        "events_api" if envelope.payload["event"]["subtype"] == "message_changed" => {
            if let Ok(change) = Message::deserialize(&envelope.payload["event"])
                && let Some(event) = converter.translate_edit(change).await
            {
                slack.context.accept(vec![event], None).await?;
            }
        }
        "events_api" => {
            if let Ok(message) = Message::deserialize(&envelope.payload["event"])
                && let Some(positioned) = converter.convert_message(message).await
            {
                backlog.accept(&slack.context, converter, positioned).await?;
            }
        }
        "interactive" => {
            if let Ok(click) = BlockActions::deserialize(&envelope.payload)
                && let Some(event) = converter.convert_block_actions(&click).await
            {
                rejected_click = accept_or_get_rejection(slack, event.clone())
                    .await?
                    .map(|reason| (event.address, click.user.id, reason));
            }
        }
        "slash_commands" => {
            if let Ok(command) = SlashCommand::deserialize(&envelope.payload)
                && let Some(reason) =
                    accept_or_get_rejection(slack, converter.convert_slash_command(command).await).await?
            {
                acknowledgement["payload"] = json!({"text": outbound::escape_text(&reason)});
            }
        }
        _ => {}
    }
    if envelope.envelope_id.is_some() {
        socket.sender().send_json(&acknowledgement).await?;
    }
    if let Some((address, user, reason)) = rejected_click {
        let mut body = outbound::build_destination(&address);
        body["user"] = user.into();
        body["text"] = outbound::escape_text(&reason).into();
        if let Err(error) = slack.api.post_json::<Value>("chat.postEphemeral", &body).await {
            tracing::debug!(%error, "cannot send the rejection reason for a button click");
        }
    }
    Ok(())
}

/// Stores `event`. Returns the reason if the hub rejected it with one.
async fn accept_or_get_rejection(slack: &Slack, event: Inbound) -> PlatformResult<Option<String>> {
    Ok(match slack.context.accept(vec![event], None).await?.pop() {
        Some(Admission::Refused(reason)) if !reason.is_empty() => Some(reason),
        _ => None,
    })
}
