//! The message catalogue for schedules. Arguments are Markdown.

use std::ops::RangeInclusive;

use tetherline_markup::format_inline_code;
use tetherline_protocol::catalogue;
use tetherline_protocol::lang::Lang;

/// Why a schedule or a time cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScheduleError {
    NotFiveFields,
    InvalidField { name: &'static str, text: String, range: RangeInclusive<u32> },
    NeverRuns,
    UnknownZone(String),
    InvalidDuration(String),
    InvalidTime(String),
    TimeInPast(String),
}

impl ScheduleError {
    pub fn localize(&self, lang: Lang) -> String {
        let quoted = |text: &str| format_inline_code(&super::truncate_redacted(text, 60));
        match self {
            Self::NotFiveFields => not_five_fields(lang),
            Self::InvalidField { name, text, range } => {
                bad_field(lang, quoted(text), name, range.start(), range.end())
            }
            Self::NeverRuns => never(lang),
            Self::UnknownZone(text) => bad_zone(lang, quoted(text)),
            Self::InvalidDuration(text) => bad_span(lang, quoted(text)),
            Self::InvalidTime(text) => bad_moment(lang, quoted(text)),
            Self::TimeInPast(text) => past(lang, quoted(text)),
        }
    }
}

catalogue! {
    not_five_fields()
        "A schedule has five fields (minute, hour, day, month, weekday), such as `0 9 * * mon`, or is like `@daily` or `@every 2h`."
        "时间表由五个字段组成（分、时、日、月、星期），例如 `0 9 * * mon`；也可以写 `@daily` 或 `@every 2h`。";
    bad_field(text, name, first, last)
        "{text} is not a valid {name}. Use `*`, a number from {first} to {last}, a rising range, a list or a `/step`."
        "{text} 不是有效的 {name} 字段。请使用 `*`、{first} 到 {last} 的数字、递增的范围、列表或 `/步长`。";
    never() "That schedule would never run: none of its months has such a day." "这个时间表永远不会运行：所选月份没有这一天。";
    bad_zone(text) "There is no time zone {text}. Use a name such as `Europe/Berlin`." "没有时区 {text}。请使用 `Asia/Shanghai` 这样的名称。";
    bad_span(text) "{text} is not a span from one second to ten years, such as `30m` or `1h30m`." "{text} 不是一秒到十年之间的时长，例如 `30m` 或 `1h30m`。";
    bad_moment(text) "{text} is not a time. Write `30m`, `18:30` or `2030-05-16T09:00`." "{text} 不是时间。请写成 `30m`、`18:30` 或 `2030-05-16T09:00`。";
    past(text) "{text} has already passed." "{text} 已经过去了。";
    needs_one_time() "Give exactly one of a schedule, a delay and a time." "时间表、延时和时刻必须且只能给出一个。";
    needs_one_action() "Give either a prompt or a shell command." "请给出提示词或 shell 命令，二者选一。";
    too_long(max_count) "A job's text may have {max_count} bytes." "任务的文本最多 {max_count} 字节。";
    too_many(max_count) "This chat already has {max_count} jobs. Delete one first." "此聊天已有 {max_count} 个任务，请先删除一个。";
    too_often() "Only the command line can make a job run more than once a minute." "只有命令行才能让任务每分钟运行一次以上。";
    members_only() "Guests cannot schedule jobs." "访客不能创建定时任务。";
    no_remote_shell() "Shell jobs cannot run in a project that has a runner. Use a prompt." "使用 runner 的项目不能运行 shell 任务，请改用提示词。";
    no_such_job(id) "There is no job {id} that is yours to manage." "没有你可以管理的任务 {id}。";
    owners_only() "Only an owner can approve, change or run a shell job." "只有所有者才能批准、修改或运行 shell 任务。";
    bad_setting(field, value) "{field} cannot be {value}." "{field} 不能设为 {value}。";
    unknown_field(field, fields) "There is no field {field}. Choose from: {fields}." "没有字段 {field}。可选：{fields}。";
    no_jobs() "Nothing is scheduled." "没有定时任务。";
    added() "Scheduled." "已安排。";
    added_by_agent() "The agent scheduled a job." "智能体安排了一个任务。";
    changed() "Changed." "已修改。";
    changed_by_agent() "The agent changed a job." "智能体修改了一个任务。";
    deleted(id) "Deleted job {id}." "已删除任务 {id}。";
    approved() "Approved." "已批准。";
    in_directory(directory) "in {directory}" "在 {directory} 中运行";
    started_now(id) "Job {id} runs now." "任务 {id} 现在运行。";
    asks_approval(requester, command)
        "{requester} wants to schedule a shell command, which would run each time without asking. An owner can allow that with {command}."
        "{requester} 想安排一条 shell 命令，它每次运行都不会再询问。所有者可以发送 {command} 批准。";
    the_agent() "The agent" "智能体";
    once() "once" "一次";
    next_runs(times) "Next: {times}" "下次运行：{times}";
    paused() "Paused" "已暂停";
    awaits_approval() "Waits for an owner's approval" "等待所有者批准";
    muted() "Muted" "已静音";
    fresh_each_time() "A fresh session each time" "每次使用新会话";
    last_error(reason) "Last failure: {reason}" "上次失败：{reason}";
    and_more(count) "…and {count} more." "……还有 {count} 个。";
    approve_button() "Approve" "批准";
    delete_button() "Delete" "删除";
    starting(job) "⏰ {job}" "⏰ {job}";
    starting_late(job, due) "⏰ {job}\nIt was due {due}, and runs once now." "⏰ {job}\n它本应在 {due} 运行，现在补跑一次。";
    skipped(job) "Skipped {job}: its last run has not had its turn or is still going. It is skipped until then." "已跳过 {job}：上一次运行仍在等待或尚未结束，在此之前都会跳过。";
    failed(job, reason) "{job} failed: {reason}" "{job} 失败：{reason}";
    paused_for(job, reason, command) "Paused {job}: {reason}\nSend {command} to start it again." "已暂停 {job}：{reason}\n发送 {command} 可重新启用。";
    consecutive_failures_notice(count) "it failed {count} times in a row." "连续失败了 {count} 次。";
    lost_rights() "whoever made or approved it may no longer run it, or its project is gone." "创建者或批准者已无权运行它，或者项目已不存在。";
    exited(status) "it ended with {status}." "结束状态为 {status}。";
    timed_out(minutes) "it was stopped after {minutes} min." "运行 {minutes} 分钟后被停止。";
    interrupted() "tetherline restarted while it ran, so its outcome is unknown." "运行期间 tetherline 重启了，结果未知。";
    output_cut() "The rest of the output was left out." "其余输出已省略。";
    triggered(name) "⚡ Trigger {name}" "⚡ 触发器 {name}";
    relayed(from, to, text) "↪ {from} → {to}: {text}" "↪ {from} → {to}：{text}";
    cron_usage(prefix)
        "`{prefix}cron` lists the jobs here.\n`{prefix}cron add 0 9 * * mon write a status report`\n`{prefix}cron addexec 0 3 * * * make backup`\n`{prefix}cron del|enable|disable|exec|mute|unmute|info ID`"
        "`{prefix}cron` 列出这里的任务。\n`{prefix}cron add 0 9 * * mon 写一份周报`\n`{prefix}cron addexec 0 3 * * * make backup`\n`{prefix}cron del|enable|disable|exec|mute|unmute|info ID`";
    timer_usage(prefix)
        "`{prefix}timer` lists the timers here.\n`{prefix}timer 30m check the build`\n`{prefix}timer 18:30 sum up the day`\n`{prefix}timer del ID`"
        "`{prefix}timer` 列出这里的计时器。\n`{prefix}timer 30m 检查构建`\n`{prefix}timer 18:30 总结今天的工作`\n`{prefix}timer del ID`";
}
