//! Worktrees, `/diff` and `/undo`.

use std::fs;
use std::process::Command;

use crate::support::*;

pub fn run_git(daemon: &Daemon, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(arguments.split(' '));
    let output = git.current_dir(daemon.work_dir()).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn start_in_repository(
    configure: impl FnOnce(DaemonBuilder) -> DaemonBuilder,
) -> (Telegram, Daemon, AgentLog) {
    let (telegram, daemon, agent_log) =
        start_with(|builder| configure(builder.config("[display]\nreply_footer = true")));
    daemon.write_work_file("kept.txt", "one\ntwo\n");
    daemon.write_work_file("gone.txt", "doomed\n");
    for step in ["init -q -b main", "add .", "commit -qm first"] {
        run_git(&daemon, step);
    }
    (telegram, daemon, agent_log)
}

#[test]
fn diff_and_undo_cover_turn_changes_without_modifying_git_state() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    let read = |name: &str| fs::read_to_string(daemon.work_dir().join(name)).ok();
    daemon.write_work_file("kept.txt", "one\ntwo\nmine\n");
    daemon.write_work_file("staged.txt", "staged\n");
    run_git(&daemon, "add staged.txt");
    let repository = || {
        [
            run_git(&daemon, "ls-files --stage"),
            run_git(&daemon, "for-each-ref"),
            run_git(&daemon, "count-objects"),
        ]
    };
    let before = repository();
    owner.send_text("run echo theirs >> kept.txt; rm gone.txt; echo new > 新.txt");
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_request(&owner, "theirs"), "Allow"),
        "files changed: 3 (+2 −1)",
    );
    let diff = owner.send_and_expect("/diff", "+theirs").text;
    assert!(diff.contains("新.txt") && !diff.contains("+mine"), "{diff}");
    owner.send_and_expect("/diff all", "+mine");
    owner.send_and_expect("/undo", "gone.txt");
    owner.send_and_expect("yes", "restored");
    assert_eq!(
        ["kept.txt", "gone.txt", "新.txt"].map(read),
        [Some("one\ntwo\nmine\n".into()), Some("doomed\n".into()), None]
    );
    owner.send_and_expect("/undo", "gone.txt");
    owner.send_and_expect("1", "restored");
    assert_eq!(["gone.txt", "新.txt"].map(read), [None, Some("new\n".into())]);
    assert_eq!(repository(), before);
}

#[test]
fn threads_edit_concurrently_in_separate_worktrees() {
    let (telegram, daemon, agent_log) = start_in_repository(|builder| {
        builder.project_config("worktree = \"per_thread\"").agent_options("mode = \"acceptEdits\"")
    });
    let threads = [0, 1, 2].map(|_| telegram.group_chat(1, MEMBER).in_new_thread());
    for (number, thread) in threads.iter().enumerate() {
        thread.send_text(&format!("write kept.txt thread {number}\nhold go{number}\ncat kept.txt"));
        wait_until_blocked(&daemon, &format!("go{number}"));
    }
    for ((number, thread), start) in threads.iter().enumerate().zip(agent_log.starts()) {
        fs::write(start.cwd.join(format!("go{number}")), "").unwrap();
        thread.wait_for_text(&format!("thread {number}\n"));
    }
    assert_eq!(run_git(&daemon, "status --porcelain"), "");
    assert_eq!(run_git(&daemon, "branch").lines().count(), 4);
}

#[test]
fn deleting_dirty_worktree_requires_confirmation() {
    let (telegram, daemon, _) =
        start_in_repository(|builder| builder.agent_options("mode = \"acceptEdits\""));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new --worktree a..b", "not a valid branch name");
    owner.send_and_expect("/new --worktree clean", "clean");
    owner.send_and_expect("/delete 1", "Deleted");
    owner.send_and_expect("/new --worktree fix/login write draft.txt text", "tool said");
    let confirm = owner.send_and_expect("/delete 1", "fix/login has uncommitted files (1)");
    assert_eq!(run_git(&daemon, "worktree list").lines().count(), 2);
    owner.wait_for_text_after(&owner.press_button(&confirm, "Delete"), "Deleted");
    assert_eq!(
        (run_git(&daemon, "worktree list").lines().count(), run_git(&daemon, "branch")),
        (1, "* main\n".into())
    );
}

#[test]
fn previously_ignored_file_is_excluded_from_diff_and_undo() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    let read = |name: &str| fs::read_to_string(daemon.work_dir().join(name)).ok();
    daemon.write_work_file(".gitignore", ".env\n");
    daemon.write_work_file("app/.gitignore", "*.db\n");
    daemon.write_work_file(".env", "precious");
    daemon.write_work_file("app/数据.db", "precious");

    owner.send_text("run echo dist > .gitignore; rm app/.gitignore; echo new > new.txt");
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_request(&owner, "dist"), "Allow"),
        "files changed: 3",
    );
    assert!(!owner.send_and_expect("/diff", "+dist").text.contains("precious"));
    owner.send_and_expect("/undo", "new.txt");
    owner.send_and_expect("yes", "restored");
    assert_eq!(
        [".gitignore", ".env", "app/数据.db", "new.txt"].map(read),
        [Some(".env\n".into()), Some("precious".into()), Some("precious".into()), None]
    );
}

#[test]
fn nested_repository_does_not_break_snapshots_or_run_filters() {
    let (telegram, daemon, _) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("inner/.gitattributes", "* filter=own\n");
    daemon.write_work_file("inner/file", "one");
    for step in
        ["init -q inner", "-C inner add .", "-C inner commit -qm first", "add inner", "init -q unborn"]
    {
        run_git(&daemon, step);
    }
    run_git(&daemon, "-C inner config filter.own.clean >../filter-ran;cat");
    daemon.write_work_file("inner/file", "two");

    owner.send_text("run rm gone.txt; mkdir gone.txt; echo new > gone.txt/new");
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_request(&owner, "mkdir"), "Allow"),
        "files changed: 2",
    );
    owner.send_and_expect("/undo", "gone.txt");
    owner.send_and_expect("yes", "restored");
    assert_eq!(fs::read_to_string(daemon.work_dir().join("gone.txt")).unwrap(), "doomed\n");
    assert!(!daemon.work_dir().join("filter-ran").exists());
}

#[test]
fn undo_is_rejected_if_files_changed_after_prompt() {
    let (telegram, daemon, _) =
        start_in_repository(|builder| builder.agent_options("mode = \"acceptEdits\""));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("write kept.txt changed", "files changed: 1");
    let confirm = owner.send_and_expect("/undo", "kept.txt");
    let later = daemon.write_work_file("kept.txt", "mine");
    owner.wait_for_text_after(&owner.press_button(&confirm, "Restore"), "/undo again");
    assert_eq!(fs::read_to_string(later).unwrap(), "mine");
}

#[test]
fn worktree_in_use_is_kept_and_detached_commits_survive_deletion() {
    let (telegram, daemon, agent_log) = start_in_repository(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new --branch feature say begun", "begun");
    owner.send_and_expect("/name source", "source");
    owner.send_and_expect("/fork child", "child");
    owner.send_and_expect("/delete source", "works in this worktree too");
    owner.send_and_expect("/delete child", "Deleted");
    let worktree = agent_log.starts().remove(0).cwd;
    for step in ["checkout -q --detach", "commit -qm loose --allow-empty"] {
        run_git(&daemon, &format!("-C {} {step}", worktree.display()));
    }
    let confirm = owner.send_and_expect("/delete source", "unmerged commits (1)");
    owner.wait_for_text_after(&owner.press_button(&confirm, "Delete"), "Deleted");
    assert!(run_git(&daemon, "log --branches --format=%s").contains("loose"));
}
