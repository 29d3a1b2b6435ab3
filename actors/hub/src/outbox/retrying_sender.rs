//! Makes one platform call with rate limiting, retries and fallback to simpler formats.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tetherline_markup::{self as markup, RenderedPart};
use tetherline_protocol::capabilities::{Dialect, LengthUnit, TextLimit};
use tetherline_protocol::chat::{Address, Button, MediaKind, OutgoingMessage, Receipt, Upload};
use tetherline_protocol::platform::{Platform, PlatformError, PlatformResult};
use tetherline_protocol::{DAY, Millis};
use tetherline_runtime::backoff::Backoff;
use tetherline_runtime::{clock, redact};
use tetherline_store::{Durability, outbox};
use tokio::sync::{Notify, RwLockReadGuard};
use uuid::Uuid;

use super::{Bot, WriteLimits, plan};
use crate::i18n;
use crate::model::{OutboundText, derive_subkey, get_staging_dir};

/// A message fails after transient errors for this long, so that later messages can be sent.
const GIVE_UP_AFTER: Millis = 3 * DAY;
const MIN_ATTEMPTS_BEFORE_FAILURE: usize = 10;
/// The longest retry delay; used while the platform waits for the user's next message.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);
/// A text rejected as too long is halved until it has at most this many characters.
const MIN_PART_CHARS: usize = 200;

pub struct RetryingSender<'a> {
    pub bot: &'a Bot,
    /// Ends the current retry delay early.
    pub retry_signal: &'a Notify,
    pub outbox_id: i64,
    pub created: Millis,
    pub to: Address,
    /// `false` for cleanup operations, which stop after a few attempts so that other messages can be sent.
    pub retry_until_deadline: bool,
    /// When the latest call began.
    pub last_attempt_at: Millis,
    /// Held while a call has succeeded, or may succeed, without being committed.
    pub send_guard: Option<RwLockReadGuard<'a, ()>>,
}

impl RetryingSender<'_> {
    pub async fn wait_for_platform(&self) -> Rc<dyn Platform> {
        loop {
            match self.bot.platform() {
                Some(platform) => return platform,
                None => self.retry_signal.notified().await,
            }
        }
    }

    /// Calls `call`, retrying while its errors are transient.
    pub async fn call_with_retry<T>(
        &mut self,
        call: impl AsyncFn(&dyn Platform, &Address) -> PlatformResult<T>,
    ) -> PlatformResult<T> {
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
        let mut attempts = 0;
        let mut last_error = None;
        loop {
            let platform = self.wait_for_platform().await;
            let limits = WriteLimits::for_address(
                &self.bot.daemon.config(),
                &self.bot.id,
                platform.capabilities(),
                &self.to,
            );
            self.bot.throttle.acquire(&limits).await;
            let permit = self.bot.in_flight.acquire().await;
            if self.send_guard.is_none() {
                self.send_guard = Some(self.bot.send_lock.read().await);
            }
            self.last_attempt_at = clock::now();
            let error = match call(&*platform, &self.to).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            drop(permit);
            self.send_guard = None;
            attempts += 1;
            let delay = match &error {
                PlatformError::Moved(chat)
                    if *chat != self.to.chat && attempts < MIN_ATTEMPTS_BEFORE_FAILURE =>
                {
                    self.to.chat = chat.clone();
                    continue;
                }
                PlatformError::RateLimited(wait) => {
                    (*wait).clamp(Duration::from_millis(100), MAX_RETRY_DELAY)
                }
                PlatformError::AwaitUser(_) => MAX_RETRY_DELAY,
                PlatformError::Transient(_) | PlatformError::Unauthorized(_) => {
                    if attempts >= MIN_ATTEMPTS_BEFORE_FAILURE
                        && self.last_attempt_at - self.created > GIVE_UP_AFTER
                    {
                        return Err(PlatformError::Permanent(error.to_string()));
                    } else if attempts > 2 && !self.retry_until_deadline {
                        return Err(error);
                    }
                    backoff.next_delay()
                }
                _ => return Err(error),
            };
            if last_error.as_ref() != Some(&error) {
                self.record_delay(&error).await;
            }
            if matches!(error, PlatformError::RateLimited(_)) {
                clock::sleep(delay).await;
            } else {
                tokio::select! { () = clock::sleep(delay) => {}, () = self.retry_signal.notified() => {} }
            }
            last_error = Some(error);
        }
    }

    async fn record_delay(&self, error: &PlatformError) {
        let outbox_id = self.outbox_id;
        let reason = redact::scrub(&error.to_string()).into_owned();
        tracing::info!("a message to {} on {} is delayed: {reason}", self.to.chat, self.bot.id);
        // Only `status` reads the reason, so a failure to store it is ignored.
        drop(
            self.bot
                .database
                .write(Durability::Committed, move |db| outbox::record_delay(db, outbox_id, &reason))
                .await,
        );
    }

    /// Sends one `part`. If it is rejected, falls back in order to smaller parts, no markup, no buttons, and
    /// a file.
    pub async fn send_part(
        &mut self,
        text: &OutboundText,
        key: Uuid,
        part: RenderedPart,
        buttons: Vec<Button>,
    ) -> PlatformResult<Receipt> {
        let reply_to = text.reply_to.clone();
        let purpose = text.purpose;
        let markup = Some(part.markup);
        let plain = part.plain;
        let first = OutgoingMessage { key: key.to_string(), purpose, markup, plain, buttons, reply_to };
        let mut pending = VecDeque::from([first]);
        let mut receipt = Receipt::default();
        let mut rejection_count = 0;
        while let Some(mut message) = pending.pop_front() {
            let rejection =
                match self.call_with_retry(async |platform, to| platform.send(to, &message).await).await {
                    Ok(confirmed) => {
                        receipt = confirmed;
                        continue;
                    }
                    Err(rejection @ (PlatformError::TooLong | PlatformError::Format(_))) => rejection,
                    Err(error) => return Err(error),
                };
            tracing::info!("{} rejected a message; retrying in a simpler format: {rejection}", self.bot.id);
            rejection_count += 1;
            let key = derive_subkey(key, rejection_count);
            message.key = key.to_string();
            let length = message.plain.chars().count();
            if rejection == PlatformError::TooLong && length > MIN_PART_CHARS {
                split_in_half(message, key, length)
                    .into_iter()
                    .rev()
                    .for_each(|half| pending.push_front(half));
            } else if message.markup.take().is_some() {
                pending.push_front(message);
            } else if !std::mem::take(&mut message.buttons).is_empty() {
                let capabilities = self.bot.capabilities();
                let choices = markup::render(
                    &plan::format_choices(text, &capabilities),
                    Dialect::Plain,
                    capabilities.text_limit,
                );
                message.plain.extend(choices.iter().flat_map(|part| ["\n\n", &part.plain]));
                pending.push_front(message);
            } else {
                receipt = self.send_document(text, key, &message.plain).await.map_err(|_| rejection)?;
            }
        }
        Ok(receipt)
    }

    pub async fn send_document(
        &mut self,
        text: &OutboundText,
        key: Uuid,
        contents: &str,
    ) -> PlatformResult<Receipt> {
        let directory = get_staging_dir(&self.bot.daemon.config());
        let upload = Upload {
            key: key.to_string(),
            kind: MediaKind::File,
            name: i18n::get_document_name(text.purpose).to_owned(),
            mime: "text/markdown".to_owned(),
            size: contents.len() as u64,
            path: directory.join(key.to_string()),
        };
        let written = async {
            tokio::fs::create_dir_all(&directory).await.and(tokio::fs::write(&upload.path, contents).await)
        };
        written.await.map_err(|error| PlatformError::Permanent(error.to_string()))?;
        let receipt = self.call_with_retry(async |platform, to| platform.upload(to, &upload).await).await;
        drop(tokio::fs::remove_file(&upload.path).await);
        receipt
    }
}

fn split_in_half(message: OutgoingMessage, key: Uuid, length: usize) -> Vec<OutgoingMessage> {
    let texts =
        markup::split_plain(&message.plain, TextLimit { max: length / 2 + 1, unit: LengthUnit::Chars });
    let last = texts.len();
    let half = |(number, plain)| OutgoingMessage {
        key: derive_subkey(key, number).to_string(),
        purpose: message.purpose,
        markup: None,
        plain,
        buttons: if number == last { message.buttons.clone() } else { Vec::new() },
        reply_to: message.reply_to.clone().filter(|_| number == 1),
    };
    (1..).zip(texts).map(half).collect()
}
