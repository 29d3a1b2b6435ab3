//! Validates the simulator and the adapter's blocks against Slack's SDK.

use serde_json::Value;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{OWNER, Simulator};

fn start_sdk_script(task: &str, input: &Value) -> Script {
    Script::start_python(&["slack-sdk==3.53.0"], "slack/client.py", &[task, &input.to_string()])
}

#[test]
fn sdk_interoperates_with_simulator() {
    let slack = Slack::start();
    let client = start_sdk_script("converse", &slack.options());
    let owner = slack.private_chat(OWNER);
    owner.send_text("a < b");
    let posted = owner.wait_for_text("heard a < b");
    owner.press_button(&posted, "Go");
    assert!(owner.wait_for_text("tapped v").buttons.is_empty());
    assert_eq!(owner.wait_for_file("notes.txt").bytes, b"words");
    client.expect_success();
    slack.wait_until_acknowledged();
    assert_eq!(slack.state().violations(), [""; 0]);
}

#[test]
fn sdk_accepts_approval_blocks() {
    let slack = Slack::start();
    let _daemon = Daemon::with_platform(&slack).start();
    let owner = slack.private_chat(OWNER);
    owner.send_text("run echo hi");
    owner.press_button(&owner.wait_for_button("Allow"), "Allow");
    owner.wait_for_text("tool said: hi");
    let calls = slack.calls();
    let blocks: Vec<_> =
        calls.iter().filter_map(|(_, body)| body["blocks"].as_array()).flatten().cloned().collect();
    assert!(blocks.iter().any(|block| block["type"] == "actions"));
    start_sdk_script("validate", &blocks.into()).expect_success();
}
