//! Which grants answer a request, and which narrow grant a request offers.

use tetherline_protocol::agent::{ChangeKind, GrantScope, PathLocation};

use super::PermissionRequest;
use crate::model::NarrowGrant;

/// A longer command is not offered as a grant, because grants are stored with each turn.
const MAX_COMMAND_BYTES: usize = 2000;
/// Programs whose first argument names what they do. Any other program is granted per command.
const SUBCOMMAND_PROGRAMS: &[&str] = &[
    "bun", "bundle", "bunx", "cargo", "composer", "deno", "dotnet", "gh", "git", "go", "gradle", "just",
    "make", "mix", "mvn", "npm", "npx", "pnpm", "poetry", "rake", "swift", "uv", "uvx", "yarn",
];
/// Subcommands that run whatever their next argument names.
const LAUNCHER_SUBCOMMANDS: &[&str] = &["dlx", "exec", "run", "run-script", "task", "tool", "x"];
const CHECKER_PROGRAMS: &[&str] = &["eslint", "jest", "mocha", "mypy", "pytest", "rspec", "tsc", "vitest"];

pub fn matches_request(grant: &NarrowGrant, request: PermissionRequest<'_>) -> bool {
    let is_plain_command_in = |directory: &Option<String>| {
        !request.changes_files() && !request.has_fields() && request.get_directory() == *directory
    };
    match grant {
        // The agent sends no request for what its rule covers.
        NarrowGrant::AgentRule(_) => false,
        NarrowGrant::ArgvPrefix { prefix, directory } => {
            is_plain_command_in(directory)
                && matches!(request.scope, GrantScope::Argv(argv) if argv.starts_with(prefix))
        }
        NarrowGrant::ExactCommand { command, directory } => {
            is_plain_command_in(directory) && request.get_command() == Some(command)
        }
        NarrowGrant::ProjectEdits => request.changes_files() && request.get_command().is_none(),
    }
}

/// Whether any grant, however wide, may answer `request`.
pub fn is_grantable(request: PermissionRequest<'_>) -> bool {
    *request.scope != GrantScope::Reserved
        && request
            .list_file_changes()
            .all(|change| change.location <= PathLocation::Hidden && change.kind != ChangeKind::Unverified)
}

/// What choice 3 of a grantable request is.
#[derive(Debug, PartialEq)]
pub enum Suggestion {
    Narrow(Vec<NarrowGrant>),
    /// The agent's own "always" choice.
    AgentChoice,
    /// The request is neither a command nor an edit, and the agent suggests nothing narrower.
    WholeTool,
    None,
}

/// `has_agent_choice` says that the agent offers an "always" that it remembers itself. That is
/// never used for an edit, because it could cover paths outside the project.
pub fn suggest_grant(request: PermissionRequest<'_>, has_agent_choice: bool) -> Suggestion {
    let directory = request.get_directory();
    let prefix = match request.scope {
        GrantScope::Argv(argv) => select_prefix(argv),
        _ => None,
    };
    let grant = match (request.scope, prefix, request.get_command()) {
        (_, _, None) if request.changes_files() => NarrowGrant::ProjectEdits,
        _ if request.changes_files() => return Suggestion::None,
        (GrantScope::Rules(rules), ..)
            if rules.iter().map(String::len).sum::<usize>() <= MAX_COMMAND_BYTES =>
        {
            return Suggestion::Narrow(rules.iter().cloned().map(NarrowGrant::AgentRule).collect());
        }
        _ if has_agent_choice => return Suggestion::AgentChoice,
        (_, _, None) => return Suggestion::WholeTool,
        (_, _, Some(command)) if command.len() > MAX_COMMAND_BYTES || request.has_fields() => {
            return Suggestion::None;
        }
        (_, Some(prefix), _) => NarrowGrant::ArgvPrefix { prefix: prefix.to_vec(), directory },
        (_, None, Some(command)) => NarrowGrant::ExactCommand { command: command.to_owned(), directory },
    };
    Suggestion::Narrow(vec![grant])
}

/// The leading arguments that name what `argv` does, such as `npx mocha` or `npm run build`.
fn select_prefix(argv: &[String]) -> Option<&[String]> {
    let words: Vec<_> = argv.iter().map(String::as_str).collect();
    let length = match words.as_slice() {
        ["python" | "python3", "-m", "pytest" | "unittest", ..] => return argv.get(..3),
        ["cargo" | "dotnet" | "swift", "run", ..] => 2,
        ["gh", ..] => 3,
        [program, ..] if CHECKER_PROGRAMS.contains(program) => 1,
        [program, subcommand, ..] if SUBCOMMAND_PROGRAMS.contains(program) => {
            2 + usize::from(LAUNCHER_SUBCOMMANDS.contains(subcommand))
        }
        _ => return None,
    };
    let is_name = |word: &String| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    argv.get(..length).filter(|prefix| prefix.iter().all(is_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_names_a_subcommand_and_never_a_bare_launcher() {
        let cases = [
            ("npx mocha --version", Some("npx mocha")),
            ("npm run build:web -- --watch", Some("npm run build:web")),
            ("gh pr view 3", Some("gh pr view")),
            ("python3 -m pytest -k x", Some("python3 -m pytest")),
            ("npm exec", None),
            ("npx -y anything", None),
            ("git -c core.pager=x log", None),
            ("rm build", None),
            ("sudo make install", None),
        ];
        for (command, expected) in cases {
            let argv: Vec<_> = command.split(' ').map(String::from).collect();
            assert_eq!(select_prefix(&argv).map(|prefix| prefix.join(" ")).as_deref(), expected, "{command}");
        }
    }
}
