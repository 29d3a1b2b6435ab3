//! Job ownership, and what agents are permitted to do.

use tetherline_fixtures::simulator::{ChatClient, MEMBER, STRANGER, Simulator};

use crate::{HOUR, Harness};

/// Makes the agent run `command`, approves it, and returns the answer.
pub fn run_as_agent(client: &ChatClient, command: &str) -> String {
    let sent_event = client.send_text(&format!("run {command}"));
    let prompt = client.wait_for_message("an approval", |bot_message| {
        bot_message.id > sent_event.id
            && bot_message.buttons.iter().any(|button| button.label.contains("Allow"))
    });
    client.press_button(&prompt, "Allow");
    client.wait_for_text_after(&sent_event, "tool said:").text
}

#[test]
fn agent_job_is_created_in_own_chat_with_delete_button() {
    let harness = Harness::start();
    let member = harness.telegram.private_chat(MEMBER);
    let add = r#"cc-connect cron add -p "$CC_PROJECT" -s "$CC_SESSION_KEY" --cron '0 9 * * mon' --prompt 'say weekly'"#;
    assert!(run_as_agent(&member, add).contains("Next: Mon"));
    harness.advance_to_next_run(&harness.expect_single_job_id());
    member.wait_for_message("the result", |bot_message| bot_message.text.starts_with("weekly"));
    assert_eq!(harness.owner_chat().count_messages_containing("weekly"), 0);
    member.press_button(&member.wait_for_button("Delete"), "Delete");
    member.wait_for_text("Deleted");
    assert!(harness.list_jobs("cron").is_empty());
}

#[test]
fn member_cannot_access_jobs_of_other_chat() {
    let harness = Harness::start();
    let member = harness.telegram.private_chat(MEMBER);
    let id = harness.add_cron_job("@yearly", &["--prompt", "say private"]);
    member.send_and_expect("/cron", "Nothing is scheduled");
    member.send_and_expect(&format!("/cron del {id}"), "There is no job");
    assert!(run_as_agent(&member, &format!("tetherline cron info {id}")).contains("There is no job"));
    let other_chat_command =
        format!("tetherline cron add -s telegram:{} --cron @daily --prompt x", harness.owner_chat().user);
    assert!(run_as_agent(&member, &other_chat_command).contains("only its own chat"));
    assert_eq!(harness.expect_single_job_id(), id);
}

#[test]
fn agent_shell_job_requires_owner_approval() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    let member = harness.telegram.private_chat(MEMBER);
    run_as_agent(&member, "tetherline cron add --cron '@every 1h' --exec 'echo $((6 * 7))00'");
    let id = harness.expect_single_job_id();
    for attempt in ["approve ID", "exec ID", "edit ID exec true"] {
        assert!(
            run_as_agent(&member, &format!("tetherline cron {}", attempt.replace("ID", &id)))
                .contains("Only an owner")
        );
    }
    member.press_button(&member.wait_for_button("Approve"), "Approve");
    member.send_and_expect(&format!("/cron approve {id}"), "Only an owner");
    assert_eq!(harness.get_job_field(&id, "next_run"), "null");
    let request_message = owner.wait_for_button("Approve");
    assert!(request_message.text.contains("echo $((6 * 7))00"));
    owner.press_button(&request_message, "Approve");
    owner.wait_for_text("Approved");
    harness.advance_to_next_run(&id);
    member.wait_for_text("4200");
}

#[test]
fn owner_agent_cannot_approve_shell_job() {
    let harness = Harness::start();
    run_as_agent(&harness.owner_chat(), "tetherline timer add --delay 1s --exec 'touch ran'");
    let id = harness.list_jobs("timer")[0]["id"].as_str().unwrap().to_owned();
    assert!(
        run_as_agent(&harness.owner_chat(), &format!("tetherline timer approve {id}"))
            .contains("Only an owner")
    );
    assert_eq!(harness.get_job_field(&id, "awaits_approval"), "true");
    assert!(!harness.daemon.work_dir().join("ran").exists());
}

#[test]
fn job_is_paused_when_creator_loses_access() {
    let harness = Harness::start();
    let member = harness.telegram.private_chat(MEMBER);
    member.send_and_expect("/cron add @every 1h say hourly", "Scheduled");
    let config = std::fs::read_to_string(harness.daemon.config_path()).unwrap();
    harness.daemon.write_config(&config.replace(&format!("{},", member.user), ""));
    harness.daemon.expect_cli_success(&["reload"]);
    harness.daemon.advance_clock(2 * HOUR);
    member.wait_for_text("may no longer run it");
    assert_eq!(harness.count_prompts_containing("hourly"), 0);
}

#[test]
fn guest_cannot_schedule() {
    let harness = Harness::start_with(|builder| builder.platform_options("allow_from = '*'"));
    let guest = harness.telegram.private_chat(STRANGER);
    let sent_event = guest.send_text("/cron add @daily say daily");
    guest.wait_for_text_after(&sent_event, "");
    assert!(harness.list_jobs("cron").is_empty());
}

#[test]
fn chat_can_pause_job_below_minimum_interval() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@every 50s", &["--prompt", "say often"]);
    harness.owner_chat().send_and_expect(&format!("/cron disable {id}"), "Paused");
    harness.owner_chat().send_and_expect("/cron add @every 50s say often", "more than once a minute");
}

#[test]
fn shell_job_does_not_run_locally_after_project_moves_to_runner() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@yearly", &["--exec", "touch ran"]);
    let config = std::fs::read_to_string(harness.daemon.config_path()).unwrap();
    harness.daemon.write_config(&config.replace("work_dir =", "runner = ['env']\nwork_dir ="));
    harness.daemon.expect_cli_success(&["reload"]);
    harness.daemon.expect_cli_success(&["cron", "exec", &id]);
    harness.owner_chat().wait_for_text("has a runner");
    assert!(!harness.daemon.work_dir().join("ran").exists());
}

#[test]
fn agent_manual_runs_are_rate_limited_and_deletions_are_reported() {
    let harness = Harness::start();
    let owner = harness.owner_chat();
    let id = harness.add_cron_job("@yearly", &["--prompt", "say yearly", "--mute"]);
    assert!(
        run_as_agent(&owner, &format!("tetherline cron exec {id}; tetherline cron exec {id}"))
            .contains("once a minute")
    );
    run_as_agent(&owner, &format!("tetherline cron del {id} >/dev/null"));
    owner.wait_for_text("Deleted");
}

#[test]
fn creator_can_delete_job_of_removed_project() {
    let harness = Harness::start();
    let id = harness.add_cron_job("@yearly", &["--prompt", "say yearly"]);
    harness.daemon.reload_with("\"demo\"", "\"renamed\"");
    harness.owner_chat().send_and_expect("/cron", &id);
    harness.owner_chat().send_and_expect(&format!("/cron del {id}"), "Deleted");
}
