//! Commands that create, choose and name conversations.

use tetherline_markup::{escape, format_code_block, format_inline_code};
use tetherline_protocol::agent::Settings;
use tetherline_protocol::hub::{Author, Role};
use tetherline_protocol::ids::ConversationId;
use tetherline_store::conversations;

use super::help::format_usage;
use super::{CommandContext, list};
use crate::conversation::{Update, UserEvent};
use crate::i18n;
use crate::model::{ConversationState, ListEntry, ProjectContext, can_use_agent, input_parser};
use crate::session::{ChatSession, CommandResult, SessionResult, TaskOrder};
use crate::workspace::{NewWorktree, SnapshotQueue, Workspace};

const MAX_NAME_CHARS: usize = 60;
const MAX_TITLE_CHARS: usize = 120;

/// Finds a conversation of this chat by its number in `/list`, its name or a prefix of its id.
pub async fn find_conversation(
    session: &ChatSession,
    context: &CommandContext,
    query: &str,
) -> SessionResult<ConversationId> {
    let chat = session.chat().id;
    let normalized = input_parser::normalize(query);
    if let Ok(number @ 1..) = normalized.parse::<usize>() {
        let settings = session.settings();
        match settings.find_list_entry(number) {
            Some(ListEntry::Conversation(id)) => return Ok(id.clone()),
            None if settings.list_entries.is_empty() => {
                if let Some(row) = session
                    .database()
                    .read(move |db| conversations::list_in_chat(db, chat, number - 1, 1))
                    .await?
                    .pop()
                {
                    return Ok(row.id);
                }
            }
            _ => {}
        }
    }
    let typed = query.trim().to_owned();
    let find_matches = move |db: &_| match conversations::find_by_name_or_id(db, Some(chat), &typed)? {
        matches if matches.is_empty() => conversations::find_by_name_or_id(db, Some(chat), &normalized),
        matches => Ok(matches),
    };
    let mut matches = session.database().read(find_matches).await?;
    let has_name = |row: &conversations::Conversation| {
        row.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(query.trim()))
    };
    if matches.iter().any(has_name) {
        matches.retain(has_name);
    }
    match matches.as_slice() {
        [] => Err(i18n::no_such_session(
            context.language,
            format_inline_code(&i18n::truncate_redacted(query, MAX_NAME_CHARS)),
        )
        .into()),
        [only] => Ok(only.id.clone()),
        several => {
            let ids: Vec<_> = several.iter().map(|row| format_inline_code(row.id.as_str())).collect();
            Err(i18n::several_sessions(context.language, ids.join(", ")).into())
        }
    }
}

/// As [`find_conversation`]; an empty `query` stands for the addressed conversation.
pub async fn find_named_or_addressed(
    session: &ChatSession,
    context: &CommandContext,
    query: &str,
) -> SessionResult<ConversationId> {
    if query.is_empty() {
        Ok(context.conversation.clone())
    } else {
        find_conversation(session, context, query).await
    }
}

/// The arguments of `/new`.
#[derive(Default)]
struct NewOptions<'a> {
    project: Option<&'a str>,
    is_scratch: bool,
    /// The inner value is the branch.
    worktree: Option<Option<&'a str>>,
    /// A name when it stands alone, and a prompt after an option.
    rest: &'a str,
}

fn parse_new_options(arguments: &str) -> Option<NewOptions<'_>> {
    let mut options = NewOptions { rest: arguments, ..NewOptions::default() };
    // Phones turn two hyphens into a dash.
    let parse_option = |word: &str| {
        input_parser::normalize(word).replace(['—', '–'], "--").strip_prefix("--").map(str::to_owned)
    };
    while let (word, after_name) = input_parser::split_first_word(options.rest)
        && let Some(name) = parse_option(word)
    {
        let (value, after_value) = input_parser::split_first_word(after_name);
        let value = Some(value).filter(|value| !value.is_empty() && parse_option(value).is_none());
        // A plain word that more words follow starts the prompt.
        let next_word = input_parser::split_first_word(after_value).0;
        let is_branch = |word: &str| {
            next_word.is_empty()
                || parse_option(next_word).is_some()
                || word.contains(|c: char| c.is_ascii_digit() || "/-_".contains(c))
        };
        let value =
            value.filter(|value| name != "worktree" || (options.worktree.is_none() && is_branch(value)));
        options.rest = if value.is_some() && name != "scratch" { after_value } else { after_name };
        match name.as_str() {
            "project" => options.project = Some(value?),
            "worktree" => options.worktree = Some(value.or(options.worktree.flatten())),
            "branch" => options.worktree = Some(Some(value?)),
            "scratch" => options.is_scratch = true,
            _ => return None,
        }
    }
    (!options.is_scratch || options.worktree.is_none()).then_some(options)
}

pub async fn create_conversation(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let options = parse_new_options(&context.arguments).ok_or_else(|| format_usage(language, "new"))?;
    let mut context = context.clone();
    if let Some(name) = options.project {
        context.project = session.authorize_project(name, context.origin())?;
    }
    context.require_role(match (options.is_scratch, options.worktree) {
        (true, _) => Role::Owner,
        (false, Some(_)) => Role::Member,
        (false, None) => Role::Guest,
    })?;
    let mut state = build_successor(session, &context).await?;
    let prompt = Some(options.rest.to_owned()).filter(|rest| *rest != context.arguments && !rest.is_empty());
    state.name = clean_name(options.rest).filter(|_| prompt.is_none());
    let workspace = Workspace::new(context.project.config.clone(), &state, SnapshotQueue::default());
    if options.is_scratch {
        state.work_dir =
            Some(workspace.create_scratch_directory().await.map_err(|error| error.localize(language))?);
    }
    let Some(branch) = options.worktree.map(|branch| branch.map(str::to_owned)) else {
        return announce_and_start(session, &context, state, prompt).await;
    };
    // The prompt takes the attachments only after the task, so they must not be reported as unused now.
    let (attachments, quote) = if prompt.is_some() { context.take_attachments() } else { Default::default() };
    if context.project.worktree_setup.is_some() {
        session.reply(context.origin(), i18n::worktree_setup_started(language));
    }
    let worktree = async move { workspace.create_worktree(branch.as_deref()).await };
    let order = TaskOrder::Exclusive(context.conversation.clone());
    session.spawn_command_task(&context.input.clone(), order, worktree, async move |session, result| {
        let NewWorktree { worktree, work_dir, setup_error } =
            result.map_err(|error| error.localize(language))?;
        if let Some(error) = setup_error {
            session.reply(context.origin(), error.localize(language));
        }
        state.worktree = Some(worktree);
        state.work_dir = Some(work_dir);
        context.set_attachments(attachments, quote);
        announce_and_start(session, &context, state, prompt).await
    })
}

async fn announce_and_start(
    session: &mut ChatSession,
    context: &CommandContext,
    state: ConversationState,
    prompt: Option<String>,
) -> CommandResult {
    let announcement = i18n::new_session(context.language, describe_conversation(&state, &context.project));
    let id = start_conversation(session, context, state).await?;
    let Some(prompt) = prompt else { return Ok(announcement.into()) };
    session.reply(context.origin(), announcement);
    context.submit_prompt(session, &id, prompt).await
}

/// Returns the state of a new conversation that keeps the agent, the model and the directory of the
/// addressed one, but nothing that lets the agent do more unasked.
pub async fn build_successor(
    session: &mut ChatSession,
    context: &CommandContext,
) -> SessionResult<ConversationState> {
    session.load(&context.conversation).await?;
    let previous = context.get_conversation(session)?.state();
    let project = &context.project;
    let is_usable =
        context.find_agent_kind(session).is_some_and(|kind| can_use_agent(project, kind, project.role));
    // An agent that nobody chose gives way to the one that the config names now.
    let is_outdated =
        previous.default_agent.as_ref() == Some(&previous.agent) && previous.agent != project.program.kind;
    let keeps_directory = is_usable && previous.project == project.name;
    let keeps_agent = keeps_directory && !is_outdated;
    let mut state =
        session.build_state(project, if keeps_agent { &previous.agent } else { &project.program.kind });
    state.work_dir = previous.work_dir.clone().filter(|directory| {
        // Without a config, a conversation records the directory that the project is named after.
        let is_recorded = project.config.path.is_none()
            && tetherline_config::derive_project_name(directory) == project.name;
        keeps_directory
            && project.role == Role::Owner
            && !directory.starts_with(&project.config.data_dir)
            && !is_recorded
    });
    if keeps_agent {
        let Settings { model, effort, .. } = previous.settings.clone();
        state.settings = Settings { model, effort, ..Settings::default() };
    }
    Ok(state)
}

/// Creates a conversation from `state` and switches to it.
pub async fn start_conversation(
    session: &mut ChatSession,
    context: &CommandContext,
    state: ConversationState,
) -> SessionResult<ConversationId> {
    let id = session.create_conversation(state);
    switch_conversation(session, context, &id).await?;
    Ok(id)
}

/// Switches to `id`, starts its agent, and deletes the addressed conversation if it was never used.
pub async fn switch_conversation(
    session: &mut ChatSession,
    context: &CommandContext,
    id: &ConversationId,
) -> SessionResult {
    let project = session.authorize_conversation(id, context.origin()).await?;
    session.switch_to(id).await?;
    session.apply(id, UserEvent::WarmUp(project.role)).await?;
    let previous = session.load(&context.conversation).await?;
    let state = previous.state();
    let is_unused =
        previous.is_blank() && state.name.is_none() && state.worktree.is_none() && state.fork_of.is_none();
    if context.conversation != *id
        && is_unused
        && context.origin().target_conversation().is_none()
        && !session.has_shells(&context.conversation)
    {
        session.delete_conversation(&context.conversation).await?;
    }
    Ok(())
}

/// Returns the title, the id, the project if there are several, and the branch or directory, in Markdown.
pub fn describe_conversation(state: &ConversationState, project: &ProjectContext) -> String {
    let title = Some(state.get_title()).filter(|title| !title.is_empty());
    let location = match (&state.worktree, &state.work_dir) {
        (Some(worktree), _) => Some(format!("🌿 {}", format_inline_code(&worktree.branch))),
        (None, work_dir) => {
            work_dir.as_ref().map(|directory| format_inline_code(&directory.to_string_lossy()))
        }
    };
    let fields = [
        title.map(|title| format!("**{}**", i18n::format_excerpt(title, MAX_NAME_CHARS))),
        Some(format_inline_code(state.id.as_str())),
        (project.config.projects.len() > 1).then(|| escape(&state.project)),
        location,
    ];
    fields.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

pub async fn switch_to_named(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    if context.arguments.is_empty() {
        return list::list_conversations(session, context).await;
    }
    let number = input_parser::normalize(&context.arguments).parse().ok();
    if let Some(ListEntry::External { agent, id }) =
        number.and_then(|number| session.settings().find_list_entry(number)).cloned()
    {
        return adopt_external_session(session, context, agent, id);
    }
    let id = find_conversation(session, context, &context.arguments).await?;
    switch_conversation(session, context, &id).await?;
    Ok(i18n::switched(context.language, describe_conversation(session.get(&id)?.state(), &context.project))
        .into())
}

/// Continues the session `external_id`, which was begun in `agent`'s own terminal.
fn adopt_external_session(
    session: &mut ChatSession,
    context: &CommandContext,
    agent: String,
    external_id: String,
) -> CommandResult {
    context.require_role(Role::Owner)?;
    let sessions = list::list_external_sessions(session, context, &agent)?;
    let context = context.clone();
    let order = TaskOrder::Exclusive(context.conversation.clone());
    session.spawn_command_task(&context.input.clone(), order, sessions, async move |session, sessions| {
        let external = sessions.into_iter().find(|external| external.id == external_id);
        let external = external
            .ok_or_else(|| i18n::no_such_session(context.language, format_inline_code(&context.arguments)))?;
        if external.in_use {
            return Err(i18n::open_in_terminal(context.language).into());
        }
        let mut state = build_successor(session, &context).await?;
        state.agent = agent;
        state.agent_session = Some(external.id);
        state.last_prompt = i18n::truncate_redacted(&external.last_prompt, MAX_TITLE_CHARS);
        let mut reply = i18n::switched(context.language, describe_conversation(&state, &context.project));
        let id = start_conversation(session, &context, state).await?;
        let last_exchange =
            [(Author::User, Some(external.last_prompt)), (Author::Agent, external.last_answer)];
        for (author, text) in last_exchange.into_iter().filter_map(|(author, text)| Some((author, text?))) {
            session.append_history(&id, author, &text);
            reply += &list::format_entry(&context, author, &text);
        }
        Ok(reply.into())
    })
}

/// Returns `typed` on one line and within the length limit, or `None` if it is empty.
fn clean_name(typed: &str) -> Option<String> {
    let name =
        i18n::truncate_redacted(&typed.split_whitespace().collect::<Vec<_>>().join(" "), MAX_NAME_CHARS);
    Some(name).filter(|name| !name.is_empty())
}

pub async fn rename_conversation(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let name = clean_name(&context.arguments).ok_or_else(|| format_usage(context.language, "name"))?;
    context.apply(session, Update::Name(name)).await?;
    Ok(i18n::named(
        context.language,
        describe_conversation(context.get_conversation(session)?.state(), &context.project),
    )
    .into())
}

pub async fn fork_conversation(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    if !context.find_agent_kind(session).is_some_and(|kind| kind.capabilities.fork) {
        return Err(i18n::agent_cannot(language, context.get_agent_title(session), "`/fork`").into());
    }
    let source = context.get_conversation(session)?.state().clone();
    let mut fork = build_successor(session, context).await?;
    fork.fork_of = Some(source.agent_session.ok_or_else(|| i18n::session_empty(language))?);
    fork.runner = source.runner;
    fork.totals.reported_cost = source.totals.reported_cost;
    fork.agent = source.agent;
    fork.work_dir = source.work_dir;
    fork.last_prompt = source.last_prompt;
    fork.is_owner_only &= source.is_owner_only;
    fork.name = clean_name(&context.arguments);
    let reply = i18n::forked(
        language,
        format_inline_code(source.id.as_str()),
        describe_conversation(&fork, &context.project),
    );
    start_conversation(session, context, fork).await?;
    Ok(reply.into())
}

pub async fn hand_off_to_terminal(session: &mut ChatSession, context: &CommandContext) -> CommandResult {
    let language = context.language;
    let conversation = context.get_conversation(session)?;
    if conversation.is_busy() {
        return Err(i18n::session_busy(language, &context.conversation).into());
    }
    let agent_session =
        conversation.state().agent_session.as_ref().ok_or_else(|| i18n::session_empty(language))?;
    let program = conversation.state().build_program(&context.project);
    if !program.runner.is_empty() {
        return Err(i18n::not_through_runner(language).into());
    }
    let argv = session.dependencies().agents.build_resume_command(&program, agent_session);
    let mut argv =
        argv.ok_or_else(|| i18n::agent_cannot(language, context.get_agent_title(session), "`/handoff`"))?;
    // Only `run` can give the agent its provider's key without showing that in the chat.
    if let Some(config_path) = context.project.config.path.as_ref().filter(|_| program.provider.is_some()) {
        let config_path = config_path.to_string_lossy();
        let id = context.conversation.as_str();
        argv = [
            "tetherline",
            "run",
            "--config",
            &config_path,
            "--project",
            &context.project.name,
            "--session",
            id,
        ]
        .map(str::to_owned)
        .into();
    }
    // Two processes must never write one transcript.
    context.apply(session, UserEvent::ShutDown).await?;
    let line = format!(
        "cd {} && {}",
        shell_words::quote(&program.work_dir.to_string_lossy()),
        shell_words::join(argv)
    );
    Ok(i18n::handoff(language, format_code_block("sh", &line)).into())
}
