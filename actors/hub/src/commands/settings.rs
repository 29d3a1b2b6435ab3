//! Commands that change a setting. Each affects one conversation or one chat, and no more.

use tetherline_markup::{escape, format_inline_code};
use tetherline_protocol::agent::{AgentKind, Mode, Settings};
use tetherline_protocol::lang::Lang;

use super::CommandContext;
use super::help::format_usage;
use super::sessions::{build_successor, describe_conversation, start_conversation};
use crate::conversation::Update;
use crate::i18n;
use crate::model::{InteractionKind, InteractionOption, OptionAction, can_use_agent, input_parser};
use crate::session::{ChatSession, CommandResult, SessionResult, TaskOrder};

const MAX_OFFERED_MODELS: usize = 12;
const MAX_MODEL_BYTES: usize = 200;
const MAX_ECHOED_CHARS: usize = 60;

/// Returns a menu's choices for `/command VALUE`, with `current` marked.
fn build_choices<T: AsRef<str>>(
    command: &str,
    values: impl IntoIterator<Item = T>,
    current: Option<&str>,
) -> Vec<(String, String)> {
    let build_choice = |value: &str| {
        (format!("{}{value}", if Some(value) == current { "✓ " } else { "" }), format!("/{command} {value}"))
    };
    values.into_iter().map(|value| build_choice(value.as_ref())).collect()
}

fn format_unknown_value(context: &CommandContext, known_values: &[&str]) -> String {
    let known: Vec<_> = known_values.iter().map(|value| format_inline_code(value)).collect();
    let typed = format_inline_code(&i18n::truncate_redacted(&context.arguments, MAX_ECHOED_CHARS));
    i18n::unknown_choice(context.language, typed, known.join(", "))
}

fn get_agent_settings(
    session: &ChatSession,
    context: &CommandContext,
) -> SessionResult<(AgentKind, Settings)> {
    let state = context.get_conversation(session)?.state();
    let kind = i18n::require_usable_agent(
        context.language,
        &context.project,
        &state.agent,
        context.find_agent_kind(session),
    )?;
    Ok((kind.clone(), state.resolve_settings(&context.project, context.project.role)))
}

/// Applies `update`, which the agent gets before its next turn, and replies with `confirmation`.
async fn apply_setting(
    session: &mut ChatSession,
    context: &CommandContext,
    update: Update,
    confirmation: String,
) -> CommandResult {
    context.apply(session, update).await?;
    let has_turn = context.get_conversation(session)?.get_turn().is_some();
    Ok(if has_turn {
        format!("{confirmation} {}", i18n::from_next_turn(context.language))
    } else {
        confirmation
    }
    .into())
}

pub async fn set_mode(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let (kind, settings) = get_agent_settings(session, context)?;
    let names: Vec<_> = kind.modes.iter().map(|mode| mode.name).collect();
    let describe_mode = |mode: &Mode| {
        format!("{}: {}", format_inline_code(mode.name), escape(language.select(mode.english, mode.chinese)))
    };
    if names.is_empty() {
        return Err(i18n::agent_cannot(language, kind.title, "`/mode`").into());
    }
    if context.arguments.is_empty() {
        let lines: Vec<_> = kind.modes.iter().map(describe_mode).collect();
        let text = format!("{}\n{}", i18n::choose_mode(language), lines.join("\n"));
        let current = settings.mode.as_deref().or(names.first().copied());
        return context.show_menu(session, text, build_choices("mode", &names, current)).await;
    }
    let mode = kind
        .find_mode(&input_parser::normalize(&context.arguments))
        .ok_or_else(|| format_unknown_value(context, &names))?;
    context.require_approver()?;
    context.record_audit(session, "mode", &format!("{} in {}", mode.name, context.conversation));
    let update = Update::Mode { mode: mode.name.to_owned(), by: Box::new(context.origin().clone()) };
    apply_setting(session, context, update, i18n::mode_set(language, describe_mode(mode))).await
}

pub async fn set_model(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let (_, settings) = get_agent_settings(session, context)?;
    let state = context.get_conversation(session)?.state();
    let provider = state.build_program(&context.project).provider;
    let typed = context.arguments.as_str();
    if typed.is_empty() {
        let provider_models =
            provider.map(|provider| provider.model.into_iter().chain(provider.models).collect::<Vec<_>>());
        let mut models = vec!["default".to_owned()];
        for model in
            provider_models.filter(|models| !models.is_empty()).unwrap_or_else(|| state.models.clone())
        {
            models.extend((!models.contains(&model) && models.len() < MAX_OFFERED_MODELS).then_some(model));
        }
        let current = settings.model.as_deref().unwrap_or("default");
        let text = i18n::choose_model(language, format_inline_code(current));
        return context.show_menu(session, text, build_choices("model", models, Some(current))).await;
    }
    if typed.contains(char::is_whitespace) || typed.starts_with('-') || typed.len() > MAX_MODEL_BYTES {
        return Err(format_usage(language, "model").into());
    }
    let aliased =
        provider.and_then(|provider| context.project.find_provider(&provider.name)?.model_aliases.get(typed));
    let model = aliased.map_or(typed, String::as_str);
    let update = Update::Model(Some(model.to_owned()).filter(|model| !model.eq_ignore_ascii_case("default")));
    apply_setting(session, context, update, i18n::model_set(language, format_inline_code(model))).await
}

pub async fn set_effort(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (kind, settings) = get_agent_settings(session, context)?;
    let Some(level) = parse_level(context, &kind, "effort", kind.efforts)? else {
        let choices = build_choices("effort", kind.efforts, settings.effort.as_deref());
        return context.show_menu(session, i18n::choose_level(context.language), choices).await;
    };
    let confirmation = i18n::effort_set(context.language, format_inline_code(&level));
    apply_setting(session, context, Update::Effort(level), confirmation).await
}

pub async fn set_sandbox(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let (kind, settings) = get_agent_settings(session, context)?;
    let Some(level) = parse_level(context, &kind, "sandbox", kind.sandboxes)? else {
        let choices = build_choices("sandbox", kind.sandboxes, settings.sandbox.as_deref());
        return context.show_menu(session, i18n::choose_level(context.language), choices).await;
    };
    context.record_audit(session, "mode", &format!("sandbox {level} in {}", context.conversation));
    let confirmation = i18n::sandbox_set(context.language, format_inline_code(&level));
    apply_setting(session, context, Update::Sandbox(level), confirmation).await
}

/// Returns the one of `levels` that the arguments of `command` name, or `None` if there are no arguments.
fn parse_level(
    context: &CommandContext,
    kind: &AgentKind,
    command: &str,
    levels: &[&str],
) -> SessionResult<Option<String>> {
    match input_parser::normalize(&context.arguments).replace('_', "-") {
        _ if levels.is_empty() => {
            Err(i18n::agent_cannot(context.language, kind.title, format_inline_code(&format!("/{command}")))
                .into())
        }
        _ if context.arguments.is_empty() => Ok(None),
        level if levels.contains(&level.as_str()) => Ok(Some(level)),
        _ => Err(format_unknown_value(context, levels).into()),
    }
}

pub async fn set_agent(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let agents = session.dependencies().agents.clone();
    let project = context.project.clone();
    let task_context = context.clone();
    if context.arguments.is_empty() {
        let current = context.get_conversation(session)?.state().agent.clone();
        let list_names = async move {
            agents
                .list_available(&project, project.role)
                .await
                .iter()
                .map(|kind| kind.name)
                .collect::<Vec<_>>()
        };
        return session.spawn_command_task(
            &context.input,
            TaskOrder::Concurrent,
            list_names,
            async move |session, names| {
                let text =
                    if names.is_empty() { i18n::no_agents(language) } else { i18n::choose_agent(language) };
                task_context.show_menu(session, text, build_choices("agent", names, Some(&current))).await
            },
        );
    }
    let usable: Vec<_> =
        agents.kinds().iter().filter(|kind| can_use_agent(&project, kind, project.role)).collect();
    let kind = usable
        .iter()
        .find(|kind| kind.matches_name(&input_parser::normalize(&context.arguments)))
        .map(|kind| (*kind).clone());
    let kind = kind.ok_or_else(|| {
        format_unknown_value(context, &usable.iter().map(|kind| kind.name).collect::<Vec<_>>())
    })?;
    let check = async move { agents.check_agent(&project, kind.name).await };
    session.spawn_command_task(
        &context.input,
        TaskOrder::Exclusive(context.conversation.clone()),
        check,
        async move |session, result| {
            result.map_err(|failure| i18n::format_failure(language, kind.title, &failure))?;
            start_with_agent(session, &task_context, &kind).await
        },
    )
}

async fn start_with_agent(
    session: &mut ChatSession,
    context: &CommandContext,
    kind: &AgentKind,
) -> CommandResult {
    let language = context.language;
    let previous = session.load(&context.conversation).await?;
    if previous.state().agent == kind.name {
        return Ok(i18n::already_that_agent(language, kind.title).into());
    }
    let can_copy_transcript = !previous.is_blank() && kind.capabilities.is_conversational;
    let work_dir = previous.state().work_dir.clone();
    let mut state = build_successor(session, context).await?;
    state.agent = kind.name.to_owned();
    state.work_dir = work_dir;
    state.settings = Settings::default();
    let mut text = i18n::agent_set(language, kind.title, describe_conversation(&state, &context.project));
    if !kind.capabilities.approvals {
        text += &format!("\n{}", i18n::agent_never_asks(language, kind.title));
    }
    let conversation = start_conversation(session, context, state).await?;
    if !can_copy_transcript {
        return Ok(text.into());
    }
    let options = vec![
        InteractionOption::new(
            i18n::copy_transcript(language),
            OptionAction::CopyTranscript(context.conversation.clone()),
        ),
        InteractionOption::new(i18n::start_blank(language), OptionAction::Cancel),
    ];
    CommandContext { conversation, ..context.clone() }
        .open_interaction(session, InteractionKind::Menu, text, options)
        .await
}

fn get_verbosity(session: &ChatSession, context: &CommandContext) -> u8 {
    session.settings().verbosity.unwrap_or(context.project.display.verbosity)
}

pub async fn toggle_quiet(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let level = match context.split_subcommand().0.as_str() {
        "" => u8::from(get_verbosity(session, context) == 0),
        "quiet" | "on" => 0,
        "compact" | "off" => 1,
        "full" => 2,
        _ => return Err(format_usage(context.language, "quiet").into()),
    };
    store_verbosity(session, context, level)
}

pub async fn set_verbosity(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    if context.arguments.is_empty() {
        let text = i18n::showing(language, i18n::format_verbosity(language, get_verbosity(session, context)));
        let choices =
            (0..3).map(|level| (i18n::format_verbosity(language, level), format!("/verbose {level}")));
        return context.show_menu(session, text, choices).await;
    }
    let level = context.split_subcommand().0.parse().ok().filter(|level| *level < 3);
    store_verbosity(session, context, level.ok_or_else(|| format_usage(language, "verbose"))?)
}

fn store_verbosity(session: &mut ChatSession, context: &CommandContext, level: u8) -> CommandResult {
    session.update_settings(|settings| settings.verbosity = Some(level));
    Ok(i18n::showing(context.language, i18n::format_verbosity(context.language, level)).into())
}

pub async fn toggle_footer(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let shows_footer = match context.split_subcommand().0.as_str() {
        "" => !session.settings().footer.unwrap_or(context.project.display.footer),
        "on" => true,
        "off" => false,
        _ => return Err(format_usage(context.language, "footer").into()),
    };
    session.update_settings(|settings| settings.footer = Some(shows_footer));
    Ok(if shows_footer { i18n::footer_on(context.language) } else { i18n::footer_off(context.language) }
        .into())
}

pub async fn set_language(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let chosen = match context.split_subcommand().0.as_str() {
        "" => {
            let choices = [("English", "/lang en"), ("中文", "/lang zh")]
                .map(|(label, line)| (label.to_owned(), line.to_owned()));
            return context.show_menu(session, i18n::choose_language(context.language), choices).await;
        }
        "auto" => None,
        name => Some(Lang::parse(name).ok_or_else(|| format_unknown_value(context, &["en", "zh", "auto"]))?),
    };
    // A client that targets a conversation shows it by itself, so the choice stays with that conversation.
    let is_targeted = context.origin().target_conversation().is_some();
    context.apply(session, Update::ChosenLanguage(chosen.filter(|_| is_targeted))).await?;
    if !is_targeted {
        session.update_settings(|settings| settings.language.chosen = chosen);
    }
    Ok(i18n::language_set(session.get_conversation_language(&context.conversation)).into())
}
