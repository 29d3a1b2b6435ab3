//! The text and the choices of a permission card, and the description of a session's grants.

use std::path::Path;

use tetherline_markup::{
    escape, escape_hidden_chars, fence_command, format_code_block, format_inline_code, truncate,
};
use tetherline_protocol::agent::{ChangeKind, Choice, ChoiceKind, FileChange, PathLocation, RequestDetail};
use tetherline_protocol::lang::Lang;
use tetherline_runtime::redact;

use super::PermissionRequest;
use super::grants::{Suggestion, is_grantable, suggest_grant};
use crate::i18n;
use crate::model::{GrantTarget, Grants, InteractionOption, NarrowGrant, OptionAction};

/// A longer value of a field is shown as a code block.
const MAX_INLINE_CHARS: usize = 80;
/// Of the rule in a button's label. The card's text has it in full.
const MAX_LABEL_RULE_CHARS: usize = 24;
const MAX_LISTED_RULE_CHARS: usize = 200;
const MAX_SUMMARY_CHARS: usize = 2000;

pub struct CardContext<'a> {
    pub lang: Lang,
    /// Markdown.
    pub agent_title: &'a str,
    pub work_dir: &'a Path,
    /// False in a guest's turn, and in one that a trigger or a relay started.
    pub accepts_grants: bool,
    pub has_grants: bool,
}

/// Returns the card's Markdown and its options.
pub fn build_card(
    request: PermissionRequest<'_>,
    choices: &[Choice],
    context: &CardContext<'_>,
) -> (String, Vec<InteractionOption>) {
    let lang = context.lang;
    let is_grantable = context.accepts_grants && is_grantable(request);
    let has_agent_choice = choices.iter().any(|choice| choice.kind == ChoiceKind::AllowAlways);
    let suggestion = if is_grantable { suggest_grant(request, has_agent_choice) } else { Suggestion::None };
    let mut options = build_options(lang, choices, suggestion == Suggestion::AgentChoice);

    // Warnings lead, so that they are in the preview of a card that is too long for a message.
    let (warnings, other_details): (Vec<_>, Vec<_>) = request
        .details
        .iter()
        .partition(|detail| matches!(detail, RequestDetail::Warning(_) | RequestDetail::LeavesSandbox));
    let mut lines = vec![i18n::permission_heading(lang, context.agent_title, format_prose(request.tool))];
    lines.extend(
        warnings.into_iter().chain(other_details).filter_map(|detail| format_detail(detail, context)),
    );
    lines.extend((context.has_grants && !is_grantable).then(|| i18n::grants_do_not_apply(lang)));

    if let Some(choice) = find_allow_once(choices).filter(|_| suggestion != Suggestion::None) {
        let build_action = |target| OptionAction::Grant { choice: choice.to_owned(), target };
        match suggestion {
            Suggestion::Narrow(grants) => {
                let is_rule =
                    |grant| matches!(grant, &NarrowGrant::AgentRule(_) | &NarrowGrant::ArgvPrefix { .. });
                if grants.iter().any(is_rule) {
                    let rules: Vec<_> =
                        grants.iter().map(|grant| describe_grant(lang, grant, usize::MAX)).collect();
                    lines.push(i18n::always_covers(lang, rules.join(", ")));
                }
                let label = format_grant_label(lang, &grants);
                options.insert(2, InteractionOption::new(label, build_action(GrantTarget::Narrow(grants))));
            }
            Suggestion::WholeTool => {
                let action = build_action(GrantTarget::Tool(request.tool.to_owned()));
                options.insert(
                    2,
                    InteractionOption::new(
                        i18n::always_allow(lang, escape_hidden_chars(request.tool)),
                        action,
                    ),
                );
            }
            Suggestion::AgentChoice | Suggestion::None => {}
        }
        options.push(InteractionOption::new(i18n::allow_all(lang), build_action(GrantTarget::AllTools)));
    }
    (lines.join("\n"), options)
}

/// The id of the choice with which a grant answers.
pub fn find_allow_once(choices: &[Choice]) -> Option<&str> {
    choices.iter().find(|choice| choice.kind == ChoiceKind::AllowOnce).map(|choice| choice.id.as_str())
}

/// Allow once, then deny, then the agent's other choices. Its lasting choices need `includes_lasting`.
pub fn build_options(lang: Lang, choices: &[Choice], includes_lasting: bool) -> Vec<InteractionOption> {
    let mut rest: Vec<_> = choices.iter().collect();
    let mut take = |kind| Some(rest.remove(rest.iter().position(|choice| choice.kind == kind)?));
    let allow = take(ChoiceKind::AllowOnce);
    let deny = take(ChoiceKind::Deny);
    rest.retain(|choice| {
        includes_lasting || !matches!(choice.kind, ChoiceKind::AllowAlways | ChoiceKind::AllowEdits)
    });
    let build_option = |choice: &Choice| {
        let label = choice.label.clone().unwrap_or_else(|| i18n::format_choice(lang, choice.kind));
        InteractionOption::new(label, OptionAction::Choose { choice: choice.id.clone(), kind: choice.kind })
    };
    // Option 1 never stands for more than allowing once, even where the agent has no such choice.
    let allow = allow.map_or_else(
        || InteractionOption::new(i18n::cannot_allow_once(lang), OptionAction::Decline),
        build_option,
    );
    let deny =
        deny.map_or_else(|| InteractionOption::new(i18n::deny(lang), OptionAction::Decline), build_option);
    [allow, deny].into_iter().chain(rest.into_iter().map(build_option)).collect()
}

fn format_detail(detail: &RequestDetail, context: &CardContext<'_>) -> Option<String> {
    let lang = context.lang;
    let strip_work_dir = |path: &str| match Path::new(path).strip_prefix(context.work_dir) {
        Ok(relative) if relative.as_os_str().is_empty() => Some(".".to_owned()),
        Ok(relative) => Some(relative.to_string_lossy().into_owned()),
        Err(_) => None,
    };
    let format_path = |path: &str| format_inline_code(strip_work_dir(path).as_deref().unwrap_or(path));
    Some(match detail {
        RequestDetail::Command(command) => fence_command("sh", command),
        RequestDetail::Directory(directory) => i18n::runs_in_directory(lang, format_path(directory)),
        RequestDetail::File(change) => format_file_change(lang, change),
        RequestDetail::Field { name, value }
            if value.contains('\n') || value.chars().count() > MAX_INLINE_CHARS =>
        {
            format!("{}:\n{}", format_prose(name), fence_command("", value))
        }
        RequestDetail::Field { name, value } if name.ends_with("path") => {
            format!("{}: {}", format_prose(name), format_path(value))
        }
        RequestDetail::Field { name, value } => {
            format!("{}: {}", format_prose(name), format_inline_code(value))
        }
        RequestDetail::BlockedPath(path) if strip_work_dir(path).is_some() => return None,
        RequestDetail::BlockedPath(path) => i18n::accesses_path(lang, format_inline_code(path)),
        RequestDetail::RunsInBackground => i18n::runs_in_background(lang),
        RequestDetail::LeavesSandbox => i18n::leaves_sandbox(lang),
        RequestDetail::FromSubagent => i18n::from_subagent(lang),
        RequestDetail::Warning(warning) => format!("⚠️ {}", format_prose(warning)),
        RequestDetail::Note(note) => {
            note.lines().map(format_prose).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
        }
    })
}

/// One line of Markdown without padding, which could push what follows it out of view.
fn format_prose(text: &str) -> String {
    escape(&escape_hidden_chars(&text.split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn format_file_change(lang: Lang, change: &FileChange) -> String {
    let path = format_inline_code(&change.path);
    let path = if change.is_move_target { i18n::moved_to(lang, path) } else { path };
    let mut lines = vec![match change.kind {
        ChangeKind::Create => i18n::file_is_new(lang, path),
        ChangeKind::Modify => path,
        ChangeKind::Overwrite { line_count } => i18n::file_is_overwritten(lang, path, line_count),
        ChangeKind::Delete => i18n::file_is_deleted(lang, path),
        ChangeKind::Unverified => i18n::file_is_unverified(lang, path),
    }];
    lines.extend(
        change.link_target.as_ref().map(|target| i18n::path_resolves_to(lang, format_inline_code(target))),
    );
    lines.extend(match change.location {
        PathLocation::Outside => Some(i18n::path_is_outside(lang)),
        PathLocation::Protected => Some(i18n::path_is_protected(lang)),
        PathLocation::Project | PathLocation::Hidden | PathLocation::Unknown => None,
    });
    lines.extend((!change.diff.is_empty()).then(|| format_code_block("diff", &change.diff)));
    lines.join("\n")
}

/// One line for the audit log.
pub fn summarize_request(request: PermissionRequest<'_>) -> String {
    let subjects = request.details.iter().filter_map(|detail| match detail {
        RequestDetail::Command(subject)
        | RequestDetail::Directory(subject)
        | RequestDetail::File(FileChange { path: subject, .. }) => Some(subject.clone()),
        RequestDetail::Field { name, value } => Some(format!("{name}={value}")),
        _ => None,
    });
    let parts: Vec<_> = [request.tool.to_owned()].into_iter().chain(subjects).collect();
    i18n::truncate_redacted(&parts.join(" "), MAX_SUMMARY_CHARS)
}

/// Plain text. `None` for a grant that has no rule to quote.
fn format_rule(grant: &NarrowGrant) -> Option<String> {
    match grant {
        NarrowGrant::AgentRule(rule) => {
            Some(match rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')')) {
                Some(pattern) => pattern.replace(r"\(", "(").replace(r"\)", ")").replace(r"\\", r"\"),
                None => rule.clone(),
            })
        }
        NarrowGrant::ArgvPrefix { prefix, .. } => Some(format!("{} *", prefix.join(" "))),
        NarrowGrant::ExactCommand { command, .. } => Some(command.clone()),
        NarrowGrant::ProjectEdits => None,
    }
}

/// Markdown. Secrets are masked before the rule is shortened, since a part of one is not recognised.
fn describe_grant(lang: Lang, grant: &NarrowGrant, max_rule_chars: usize) -> String {
    let Some(rule) = format_rule(grant) else { return i18n::project_edits(lang) };
    let rule = format_inline_code(&truncate(&redact::scrub(&rule), max_rule_chars));
    match grant {
        NarrowGrant::ArgvPrefix { directory: Some(directory), .. }
        | NarrowGrant::ExactCommand { directory: Some(directory), .. } => {
            i18n::rule_in_directory(lang, rule, format_inline_code(directory))
        }
        _ => rule,
    }
}

fn format_grant_label(lang: Lang, grants: &[NarrowGrant]) -> String {
    let rules: Vec<_> = grants.iter().filter_map(format_rule).collect();
    if rules.is_empty() {
        return i18n::always_allow_edits(lang);
    }
    let rules = escape_hidden_chars(&redact::scrub(&rules.join("`, `"))).replace('\n', "\\n");
    i18n::always_allow(lang, format!("`{}`", truncate(&rules, MAX_LABEL_RULE_CHARS)))
}

/// Markdown, or `None` if nothing is granted. `has_agent_grants` says that the agent's process
/// remembers one of its own "always" choices.
pub fn describe_grants(lang: Lang, grants: &Grants, has_agent_grants: bool) -> Option<String> {
    let descriptions: Vec<_> = (grants.allows_all_tools.then(|| i18n::every_tool(lang)).into_iter())
        .chain(grants.tools.iter().map(|tool| format_inline_code(tool)))
        .chain(grants.narrow.iter().map(|grant| describe_grant(lang, grant, MAX_LISTED_RULE_CHARS)))
        .chain(has_agent_grants.then(|| i18n::agent_grants(lang)))
        .collect();
    (!descriptions.is_empty()).then(|| descriptions.join(", "))
}
