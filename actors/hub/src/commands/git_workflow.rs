//! `/git`.

use tetherline_markup::{escape, format_code_block, format_inline_code};
use tetherline_protocol::hub::Role;
use tetherline_protocol::lang::Lang;

use super::CommandContext;
use super::diff::format_file_list;
use super::help::format_usage;
use crate::i18n;
use crate::model::{GitStep, InteractionOption, OptionAction};
use crate::session::{ChatSession, CommandResult, SessionResult, TaskOrder};
use crate::workspace::{ChangedFile, GitPlan, GitStatus, PushPlan, Workspace, WorkspaceError};

pub async fn run_git_command(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    context.require_approver()?;
    let (subcommand, rest) = context.split_subcommand();
    let step = match (subcommand.as_str(), rest) {
        ("" | "status", "") => return show_status(session, context),
        ("commit", message) => GitStep::Commit((!message.is_empty()).then(|| message.to_owned())),
        ("push", "") => GitStep::Push,
        ("pr", "") => GitStep::PullRequest,
        ("merge", "") => GitStep::Merge,
        _ => return Err(format_usage(context.language, "git").into()),
    };
    let workspace = get_idle_workspace(session, context)?;
    let planned_step = step.clone();
    let plan = async move { workspace.plan_git_step(&planned_step).await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, plan, async move |session, result| {
        let context = task_context;
        let preview = match result {
            Ok(preview) => preview,
            Err(error) => return report_error(session, &context, error).await,
        };
        let (label, mut sections) = describe_plan(context.language, &preview.plan);
        if !preview.hooks.is_empty() {
            let paths = preview.hooks.iter().map(|hook| hook.path.as_str());
            sections.push(i18n::format_path_list(
                context.language,
                i18n::git_hooks_heading(context.language),
                paths,
            ));
        }
        sections.extend((step == GitStep::Commit(None)).then(|| i18n::how_to_set_message(context.language)));
        let proceed =
            InteractionOption::new(label, OptionAction::Git { step, digest: preview.compute_digest() });
        context.request_confirmation(session, join_sections(&sections), proceed).await
    })
}

/// Applies `step`, provided that its plan still has the `confirmed_digest` that the user saw.
pub fn apply_step(
    session: &mut ChatSession,
    context: &CommandContext,
    step: GitStep,
    confirmed_digest: String,
) -> CommandResult {
    context.require_role(Role::Member)?;
    context.require_approver()?;
    let workspace = get_idle_workspace(session, context)?;
    let apply = async move { workspace.apply_git_step(&step, &confirmed_digest).await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    let task_context = context.clone();
    session.spawn_command_task(&context.input, order, apply, async move |session, result| match result {
        Ok((plan, output)) => report_success(session, &task_context, &plan, &output).await,
        Err(error) => report_error(session, &task_context, error).await,
    })
}

fn get_idle_workspace(session: &ChatSession, context: &CommandContext) -> SessionResult<Workspace> {
    if context.get_conversation(session)?.is_busy() {
        return Err(i18n::session_busy(context.language, &context.conversation).into());
    }
    context.get_workspace(session)
}

fn show_status(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let workspace = context.get_workspace(session)?;
    let has_worktree = context.get_conversation(session)?.state().worktree.is_some();
    let status = async move { workspace.get_git_status().await };
    let task_context = context.clone();
    session.spawn_command_task(&context.input, TaskOrder::Concurrent, status, async move |session, result| {
        let status = result.map_err(|error| error.localize(language))?;
        let is_ahead = status.base.as_ref().is_some_and(|base| base.ahead_count > 0);
        let is_clean = status.files.is_empty();
        let choices = [
            (!is_clean).then(|| (i18n::commit_button(language), "/git commit")),
            (is_clean && is_ahead && has_worktree).then(|| (i18n::merge_button(language), "/git merge")),
            (is_clean && is_ahead).then(|| (i18n::pull_request_button(language), "/git pr")),
        ];
        let choices = choices.into_iter().flatten().map(|(label, line)| (label, line.to_owned()));
        task_context.show_menu(session, describe_status(language, &status), choices).await
    })
}

fn describe_status(language: Lang, status: &GitStatus) -> String {
    let mut sections = vec![match &status.branch {
        Some(branch) => i18n::on_branch(language, format_inline_code(branch)),
        None => i18n::detached_head(language),
    }];
    sections.extend(status.base.as_ref().map(|base| {
        i18n::base_comparison(language, format_inline_code(&base.branch), base.ahead_count, base.behind_count)
    }));
    sections.push(match status.files.len() {
        0 => i18n::nothing_to_commit(language),
        count => format_file_list(language, i18n::uncommitted_files_heading(language, count), &status.files),
    });
    join_sections(&sections)
}

/// Returns the label of the button that proceeds, and the sections of the confirmation.
fn describe_plan(language: Lang, plan: &GitPlan) -> (String, Vec<String>) {
    let format_files = |files: &[ChangedFile]| {
        format_file_list(language, i18n::changed_files_heading(language, files.len()), files)
    };
    let format_commits = |subjects: &[String]| {
        i18n::format_path_list(
            language,
            i18n::commits_heading(language, subjects.len()),
            subjects.iter().map(String::as_str),
        )
    };
    let format_push = |push: &PushPlan, format_heading: fn(Lang, String, String, String) -> String| {
        let [branch, remote, urls] =
            [&push.branch, &push.remote, &push.urls.join(" ")].map(|text| format_inline_code(text));
        let mut sections = Vec::new();
        if !push.is_up_to_date {
            sections.extend([format_heading(language, branch, remote, urls), format_commits(&push.commits)]);
        }
        sections.extend(
            (push.uncommitted_count > 0)
                .then(|| i18n::uncommitted_not_pushed(language, push.uncommitted_count)),
        );
        sections
    };
    match plan {
        GitPlan::Commit(plan) => {
            let question = i18n::confirm_commit(
                language,
                format_inline_code(&plan.branch),
                format_code_block("", &plan.message),
            );
            (i18n::commit_button(language), vec![question, format_files(&plan.files)])
        }
        GitPlan::Push(plan) => (i18n::push_button(language), format_push(plan, i18n::confirm_push)),
        GitPlan::PullRequest(plan) => {
            let question = i18n::confirm_pull_request(
                language,
                format_inline_code(&plan.push.branch),
                format_inline_code(&plan.base_branch),
                format_inline_code(&plan.repository_url),
                format_inline_code(plan.program),
                format_code_block("", &format!("{}\n\n{}", plan.title, plan.description)),
            );
            (
                i18n::pull_request_button(language),
                [vec![question], format_push(&plan.push, i18n::pushes_first)].concat(),
            )
        }
        GitPlan::Merge(plan) => {
            let mut lines = vec![
                i18n::confirm_merge(
                    language,
                    format_inline_code(&plan.branch),
                    format_inline_code(&plan.base_branch),
                ),
                match &plan.merge_message {
                    Some(message) => i18n::merge_creates_commit(language, format_inline_code(message)),
                    None => i18n::merge_is_fast_forward(language),
                },
            ];
            lines.extend(plan.checkout.as_ref().map(|directory| {
                i18n::merge_updates_checkout(language, format_inline_code(&directory.to_string_lossy()))
            }));
            (
                i18n::merge_button(language),
                vec![lines.join("\n"), format_commits(&plan.commits), format_files(&plan.files)],
            )
        }
    }
}

fn join_sections(sections: &[String]) -> String {
    let sections = sections.iter().map(|section| section.trim_end()).filter(|section| !section.is_empty());
    sections.collect::<Vec<_>>().join("\n\n")
}

async fn report_success(
    session: &mut ChatSession,
    context: &CommandContext,
    plan: &GitPlan,
    output: &str,
) -> CommandResult {
    let language = context.language;
    let (subcommand, text) = match plan {
        GitPlan::Commit(plan) => (
            "commit",
            i18n::committed(language, format_inline_code(output), format_inline_code(&plan.branch)),
        ),
        GitPlan::Push(plan) => (
            "push",
            i18n::pushed(language, format_inline_code(&plan.branch), format_inline_code(&plan.remote)),
        ),
        GitPlan::PullRequest(_) => ("pr", i18n::pull_request_opened(language, escape(output))),
        GitPlan::Merge(plan) => {
            let [branch, base, commit] =
                [plan.branch.as_str(), &plan.base_branch, output].map(format_inline_code);
            ("merge", i18n::merged(language, branch, base, commit))
        }
    };
    context.record_audit(session, "command", &format!("/git {subcommand} in {}", context.conversation));
    if !matches!(plan, GitPlan::Merge(_)) {
        return Ok(text.into());
    }
    let action = OptionAction::Command(format!("/delete {}", context.conversation));
    context
        .request_confirmation(
            session,
            text,
            InteractionOption::new(i18n::remove_worktree_button(language), action),
        )
        .await
}

/// Offers to hand a merge conflict to the agent.
async fn report_error(
    session: &mut ChatSession,
    context: &CommandContext,
    error: WorkspaceError,
) -> CommandResult {
    let language = context.language;
    let text = error.localize(language);
    let WorkspaceError::MergeConflict { branch, base_branch, .. } = error else { return Err(text.into()) };
    let action = OptionAction::Prompt(i18n::resolve_conflict_prompt(language, branch, base_branch));
    let proceed = InteractionOption::new(i18n::resolve_conflict_button(language), action);
    context
        .request_confirmation(
            session,
            join_sections(&[text, i18n::offer_conflict_resolution(language)]),
            proceed,
        )
        .await
}
