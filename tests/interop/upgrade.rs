//! Restarts a daemon of the released commit onto this build, while the real Claude Code works.

use tetherline_fixtures::release::run_released;
use tetherline_fixtures::simulator::{MEMBER, Simulator};

use crate::agents::harness::{ALLOW_BUTTON, Harness};
use crate::agents::real::CLAUDE;

#[test]
#[ignore = "it builds the released commit, unless TETHERLINE_RELEASED_BINARY names its binary"]
fn a_running_turn_and_an_open_approval_survive_the_upgrade() {
    let harness = Harness::build(&CLAUDE, |builder| builder.config("agents.max_live = 4"));
    run_released(&harness.daemon, &["start"]);
    let owner = harness.owner_chat();
    let member = harness.telegram.private_chat(MEMBER);
    member
        .send_text("run touch started; until [ -e released ]; do sleep 0.1; done; echo outlived-$((6 * 7))");
    let member_request = member.wait_for_button("Deny");
    member.press_button(&member_request, &member_request.buttons[ALLOW_BUTTON].label);
    harness.wait_for_file("started");
    let request =
        harness.send_and_expect_request("run touch approved && echo allowed-$((6 * 7))", "touch approved");
    let list_runs = || {
        let entries = harness.daemon.data_dir().join("runs").read_dir().unwrap();
        let is_agent_run = |name: &String| name.len() == 12;
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .filter(is_agent_run)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let runs_before = list_runs();
    assert_eq!(runs_before.len(), 2);

    harness.daemon.expect_cli_success(&["restart"]);
    assert!(harness.daemon.data_dir().join("before-upgrade-format-1.db").exists());

    harness.daemon.write_work_file("released", "");
    member.wait_for_message("the answer", |message| {
        message.buttons.is_empty() && message.text.contains("tool said: outlived-42")
    });
    harness.wait_for_answer(&harness.press_button_at(&request, ALLOW_BUTTON), "tool said: allowed-42");
    assert!(harness.has_file("approved"));
    harness.expect_echo_turn("afterwards");
    assert_eq!(list_runs(), runs_before, "both agent processes are kept");
    assert_eq!(
        (
            member.count_messages_containing("tool said: outlived-42"),
            owner.count_messages_containing("tool said: allowed-42")
        ),
        (1, 1)
    );
    assert_eq!(harness.daemon.get_status()["quarantined"], serde_json::json!([]));
}
