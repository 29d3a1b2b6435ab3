//! The scheduler actor. It keeps no job in memory, only a timer for the earliest one.
//!
//! A job's next time advances in the commit that puts its prompt into a session's inbox, so each due time
//! fires exactly once despite crashes. A crash loses only running shell commands, and their chats are
//! notified.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tetherline_markup::{escape, format_code_block};
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::{HubResult, Role};
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::actor::{Mailbox, Reply, SupervisedActor, Task};
use tetherline_runtime::clock;
use tetherline_store::{StoreError, chats, jobs};
use tokio::sync::Semaphore;

use super::management::JobCaller;
use super::request::{ScheduleRequest, ScheduleResponse};
use super::time::format_times;
use super::{SchedulerDependencies, messages};
use crate::model::{
    AutomatedPrompt, InboxItem, Job, JobAction, JobSettings, Origin, OutboundText, PromptSource, RoleSource,
    ShellApproval,
};
use crate::notification::{JobProcesses, Notification};
use crate::persistence::{UnitOfWork, list_pending_tasks};
use crate::subprocess::{self, ShellProcess};
use crate::{hooks, i18n};

const FAILURES_BEFORE_PAUSE: u32 = 3;
/// A run that starts later than this after its due time is announced as late.
const LATE_THRESHOLD: Millis = 2 * MINUTE;
const MAX_CONCURRENT_SHELLS: usize = 8;
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;

pub(super) struct Scheduler {
    pub(super) dependencies: Rc<SchedulerDependencies>,
    mailbox: Mailbox<SchedulerMessage>,
    /// The shell commands that are running, by job.
    pub(super) running_shells: HashMap<String, Task>,
    shell_permits: Rc<Semaphore>,
    timer: Option<Task>,
}

pub(super) enum SchedulerMessage {
    TimerElapsed,
    Request(Box<(JobCaller, ScheduleRequest)>, Reply<HubResult<ScheduleResponse>>),
    /// A prompt's turn has ended, and the session has reported its outcome to the chat.
    TurnEnded {
        job: String,
        error: Option<String>,
    },
    ShellEnded {
        job: String,
        result: std::io::Result<subprocess::CommandOutput>,
        /// Set if the command left processes running.
        background: Option<Box<ShellProcess>>,
    },
}

impl SupervisedActor for Scheduler {
    type Args = Rc<SchedulerDependencies>;
    type Message = SchedulerMessage;

    async fn start(
        dependencies: &Rc<SchedulerDependencies>,
        mailbox: &Mailbox<SchedulerMessage>,
    ) -> anyhow::Result<Self> {
        let shell_permits = Rc::new(Semaphore::new(MAX_CONCURRENT_SHELLS));
        let mut scheduler = Self {
            dependencies: dependencies.clone(),
            mailbox: mailbox.clone(),
            running_shells: HashMap::new(),
            shell_permits,
            timer: None,
        };
        for job in dependencies.database.read(jobs::list_running::<Job>).await? {
            let reason = messages::interrupted(job.lang);
            scheduler.finish_shell_run(job, String::new(), Some(reason)).await?;
        }
        scheduler.reset_timer().await?;
        Ok(scheduler)
    }

    async fn handle(&mut self, message: SchedulerMessage) -> anyhow::Result<()> {
        match message {
            SchedulerMessage::TimerElapsed => self.run_next_due_job().await?,
            SchedulerMessage::Request(payload, reply) => {
                let (caller, request) = *payload;
                drop(reply.send(self.handle_request(&caller, request).await));
            }
            SchedulerMessage::TurnEnded { job, error } => {
                if let Some(job) = self.load_job(&job).await? {
                    self.record_result(job, error, UnitOfWork::default()).await?;
                }
            }
            SchedulerMessage::ShellEnded { job, result, background } => {
                self.running_shells.remove(&job);
                if let Some(job) = self.load_job(&job).await? {
                    let (output, error) = format_shell_result(&job, result);
                    let chat = job.chat;
                    let origin = job.origin.without_message();
                    let label = job.format_label();
                    let is_muted = job.settings.mute;
                    self.finish_shell_run(job, output, error).await?;
                    if let Some(process) = background {
                        let processes = Box::new(JobProcesses { origin, process: *process, label, is_muted });
                        self.dependencies.database.notify(Notification::JobLeftProcesses { chat, processes });
                    }
                }
            }
        }
        Ok(self.reset_timer().await?)
    }
}

impl Scheduler {
    pub(super) async fn load_job(&self, id: &str) -> Result<Option<Job>, StoreError> {
        let id = id.to_owned();
        self.dependencies.database.read(move |db| jobs::get(db, &id)).await
    }

    pub(super) fn get_role(&self, project: &str, origin: &Origin) -> Option<Role> {
        self.dependencies.access.get_role(self.dependencies.daemon.config().find_project(project)?, origin)
    }

    async fn reset_timer(&mut self) -> Result<(), StoreError> {
        let next = self.dependencies.database.read(jobs::get_next_run_time).await?;
        let is_enabled =
            !self.dependencies.daemon.is_terminal_only() && !self.dependencies.daemon.is_draining();
        self.timer = next.filter(|_| is_enabled).map(|next| {
            self.mailbox.spawn_and_send(async move {
                clock::sleep_until(next).await;
                SchedulerMessage::TimerElapsed
            })
        });
        Ok(())
    }

    /// Runs one due job per message, so that many due jobs do not delay user requests.
    async fn run_next_due_job(&mut self) -> Result<(), StoreError> {
        let now = clock::now();
        let Some(mut job) =
            self.dependencies.database.read(move |db| jobs::find_next_due::<Job>(db, now)).await?
        else {
            return Ok(());
        };
        let due = job.state.next.unwrap_or(now);
        match job.parse_expression() {
            // However many times were missed, the next is after now.
            Ok(expression) => {
                job.state.next = expression.and_then(|expression| expression.next_after_run(due, now))
            }
            Err(error) => {
                let reason = error.localize(job.lang);
                return self.pause_job(job, &reason, UnitOfWork::default()).await;
            }
        }
        self.run_job(job, due, UnitOfWork::default()).await
    }

    pub(super) async fn run_job(
        &mut self,
        mut job: Job,
        due: Millis,
        mut unit: UnitOfWork,
    ) -> Result<(), StoreError> {
        let lang = job.lang;
        let now = clock::now();
        let source = PromptSource::Job(job.id.clone());
        if !self.is_authorized_to_run(&job) {
            return self.pause_job(job, &messages::lost_rights(lang), unit).await;
        }
        let has_runner = self
            .dependencies
            .daemon
            .config()
            .find_project(&job.project)
            .is_some_and(|project| !project.runners.is_empty());
        if has_runner && matches!(job.action, JobAction::Shell { .. }) {
            return self.pause_job(job, &messages::no_remote_shell(lang), unit).await;
        }
        let chat = job.chat;
        let read = move |db: &_| Ok((list_pending_tasks(db, chat)?, chats::get(db, chat)?));
        let (pending, row) = self.dependencies.database.read(read).await?;
        if job.state.running || pending.iter().any(|task| task.source == source) {
            if !std::mem::replace(&mut job.state.skip_notified, true) {
                enqueue_notice(&mut unit, &job, messages::skipped(lang, job.format_label()));
            }
            return self.save_job(job, unit).await;
        }
        if now - due > LATE_THRESHOLD && !job.settings.mute {
            enqueue_notice(
                &mut unit,
                &job,
                messages::starting_late(
                    lang,
                    job.format_label(),
                    escape(&format_times([due], &job.zone(), lang)),
                ),
            );
        } else if !job.settings.silent && !job.settings.mute {
            enqueue_notice(&mut unit, &job, messages::starting(lang, job.format_label()));
        }
        job.state.last_run = Some(now);
        job.state.skip_notified = false;
        if let Some(row) = row {
            unit.emit_hook(hooks::build_event(
                &self.dependencies.daemon.config(),
                "cron.triggered",
                &job.project,
                &row.key,
                &job.origin.user,
                &job.title(),
            ));
        }
        unit.require_sync();
        match job.action.clone() {
            JobAction::Prompt(prompt) => {
                let JobSettings { timeout_mins, mute, .. } = job.settings;
                let project = job.project.clone();
                let fresh_session = job.settings.fresh_session.then(|| job.title());
                let task = AutomatedPrompt {
                    project,
                    prompt,
                    fresh_session,
                    timeout_mins,
                    mute,
                    context: job.context.clone(),
                    source,
                };
                unit.add_inbox_item(chat, InboxItem::from_task(&job.origin, task, now));
                self.save_or_delete_job(job, unit).await
            }
            JobAction::Shell { line, .. } => {
                job.state.running = true;
                self.save_job(job.clone(), unit).await?;
                self.start_shell(&job, &line);
                Ok(())
            }
        }
    }

    /// Whether the creator and the approver of `job` still have the required roles.
    fn is_authorized_to_run(&self, job: &Job) -> bool {
        let is_admitted = self.get_role(&job.project, &job.origin).is_some();
        match &job.action {
            JobAction::Prompt(_) => is_admitted,
            JobAction::Shell { approval: ShellApproval::CommandLine, .. } => {
                self.dependencies.daemon.config().find_project(&job.project).is_some()
            }
            JobAction::Shell { approval: ShellApproval::Owner(owner), .. } => {
                is_admitted && self.get_role(&job.project, owner) == Some(Role::Owner)
            }
            JobAction::Shell { approval: ShellApproval::Pending, .. } => false,
        }
    }

    fn start_shell(&mut self, job: &Job, line: &str) {
        let config = self.dependencies.daemon.config();
        let work_dir = config
            .find_project(&job.project)
            .map(|project| job.context.get_work_dir(project))
            .unwrap_or_default();
        let command = subprocess::build_shell_command(&config, line, &work_dir);
        let permits = self.shell_permits.clone();
        let id = job.id.clone();
        let timeout = job.timeout().map_or(Duration::MAX, clock::to_duration);
        let shutdown_token = self.dependencies.daemon.shutdown_token().clone();
        let running = self.mailbox.spawn_and_send(async move {
            let _permit = permits.acquire().await;
            let run_command = async {
                let mut process = ShellProcess::spawn(&command, MAX_OUTPUT_BYTES)?;
                let output = process.wait_for_shell(timeout).await?;
                Ok((output, process.has_background_processes().then(|| Box::new(process))))
            };
            match shutdown_token.run_until_cancelled(run_command).await {
                Some(Ok((output, background))) => {
                    SchedulerMessage::ShellEnded { job: id, result: Ok(output), background }
                }
                Some(Err(error)) => {
                    SchedulerMessage::ShellEnded { job: id, result: Err(error), background: None }
                }
                // It stays stored as running, so the next daemon reports it.
                None => std::future::pending().await,
            }
        });
        self.running_shells.insert(job.id.clone(), running);
    }

    async fn finish_shell_run(
        &self,
        mut job: Job,
        output: String,
        error: Option<String>,
    ) -> Result<(), StoreError> {
        let mut unit = UnitOfWork::default();
        match &error {
            Some(reason) => enqueue_notice(
                &mut unit,
                &job,
                format!("{}\n{output}", messages::failed(job.lang, job.format_label(), escape(reason))),
            ),
            None if job.settings.mute || output.is_empty() => {}
            None => enqueue_notice(&mut unit, &job, format!("{}\n{output}", job.format_label())),
        }
        job.state.running = false;
        self.record_result(job, error, unit).await
    }

    async fn record_result(
        &self,
        mut job: Job,
        error: Option<String>,
        unit: UnitOfWork,
    ) -> Result<(), StoreError> {
        job.state.consecutive_failures = if error.is_some() { job.state.consecutive_failures + 1 } else { 0 };
        job.state.last_error = error.map(|reason| i18n::truncate_redacted(&reason, 200));
        if job.state.consecutive_failures >= FAILURES_BEFORE_PAUSE && !job.settings.paused {
            let reason = messages::consecutive_failures_notice(job.lang, job.state.consecutive_failures);
            return self.pause_job(job, &reason, unit).await;
        }
        self.save_or_delete_job(job, unit).await
    }

    async fn pause_job(&self, mut job: Job, reason: &str, mut unit: UnitOfWork) -> Result<(), StoreError> {
        job.settings.paused = true;
        job.state.next = None;
        let command = self.dependencies.format_command(&job.origin, &format!("/cron enable {}", job.id));
        enqueue_notice(&mut unit, &job, messages::paused_for(job.lang, job.format_label(), reason, command));
        self.save_job(job, unit).await
    }

    async fn save_job(&self, job: Job, mut unit: UnitOfWork) -> Result<(), StoreError> {
        unit.write(move |db| job.save(db));
        unit.commit(&self.dependencies.database).await
    }

    /// Saves a recurring job; deletes a one-time job, which has run.
    async fn save_or_delete_job(&self, job: Job, mut unit: UnitOfWork) -> Result<(), StoreError> {
        if !job.is_timer() {
            return self.save_job(job, unit).await;
        }
        unit.write(move |db| jobs::remove(db, &job.id));
        unit.commit(&self.dependencies.database).await
    }
}

fn enqueue_notice(unit: &mut UnitOfWork, job: &Job, markdown: String) {
    unit.enqueue_outbound(
        &job.origin.bot,
        &job.origin.address,
        OutboundText::new(Purpose::Notice, job.lang, markdown),
    );
}

/// Returns a command's output as Markdown, and the failure reason if it failed.
fn format_shell_result(
    job: &Job,
    result: std::io::Result<subprocess::CommandOutput>,
) -> (String, Option<String>) {
    let result = match result {
        Ok(result) => result,
        Err(error) => return (String::new(), Some(error.to_string())),
    };
    let truncation_notice = if result.is_truncated { messages::output_cut(job.lang) } else { String::new() };
    let output = if result.stdout.trim().is_empty() {
        truncation_notice
    } else {
        format!("{}\n{truncation_notice}", format_code_block("", &result.stdout))
    };
    let error = match result.status {
        Some(status) => (!status.success()).then(|| messages::exited(job.lang, status)),
        None => Some(messages::timed_out(job.lang, job.settings.timeout_mins)),
    };
    (output, error)
}
