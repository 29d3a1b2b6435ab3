//! Computes a job's run times, stores it and formats it.

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tetherline_markup::{escape, fence_command, format_code_block, format_inline_code};
use tetherline_protocol::ids::{BotId, ChatId};
use tetherline_protocol::lang::Lang;
use tetherline_protocol::{MINUTE, Millis};
use tetherline_store::{Connection, jobs};

use super::expression::CronExpression;
use super::messages::{self, ScheduleError};
use super::time::{format_rfc3339, format_times};
use crate::i18n;
use crate::model::{Job, JobAction, JobSchedule, JobSettings, Origin, ShellApproval};

const MAX_DISPLAYED_RUNS: usize = 3;

/// Returns the key that groups the jobs of a chat, including its threads and members' sessions.
pub fn chat_key_of(origin: &Origin) -> String {
    format_chat_key(&origin.bot, &origin.address.chat)
}

fn format_chat_key(bot: &BotId, chat: &ChatId) -> String {
    format!("{bot} {chat}")
}

pub fn migrate_jobs(
    db: &Connection,
    bot: &BotId,
    from: &ChatId,
    to: &ChatId,
) -> tetherline_store::Result<()> {
    for mut job in jobs::list::<Job>(db, Some(&format_chat_key(bot, from)), usize::MAX)? {
        job.origin.address.chat = to.clone();
        if let JobAction::Shell { approval: ShellApproval::Owner(owner), .. } = &mut job.action
            && (&owner.bot, &owner.address.chat) == (bot, from)
        {
            owner.address.chat = to.clone();
        }
        job.save(db)?;
    }
    Ok(())
}

/// Reschedules each overdue recurring job to its next time after `now`.
pub fn skip_missed_runs(db: &Connection, now: Millis) -> tetherline_store::Result<()> {
    for mut job in jobs::list::<Job>(db, None, usize::MAX)? {
        if job.state.next.is_some_and(|next| next <= now) && job.compute_next_run(now).is_ok() {
            job.save(db)?;
        }
    }
    Ok(())
}

impl Job {
    pub fn save(&self, db: &Connection) -> tetherline_store::Result<()> {
        jobs::upsert(
            db,
            &self.id,
            self.chat,
            &chat_key_of(&self.origin),
            self.state.next,
            self.state.running,
            self,
        )
    }

    pub fn is_timer(&self) -> bool {
        matches!(self.schedule, JobSchedule::Once(_))
    }

    pub fn awaits_approval(&self) -> bool {
        matches!(self.action, JobAction::Shell { approval: ShellApproval::Pending, .. })
    }

    pub fn timeout(&self) -> Option<Millis> {
        (self.settings.timeout_mins > 0).then(|| Millis::from(self.settings.timeout_mins) * MINUTE)
    }

    /// `None` for a timer.
    pub fn parse_expression(&self) -> Result<Option<CronExpression>, ScheduleError> {
        match &self.schedule {
            JobSchedule::Cron(text) => CronExpression::parse(text, TimeZone::system()).map(Some),
            JobSchedule::Once(_) => Ok(None),
        }
    }

    /// The period of an `@every` job.
    pub fn period(&self) -> Option<Millis> {
        self.parse_expression().ok()??.period()
    }

    /// Sets `state.next` to the first run after `now`, or to `None` if the job is paused or awaits approval.
    pub fn compute_next_run(&mut self, now: Millis) -> Result<(), ScheduleError> {
        let next = match self.schedule {
            JobSchedule::Once(at) => Some(at),
            JobSchedule::Cron(_) => {
                self.parse_expression()?.and_then(|expression| expression.next_after(now))
            }
        };
        self.state.next = next.filter(|_| !self.settings.paused && !self.awaits_approval());
        Ok(())
    }

    /// Plain text, of one line.
    pub fn title(&self) -> String {
        let (JobAction::Prompt(text) | JobAction::Shell { line: text, .. }) = &self.action;
        let text = if self.settings.description.is_empty() { text } else { &self.settings.description };
        i18n::truncate_redacted(&text.split_whitespace().collect::<Vec<_>>().join(" "), 80)
    }

    /// Markdown, of one line.
    pub fn format_label(&self) -> String {
        format!("{} {}", format_inline_code(&self.id), escape(&self.title()))
    }

    /// Markdown, for a list.
    pub fn format_summary(&self, lang: Lang) -> String {
        format!("{}\n{}", self.format_label(), self.format_status(lang))
    }

    /// Markdown, with all of its prompt or command.
    pub fn format_details(&self, lang: Lang) -> String {
        let text = match &self.action {
            JobAction::Prompt(prompt) if *prompt == self.title() => return self.format_summary(lang),
            JobAction::Prompt(prompt) => format_code_block("", prompt),
            JobAction::Shell { line, .. } => fence_command("sh", line),
        };
        format!("{}\n{text}", self.format_summary(lang))
    }

    /// Returns the job as JSON, with cc-connect's field names.
    pub fn to_json(&self) -> Value {
        let (JobSettings { description, timeout_mins, silent, mute, .. }, zone) =
            (&self.settings, self.zone());
        let time = |at: Option<Millis>| at.map(|at| format_rfc3339(at, &zone));
        let mut fields = json!({
            "id": self.id, "project": self.project, "platform": self.origin.bot.platform(), "chat": self.origin.address.chat,
            "created_by": self.origin.principal_id(), "description": description, "enabled": !self.settings.paused,
            "awaits_approval": self.awaits_approval(), "silent": silent, "mute": mute, "timeout_mins": timeout_mins,
            "session_mode": if self.settings.fresh_session { "new_per_run" } else { "reuse" },
            "next_run": time(self.state.next), "last_run": time(self.state.last_run), "last_error": self.state.last_error,
            "work_dir": self.context.work_dir.as_ref().map(|path| path.to_string_lossy()),
        });
        match &self.schedule {
            JobSchedule::Cron(text) => fields["cron_expr"] = json!(text),
            JobSchedule::Once(at) => fields["scheduled_at"] = json!(time(Some(*at))),
        }
        match &self.action {
            JobAction::Prompt(prompt) => fields["prompt"] = json!(prompt),
            JobAction::Shell { line, .. } => fields["exec"] = json!(line),
        }
        fields
    }

    pub fn zone(&self) -> TimeZone {
        self.parse_expression().ok().flatten().map_or_else(TimeZone::system, |expression| expression.zone)
    }

    fn format_status(&self, lang: Lang) -> String {
        let (schedule, expression) = match &self.schedule {
            JobSchedule::Cron(text) => (format_inline_code(text), self.parse_expression().ok().flatten()),
            JobSchedule::Once(at) if self.state.next.is_none() => {
                (format_times([*at], &self.zone(), lang), None)
            }
            JobSchedule::Once(_) => (messages::once(lang), None),
        };
        let runs = std::iter::successors(self.state.next, |time| expression.as_ref()?.next_after(*time));
        let details = [
            Some(schedule),
            self.state.next.map(|_| {
                messages::next_runs(
                    lang,
                    escape(&format_times(runs.take(MAX_DISPLAYED_RUNS), &self.zone(), lang)),
                )
            }),
            self.context
                .work_dir
                .as_ref()
                .map(|path| messages::in_directory(lang, format_inline_code(&path.to_string_lossy()))),
            self.awaits_approval().then(|| messages::awaits_approval(lang)),
            self.settings.paused.then(|| messages::paused(lang)),
            self.settings.mute.then(|| messages::muted(lang)),
            self.settings.fresh_session.then(|| messages::fresh_each_time(lang)),
            self.state.last_error.as_ref().map(|reason| messages::last_error(lang, escape(reason))),
        ];
        details.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}
