//! `/cron` and `/timer`.

use super::CommandContext;
use crate::i18n;
use crate::model::{ActingContext, JobContext, input_parser};
use crate::scheduler::{self, JobCaller, NewJob, ScheduleRequest};
use crate::session::{ChatSession, CommandResult, TaskOrder};

pub async fn manage_jobs(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (subcommand, rest) = context.split_subcommand();
    let request = match subcommand.as_str() {
        "add" | "addexec" => {
            let (expression, text) = split_expression(rest);
            build_add_request(
                &subcommand,
                text,
                NewJob { cron: Some(expression.to_owned()), ..NewJob::default() },
            )
        }
        _ => parse_management_request(&subcommand, rest, false),
    };
    let usage = i18n::schedule::cron_usage(context.language, context.get_command_prefix(session));
    send_request(session, context, request.ok_or(usage)?)
}

pub async fn manage_timers(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (subcommand, rest) = context.split_subcommand();
    let request = parse_management_request(&subcommand, rest, true).or_else(|| {
        let (at, text) = split_time(if subcommand.starts_with("add") { rest } else { &context.arguments });
        build_add_request(&subcommand, text, NewJob { at: Some(at.to_owned()), ..NewJob::default() })
    });
    let usage = i18n::schedule::timer_usage(context.language, context.get_command_prefix(session));
    send_request(session, context, request.ok_or(usage)?)
}

/// Runs as a command task, so that a crash cannot add or run a job twice.
fn send_request(
    session: &mut ChatSession,
    context: &CommandContext,
    request: ScheduleRequest,
) -> CommandResult {
    let caller = JobCaller::User(ActingContext {
        chat: session.chat().id,
        origin: context.origin().clone(),
        project: context.project.name.clone(),
        job_context: JobContext {
            work_dir: context.get_conversation(session)?.state().work_dir.clone(),
            is_external: false,
        },
        lang: context.language,
        task: None,
    });
    let scheduler = context.commands.scheduler.clone();
    let response = async move { scheduler.handle_request(caller, request).await };
    session.spawn_command_task(&context.input, TaskOrder::Concurrent, response, async |_, response| {
        Ok(response.map_err(|error| error.to_string())?.text.into())
    })
}

fn build_add_request(subcommand: &str, text: &str, timing: NewJob) -> Option<ScheduleRequest> {
    let text = Some(text).filter(|text| !text.is_empty())?.to_owned();
    let job = if subcommand == "addexec" {
        NewJob { exec: Some(text), ..timing }
    } else {
        NewJob { prompt: Some(text), ..timing }
    };
    Some(ScheduleRequest::Add(Box::new(job)))
}

fn parse_management_request(subcommand: &str, id: &str, timers: bool) -> Option<ScheduleRequest> {
    let id = input_parser::normalize(id);
    Some(match subcommand {
        "" | "list" | "ls" => ScheduleRequest::List { timers, project: None },
        _ if id.is_empty() => return None,
        "del" | "delete" | "rm" | "remove" | "cancel" => ScheduleRequest::Delete { id },
        "enable" | "disable" => ScheduleRequest::edit(&id, "enabled", subcommand == "enable"),
        "mute" | "unmute" => ScheduleRequest::edit(&id, "mute", subcommand == "mute"),
        "exec" | "run" | "trigger" => ScheduleRequest::Run { id },
        "approve" => ScheduleRequest::Approve { id },
        "info" => ScheduleRequest::Info { id },
        _ => return None,
    })
}

/// The schedule that a text starts with, in quotes or not, and what follows it.
fn split_expression(text: &str) -> (&str, &str) {
    let is_quote = |c| "\"'`“”‘’".contains(c);
    if let Some((quoted, rest)) = text.strip_prefix(is_quote).and_then(|text| text.split_once(is_quote)) {
        return (quoted, rest.trim_start());
    }
    let (first, after_first) = input_parser::split_first_word(text);
    let fields = if first.contains('=') { after_first } else { text };
    let count = match input_parser::split_first_word(fields).0.strip_prefix(['@', '＠']) {
        Some(name) => 1 + usize::from(name.eq_ignore_ascii_case("every")),
        None => 5,
    };
    let rest = skip_words(fields, count);
    let (next, after_next) = input_parser::split_first_word(rest);
    let continues = match count {
        // It is refused with the others, and not taken for the start of the prompt.
        5 => is_sixth_field(next),
        2 => scheduler::parse_duration(next).is_ok(),
        _ => false,
    };
    let rest = if continues { after_next } else { rest };
    (text.trim_suffix(rest).trim(), rest)
}

fn is_sixth_field(word: &str) -> bool {
    let is_value = |value: &str| {
        ["*", "?", "mon", "tue", "wed", "thu", "fri", "sat", "sun"].contains(&&*value.to_lowercase())
            || value.parse::<u8>().is_ok()
    };
    word.split([',', '-', '/']).all(is_value) && word.parse::<u8>().is_err()
}

/// The longest run of words at the start that names a time, as in `1h 30m` or `9:00 pm`, and what follows.
fn split_time(text: &str) -> (&str, &str) {
    let splits = (2..=4).rev().map(|count| skip_words(text, count));
    let mut splits = splits.map(|rest| (text.trim_suffix(rest).trim(), rest));
    // In `1h 5 min of news` the bare number begins the prompt.
    let has_bare_number =
        |at: &str| at.split_whitespace().skip(1).any(|word| word.chars().all(char::is_numeric));
    splits
        .find(|(at, _)| !has_bare_number(at) && scheduler::is_time_expression(at))
        .unwrap_or_else(|| input_parser::split_first_word(text))
}

fn skip_words(text: &str, count: usize) -> &str {
    (0..count).fold(text, |rest, _| input_parser::split_first_word(rest).1)
}
