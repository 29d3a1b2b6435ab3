//! Messages about the progress of a turn, and about background commands.

use tetherline_protocol::catalogue;

catalogue! {
    subagent() "Sub-agent" "子智能体";
    finished_after_text() "Done." "已完成。";
    turn_already_ended() "That turn has already ended, so nothing was stopped." "那一轮已经结束，没有停止任何任务。";
    restart_ends_background(agent, count) "⚠️ {agent} restarts, because this turn needs other settings or permissions. That ends its background commands ({count})." "⚠️ 本轮需要不同的设置或权限，{agent} 将重启，它的 {count} 个后台命令会随之结束。";
    termination_ends_background(agent, count) "⚠️ {agent} did not end the turn in time, so it is terminated with its background commands ({count})." "⚠️ {agent} 未能及时结束本轮，已被终止，它的 {count} 个后台命令也随之结束。";
}
