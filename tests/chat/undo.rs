//! `/undo` and `/delete` destroy only what their confirmation names.

use std::fs;

use crate::git::{run_git, start_in_repository};
use crate::support::*;

fn read_file(daemon: &Daemon, name: &str) -> Option<String> {
    fs::read_to_string(daemon.work_dir().join(name)).ok()
}

fn run_approved_command(owner: &ChatClient, command: &str) {
    owner.send_text(&format!("run {command}"));
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_request(owner, command), "Allow"),
        "files changed",
    );
}

#[test]
fn undo_keeps_later_work_of_the_user_and_of_another_session() {
    let (telegram, daemon, _) =
        start_in_repository(|builder| builder.agent_options("mode = \"acceptEdits\""));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("write kept.txt from-the-turn", "files changed: 1");
    daemon.write_work_file("gone.txt", "user edit");
    telegram.private_chat(MEMBER).send_and_expect("write other.txt other-session", "files changed: 1");

    let diff = owner.send_and_expect("/diff", "+from-the-turn").text;
    assert!(!diff.contains("gone.txt") && !diff.contains("other.txt"), "{diff}");
    let confirmation = owner.send_and_expect("/undo", "files (1)");
    daemon.write_work_file("thesis.md", "written while the confirmation is open");
    owner.wait_for_text_after(&owner.press_button(&confirmation, "Restore"), "restored");

    assert_eq!(
        ["kept.txt", "gone.txt", "thesis.md"].map(|name| read_file(&daemon, name).unwrap()),
        ["one\ntwo\n", "user edit", "written while the confirmation is open"]
    );
    assert!(read_file(&daemon, "other.txt").unwrap().contains("other-session"));
}

#[test]
fn undo_names_the_files_that_it_deletes_and_those_that_it_skips() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    run_approved_command(&owner, "echo turn | tee kept.txt gone.txt new.txt adopted.txt");
    daemon.write_work_file("kept.txt", "user edit");
    daemon.write_work_file("adopted.txt", "user edit");

    let confirmation = owner.send_and_expect("/undo", "files (2)");
    let (reverted, skipped) = confirmation.text.split_once("left as they are (2)").unwrap();
    let (restored, deleted) = reverted.split_once("deleted (1)").unwrap();
    assert!(restored.contains("gone.txt") && deleted.contains("new.txt"), "{confirmation}");
    assert!(skipped.contains("kept.txt") && skipped.contains("adopted.txt"), "{confirmation}");
    owner.wait_for_text_after(&owner.press_button(&confirmation, "Restore"), "restored");
    assert_eq!(
        ["gone.txt", "new.txt", "kept.txt", "adopted.txt"].map(|name| read_file(&daemon, name)),
        [Some("doomed\n".into()), None, Some("user edit".into()), Some("user edit".into())]
    );
}

#[test]
fn undo_does_not_overwrite_an_ignored_file_at_a_deleted_path() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    run_approved_command(&owner, "rm kept.txt gone.txt");
    daemon.write_work_file(".gitignore", "kept.txt\n.env\n");
    daemon.write_work_file("kept.txt", "recreated");
    daemon.write_work_file("gone.txt/.env", "secret");

    let reply = owner.send_and_expect("/undo", "Nothing can be restored");
    assert!(reply.text.contains("kept.txt") && reply.text.contains("gone.txt") && reply.buttons.is_empty());
}

#[test]
fn undo_counts_the_files_that_it_does_not_list() {
    let (telegram, _daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    run_approved_command(&owner, "seq 19 | xargs touch");
    owner.send_and_expect("/undo", "and 4 more");
}

#[test]
fn undo_works_in_a_subdirectory_of_the_repository() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    let path = daemon.write_work_file("app/main.txt", "original");
    owner.send_and_expect(&format!("/dir {}", path.parent().unwrap().display()), "app");
    run_approved_command(&owner, "mv main.txt moved.txt");
    owner.wait_for_text_after(
        &owner.press_button(&owner.send_and_expect("/undo", "main.txt"), "Restore"),
        "restored",
    );
    assert_eq!(
        ["app/main.txt", "app/moved.txt"].map(|name| read_file(&daemon, name)),
        [Some("original".into()), None]
    );
}

#[test]
fn delete_asks_before_it_removes_ignored_files_and_again_if_there_are_more() {
    let (telegram, daemon, agent_log) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file(".gitignore", ".env\ndata/\n");
    run_git(&daemon, "add .gitignore");
    run_git(&daemon, "commit -qm ignore");
    owner.send_and_expect("/new --worktree feature/x say begun", "begun");
    let worktree = daemon.wait_until("the agent", || agent_log.starts().pop()).cwd;
    owner.send_and_expect("say idle", "idle");
    fs::write(worktree.join(".env"), "KEY=1").unwrap();

    let confirmation = owner.send_and_expect("/delete 1", ".env");
    fs::create_dir(worktree.join("data")).unwrap();
    fs::write(worktree.join("data/results.csv"), "1").unwrap();
    owner.wait_for_text_after(&owner.press_button(&confirmation, "Delete"), "nothing was deleted");
    assert!(worktree.join(".env").exists());

    let confirmation = owner.send_and_expect("/delete 1", "data/");
    owner.wait_for_text_after(&owner.press_button(&confirmation, "Delete"), "Deleted");
    assert!(!worktree.exists());
}

#[test]
fn a_turn_from_format_1_has_a_diff_and_undo_says_why_it_refuses() {
    let (telegram, mut daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    run_approved_command(&owner, "echo from-the-turn > kept.txt");
    daemon.stop();
    let keep_start_snapshot =
        "UPDATE conversations SET state = json_set(state, '$.undo', substr(state ->> 'undo', 1, 40))";
    let database = rusqlite::Connection::open(daemon.data_dir().join("tetherline.db")).unwrap();
    assert_eq!(database.execute(keep_start_snapshot, []).unwrap(), 1);
    drop(database);
    daemon.start();
    owner.send_and_expect("/diff", "+from-the-turn");
    owner.send_and_expect("/undo", "before tetherline was upgraded");
}
