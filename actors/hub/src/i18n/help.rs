//! Messages about commands and their arguments.

use tetherline_protocol::catalogue;

catalogue! {
    essential_commands() "Start here" "常用命令";
    no_such_command(name) "There is no command {name}. `/help` lists them." "没有命令 {name}，请查看 `/help`。";
    takes_no_arguments(command) "{command} takes no arguments, so it was not run. Send it by itself." "{command} 不接受参数，因此没有执行。请单独发送该命令。";
    command_example(example) "Example: {example}" "示例：{example}";
    how_to_start_session() "`/new` starts another." "`/new` 新建会话。";
}
