//! Seeded random sequences of user input, agent events, timeouts and crashes. `PROPTEST_CASES` runs more.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tetherline_protocol::agent::{AgentCommand, AgentEvent, Answer, Failure, Outcome};
use tetherline_protocol::{MINUTE, SECOND};

use super::harness::Harness;
use crate::conversation::{ProcessEvent, UserEvent};
use crate::model::{SlotClaim, StopReason, UserResponse};

#[derive(Clone, Copy, Debug)]
enum Step {
    Prompt,
    Stop,
    Interrupt,
    Allow,
    Deny,
    ExpireRequest,
    CompleteAction,
    Tool,
    Request,
    CompleteTurn,
    UnpromptedTurn,
    Background,
    AgentExit,
    HandleLost,
    Restart,
    ToggleSlot,
    ShortWait,
    LongWait,
}

/// Frequent steps are listed more than once.
#[rustfmt::skip]
const STEPS: &[Step] = &[
    Step::Prompt, Step::Prompt, Step::Prompt, Step::CompleteAction, Step::CompleteAction, Step::CompleteAction,
    Step::CompleteAction, Step::Request, Step::Request, Step::Allow, Step::Allow, Step::CompleteTurn, Step::CompleteTurn,
    Step::Stop, Step::Interrupt, Step::Deny, Step::ExpireRequest, Step::Tool, Step::UnpromptedTurn, Step::Background,
    Step::AgentExit, Step::HandleLost, Step::Restart, Step::ToggleSlot, Step::ShortWait, Step::LongWait,
];

/// What the user did, against which the agent's commands are checked.
#[derive(Default)]
struct Model {
    prompt_count: usize,
    request_count: usize,
    /// Prompts with a number up to this were submitted before the latest `/stop`.
    stopped_prompt_count: usize,
    received_prompts: BTreeSet<usize>,
    allowed_requests: BTreeSet<String>,
    answered_requests: BTreeSet<String>,
    /// A `/stop` is in progress, and no turn may survive it.
    is_stopping: bool,
}

fn run_step(harness: &mut Harness, model: &mut Model, step: Step) {
    let request_index = harness.interactions.iter().position(|open| open.is_agent_request());
    let is_live = harness.conversation.is_live();
    match (step, request_index) {
        (Step::Prompt, _) => {
            model.prompt_count += 1;
            harness.submit_prompt(&model.prompt_count.to_string());
        }
        (Step::Stop, _) => {
            model.stopped_prompt_count = model.prompt_count;
            model.allowed_requests.clear();
            harness.request_stop(StopReason::Stop);
            model.is_stopping = harness.describe_state().0 == "Stopping";
            assert!(
                harness.inbox.is_empty() && !harness.interactions.iter().any(|open| open.is_agent_request())
            );
        }
        (Step::Interrupt, _) => harness.request_stop(StopReason::Interrupt),
        (Step::Allow, Some(index)) => {
            let request = harness.respond(index, UserResponse::Allow);
            model.allowed_requests.insert(request.get_request_id().unwrap().to_string());
        }
        (Step::Deny, Some(index)) => drop(harness.respond(index, UserResponse::Deny(None))),
        (Step::ExpireRequest, Some(index)) => {
            let id = harness.interactions.remove(index).id;
            harness.apply(UserEvent::RequestExpired(id));
        }
        (Step::CompleteAction, _) => _ = harness.complete_action(),
        (Step::Tool, _) if is_live => harness.report_tool_start(),
        (Step::Request, _) if is_live => {
            model.request_count += 1;
            harness.report_permission_request(&model.request_count.to_string());
        }
        (Step::CompleteTurn, _) if is_live => harness.report_turn_end(Outcome::Completed),
        (Step::UnpromptedTurn, _) if is_live => harness.report_agent_event(AgentEvent::TurnStarted),
        (Step::Background, _) if is_live => harness.report_agent_event(AgentEvent::BackgroundTaskCount(1)),
        (Step::AgentExit, _) if is_live => harness.report_agent_event(AgentEvent::Exited(Failure::Lost)),
        (Step::HandleLost, _) => harness.apply(ProcessEvent::HandleLost),
        (Step::Restart, _) => harness.restart(),
        (Step::ToggleSlot, _) => {
            harness.slot =
                if harness.slot == SlotClaim::Acquired { SlotClaim::Waiting(1) } else { SlotClaim::Acquired };
            harness.advance_time(0);
        }
        (Step::ShortWait, _) => harness.advance_time(5 * SECOND),
        (Step::LongWait, _) => harness.advance_time(200 * MINUTE),
        _ => {}
    }
}

fn check_guarantees(harness: &mut Harness, model: &mut Model) {
    for command in std::mem::take(&mut harness.received_commands) {
        match command {
            AgentCommand::Prompt(prompt) => {
                for number in prompt.text.split_whitespace().map(|word| word.parse().unwrap()) {
                    assert!(model.received_prompts.insert(number), "prompt {number} ran twice");
                    assert!(number > model.stopped_prompt_count, "prompt {number} ran after /stop");
                }
            }
            AgentCommand::Answer { request, answer } => {
                assert!(
                    model.answered_requests.insert(request.to_string()),
                    "request {request} was answered twice"
                );
                let is_allowed = matches!(answer, Answer::Chosen { choice, .. } if choice == "allow");
                assert!(
                    !is_allowed || model.allowed_requests.contains(request.as_str()),
                    "request {request} was allowed by nobody"
                );
            }
            _ => {}
        }
    }
    if model.is_stopping && harness.describe_state().0 != "Stopping" {
        model.is_stopping = false;
        assert!(!harness.conversation.is_live(), "the process survived /stop");
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn prompts_run_once_stops_take_effect_and_answers_bind_to_their_request(
        steps in vec(select(STEPS), 0..60),
        is_in_repository: bool,
        can_write_without_approval: bool,
    ) {
        let mut harness = Harness::with_config(|config| config.projects[0].allowed_tools = can_write_without_approval.then(|| "Edit".to_owned()).into_iter().collect());
        harness.is_in_repository = is_in_repository;
        let mut model = Model::default();
        for step in steps {
            run_step(&mut harness, &mut model, step);
            check_guarantees(&mut harness, &mut model);
        }
        // Whatever came before, a stop leads back to rest.
        for step in [Step::Stop, Step::ShortWait] {
            run_step(&mut harness, &mut model, step);
            check_guarantees(&mut harness, &mut model);
        }
        harness.complete_all_actions();
        check_guarantees(&mut harness, &mut model);
        prop_assert!(!harness.conversation.is_busy(), "{:?}", harness.describe_state());
        prop_assert!(harness.ended_turn_count >= harness.started_turn_count);
    }
}
