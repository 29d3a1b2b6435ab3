//! The directory, the mode and the grants with which a job or a trigger runs.

use crate::Harness;

/// Adds a job with `command` in the current session, and returns its id.
fn add_job(harness: &Harness, command: &str) -> String {
    harness.owner_chat().send_and_expect(&format!("/cron {command}"), "0 8 * * *");
    harness.expect_single_job_id()
}

#[test]
fn a_job_runs_where_it_was_made_after_the_chat_has_moved_on() {
    let harness = Harness::start_with(|builder| builder.agent_options("allowed_tools = ['Bash']"));
    let id = add_job(&harness, "add 0 8 * * * run touch marker");
    harness.owner_chat().send_and_expect("/new --scratch", "scratch");
    harness.owner_chat().send_and_expect(&format!("/cron exec {id}"), "tool said");
    assert!(harness.daemon.work_dir().join("marker").exists());
}

#[test]
fn a_job_made_in_another_directory_runs_there() {
    for (command, expected) in [
        ("add 0 8 * * * run touch marker", "tool said"),
        ("addexec 0 8 * * * touch marker; echo $((6 * 7))00", "4200"),
    ] {
        let harness = Harness::start_with(|builder| builder.agent_options("allowed_tools = ['Bash']"));
        let owner = harness.owner_chat();
        let project_dir = harness.daemon.work_dir();
        owner.send_and_expect("/new --scratch", "scratch");
        let id = add_job(&harness, command);
        owner.send_and_expect(&format!("/dir {}", project_dir.display()), &project_dir.to_string_lossy());
        owner.send_and_expect(&format!("/cron exec {id}"), expected);
        let job_dir = std::path::PathBuf::from(harness.get_job_field(&id, "work_dir"));
        assert!(job_dir.starts_with(harness.daemon.data_dir()), "{job_dir:?}");
        assert!(job_dir.join("marker").exists() && !project_dir.join("marker").exists());
    }
}

#[test]
fn a_job_keeps_the_grants_of_its_session() {
    let harness = Harness::start();
    let id = add_job(&harness, "add 0 8 * * * run touch marker");
    harness.owner_chat().send_and_expect("/allow Bash", "Bash");
    harness.owner_chat().send_and_expect(&format!("/cron exec {id}"), "tool said");
    assert!(harness.daemon.work_dir().join("marker").exists());
}

#[test]
fn a_job_that_a_relayed_turn_made_gets_no_grant() {
    let harness = Harness::start_with(|builder| {
        builder.agent_options("allowed_tools = ['Bash(tetherline cron add:*)']")
    });
    harness.owner_chat().send_and_expect("/allow all", "allowed");
    let prompt = "run tetherline cron add --cron '0 8 * * *' --prompt 'run touch marker'";
    harness.daemon.expect_cli_success(&["relay", "send", "--to", "demo", prompt]);
    harness
        .owner_chat()
        .send_and_expect(&format!("/cron exec {}", harness.expect_single_job_id()), "asks to use Bash");
    assert!(!harness.daemon.work_dir().join("marker").exists());
}
