//! Text that the real agents write before a tool call.

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::{CLAUDE, CODEX, RealAgent};

fn assert_texts_arrive_in_order(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let owner = harness.owner_chat();
    owner.send_and_expect("/quiet", "answers only");
    let card = harness
        .send_and_expect_request("preface This adds a file. ;; run touch added.txt", "touch added.txt");
    assert!(owner.wait_for_text("This adds a file.").id < card.id);
    harness.wait_for_answer(&harness.press_button_at(&card, ALLOW_BUTTON), "tool said");

    owner.send_and_expect("/allow Bash", "Bash");
    let report = "The header is not encoded. ".repeat(10) + "End of report.";
    let prompt = owner.send_text(&format!("preface {report} ;; run echo See the summary above."));
    harness.wait_for_answer(&prompt, "See the summary above.");
    let messages: Vec<_> = owner.messages().into_iter().filter(|message| message.id > prompt.id).collect();
    assert_eq!(messages.len(), 2);
    assert_eq!(messages[0].text, report);

    harness.send_and_expect_answer("preface Let me look. ;; run echo narrated", "narrated");
    assert_eq!(owner.count_messages_containing("Let me look."), 0);
    assert_eq!(owner.count_messages_containing("This adds a file."), 1);
}

#[test]
fn claude_texts_arrive_in_order() {
    assert_texts_arrive_in_order(&CLAUDE);
}

#[test]
fn codex_texts_arrive_in_order() {
    assert_texts_arrive_in_order(&CODEX);
}
