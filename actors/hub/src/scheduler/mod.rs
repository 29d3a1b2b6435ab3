//! Cron jobs and timers. A due job becomes a prompt in the inbox of its chat, whose session runs it like any
//! other, or else a shell command.

mod actor;
pub(crate) mod expression;
mod import;
mod job;
mod management;
mod reports;
mod request;
pub(crate) mod time;

use std::rc::Rc;

use tetherline_markup::format_inline_code;
use tetherline_protocol::hub::{HubError, HubResult};
use tetherline_runtime::actor::{Mailbox, supervise};

use self::actor::{Scheduler, SchedulerMessage};
pub use self::import::{ImportedJob, import_job};
pub(crate) use self::job::migrate_jobs;
pub use self::job::skip_missed_runs;
pub(crate) use self::management::JobCaller;
pub(crate) use self::reports::list_job_statuses;
pub use self::reports::list_next_run_times;
pub use self::request::{NewJob, ScheduleRequest, ScheduleResponse};
pub(crate) use self::time::{is_time_expression, parse_duration};
use crate::access::AccessControl;
use crate::daemon_state::DaemonState;
use crate::i18n::schedule as messages;
use crate::model::Origin;
use crate::outbox::BotRegistry;
use crate::persistence::Database;

pub(crate) struct SchedulerDependencies {
    pub daemon: Rc<DaemonState>,
    pub database: Database,
    pub access: Rc<AccessControl>,
    pub bots: Rc<BotRegistry>,
}

/// The address of the scheduler actor.
#[derive(Clone)]
pub(crate) struct SchedulerHandle(Mailbox<SchedulerMessage>);

impl SchedulerHandle {
    pub fn start(dependencies: SchedulerDependencies) -> Self {
        Self(supervise::<Scheduler>("scheduler", Rc::new(dependencies)))
    }

    /// Error messages are Markdown.
    pub async fn handle_request(
        &self,
        caller: JobCaller,
        request: ScheduleRequest,
    ) -> HubResult<ScheduleResponse> {
        self.0
            .call(|reply| SchedulerMessage::Request(Box::new((caller, request)), reply))
            .await
            .map_err(to_hub_error)?
    }

    /// Must be called once for each prompt of `job`, with the reason if it failed.
    pub fn report_turn_end(&self, job: String, error: Option<String>) {
        self.0.send_unbounded(SchedulerMessage::TurnEnded { job, error });
    }
}

impl SchedulerDependencies {
    /// Formats `command` as inline code with the command prefix of the platform of `origin`.
    fn format_command(&self, origin: &Origin, command: &str) -> String {
        format_inline_code(&command.replacen(
            '/',
            self.bots.get(&origin.bot).capabilities().command_prefix,
            1,
        ))
    }
}

fn to_hub_error(error: impl ToString) -> HubError {
    HubError::Failed(error.to_string())
}
