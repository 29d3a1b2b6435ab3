//! Requests of background sub-agents.

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::{CLAUDE, CODEX, RealAgent};

fn assert_request_outlives_parent_turn(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    // The parent's own request keeps its turn open until the sub-agent has made its request.
    let prompt =
        harness.owner_chat().send_text("parallel subagent run touch child.txt ;; run touch parent.txt");
    let child_request = harness.wait_for_request_after(prompt.id, "touch child.txt");
    harness.wait_for_answer(
        &harness
            .press_button_at(&harness.wait_for_request_after(prompt.id, "touch parent.txt"), ALLOW_BUTTON),
        "tool said",
    );
    harness.owner_chat().send_and_expect("/version", "tetherline 0");
    let card =
        harness.owner_chat().messages().into_iter().find(|message| message.id == child_request.id).unwrap();
    assert!(card.buttons.len() > 1, "the request was closed at the end of the turn: {card}");
    assert!(!harness.has_file("child.txt"));
    harness.press_button_at(&card, ALLOW_BUTTON);
    harness.wait_for_file("child.txt");
}

#[test]
fn claude_subagent_request_outlives_parent_turn() {
    assert_request_outlives_parent_turn(&CLAUDE);
}

#[test]
fn codex_subagent_request_outlives_parent_turn() {
    assert_request_outlives_parent_turn(&CODEX);
}
