//! Messages about directory trust, agent versions, secrets, spend caps and goals.

use tetherline_markup::{format_code_block, format_inline_code};
use tetherline_protocol::agent::{DirectorySettings, SettingsContent};
use tetherline_protocol::catalogue;
use tetherline_protocol::lang::Lang;

catalogue! {
    confirm_trust(directory, agent) "🔐 **Trust this directory?**\n{directory} has its own settings for {agent}. They can run commands without asking, so {agent} starts there only if an owner trusts them:" "🔐 **要信任这个目录吗？**\n{directory} 带有自己的 {agent} 设置。这些设置可以不经询问运行命令，因此只有所有者信任后，{agent} 才会在此启动：";
    trust_directory() "Trust" "信任";
    settings_file_unavailable() "⚠️ cannot be shown here; review it on the machine" "⚠️ 无法在此显示，请在本机查看";
    directory_not_trusted() "The directory is not trusted, so the agent does not start there. `/dir` chooses another directory." "该目录未被信任，智能体不会在此启动。可用 `/dir` 选择其他目录。";
    unsupported_version(agent, installed, minimum) "⚠️ {agent} {installed} is too old to run this safely. Update it to {minimum} or later." "⚠️ {agent} {installed} 版本过旧，无法安全执行。请升级到 {minimum} 或更高版本。";
    confirm_secret_file(path, size) "🔐 **Send a file that contains secrets?** They are not masked in a file.\n{path} ({size})" "🔐 **要发送含有密钥的文件吗？** 文件中的密钥不会被遮盖。\n{path}（{size}）";
    agent_not_metered(agent) "{agent} reports neither cost nor tokens, so it cannot run in a project with a spend cap. Choose another with `/agent`, or remove the cap." "{agent} 既不报告费用也不报告 token 用量，因此不能在设有费用上限的项目中运行。请用 `/agent` 更换智能体，或取消上限。";
    goal_started(objective) "🎯 The agent set itself a goal, and keeps starting turns until it is reached: {objective}\n`/stop` ends it." "🎯 智能体设定了一个目标，在达成前会不断开始新的回合：{objective}\n`/stop` 可结束它。";
    goal_cleared() "🎯 The agent's unfinished goal ended with its previous process." "🎯 智能体未完成的目标已随上一个进程结束。";
}

/// `agent_title` is Markdown.
pub fn format_trust_confirmation(lang: Lang, agent_title: &str, settings: &DirectorySettings) -> String {
    let mut paragraphs =
        vec![confirm_trust(lang, format_inline_code(&settings.directory.to_string_lossy()), agent_title)];
    for file in &settings.files {
        let content = match &file.content {
            SettingsContent::Text(text) => format!("\n{}", format_code_block("", text)),
            SettingsContent::Omitted => String::new(),
            SettingsContent::Unavailable => format!(" {}", settings_file_unavailable(lang)),
            SettingsContent::ExternalLink(target) => {
                format!(" → {}", format_inline_code(&target.to_string_lossy()))
            }
        };
        paragraphs.push(format_inline_code(&file.path) + &content);
    }
    paragraphs.join("\n\n")
}
