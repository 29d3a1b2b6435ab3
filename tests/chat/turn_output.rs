//! The texts of a turn, and what ends its background commands.

use crate::support::*;

const REPORT_STEP: &str = r"say Report\nfirst finding\nsecond finding";

#[test]
fn report_before_a_tool_call_is_sent_once_across_a_restart() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/quiet", "answers only");
    owner.send_text(&format!("{REPORT_STEP}\nhold tool\nsay See the summary above."));
    let report = owner.wait_for_text("second finding");
    wait_until_processed(&owner);
    daemon.kill();
    daemon.start();
    release_turn(&daemon, "tool");
    assert!(wait_for_exact_text(&owner, "See the summary above.").id > report.id);
    assert_eq!(owner.count_messages_containing("second finding"), 1);
}

#[test]
fn ask_prints_the_report_and_the_answer() {
    let (_telegram, daemon, _) = start_default();
    release_turn(&daemon, "tool");
    let prompt = format!("say Let me look.\nhold tool\n{REPORT_STEP}\nhold tool\nsay See above.");
    let output = daemon.expect_cli_success(&["ask", &prompt]);
    assert_eq!(output.trim(), "Report\nfirst finding\nsecond finding\n\nSee above.");
}

#[test]
fn restart_for_new_settings_reports_the_background_commands_that_it_ends() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/allow Bash", "Bash");
    owner.send_and_expect("bg sleep 600", "tool said");
    owner.send_and_expect("/provider add glm made-up-key", "Added");
    owner.send_and_expect("/provider glm", "now uses");
    owner.send_and_expect("say next", "That ends its background commands (1)");
}

#[test]
fn list_shows_the_first_prompt_and_switches_by_button() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say apples", "apples");
    owner.send_and_expect("say pears", "pears");
    owner.send_and_expect("/new", "New session");
    let list = owner.send_and_expect("/list", "Sessions");
    assert!(list.text.contains("2. say apples · Claude Code"), "{list}");
    owner.wait_for_text_after(&owner.press_button(&list, "2. say apples"), "Now in say apples");
}

#[test]
fn unexpected_arguments_are_refused() {
    let (telegram, _daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/compact keep the test names", "takes no arguments");
    owner.send_and_expect("/queue clear 2", "Usage");
    owner.send_and_expect("/help nonsense", "There is no command");
}
