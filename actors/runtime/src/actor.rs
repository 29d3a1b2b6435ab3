//! Supervised actors with bounded mailboxes.
//!
//! actix's `Supervisor` does not survive a panic, and its mailbox capacity is not enforced. Here a
//! [`SupervisedActor`] runs inside an actix actor that catches its panics and errors, drops it, and starts it
//! again from its `Args` after a back-off. The mailbox survives; the current message is lost, and a caller
//! that awaits its reply gets [`ActorStopped`].

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Recipient, WrapFuture};
use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::backoff::Backoff;
use crate::health;

const MAILBOX_CAPACITY: usize = 1024;
/// The restart back-off is reset for an actor that ran at least this long.
const BACKOFF_RESET_UPTIME: Duration = Duration::from_secs(60);

/// An actor's state and behaviour. It handles one message at a time, so `handle` may await the store, but
/// never the network or a user: use [`Mailbox::spawn`] for those.
#[allow(async_fn_in_trait)]
pub trait SupervisedActor: Sized + 'static {
    /// The start arguments, which survive a restart: settings and addresses.
    type Args: 'static;
    type Message: Send + 'static;

    async fn start(args: &Self::Args, mailbox: &Mailbox<Self::Message>) -> anyhow::Result<Self>;

    async fn handle(&mut self, message: Self::Message) -> anyhow::Result<()>;
}

pub type Reply<T> = oneshot::Sender<T>;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the actor stopped or restarted before it answered")]
pub struct ActorStopped;

/// Starts a supervised actor on this thread. `name` is the actor's kind, followed by an instance identifier.
pub fn supervise<W: SupervisedActor>(name: impl Into<Rc<str>>, args: W::Args) -> Mailbox<W::Message> {
    let context = Context::<Supervisor<W>>::new();
    let mailbox = Mailbox {
        recipient: context.address().recipient(),
        capacity: Arc::new(Semaphore::new(MAILBOX_CAPACITY)),
    };
    let name = name.into();
    #[cfg(debug_assertions)]
    crate::fault_injection::register(&name, {
        let recipient = mailbox.recipient.downgrade();
        move || recipient.upgrade().map(|recipient| recipient.do_send(Envelope::Panic)).is_some()
    });
    let supervision = Supervision {
        name,
        args,
        mailbox: mailbox.clone(),
        actor: None,
        started_at: Instant::now(),
        backoff: new_restart_backoff(),
    };
    context.run(Supervisor(Some(Box::new(supervision))));
    mailbox
}

pub struct Mailbox<M: Send + 'static> {
    recipient: Recipient<Envelope<M>>,
    capacity: Arc<Semaphore>,
}

impl<M: Send + 'static> Mailbox<M> {
    /// Queues `message`, waiting for capacity.
    pub async fn send(&self, message: M) {
        let permit = self.capacity.clone().acquire_owned().await.ok();
        self.recipient.do_send(Envelope::Message(message, permit));
    }

    /// Queues `message`. Returns `false` if the mailbox is full.
    pub fn try_send(&self, message: M) -> bool {
        let Ok(permit) = self.capacity.clone().try_acquire_owned() else { return false };
        self.recipient.do_send(Envelope::Message(message, Some(permit)));
        true
    }

    /// Queues `message` regardless of capacity. Only for senders that are bounded themselves: a timer, a
    /// wake-up that is not repeated until handled, or the result of a task.
    pub fn send_unbounded(&self, message: M) {
        self.recipient.do_send(Envelope::Message(message, None));
    }

    /// Sends the message built from a reply channel, and waits for the reply.
    pub async fn call<T>(&self, message: impl FnOnce(Reply<T>) -> M) -> Result<T, ActorStopped> {
        let (reply, response) = oneshot::channel();
        self.send(message(reply)).await;
        response.await.map_err(|_| ActorStopped)
    }

    /// Stops the actor permanently, after the messages that are already queued.
    pub fn stop(&self) {
        self.recipient.do_send(Envelope::Stop);
    }

    /// Runs `future` concurrently with the actor. A panic in it restarts the actor.
    pub fn spawn(&self, future: impl Future<Output = ()> + 'static) -> Task {
        let recipient = self.recipient.clone();
        Task(actix::spawn(async move {
            if let Err(panic) = AssertUnwindSafe(future).catch_unwind().await {
                recipient.do_send(Envelope::Failed(format_panic(&*panic)));
            }
        }))
    }

    /// Runs `future` concurrently with the actor and sends its output to the mailbox.
    pub fn spawn_and_send(&self, future: impl Future<Output = M> + 'static) -> Task {
        let mailbox = self.clone();
        self.spawn(async move { mailbox.send_unbounded(future.await) })
    }
}

impl<M: Send + 'static> Clone for Mailbox<M> {
    fn clone(&self) -> Self {
        Self { recipient: self.recipient.clone(), capacity: self.capacity.clone() }
    }
}

/// A background task of an actor. Dropping it cancels the task, so it cannot outlive its owner.
#[must_use = "dropping a task cancels it"]
pub struct Task(JoinHandle<()>);

impl Task {
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn format_panic(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(|s| &**s));
    format!("panicked: {}", text.unwrap_or("no message"))
}

enum Envelope<M> {
    Message(M, Option<OwnedSemaphorePermit>),
    Failed(String),
    Stop,
    #[cfg(debug_assertions)]
    Panic,
}

impl<M> actix::Message for Envelope<M> {
    type Result = ();
}

/// The actix wrapper. Holds `None` while the future that handles a message owns the state.
struct Supervisor<W: SupervisedActor>(Option<Box<Supervision<W>>>);

impl<W: SupervisedActor> Supervisor<W> {
    fn process_envelope(&mut self, context: &mut Context<Self>, envelope: Option<Envelope<W::Message>>) {
        let Some(mut supervision) = self.0.take() else { return };
        let future = async move {
            if let Some(envelope) = envelope {
                supervision.dispatch(envelope).await;
            }
            if supervision.actor.is_none() {
                Box::pin(supervision.restart()).await;
            }
            supervision
        };
        context
            .wait(future.into_actor(self).map(|supervision, supervisor, _| supervisor.0 = Some(supervision)));
    }
}

impl<W: SupervisedActor> Actor for Supervisor<W> {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.process_envelope(context, None);
    }
}

impl<W: SupervisedActor> Handler<Envelope<W::Message>> for Supervisor<W> {
    type Result = ();

    fn handle(&mut self, envelope: Envelope<W::Message>, context: &mut Context<Self>) {
        match envelope {
            Envelope::Stop => {
                self.0 = None;
                context.stop();
            }
            envelope => self.process_envelope(context, Some(envelope)),
        }
    }
}

struct Supervision<W: SupervisedActor> {
    name: Rc<str>,
    args: W::Args,
    mailbox: Mailbox<W::Message>,
    actor: Option<W>,
    started_at: Instant,
    backoff: Backoff,
}

impl<W: SupervisedActor> Supervision<W> {
    async fn dispatch(&mut self, envelope: Envelope<W::Message>) {
        let Some(actor) = &mut self.actor else { return };
        let outcome = catch_failure(async {
            match envelope {
                Envelope::Message(message, _permit) => actor.handle(message).await,
                Envelope::Failed(reason) => Err(anyhow::Error::msg(reason)),
                Envelope::Stop => Ok(()),
                #[cfg(debug_assertions)]
                Envelope::Panic => panic!("sabotaged by a test"),
            }
        });
        if let Err(reason) = outcome.await {
            if self.started_at.elapsed() > BACKOFF_RESET_UPTIME {
                self.backoff = new_restart_backoff();
            }
            self.actor = None;
            self.record_failure_and_wait(reason).await;
        }
    }

    async fn restart(&mut self) {
        while self.actor.is_none() {
            match catch_failure(W::start(&self.args, &self.mailbox)).await {
                Ok(actor) => (self.actor, self.started_at) = (Some(actor), Instant::now()),
                Err(reason) => self.record_failure_and_wait(reason).await,
            }
        }
    }

    async fn record_failure_and_wait(&mut self, reason: String) {
        health::record_restart(&self.name, &reason);
        self.backoff.wait().await;
    }
}

fn new_restart_backoff() -> Backoff {
    Backoff::new(Duration::from_millis(50), Duration::from_secs(30))
}

async fn catch_failure<T>(future: impl Future<Output = anyhow::Result<T>>) -> Result<T, String> {
    match AssertUnwindSafe(future).catch_unwind().await {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(panic) => Err(format_panic(&*panic)),
    }
}
