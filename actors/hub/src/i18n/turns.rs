//! Messages about prompts and turns.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::agent::{AgentKind, Failure, Outcome};
use tetherline_protocol::catalogue;
use tetherline_protocol::hub::OutboxStatus;
use tetherline_protocol::lang::Lang;

use super::{format_excerpt, format_time};
use crate::model::{ConversationStatus, ProjectContext, QueuedPrompt, can_use_agent};

const MAX_LISTED_CLEARED: usize = 5;

catalogue! {
    stranger(id)
        "This bot is private. Your id is {id}. To get in, ask its owner for a pairing code (`tetherline pair`) and send `/pair CODE`."
        "这是私有机器人。你的 ID 是 {id}。请向所有者索取配对码（`tetherline pair`），然后发送 `/pair 配对码`。";
    not_authorized() "You do not have access to this." "你没有访问权限。";
    paired_as_owner() "Paired. You are an owner. Send a message to start, or `/help`." "配对成功，你是所有者。直接发消息即可开始，或发送 `/help`。";
    paired_as_member() "Paired. Send a message to start, or `/help`." "配对成功。直接发消息即可开始，或发送 `/help`。";
    wrong_code() "That code is wrong, used or expired. Get a new one with `tetherline pair`." "配对码错误、已使用或已过期。请用 `tetherline pair` 重新生成。";
    too_many_guesses() "Too many wrong codes. Try again in ten minutes." "错误次数过多，请十分钟后再试。";
    bot_needs_attention(bot, error) "⚠️ {bot} is down: {error}" "⚠️ {bot} 已停止工作：{error}";
    encrypted_room() "I cannot read encrypted rooms. Invite me to a room with encryption turned off." "我无法读取加密房间的消息，请邀请我加入未开启加密的房间。";
    unreadable(kind) "I cannot read this kind of message ({kind}). Send text, a file, a picture or a voice note." "我无法读取这类消息（{kind}）。请发送文字、文件、图片或语音。";
    empty_message() "I am here. Write what you want done, or send `/help`." "我在。请写下要做的事，或发送 `/help`。";
    rate_limited(wait) "Too many messages. This one and any in the next {wait} are not run; send them again after that." "消息太频繁。这条以及 {wait}内的消息都不会执行，请稍后重发。";
    banned_word() "That message was refused because it holds a banned word." "消息含有禁用词，已被拒绝。";
    parked() "⚠️ This message crashed tetherline twice, so it was set aside and not run." "⚠️ 这条消息两次导致 tetherline 出错，已被搁置，未执行。";
    command_interrupted() "⚠️ A command of yours was interrupted by a restart. It was not run again." "⚠️ 你的一条命令因重启而中断，没有重新执行。";
    too_many_commands() "Too many commands are running here. Try again when they have finished." "正在运行的命令太多，请等它们结束后再试。";
    not_run() "Your message was not run." "你的消息没有执行。";
    default_instant_reply() "On it." "收到，正在处理。";
    queued() "Queued: it runs when this turn ends. `/ps TEXT` adds to the running turn instead." "已排队，本轮结束后执行。要补充当前这一轮，请用 `/ps 内容`。";
    queued_behind_request() "Queued. That was not taken as an answer: the request above still waits for one." "已排队。这条消息不算作答复，上面的请求仍在等待。";
    queue_full(depth) "The queue is full ({depth} messages), so this one was refused. Send it again later, or see `/queue`." "队列已满（{depth} 条），这条消息被拒绝。请稍后重发，或查看 `/queue`。";
    queue_cleared(count) "Taken out of the queue ({count}):" "已移出队列（{count} 条）：";
    waiting_for_slot(position) "All agent slots are busy. Your message is number {position} in line and starts by itself." "所有智能体名额都在使用中。你的消息排在第 {position} 位，轮到时会自动开始。";
    renewed_after_idle(minutes, id) "This is a new session, after more than {minutes} min of silence. `/switch {id}` goes back." "已超过 {minutes} 分钟没有消息，这是一个新会话。发送 `/switch {id}` 可返回。";
    project_unavailable(left, entered) "Project {left} is no longer available to you. This is a new session in {entered}." "你已无法使用项目 {left}。现在是 {entered} 中的新会话。";
    project_down(project, reason) "⚠️ Project {project} is down: {reason}" "⚠️ 项目 {project} 不可用：{reason}";
    agent_not_permitted(agent) "You cannot use the agent {agent} here." "你不能在这里使用智能体 {agent}。";
    user_cap_reached(cap) "You have reached your daily spend cap of {cap}. It starts again at midnight." "你已达到每日 {cap} 的费用上限，零点后恢复。";
    project_cap_reached(cap) "This project has reached its daily spend cap of {cap}. It starts again at midnight." "本项目已达到每日 {cap} 的费用上限，零点后恢复。";

    working(elapsed) "⏳ Working · {elapsed}" "⏳ 处理中 · {elapsed}";
    waiting_for_answer() "✋ Waiting for an answer" "✋ 等待答复";
    worked(elapsed, tools) "Worked for {elapsed} · tool calls: {tools}" "用时 {elapsed} · 工具调用 {tools} 次";
    progress_moved() "Progress continues below." "进度见下方。";
    retrying(reason) "🔁 Retrying: {reason}" "🔁 正在重试：{reason}";
    compacting() "🗜 Condensing the context" "🗜 正在压缩上下文";
    compacted() "The context was condensed." "上下文已压缩。";
    stop() "Stop" "停止";
    context_used(percent) "{percent}% of context" "上下文 {percent}%";
    files_changed(count, added, removed) "files changed: {count} (+{added} −{removed})" "改动 {count} 个文件（+{added} −{removed}）";
    finished_without_text() "Done. The agent wrote no answer." "已完成，智能体没有文字回复。";
    skipped_line(size) "⚠️ One {size} piece of the agent's output was too large and was skipped. The turn goes on." "⚠️ 智能体有一段 {size} 的输出过大，已跳过。本轮继续。";
    refused_request(kind) "⚠️ The agent made a request of a kind that I do not know ({kind}), and I refused it." "⚠️ 智能体发出了未知类型的请求（{kind}），已拒绝。";

    stopped() "⏹ Stopped." "⏹ 已停止。";
    interrupted() "⏹ The turn was ended." "⏹ 本轮已结束。";
    stopped_by(user) "⏹ This turn was interrupted by {user}." "⏹ 本轮已被 {user} 中断。";
    nothing_to_stop() "Nothing is running in this session." "当前会话没有正在运行的任务。";
    turn_interrupted() "⚠️ The turn was interrupted." "⚠️ 本轮被中断。";
    stopped_for_idle_timeout(minutes) "⚠️ The turn was interrupted after {minutes} min with no sign of life (`idle_timeout_mins`)." "⚠️ 智能体 {minutes} 分钟没有动静，本轮已中断（`idle_timeout_mins`）。";
    stopped_for_turn_timeout(minutes) "⚠️ The turn was interrupted at its time limit of {minutes} min." "⚠️ 本轮达到 {minutes} 分钟的时间上限，已中断。";
    stopped_with_daemon() "⚠️ The turn was interrupted because tetherline was stopped." "⚠️ tetherline 已停止，本轮被中断。";
    agent_unreadable() "its output could not be read, so it was ended" "无法读取它的输出，已将其结束";
    agent_cannot_resume(agent) "{agent} keeps no sessions once it has ended" "{agent} 退出后不保留会话";
    will_continue_at(time) "I will carry on at {time}." "将在 {time} 自动继续。";

    not_installed(agent, program, search_path, fix) "⚠️ Could not start {agent}: {program} was not found in {search_path}.\n{fix}" "⚠️ 无法启动 {agent}：在 {search_path} 中找不到 {program}。\n{fix}";
    not_logged_in(agent, login) "⚠️ {agent} failed: it is not logged in. Run {login} on its machine, or add a key with `/provider add`." "⚠️ {agent} 尚未登录。请在它所在的机器上运行 {login}，或用 `/provider add` 添加密钥。";
    bad_key(agent, detail) "⚠️ {agent} failed: the provider refused its key. Log in again, or choose another with `/provider`.\n{detail}" "⚠️ 服务商拒绝了 {agent} 的密钥。请重新登录，或用 `/provider` 更换。\n{detail}";
    access_denied(agent, detail) "⚠️ {agent} failed: the provider denied access. The cause can be the region, the account or the model. Choose another with `/model` or `/provider`.\n{detail}" "⚠️ 服务商拒绝了 {agent} 的访问，原因可能是地区、账号或模型。可用 `/model` 或 `/provider` 更换。\n{detail}";
    stopped_by_hook(agent, detail) "⚠️ A hook of {agent} stopped the turn.\n{detail}" "⚠️ {agent} 的钩子终止了本轮。\n{detail}";
    agent_warning(agent, detail) "ℹ️ {agent}: {detail}" "ℹ️ {agent}：{detail}";
    mcp_server_failed(server, detail) "⚠️ The MCP server {server} is not connected, so its tools are unavailable.\n{detail}" "⚠️ MCP 服务器 {server} 未连接，其工具不可用。\n{detail}";
    model_rerouted(model) "ℹ️ The provider switched to the model {model}." "ℹ️ 服务商已改用模型 {model}。";
    usage_limit(agent) "⚠️ {agent} has reached its usage limit, so the turn was cut off." "⚠️ {agent} 已达到用量上限，本轮中断。";
    limit_resets(time) " It resets at {time}." "将在 {time} 恢复。";
    overloaded(agent, detail) "⚠️ {agent} failed: the provider is overloaded or limiting requests. Try again in a minute.\n{detail}" "⚠️ {agent} 的服务商过载或正在限流，请稍后再试。\n{detail}";
    cannot_resume(agent, detail) "⚠️ {agent} could not resume this session: {detail}" "⚠️ {agent} 无法恢复这个会话：{detail}";
    refused_as_root(agent, mode) "⚠️ {agent} refuses mode {mode} when it runs as root. Choose another with `/mode`, or run tetherline as an ordinary user." "⚠️ {agent} 以 root 身份运行时拒绝 {mode} 模式。请用 `/mode` 更换，或以普通用户运行 tetherline。";
    sandbox_unavailable(agent, detail) "⚠️ The sandbox of {agent} cannot start on this host. An owner can send `/sandbox off`; it will still ask before it acts.\n{detail}" "⚠️ {agent} 的沙箱无法在这台机器上启动。所有者可发送 `/sandbox off`，之后它仍会先询问再操作。\n{detail}";
    crashed(agent, status) "⚠️ {agent} crashed ({status}), so the turn was interrupted." "⚠️ {agent} 崩溃（{status}），本轮中断。";
    lost(agent) "⚠️ The turn was interrupted: {agent} ended while tetherline was down. Part of the work may be done. Nothing was run again." "⚠️ 本轮中断：tetherline 停机期间 {agent} 已退出。部分工作可能已完成，没有重复执行任何内容。";
    runner_down(runner, reason) "⚠️ Could not reach the runner {runner}: {reason}" "⚠️ 无法连接运行器 {runner}：{reason}";
    failed(agent, detail) "⚠️ {agent} failed: {detail}" "⚠️ {agent} 出错：{detail}";
    messages_wait(count, reason) "📤 Messages that wait to be sent: {count} ({reason})" "📤 有 {count} 条消息等待发送（{reason}）";
    messages_failed(count, reason) "📤 Messages that could not be sent: {count} ({reason})" "📤 有 {count} 条消息发送失败（{reason}）";
}

pub fn format_failure(lang: Lang, agent: &str, failure: &Failure) -> String {
    let brief = |detail: &str| format_excerpt(detail, 400);
    match failure {
        Failure::NotInstalled { program, search_path, fix } => not_installed(
            lang,
            agent,
            format_inline_code(program),
            format_inline_code(search_path),
            escape(fix),
        ),
        Failure::NotLoggedIn { login } => not_logged_in(lang, agent, format_inline_code(login)),
        Failure::InvalidApiKey(detail) => bad_key(lang, agent, brief(detail)),
        Failure::AccessDenied(detail) => access_denied(lang, agent, brief(detail)),
        Failure::StoppedByHook(detail) => stopped_by_hook(lang, agent, brief(detail)),
        Failure::UsageLimit { resets } => {
            usage_limit(lang, agent)
                + &resets.map(|at| limit_resets(lang, format_time(at))).unwrap_or_default()
        }
        Failure::Overloaded(detail) => overloaded(lang, agent, brief(detail)),
        Failure::CannotResume(detail) => cannot_resume(lang, agent, brief(detail)),
        Failure::RefusedAsRoot(mode) => refused_as_root(lang, agent, format_inline_code(mode)),
        Failure::SandboxUnavailable(detail) => sandbox_unavailable(lang, agent, brief(detail)),
        Failure::Crashed { status, .. } => crashed(lang, agent, escape(status)),
        Failure::Lost => lost(lang, agent),
        Failure::RunnerDown { runner, reason } => {
            runner_down(lang, format_inline_code(runner), brief(reason))
        }
        Failure::UnsupportedVersion { installed, minimum, .. } => {
            super::unsupported_version(lang, agent, escape(installed), escape(minimum))
        }
        Failure::Other(detail) => failed(lang, agent, brief(detail)),
    }
}

pub fn format_outcome_for_log(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Completed => "completed".to_owned(),
        Outcome::Interrupted => "interrupted".to_owned(),
        Outcome::Failed(failure) => failure.to_string(),
    }
}

/// Returns `kind` if the user of `project` may run it there, and otherwise the reason.
pub fn require_usable_agent<'a>(
    lang: Lang,
    project: &ProjectContext,
    agent: &str,
    kind: Option<&'a AgentKind>,
) -> Result<&'a AgentKind, String> {
    if let Some(reason) = &project.disabled_reason {
        return Err(project_down(lang, escape(&project.name), escape(reason)));
    }
    kind.filter(|kind| can_use_agent(project, kind, project.role))
        .ok_or_else(|| agent_not_permitted(lang, format_inline_code(agent)))
}

pub fn format_status(lang: Lang, status: ConversationStatus) -> String {
    match status {
        ConversationStatus::WaitingForSlot => {
            lang.select("⏳ Waiting for a free agent slot", "⏳ 正在等待空闲的智能体名额").to_owned()
        }
        ConversationStatus::Idle => lang.select("💤 Idle", "💤 空闲").to_owned(),
        ConversationStatus::Working => lang.select("⏳ Working", "⏳ 处理中").to_owned(),
        ConversationStatus::AwaitingInput => waiting_for_answer(lang),
    }
}

pub fn format_cleared_queue(lang: Lang, prompts: &[QueuedPrompt]) -> String {
    let lines = prompts
        .iter()
        .take(MAX_LISTED_CLEARED)
        .map(|queued| format!("\n- {}", format_excerpt(&queued.format_summary(), 60)));
    queue_cleared(lang, prompts.len()) + &lines.collect::<String>()
}

pub fn format_outbox_status(lang: Lang, row: &OutboxStatus) -> String {
    let reason = format_excerpt(row.reason.as_deref().unwrap_or_default(), 200);
    if row.failed { messages_failed(lang, row.count, reason) } else { messages_wait(lang, row.count, reason) }
}
