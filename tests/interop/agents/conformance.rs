//! What every agent must do, whatever its protocol.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tetherline_fixtures::simulator::{File, MediaKind};

use super::harness::{ALLOW_BUTTON, API_KEY, DENY_BUTTON, Harness};
use super::model::ScriptedModel;
use super::real::RealAgent;

pub fn is_ready_answers_and_streams(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let agents: Vec<Value> = serde_json::from_str(&harness.daemon.expect_cli_success(&["agents", "--json"]))
        .expect("the output must be JSON");
    assert!(
        agents.iter().any(|agent| agent["name"] == real_agent.kind && agent["ready"] == true),
        "{agents:?}"
    );
    harness.expect_echo_turn("héllo 🎉");

    harness.owner_chat().send_text("slow 600");
    harness.owner_chat().wait_for_text("tick tick");
    harness.owner_chat().send_and_expect("/stop", "topped");
    harness.expect_echo_turn("afterwards");
}

pub fn allows_and_denies(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let prompt = harness.send_and_expect_request("run touch allowed", "touch allowed");
    assert!(!harness.has_file("allowed"));
    harness.wait_for_answer(&harness.press_button_at(&prompt, ALLOW_BUTTON), "tool said");
    assert!(harness.has_file("allowed"));

    harness
        .press_button_at(&harness.send_and_expect_request("run touch denied", "touch denied"), DENY_BUTTON);
    harness.expect_echo_turn("next");
    assert!(!harness.has_file("denied"));
}

pub fn receives_a_text_reply_as_the_reason_for_a_denial(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let card = harness.send_and_expect_request("run touch denied", "touch denied");
    // The model either follows the reason as a prompt or repeats it as the tool's result.
    harness.wait_for_answer(
        &harness.owner_chat().send_reply(&card, "say use-the-staging-database"),
        "use-the-staging-database",
    );
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("run touch denied"));
    assert!(!harness.has_file("denied"));
}

pub fn is_not_approved_by_a_yes_to_another_session(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let card = harness.send_and_expect_request("run touch force-pushed", "touch force-pushed");
    harness.owner_chat().send_and_expect("/new", "New session");
    harness.expect_echo_turn("Want me to commit this?");
    harness.send_and_expect_answer("yes", "echo:");
    assert!(!harness.has_file("force-pushed"));
    harness.wait_for_answer(&harness.owner_chat().send_reply(&card, "yes"), "tool said");
    assert!(harness.has_file("force-pushed"));
}

pub fn receives_only_the_edited_text_of_a_queued_message(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let card = harness.send_and_expect_request("run touch first", "touch first");
    let original = harness.owner_chat().send_text("say users-table");
    harness.owner_chat().wait_for_text_after(
        &harness.owner_chat().edit_message(&original, "say temp-table"),
        "now has your edit",
    );
    harness.wait_for_answer(&harness.press_button_at(&card, ALLOW_BUTTON), "temp-table");
    assert!(!harness.send_and_expect_answer("recall", "recall:").contains("users-table"));
}

pub fn has_only_its_own_changes_undone(real_agent: &RealAgent) {
    let mut harness = Harness::build(real_agent, |builder| builder);
    harness.daemon.write_work_file("a.txt", "original");
    assert!(
        Command::new("git")
            .args(["init", "-q"])
            .arg(harness.daemon.work_dir())
            .status()
            .expect("git runs")
            .success()
    );
    harness.daemon.start();
    harness.wait_for_answer(
        &harness.press_button_at(
            &harness.send_and_expect_request("run mv a.txt b.txt", "mv a.txt"),
            ALLOW_BUTTON,
        ),
        "files changed",
    );
    harness.daemon.write_work_file("thesis.md", "the user's work");
    harness.wait_for_answer(
        &harness.press_button_at(&harness.send_and_expect_request("/undo", "b.txt"), ALLOW_BUTTON),
        "restored",
    );
    assert_eq!(["a.txt", "b.txt", "thesis.md"].map(|name| harness.has_file(name)), [true, false, true]);
}

fn start_long_command(harness: &Harness) {
    harness.daemon.write_work_file("work.sh", "touch begun; sleep 987");
    harness.press_button_at(&harness.send_and_expect_request("run sh work.sh", "sh work.sh"), ALLOW_BUTTON);
    harness.wait_for_file("begun");
}

pub fn stops_during_command_or_pending_approval(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    start_long_command(&harness);
    harness.owner_chat().send_and_expect("/stop", "topped");
    harness.daemon.wait_until("the child to end", || harness.find_pids("sleep 987").is_empty().then_some(()));

    harness.send_and_expect_request("run touch never", "touch never");
    harness.owner_chat().send_and_expect("/stop", "topped");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("sh work.sh"));
    assert!(!harness.has_file("never"));
}

pub fn resumes_after_a_restart_and_a_crash(real_agent: &RealAgent) {
    let mut harness = Harness::start(real_agent);
    harness.expect_echo_turn("walrus");
    harness.daemon.stop();
    harness.daemon.start();
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("say walrus"));

    start_long_command(&harness);
    let tree = harness.daemon.list_processes().into_iter().filter(|(_, line)| !line.contains("keeper"));
    let agent = tree.filter(|(pid, _)| *pid != harness.daemon.pid()).map(|(pid, _)| pid.to_string());
    Command::new("kill").arg("-9").args(agent).status().expect("kill runs");
    harness.owner_chat().wait_for_text("crashed");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("say walrus"));
    harness.send_and_expect_request("run touch still-asks", "touch still-asks");
}

pub fn reports_invalid_key_and_rate_limit(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    harness.expect_echo_turn("walrus");
    harness.owner_chat().send_and_expect("fail 401", "refused its key");
    if real_agent.has_long_retry {
        let sent_event = harness.owner_chat().send_text("fail 429");
        harness.owner_chat().wait_for_text_after(&sent_event, "Working");
        harness.owner_chat().send_and_expect("/stop", "topped");
    } else {
        harness.owner_chat().send_and_expect("fail 429", "overloaded");
    }
    harness.expect_echo_turn("recovered");
}

pub fn switches_provider_and_keeps_the_conversation(real_agent: &RealAgent) {
    const SECOND_KEY: &str = "sk-scripted-second";
    let harness = Harness::start(real_agent);
    let second = ScriptedModel::start(SECOND_KEY);
    harness.send_and_expect_answer("model", "model: one");
    harness.expect_echo_turn("walrus");

    let chat = harness.owner_chat();
    let url = format!("{}{}", second.url, real_agent.api_path);
    chat.send_and_expect(&format!("/provider add second {SECOND_KEY} {url} two"), "second");
    chat.send_and_expect("/provider switch second", "second");
    harness.send_and_expect_answer("model", "model: two");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("say walrus"));
    let log_and_chat_text = format!("{}{:?}", harness.daemon.read_log(), chat.texts());
    assert!(!log_and_chat_text.contains(API_KEY) && !log_and_chat_text.contains(SECOND_KEY));
}

pub fn turn_survives_daemon_crashes(real_agent: &RealAgent) {
    let mut harness = Harness::start(real_agent);
    harness
        .daemon
        .write_work_file("work.sh", "echo once >> runs; until [ -e go ]; do sleep 0.1; done; echo finished");
    let prompt = harness.send_and_expect_request("run sh work.sh", "sh work.sh");
    // A later reply shows that the prompt is stored as sent, so the kill cannot repeat it.
    harness.owner_chat().send_and_expect("/whoami", "owner");
    harness.daemon.restart();
    harness.press_button_at(&prompt, ALLOW_BUTTON);
    harness.wait_for_file("runs");

    harness.daemon.kill();
    harness.daemon.write_work_file("go", "");
    harness.daemon.start();
    harness.owner_chat().wait_for_text("tool said");
    harness.expect_echo_turn("next");
    let answers = harness.owner_chat().messages().into_iter().filter(|message| message.buttons.is_empty());
    assert_eq!(
        answers.filter(|message| message.text.contains("tool said")).count(),
        1,
        "{:#?}",
        harness.owner_chat().texts()
    );
    assert_eq!(
        fs::read_to_string(harness.daemon.work_dir().join("runs"))
            .expect("the command must have written the file"),
        "once\n"
    );
}

pub fn receives_an_image(real_agent: &RealAgent) {
    // Qwen Code passes images only to a model that it knows by name to see.
    let model = if real_agent.kind == "qwen" { "qwen3-vl-plus" } else { "one" };
    let harness =
        Harness::start_with(real_agent, |builder| builder.agent_options(&format!("model = '{model}'")));
    let sent = harness.owner_chat().send_file(File::image("photo.png"), "images");
    assert!(harness.wait_for_answer(&sent, "images: ").contains("images: 1"));
}

/// `read` makes the prompt with which this agent reads a path.
pub fn assert_reads_received_file_without_approval(real_agent: &RealAgent, read: impl Fn(&str) -> String) {
    let harness = Harness::start(real_agent);
    let sent = harness
        .owner_chat()
        .send_file(File::new(MediaKind::File, "notes.txt", "the password is walrus"), "say kept");
    harness.wait_for_answer(&sent, "kept");
    let found = Command::new("find").arg(harness.daemon.root()).args(["-name", "*notes.txt"]).output();
    let path = String::from_utf8(found.expect("find runs").stdout).expect("the path is text");
    assert!(
        harness.send_and_expect_answer(&read(path.trim()), "tool said").contains("the password is walrus")
    );
}

pub fn assert_approvals_follow_mode(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    let path = |name: &str| harness.daemon.work_dir().join(name).display().to_string();
    harness.press_button_at(
        &harness.send_and_expect_request(&format!("write {} first", path("a.txt")), "+first"),
        DENY_BUTTON,
    );
    harness.expect_echo_turn("denied");

    harness.owner_chat().send_and_expect("/mode edit", "dit");
    harness.send_and_expect_answer(&format!("write {} second", path("b.txt")), "tool said");
    assert!(harness.has_file("b.txt") && !harness.has_file("a.txt"));
    harness.daemon.write_work_file("work.sh", "");
    harness.send_and_expect_request("run sh work.sh", "sh work.sh");
}

pub fn assert_fork_preserves_source_session(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    harness.owner_chat().send_and_expect("/new trunk", "New session");
    harness.expect_echo_turn("walrus");
    harness.owner_chat().send_and_expect("/fork branch", "Branched");
    harness.expect_echo_turn("narwhal");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("say walrus | say narwhal"));
    harness.owner_chat().send_and_expect("/switch trunk", "trunk");
    let trunk = harness.send_and_expect_answer("recall", "recall:");
    assert!(trunk.contains("say walrus") && !trunk.contains("narwhal"), "{trunk}");
}

/// The suite as tests of one agent.
macro_rules! conformance {
    ($real:expr $(, #[$attribute:meta])?) => {
        conformance!(@each $real, [$(#[$attribute])?],
            is_ready_answers_and_streams
            allows_and_denies
            receives_a_text_reply_as_the_reason_for_a_denial
            is_not_approved_by_a_yes_to_another_session
            receives_only_the_edited_text_of_a_queued_message
            has_only_its_own_changes_undone
            stops_during_command_or_pending_approval
            resumes_after_a_restart_and_a_crash
            reports_invalid_key_and_rate_limit
            switches_provider_and_keeps_the_conversation
            turn_survives_daemon_crashes
            receives_an_image
        );
    };
    (@each $real:expr, $attributes:tt, $($scenario:ident)*) => {
        $(conformance!(@one $real, $attributes, $scenario);)*
    };
    (@one $real:expr, [$($attribute:tt)*], $scenario:ident) => {
        #[test]
        $($attribute)*
        fn $scenario() {
            $crate::agents::conformance::$scenario(&$real);
        }
    };
}

#[path = "diagnostics.rs"]
mod diagnostics;
