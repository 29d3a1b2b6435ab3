//! Cursor has no package that runs offline, so these tests use a fake agent script.

use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{OWNER, Simulator};

fn start_daemon(telegram: &Telegram) -> Daemon {
    let fake_agent = tetherline_fixtures::get_project_path("tests/agents/cursor.sh");
    Daemon::with_platform(telegram)
        .project_config("agent.type = 'cursor'")
        .agent_options(&format!("cmd = ['sh', {fake_agent:?}]"))
        .start()
}

#[test]
fn question_and_plan_responses_use_cursor_format() {
    let telegram = Telegram::start();
    let _daemon = start_daemon(&telegram);
    let chat = telegram.private_chat(OWNER);
    chat.press_button(&chat.send_and_expect("question", "Which colour?"), "Blue");
    chat.wait_for_text("outcome:answered,answers:questionId:colour,selectedOptionIds:b");

    chat.send_and_expect("plan", "Paint the shed");
    chat.send_and_expect("2", "outcome:rejected");
    chat.send_and_expect("plan", "Paint the shed");
    chat.send_and_expect("1", "outcome:accepted");
}

#[test]
fn unknown_request_method_is_rejected_and_reported() {
    let telegram = Telegram::start();
    let _daemon = start_daemon(&telegram);
    let chat = telegram.private_chat(OWNER);
    chat.send_and_expect("novelty", "code:-32601");
    chat.wait_for_message("a notice that names the method", |message| {
        message.text.contains("cursor/teleport") && !message.text.contains("heard")
    });
}

#[test]
fn non_resumable_session_resets_only_after_confirmation() {
    let telegram = Telegram::start();
    let mut daemon = start_daemon(&telegram);
    let chat = telegram.private_chat(OWNER);
    chat.send_and_expect("first", "prompt ran");
    daemon.stop();
    daemon.start();
    let offer = chat.send_and_expect("second", "no such session");
    assert_eq!(chat.count_messages_containing("prompt ran"), 1);
    chat.wait_for_text_after(&chat.press_button(&offer, &offer.buttons[0].label), "prompt ran");
}
