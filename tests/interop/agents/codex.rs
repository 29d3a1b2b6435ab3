use super::conformance::{assert_approvals_follow_mode, assert_reads_received_file_without_approval};
use super::harness::{ALLOW_BUTTON, Harness};
use super::real::CODEX;

conformance!(CODEX);

#[test]
fn respects_permission_modes() {
    assert_approvals_follow_mode(&CODEX);
}

#[test]
fn reads_received_file() {
    assert_reads_received_file_without_approval(&CODEX, |path| format!("run cat {path}"));
}

#[test]
fn unsandboxed_full_auto_requires_approval_and_yolo_does_not() {
    let harness =
        Harness::start_with(&CODEX, |builder| builder.agent_options("mode = 'full-auto'\nsandbox = 'off'"));
    harness.wait_for_answer(
        &harness.press_button_at(
            &harness.send_and_expect_request("run touch asked", "touch asked"),
            ALLOW_BUTTON,
        ),
        "tool said",
    );
    harness.owner_chat().send_and_expect("/mode yolo", "yolo");
    harness.send_and_expect_answer("run touch unasked", "tool said");
    assert!(harness.has_file("asked") && harness.has_file("unasked"));
}

#[test]
fn receives_system_prompt_relays_question_steers_and_compacts() {
    // Codex offers its question tool only to its own models.
    let harness = Harness::start_with(&CODEX, |builder| builder.agent_options("model = 'gpt-6.3-astra'"));
    harness.send_and_expect_answer("system tetherline", "system: yes");
    harness.owner_chat().send_and_expect("ask", "Which colour?");
    harness.expect_echo_turn("walrus");

    harness.owner_chat().send_text("slow 600");
    harness.owner_chat().wait_for_text("tick tick");
    harness.send_and_expect_answer("/ps say steered", "steered");

    harness.owner_chat().send_and_expect("/compact", "condensed");
    harness.expect_echo_turn("afterwards");
}

#[test]
fn stopped_turn_keeps_thread_and_lost_thread_is_reported() {
    let mut harness = Harness::start(&CODEX);
    harness.owner_chat().send_text("slow 600");
    harness.owner_chat().wait_for_text("tick tick");
    harness.owner_chat().send_and_expect("/stop", "topped");
    harness.daemon.stop();
    harness.daemon.start();
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("slow 600"));

    harness.daemon.stop();
    std::fs::remove_dir_all(harness.daemon.home().join(".codex/sessions")).unwrap();
    harness.daemon.start();
    harness.owner_chat().send_and_expect("say walrus", "resume");
    assert_eq!(harness.owner_chat().count_messages_containing("walrus"), 0);
}

#[test]
fn missing_login_is_reported_with_login_command() {
    let harness = Harness::build(&CODEX, |builder| {
        builder.project_config("agent.providers = []").agent_options("provider = ''")
    });
    assert!(harness.daemon.run_cli(&["agents"]).stdout.contains("codex login"));
}

#[test]
fn usage_limit_reports_reset_time() {
    let harness = Harness::start(&CODEX);
    let notice = harness.owner_chat().send_and_expect("limit", "usage limit");
    assert!(notice.text.contains("resets") && !notice.buttons.is_empty(), "{notice}");
}

#[test]
fn fork_preserves_source_session() {
    super::conformance::assert_fork_preserves_source_session(&CODEX);
}
