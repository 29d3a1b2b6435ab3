//! Shell commands and the processes that they leave running. They belong to a conversation until `/stop`.

use tetherline_protocol::ids::ConversationId;
use tetherline_store::inbox::{self, InboxStatus};
use tokio::sync::oneshot;

use super::tasks::Completion;
use super::{ChatSession, SessionError, SessionResult};
use crate::i18n;
use crate::model::{InboxId, Origin};
use crate::notification::JobProcesses;
use crate::subprocess::ShellProcess;

const MAX_BACKGROUND_SHELLS: usize = 16;

/// Dropping it stops the command.
pub(super) struct RunningShell {
    pub conversation: ConversationId,
    origin: Origin,
    stop_signal: oneshot::Sender<()>,
}

/// The processes that outlived a shell.
pub struct BackgroundProcesses {
    pub process: ShellProcess,
    /// From [`ChatSession::register_shell`].
    pub stop_signal: oneshot::Receiver<()>,
    /// Names the command, in Markdown.
    pub label: String,
}

impl ChatSession {
    /// Returns a receiver that completes when `/stop` or `/delete` reaches `conversation`.
    pub fn register_shell(
        &mut self,
        conversation: &ConversationId,
        origin: &Origin,
    ) -> oneshot::Receiver<()> {
        let (stop_signal, receiver) = oneshot::channel();
        self.shells.retain(|shell| !shell.stop_signal.is_closed());
        self.shells.push(RunningShell {
            conversation: conversation.clone(),
            origin: origin.clone(),
            stop_signal,
        });
        receiver
    }

    pub fn has_shells(&self, conversation: &ConversationId) -> bool {
        self.shells.iter().any(|shell| shell.conversation == *conversation && !shell.stop_signal.is_closed())
    }

    /// Stops the shell commands of `conversation` whose sender `matches` accepts. Returns how many ran.
    pub fn stop_shells(&mut self, conversation: &ConversationId, matches: impl Fn(&Origin) -> bool) -> usize {
        let stopped =
            self.shells.extract_if(.., |shell| shell.conversation == *conversation && matches(&shell.origin));
        stopped.filter(|shell| !shell.stop_signal.is_closed()).count()
    }

    /// Keeps `processes` until they exit or are stopped. The inbox row `row` stays until then, so that
    /// the chat is notified after a crash too.
    pub fn watch_background_processes(
        &mut self,
        row: Option<InboxId>,
        origin: &Origin,
        processes: BackgroundProcesses,
    ) -> SessionResult {
        let language = self.get_language();
        if self.shells.iter().filter(|shell| !shell.stop_signal.is_closed()).count() > MAX_BACKGROUND_SHELLS {
            return Err(i18n::too_many_commands(language).into());
        }
        let origin = Box::new(origin.without_message());
        if let Some(row) = row {
            let origin = origin.clone();
            self.uncommitted.unit.write(move |db| inbox::update(db, row, InboxStatus::Running, &*origin));
        }
        let BackgroundProcesses { mut process, stop_signal, label } = processes;
        let shutdown_token = self.dependencies.daemon.shutdown_token().clone();
        self.tasks.add(async move {
            let notice = tokio::select! {
                () = process.wait_for_tree() => None,
                _ = stop_signal => {
                    process.terminate().await;
                    Some(i18n::background_stopped(language, label))
                }
                () = shutdown_token.cancelled() => Some(i18n::background_ended_with_daemon(language, label)),
            };
            Completion::BackgroundProcessesEnded { row, origin, notice }
        });
        Ok(())
    }

    pub(super) async fn adopt_job_processes(&mut self, job: JobProcesses) -> SessionResult {
        let JobProcesses { origin, process, label, is_muted } = job;
        let adopt = async {
            let (conversation, _) = self.resolve_recipient(None).await?;
            let stop_signal = self.register_shell(&conversation, &origin);
            self.watch_background_processes(
                None,
                &origin,
                BackgroundProcesses { process, stop_signal, label: label.clone() },
            )?;
            Ok(conversation)
        };
        match adopt.await {
            Ok(_) if is_muted => {}
            Ok(conversation) => {
                self.reply(
                    &origin,
                    format!("{label}\n{}", i18n::shell_in_background(self.get_language(), conversation)),
                );
            }
            Err(SessionError::Rejected(reason)) => self.reply(&origin, reason),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
