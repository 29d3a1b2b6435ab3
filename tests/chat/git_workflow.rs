//! `/git`, the scopes of `/diff`, and the setup of a worktree.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::git::{run_git, start_in_repository};
use crate::support::*;

fn start_with_project_config(project_config: &str) -> (Telegram, Daemon) {
    let (telegram, daemon, _) = start_in_repository(|builder| builder.project_config(project_config));
    run_git(&daemon, "config user.name Test");
    run_git(&daemon, "config user.email test@example.invalid");
    (telegram, daemon)
}

/// Starts a session in a worktree on `branch`, and returns the worktree's path.
fn create_worktree(daemon: &Daemon, client: &ChatClient, branch: &str) -> PathBuf {
    client.send_and_expect(&format!("/new --branch {branch}"), "🌿");
    run_git(daemon, &format!("for-each-ref --format=%(worktreepath) refs/heads/{branch}")).trim().into()
}

#[track_caller]
fn press_first_button(client: &ChatClient, message: &BotMessage, expected: &str) -> BotMessage {
    client.wait_for_text_after(&client.press_button(message, &message.buttons[0].label), expected)
}

/// Starts a session on `branch` whose one commit writes `content` to `file_name`.
fn commit_in_worktree(
    daemon: &Daemon,
    client: &ChatClient,
    branch: &str,
    file_name: &str,
    content: &str,
) -> PathBuf {
    let worktree = create_worktree(daemon, client, branch);
    fs::write(worktree.join(file_name), content).unwrap();
    let confirmation = client.send_and_expect(&format!("/git commit Work on {branch}"), "with this message");
    press_first_button(client, &confirmation, "Committed");
    worktree
}

fn install_hook(daemon: &Daemon, name: &str, script: &str) {
    let path = daemon.write_work_file(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn add_bare_remote(daemon: &Daemon) -> String {
    let path = daemon.root().join("remote.git").display().to_string();
    run_git(daemon, &format!("init -q --bare {path}"));
    run_git(daemon, &format!("remote add origin {path}"));
    run_git(daemon, "push -q origin main");
    path
}

fn read_work_file(daemon: &Daemon, name: &str) -> String {
    fs::read_to_string(daemon.work_dir().join(name)).unwrap()
}

#[test]
fn commit_shows_its_files_and_a_proposed_message_first() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("kept.txt", "edited\n");
    daemon.write_work_file("新 file.txt", "new\n");
    let status = owner.send_and_expect("/git status", "On branch main");
    let confirmation = press_first_button(&owner, &status, "Update kept.txt, 新 file.txt");
    assert!(confirmation.text.contains("edited: kept.txt") && confirmation.text.contains("new: 新 file.txt"));
    assert_eq!(run_git(&daemon, "log --format=%s"), "first\n");
    press_first_button(&owner, &confirmation, "Committed");
    assert_eq!(run_git(&daemon, "log --format=%s"), "Update kept.txt, 新 file.txt\nfirst\n");
    assert_eq!(run_git(&daemon, "status --porcelain"), "");
}

#[test]
fn commit_is_refused_if_a_file_changed_after_the_confirmation() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("kept.txt", "reviewed\n");
    let confirmation = owner.send_and_expect("/git commit Edit", "with this message");
    daemon.write_work_file("kept.txt", "not reviewed\n");
    press_first_button(&owner, &confirmation, "nothing was done");
    assert_eq!(run_git(&daemon, "log --format=%s"), "first\n");
}

#[test]
fn commit_reports_the_output_of_a_failed_hook() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    install_hook(&daemon, "pre-commit", "echo lint error; exit 1");
    daemon.write_work_file("kept.txt", "edited\n");
    press_first_button(&owner, &owner.send_and_expect("/git commit Edit", "with this message"), "lint error");
    assert_eq!(run_git(&daemon, "log --format=%s"), "first\n");
}

#[test]
fn confirmation_lists_hooks_and_is_refused_if_one_changed() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("kept.txt", "edited\n");
    assert!(!owner.send_and_expect("/git commit Edit", "with this message").text.contains("hooks"));

    install_hook(&daemon, "pre-commit", "exit 0");
    let confirmation = owner.send_and_expect("/git commit Edit", ".git/hooks/pre-commit");
    assert!(!confirmation.text.contains(".sample"), "{}", confirmation.text);
    install_hook(&daemon, "pre-commit", "touch unconfirmed");
    press_first_button(&owner, &confirmation, "nothing was done");
    assert!(!daemon.work_dir().join("unconfirmed").exists());

    fs::rename(daemon.work_dir().join(".git/hooks"), daemon.work_dir().join(".git/custom")).unwrap();
    run_git(&daemon, "config core.hooksPath .git/custom");
    owner.send_and_expect("/git commit Edit", ".git/custom/pre-commit");
}

#[test]
fn git_is_for_owners_if_only_owners_approve() {
    let (telegram, _daemon) = start_with_project_config("approvers = \"owners\"");
    telegram.private_chat(MEMBER).send_and_expect("/git commit Edit", "owner");
}

#[test]
fn one_worktree_merges_and_the_other_hands_its_conflict_to_the_agent() {
    let (telegram, daemon) = start_with_project_config("");
    let first = telegram.private_chat(OWNER);
    let second = telegram.private_chat(MEMBER);
    let first_worktree = commit_in_worktree(&daemon, &first, "apples", "kept.txt", "apples\n");
    let second_worktree = commit_in_worktree(&daemon, &second, "pears", "kept.txt", "pears\n");
    daemon.write_work_file("gone.txt", "uncommitted\n");

    let confirmation = first.send_and_expect("/git merge", "Merge apples into main?");
    let removal_offer = press_first_button(&first, &confirmation, "Merged apples into main");
    press_first_button(&first, &removal_offer, "Deleted");
    assert!(!first_worktree.exists());

    let conflict = second.send_and_expect("/git merge", "pears conflicts with main");
    assert!(conflict.text.contains("kept.txt"));
    assert_eq!(read_work_file(&daemon, "kept.txt"), "apples\n");
    assert_eq!(run_git(&daemon, "status --porcelain"), " M gone.txt\n");
    press_first_button(&second, &conflict, "Merge the local branch main into pears");

    // The scripted agent cannot resolve a conflict, so the test does.
    let merge =
        std::process::Command::new("git").args(["merge", "main"]).current_dir(&second_worktree).output();
    assert!(!merge.unwrap().status.success());
    second.send_and_expect("/git commit", "still has conflict markers");
    fs::write(second_worktree.join("kept.txt"), "apples and pears\n").unwrap();
    press_first_button(&second, &second.send_and_expect("/git commit", "with this message"), "Committed");
    press_first_button(
        &second,
        &second.send_and_expect("/git merge", "Merge pears into main?"),
        "Merged pears",
    );
    assert_eq!(read_work_file(&daemon, "kept.txt"), "apples and pears\n");
    assert_eq!(read_work_file(&daemon, "gone.txt"), "uncommitted\n");
}

#[test]
fn merge_never_overwrites_uncommitted_work() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    let confirmation = owner.send_and_expect("/git merge", "Merge task into main?");
    daemon.write_work_file("kept.txt", "uncommitted\n");
    press_first_button(&owner, &confirmation, "would overwrite uncommitted work");
    assert_eq!(read_work_file(&daemon, "kept.txt"), "uncommitted\n");
    assert_eq!(run_git(&daemon, "log --format=%s"), "first\n");
}

#[test]
fn merge_commit_goes_to_the_recorded_base_branch_once_its_hook_passes() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    let worktree = commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    run_git(&daemon, "commit -qm second --allow-empty");
    run_git(&daemon, "switch -qc other");
    let get_worktree_status =
        || run_git(&daemon, &format!("-C {} status --porcelain -b", worktree.display()));

    install_hook(&daemon, "pre-merge-commit", "echo test failure; exit 1");
    press_first_button(&owner, &owner.send_and_expect("/git merge", "Merge task into main?"), "test failure");
    assert_eq!(run_git(&daemon, "log -1 --format=%s main"), "second\n");
    assert_eq!(get_worktree_status(), "## task\n");

    install_hook(&daemon, "pre-merge-commit", "exit 0");
    press_first_button(&owner, &owner.send_and_expect("/git merge", "Merge task into main?"), "Merged task");
    assert_eq!(run_git(&daemon, "log -1 --format=%s main"), "Merge branch 'task' into main\n");
    assert_eq!(run_git(&daemon, "log -1 --format=%s"), "second\n");
    assert_eq!(get_worktree_status(), "## task\n");
}

#[test]
fn push_shows_the_remote_and_the_commits() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    let remote_path = add_bare_remote(&daemon);
    commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    let confirmation = owner.send_and_expect("/git push", "Push task to origin?");
    assert!(confirmation.text.contains(&remote_path) && confirmation.text.contains("Work on task"));
    press_first_button(&owner, &confirmation, "Pushed task");
    assert_eq!(run_git(&daemon, &format!("-C {remote_path} log -1 --format=%s task")), "Work on task\n");
    owner.send_and_expect("/git push", "already has every commit");
}

#[test]
fn pull_request_pushes_and_runs_the_program_of_the_host_without_credentials() {
    for (host, program, expected_arguments) in [
        (
            "github.invalid",
            "gh",
            "pr create --repo=https://github.invalid/a/b --head=task --base=main --title=Work on task --body=- Work on task\n",
        ),
        (
            "gitlab.invalid",
            "glab",
            "mr create --yes --repo=https://gitlab.invalid/a/b --source-branch=task --target-branch=main --title=Work on task --description=- Work on task\n",
        ),
    ] {
        let (telegram, daemon) = start_with_project_config("");
        let owner = telegram.private_chat(OWNER);
        let remote_path = add_bare_remote(&daemon);
        // Pushes go to the local remote, and nothing fetches.
        run_git(&daemon, &format!("config remote.origin.pushurl {remote_path}"));
        run_git(&daemon, &format!("config remote.origin.url https://user:hunter2@{host}/a/b"));
        let arguments_path = daemon.root().join("arguments");
        daemon.install_script(
            program,
            &format!("echo \"$@\" > {}\necho https://{host}/a/b/7", arguments_path.display()),
        );
        commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
        let confirmation = owner.send_and_expect("/git pr", "pull request from task into main?");
        press_first_button(&owner, &confirmation, &format!("https://{host}/a/b/7"));
        assert_eq!(fs::read_to_string(arguments_path).unwrap(), expected_arguments);
        assert_eq!(run_git(&daemon, &format!("-C {remote_path} log -1 --format=%s task")), "Work on task\n");
        assert_eq!(owner.count_messages_containing("hunter2"), 0);
    }
}

#[test]
fn branch_diff_lists_committed_and_uncommitted_files_and_opens_one() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    let worktree = commit_in_worktree(&daemon, &owner, "task", "added.txt", "committed line\n");
    fs::rename(worktree.join("kept.txt"), worktree.join("moved.txt")).unwrap();
    fs::remove_file(worktree.join("gone.txt")).unwrap();
    let list = owner.send_and_expect("/diff branch", "Files (3)");
    for expected in ["new: added.txt", "deleted: gone.txt", "renamed: kept.txt → moved.txt"] {
        assert!(list.text.contains(expected), "{}", list.text);
    }
    let file_diff = press_first_button(&owner, &list, "Files (1)").text;
    assert!(file_diff.contains("+committed line") && !file_diff.contains("doomed"), "{file_diff}");
    owner.send_and_expect("/diff all moved.txt", "rename from kept.txt");
}

#[test]
fn large_diff_is_attached_as_a_diff_file() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("large.txt", "line\n".repeat(5000));
    owner.send_and_expect("/diff all", "new: large.txt");
    let patch = String::from_utf8(owner.wait_for_file("changes.diff").bytes).unwrap();
    assert!(patch.starts_with("diff --git") && patch.ends_with(&"+line\n".repeat(5000)));
}

#[test]
fn new_worktree_gets_included_files_its_setup_and_a_port() {
    let (telegram, daemon) = start_with_project_config(
        "worktree_setup = 'cat config/local.ini > setup.txt; echo $PORT > port.txt'",
    );
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file(".gitignore", "*.ini\n*.log\n");
    daemon.write_work_file(".worktreeinclude", "*.ini\nnot_ignored.txt\n");
    for name in ["config/local.ini", "debug.log", "not_ignored.txt"] {
        daemon.write_work_file(name, "content");
    }
    let worktree = create_worktree(&daemon, &owner, "task");
    assert_eq!(fs::read_to_string(worktree.join("setup.txt")).unwrap(), "content");
    assert!(!worktree.join("debug.log").exists() && !worktree.join("not_ignored.txt").exists());
    let port: u16 = fs::read_to_string(worktree.join("port.txt")).unwrap().trim().parse().unwrap();
    owner.send_and_expect("!echo shell=$PORT", &format!("shell={port}"));
    owner.send_text("run echo agent=$PORT");
    press_first_button(&owner, &wait_for_request(&owner, "agent="), &format!("agent={port}"));
}

#[test]
fn failed_setup_is_reported_with_its_output_and_the_prompt_still_runs() {
    let (telegram, _daemon) = start_with_project_config(
        "worktree = 'per_thread'\nworktree_setup = 'echo missing package >&2; exit 3'",
    );
    for (user, text) in [(OWNER, "/new --worktree say begun"), (MEMBER, "say begun")] {
        let client = telegram.private_chat(user);
        client.send_and_expect(text, "missing package");
        client.wait_for_message("the answer", |message| message.text.starts_with("begun"));
    }
}

#[test]
fn plain_word_after_worktree_option_starts_the_prompt() {
    let (telegram, _daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new --worktree say begun", "🌿 tetherline/");
    owner.wait_for_message("the answer", |message| message.text.starts_with("begun"));
    owner.send_and_expect("/new --worktree --branch named say again", "🌿 named");
}

#[test]
fn merge_is_refused_if_the_base_branch_moved_after_the_confirmation() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    let confirmation = owner.send_and_expect("/git merge", "Merge task into main?");
    run_git(&daemon, "commit -qm second --allow-empty");
    press_first_button(&owner, &confirmation, "nothing was done");
    assert_eq!(run_git(&daemon, "log --format=%s"), "second\nfirst\n");
}

#[test]
fn worktree_without_a_recorded_base_merges_into_the_current_branch_of_the_project() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    run_git(&daemon, "switch -q --detach");
    commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    owner.send_and_expect("/git merge", "base branch was not found");
    run_git(&daemon, "switch -qc release");
    let confirmation = owner.send_and_expect("/git merge", "Merge task into release?");
    press_first_button(&owner, &confirmation, "Merged task");
    assert_eq!(read_work_file(&daemon, "kept.txt"), "task\n");
}

#[test]
fn merge_confirmation_and_base_branch_survive_a_restart() {
    let (telegram, mut daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    commit_in_worktree(&daemon, &owner, "task", "kept.txt", "task\n");
    run_git(&daemon, "switch -qc other");
    let confirmation = owner.send_and_expect("/git merge", "Merge task into main?");
    restart_gracefully(&mut daemon);
    press_first_button(&owner, &confirmation, "Merged task into main");
    assert_eq!(run_git(&daemon, "log -1 --format=%s main"), "Work on task\n");
}

#[test]
fn merge_never_overwrites_an_ignored_file() {
    let (telegram, daemon) = start_with_project_config("");
    let owner = telegram.private_chat(OWNER);
    commit_in_worktree(&daemon, &owner, "task", "local.ini", "task\n");
    daemon.write_work_file(".gitignore", "local.ini\n");
    daemon.write_work_file("local.ini", "ignored\n");
    let confirmation = owner.send_and_expect("/git merge", "Merge task into main?");
    press_first_button(&owner, &confirmation, "would be overwritten");
    assert_eq!(read_work_file(&daemon, "local.ini"), "ignored\n");
}
