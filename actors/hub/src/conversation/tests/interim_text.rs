//! Which texts of a turn reach the chat.

use tetherline_protocol::agent::{AgentEvent, Failure, Outcome, Progress, TurnEnd, Usage};

use super::harness::Harness;
use crate::conversation::{Event, ProcessEvent};
use crate::model::{StopReason, UserResponse};

const REPORT: &str = "# Report\n- first finding\n- second finding";

fn start_turn() -> Harness {
    let mut harness = Harness::new();
    harness.submit_prompt("prompt");
    harness.complete_all_actions();
    harness
}

fn stream_text(harness: &mut Harness, text: &str, has_checkpoint: bool) {
    harness.apply(ProcessEvent::Stepped { has_events: true, has_checkpoint });
    harness.apply(Event::Agent(AgentEvent::Progress(Progress::Text(text.into()))));
}

fn end_turn(harness: &mut Harness, outcome: Outcome, text: &str) {
    let end = TurnEnd { outcome, text: text.into(), usage: Usage::default() };
    harness.report_agent_event(AgentEvent::TurnEnded(end));
    harness.complete_all_actions();
}

#[test]
fn report_is_sent_and_narration_is_not() {
    let mut harness = start_turn();
    for text in ["Let me look.", REPORT] {
        stream_text(&mut harness, text, false);
        harness.report_tool_start();
    }
    stream_text(&mut harness, "See above.", false);
    end_turn(&mut harness, Outcome::Completed, "See above.");
    assert_eq!(harness.chat, [REPORT, "See above."]);
}

#[test]
fn report_before_a_last_message_without_a_tool_call_is_sent() {
    let mut harness = start_turn();
    stream_text(&mut harness, &format!("{REPORT}\n\nSee above."), false);
    end_turn(&mut harness, Outcome::Completed, "See above.");
    assert_eq!(harness.chat, [REPORT, "See above."]);
}

#[test]
fn answer_that_was_sent_before_a_restart_is_not_repeated() {
    let mut harness = start_turn();
    stream_text(&mut harness, REPORT, false);
    harness.report_tool_start();
    harness.restart();
    end_turn(&mut harness, Outcome::Completed, REPORT);
    assert_eq!(harness.chat, [REPORT, "Done."]);
}

#[test]
fn text_that_spans_a_restart_is_sent_whole_and_once() {
    let mut harness = start_turn();
    let (checkpointed, replayed) = REPORT.split_at(12);
    stream_text(&mut harness, checkpointed, true);
    stream_text(&mut harness, replayed, false);
    harness.restart();
    stream_text(&mut harness, replayed, false);
    harness.report_tool_start();
    assert_eq!(harness.chat, [REPORT]);
}

#[test]
fn text_before_a_request_precedes_its_card_and_is_not_repeated() {
    let mut harness = start_turn();
    stream_text(&mut harness, "This locks the table.", false);
    harness.report_permission_request("request");
    let card = harness.respond(0, UserResponse::Numbers(vec![1])).text;
    stream_text(&mut harness, "\n\nMigrated.", false);
    end_turn(&mut harness, Outcome::Completed, "This locks the table.\n\nMigrated.");
    assert_eq!(harness.chat, ["This locks the table.", &card, "Migrated."]);
}

#[test]
fn stopped_turn_keeps_its_text() {
    let mut harness = start_turn();
    stream_text(&mut harness, "The cause is", false);
    harness.request_stop(StopReason::Stop);
    end_turn(&mut harness, Outcome::Interrupted, "The cause is");
    assert_eq!(harness.chat, ["The cause is", "⏹ Stopped."]);
}

#[test]
fn crashed_turn_keeps_its_text() {
    let mut harness = start_turn();
    stream_text(&mut harness, "The cause is", false);
    harness.report_agent_event(AgentEvent::Exited(Failure::Other("killed".into())));
    assert_eq!(harness.chat, ["The cause is", "⚠️ Agent failed: killed"]);
}
