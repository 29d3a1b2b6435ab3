//! Cards, which are the only messages that can be changed or have buttons.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_protocol::chat::{
    Address, Body, Button, ButtonStyle, ChatUser, Inbound, OutgoingMessage, Purpose, Receipt, Timestamp,
};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::Method;

use super::DingTalk;
use crate::string_or_number::StringOrNumber;

/// The public template with Markdown and buttons that DingTalk's SDK names.
const BUTTON_TEMPLATE: &str = "1366a1eb-bc54-4859-ac88-517c56a9acb1.schema";
/// DingTalk's public AI card templates. They display `AI_TEXT_KEY` only in certain `flowStatus` states.
const AI_TEMPLATES: [&str; 2] =
    ["02fcf2f4-5e02-4a85-b672-46d1f715543e.schema", "382e4302-551d-4880-bf29-a30acfab2e71.schema"];
const AI_TEXT_KEY: &str = "msgContent";
const FLOW_INPUTTING: &str = "2";
const FLOW_FINISHED: &str = "3";
/// The first character of the ID of a card created from the user's streaming template.
const STREAMING_ID_PREFIX: char = 's';
const STATIC_ID_PREFIX: char = 'w';

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CardCallback {
    out_track_id: String,
    user_id: StringOrNumber,
    #[serde(default)]
    corp_id: StringOrNumber,
    /// JSON inside a string.
    content: String,
}

impl DingTalk {
    pub(super) async fn send_card(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        let custom_template =
            self.context.options.get_str("card_template_id").filter(|_| message.purpose == Purpose::Progress);
        // A card callback does not identify the chat, so the card ID encodes the group.
        let group = BASE64_URL_SAFE_NO_PAD.encode(if to.group { to.chat.as_str() } else { "" });
        let id = format!(
            "{}{}.{group}",
            if custom_template.is_some() { STREAMING_ID_PREFIX } else { STATIC_ID_PREFIX },
            message.key.replace('-', "")
        );
        let (space, model, delivery) = match to.group {
            true => ("IM_GROUP", "imGroup", json!({"robotCode": self.robot_code})),
            false => ("IM_ROBOT", "imRobot", json!({"robotCode": self.robot_code, "spaceType": "IM_ROBOT"})),
        };
        let initial_fields = match custom_template {
            Some(_) if self.get_template_text_key() == AI_TEXT_KEY => {
                build_ai_fields(FLOW_INPUTTING, message)
            }
            Some(_) => json!({self.get_template_text_key(): ""}),
            None => build_card_params(message),
        };
        let body = json!({
            "cardTemplateId": custom_template.unwrap_or(BUTTON_TEMPLATE),
            "outTrackId": id,
            "cardData": {"cardParamMap": initial_fields},
            "callbackType": "STREAM",
            "openSpaceId": format!("dtv1.card//{space}.{}", to.chat),
            format!("{model}OpenSpaceModel"): {"supportForward": false},
            format!("{model}OpenDeliverModel"): delivery,
        });
        let response: Value =
            self.api.call(Method::POST, "card/instances/createAndDeliver", &body).await?.json()?;
        let deliveries = response["result"]["deliverResults"].as_array().into_iter().flatten();
        if let Some(failed) = deliveries.into_iter().find(|delivery| delivery["success"] == false) {
            return Err(PlatformError::Permanent(format!(
                "a card was not delivered: {}",
                failed["errorMsg"]
            )));
        }
        let id = MessageId::from(id);
        if custom_template.is_some() {
            // The card is already visible, and the next update fills it if this one fails.
            let _ = self.set_flow_status(&id, FLOW_INPUTTING, message).await;
            let _ = self.update_card(&id, message).await;
        }
        Ok(Receipt { id: Some(id), timestamp: None })
    }

    pub(super) async fn update_card(&self, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        let (path, body) = if id.as_str().starts_with(STREAMING_ID_PREFIX) {
            let body = json!({
                "outTrackId": id, "guid": uuid::Uuid::new_v4().to_string(), "key": self.get_template_text_key(),
                "content": render_markdown(message), "isFull": true, "isError": false,
                "isFinalize": message.purpose != Purpose::Progress,
            });
            ("card/streaming", body)
        } else {
            (
                "card/instances",
                json!({"outTrackId": id, "cardData": {"cardParamMap": build_card_params(message)}}),
            )
        };
        self.api.call(Method::PUT, path, &body).await?;
        if id.as_str().starts_with(STREAMING_ID_PREFIX) && message.purpose != Purpose::Progress {
            self.set_flow_status(id, FLOW_FINISHED, message).await?;
        }
        Ok(())
    }

    /// Does nothing unless the template has the variables of the public AI templates.
    async fn set_flow_status(
        &self,
        id: &MessageId,
        status: &str,
        message: &OutgoingMessage,
    ) -> PlatformResult<()> {
        if self.get_template_text_key() != AI_TEXT_KEY {
            return Ok(());
        }
        let body = json!({
            "outTrackId": id, "cardData": {"cardParamMap": build_ai_fields(status, message)},
            "cardUpdateOptions": {"updateCardDataByKey": true},
        });
        self.api.call(Method::PUT, "card/instances", &body).await.map(drop)
    }

    fn get_template_text_key(&self) -> &str {
        let options = &self.context.options;
        let is_ai_template = options.get_str("card_template_id").is_some_and(|id| AI_TEMPLATES.contains(&id));
        if is_ai_template { AI_TEXT_KEY } else { options.get_str("card_template_key").unwrap_or("content") }
    }

    pub(super) async fn parse_card_callback(&self, delivery_id: &str, json: &str) -> Option<Inbound> {
        let click: CardCallback = serde_json::from_str(json).ok()?;
        let content: Value = serde_json::from_str(&click.content).ok()?;
        let data = content["cardPrivateData"]["actionIds"][0].as_str()?.to_owned();
        let user = click.user_id.non_empty()?;
        let group =
            String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(click.out_track_id.split_once('.')?.1).ok()?)
                .ok()?;
        // A staff ID is unique only within a company, and a group may have members from several.
        if let Some(company) = click.corp_id.non_empty().filter(|_| !group.is_empty())
            && self.is_other_company(company).await
        {
            tracing::info!("{} ignored a click from the company {company}", self.context.bot);
            return None;
        }
        Some(Inbound {
            event_id: delivery_id.to_owned(),
            address: match group.is_empty() {
                true => Address::private(user.into()),
                false => Address { group: true, ..Address::private(group.into()) },
            },
            sender: Some(ChatUser { id: user.into(), name: user.to_owned() }),
            timestamp: Timestamp { at: clock::now(), sequence: None },
            thread_is_task: false,
            target: None,
            body: Body::Button { data },
        })
    }
}

fn build_ai_fields(flow_status: &str, message: &OutgoingMessage) -> Value {
    json!({
        "flowStatus": flow_status, AI_TEXT_KEY: render_markdown(message), "staticMsgContent": "",
        "sys_full_json_obj": json!({"order": [AI_TEXT_KEY]}).to_string(),
    })
}

fn build_card_params(message: &OutgoingMessage) -> Value {
    let buttons: Vec<_> = message.buttons.iter().map(build_button).collect();
    json!({"markdown": render_markdown(message), "tips": "", "sys_full_json_obj": json!({"msgButtons": buttons}).to_string()})
}

/// Escapes plain text as Markdown, because a card has no plain-text field.
fn render_markdown(message: &OutgoingMessage) -> String {
    message.markup.clone().unwrap_or_else(|| tetherline_markup::escape(&message.plain).replace('\n', "  \n"))
}

fn build_button(button: &Button) -> Value {
    let color = match button.style {
        ButtonStyle::Normal => "gray",
        ButtonStyle::Primary => "blue",
        ButtonStyle::Danger => "red",
    };
    json!({"text": button.label, "color": color, "id": button.data, "request": true})
}
