//! The data of the released version opens, and all of it can be used. Its agent processes are gone,
//! as after a reboot; `tests/interop` upgrades a daemon whose agents are running.

use std::time::Duration;

use serde_json::json;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{BotMessage, ChatClient, MEMBER, OWNER, STRANGER};
use tetherline_fixtures::web::WebClient;

use super::fixture::{
    BACKGROUND_COMMAND_GROUP, COMMAND_GROUP, Harness, Manifest, SHELL_GROUP, WORKTREE_GROUP, user,
};
use super::json_schema::get_web_url;
use super::{open_database, query_count};
use crate::assert_contains_all;

const LOST_TURN_NOTICE: &str = "ended while tetherline was down";

fn start_on_fixture() -> (Harness, Manifest) {
    let (mut harness, manifest) = Harness::load(1);
    harness.daemon.start();
    (harness, manifest)
}

fn find_old_message(user: &ChatClient) -> BotMessage {
    user.messages().into_iter().find(|message| !message.buttons.is_empty()).unwrap()
}

#[test]
fn every_row_decodes_before_and_after_the_migration() {
    let (mut harness, _) = Harness::load(1);
    assert_contains_all(&harness.daemon.run_cli(&["doctor"]).stdout, &["it is sound"]);
    assert_eq!(query_count(&open_database(&harness.daemon), "PRAGMA user_version"), 1);
    harness.daemon.start();
    assert_contains_all(&harness.daemon.run_cli(&["doctor"]).stdout, &["it is sound"]);
    assert_eq!(harness.daemon.get_status()["quarantined"], json!([]));
    let db = open_database(&harness.daemon);
    assert_eq!(query_count(&db, "SELECT count(*) FROM notes WHERE scope LIKE '#%'"), 0);
    assert_eq!(query_count(&db, "SELECT count(*) FROM deleted_agent_sessions"), 1);
}

#[test]
fn the_command_line_reads_an_unmigrated_database() {
    let (harness, manifest) = Harness::load(1);
    assert_contains_all(
        &harness.daemon.expect_cli_success(&["sessions", "show", &manifest.web_session]),
        &["from the web"],
    );
}

#[test]
fn a_session_keeps_its_context_settings_and_grants() {
    let (harness, _) = start_on_fixture();
    let owner = harness.get_user(OWNER);
    owner.send_and_expect("/switch 1", "planning");
    owner.send_and_expect("/usage", "0.25");
    owner.send_and_expect("/search first answer", "the first answer");
    owner.send_and_expect("recall", "say the first answer");
    assert_eq!(owner.send_and_expect("model", "model: opus").text, "model: opus", "the footer stays off");
    owner.send_and_expect("run echo granted", "tool said: granted");
}

#[test]
fn the_turn_of_each_driver_is_reported_as_interrupted() {
    let (harness, _) = start_on_fixture();
    let users = [user::RUNNING_TURN, user::APPROVAL, user::QUESTION, user::PLAN, user::CODEX, user::ACP];
    let group_users = [SHELL_GROUP, COMMAND_GROUP].map(|group| harness.get_group_user(group, OWNER));
    for user in users.map(|user| harness.get_user(user)).iter().chain(&group_users) {
        user.wait_for_text(LOST_TURN_NOTICE);
    }
    harness.get_group_user(BACKGROUND_COMMAND_GROUP, OWNER).wait_for_text("interrupted");
    assert_eq!(AgentLog::in_home(&harness.daemon.home()).count_prompts_containing("hold never"), 0);
}

#[test]
fn the_requests_of_lost_turns_are_closed_on_their_messages() {
    let (harness, _) = start_on_fixture();
    for user in [user::APPROVAL, user::QUESTION, user::PLAN, user::CODEX, user::ACP] {
        let user = harness.get_user(user);
        let id = user.messages()[0].id;
        user.wait_for_message("the closed request", |message| message.id == id && message.buttons.is_empty());
    }
    assert!(!harness.daemon.work_dir().join("approved").exists());
}

#[test]
fn a_stop_in_progress_completes() {
    start_on_fixture().0.get_user(user::STOPPING).wait_for_text("Stopped");
}

#[test]
fn a_queued_prompt_runs_once_with_its_file() {
    let (harness, _) = start_on_fixture();
    harness.get_user(user::RUNNING_TURN).wait_for_text("from the queue");
    let agent_log = AgentLog::in_home(&harness.daemon.home());
    assert_eq!(
        (
            agent_log.count_prompts_containing("from the queue"),
            agent_log.count_prompts_containing("notes.txt")
        ),
        (1, 1)
    );
}

#[test]
fn unsent_text_and_files_are_delivered() {
    let (harness, _) = start_on_fixture();
    let user = harness.get_user(user::UNSENT);
    assert_eq!(user.wait_for_file("report.txt").bytes, b"report contents");
    assert_eq!(user.count_messages_containing("an unsent answer"), 1);
}

#[test]
fn the_buttons_of_a_menu_a_confirmation_and_a_recovery_work() {
    let (harness, _) = start_on_fixture();
    for (user, label, expected) in [
        (user::MENU, "plan", "plan"),
        (user::CONFIRMATION, "Run", "from the backlog"),
        (user::RECOVERY, "Continue at", "I will carry on"),
    ] {
        let user = harness.get_user(user);
        user.wait_for_text_after(&user.press_button(&find_old_message(&user), label), expected);
    }
}

#[test]
fn jobs_timers_and_scheduled_continuations_run() {
    let (harness, _) = start_on_fixture();
    harness.daemon.advance_clock(Duration::from_hours(3));
    for expected in ["from the timer", "from the job"] {
        harness.get_user(OWNER).wait_for_message(expected, |message| message.text == expected);
    }
    harness.get_user(OWNER).wait_for_message("the shell job's output", |message| {
        message.source.contains("<pre>from the shell job")
    });
    harness.get_user(user::CONTINUATION).wait_for_text("echo: Your last turn was cut short");
}

#[test]
fn pairings_and_pairing_codes_stay_valid() {
    let (harness, manifest) = start_on_fixture();
    harness.get_user(STRANGER).send_and_expect("/whoami", "member");
    harness.get_user(STRANGER + 1).send_and_expect(&format!("/pair {}", manifest.pairing_code), "Paired");
}

#[test]
fn web_devices_keep_their_access() {
    let (harness, manifest) = start_on_fixture();
    let mut client = WebClient::unpaired(&get_web_url(&harness.daemon));
    client.token = Some(manifest.device_token);
    assert_eq!(
        client.open_session(&manifest.web_session).get_transcript(""),
        ["user: say from the web", "agent: from the web"]
    );
    client.token = Some(manifest.revoked_device_token);
    assert_eq!(client.get("/api/status").status, 401);
}

#[test]
fn a_session_continues_in_its_worktree() {
    let (harness, manifest) = start_on_fixture();
    std::fs::write(format!("{}/marker.txt", manifest.worktree_path), "only in the worktree").unwrap();
    harness.get_group_user(WORKTREE_GROUP, OWNER).send_and_expect("cat marker.txt", "only in the worktree");
}

#[test]
fn every_platform_continues_its_session_from_its_cursor() {
    let (mut harness, manifest) = Harness::load(usize::MAX);
    // The stored cursor of these platforms points past the first event of the simulator's feed.
    for simulator in
        harness.simulators.iter().filter(|simulator| ["matrix", "weixin"].contains(&simulator.profile().kind))
    {
        ChatClient::new_private(&**simulator, MEMBER).send_text("say before the cursor");
    }
    harness.daemon.start();
    for simulator in
        harness.simulators.iter().filter(|simulator| manifest.last_ids.contains_key(simulator.profile().kind))
    {
        ChatClient::new_private(&**simulator, MEMBER).send_and_expect("recall", "say before the upgrade");
    }
    assert_eq!(AgentLog::in_home(&harness.daemon.home()).count_prompts_containing("before the cursor"), 0);
}
