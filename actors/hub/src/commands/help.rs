//! The command registry as `/help`, as a platform's menu and as a page of the docs.

use tetherline_config::Config;
use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::lang::Lang;

use super::registry::{Command, CommandGroup, GROUPS, find_command, list_commands};
use super::{CommandContext, is_disabled};
use crate::i18n;
use crate::session::{ChatSession, CommandResult};

const ESSENTIAL_COMMANDS: [&str; 8] = ["new", "list", "status", "stop", "diff", "undo", "mode", "model"];
const MAX_TOPIC_CHARS: usize = 60;

/// Command lines, without the prefix, for the commands whose syntax is not obvious.
const EXAMPLES: &[&str] = &[
    "ps use the existing helper",
    "queue cancel 1",
    "allow Bash",
    "deny 9-gyynbg skip step 3",
    "new --worktree fix/etag update the etag helper",
    "switch 2",
    "name etag fix",
    "delete 2",
    "say 2 run the tests",
    "search etag",
    "cron add 0 9 * * 1-5 summarize the open issues",
    "timer 30m check the build",
    "file README.md",
    "shell git status",
];

pub async fn show_help(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let prefix = context.get_command_prefix(session);
    let format_name = |name: &str| format_inline_code(&format!("{prefix}{name}"));
    let format_line = |name: &str, help: &str| format!("\n{} {}", format_name(name), escape(help));
    let topic = context.split_subcommand().0;
    let topic = topic.trim_start_matches('/');
    if let Some(command) = find_command(topic) {
        let aliases: Vec<_> = command.aliases.iter().map(|alias| format_name(alias)).collect();
        let mut lines = vec![format_syntax(command, prefix), escape(command.get_help(language))];
        lines.extend(format_example(language, command.name, prefix));
        lines.extend((!aliases.is_empty()).then(|| i18n::also_called(language, aliases.join(", "))));
        return Ok(lines.join("\n").into());
    }
    if let Some(custom) = context.project.config.commands.iter().find(|custom| custom.name == topic) {
        return Ok(format_line(&custom.name, &custom.description).trim_start().to_owned().into());
    }
    if !topic.is_empty() {
        let name = format_inline_code(&i18n::truncate_redacted(&context.arguments, MAX_TOPIC_CHARS));
        return Err(i18n::no_such_command(language, name).into());
    }
    let format_section = |title: &str, commands: Vec<&Command>| {
        let lines: String = commands
            .into_iter()
            .filter(|command| command.role <= context.project.role && !is_disabled(context, command.name))
            .map(|command| format_line(command.name, command.get_help(language)))
            .collect();
        (!lines.is_empty()).then(|| format!("**{title}**{lines}"))
    };
    let essential = ESSENTIAL_COMMANDS.into_iter().filter_map(find_command).collect();
    let mut sections = Vec::from_iter(format_section(&i18n::essential_commands(language), essential));
    sections.push(i18n::help_intro(language, format_name("help new")));
    for group in GROUPS {
        let others = group.commands.iter().filter(|command| !ESSENTIAL_COMMANDS.contains(&command.name));
        sections.extend(format_section(group.get_title(language), others.collect()));
    }
    let custom: String = context
        .project
        .config
        .commands
        .iter()
        .map(|command| format_line(&command.name, &command.description))
        .collect();
    sections.extend((!custom.is_empty()).then(|| format!("**{}**{custom}", i18n::custom_commands(language))));
    Ok(sections.join("\n\n").into())
}

/// Returns the reply to the command `name` when its arguments are wrong.
pub fn format_usage(language: Lang, name: &str) -> String {
    let usage = i18n::usage(
        language,
        find_command(name).map(|command| format_syntax(command, "/")).unwrap_or_default(),
    );
    format_example(language, name, "/").map(|example| format!("{usage}\n{example}")).unwrap_or(usage)
}

fn format_example(language: Lang, name: &str, prefix: &str) -> Option<String> {
    let line = EXAMPLES.iter().find(|line| line.split(' ').next() == Some(name))?;
    Some(i18n::command_example(language, format_inline_code(&format!("{prefix}{line}"))))
}

fn format_syntax(command: &Command, prefix: &str) -> String {
    format_inline_code(format!("{prefix}{} {}", command.name, command.arguments).trim_end())
}

/// Returns each command's name and description, for a platform's own menu.
pub fn build_command_menu(config: &Config) -> Vec<(String, String)> {
    let language = config.language.unwrap_or_default();
    let built_in =
        list_commands().map(|command| (command.name.to_owned(), command.get_help(language).to_owned()));
    let custom = config.commands.iter().filter(|custom| find_command(&custom.name).is_none()).map(|custom| {
        let description = if custom.description.is_empty() { &custom.name } else { &custom.description };
        (custom.name.clone(), description.clone())
    });
    built_in.chain(custom).collect()
}

/// Returns the tables of docs/commands.md.
pub fn format_command_reference() -> String {
    let format_row = |command: &Command| {
        let aliases: Vec<_> = command.aliases.iter().map(|alias| format!("`/{alias}`")).collect();
        let syntax = format_syntax(command, "/").replace('|', "\\|");
        let role = format!("{:?}", command.role).to_lowercase();
        format!("| {syntax} | {} | {role} | {} |\n", aliases.join(", "), command.get_help(Lang::En))
    };
    let format_section = |group: &CommandGroup| {
        let rows: String = group.commands.iter().map(format_row).collect();
        format!(
            "## {}\n\n| Command | Also | Least role | What it does |\n|---|---|---|---|\n{rows}",
            group.get_title(Lang::En)
        )
    };
    GROUPS.iter().map(format_section).collect::<Vec<_>>().join("\n")
}
