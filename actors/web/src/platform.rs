//! The web app as a `Platform` for the hub's outbox. Pages read messages from the history, so a send only
//! notifies the devices that are not displaying the session.

use std::io;
use std::path::Path;

use actix_web::web::Data;
use async_trait::async_trait;
use tetherline_protocol::capabilities::{Capabilities, Dialect, LengthUnit, ProgressStyle, TextLimit};
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::ConversationId;
use tetherline_protocol::platform::{Platform, PlatformError, PlatformResult};

use crate::upload::MAX_FILE_BYTES;
use crate::{State, push};

/// The one chat that holds all sessions of the app. An address's context names the session.
pub const CHAT_ID: &str = "app";

const CAPABILITIES: Capabilities = Capabilities {
    dialect: Dialect::Source,
    text_limit: TextLimit { max: 1 << 30, unit: LengthUnit::Bytes },
    max_buttons: 100,
    progress: ProgressStyle::Off,
    idempotent: true,
    max_file_bytes: MAX_FILE_BYTES,
    max_image_bytes: MAX_FILE_BYTES,
    ..Capabilities::PLAIN
};

pub struct WebPlatform(pub Data<State>);

#[async_trait(?Send)]
impl Platform for WebPlatform {
    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        push::notify_devices(&self.0, get_session_id(to), message).await;
        Ok(Receipt::default())
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        let missing_session =
            || PlatformError::Permanent("a file for the web app needs a session's id".into());
        let state = &self.0;
        let session = get_session_id(to).ok_or_else(missing_session)?;
        state.attachments.store_from_agent(&session, file).await.map_err(to_platform_error)?;
        if let Ok(info) = state.hub.get_conversation(&session).await {
            state.live.notify_changed(session, info.state);
        }
        Ok(Receipt::default())
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        if file.size.is_some_and(|size| size > max_bytes) {
            return Err(PlatformError::TooLarge(max_bytes));
        }
        tokio::fs::copy(self.0.attachments.resolve_path(file), path).await.map_err(to_platform_error)?;
        Ok(None)
    }
}

fn get_session_id(address: &Address) -> Option<ConversationId> {
    address.context.as_deref().map(ConversationId::from)
}

fn to_platform_error(error: io::Error) -> PlatformError {
    match error.kind() {
        io::ErrorKind::NotFound => PlatformError::Permanent("the file is gone".into()),
        _ => PlatformError::Transient(error.to_string()),
    }
}
