//! Each transition of the turn and of the process, as a table.

use tetherline_protocol::agent::{AgentCommand, AgentEvent, Answer, DirectorySettings, Failure, Outcome};
use tetherline_protocol::hub::Role;
use tetherline_protocol::{HOUR, MINUTE, SECOND};

use super::harness::Harness;
use crate::conversation::{Event, ProcessEvent, TaskEvent, UserEvent};
use crate::model::{
    AutomatedPrompt, DailySpend, PromptSource, QueuedPrompt, SlotClaim, StopReason, UserResponse, Worktree,
};

/// A name, a step, then the expected phase and process state, a text that the step adds to the chat, and the
/// commands that the agent receives. An empty text expects no message.
type Row =
    (&'static str, fn(&mut Harness), &'static str, &'static str, &'static str, &'static [&'static str]);

fn describe_command(command: &AgentCommand) -> &'static str {
    match command {
        AgentCommand::Prompt(_) => "Prompt",
        AgentCommand::Steer(_) => "Steer",
        AgentCommand::Compact => "Compact",
        AgentCommand::Answer { answer: Answer::Chosen { choice, .. }, .. } if choice == "allow" => "Allow",
        AgentCommand::Answer { .. } => "Deny",
        AgentCommand::Interrupt => "Interrupt",
        AgentCommand::StopBackground => "StopBackground",
        AgentCommand::Configure(_) => "Configure",
        AgentCommand::HostReply { .. } => "HostReply",
    }
}

/// Runs each row on a new harness from `create_harness`.
fn assert_transitions(create_harness: fn() -> Harness, rows: &[Row]) {
    for (name, run_step, phase, process, text, commands) in rows {
        let mut harness = create_harness();
        harness.chat.clear();
        harness.received_commands.clear();
        run_step(&mut harness);
        assert_eq!(harness.describe_state(), (*phase, *process), "{name}");
        let chat = harness.chat.join("\n");
        assert!(chat.contains(text) && chat.is_empty() == text.is_empty(), "{name}: {chat:?}");
        assert_eq!(
            harness.received_commands.iter().map(describe_command).collect::<Vec<_>>(),
            *commands,
            "{name}"
        );
    }
}

fn submit(harness: &mut Harness) {
    harness.submit_prompt("prompt");
}

fn stop(harness: &mut Harness) {
    harness.request_stop(StopReason::Stop);
}

fn interrupt(harness: &mut Harness) {
    harness.request_stop(StopReason::Interrupt);
}

fn complete_turn(harness: &mut Harness) {
    harness.report_turn_end(Outcome::Completed);
}

fn crash_agent(harness: &mut Harness) {
    harness.report_agent_event(AgentEvent::Exited(Failure::Other("crashed".into())));
}

fn refuse_launch(harness: &mut Harness) {
    let settings =
        DirectorySettings { directory: "/clone".into(), digest: "digest".into(), files: Vec::new() };
    harness.pending_actions.clear();
    harness.apply(ProcessEvent::LaunchRefused(Box::new(settings)));
}

fn run_steps(mut harness: Harness, steps: &[fn(&mut Harness)]) -> Harness {
    steps.iter().for_each(|run_step| run_step(&mut harness));
    harness
}

fn create_launching() -> Harness {
    run_steps(Harness::new(), &[submit])
}

fn create_running() -> Harness {
    let harness = Harness::with_config(|config| {
        config.idle_timeout_mins = 10;
        config.max_turn_time_mins = 30;
        config.agents.idle_mins = 60;
        config.projects[0].daily_spend_per_user = Some(1.0);
    });
    run_steps(harness, &[submit, Harness::complete_all_actions])
}

fn create_running_in_repository() -> Harness {
    let mut harness = Harness::new();
    harness.is_in_repository = true;
    run_steps(harness, &[submit, |harness| assert!(harness.complete_action())])
}

#[test]
#[rustfmt::skip]
fn transitions_from_idle_without_a_process() {
    assert_transitions(Harness::new, &[
        ("prompt", submit, "Preparing", "Launching", "", &[]),
        ("warm-up", |h| h.apply(UserEvent::WarmUp(Role::Owner)), "Idle", "Launching", "", &[]),
        ("warm-up without a slot", |h| { h.slot = SlotClaim::Waiting(1); h.apply(UserEvent::WarmUp(Role::Owner)) }, "Idle", "NotRunning", "", &[]),
        ("prompt without a slot", |h| { h.slot = SlotClaim::Waiting(2); submit(h) }, "Preparing", "WaitingForSlot", "number 2", &[]),
        ("prompt during an eviction", |h| { h.slot = SlotClaim::Evicting; submit(h) }, "Preparing", "WaitingForSlot", "", &[]),
        ("stop", stop, "Idle", "NotRunning", "Nothing", &[]),
        ("restart", Harness::restart, "Idle", "NotRunning", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_preparing_a_worktree() {
    let create_harness = || run_steps(Harness::with_config(|config| config.projects[0].worktree_per_thread = true), &[submit]);
    fn build_worktree() -> TaskEvent {
        let worktree = Worktree { path: "/tree".into(), branch: "branch".into(), repository: "/repository".into(), owns_branch: true, base_branch: None, port: None };
        TaskEvent::WorktreeCreated(Ok((worktree, "/tree".into())))
    }
    assert_transitions(create_harness, &[
        ("no event", |_| {}, "PreparingWorktree", "NotRunning", "", &[]),
        ("created", |h| h.apply(build_worktree()), "Preparing", "Launching", "", &[]),
        ("failed", |h| h.apply(TaskEvent::WorktreeCreated(Err("git failed".into()))), "Idle", "NotRunning", "git failed", &[]),
        ("stop, then created", |h| { stop(h); h.apply(build_worktree()) }, "Idle", "NotRunning", "Stopped", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_waiting_for_a_slot() {
    let create_harness = || run_steps(Harness::new(), &[|h| h.slot = SlotClaim::Waiting(1), submit]);
    assert_transitions(create_harness, &[
        ("still waiting", |h| h.advance_time(HOUR), "Preparing", "WaitingForSlot", "", &[]),
        ("slot is free", |h| { h.slot = SlotClaim::Acquired; h.advance_time(0) }, "Preparing", "Launching", "", &[]),
        ("stop", stop, "Idle", "NotRunning", "Stopped", &[]),
        ("prompt is cancelled", |h| h.apply(UserEvent::CancelPrompts(vec![1])), "Idle", "NotRunning", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_launching() {
    assert_transitions(create_launching, &[
        ("launched", Harness::complete_all_actions, "Running", "Live", "", &["Prompt"]),
        ("failed", |h| h.apply(ProcessEvent::LaunchFailed { failure: Failure::Other("no binary".into()), has_other_runner: false }), "Idle", "NotRunning", "no binary", &[]),
        ("failed with another runner", |h| h.apply(ProcessEvent::LaunchFailed { failure: Failure::Lost, has_other_runner: true }), "Preparing", "Launching", "", &[]),
        ("untrusted directory", refuse_launch, "Idle", "NotRunning", "Trust this directory?", &[]),
        ("stop, then launched", |h| { stop(h); h.complete_all_actions() }, "Idle", "Live", "Stopped", &[]),
        ("interrupt, then launched", |h| { interrupt(h); h.complete_all_actions() }, "Idle", "Live", "Stopped", &[]),
        ("delete, then launched", |h| { h.apply(UserEvent::Delete); h.complete_all_actions() }, "Idle", "NotRunning", "", &[]),
        ("restart", Harness::restart, "Preparing", "Launching", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_awaiting_trust() {
    assert_transitions(|| run_steps(create_launching(), &[refuse_launch]), &[
        ("trusted", |h| { h.apply(UserEvent::TrustGranted); h.complete_all_actions() }, "Running", "Live", "", &["Prompt"]),
        ("refused", |h| h.apply(UserEvent::TrustRefused(Box::new(h.build_origin()))), "Idle", "NotRunning", "not trusted", &[]),
        ("newer prompt", submit, "Preparing", "Launching", "", &[]),
        ("interrupt", interrupt, "Idle", "NotRunning", "Stopped", &[]),
        ("restart", Harness::restart, "Idle", "NotRunning", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_running() {
    assert_transitions(create_running, &[
        ("completed", complete_turn, "Idle", "Live", "the answer", &[]),
        ("failed", |h| h.report_turn_end(Outcome::Failed(Failure::Other("bad request".into()))), "Idle", "Live", "bad request", &[]),
        ("interrupted by the agent", |h| h.report_turn_end(Outcome::Interrupted), "Idle", "Live", "interrupted", &[]),
        ("request", |h| h.report_permission_request("first"), "AwaitingInput", "Live", "echo first", &[]),
        ("second prompt", submit, "Running", "Live", "Queued", &[]),
        ("second prompt, then completed", |h| { submit(h); complete_turn(h) }, "Running", "Live", "the answer", &["Prompt"]),
        ("stop", stop, "Stopping", "Live", "", &["Interrupt", "StopBackground"]),
        ("interrupt", interrupt, "Stopping", "Live", "", &["Interrupt"]),
        ("shutdown", |h| h.apply(UserEvent::ShutDown), "Stopping", "Live", "", &["Interrupt"]),
        ("agent exits", crash_agent, "Idle", "Terminating", "crashed", &[]),
        ("idle timeout", |h| h.advance_time(10 * MINUTE), "Stopping", "Live", "", &["Interrupt"]),
        ("turn timeout", |h| (0..6).for_each(|_| { h.report_tool_start(); h.advance_time(5 * MINUTE) }), "Stopping", "Live", "", &["Interrupt"]),
        ("suspension", |h| { h.now += 3 * HOUR; h.apply(Event::Suspended(3 * HOUR)) }, "Running", "Live", "", &[]),
        ("handle lost", |h| h.apply(ProcessEvent::HandleLost), "Running", "Live", "", &[]),
        ("handle lost three times", |h| (0..3).for_each(|_| h.apply(ProcessEvent::HandleLost)), "Idle", "Terminating", "Agent", &[]),
        ("poisoned", |h| h.apply(Event::Poisoned), "Idle", "Live", "Agent", &[]),
        ("restart", Harness::restart, "Running", "Live", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_awaiting_input() {
    assert_transitions(|| run_steps(create_running(), &[|h| h.report_permission_request("first")]), &[
        ("allow", |h| drop(h.respond(0, UserResponse::Allow)), "Running", "Live", "", &["Allow"]),
        ("deny", |h| drop(h.respond(0, UserResponse::Deny(None))), "Running", "Live", "", &["Deny"]),
        ("allow all, then a request", |h| { h.respond(0, UserResponse::AllowAll); h.report_permission_request("second") }, "Running", "Live", "", &["Allow", "Allow"]),
        ("allow one of two", |h| { h.report_permission_request("second"); h.respond(1, UserResponse::Allow); }, "AwaitingInput", "Live", "echo second", &["Allow"]),
        ("expired", |h| h.apply(UserEvent::RequestExpired(h.interactions[0].id.clone())), "Running", "Live", "", &["Deny"]),
        ("withdrawn", |h| h.report_agent_event(AgentEvent::RequestWithdrawn("first".into())), "Running", "Live", "", &[]),
        ("no watchdog", |h| { h.advance_time(HOUR); h.respond(0, UserResponse::Allow); }, "Running", "Live", "", &["Allow"]),
        ("turn fails", |h| h.report_turn_end(Outcome::Failed(Failure::Other("overloaded".into()))), "Idle", "Live", "overloaded", &["Deny"]),
        ("prompt waits behind a request that outlived its turn", |h| { complete_turn(h); submit(h) }, "Idle", "Live", "still waits", &[]),
        ("request outlives its turn", |h| { complete_turn(h); h.respond(0, UserResponse::Allow); }, "Idle", "Live", "the answer", &["Allow"]),
        ("stop", stop, "Stopping", "Live", "", &["Interrupt", "StopBackground"]),
        ("agent exits", crash_agent, "Idle", "Terminating", "crashed", &[]),
        ("restart", Harness::restart, "AwaitingInput", "Live", "", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn allow_waits_for_the_undo_snapshot() {
    let create_harness = || run_steps(create_running_in_repository(), &[|h| h.report_permission_request("first")]);
    assert_transitions(create_harness, &[
        ("allow", |h| drop(h.respond(0, UserResponse::Allow)), "Running", "Live", "", &[]),
        ("allow, then snapshot", |h| { h.respond(0, UserResponse::Allow); h.complete_all_actions() }, "Running", "Live", "", &["Allow"]),
        ("deny", |h| drop(h.respond(0, UserResponse::Deny(None))), "Running", "Live", "", &["Deny"]),
        ("allow, then stop", |h| { h.respond(0, UserResponse::Allow); interrupt(h) }, "Stopping", "Live", "", &["Deny", "Interrupt"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn prompt_of_an_agent_that_may_write_waits_for_the_undo_snapshot() {
    let create_harness = || {
        let mut harness = Harness::with_config(|config| config.projects[0].allowed_tools = vec!["Edit".into()]);
        harness.is_in_repository = true;
        run_steps(harness, &[submit, |harness| assert!(harness.complete_action())])
    };
    assert_transitions(create_harness, &[
        ("snapshot", Harness::complete_all_actions, "Running", "Live", "", &["Prompt"]),
        ("unprompted turn ends", |h| { complete_turn(h); h.complete_all_actions() }, "Running", "Live", "the answer", &["Prompt"]),
        ("interrupt", |h| { interrupt(h); h.complete_all_actions() }, "Idle", "Live", "The turn was ended", &[]),
        ("request, then interrupt", |h| { h.report_permission_request("first"); interrupt(h) }, "Idle", "Live", "The turn was ended", &["Deny"]),
    ]);
}

#[test]
fn background_work_of_a_trigger_gets_no_grant_from_a_later_turn() {
    let mut harness = run_steps(create_running(), &[|harness| harness.report_permission_request("first")]);
    harness.respond(0, UserResponse::AllowAll);
    complete_turn(&mut harness);
    let task = AutomatedPrompt::new("project", "alert".into(), PromptSource::Trigger("ci".into()));
    let prompt = QueuedPrompt {
        task: Some(task),
        ..QueuedPrompt::standalone(&harness.build_origin(), "alert".into())
    };
    harness.apply(UserEvent::SubmitPrompt { id: 100, prompt: Box::new(prompt), queued_notice: None });
    harness.report_agent_event(AgentEvent::BackgroundTaskCount(1));
    complete_turn(&mut harness);
    submit(&mut harness);
    harness.report_permission_request("second");
    assert_eq!(harness.describe_state(), ("AwaitingInput", "Live"));
}

#[test]
#[rustfmt::skip]
fn transitions_from_finishing() {
    let create_harness = || run_steps(create_running_in_repository(), &[Harness::report_tool_start, complete_turn]);
    assert_transitions(create_harness, &[
        ("no event", |_| {}, "Finishing", "Live", "", &[]),
        ("changes computed", Harness::complete_all_actions, "Idle", "Live", "the answer", &[]),
        ("timeout", |h| h.advance_time(5 * SECOND), "Idle", "Live", "the answer", &[]),
        ("stop", stop, "Idle", "Terminating", "the answer", &[]),
        ("agent exits", crash_agent, "Idle", "Terminating", "the answer", &[]),
        ("agent starts a turn", |h| h.report_agent_event(AgentEvent::TurnStarted), "Running", "Live", "the answer", &[]),
        ("restart", Harness::restart, "Idle", "Live", "the answer", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_stopping() {
    assert_transitions(|| run_steps(create_running(), &[stop]), &[
        ("agent obeys", |h| h.report_turn_end(Outcome::Interrupted), "Stopping", "Terminating", "", &[]),
        ("agent obeys, then terminated", |h| { h.report_turn_end(Outcome::Interrupted); h.complete_all_actions() }, "Idle", "NotRunning", "Stopped", &[]),
        ("agent ignores it", |h| { h.advance_time(3 * SECOND); h.complete_all_actions() }, "Idle", "NotRunning", "Stopped", &[]),
        ("request", |h| h.report_permission_request("late"), "Stopping", "Live", "", &["Deny"]),
        ("prompt", submit, "Stopping", "Live", "", &[]),
        ("restart", Harness::restart, "Stopping", "Live", "", &[]),
    ]);
    assert_transitions(|| run_steps(create_running(), &[interrupt]), &[
        ("agent obeys an interrupt", |h| h.report_turn_end(Outcome::Interrupted), "Idle", "Live", "The turn was ended", &[]),
        ("stop follows an interrupt", |h| { stop(h); h.report_turn_end(Outcome::Interrupted) }, "Stopping", "Terminating", "", &["StopBackground"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn transitions_from_idle_with_a_live_process() {
    const CAP_REACHED: Option<DailySpend> = Some(DailySpend { by_project: 2.0, by_user: 2.0, is_metered: true });
    assert_transitions(|| run_steps(create_running(), &[complete_turn]), &[
        ("prompt", submit, "Running", "Live", "", &["Prompt"]),
        ("prompt over the cap", |h| { h.spend = CAP_REACHED; submit(h) }, "Idle", "Live", "$1.00", &[]),
        ("agent starts a turn", |h| h.report_agent_event(AgentEvent::TurnStarted), "Running", "Live", "", &[]),
        ("goal over the cap", |h| { h.spend = CAP_REACHED; h.report_agent_event(AgentEvent::BackgroundTaskCount(1)); h.report_agent_event(AgentEvent::TurnStarted) }, "Stopping", "Live", "$1.00", &["Interrupt", "StopBackground"]),
        ("idle timeout", |h| h.advance_time(HOUR), "Idle", "Terminating", "", &[]),
        ("idle timeout with background work", |h| { h.report_agent_event(AgentEvent::BackgroundTaskCount(1)); h.advance_time(HOUR) }, "Idle", "Live", "", &[]),
        ("stop with background work", |h| { h.report_agent_event(AgentEvent::BackgroundTaskCount(1)); stop(h); h.complete_all_actions() }, "Idle", "NotRunning", "Stopped", &[]),
        ("eviction", |h| { h.is_eviction_requested = true; h.advance_time(0) }, "Idle", "Terminating", "", &[]),
        ("release", |h| h.apply(UserEvent::ReleaseProcess), "Idle", "Terminating", "", &[]),
        ("prompt while terminating", |h| { h.apply(UserEvent::ReleaseProcess); submit(h); h.complete_all_actions() }, "Running", "Live", "", &["Prompt"]),
    ]);
}
