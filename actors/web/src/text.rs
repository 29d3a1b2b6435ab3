//! The server's localized messages. The front end's are in `assets/js/strings`.

tetherline_protocol::catalogue! {
    not_paired() "This device is not paired. Run `tetherline pair` and open its link."
        "此设备尚未配对。请运行 `tetherline pair` 并打开其中的链接。";
    foreign_host() "This host name is not the app's. Set it as `public_url` under `[web]` in the config."
        "此主机名不属于本应用。请在配置的 `[web]` 下把它设为 `public_url`。";
    foreign_origin() "Only the app's own pages may call it. Behind a proxy, set `public_url` under `[web]`."
        "只有本应用自己的页面可以调用。如使用代理，请设置 `[web]` 下的 `public_url`。";
    no_such_route() "There is no such address. See docs/api.md." "没有这个地址，请参阅 docs/api.md。";
    failed(cause) "That did not work: {cause}" "操作失败：{cause}";
    empty_message() "Write some text or attach a file." "请输入文字或添加文件。";
    bad_id(max) "`id` must be 1 to {max} characters long." "`id` 的长度须为 1 到 {max} 个字符。";
    too_many_attachments(max) "A message takes at most {max} files." "一条消息最多附带 {max} 个文件。";
    no_such_project(name, known) "There is no project `{name}`. The projects are: {known}."
        "没有项目 `{name}`。现有项目：{known}。";
    missing_workspace() "Name a `project` or a `session`." "请指定 `project` 或 `session`。";
    remote_session() "This session's files are on another machine." "此会话的文件在另一台机器上。";
    outside_project() "That path leads outside the project." "该路径超出了项目目录。";
    no_such_file() "There is no such file or folder." "没有这个文件或文件夹。";
    not_a_file() "That is not an ordinary file." "这不是普通文件。";
    bad_name() "That is not a valid file name." "文件名无效。";
    no_permission() "tetherline's user has no permission for that file." "运行 tetherline 的用户无权访问该文件。";
    file_exists() "A file of that name is already there." "已存在同名文件。";
    too_large(mib) "The file is larger than {mib} MiB." "文件超过了 {mib} MiB。";
    bad_search(max) "Search for one line of 1 to {max} characters." "请输入 1 到 {max} 个字符的单行文字。";
    no_git() "Changes are read with `git`, which was not found on PATH." "查看改动需要 `git`，但 PATH 中找不到它。";
    not_a_repository() "This folder is not a git repository." "此文件夹不是 git 仓库。";
    unchanged() "That file has no changes." "该文件没有改动。";
    terminal_off() "The terminal is turned off by `terminal = false` under `[web]`."
        "终端已被 `[web]` 下的 `terminal = false` 关闭。";
    too_many_terminals(max) "{max} terminals are open already. End one with `exit`."
        "已打开 {max} 个终端，请先用 `exit` 结束一个。";
    bad_subscription() "That is not a Web Push subscription with an https endpoint."
        "这不是带有 https 地址的 Web Push 订阅。";
    push_input_required() "Needs you" "需要你确认";
    push_done() "Done" "已完成";
    push_notice() "New message" "新消息";
}
