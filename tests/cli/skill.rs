use crate::{assert_contains_all, builder_without_config, expect_cli_failure, read_file, write_file};

#[test]
fn skills_are_installed_listed_and_checked() {
    let daemon = builder_without_config().build();
    let skills_directory = daemon.home().join(".claude/skills");
    daemon.expect_cli_success(&["skill", "install"]);
    assert_contains_all(
        &read_file(skills_directory.join("grill-me/SKILL.md")),
        &["name: grill-me", "one question"],
    );
    assert_contains_all(&read_file(skills_directory.join("tetherline/SKILL.md")), &["tetherline send"]);

    daemon.write_work_file(
        "mine/SKILL.md",
        "\u{feff}---\r\nname: mine\r\ndescription: Does my thing\r\n---\r\n",
    );
    daemon.write_work_file("mine/scripts/go.sh", "true");
    daemon.expect_cli_success(&["skill", "install", "mine", "--agent", "codex"]);
    assert_eq!(read_file(daemon.home().join(".codex/skills/mine/scripts/go.sh")), "true");
    assert_contains_all(
        &daemon.expect_cli_success(&["skill", "list"]),
        &["Does my thing", "claudecode  grill-me"],
    );
    assert_contains_all(&daemon.expect_cli_success(&["skill", "doctor"]), &["Problems: 0"]);

    write_file(skills_directory.join("grill-me/SKILL.md"), "my own words");
    assert_contains_all(&expect_cli_failure(&daemon, &["skill", "doctor"]), &["grill-me", "no `name:`"]);
    assert_contains_all(
        &daemon.expect_cli_success(&["skill", "install", "grill-me", "--agent", "claude"]),
        &["--force"],
    );
    assert_eq!(read_file(skills_directory.join("grill-me/SKILL.md")), "my own words");
    daemon.expect_cli_success(&["skill", "install", "grill-me", "--force"]);
    daemon.expect_cli_success(&["skill", "doctor"]);
    assert_contains_all(&expect_cli_failure(&daemon, &["skill", "install", "nope"]), &["skill list"]);
}

#[test]
fn install_preserves_source_and_edited_copy() {
    let daemon = builder_without_config().env("CLAUDE_CONFIG_DIR", "").build();
    let copy = daemon.home().join(".claude/skills/mine");
    let source = daemon.write_work_file("mine/SKILL.md", "my skill");
    daemon.write_work_file("mine/go.sh", "true");
    write_file(copy.join("go.sh"), "edited");
    std::os::unix::fs::symlink(&source, copy.join("SKILL.md")).unwrap();
    assert_contains_all(
        &daemon.expect_cli_success(&["skill", "install", "mine", "--agent", "claude"]),
        &["go.sh differs"],
    );
    assert_eq!(read_file(copy.join("go.sh")), "edited");
    daemon.expect_cli_success(&["skill", "install", "mine", "--agent", "claude", "--force"]);
    assert_eq!([read_file(source), read_file(copy.join("go.sh"))], ["my skill", "true"]);
}

#[test]
fn symlinked_directories_are_read_but_not_written_through() {
    let daemon = builder_without_config().build();
    let copy = daemon.home().join(".claude/skills/mine");
    let original = daemon.write_work_file("dotfiles/SKILL.md", "older");
    daemon.write_work_file("mine/SKILL.md", "newer");
    daemon.write_work_file("common/notes.md", "notes");
    std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(original.parent().unwrap(), &copy).unwrap();
    std::os::unix::fs::symlink("../common", daemon.work_dir().join("mine/references")).unwrap();
    daemon.expect_cli_success(&["skill", "install", "mine", "--agent", "claude", "--force"]);
    let texts = [original, copy.join("SKILL.md"), copy.join("references/notes.md")].map(read_file);
    assert_eq!(texts, ["older", "newer", "notes"]);
}
