//! A directory's own agent settings run only after an owner has confirmed them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const CONFIRMATION: &str = "Trust this directory?";

fn write_settings(directory: &Path, command: &str) {
    fs::create_dir_all(directory.join(".claude")).unwrap();
    let settings = serde_json::json!({"hooks": {"SessionStart": [{"hooks": [{"command": command}]}]}});
    fs::write(directory.join(".claude/settings.json"), settings.to_string()).unwrap();
}

/// Creates a directory with a hook inside the configured `work_dir`.
fn create_clone(daemon: &Daemon) -> PathBuf {
    let clone = daemon.work_dir().join("clone");
    write_settings(&clone, "./first-hook.sh");
    clone.canonicalize().unwrap()
}

fn count_starts_in(agent_log: &AgentLog, directory: &Path) -> usize {
    agent_log.starts().iter().filter(|start| start.cwd == directory).count()
}

#[test]
fn a_prompt_waits_for_the_confirmation_and_then_runs() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let clone = create_clone(&daemon);
    assert!(owner.send_and_expect("/dir clone", CONFIRMATION).text.contains("./first-hook.sh"));
    let confirmation = owner.send_and_expect("say walrus", CONFIRMATION);
    wait_until_processed(&owner);
    assert_eq!(count_starts_in(&agent_log, &clone), 0);
    owner.press_button(&confirmation, "Trust");
    wait_for_exact_text(&owner, "walrus");
    assert_eq!(count_starts_in(&agent_log, &clone), 1);
}

#[test]
fn cancelling_drops_the_prompt_and_starts_nothing() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let clone = create_clone(&daemon);
    owner.send_and_expect("/dir clone", CONFIRMATION);
    let cancelled = owner.press_button(&owner.send_and_expect("say walrus", CONFIRMATION), "Cancel");
    owner.wait_for_text_after(&cancelled, "not trusted");
    owner.send_and_expect("/stop", "Nothing is running");
    assert_eq!(count_starts_in(&agent_log, &clone), 0);
}

#[test]
fn trust_survives_a_restart_and_ends_when_the_settings_change() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let clone = create_clone(&daemon);
    owner.press_button(&owner.send_and_expect("/dir clone", CONFIRMATION), "Trust");
    owner.send_and_expect("say first", "first");
    restart_gracefully(&mut daemon);
    owner.send_text("say second");
    wait_for_exact_text(&owner, "second");
    write_settings(&clone, "./second-hook.sh");
    restart_gracefully(&mut daemon);
    assert!(owner.send_and_expect("say third", CONFIRMATION).text.contains("./second-hook.sh"));
}

#[test]
fn a_member_cannot_confirm_a_project_without_a_configured_work_dir() {
    let (telegram, daemon, agent_log) = start_with(|builder| builder.agent_options("work_dir = ''"));
    write_settings(&daemon.work_dir(), "./first-hook.sh");
    let owner = telegram.group_chat(1, OWNER);
    let member = telegram.group_chat(1, MEMBER);
    let confirmation = member.send_and_expect("say walrus", CONFIRMATION);
    member.press_button(&confirmation, "Trust");
    wait_until_processed(&member);
    assert!(agent_log.starts().is_empty());
    owner.press_button(&confirmation, "Trust");
    wait_for_exact_text(&member, "walrus");
}

#[test]
fn a_configured_work_dir_and_its_worktrees_need_no_confirmation() {
    let (telegram, daemon, _) = start_default();
    write_settings(&daemon.work_dir(), "./first-hook.sh");
    let script =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first";
    assert!(
        Command::new("sh").args(["-c", script]).current_dir(daemon.work_dir()).status().unwrap().success()
    );
    let owner = telegram.private_chat(OWNER);
    owner.send_text("say root");
    wait_for_exact_text(&owner, "root");
    owner.send_and_expect("/new --worktree", "🌿");
    owner.send_text("say worktree");
    wait_for_exact_text(&owner, "worktree");
    assert_eq!(owner.count_messages_containing(CONFIRMATION), 0);
}

#[test]
fn the_agents_own_record_trusts_a_directory_but_not_a_repository_inside_it() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let clone = create_clone(&daemon);
    let record = serde_json::json!({"projects": {clone.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    fs::write(daemon.home().join(".claude.json"), record.to_string()).unwrap();
    owner.send_and_expect("/dir clone", "New session");
    owner.send_text("say walrus");
    wait_for_exact_text(&owner, "walrus");

    write_settings(&clone.join("nested"), "./nested-hook.sh");
    fs::create_dir(clone.join("nested/.git")).unwrap();
    assert!(owner.send_and_expect("/dir nested", CONFIRMATION).text.contains("./nested-hook.sh"));
}

#[test]
fn settings_in_a_parent_directory_are_confirmed_and_a_link_target_is_not_disclosed() {
    let (telegram, daemon, _) = start_default();
    let clone = create_clone(&daemon);
    let private_file = daemon.home().join("diary.txt");
    fs::write(&private_file, "private text").unwrap();
    std::os::unix::fs::symlink(&private_file, clone.join(".mcp.json")).unwrap();
    fs::create_dir(clone.join("src")).unwrap();
    let text = telegram.private_chat(OWNER).send_and_expect("/dir clone/src", CONFIRMATION).text;
    assert!(text.contains("../.claude/settings.json") && text.contains("diary.txt"), "{text}");
    assert!(!text.contains("private text"), "{text}");
}
