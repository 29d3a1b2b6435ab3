//! Messages about requests, confirmations and their answers.

use tetherline_protocol::agent::ChoiceKind;
use tetherline_protocol::catalogue;
use tetherline_protocol::lang::Lang;

catalogue! {
    permission_heading(agent, tool) "🔐 **{agent} asks to use {tool}**" "🔐 **{agent} 请求使用 {tool}**";
    plan_heading(agent) "📋 **{agent} proposes a plan**" "📋 **{agent} 提出了方案**";
    request_from(user, project) "For {user}, in {project}:" "来自 {project} 中的 {user}：";
    request_sent_to_owners() "This needs an owner's approval. I have asked for it." "这需要所有者批准，已发出请求。";
    no_owner_reachable(id) "This needs an owner's approval, and none has written to me in private yet. An owner can send `/allow {id}`." "这需要所有者批准，但还没有所有者私聊过我。所有者可发送 `/allow {id}`。";
    too_many_requests(max_count) "⚠️ The agent has {max_count} requests open. Further ones are denied until some are answered." "⚠️ 智能体已有 {max_count} 个请求等待答复。在答复之前，新的请求都会被拒绝。";
    reply_with_a_number() "Reply with a number." "请回复数字。";
    several_may_be_picked() "To pick several, reply with their numbers, such as 1 3." "可多选：回复多个序号，如 1 3。";
    or_type_an_answer() "Or type your own answer." "也可以直接输入你的回答。";
    allow() "Allow" "允许";
    deny() "Deny" "拒绝";
    always_allow(tool) "Always allow {tool}" "总是允许 {tool}";
    always_allow_edits() "Always allow edits in this project" "总是允许编辑本项目的文件";
    allow_all() "Allow all this session" "本会话全部允许";
    cannot_allow_once() "(the agent offers no single use)" "（智能体不支持仅允许一次）";
    cancel() "Cancel" "取消";
    continue_label() "Continue" "继续";
    continue_at(time) "Continue at {time}" "{time} 自动继续";
    switch_provider() "Switch provider" "更换服务商";
    switch_to_provider(name) "Switch to {name} now" "立即改用 {name}";
    reset_context() "Start afresh and run it" "重新开始并执行";
    copy_transcript() "Carry the conversation over" "带上之前的对话";
    start_blank() "Start blank" "从头开始";
    transcript_copied() "The conversation so far goes to the agent with your next message." "之前的对话会随你的下一条消息一起交给智能体。";

    always_covers(rules) "“Always” covers {rules} for this session." "“总是允许”在本会话中适用于 {rules}。";
    grants_do_not_apply() "This session's grants do not apply to this request." "本会话的授权不适用于这个请求。";
    runs_in_directory(directory) "In the directory {directory}" "在目录 {directory} 中执行";
    runs_in_background() "It keeps running in the background." "将在后台持续运行。";
    leaves_sandbox() "⚠️ It runs outside the sandbox." "⚠️ 将在沙箱之外运行。";
    from_subagent() "A sub-agent is asking." "请求来自子智能体。";
    accesses_path(path) "It accesses {path}." "将访问 {path}。";
    moved_to(path) "Moved to {path}" "移动到 {path}";
    file_is_new(path) "{path} (new file)" "{path}（新文件）";
    file_is_overwritten(path, line_count) "{path} (⚠️ overwrites an existing {line_count}-line file)" "{path}（⚠️ 将覆盖现有文件，共 {line_count} 行）";
    file_is_deleted(path) "{path} (⚠️ deletes the file)" "{path}（⚠️ 将删除该文件）";
    file_is_unverified(path) "{path} (⚠️ could not be compared with the file on disk, so more may be replaced than is shown)" "{path}（⚠️ 无法与磁盘上的文件比对，实际替换的内容可能多于下方所示）";
    path_resolves_to(target) "The path resolves to {target}." "该路径实际指向 {target}。";
    path_is_outside() "⚠️ It is outside the project." "⚠️ 位于项目之外。";
    path_is_protected() "⚠️ A change there can run commands or widen permissions later." "⚠️ 修改此处可能在之后执行命令或扩大权限。";
    project_edits() "edits in this project" "编辑本项目的文件";
    every_tool() "every tool" "所有工具";
    agent_grants() "what the agent's own “always” choice covers" "智能体自带的“总是允许”所涵盖的操作";
    rule_in_directory(rule, directory) "{rule} in {directory}" "{directory} 中的 {rule}";
    status_grants(grants) "🔓 Allowed without asking: {grants}" "🔓 无需询问：{grants}";
    revoke_grants() "Revoke grants" "撤销授权";
    agent_grants_end_later() "The agent remembers its own “always” until this turn ends. `/stop` ends it now." "智能体自带的“总是允许”会保留到本轮结束。发送 `/stop` 可立即结束。";

    confirm_backlog(count) "📬 Sent while I was away, and not run yet ({count}):" "📬 我离线期间收到 {count} 条消息，尚未执行：";
    backlog_refused(count, depth) "The queue is full ({depth} messages), so {count} more that were sent while I was away were refused." "队列已满（{depth} 条），离线期间的另外 {count} 条消息被拒绝。";
    run_label() "Run" "执行";
    discard() "Discard" "丢弃";
    replaced() "See below." "见下方。";

    withdrawn() "↩️ No longer needed." "↩️ 已不再需要。";
    expired() "⌛ Expired with no answer. Nothing was done." "⌛ 无人答复，已过期，未执行任何操作。";
    expired_and_denied() "⌛ Expired: nobody answered within an hour, so it was denied." "⌛ 已过期：一小时内无人答复，已自动拒绝。";
    already_answered() "That request was already answered, so this changed nothing." "该请求已经答复过了，这次答复不起作用。";
    already_expired() "That request has expired, so this changed nothing." "该请求已过期，这次答复不起作用。";
    button_expired() "That button no longer works." "这个按钮已失效。";
    no_such_request(id) "There is no request {id}." "没有请求 {id}。";
    not_yours_to_answer() "That request is not yours to answer." "你无权答复这个请求。";
    not_an_option(count) "That is not one of its choices. They are numbered 1 to {count}." "这不是可选项，请在 1 到 {count} 中选择。";
    answer_too_early() "That was written before the request reached you, so it does not count. Please answer it again." "这条消息写于请求送达之前，不算作答复，请重新答复。";
    answer_ambiguous(ids) "More than one question is open ({ids}), so that answered none. Use a button, reply to one of them, or send `/allow ID` or `/deny ID`." "有多个问题在等待（{ids}），这条消息没有答复任何一个。请点按钮、引用回复，或发送 `/allow ID`、`/deny ID`。";
    open_request(id, summary) "✋ {id} waits: {summary}" "✋ {id} 等待答复：{summary}";
}

pub fn format_choice(lang: Lang, kind: ChoiceKind) -> String {
    match kind {
        ChoiceKind::AllowOnce => allow(lang),
        ChoiceKind::Deny => deny(lang),
        ChoiceKind::AllowAlways => lang.select("Always allow this", "总是允许此操作").to_owned(),
        ChoiceKind::AllowEdits => lang.select("Allow, with all its edits", "允许，并自动接受编辑").to_owned(),
        ChoiceKind::DenyAndStop => lang.select("Deny and stop", "拒绝并停止").to_owned(),
        ChoiceKind::Other => lang.select("Other", "其他").to_owned(),
    }
}
