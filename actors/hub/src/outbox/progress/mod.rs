//! Shows a running turn in the chat: an activity indicator and one edited message. Updates are neither stored
//! nor retried, and outbox messages take priority.

mod tools;
mod view;

use std::rc::Rc;
use std::time::Duration;

use tetherline_protocol::capabilities::ProgressStyle;
use tetherline_protocol::chat::{Address, ButtonStyle, OutgoingMessage, Purpose};
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::platform::{ActivityIndicator, Platform, PlatformError};
use tetherline_protocol::{MINUTE, Millis, SECOND};
use tetherline_runtime::clock;
use tetherline_store::outbox;
use tokio::sync::watch;
use uuid::Uuid;

pub use self::view::{ProgressPhase, ProgressView};
use super::{Bot, BotRegistry, WriteLimits};
use crate::i18n;
use crate::model::{Origin, OutboundContent, build_command_button};
use crate::persistence::UnitOfWork;

/// Too short for a user to notice, and long enough that an instant answer needs no indicator.
const INDICATOR_DELAY: Duration = Duration::from_millis(120);
/// A turn that ends sooner shows no progress message.
const PROGRESS_MESSAGE_DELAY: Millis = 4 * SECOND;
/// Without other changes, the elapsed time is refreshed at this interval.
const ELAPSED_REFRESH_INTERVAL: Millis = 30 * SECOND;
/// If messages cannot be edited, the report interval starts at this value and grows with the elapsed time.
const MIN_REPORT_INTERVAL: Millis = MINUTE;
const MAX_REPORT_INTERVAL: Millis = 30 * MINUTE;

impl BotRegistry {
    /// Spawns a task that shows `view` until the returned sender is dropped, as it also is when its session
    /// crashes.
    pub fn spawn_reporter(&self, origin: &Origin, view: ProgressView) -> watch::Sender<ProgressView> {
        let (sender, mut view) = watch::channel(view);
        let bot = self.get(&origin.bot);
        let origin = origin.clone();
        actix::spawn(async move {
            if tokio::time::timeout(INDICATOR_DELAY, wait_until_closed(&mut view)).await.is_err()
                && let Some(platform) = bot.platform()
            {
                let to = origin.address;
                let prompt_message = origin.message;
                let rendered = RenderedProgress {
                    message: None,
                    plain_only: false,
                    updated_at: 0,
                    version: 0,
                    not_before: 0,
                };
                Box::pin(ProgressReporter { bot, platform, to, prompt_message, view, rendered }.run()).await;
            }
        });
        sender
    }
}

async fn wait_until_closed(view: &mut watch::Receiver<ProgressView>) {
    while view.changed().await.is_ok() {}
}

struct ProgressReporter {
    bot: Rc<Bot>,
    platform: Rc<dyn Platform>,
    to: Address,
    prompt_message: Option<MessageId>,
    view: watch::Receiver<ProgressView>,
    rendered: RenderedProgress,
}

struct RenderedProgress {
    message: Option<MessageId>,
    plain_only: bool,
    updated_at: Millis,
    version: u64,
    not_before: Millis,
}

impl ProgressReporter {
    async fn run(mut self) {
        let typing = self.platform.capabilities().typing.map(|duration| clock::to_millis(duration) * 4 / 5);
        let mut indicator_sent_at = clock::now();
        self.set_indicator(ActivityIndicator::Started).await;
        loop {
            let working = self.view.borrow().phase != ProgressPhase::AwaitingInput;
            let renewal = typing.filter(|_| working).map(|interval| indicator_sent_at + interval);
            let update = self.next_update_time();
            let wake_at = renewal.into_iter().chain(update).min().unwrap_or(Millis::MAX);
            tokio::select! {
                biased;
                changed = self.view.changed() => if changed.is_err() { break },
                () = clock::sleep_until(wake_at) => {}
            }
            let now = clock::now();
            if update.is_some_and(|due| due <= now) {
                self.update_message().await;
            }
            if renewal.is_some_and(|due| due <= now) {
                indicator_sent_at = now;
                self.set_indicator(ActivityIndicator::StillWorking).await;
            }
        }
        self.end_message().await;
        self.set_indicator(ActivityIndicator::Ended).await;
    }

    async fn set_indicator(&self, indicator: ActivityIndicator) {
        if let Err(error) =
            self.platform.set_activity_indicator(&self.to, self.prompt_message.as_ref(), indicator).await
        {
            tracing::debug!("cannot set the activity indicator in {}: {error}", self.to.chat);
        }
    }

    fn next_update_time(&self) -> Option<Millis> {
        let view = self.view.borrow();
        let rendered = &self.rendered;
        let changed = view.version != rendered.version;
        let elapsed = rendered.updated_at - view.started_at;
        let due = match (self.platform.capabilities().progress, view.phase) {
            _ if view.verbosity == 0 => return None,
            (ProgressStyle::Off, _) | (_, ProgressPhase::Preparing) => return None,
            (ProgressStyle::Edited(_), ProgressPhase::AwaitingInput)
                if rendered.message.is_some() && changed =>
            {
                rendered.updated_at
            }
            (_, ProgressPhase::AwaitingInput) => return None,
            (ProgressStyle::Edited(_), _) if rendered.message.is_none() => {
                view.resumed_at + PROGRESS_MESSAGE_DELAY
            }
            (ProgressStyle::Edited(min_interval), _) if changed => {
                // Long turns are updated less often.
                rendered.updated_at
                    + clock::to_millis(min_interval)
                        .max(view.min_edit_interval)
                        .max((elapsed / 40).min(ELAPSED_REFRESH_INTERVAL))
            }
            (ProgressStyle::Edited(_), _) => rendered.updated_at + ELAPSED_REFRESH_INTERVAL,
            (ProgressStyle::Sparse, _) => {
                rendered.updated_at.max(view.resumed_at)
                    + elapsed.clamp(MIN_REPORT_INTERVAL, MAX_REPORT_INTERVAL)
            }
        };
        Some(due.max(rendered.not_before))
    }

    async fn update_message(&mut self) {
        let capabilities = self.platform.capabilities();
        let now = clock::now();
        let limits =
            WriteLimits::for_address(&self.bot.daemon.config(), &self.bot.id, capabilities, &self.to);
        self.rendered.not_before = now + SECOND;
        if self.bot.is_sending_to(&self.to) || !self.bot.throttle.try_acquire_low_priority(&limits) {
            return;
        }
        let is_editable = matches!(capabilities.progress, ProgressStyle::Edited(_));
        let (version, message) = {
            let view = self.view.borrow();
            let Some(part) = view.render(now, is_editable, capabilities) else { return };
            let stop = || {
                build_command_button(
                    i18n::stop(view.lang),
                    &format!("/interrupt {} --turn {}", view.conversation, view.turn_id),
                    ButtonStyle::Danger,
                )
            };
            let message = OutgoingMessage {
                key: Uuid::new_v4().to_string(),
                purpose: Purpose::Progress,
                markup: (!self.rendered.plain_only).then_some(part.markup),
                plain: part.plain,
                buttons: (is_editable && capabilities.max_buttons > 0).then(stop).into_iter().collect(),
                reply_to: None,
            };
            (view.version, message)
        };
        let outcome = match &self.rendered.message {
            Some(id) => self.platform.edit(&self.to, id, &message).await,
            None => match self.platform.send(&self.to, &message).await {
                Ok(receipt) if is_editable => {
                    self.record_message(receipt.id).await;
                    Ok(())
                }
                sent => sent.map(drop),
            },
        };
        match outcome {
            Ok(()) => (self.rendered.updated_at, self.rendered.version) = (now, version),
            Err(PlatformError::Format(_) | PlatformError::TooLong) if !self.rendered.plain_only => {
                self.rendered.plain_only = true
            }
            Err(PlatformError::RateLimited(wait)) => {
                self.rendered.not_before = now + clock::to_millis(wait).max(SECOND)
            }
            Err(PlatformError::Transient(_) | PlatformError::Unauthorized(_)) => {
                self.rendered.not_before = now + 10 * SECOND
            }
            Err(_) => self.rendered.not_before = Millis::MAX,
        }
    }

    async fn record_message(&mut self, message: Option<MessageId>) {
        let Some(message) = message else {
            self.rendered.not_before = Millis::MAX;
            return;
        };
        self.rendered.message = Some(message.clone());
        let bot = self.bot.id.clone();
        let to = self.to.clone();
        let mut unit = UnitOfWork::default();
        let sent = outbox::SentMessage {
            conversation: self.view.borrow().conversation.clone(),
            excerpt: String::new(),
        };
        unit.write(move |db| {
            outbox::record_sent(db, &bot, &to.chat, &message, &sent, clock::now())?;
            outbox::add_progress_message(db, &bot, &message, &to)
        });
        self.commit(unit).await;
    }

    async fn end_message(&mut self) {
        let Some(message) = self.rendered.message.take() else { return };
        let bot = self.bot.id.clone();
        let to = self.to.clone();
        let mut unit = UnitOfWork::default();
        let line = self.view.borrow().format_summary(clock::now());
        unit.enqueue_outbound(&bot, &to, OutboundContent::EndProgress { message: message.clone(), line });
        unit.write(move |db| outbox::remove_progress_message(db, &bot, &message, &to));
        self.commit(unit).await;
    }

    async fn commit(&self, unit: UnitOfWork) {
        if let Err(error) = unit.commit(&self.bot.database).await {
            tracing::warn!(
                "cannot record the progress message in {}, so it may not be removed: {error}",
                self.to.chat
            );
        }
    }
}
