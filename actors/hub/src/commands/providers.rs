//! `/provider`. A change is written to the config, and reaches each conversation at its next turn.

use std::path::Path;

use tetherline_config::{EditError, Provider};
use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::hub::Role;
use tetherline_runtime::redact;

use super::CommandContext;
use super::help::format_usage;
use crate::i18n;
use crate::session::{ChatSession, CommandResult, Reply, SessionResult};

pub async fn manage_providers(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (subcommand, rest) = context.split_subcommand();
    match (subcommand.as_str(), rest.is_empty()) {
        ("" | "list" | "current" | "switch", true) => list_providers(session, context).await,
        ("add", _) => add_provider(session, context, rest).await,
        ("remove" | "rm" | "delete", false) => {
            let name = resolve_provider_name(context, rest)?;
            let detail = format!("removed {name}");
            edit_config(session, context, &detail, move |path, project| {
                tetherline_config::remove_provider(path, project, &name)
            })
            .await?;
            Ok(i18n::provider_removed(context.language, format_inline_code(rest)).into())
        }
        ("switch" | "use", false) => switch_provider(session, context, rest).await,
        ("clear" | "none", true) => activate_provider(session, context, None).await.map(Reply::Text),
        (name, true) if name != "remove" => switch_provider(session, context, name).await,
        _ => Err(format_usage(context.language, "provider").into()),
    }
}

async fn switch_provider(session: &mut ChatSession, context: &CommandContext, name: &str) -> CommandResult {
    let confirmation = activate_provider(session, context, Some(name)).await?;
    let state = context.get_conversation(session)?.state();
    let config = session.config();
    if config
        .find_project(&context.project.name)
        .is_some_and(|project| state.build_program(project).provider.is_some())
    {
        return Ok(confirmation.into());
    }
    let warning =
        i18n::provider_not_for_this_agent(context.language, escape(&context.get_agent_title(session)));
    Ok(format!("{confirmation}\n{warning}").into())
}

async fn list_providers(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let project = &context.project;
    let language = context.language;
    if project.providers.is_empty() {
        return Ok(format!("{}\n{}", i18n::no_providers(language), format_add_usage(context)).into());
    }
    let get_mark = |name: Option<&String>| if name == project.active_provider.as_ref() { "✓ " } else { "" };
    let format_line = |provider: &Provider| {
        let fields = [Some(&provider.name), provider.model.as_ref(), provider.base_url.as_ref()];
        let fields: Vec<_> = fields.into_iter().flatten().map(|field| format_inline_code(field)).collect();
        format!("\n{}{}", get_mark(Some(&provider.name)), fields.join(" · "))
    };
    let build_choice = |provider: &Provider| {
        (
            format!("{}{}", get_mark(Some(&provider.name)), provider.name),
            format!("/provider switch {}", provider.name),
        )
    };
    let own_login =
        (format!("{}{}", get_mark(None), i18n::own_login(language)), "/provider clear".to_owned());
    let text =
        i18n::providers_heading(language) + &project.providers.iter().map(format_line).collect::<String>();
    context.show_menu(session, text, project.providers.iter().map(build_choice).chain([own_login])).await
}

fn format_add_usage(context: &CommandContext) -> String {
    let presets: Vec<_> =
        tetherline_config::PRESETS.iter().map(|preset| format_inline_code(preset.name)).collect();
    i18n::how_to_add_provider(context.language, presets.join(", "))
}

async fn add_provider(session: &mut ChatSession, context: &CommandContext, arguments: &str) -> CommandResult {
    let provider = Provider::parse(arguments, &context.project.program.kind).map_err(|error| {
        format!(
            "{}\n{}",
            i18n::not_changed(context.language, escape(&error.to_string())),
            format_add_usage(context)
        )
    })?;
    provider.secrets().for_each(|secret| redact::register(secret));
    let name = provider.name.clone();
    let add = move |path: &Path, project: &str| tetherline_config::add_provider(path, project, &provider);
    edit_config(session, context, &format!("added {name}"), add).await?;
    Ok(i18n::provider_added(
        context.language,
        format_inline_code(&name),
        format_inline_code(&format!("/provider {name}")),
    )
    .into())
}

/// Makes `name` the project's provider, or with `None` returns to the agent's own login. Returns the confirmation.
pub async fn activate_provider(
    session: &mut ChatSession,
    context: &CommandContext,
    name: Option<&str>,
) -> SessionResult<String> {
    context.require_role(Role::Owner)?;
    let language = context.language;
    let name = name.map(|name| resolve_provider_name(context, name)).transpose()?;
    if let Some(variable) =
        name.as_ref().and_then(|name| context.project.find_provider(name)?.unset_variable.as_ref())
    {
        return Err(i18n::provider_lacks_variable(language, format_inline_code(variable)).into());
    }
    let display_name = name.as_deref().map_or_else(|| i18n::own_login(language), format_inline_code);
    let detail = format!("switched to {}", name.as_deref().unwrap_or("none"));
    edit_config(session, context, &detail, move |path, project| {
        tetherline_config::set_active_provider(path, project, name.as_deref())
    })
    .await?;
    Ok(i18n::provider_switched(language, escape(&context.project.name), display_name))
}

/// The error does not repeat `name`, since it may be a key in the wrong position.
fn resolve_provider_name(context: &CommandContext, name: &str) -> SessionResult<String> {
    let provider =
        context.project.find_provider(name).ok_or_else(|| i18n::no_such_provider(context.language))?;
    Ok(provider.name.clone())
}

/// Applies `edit` to the config file and the project's name, audits `detail`, and reloads the config.
async fn edit_config(
    session: &mut ChatSession,
    context: &CommandContext,
    detail: &str,
    edit: impl FnOnce(&Path, &str) -> Result<(), EditError> + Send + 'static,
) -> SessionResult {
    let language = context.language;
    let project = context.project.name.clone();
    let path = context.project.config.path.clone().ok_or_else(|| i18n::needs_config_file(language))?;
    let result =
        tokio::task::spawn_blocking(move || edit(&path, &project).map_err(|error| error.to_string())).await;
    result
        .map_err(|error| error.to_string())
        .flatten()
        .map_err(|error| i18n::not_changed(language, escape(&error)))?;
    context.record_audit(session, "provider", detail);
    (context.commands.reload_config)()
        .await
        .map_err(|error| i18n::written_but_not_loaded(language, escape(&error)).into())
}
