//! The replies to commands.

use tetherline_protocol::catalogue;
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;

catalogue! {
    usage(syntax) "Usage: {syntax}" "用法：{syntax}";
    help_intro(example) "Anything that is not a command goes to the agent. For one command's arguments, send {example}." "命令以外的消息都会交给智能体。查看某个命令的参数，可发送 {example}。";
    also_called(aliases) "Also: {aliases}" "别名：{aliases}";
    custom_commands() "Custom" "自定义";
    owners_only() "Only an owner may do that." "只有所有者可以这样做。";
    not_for_guests() "Guests may not do that." "访客不能这样做。";
    needs_daemon_owner() "That reaches past one project, so it needs an owner who paired with a code from `tetherline pair`." "这超出了单个项目的范围，需要用 `tetherline pair` 的配对码配对的所有者。";
    command_disabled(command) "{command} is turned off here." "{command} 在这里已被禁用。";
    only_in_private() "Do that in a private chat with me." "请在私聊中操作。";
    unknown_choice(input, known) "{input} is not one of {known}." "{input} 无效，可选：{known}。";
    agent_cannot(agent, command) "{agent} does not support {command}." "{agent} 不支持 {command}。";
    not_through_runner() "That does not work for a project whose agents run through a runner." "通过运行器运行的项目不支持此操作。";
    whoami(id, role, project, chat) "Your id is {id}. You are {role} in {project}.\nThis chat: {chat}" "你的 ID 是 {id}，是 {project} 的{role}。\n本聊天：{chat}";
    how_to_pair() "To use a code, send `/pair CODE`. To let someone in, an owner sends `/pair member` or `/pair owner`." "使用配对码请发送 `/pair 配对码`。所有者可发送 `/pair member` 或 `/pair owner` 来邀请他人。";
    pairing_code(command, role, project) "Whoever sends me {command} within ten minutes becomes {role} in {project}. It works once." "十分钟内向我发送 {command} 的人将成为 {project} 的{role}。仅可使用一次。";

    no_tools_granted() "No tool is pre-allowed in this session. `/allow TOOL` allows one." "本会话没有预先允许的工具。可用 `/allow 工具名` 添加。";
    tools_granted(tools) "Allowed without asking in this session: {tools}. `/allow none` takes that back." "本会话无需询问即可使用：{tools}。发送 `/allow none` 可撤销。";
    all_tools_granted() "Every tool is allowed without asking in this session. `/allow none` takes that back." "本会话所有工具都无需询问。发送 `/allow none` 可撤销。";
    not_your_turn() "A guest may stop only their own messages." "访客只能停止自己的消息。";
    another_is_running(id) "Another one is: `/stop {id}`." "另一个会话正在运行：`/stop {id}`。";
    steered() "Added to the running turn." "已补充到当前这一轮。";
    cannot_steer() "That cannot be added to this turn, so it is queued for the next." "无法补充到这一轮，已排到下一轮。";
    queue_empty() "Nothing is waiting." "没有排队的消息。";
    queue_list(lines) "**Waiting**{lines}\n\n`/queue cancel 1` takes one out; `/queue clear` takes all." "**排队中**{lines}\n\n`/queue cancel 1` 取消一条，`/queue clear` 全部取消。";
    nothing_to_cancel() "No such message of yours is waiting." "队列中没有你的这条消息。";

    no_such_session(name) "There is no session {name} in this chat. See `/list`." "本聊天没有会话 {name}，请查看 `/list`。";
    several_sessions(ids) "Several sessions match: {ids}. Name one by its id." "有多个会话匹配：{ids}。请用 ID 指定。";
    no_such_project(name) "There is no project {name} for you here. See `/projects`." "这里没有你可用的项目 {name}，请查看 `/projects`。";
    new_session(session) "New session {session}" "新会话 {session}";
    switched(session) "Now in {session}" "已切换到 {session}";
    named(session) "This session is now {session}" "当前会话已命名为 {session}";
    deleted(session) "Deleted {session}" "已删除 {session}";
    forked(from, session) "Branched {from}. Now in {session}" "已从 {from} 分出新会话 {session}";
    untitled() "(nothing said yet)" "（还没有内容）";
    session_empty() "Nothing has been said in this session yet." "这个会话还没有内容。";
    session_busy(id) "That session is busy. Wait, or send `/stop {id}` first." "该会话正忙。请等待，或先发送 `/stop {id}`。";
    sessions_heading() "**Sessions**" "**会话**";
    terminal_sessions_heading() "**Begun in a terminal**" "**在终端中开始的会话**";
    all_sessions_heading() "**Everyone's latest sessions**" "**所有人最近的会话**";
    how_to_switch() "`/switch 2` goes to one; `/new` starts another." "`/switch 2` 切换，`/new` 新建。";
    next_page(page, pages, next) "Page {page} of {pages}. Next: `/list {next}`" "第 {page}/{pages} 页，下一页：`/list {next}`";
    no_such_page(pages) "The last page is {pages}." "一共只有 {pages} 页。";
    found(lines) "**Found, newest first**{lines}" "**搜索结果（从新到旧）**{lines}";
    nothing_found() "Nothing found." "没有找到。";
    open_in_terminal() "That session is still open in a terminal. Close it there first, or start it with `tetherline run`." "该会话仍在终端中打开。请先在终端退出，或用 `tetherline run` 启动。";
    handoff(command) "Carry on in a terminal with:\n{command}\nClose it there before you write here again." "在终端中继续：\n{command}\n回到这里之前请先退出终端里的会话。";

    status_session(session) "Session {session}" "会话 {session}";
    status_project(project, dir) "Project {project} in {dir}" "项目 {project}，目录 {dir}";
    status_queue(count) "Messages waiting: {count} (`/queue`)" "排队消息：{count} 条（`/queue`）";
    status_background(count) "Background commands and sub-agents: {count}" "后台命令和子智能体：{count} 个";
    status_others(ids) "Also running: {ids}" "同时在运行：{ids}";
    in_mode(mode) "mode {mode}" "模式 {mode}";
    usage_of_session(turns, input, output) "Turns in this session: {turns}\nTokens: {input} in, {output} out" "本会话轮数：{turns}\nToken：输入 {input}，输出 {output}";
    usage_cost(session, today) "Cost: {session}. Yours today in this project: {today}" "费用：{session}。你今天在本项目的费用：{today}";
    no_cost_reported() "This agent reports no cost." "这个智能体不报告费用。";

    from_next_turn() "It applies from the next turn." "从下一轮起生效。";
    choose_mode() "**Mode of this session**" "**本会话的模式**";
    choose_model(model) "The model is {model}. Pick one, or send `/model NAME`." "当前模型是 {model}。请选择，或发送 `/model 名称`。";
    choose_level() "Pick a level for this session." "请为本会话选择级别。";
    choose_agent() "Pick an agent. It starts a new session." "请选择智能体，将新建会话。";
    choose_project(project) "You are in project {project}." "当前项目是 {project}。";
    choose_language() "Pick a language for this chat." "请选择本聊天的语言。";
    no_agents() "No agent is ready on this machine. `tetherline agents` says what each lacks." "这台机器上没有可用的智能体。运行 `tetherline agents` 可查看原因。";
    mode_set(mode) "Mode {mode}" "模式 {mode}";
    model_set(model) "This session's model is now {model}." "本会话的模型已改为 {model}。";
    effort_set(level) "This session's effort is now {level}." "本会话的思考强度已改为 {level}。";
    sandbox_set(level) "This session's sandbox is now {level}." "本会话的沙箱已改为 {level}。";
    agent_set(agent, session) "Now with {agent}, in new session {session}" "已改用 {agent}，新会话 {session}";
    already_that_agent(agent) "This session already uses {agent}." "当前会话已在使用 {agent}。";
    agent_never_asks(agent) "⚠️ {agent} cannot relay approvals: it acts without asking." "⚠️ {agent} 无法转发审批，它会直接操作而不询问。";
    showing(level) "This chat shows: {level}." "本聊天显示：{level}。";
    footer_on() "Answers here have a footer." "回答下方将显示信息。";
    footer_off() "Answers here have no footer." "回答下方不再显示信息。";
    language_set() "This chat is now in English." "本聊天已改用中文。";

    providers_heading() "**Providers of this project**" "**本项目的服务商**";
    own_login() "the agent's own login" "智能体自己的登录";
    no_providers() "This project has no providers, so the agent uses its own login." "本项目没有配置服务商，智能体使用自己的登录。";
    how_to_add_provider(presets) "Add one with `/provider add NAME KEY [URL] [MODEL]` or a JSON object. {presets} need only the key." "用 `/provider add 名称 密钥 [URL] [模型]` 或 JSON 对象添加。{presets} 只需提供密钥。";
    no_such_provider() "There is no such provider. See `/provider`." "没有这个服务商，请查看 `/provider`。";
    provider_lacks_variable(name) "That provider needs the variable {name}, which the daemon was started without." "该服务商需要环境变量 {name}，但守护进程启动时没有设置它。";
    provider_added(name, command) "Added {name}. {command} switches to it." "已添加 {name}。发送 {command} 即可切换。";
    provider_removed(name) "Removed {name}." "已移除 {name}。";
    provider_switched(project, name) "Project {project} now uses {name}. Conversations carry on." "项目 {project} 已改用 {name}，对话会继续。";
    delete_your_key() "Your message holds a key. I have not stored it in any history, but I cannot delete it here: please do." "你的消息包含密钥。我没有把它存入历史记录，但无法在这里删除它，请自行删除。";
    needs_config_file() "tetherline runs with no config file. Make one with `tetherline init`." "tetherline 当前没有配置文件，请用 `tetherline init` 创建。";
    not_changed(error) "Nothing was changed: {error}" "未做任何更改：{error}";
    written_but_not_loaded(error) "That is written to the config, but the config could not be loaded: {error}" "已写入配置，但配置加载失败：{error}";

    working_in(dir) "Working in {dir}. `/dir PATH` starts a session elsewhere." "当前目录是 {dir}。`/dir 路径` 会在别处新建会话。";
    no_such_directory(path) "{path} is not a directory." "{path} 不是目录。";
    shell_not_started(reason) "The shell could not start: {reason}" "无法启动 shell：{reason}";
    shell_timed_out(seconds) "⌛ Ended after {seconds} s." "⌛ 超过 {seconds} 秒，已结束。";
    shell_output_truncated(size) "Only the first {size} of output is shown." "只显示前 {size} 的输出。";
    shell_done() "✅ Done, with no output." "✅ 已完成，没有输出。";
    git_failed(error) "git failed: {error}" "git 出错：{error}";
    not_a_repository() "The work directory is not in a git repository." "工作目录不在 git 仓库中。";
    no_changes() "No changes." "没有改动。";
    nothing_to_undo() "No turn of this session has changes to take back." "本会话没有可撤销的改动。";
    worktree_in_use(id) "The session {id} works in this worktree too. Delete that one first." "会话 {id} 也在使用这个工作树，请先删除它。";
    confirm_delete(session) "Delete {session}?" "要删除 {session} 吗？";
    command_takes_no_files() "That command takes no files, so the agent has not seen them. Send them with a prompt." "该命令不接受文件，智能体没有看到它们。请随提示词一起发送。";
    grants_revoked_with_role() "Someone who had let this session act unasked may no longer approve, so it asks again." "曾允许本会话自动执行操作的人已无批准权限，因此它会重新询问。";
    provider_not_for_this_agent(agent) "This session runs {agent}, which keeps its own login: a provider serves it only if `agent_types` names it." "本会话使用 {agent}，它仍用自己的登录：只有 `agent_types` 中列出它的服务商才会生效。";
    key_too_old() "That command waited too long to run unconfirmed, and its key is not stored. Send it again." "该命令等待过久，不能未经确认就执行，其中的密钥也不会保存。请重新发送。";
    session_moved(id) "The session {id} has moved to your chat app, which followed it in a terminal. A new one begins here." "会话 {id} 已在终端中继续，并转到了你的聊天软件。这里将开始一个新会话。";
    confirm_undo(count) "Put these files ({count}) back as they stood before the last change?" "要把这 {count} 个文件恢复到上次改动之前吗？";
    restore_them() "Restore" "恢复";
    restored() "The files are restored. `/undo` again takes this back." "文件已恢复。再次发送 `/undo` 可撤销此操作。";
    undo_outdated() "The session or its files have changed since then. Send `/undo` again." "会话或文件已有新的变化，请重新发送 `/undo`。";
    worktree_has_work(branch, files, commits) "The worktree of {branch} has uncommitted files ({files}) or unmerged commits ({commits}). Deleting it loses the files; a branch with such commits is kept." "{branch} 的工作树有 {files} 个未提交的文件、{commits} 个未合并的提交。删除后这些文件将丢失；含未合并提交的分支会保留。";
    worktree_unknown(branch, error) "Could not tell whether the worktree of {branch} holds work: {error}" "无法确定 {branch} 的工作树是否有未保存的内容：{error}";
    delete_label() "Delete" "删除";

    ctl_help()
        "`/ctl sessions` everyone's sessions and open requests\n`/ctl health` connections, projects and the outbox\n`/ctl ownerlog` recent owner commands\n`/ctl attachlog` recent file sends\n`/ctl show ID` a transcript\n`/ctl sendfile PATH`, `/ctl sendimage PATH` send a file here\n`/stop ID` stop anyone's session"
        "`/ctl sessions` 所有人的会话和待答复的请求\n`/ctl health` 连接、项目和发件箱\n`/ctl ownerlog` 最近的所有者命令\n`/ctl attachlog` 最近发送的文件\n`/ctl show ID` 查看对话记录\n`/ctl sendfile 路径`、`/ctl sendimage 路径` 把文件发到这里\n`/stop ID` 停止任何人的会话";
    health_counts(live, waiting, restarts) "Live agents: {live} · turns waiting for one: {waiting} · recent restarts: {restarts}" "运行中的智能体：{live} · 等待名额：{waiting} · 最近重启：{restarts}";
    nothing_recorded() "Nothing is recorded yet." "还没有记录。";
    reading_not_allowed() "Reading other people's sessions is off. To allow it, set `allow_read_all_sessions = true` under `[owner]`." "未开启查看他人会话。如需开启，请在 `[owner]` 下设置 `allow_read_all_sessions = true`。";
}

pub fn format_role(lang: Lang, role: Role) -> &'static str {
    match role {
        Role::Owner => lang.select("an owner", "所有者"),
        Role::Member => lang.select("a member", "成员"),
        Role::Guest => lang.select("a guest", "访客"),
    }
}

pub fn format_verbosity(lang: Lang, level: u8) -> String {
    match level {
        0 => lang.select("answers only", "只有回答"),
        1 => lang.select("answers and tools", "回答和工具"),
        _ => lang.select("answers, tools and thinking", "回答、工具和思考"),
    }
    .to_owned()
}
