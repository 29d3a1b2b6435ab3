//! Delivers the outbound messages of one chat or thread, in order.

use std::time::Duration;

use tetherline_markup::{self as markup, escape, format_inline_code, truncate};
use tetherline_protocol::capabilities::{Capabilities, ProgressStyle};
use tetherline_protocol::chat::{MediaKind, OutgoingMessage, Purpose, Receipt, Upload};
use tetherline_protocol::hub::Activity;
use tetherline_protocol::ids::{InteractionId, MessageId};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::platform::{PlatformError, PlatformResult};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::offload::run_cpu_bound;
use tetherline_runtime::{clock, redact};
use tetherline_store::outbox::{self, OutboxRow, SentMessage};
use tetherline_store::{Connection, StoreError, interactions};
use tokio::sync::Notify;
use uuid::Uuid;

use super::Bot;
use super::plan::{self, SendPart};
use super::retrying_sender::RetryingSender;
use crate::i18n;
use crate::model::{Interaction, OutboundContent, OutboundMessage, OutboundText, StagedFile, derive_subkey};
use crate::notification::Notification;
use crate::persistence::UnitOfWork;

/// How much of a sent message is kept, for platforms whose quotes carry only an id.
const EXCERPT_CHARS: usize = 300;
/// How long an edit or a deletion is retried. After every few attempts it moves to the end of its queue.
const CLEANUP_RETRY_PERIOD: Millis = 10 * MINUTE;
const COMMIT_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The outer error is a store failure, which restarts the outbox. The inner one is the platform's final
/// error.
type DeliveryResult = Result<PlatformResult<()>, StoreError>;

/// Sends the pending messages with `ordering_key` until none is left. `first` saves reading the first one.
pub async fn drain_queue(
    bot: &Bot,
    ordering_key: &str,
    retry_signal: &Notify,
    first: Option<OutboxRow<OutboundMessage>>,
) -> Result<(), StoreError> {
    let log = &bot.delivery_log;
    let read_next = || {
        let (bot, ordering_key, after_id) =
            (bot.id.clone(), ordering_key.to_owned(), log.get_position(ordering_key).completed_id);
        move |db: &Connection| outbox::get_next_pending::<OutboundMessage>(db, &bot, &ordering_key, after_id)
    };
    let mut next = match first.filter(|_| !log.has_pending_writes(ordering_key)) {
        Some(first) => Some(first),
        None => bot.database.read(read_next()).await?,
    };
    loop {
        let Some(OutboxRow { id, address, created, parts_sent, payload: outbound }) = next else {
            if !log.has_pending_writes(ordering_key) {
                return Ok(());
            }
            let _ = tokio::time::timeout(COMMIT_RETRY_INTERVAL, retry_signal.notified()).await;
            next = log.flush(&bot.database, ordering_key, read_next()).await.unwrap_or_default();
            bot.database.notify(Notification::InteractionDelivered);
            continue;
        };
        let parts_sent = match log.get_position(ordering_key).partial {
            (partial_id, part_count) if partial_id == id => part_count,
            _ => parts_sent,
        };
        let retry_until_deadline =
            matches!(outbound.content, OutboundContent::Text(_) | OutboundContent::File(_));
        let sender = RetryingSender {
            bot,
            retry_signal,
            outbox_id: id,
            created,
            to: address.clone(),
            retry_until_deadline,
            last_attempt_at: 0,
            send_guard: None,
        };
        let mut delivery =
            Delivery { sender, ordering_key, key: outbound.idempotency_key(), deferred_writes: Vec::new() };
        let outcome = delivery.deliver(&outbound.content, parts_sent).await?;
        let deferred_writes = std::mem::take(&mut delivery.deferred_writes);
        let bot_id = bot.id.clone();
        let is_interaction =
            matches!(&outbound.content, OutboundContent::Text(text) if text.interaction.is_some());
        let finish = move |db: &Connection| {
            deferred_writes.iter().try_for_each(|record| record(db))?;
            match &outcome {
                Err(error) if retry_until_deadline => {
                    let reason = redact::scrub(&error.to_string()).into_owned();
                    tracing::warn!("a message to {} on {bot_id} failed permanently: {reason}", address.chat);
                    outbox::mark_failed(db, id, &reason)?;
                }
                Err(PlatformError::Transient(_) | PlatformError::Unauthorized(_))
                    if clock::now() - created < CLEANUP_RETRY_PERIOD =>
                {
                    outbox::enqueue(db, &bot_id, address.clone(), created, outbound.clone())?;
                    outbox::remove(db, id)?;
                }
                _ => outbox::remove(db, id)?,
            }
            Ok(())
        };
        log.append(ordering_key, |position| position.completed_id = id, finish);
        next = match log.flush(&bot.database, ordering_key, read_next()).await {
            Ok(next) => next,
            Err(_) => bot.database.read(read_next()).await?,
        };
        drop(delivery);
        if is_interaction {
            bot.database.notify(Notification::InteractionDelivered);
        }
    }
}

type DeferredWrite = Box<dyn Fn(&Connection) -> tetherline_store::Result<()> + Send + Sync>;

struct Delivery<'a> {
    sender: RetryingSender<'a>,
    ordering_key: &'a str,
    key: Uuid,
    /// Writes to commit together with the message's completion.
    deferred_writes: Vec<DeferredWrite>,
}

impl Delivery<'_> {
    async fn deliver(&mut self, content: &OutboundContent, parts_sent: usize) -> DeliveryResult {
        if let OutboundContent::Completed { event, failed } = content {
            let bot = self.sender.bot.id.clone();
            let event_id = event.clone();
            self.sender.bot.database.notify(Notification::Activity(Activity::Settled {
                bot,
                event_id,
                failed: *failed,
                at: self.sender.created,
            }));
            return Ok(Ok(()));
        }
        let platform = self.sender.wait_for_platform().await;
        let capabilities = platform.capabilities();
        Ok(match content {
            OutboundContent::Text(text) => match self.send_text(text, parts_sent, capabilities).await? {
                Ok(()) => Ok(()),
                Err(error) => {
                    self.report_rejection(text.lang, &error, capabilities).await?;
                    Err(error)
                }
            },
            OutboundContent::File(file) => self.send_file(file, capabilities).await?,
            OutboundContent::CloseInteraction { interaction: interaction_id, result_text, should_notify } => {
                self.close_interaction(interaction_id, result_text, *should_notify, capabilities).await?
            }
            OutboundContent::EndProgress { message, line } if !capabilities.delete => {
                self.edit_message(message, Purpose::ProgressEnd, &[line], capabilities).await
            }
            OutboundContent::EndProgress { message, .. } => self.delete_message(message).await,
            OutboundContent::Delete(message) => match self.delete_message(message).await {
                Err(_) => {
                    let lang = self.sender.bot.daemon.config().language.unwrap_or_default();
                    self.send_text(
                        &OutboundText::new(Purpose::Reply, lang, i18n::delete_your_key(lang)),
                        0,
                        capabilities,
                    )
                    .await?
                }
                deleted => deleted,
            },
            OutboundContent::Completed { .. } => Ok(()),
        })
    }

    async fn delete_message(&mut self, message: &MessageId) -> PlatformResult<()> {
        self.sender.call_with_retry(async |platform, to| platform.delete(to, message).await).await
    }

    async fn send_text(
        &mut self,
        text: &OutboundText,
        parts_sent: usize,
        capabilities: &Capabilities,
    ) -> DeliveryResult {
        let store = &self.sender.bot.database;
        let mut ttl = None;
        let mut text_with_hint = None;
        if let Some(id) = text.interaction.clone() {
            match store
                .read(move |db| interactions::get::<Interaction>(db, &id))
                .await?
                .filter(|stored| stored.close_reason.is_none())
            {
                Some(stored) => {
                    ttl = Some(stored.interaction.get_ttl());
                    text_with_hint = plan::add_denial_hint(text, &stored.interaction, capabilities);
                }
                None => return Ok(Ok(())),
            }
        }
        let text = text_with_hint.as_ref().unwrap_or(text);
        let parts = plan::run_renderer(text, capabilities, plan::plan_parts).await;
        let count = parts.len();
        for (number, send_part) in (1..).zip(parts).skip(parts_sent) {
            let receipt = match self.send_part(text, number, send_part, capabilities).await {
                Ok(receipt) => receipt,
                Err(error) => return Ok(Err(error)),
            };
            let bot = self.sender.bot.id.clone();
            let to = self.sender.to.clone();
            let sent_at = self.sender.last_attempt_at;
            let sent = text.conversation.clone().map(|conversation| SentMessage {
                conversation,
                excerpt: truncate(&text.markdown, EXCERPT_CHARS).into_owned(),
            });
            let interaction = text.interaction.clone().zip(ttl).filter(|_| number == count);
            let record = move |db: &Connection| {
                if let Some((message, sent)) = receipt.id.as_ref().zip(sent.as_ref()) {
                    outbox::record_sent(db, &bot, &to.chat, message, sent, sent_at)?;
                }
                interaction.as_ref().map_or(Ok(()), |(interaction_id, ttl)| {
                    interactions::mark_message_delivered(db, interaction_id, &bot, &to, sent_at, &receipt)?;
                    interactions::set_expiry(db, interaction_id, clock::now() + ttl)
                })
            };
            if number == count {
                self.deferred_writes.push(Box::new(record));
            } else {
                let outbox_id = self.sender.outbox_id;
                let record_progress =
                    move |db: &Connection| record(db).and(outbox::set_parts_sent(db, outbox_id, number));
                let log = &self.sender.bot.delivery_log;
                log.append(
                    self.ordering_key,
                    |position| position.partial = (outbox_id, number),
                    record_progress,
                );
                // After a failure the write stays in the log, and is retried with the next one.
                let _ = log.flush(store, self.ordering_key, |_| Ok(())).await;
                self.sender.send_guard = None;
            }
        }
        Ok(Ok(()))
    }

    /// Tells the chat that a message was rejected. This may succeed if only that text was the cause, as with
    /// a content filter.
    async fn report_rejection(
        &mut self,
        lang: Lang,
        error: &PlatformError,
        capabilities: &Capabilities,
    ) -> Result<(), StoreError> {
        self.key = derive_subkey(self.key, usize::MAX);
        self.sender.retry_until_deadline = false;
        let notice =
            OutboundText::new(Purpose::Reply, lang, i18n::message_refused(lang, escape(&error.to_string())));
        self.send_text(&notice, 0, capabilities).await.map(drop)
    }

    async fn send_part(
        &mut self,
        text: &OutboundText,
        number: usize,
        send_part: SendPart,
        capabilities: &Capabilities,
    ) -> PlatformResult<Receipt> {
        let key = derive_subkey(self.key, number);
        let unquoted =
            (number > 1 && text.reply_to.is_some()).then(|| OutboundText { reply_to: None, ..text.clone() });
        let text = unquoted.as_ref().unwrap_or(text);
        let SendPart::Message(part, buttons) = send_part else {
            let mut receipt = self.sender.send_document(text, key, &text.markdown).await;
            if receipt.is_err() {
                for (number, part) in plan::run_renderer(text, capabilities, plan::render_full_text)
                    .await
                    .into_iter()
                    .enumerate()
                {
                    receipt =
                        Ok(self.sender.send_part(text, derive_subkey(key, number), part, Vec::new()).await?);
                }
            }
            return receipt;
        };
        self.sender.send_part(text, key, part, buttons).await
    }

    async fn send_file(&mut self, file: &StagedFile, capabilities: &Capabilities) -> DeliveryResult {
        let fits = match file.upload.kind {
            MediaKind::Image => file.upload.size <= capabilities.max_image_bytes,
            MediaKind::Voice => file.upload.size <= capabilities.max_voice_bytes,
            MediaKind::File => false,
        };
        let mut outcome = Err(PlatformError::Unsupported);
        // An upload rejected as an image or a voice note may still be accepted as a file.
        for (number, kind) in
            fits.then_some(file.upload.kind).into_iter().chain([MediaKind::File]).enumerate()
        {
            if outcome.is_err() {
                let upload =
                    Upload { key: derive_subkey(self.key, number).to_string(), kind, ..file.upload.clone() };
                outcome = self
                    .sender
                    .call_with_retry(async |platform, to| platform.upload(to, &upload).await)
                    .await;
            }
        }
        let outbox_id = self.sender.outbox_id;
        let build_unit = || {
            let mut unit = UnitOfWork::default();
            match &outcome {
                Ok(receipt) => {
                    if let Some((message, conversation)) = receipt.id.clone().zip(file.conversation.clone()) {
                        let bot = self.sender.bot.id.clone();
                        let chat = self.sender.to.chat.clone();
                        let sent = SentMessage { conversation, excerpt: String::new() };
                        unit.write(move |db| {
                            outbox::record_sent(db, &bot, &chat, &message, &sent, clock::now())
                        });
                    }
                    unit.record_file_audit(file, "sent");
                    unit.write(move |db| outbox::remove(db, outbox_id));
                }
                Err(error) => {
                    unit.record_file_audit(file, &format!("failed: {error}"));
                    let text = i18n::file_not_sent(
                        file.lang,
                        format_inline_code(&file.upload.name),
                        escape(&error.to_string()),
                    );
                    unit.enqueue_outbound(
                        &self.sender.bot.id,
                        &self.sender.to,
                        OutboundText::new(Purpose::Reply, file.lang, text),
                    );
                }
            }
            unit
        };
        if outcome.is_ok() {
            let remove = move |db: &Connection| outbox::remove(db, outbox_id);
            self.sender.bot.delivery_log.append(
                self.ordering_key,
                |position| position.completed_id = outbox_id,
                remove,
            );
        }
        // The audit record must not be lost, so the queue waits for this commit.
        while build_unit().commit(&self.sender.bot.database).await.is_err() {
            tokio::time::sleep(COMMIT_RETRY_INTERVAL).await;
        }
        drop(tokio::fs::remove_file(&file.upload.path).await);
        Ok(outcome.map(drop))
    }

    async fn close_interaction(
        &mut self,
        id: &InteractionId,
        result_text: &str,
        should_notify: bool,
        capabilities: &Capabilities,
    ) -> DeliveryResult {
        let id = id.clone();
        let read = move |db: &Connection| {
            Ok((interactions::get::<Interaction>(db, &id)?, interactions::list_messages(db, &id)?))
        };
        let (stored, messages) = self.sender.bot.database.read(read).await?;
        let is_in_this_chat = |message: &interactions::InteractionMessage| {
            message.bot == self.sender.bot.id
                && outbox::ordering_key(&message.address) == outbox::ordering_key(&self.sender.to)
        };
        let Some((stored, receipt)) =
            stored.zip(messages.into_iter().find(is_in_this_chat).and_then(|message| message.receipt))
        else {
            return Ok(Ok(()));
        };
        let mut text = OutboundText::new(Purpose::Reply, Lang::default(), result_text);
        if let Some(message) = receipt.id.as_ref().filter(|_| capabilities.edit) {
            let request_text =
                OutboundText::new(Purpose::Ask, Lang::default(), &stored.interaction.text).markdown;
            let append_result =
                |message: &str| format!("{}\n\n{result_text}", markup::close_open_fence(message));
            let candidates = [
                &append_result(&request_text),
                &append_result(request_text.lines().next().unwrap_or_default()),
                &text.markdown,
            ];
            return Ok(self.edit_message(message, Purpose::Ask, &candidates, capabilities).await);
        }
        // On a platform with a message quota, the user's own answer is not echoed.
        let has_message_quota = capabilities.progress == ProgressStyle::Off;
        if !should_notify && (has_message_quota || stored.interaction.get_request_id().is_none()) {
            return Ok(Ok(()));
        }
        text.reply_to = receipt.id.filter(|_| should_notify);
        self.send_text(&text, 0, capabilities).await
    }

    /// Edits message `id` to the first of `candidates` that fits in one message.
    async fn edit_message(
        &mut self,
        id: &MessageId,
        purpose: Purpose,
        candidates: &[&String],
        capabilities: &Capabilities,
    ) -> PlatformResult<()> {
        let candidates: Vec<String> = candidates.iter().copied().cloned().collect();
        let dialect = capabilities.dialect;
        let limit = capabilities.text_limit;
        let input_bytes = candidates.iter().map(String::len).sum();
        let render_first_fitting = move || {
            candidates
                .iter()
                .find_map(|candidate| <[_; 1]>::try_from(markup::render(candidate, dialect, limit)).ok())
        };
        let Some([part]) = run_cpu_bound(input_bytes, render_first_fitting).await else {
            return Ok(());
        };
        let key = self.key.to_string();
        let markup = Some(part.markup);
        let plain = part.plain;
        let mut message =
            OutgoingMessage { key, purpose, markup, plain, buttons: Vec::new(), reply_to: None };
        loop {
            match self
                .sender
                .call_with_retry(async |platform, to| platform.edit(to, id, &message).await)
                .await
            {
                Err(PlatformError::Format(_) | PlatformError::TooLong) if message.markup.take().is_some() => {
                }
                outcome => return outcome,
            }
        }
    }
}
