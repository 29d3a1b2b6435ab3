//! Handles Gateway dispatch events.

use serde_json::{Value, json};
use tetherline_markup::truncate;
use tetherline_protocol::platform::{Admission, PlatformResult};
use tetherline_runtime::net::{self, Method};

use super::Discord;
use super::gateway::{BotIdentity, Session};
use super::inbound::{BUTTON_INTERACTION, EventConverter};
use super::outbound::escape_markdown;
use super::wire::{Frame, Id, Interaction, Ready, Roles};
use crate::backlog::Backlog;

const MAX_COMMANDS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 100;
const CHANNEL_MESSAGE_WITH_SOURCE: u8 = 4;
const DEFERRED_UPDATE_MESSAGE: u8 = 6;
const EPHEMERAL_FLAG: u32 = 1 << 6;

/// Returns `true` for `READY` and `RESUMED`, which mean that the session is established.
pub async fn handle_dispatch(
    discord: &Discord,
    backlog: &mut Backlog<Session>,
    frame: &Frame<'_>,
) -> PlatformResult<bool> {
    // The sequence number is stored only with or after its event. On failure it is dropped with the connection.
    backlog.session.sequence = frame.s.or(backlog.session.sequence);
    let converter = EventConverter { discord, identity: backlog.session.identity.clone() };
    match frame.t.as_deref().unwrap_or_default() {
        "READY" => {
            let Some(ready) = frame.parse_data::<Ready>() else { return Ok(false) };
            backlog.session.resume = Some((ready.session_id, ready.resume_gateway_url));
            backlog.session.identity =
                BotIdentity { user: ready.user.id, application: ready.application.id, ..converter.identity };
            backlog.mark_all_stale();
            backlog.save(&discord.context).await?;
            register_commands(discord, ready.application.id).await;
            return Ok(true);
        }
        "RESUMED" => {
            register_commands(discord, converter.identity.application).await;
            return Ok(true);
        }
        "GUILD_CREATE" | "GUILD_ROLE_CREATE" => {
            let roles = frame
                .parse_data()
                .into_iter()
                .flat_map(|Roles { roles, role }| roles.into_iter().chain(role));
            for role in roles.filter(|role| {
                role.tags.as_ref().is_some_and(|tags| tags.bot_id == Some(converter.identity.user))
            }) {
                if !converter.identity.roles.contains(&role.id) {
                    backlog.session.identity.roles.push(role.id);
                    backlog.save(&discord.context).await?;
                }
            }
        }
        "MESSAGE_CREATE" => {
            if let Some(message) = frame.parse_data()
                && let Some(positioned) = converter.convert_live_message(message).await?
            {
                backlog.accept(&discord.context, &converter, positioned).await?;
            }
        }
        "MESSAGE_UPDATE" => {
            if let Some(message) = frame.parse_data()
                && let Some(event) = converter.translate_edit(message).await?
            {
                discord.context.accept(vec![event], None).await?;
            }
        }
        "INTERACTION_CREATE" => {
            if let Some(interaction) = frame.parse_data() {
                handle_interaction(&converter, interaction).await?;
            }
        }
        _ => {}
    }
    Ok(false)
}

/// Acknowledges `interaction` immediately. Its results follow as ordinary messages.
async fn handle_interaction(converter: &EventConverter<'_>, interaction: Interaction) -> PlatformResult<()> {
    let Some(event) = converter.convert_interaction(&interaction).await? else { return Ok(()) };
    let ephemeral_reply = |text: &str| {
        let data = json!({"content": escape_markdown(text), "flags": EPHEMERAL_FLAG, "allowed_mentions": {"parse": []}});
        json!({"type": CHANNEL_MESSAGE_WITH_SOURCE, "data": data})
    };
    let response = match converter.discord.context.accept(vec![event], None).await?.pop() {
        Some(Admission::Refused(reason)) if !reason.is_empty() => ephemeral_reply(&reason),
        _ if interaction.r#type == BUTTON_INTERACTION => json!({"type": DEFERRED_UPDATE_MESSAGE}),
        // A command must get a message. Its arguments may be secret.
        _ => ephemeral_reply(&format!("/{}", interaction.data.name)),
    };
    let path =
        format!("/interactions/{}/{}/callback", interaction.id, net::percent_encode(&interaction.token));
    if let Err(error) = converter.discord.rest.respond_to_interaction(&path, &response).await {
        tracing::debug!(%error, "cannot acknowledge an interaction");
    }
    Ok(())
}

/// Typed commands work without registration, so a failure is only retried on the next connection.
async fn register_commands(discord: &Discord, application: Id) {
    if discord.commands_registered.get() {
        return;
    }
    let menu = discord.context.ingress.get_command_menu();
    let commands: Vec<_> = menu.iter().filter_map(build_slash_command).take(MAX_COMMANDS).collect();
    let guild = discord
        .context
        .options
        .get_str("guild_id")
        .map(|guild| format!("/guilds/{}", net::percent_encode(guild)));
    let path = format!("/applications/{application}{}/commands", guild.unwrap_or_default());
    match discord.rest.call(Method::PUT, &path, |request| request.json(&commands)).await {
        Ok(_) => discord.commands_registered.set(true),
        Err(failure) => tracing::warn!(error = %failure.error, "cannot register the slash commands"),
    }
}

fn build_slash_command((name, description): &(String, String)) -> Option<Value> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    let description =
        truncate(if description.is_empty() { name } else { description }, MAX_DESCRIPTION_CHARS);
    let text = json!({"type": 3, "name": "text", "description": description, "required": false});
    ((1..=32).contains(&name.len()) && name.chars().all(is_allowed))
        .then(|| json!({"type": 1, "name": name, "description": description, "options": [text]}))
}
