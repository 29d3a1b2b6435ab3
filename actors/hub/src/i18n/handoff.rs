//! Sessions that are open in a terminal.

tetherline_protocol::catalogue! {
    terminal_waits(agent, directory)
        "{agent} is waiting in your terminal, in {directory}. What you write here now goes to that session."
        "{agent} 正在你的终端里等待（{directory}）。现在在这里发的消息会进入那个会话。";
}
