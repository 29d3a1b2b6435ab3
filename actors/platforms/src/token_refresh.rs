//! Wraps an adapter for the hub: a call whose token was rejected is retried once with a new token.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tetherline_protocol::capabilities::Capabilities;
use tetherline_protocol::chat::{Address, Attachment, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError, PlatformResult};
use tetherline_runtime::net::Client;

use crate::adapter::Adapter;

pub struct TokenRefreshPlatform(pub Rc<dyn Adapter>, pub Client);

impl TokenRefreshPlatform {
    async fn call_with_token_refresh<T>(
        &self,
        call: impl AsyncFn() -> PlatformResult<T>,
    ) -> PlatformResult<T> {
        match call().await {
            Err(PlatformError::Unauthorized(_)) if self.0.invalidate_token() => call().await,
            result => result,
        }
    }
}

#[async_trait(?Send)]
impl Platform for TokenRefreshPlatform {
    fn capabilities(&self) -> &Capabilities {
        self.0.capabilities()
    }

    fn get_clock_offset(&self) -> Duration {
        self.1.get_clock_offset()
    }

    async fn send(&self, to: &Address, message: &OutgoingMessage) -> PlatformResult<Receipt> {
        self.call_with_token_refresh(async || self.0.send(to, message).await).await
    }

    async fn edit(&self, chat: &Address, id: &MessageId, message: &OutgoingMessage) -> PlatformResult<()> {
        self.call_with_token_refresh(async || self.0.edit(chat, id, message).await).await
    }

    async fn delete(&self, chat: &Address, id: &MessageId) -> PlatformResult<()> {
        self.call_with_token_refresh(async || self.0.delete(chat, id).await).await
    }

    async fn set_activity_indicator(
        &self,
        chat: &Address,
        message_id: Option<&MessageId>,
        indicator: ActivityIndicator,
    ) -> PlatformResult<()> {
        self.call_with_token_refresh(async || {
            self.0.set_activity_indicator(chat, message_id, indicator).await
        })
        .await
    }

    async fn upload(&self, to: &Address, file: &Upload) -> PlatformResult<Receipt> {
        self.call_with_token_refresh(async || self.0.upload(to, file).await).await
    }

    async fn download(
        &self,
        file: &Attachment,
        path: &Path,
        max_bytes: u64,
    ) -> PlatformResult<Option<String>> {
        self.call_with_token_refresh(async || self.0.download(file, path, max_bytes).await).await
    }
}
