//! What the command line shows of schedules without asking the scheduler.

use jiff::tz::TimeZone;
use tetherline_protocol::hub::ScheduleStatus;
use tetherline_protocol::lang::Lang;
use tetherline_runtime::clock;
use tetherline_store::{Connection, jobs};

use super::expression::{CronExpression, parse_zone};
use super::messages::ScheduleError;
use super::time::{format_rfc3339, parse_date_time};
use crate::i18n::to_plain_text;
use crate::model::Job;

const MAX_JOBS_IN_STATUS: usize = 50;

/// The next times of an expression, in RFC 3339. It needs no daemon.
pub fn list_next_run_times(
    expression: &str,
    from: Option<&str>,
    zone: Option<&str>,
    count: usize,
) -> Result<Vec<String>, String> {
    let times = || -> Result<_, ScheduleError> {
        let expression =
            CronExpression::parse(expression, zone.map_or_else(|| Ok(TimeZone::system()), parse_zone)?)?;
        let parse_time = |text: &str| {
            parse_date_time(text, &expression.zone).ok_or_else(|| ScheduleError::InvalidTime(text.to_owned()))
        };
        let from = from.map_or_else(|| Ok(clock::now()), parse_time)?;
        Ok(expression.upcoming(from).take(count).map(|at| format_rfc3339(at, &expression.zone)).collect())
    };
    times().map_err(|error| to_plain_text(&error.localize(Lang::En)))
}

pub fn list_job_statuses(db: &Connection) -> tetherline_store::Result<Vec<ScheduleStatus>> {
    let status = |job: Job| ScheduleStatus {
        description: job.title(),
        id: job.id,
        next: job.state.next,
        last_error: job.state.last_error,
    };
    Ok(jobs::list(db, None, MAX_JOBS_IN_STATUS)?.into_iter().map(status).collect())
}
