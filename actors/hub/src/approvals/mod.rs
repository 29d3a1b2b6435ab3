//! The approval actor: the only component that decides whether a response or a grant applies to an
//! interaction. It also notifies sessions of expired interactions. Its decisions are pure functions, and
//! interactions live in the store, so a crash loses nothing.

mod decision;
mod matcher;

use std::rc::Rc;
use std::time::Duration;

use tetherline_protocol::agent::Request;
use tetherline_protocol::ids::MessageId;
use tetherline_protocol::{Millis, SECOND};
use tetherline_runtime::actor::{ActorStopped, Mailbox, Reply, SupervisedActor, Task, supervise};
use tetherline_runtime::clock;
use tetherline_store::{Connection, StoreError, interactions};
use tokio::sync::Notify;

pub use self::decision::{ResponseError, decide_response, is_granted};
use self::matcher::{Candidate, Candidates, match_reply};
pub use self::matcher::{ReplyMatch, ReplyTarget, TextReply, may_reply_to_card};
use crate::access::AccessControl;
use crate::daemon_state::DaemonState;
use crate::model::{ChatRef, GrantQuery, Interaction, Origin, UserDecision, UserResponse};
use crate::notification::Notification;
use crate::persistence::Database;

/// A quick reply can arrive before the platform has confirmed the card that it answers.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(2);
/// How soon a session is reminded of an expired interaction that it has not closed.
const REMINDER_INTERVAL: Millis = 10 * SECOND;

/// The address of the approval actor.
#[derive(Clone)]
pub struct Approvals {
    mailbox: Mailbox<ApprovalMessage>,
    dependencies: Rc<Dependencies>,
}

struct Dependencies {
    daemon: Rc<DaemonState>,
    database: Database,
    access: Rc<AccessControl>,
    card_delivered: Notify,
}

struct ApprovalActor {
    dependencies: Rc<Dependencies>,
    mailbox: Mailbox<ApprovalMessage>,
    expiry_timer: Option<Task>,
    matches: Vec<Task>,
}

enum ApprovalMessage {
    MatchReply(Box<TextReply>, Reply<Result<ReplyMatch, StoreError>>),
    Decide(Box<(Interaction, Origin, UserResponse)>, Reply<Result<UserDecision, ResponseError>>),
    EvaluateGrant(Box<GrantQuery>, Reply<(Request, bool)>),
    CheckExpiry,
}

impl Approvals {
    pub fn start(daemon: Rc<DaemonState>, database: Database, access: Rc<AccessControl>) -> Self {
        let dependencies = Rc::new(Dependencies { daemon, database, access, card_delivered: Notify::new() });
        Self { mailbox: supervise::<ApprovalActor>("approvals", dependencies.clone()), dependencies }
    }

    /// Finds the one interaction that `reply`, which names no id, is for.
    pub async fn match_reply(
        &self,
        reply: TextReply,
    ) -> Result<Result<ReplyMatch, StoreError>, ActorStopped> {
        self.mailbox.call(|sender| ApprovalMessage::MatchReply(Box::new(reply), sender)).await
    }

    /// Decides whether `responder` may answer `interaction`, and which option `response` selects.
    pub async fn decide(
        &self,
        interaction: Interaction,
        responder: Origin,
        response: UserResponse,
    ) -> Result<Result<UserDecision, ResponseError>, ActorStopped> {
        self.mailbox
            .call(|sender| ApprovalMessage::Decide(Box::new((interaction, responder, response)), sender))
            .await
    }

    /// Returns the request of `query`, and whether a grant answers it.
    pub async fn evaluate_grant(&self, query: Box<GrantQuery>) -> Result<(Request, bool), ActorStopped> {
        self.mailbox.call(|sender| ApprovalMessage::EvaluateGrant(query, sender)).await
    }

    /// Must be called when an expiry time has changed in the store.
    pub fn check_expiry(&self) {
        self.mailbox.try_send(ApprovalMessage::CheckExpiry);
    }

    pub fn notify_card_delivered(&self) {
        self.dependencies.card_delivered.notify_waiters();
        self.check_expiry();
    }
}

impl SupervisedActor for ApprovalActor {
    type Args = Rc<Dependencies>;
    type Message = ApprovalMessage;

    async fn start(
        dependencies: &Rc<Dependencies>,
        mailbox: &Mailbox<ApprovalMessage>,
    ) -> anyhow::Result<Self> {
        mailbox.send_unbounded(ApprovalMessage::CheckExpiry);
        Ok(Self {
            dependencies: dependencies.clone(),
            mailbox: mailbox.clone(),
            expiry_timer: None,
            matches: Vec::new(),
        })
    }

    async fn handle(&mut self, message: ApprovalMessage) -> anyhow::Result<()> {
        match message {
            ApprovalMessage::MatchReply(reply, sender) => {
                let dependencies = self.dependencies.clone();
                self.matches.retain(|task| !task.is_finished());
                self.matches.push(
                    self.mailbox
                        .spawn(async move { drop(sender.send(find_match(&dependencies, &reply).await)) }),
                );
            }
            ApprovalMessage::Decide(arguments, sender) => {
                let (interaction, responder, response) = *arguments;
                let Dependencies { daemon, access, .. } = &*self.dependencies;
                drop(sender.send(decide_response(
                    &daemon.config(),
                    &**access,
                    &interaction,
                    responder,
                    response,
                )));
            }
            ApprovalMessage::EvaluateGrant(query, sender) => {
                let is_granted = is_granted(&query);
                drop(sender.send((query.request, is_granted)));
            }
            ApprovalMessage::CheckExpiry => self.notify_expired().await?,
        }
        Ok(())
    }
}

impl ApprovalActor {
    async fn notify_expired(&mut self) -> Result<(), StoreError> {
        let database = &self.dependencies.database;
        let now = clock::now();
        let read =
            move |db: &_| Ok((interactions::list_expired(db, now)?, interactions::get_next_expiry(db)?));
        let (expired, next_expiry) = database.read(read).await?;
        for (id, chat) in expired {
            database.notify(Notification::InteractionExpired { chat, id });
        }
        self.expiry_timer = next_expiry.map(|expiry| {
            self.mailbox.spawn_and_send(async move {
                clock::sleep_until(if expiry > now { expiry } else { now + REMINDER_INTERVAL }).await;
                ApprovalMessage::CheckExpiry
            })
        });
        Ok(())
    }
}

async fn find_match(dependencies: &Dependencies, reply: &TextReply) -> Result<ReplyMatch, StoreError> {
    let deadline = tokio::time::Instant::now() + RECEIPT_TIMEOUT;
    let can_answer = |interaction: &Interaction| {
        interaction.can_be_answered_by(&dependencies.daemon.config(), &*dependencies.access, &reply.origin)
    };
    loop {
        let delivery = dependencies.card_delivered.notified();
        let origin = reply.origin.clone();
        let chat = reply.chat;
        let quoted = reply.get_quoted_id().cloned();
        let mut candidates =
            dependencies.database.read(move |db| read_candidates(db, &origin, chat, quoted)).await?;
        candidates.open.retain(|open| !open.interaction.buttons_only && can_answer(&open.interaction));
        let awaits_receipt = candidates
            .open
            .iter()
            .any(|open| open.card.as_ref().is_some_and(|card| card.delivered_at.is_none()));
        if !awaits_receipt || tokio::time::timeout_at(deadline, delivery).await.is_err() {
            return Ok(match_reply(reply, candidates, can_answer));
        }
    }
}

/// Reads the interaction whose card the message `quoted` is, and those that are open where `origin` wrote.
fn read_candidates(
    db: &Connection,
    origin: &Origin,
    chat: ChatRef,
    quoted: Option<MessageId>,
) -> tetherline_store::Result<Candidates> {
    let open = match origin.target_conversation() {
        // A client that targets a conversation shows that conversation's interactions by itself.
        Some(target) => {
            let open = interactions::list_open_in_chat::<Interaction>(db, chat)?.into_iter();
            open.filter(|interaction| interaction.conversation == *target)
                .map(|interaction| Candidate { interaction, card: None })
                .collect()
        }
        None => {
            let open = interactions::list_open_at_address(db, &origin.bot, &origin.address)?.into_iter();
            open.map(|(row, card)| Candidate { interaction: row.interaction, card: Some(card) }).collect()
        }
    };
    let find_by_card = |message: Option<MessageId>| -> tetherline_store::Result<_> {
        let Some(message) = message else { return Ok(None) };
        let Some(id) = interactions::find_by_message_id(db, &origin.bot, &origin.address, &message)? else {
            return Ok(None);
        };
        Ok(interactions::get::<Interaction>(db, &id)?
            .map(|row| (row.interaction, row.close_reason.is_none())))
    };
    let thread_root = origin.address.thread.as_ref().filter(|_| !origin.address.group && quoted.is_none());
    let of_thread =
        find_by_card(thread_root.map(|root| root.as_str().into()))?.filter(|(_, is_open)| *is_open);
    Ok(Candidates { replied_to: find_by_card(quoted)?.or(of_thread), open })
}
