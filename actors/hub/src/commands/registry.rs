//! Every built-in command. `/help`, the platforms' menus and docs/commands.md are made from this.

use futures_util::future::LocalBoxFuture;
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;

use super::{
    CommandContext, access, ctl, delete, diff, git, git_workflow, help, list, projects, providers, schedules,
    sessions, settings, shell, status, turns,
};
use crate::session::{ChatSession, CommandResult};

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub arguments: &'static str,
    /// The least role that may use it.
    pub role: Role,
    help: [&'static str; 2],
    pub handler: for<'a> fn(&'a mut ChatSession, &'a CommandContext) -> LocalBoxFuture<'a, CommandResult>,
}

pub struct CommandGroup {
    title: [&'static str; 2],
    pub commands: &'static [Command],
}

impl Command {
    pub fn get_help(&self, lang: Lang) -> &'static str {
        lang.select(self.help[0], self.help[1])
    }
}

impl CommandGroup {
    pub fn get_title(&self, lang: Lang) -> &'static str {
        lang.select(self.title[0], self.title[1])
    }
}

pub fn list_commands() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|group| group.commands)
}

pub fn find_command(name: &str) -> Option<&'static Command> {
    list_commands().find(|command| command.name == name || command.aliases.contains(&name))
}

macro_rules! declare_commands {
    ($($title:literal $chinese_title:literal {
        $($name:literal [$($alias:literal)*] $arguments:literal $role:ident $handler:path, $help:literal $chinese:literal;)*
    })*) => {
        &[$(CommandGroup {
            title: [$title, $chinese_title],
            commands: &[$(Command {
                name: $name,
                aliases: &[$($alias),*],
                arguments: $arguments,
                role: Role::$role,
                help: [$help, $chinese],
                handler: |session, context| Box::pin($handler(session, context)),
            }),*],
        }),*]
    };
}

pub static GROUPS: &[CommandGroup] = declare_commands! {
    "While it works" "运行中" {
        "stop" ["cancel"] "[ID]" Guest turns::stop_conversation,
            "End the turn and its background commands, and clear the queue" "结束本轮和后台命令，并清空队列";
        "interrupt" [] "[ID]" Guest turns::interrupt_turn, "End the current turn only" "只结束当前这一轮";
        "ps" ["btw"] "TEXT" Guest turns::steer_turn, "Add to the running turn" "给正在运行的这一轮补充说明";
        "queue" [] "[cancel N|clear]" Guest turns::manage_queue, "Show or cancel the messages that wait" "查看或取消排队的消息";
        "status" [] "[ID]" Guest status::show_status, "Show what a session is doing" "查看会话状态";
        "allow" ["approve"] "[[SESSION] REQUEST [N]|TOOL]" Guest access::allow_request_or_tool,
            "Allow a request, or a tool for this session" "允许某个请求，或在本会话中预先允许某个工具";
        "deny" [] "[SESSION] REQUEST [REASON]" Guest access::deny_request, "Deny a request" "拒绝某个请求";
    }
    "Sessions" "会话" {
        "new" [] "[NAME] | [--project P] [--scratch] [--worktree [BRANCH]] [--branch NAME] [PROMPT]" Guest sessions::create_conversation,
            "Start a session" "新建会话";
        "list" ["sessions"] "[PAGE]" Guest list::list_conversations, "List sessions" "列出会话";
        "switch" ["resume" "use"] "NUMBER|NAME|ID" Guest sessions::switch_to_named, "Go to another session" "切换会话";
        "current" [] "" Guest status::show_status, "Show this session" "查看当前会话";
        "name" ["rename"] "NAME" Guest sessions::rename_conversation, "Name this session" "给当前会话命名";
        "delete" ["del" "rm"] "NUMBER|NAME|ID" Guest delete::request_deletion, "Delete a session" "删除会话";
        "say" [] "ID TEXT" Guest turns::prompt_other_conversation, "Prompt another session" "给另一个会话发消息";
        "history" [] "[N]" Guest list::show_history, "Show the latest messages" "查看最近的消息";
        "search" ["find"] "TEXT" Guest list::search_history, "Search this chat's sessions" "搜索本聊天的会话";
        "compact" ["compress"] "" Guest turns::compact_context, "Condense the agent's context" "压缩上下文";
        "fork" [] "[NAME]" Member sessions::fork_conversation, "Branch this session" "从当前会话分出新会话";
        "handoff" [] "" Owner sessions::hand_off_to_terminal, "Carry this session on in a terminal" "到终端继续当前会话";
    }
    "Schedules" "定时任务" {
        "cron" [] "[add SCHEDULE PROMPT|del|enable|disable|exec|mute ID]" Member schedules::manage_jobs,
            "List or manage recurring jobs" "查看或管理定时任务";
        "timer" ["at" "remind"] "[TIME PROMPT|del ID]" Member schedules::manage_timers,
            "Prompt once, later" "稍后执行一次";
    }
    "Agent" "智能体" {
        "agent" ["backend"] "[NAME]" Member settings::set_agent, "Change the agent" "更换智能体";
        "mode" [] "[MODE]" Member settings::set_mode, "Choose what it may do unasked" "设置权限模式";
        "model" [] "[MODEL]" Member settings::set_model, "Choose the model" "选择模型";
        "effort" ["reasoning"] "[LEVEL]" Member settings::set_effort, "Choose how hard it thinks" "设置思考强度";
        "usage" ["quota"] "" Guest status::show_usage, "Show tokens and cost" "查看用量和费用";
        "sandbox" [] "[LEVEL]" Owner settings::set_sandbox, "Choose its sandbox" "设置沙箱";
        "provider" ["providers"] "[list|add|remove|switch|clear|NAME]" Owner providers::manage_providers,
            "Manage model providers" "管理模型服务商";
    }
    "Projects and files" "项目与文件" {
        "projects" [] "" Guest projects::list_projects, "List projects" "列出项目";
        "project" [] "NAME" Guest projects::enter_project, "Go to a project" "切换项目";
        "file" [] "PATH" Member projects::send_file, "Send a file here" "把文件发到这里";
        "diff" [] "[all|branch] [PATH]" Member diff::show_diff,
            "Show the last turn's changes, all, or the branch's" "查看上一轮、全部或整个分支的改动";
        "git" [] "status|commit [MESSAGE]|push|pr|merge" Member git_workflow::run_git_command,
            "Commit, push, open a pull request or merge" "提交、推送、创建拉取请求或合并";
        "undo" [] "" Member git::request_undo, "Take the last turn's changes back" "撤销上一轮的改动";
        "dir" ["cd" "chdir" "workdir"] "[PATH|reset]" Owner projects::change_directory, "Work in another directory" "更换工作目录";
        "shell" ["sh" "exec" "run"] "COMMAND" Owner shell::run_shell, "Run a command; so does a leading !" "运行命令，也可用 ! 开头";
    }
    "This chat" "本聊天" {
        "quiet" [] "" Guest settings::toggle_quiet, "Turn progress off or on" "关闭或开启进度显示";
        "verbose" [] "[0|1|2]" Guest settings::set_verbosity, "Show answers only, tools, or thinking too" "只看回答、加上工具或再加上思考";
        "footer" [] "[on|off]" Guest settings::toggle_footer, "Show or hide the line under answers" "显示或隐藏回答下方的信息";
        "lang" ["language"] "[en|zh|auto]" Guest settings::set_language, "Choose the language" "选择语言";
        "whoami" ["myid"] "" Guest access::show_identity, "Show your id and role" "查看你的 ID 和角色";
        "pair" [] "CODE | member|owner" Guest access::create_pairing_code, "Use a pairing code, or as an owner make one" "使用配对码；所有者可生成配对码";
        "version" [] "" Guest status::show_version, "Show the version" "查看版本";
        "help" ["start"] "[COMMAND]" Guest help::show_help, "List the commands" "查看命令";
    }
    "Owners" "所有者" {
        "ctl" [] "help|sessions|health|ownerlog|attachlog|show ID|sendfile PATH|sendimage PATH" Owner ctl::run_ctl,
            "Look after everyone's sessions" "管理所有人的会话";
        "doctor" [] "" Owner ctl::run_doctor, "Check the setup" "检查安装和配置";
    }
};
