//! Notices about the database.

use tetherline_markup::format_inline_code;
use tetherline_protocol::lang::Lang;
use tetherline_store::quarantine::Table;

tetherline_protocol::catalogue! {
    disk_full()
        "The disk of the machine that runs tetherline is full. No message can be accepted and no answer stored until you free some space. `/stop` still works."
        "运行 tetherline 的机器磁盘已满。在释放空间之前，无法接收消息，也无法保存回答。`/stop` 仍然可用。";
    stopped_on_full_disk()
        "Stopped. The disk is full, so nothing else can run until space is freed."
        "已停止。磁盘已满，释放空间之前无法运行其他任务。";
    rows_quarantined(descriptions)
        "Some stored data is damaged and was set aside. Everything else continues.\n{descriptions}\n\n`tetherline status` shows the details."
        "部分已保存的数据已损坏，已被隔离。其余功能照常运行。\n{descriptions}\n\n详情见 `tetherline status`。";
}

/// What the user lost with the row `row_key` of `table`.
pub fn describe_quarantined_row(lang: Lang, table: &str, row_key: &str) -> String {
    let id = format_inline_code(row_key);
    let (english, chinese): (String, String) = match table {
        _ if table == Table::CHATS.name => {
            ("A chat's settings, which are back to their defaults".into(), "聊天设置，已恢复为默认值".into())
        }
        _ if table == Table::CONVERSATIONS.name => (format!("The session {id}"), format!("会话 {id}")),
        _ if table == Table::INBOX.name => {
            ("A waiting message, which did not run".into(), "一条等待中的消息，未运行".into())
        }
        _ if table == Table::INTERACTIONS.name => (
            format!("The request {id}; send `/stop` if a turn is waiting for it"),
            format!("请求 {id}；如果有任务在等待它，请发送 `/stop`"),
        ),
        _ if table == Table::OUTBOX.name => (
            "An unsent message; `/history` shows the answers".into(),
            "一条未发送的消息；可用 `/history` 查看回答".into(),
        ),
        _ if table == Table::JOBS.name => {
            (format!("The scheduled job {id}, which will not run"), format!("定时任务 {id}，将不会运行"))
        }
        _ => (
            format!("A row of the table {}", format_inline_code(table)),
            format!("表 {} 中的一行", format_inline_code(table)),
        ),
    };
    lang.select(english, chinese)
}
