//! Outbound calls: text by session webhook or robot API, reactions and files.

use std::path::Path;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tetherline_markup::truncate;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, MediaKind, OutgoingMessage, Purpose, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::clock;
use tetherline_runtime::net::Method;

use super::events::Session;
use super::{DingTalk, api};
use crate::opus;

const PREVIEW_CHARS: usize = 30;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RobotResponse {
    download_url: String,
    invalid_staff_id_list: Option<Vec<String>>,
    flow_controlled_staff_id_list: Option<Vec<String>>,
}

#[async_trait(?Send)]
impl Platform for DingTalk {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        if self.capabilities.edit && (message.purpose == Purpose::Progress || !message.buttons.is_empty()) {
            return self.send_card(to, message).await.map_err(|error| match error {
                // The app may lack the permission for cards. `Format` makes the hub resend as numbered text.
                PlatformError::Permanent(reason) => PlatformError::Format(reason),
                error => error,
            });
        }
        let markup = message.markup.as_ref().filter(|markup| **markup != message.plain);
        let (kind, template, content) = match markup {
            Some(text) => {
                let title = truncate(message.plain.lines().next().unwrap_or_default(), PREVIEW_CHARS);
                (
                    "markdown",
                    "sampleMarkdown",
                    json!({"title": if title.is_empty() { "…" } else { &title }, "text": text}),
                )
            }
            None => ("text", "sampleText", json!({"content": message.plain})),
        };
        if let Some(session) = Session::from_address(to).filter(|session| clock::now() < session.expires) {
            let sent = self
                .context
                .http
                .post(session.webhook)
                .json(&json!({"msgtype": kind, kind: content}))
                .send()
                .await;
            match sent.map_err(PlatformError::from).and_then(api::check_response) {
                // A webhook may expire early. The robot API then reports whether the chat still exists.
                Err(PlatformError::Permanent(_) | PlatformError::Unauthorized(_)) => {}
                result => return result.map(|_| Receipt::default()),
            }
        }
        self.send_via_robot_api(to, template, &content).await
    }

    async fn edit(&self, _: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        self.update_card(id, message).await
    }

    async fn set_activity_indicator(
        &self,
        to: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        let (Some(message_id), Some(session)) = (message_id, Session::from_address(to)) else {
            return Ok(());
        };
        let working_emoji = self.context.options.get_str("reaction_emoji").unwrap_or("🤔思考中");
        match indicator {
            ActivityIndicator::Started => {
                self.update_reaction("reply", &session, message_id, working_emoji).await
            }
            ActivityIndicator::StillWorking => Ok(()),
            ActivityIndicator::Ended => {
                self.update_reaction("recall", &session, message_id, working_emoji).await?;
                self.update_reaction(
                    "reply",
                    &session,
                    message_id,
                    self.context.options.get_str("done_emoji").unwrap_or("none"),
                )
                .await
            }
        }
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let (template, content) = if file.kind == MediaKind::Image {
            ("sampleImageMsg", json!({"photoURL": self.api.upload_media("image", file).await?}))
        } else if let Some(duration) = opus::read_duration_ms(file).await {
            (
                "sampleAudio",
                json!({"mediaId": self.api.upload_media("voice", file).await?, "duration": duration.to_string()}),
            )
        } else {
            let extension =
                file.name.rsplit_once('.').map_or("file", |(_, extension)| extension).to_lowercase();
            let id = self.api.upload_media("file", file).await?;
            ("sampleFile", json!({"mediaId": id, "fileName": file.name, "fileType": extension}))
        };
        self.send_via_robot_api(to, template, &content).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        let request_body = json!({"robotCode": self.robot_code, "downloadCode": file.handle});
        let response: RobotResponse =
            self.api.call(Method::POST, "robot/messageFiles/download", &request_body).await?.json()?;
        Ok(self.context.http.get(response.download_url).download(path, max_bytes).await?.head.file_name())
    }
}

impl DingTalk {
    async fn send_via_robot_api(
        &self,
        to: &Address,
        template: &str,
        content: &Value,
    ) -> PlatformResult<Receipt> {
        let (path, field, recipient) = match to.group {
            true => ("robot/groupMessages/send", "openConversationId", json!(to.chat)),
            false => ("robot/oToMessages/batchSend", "userIds", json!([to.chat])),
        };
        let body = json!({"robotCode": self.robot_code, field: recipient, "msgKey": template, "msgParam": content.to_string()});
        let response: RobotResponse = self.api.call(Method::POST, path, &body).await?.json()?;
        if response.invalid_staff_id_list.is_some_and(|user_ids| !user_ids.is_empty()) {
            return Err(PlatformError::Permanent(format!(
                "{} is not among those who may use the app",
                to.chat
            )));
        }
        if response.flow_controlled_staff_id_list.is_some_and(|user_ids| !user_ids.is_empty()) {
            return Err(PlatformError::Transient(
                "DingTalk is throttling messages to this person".to_owned(),
            ));
        }
        Ok(Receipt::default())
    }

    /// Adds (`action` is "reply") or removes ("recall") the reaction `emoji`. Does nothing for "none".
    async fn update_reaction(
        &self,
        action: &str,
        session: &Session,
        message_id: &MessageId,
        emoji: &str,
    ) -> PlatformResult<()> {
        if emoji.trim().eq_ignore_ascii_case("none") {
            return Ok(());
        }
        let body = json!({
            "robotCode": self.robot_code, "openMsgId": message_id, "openConversationId": session.conversation,
            "emotionType": 2, "emotionName": emoji,
            "textEmotion": {"emotionId": "2659900", "emotionName": emoji, "text": emoji, "backgroundId": "im_bg_1"},
        });
        self.api.call(Method::POST, &format!("robot/emotion/{action}"), &body).await.map(drop)
    }
}
