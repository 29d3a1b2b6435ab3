//! A Claude Code terminal as an agent process: it relays the terminal's requests, and a prompt
//! closes the terminal and resumes its session under a keeper.

use std::rc::Rc;

use async_trait::async_trait;
use tetherline_protocol::agent::{
    AgentCommand, AgentEvent, AgentProcess, Agents, Answer, Failure, Outcome, ProcessLost, Step, Wake,
};
use tokio::sync::oneshot;

use super::hook_channel::HookChannel;
use super::takeover::{CloseMode, Takeover};
use super::{MAX_STATUS_POLLS, POLL_INTERVAL};
use crate::driver::DriverOutput;
use crate::turn::Turn;

/// Nothing of this process outlives the daemon. The terminal does, with its own dialog.
pub const CHECKPOINT: &str = "\"terminal\"";

pub struct TerminalProcess {
    channel: Rc<HookChannel>,
    takeover: Rc<Takeover>,
    wake: Wake,
    /// Commands for the agent process that will replace the terminal.
    pending_commands: Vec<AgentCommand>,
    /// Dropping it cancels the takeover.
    closing: Option<oneshot::Receiver<Result<(), Failure>>>,
    /// Answers go to the terminal only once the hub has stored them.
    pending_answers: Vec<(oneshot::Sender<Answer>, Answer)>,
    /// The terminal is being closed to stop its turn.
    stopping: bool,
    successor: Option<Box<dyn AgentProcess>>,
}

impl TerminalProcess {
    pub fn new(channel: Rc<HookChannel>, takeover: Takeover, wake: Wake) -> Self {
        channel.wake.replace(Some(wake.clone()));
        let (pending_commands, pending_answers) = Default::default();
        Self {
            channel,
            takeover: Rc::new(takeover),
            wake,
            pending_commands,
            closing: None,
            stopping: false,
            pending_answers,
            successor: None,
        }
    }

    fn handle_command(&mut self, command: AgentCommand, output: &mut DriverOutput) {
        match command {
            AgentCommand::Answer { request, answer } => {
                self.pending_answers.extend(
                    self.channel.open_requests.borrow_mut().remove(&request).map(|sender| (sender, answer)),
                );
            }
            AgentCommand::Interrupt if self.channel.is_followed.get() => {
                self.channel.stop_following(Outcome::Interrupted, "");
            }
            AgentCommand::Interrupt if self.stopping => {}
            AgentCommand::Interrupt => self.cancel_takeover(Outcome::Interrupted, output),
            AgentCommand::StopBackground => {}
            AgentCommand::Configure(_) => {
                self.pending_commands.retain(|held| !matches!(held, AgentCommand::Configure(_)));
                self.pending_commands.insert(0, command);
            }
            command => {
                // From here on the turn that the chat waits for is its own.
                self.channel.is_followed.set(false);
                self.pending_commands.push(command);
                if self.closing.is_none() {
                    self.begin_takeover(CloseMode::WhenIdle);
                }
            }
        }
    }

    fn begin_takeover(&mut self, mode: CloseMode) {
        let takeover = self.takeover.clone();
        let channel = self.channel.clone();
        let (mut result_sender, closing) = oneshot::channel();
        self.closing = Some(closing);
        actix::spawn(async move {
            tokio::select! {
                closed = takeover.close_terminal(mode) => drop(result_sender.send(closed)),
                () = result_sender.closed() => return,
            }
            channel.wake();
        });
    }

    /// A turn that is interrupted in the terminal calls no hook, so this polls for its end.
    fn follow_turn(&self) {
        let takeover = self.takeover.clone();
        let channel = self.channel.clone();
        channel.is_followed.set(true);
        actix::spawn(async move {
            let mut idle_polls = 0;
            while channel.is_followed.get() && idle_polls < MAX_STATUS_POLLS {
                tokio::time::sleep(POLL_INTERVAL).await;
                idle_polls = if takeover.read_status().await.is_none_or(|status| status.is_idle()) {
                    idle_polls + 1
                } else {
                    0
                };
            }
            channel.stop_following(Outcome::Interrupted, "");
        });
    }

    fn cancel_takeover(&mut self, outcome: Outcome, output: &mut DriverOutput) {
        self.pending_commands.retain(|held| matches!(held, AgentCommand::Configure(_)));
        self.stopping = false;
        if self.closing.take().is_some() {
            Turn::default().end(outcome, output);
        }
    }

    fn detach(&self) {
        self.channel.wake.take();
        self.channel.open_requests.take();
        self.channel.is_followed.set(false);
    }
}

#[async_trait(?Send)]
impl AgentProcess for TerminalProcess {
    async fn step(&mut self, commands: Vec<AgentCommand>) -> Result<Step, ProcessLost> {
        if let Some(successor) = &mut self.successor {
            return successor.step(commands).await;
        }
        let mut output = DriverOutput::default();
        output.events = self.channel.events.take();
        let has_request = output.events.iter().any(|event| matches!(event, AgentEvent::InputRequested(_)));
        if has_request && self.closing.is_none() && !self.channel.is_followed.get() {
            self.follow_turn();
        }
        // Only an explicit stop closes the terminal. A watchdog or a daemon shutdown must not.
        if commands.contains(&AgentCommand::StopBackground) && self.channel.is_followed.take() {
            self.stopping = true;
            self.begin_takeover(CloseMode::Immediately);
        }
        commands.into_iter().for_each(|command| self.handle_command(command, &mut output));
        if let Some(closed) = self.closing.as_mut().and_then(|closing| closing.try_recv().ok()) {
            let Takeover { launcher, run, launch, .. } = &*self.takeover;
            let started = match closed {
                Ok(()) => launcher.launch(run, launch, self.wake.clone()).await,
                Err(failure) => Err(failure),
            };
            match started {
                Ok(successor) => {
                    self.detach();
                    if self.stopping {
                        Turn::default().end(Outcome::Interrupted, &mut output);
                    }
                    let mut step = self
                        .successor
                        .insert(successor)
                        .step(std::mem::take(&mut self.pending_commands))
                        .await?;
                    step.events.splice(..0, output.events);
                    return Ok(step);
                }
                Err(failure) => self.cancel_takeover(Outcome::Failed(failure), &mut output),
            }
        }
        Ok(Step { events: output.events, checkpoint: Some(CHECKPOINT.into()) })
    }

    fn confirm_commit(&mut self) {
        self.pending_answers.drain(..).for_each(|(sender, answer)| drop(sender.send(answer)));
        if let Some(successor) = &mut self.successor {
            successor.confirm_commit();
        }
    }

    async fn terminate(mut self: Box<Self>) {
        if let Some(successor) = self.successor.take() {
            return successor.terminate().await;
        }
        self.detach();
    }
}
