//! Slow work that runs beside the session. Its result returns as a [`Completion`].

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tetherline_protocol::ids::ConversationId;
use tetherline_runtime::actor::Task;
use tetherline_store::inbox::{self, InboxStatus};

use super::message::ReplySender;
use super::process::ProcessHandle;
use super::registry::SessionAddress;
use super::{ChatSession, CommandResult, Input, Reply, SessionResult};
use crate::agent_pool::{LaunchDetails, LaunchError};
use crate::conversation::Event;
use crate::i18n;
use crate::model::{InboxId, Origin, StagedBatch};

/// How many slow commands of one chat run at once.
const MAX_COMMAND_TASKS: usize = 16;

type CommandContinuation = Box<dyn for<'a> FnOnce(&'a mut ChatSession) -> LocalBoxFuture<'a, CommandResult>>;

pub(super) enum Completion {
    Event(ConversationId, Box<Event>),
    Launch(ConversationId, Result<(ProcessHandle, LaunchDetails), LaunchError>),
    /// `setup_notice` reports a failed setup to the sender of the first prompt.
    Worktree {
        id: ConversationId,
        event: Box<Event>,
        setup_notice: Option<(Box<Origin>, String)>,
    },
    /// The files of a `SessionMessage::Send`.
    SendFiles(ConversationId, Box<StagedBatch>, ReplySender<String>),
    Command(Box<Input>, CommandContinuation),
    /// A shell command's background processes are gone. `row` is the command's inbox row, if it has one.
    BackgroundProcessesEnded {
        row: Option<InboxId>,
        origin: Box<Origin>,
        notice: Option<String>,
    },
}

/// Whether later messages of the chat wait for a slow command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskOrder {
    Concurrent,
    /// The command changes this conversation, or which one is current, so later messages wait.
    /// Stops and responses to requests do not.
    Exclusive(ConversationId),
}

pub(super) struct TaskSet {
    address: SessionAddress,
    /// Started by the next commit.
    pending: Vec<LocalBoxFuture<'static, Completion>>,
    running: Vec<Task>,
    completed: Rc<RefCell<VecDeque<Completion>>>,
    /// The inbox row of each slow command in progress.
    commands: Vec<(InboxId, TaskOrder)>,
}

impl TaskSet {
    pub fn new(address: SessionAddress) -> Self {
        Self {
            address,
            pending: Vec::new(),
            running: Vec::new(),
            completed: Rc::default(),
            commands: Vec::new(),
        }
    }

    /// Runs `work` once the next commit has succeeded.
    pub fn add(&mut self, work: impl Future<Output = Completion> + 'static) {
        self.pending.push(work.boxed_local());
    }

    pub fn add_event<E: Into<Event>>(
        &mut self,
        id: &ConversationId,
        work: impl Future<Output = E> + 'static,
    ) {
        let id = id.clone();
        self.add(async move { Completion::Event(id, Box::new(work.await.into())) });
    }

    pub fn start_pending(&mut self) {
        for work in self.pending.drain(..) {
            let completed = self.completed.clone();
            let address = self.address.clone();
            self.running.push(self.address.mailbox.spawn(async move {
                let completion = work.await;
                completed.borrow_mut().push_back(completion);
                address.wake();
            }));
        }
    }

    pub fn take_completion(&mut self) -> Option<Completion> {
        let completion = self.completed.borrow_mut().pop_front()?;
        if let Completion::Command(input, _) = &completion {
            self.commands.retain(|(id, _)| *id != input.id);
        }
        Some(completion)
    }

    pub fn count_running(&mut self) -> usize {
        self.running.retain(|task| !task.is_finished());
        self.running.len()
    }

    pub fn has_exclusive_task(&self) -> bool {
        self.commands.iter().any(|(_, order)| *order != TaskOrder::Concurrent)
    }

    pub fn has_exclusive_task_in(&self, conversation: &ConversationId) -> bool {
        self.commands.iter().any(|(_, order)| matches!(order, TaskOrder::Exclusive(id) if id == conversation))
    }
}

impl ChatSession {
    /// Runs the slow part of a command beside the session, at most once, and then `finish` inside it.
    pub fn spawn_command_task<T: 'static>(
        &mut self,
        input: &Input,
        order: TaskOrder,
        work: impl Future<Output = T> + 'static,
        finish: impl AsyncFnOnce(&mut Self, T) -> CommandResult + 'static,
    ) -> CommandResult {
        if self.tasks.commands.len() >= MAX_COMMAND_TASKS {
            return Err(i18n::too_many_commands(self.get_language()).into());
        }
        let Input { id, origin } = input.clone();
        self.uncommitted.unit.write(move |db| inbox::update(db, id, InboxStatus::Running, &origin));
        self.uncommitted.unit.require_sync();
        self.tasks.commands.push((id, order));
        let input = Box::new(input.clone());
        self.tasks.add(async move {
            let result = work.await;
            Completion::Command(
                input,
                Box::new(|session| Box::pin(async move { finish(session, result).await })),
            )
        });
        Ok(Reply::Deferred)
    }

    pub(super) async fn handle_completion(&mut self, completion: Completion) -> SessionResult {
        match completion {
            Completion::Event(id, event) => {
                if !self.conversations.contains_key(&id) {
                    self.load(&id).await?;
                }
                Ok(self.apply(&id, *event).await?)
            }
            Completion::Worktree { id, event, setup_notice } => {
                if let Some((origin, notice)) = setup_notice {
                    self.reply(&origin, notice);
                }
                Box::pin(self.handle_completion(Completion::Event(id, event))).await
            }
            Completion::Launch(id, result) => Ok(self.complete_launch(&id, result).await?),
            Completion::SendFiles(id, batch, reply) => {
                let result = self.complete_send(&id, *batch).await;
                Ok(self.reply_after_commit(reply, result)?)
            }
            Completion::BackgroundProcessesEnded { row, origin, notice } => {
                if let Some(notice) = notice {
                    self.reply(&origin, notice);
                }
                if let Some(row) = row {
                    self.remove_inbox_item(row);
                }
                Ok(())
            }
            Completion::Command(input, finish) => {
                let result = finish(self).await;
                Ok(self.finish_input(&input, result)?)
            }
        }
    }
}
