//! Messages about edits, shell confirmations, background processes and what an undo or a delete affects.

use tetherline_markup::format_inline_code;
use tetherline_protocol::catalogue;
use tetherline_protocol::lang::Lang;

const MAX_LISTED_PATHS: usize = 15;

catalogue! {
    more_paths(count) "and {count} more" "以及另外 {count} 个";
    undo_deletes(count) "Created by that change, and so deleted ({count}):" "由该次改动新建，将被删除（{count} 个）：";
    undo_conflicts(count) "Changed again since then, and so left as they are ({count}):" "之后又被修改，保持不变（{count} 个）：";
    undo_only_conflicts() "Nothing can be restored without overwriting later work." "恢复任何文件都会覆盖之后的修改，因此未作改动。";
    undo_predates_upgrade() "That turn ran before tetherline was upgraded, so I cannot tell its changes from later work, and restore nothing. `/diff` shows all that has changed since it began." "那一轮发生在 tetherline 升级之前，无法区分它的改动和之后的修改，因此未作恢复。`/diff` 可查看它开始以来的全部改动。";
    worktree_ignored_files(count) "Ignored files and directories are lost too ({count}):" "被忽略的文件和目录也会丢失（{count} 个）：";
    delete_outdated() "The worktree has changed since then, so nothing was deleted. Send `/delete` again." "工作树已有新的变化，未删除任何内容。请重新发送 `/delete`。";

    shell_in_background(id) "▶️ It left processes running in the background. `/stop {id}` ends them, and so does stopping tetherline." "▶️ 它留下了仍在后台运行的进程。发送 `/stop {id}` 或停止 tetherline 都会结束它们。";
    background_stopped(label) "⏹ Stopped the background processes of {label}." "⏹ 已停止 {label} 的后台进程。";
    background_ended_with_daemon(label) "⏹ The background processes of {label} were ended, because tetherline stopped." "⏹ tetherline 已停止，{label} 的后台进程随之结束。";

    confirm_ambiguous_shell() "That may not be meant as a command. Run it in the shell, or send it to the agent?" "这可能不是一条命令。要在 shell 中执行，还是发给智能体？";
    confirm_unmarked_shell() "This app does not tell me whether a message was forwarded. Run this in the shell?" "此应用不会标明消息是否为转发。要在 shell 中执行吗？";
    send_to_agent() "Send to the agent" "发给智能体";

    deny_by_reply(command) "To deny it and say why, reply to this message with text, or send {command}." "如需拒绝并说明原因，请引用回复本消息，或发送 {command}。";
    deny_by_command(command) "To deny it and say why, send {command}." "如需拒绝并说明原因，请发送 {command}。";
    reason_placeholder() "REASON" "原因";

    edit_applied() "✏️ The queued message now has your edit." "✏️ 排队中的消息已按你的修改更新。";
    edit_not_applied() "✏️ That edit was not applied, because the message is no longer queued. Send the new text as a new message." "✏️ 这条消息已不在队列中，修改没有生效。请把新内容作为新消息发送。";
    edit_cancelled_prompt() "✏️ An edit cannot empty a message or run a command, so the message was taken out of the queue. Send the new text as a new message." "✏️ 修改不能清空消息或执行命令，这条消息已移出队列。请把新内容作为新消息发送。";
    edit_rejected() "✏️ That edit was refused, so the message was taken out of the queue." "✏️ 这次修改被拒绝，该消息已移出队列。";
}

/// Formats `paths` as a list under `heading`. It is empty if `paths` is.
pub fn format_path_list<'a>(lang: Lang, heading: String, paths: impl Iterator<Item = &'a str>) -> String {
    let mut paths = paths.peekable();
    if paths.peek().is_none() {
        return String::new();
    }
    let mut items: Vec<_> = paths.by_ref().take(MAX_LISTED_PATHS).map(format_inline_code).collect();
    let omitted_count = paths.count();
    items.extend((omitted_count > 0).then(|| more_paths(lang, omitted_count)));
    format!("{heading}\n- {}\n\n", items.join("\n- "))
}
