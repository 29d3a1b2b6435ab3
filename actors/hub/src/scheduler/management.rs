//! Job creation, listing, editing and deletion, with authorization and chat notifications.

use jiff::tz::TimeZone;
use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::chat::{ButtonStyle, Purpose};
use tetherline_protocol::hub::{HubError, HubResult, Role};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::{MINUTE, Millis};
use tetherline_runtime::clock;
use tetherline_store::jobs;

use super::actor::Scheduler;
use super::job::chat_key_of;
use super::request::{self, NewJob, ScheduleRequest, ScheduleResponse};
use super::time::parse_future_time;
use super::{messages, to_hub_error};
use crate::access::find_owner_chats;
use crate::model::{
    ActingContext, DEFAULT_TIMEOUT_MINS, Job, JobAction, JobSchedule, JobSettings, JobState, OutboundText,
    RoleSource, ShellApproval, build_command_button,
};
use crate::persistence::UnitOfWork;

const MAX_JOBS_PER_CHAT: usize = 100;
const MAX_LISTED_JOBS: usize = 1000;
const MAX_TEXT_BYTES: usize = 32 * 1024;

pub enum JobCaller {
    /// The owner, with the chat that a new job is for.
    CommandLine(Option<ActingContext>),
    User(ActingContext),
    /// Has the rights of the user whose turn it runs, except an owner's rights over shell jobs.
    Agent(ActingContext),
}

impl JobCaller {
    fn context(&self) -> Option<&ActingContext> {
        match self {
            Self::CommandLine(context) => context.as_ref(),
            Self::User(context) | Self::Agent(context) => Some(context),
        }
    }

    /// The command line and agents are answered in English.
    fn lang(&self) -> Lang {
        if let Self::User(context) = self { context.lang } else { Lang::En }
    }

    fn name(&self) -> String {
        match self {
            Self::CommandLine(_) => "cli".to_owned(),
            Self::User(context) => context.origin.principal_id(),
            Self::Agent(context) => format!("agent of {}", context.origin.principal_id()),
        }
    }
}

impl Scheduler {
    /// Handles `request` for `caller`. Error messages are Markdown.
    pub(super) async fn handle_request(
        &mut self,
        caller: &JobCaller,
        request: ScheduleRequest,
    ) -> HubResult<ScheduleResponse> {
        let lang = caller.lang();
        let now = clock::now();
        let mut unit = UnitOfWork::default();
        let owners_only = || HubError::Refused(messages::owners_only(lang));
        let (action, heading, job) = match request {
            ScheduleRequest::List { timers, project } => {
                return self.list_jobs(caller, timers, project).await;
            }
            ScheduleRequest::Info { id } => {
                return self
                    .find_manageable_job(caller, &id)
                    .await
                    .map(|job| build_response(job.format_details(lang), &job));
            }
            ScheduleRequest::Add(new) => {
                let job = self.create_job(caller, *new).await?;
                self.notify_chats(&mut unit, caller, &job, messages::added_by_agent).await?;
                ("job.add", messages::added(lang), job)
            }
            ScheduleRequest::Edit { id, field, value } => {
                let mut job = self.find_manageable_job(caller, &id).await?;
                let was_paused = job.settings.paused;
                let period = job.period();
                request::edit_field(&mut job, &field, &value, now, lang).map_err(HubError::Refused)?;
                job.context.is_external |= caller.context().is_some_and(|seat| seat.job_context.is_external);
                let is_pause_only = job.settings.paused && !was_paused;
                // A job that awaits approval must not differ from its approval message.
                if matches!(job.action, JobAction::Shell { .. }) && !is_pause_only {
                    self.get_grantable_approval(caller, &job.project)
                        .filter(|_| !job.awaits_approval())
                        .ok_or_else(owners_only)?;
                }
                check_limits(caller, &job, period)?;
                if matches!(caller, JobCaller::Agent(_)) {
                    self.notify_chats(&mut unit, caller, &job, messages::changed_by_agent).await?;
                }
                ("job.edit", messages::changed(lang), job)
            }
            ScheduleRequest::Approve { id } => {
                let mut job = self.find_manageable_job(caller, &id).await?;
                let granted = self.get_grantable_approval(caller, &job.project).ok_or_else(owners_only)?;
                if let JobAction::Shell { approval, .. } = &mut job.action {
                    *approval = granted;
                    job.compute_next_run(now).map_err(|error| HubError::Refused(error.localize(lang)))?;
                }
                ("job.approve", messages::approved(lang), job)
            }
            ScheduleRequest::Run { id } => {
                let job = self.find_manageable_job(caller, &id).await?;
                if matches!(job.action, JobAction::Shell { .. }) {
                    self.get_grantable_approval(caller, &job.project)
                        .filter(|_| !job.awaits_approval())
                        .ok_or_else(owners_only)?;
                }
                // Otherwise a job whose turn runs the job again would loop without pause.
                if matches!(caller, JobCaller::Agent(_))
                    && job.state.last_run.is_some_and(|last| now - last < MINUTE)
                {
                    return Err(HubError::Refused(messages::too_often(lang)));
                }
                let response = build_response(messages::started_now(lang, format_inline_code(&job.id)), &job);
                unit.record_audit(Some(&job.project), caller.name(), "job.run", &job.id);
                return self.run_job(job, now, unit).await.map(|()| response).map_err(to_hub_error);
            }
            ScheduleRequest::Delete { id } => {
                let job = self.find_manageable_job(caller, &id).await?;
                let response = build_response(messages::deleted(lang, job.format_label()), &job);
                self.running_shells.remove(&job.id);
                if matches!(caller, JobCaller::Agent(_)) {
                    let notice = OutboundText::new(
                        Purpose::Notice,
                        job.lang,
                        messages::deleted(job.lang, job.format_label()),
                    );
                    unit.enqueue_outbound(&job.origin.bot, &job.origin.address, notice);
                }
                unit.record_audit(Some(&job.project), caller.name(), "job.delete", &job.id);
                unit.write(move |db| jobs::remove(db, &job.id));
                return unit
                    .commit(&self.dependencies.database)
                    .await
                    .map(|()| response)
                    .map_err(to_hub_error);
            }
        };
        let heading = if job.awaits_approval() { String::new() } else { heading };
        let response = build_response(format!("{heading}\n{}", job.format_details(lang)), &job);
        unit.record_audit(Some(&job.project), caller.name(), action, &job.to_json().to_string());
        unit.write(move |db| job.save(db));
        unit.require_sync();
        unit.commit(&self.dependencies.database).await.map(|()| response).map_err(to_hub_error)
    }

    async fn create_job(&self, caller: &JobCaller, new: NewJob) -> HubResult<Job> {
        let lang = caller.lang();
        let now = clock::now();
        let config = self.dependencies.daemon.config();
        let reject = |reason: String| Err(HubError::Refused(reason));
        let Some((context, project)) =
            caller.context().and_then(|context| Some((context, config.find_project(&context.project)?)))
        else {
            return reject(messages::lost_rights(lang));
        };
        if !matches!(caller, JobCaller::CommandLine(_)) {
            if self.dependencies.access.get_role(project, &context.origin) < Some(Role::Member) {
                return reject(messages::members_only(lang));
            } else if self.load_jobs(Some(chat_key_of(&context.origin))).await?.len() >= MAX_JOBS_PER_CHAT {
                return reject(messages::too_many(lang, MAX_JOBS_PER_CHAT));
            }
        }
        let non_empty =
            |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let schedule = match (
            non_empty(new.cron),
            non_empty(new.at).map(|at| parse_future_time(&at, now, &TimeZone::system())),
        ) {
            (Some(cron), None) => JobSchedule::Cron(cron),
            (None, Some(Ok(at))) => JobSchedule::Once(at),
            (None, Some(Err(error))) => return reject(error.localize(lang)),
            _ => return reject(messages::needs_one_time(lang)),
        };
        let action = match (non_empty(new.prompt), non_empty(new.exec)) {
            (Some(prompt), None) => JobAction::Prompt(prompt),
            (None, Some(_)) if !project.runners.is_empty() => return reject(messages::no_remote_shell(lang)),
            (None, Some(line)) => JobAction::Shell {
                line,
                approval: self
                    .get_grantable_approval(caller, &project.name)
                    .unwrap_or(ShellApproval::Pending),
            },
            _ => return reject(messages::needs_one_action(lang)),
        };
        let settings = JobSettings {
            description: new.description,
            fresh_session: config.cron.new_session_per_run,
            timeout_mins: new.timeout_mins.unwrap_or(DEFAULT_TIMEOUT_MINS),
            silent: new.silent || config.cron.silent,
            mute: new.mute,
            paused: false,
        };
        let ActingContext { chat, origin, lang: chat_lang, .. } = context;
        let id = self.generate_job_id().await?;
        let origin = origin.without_message();
        let project = project.name.clone();
        let mut job = Job {
            id,
            chat: *chat,
            origin,
            project,
            context: context.job_context.clone(),
            lang: *chat_lang,
            schedule,
            action,
            settings,
            state: JobState::default(),
        };
        if let Some(mode) = non_empty(new.session_mode) {
            request::edit_field(&mut job, "session_mode", &mode, now, lang).map_err(HubError::Refused)?;
        }
        job.compute_next_run(now).map_err(|error| HubError::Refused(error.localize(lang)))?;
        check_limits(caller, &job, None).map(|()| job)
    }

    async fn generate_job_id(&self) -> HubResult<String> {
        loop {
            let id = format!("{:08x}", rand::random::<u32>());
            if self.load_job(&id).await.map_err(to_hub_error)?.is_none() {
                return Ok(id);
            }
        }
    }

    /// A job that an agent made or changed is shown to its chat, and one that needs approval to owners too.
    async fn notify_chats(
        &self,
        unit: &mut UnitOfWork,
        caller: &JobCaller,
        job: &Job,
        heading: fn(Lang) -> String,
    ) -> HubResult<()> {
        let dependencies = &self.dependencies;
        let lang = job.lang;
        let by_agent = matches!(caller, JobCaller::Agent(_));
        let mut recipients = if by_agent { vec![job.origin.clone()] } else { Vec::new() };
        let config = dependencies.daemon.config();
        if let Some(project) = config.find_project(&job.project).filter(|_| job.awaits_approval())
            && dependencies.access.get_role(project, &job.origin) != Some(Role::Owner)
        {
            recipients.extend(
                find_owner_chats(&dependencies.database, &dependencies.access, &[project])
                    .await
                    .map_err(to_hub_error)?
                    .into_iter()
                    .map(|(_, owner)| owner),
            );
        }
        for recipient in recipients {
            let approve = format!("/cron approve {}", job.id);
            let delete = format!("/cron del {}", job.id);
            let mut buttons =
                vec![build_command_button(messages::delete_button(lang), &delete, ButtonStyle::Danger)];
            let heading = if job.awaits_approval() {
                buttons.insert(
                    0,
                    build_command_button(messages::approve_button(lang), &approve, ButtonStyle::Primary),
                );
                let requester =
                    if by_agent { messages::the_agent(lang) } else { escape(&job.origin.user.name) };
                messages::asks_approval(lang, requester, dependencies.format_command(&recipient, &approve))
            } else {
                heading(lang)
            };
            let text = OutboundText {
                buttons,
                ..OutboundText::new(Purpose::Notice, lang, format!("{heading}\n{}", job.format_details(lang)))
            };
            unit.enqueue_outbound(&recipient.bot, &recipient.address, text);
        }
        Ok(())
    }

    async fn list_jobs(
        &self,
        caller: &JobCaller,
        timers: bool,
        project: Option<String>,
    ) -> HubResult<ScheduleResponse> {
        let lang = caller.lang();
        let mut jobs = self.load_jobs(caller.context().map(|context| chat_key_of(&context.origin))).await?;
        let matches_project =
            |job: &Job| project.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&job.project));
        let may_see = |job: &Job| {
            caller.context().is_none_or(|context| {
                self.get_role(&job.project, &context.origin).is_some()
                    || (self.is_orphan(job) && job.origin.is_same_user(&context.origin))
            })
        };
        jobs.retain(|job| job.is_timer() == timers && matches_project(job) && may_see(job));
        let unlisted = jobs.len().saturating_sub(MAX_LISTED_JOBS);
        jobs.truncate(MAX_LISTED_JOBS);
        let mut lines: Vec<_> = jobs.iter().map(|job| job.format_summary(lang)).collect();
        lines.extend((unlisted > 0).then(|| messages::and_more(lang, unlisted)));
        lines.extend(jobs.is_empty().then(|| messages::no_jobs(lang)));
        Ok(ScheduleResponse { text: lines.join("\n\n"), jobs: jobs.iter().map(Job::to_json).collect() })
    }

    /// Whether the job's project was removed from the config. Such a job no longer runs, but its creator can
    /// delete it.
    fn is_orphan(&self, job: &Job) -> bool {
        self.dependencies.daemon.config().find_project(&job.project).is_none()
    }

    async fn load_jobs(&self, chat_key: Option<String>) -> HubResult<Vec<Job>> {
        self.dependencies
            .database
            .read(move |db| jobs::list(db, chat_key.as_deref(), usize::MAX))
            .await
            .map_err(to_hub_error)
    }

    /// Finds job `id` if `caller` is its creator or an owner of its project. An agent finds only the jobs of
    /// its own chat.
    async fn find_manageable_job(&self, caller: &JobCaller, id: &str) -> HubResult<Job> {
        let is_permitted =
            |job: &Job, context: &ActingContext| match self.get_role(&job.project, &context.origin) {
                Some(Role::Owner) => true,
                role => (role.is_some() || self.is_orphan(job)) && job.origin.is_same_user(&context.origin),
            };
        let may_manage = |job: &Job| match caller {
            JobCaller::CommandLine(_) => true,
            JobCaller::User(context) => is_permitted(job, context),
            JobCaller::Agent(context) => {
                is_permitted(job, context) && chat_key_of(&job.origin) == chat_key_of(&context.origin)
            }
        };
        let job = self.load_job(&id.trim().to_lowercase()).await.map_err(to_hub_error)?;
        job.filter(may_manage)
            .ok_or_else(|| HubError::NotFound(messages::no_such_job(caller.lang(), format_inline_code(id))))
    }

    /// Returns the approval that `caller` can give to a shell job in `project`.
    fn get_grantable_approval(&self, caller: &JobCaller, project: &str) -> Option<ShellApproval> {
        match caller {
            JobCaller::CommandLine(_) => Some(ShellApproval::CommandLine),
            JobCaller::User(ActingContext { origin, .. })
                if self.get_role(project, origin) == Some(Role::Owner) =>
            {
                Some(ShellApproval::Owner(Box::new(origin.without_message())))
            }
            JobCaller::User(_) | JobCaller::Agent(_) => None,
        }
    }
}

/// Checks the text size and minimum period of `job`. An unchanged `earlier_period`, set on the command line,
/// is allowed.
fn check_limits(caller: &JobCaller, job: &Job, earlier_period: Option<Millis>) -> HubResult<()> {
    let (JobAction::Prompt(text) | JobAction::Shell { line: text, .. }) = &job.action;
    let period = job.period().filter(|period| Some(*period) != earlier_period);
    if text.len() + job.settings.description.len() > MAX_TEXT_BYTES {
        Err(HubError::Refused(messages::too_long(caller.lang(), MAX_TEXT_BYTES)))
    } else if period.is_some_and(|period| period < MINUTE) && !matches!(caller, JobCaller::CommandLine(_)) {
        Err(HubError::Refused(messages::too_often(caller.lang())))
    } else {
        Ok(())
    }
}

fn build_response(markdown: String, job: &Job) -> ScheduleResponse {
    ScheduleResponse { text: markdown, jobs: vec![job.to_json()] }
}
