use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tetherline_fixtures::install;

use super::conformance::{assert_approvals_follow_mode, assert_reads_received_file_without_approval};
use super::harness::{ALLOW_BUTTON, Harness};
use super::model::ScriptedModel;
use super::real::CLAUDE;

conformance!(CLAUDE);

#[test]
fn respects_permission_modes() {
    assert_approvals_follow_mode(&CLAUDE);
}

#[test]
fn reads_received_file() {
    assert_reads_received_file_without_approval(&CLAUDE, |path| {
        format!(r#"tool Read {{"file_path": "{path}"}}"#)
    });
}

#[test]
fn question_accepts_button_or_free_text() {
    let harness = Harness::start(&CLAUDE);
    let picked =
        harness.owner_chat().press_button(&harness.send_and_expect_request("ask", "Which colour?"), "Blue");
    assert!(harness.wait_for_answer(&picked, "tool said").contains("Blue"));
    harness.send_and_expect_request("ask", "Which colour?");
    assert!(harness.send_and_expect_answer("a shade of teal", "tool said").contains("a shade of teal"));
}

#[test]
fn plan_is_shown_and_approval_exits_plan_mode() {
    let harness = Harness::start_with(&CLAUDE, |builder| builder.agent_options("mode = 'plan'"));
    // It shows the plan from a file, whose name it gives away when that is missing.
    let tool_error =
        harness.send_and_expect_answer(r#"tool ExitPlanMode {"plan": "unfiled"}"#, "/.claude/plans/");
    let file = tool_error.split_whitespace().find_map(|word| word.split_once("/.claude/")).unwrap().1;
    harness.write_home_file(&format!(".claude/{}", file.trim_end_matches('.')), "Paint the shed");
    let rejected_plan = harness.send_and_expect_request("plan", "Paint the shed");
    harness.wait_for_answer(
        &harness.owner_chat().send_reply(&rejected_plan, "paint it blue"),
        "denied this: paint it blue",
    );
    harness.write_home_file(&format!(".claude/{}", file.trim_end_matches('.')), "Paint the shed blue");
    let prompt = harness.send_and_expect_request("plan", "Paint the shed blue");
    harness.wait_for_answer(&harness.press_button_at(&prompt, ALLOW_BUTTON), "tool said");
    harness.wait_for_answer(
        &harness
            .press_button_at(&harness.send_and_expect_request("run touch shed", "touch shed"), ALLOW_BUTTON),
        "tool said",
    );
    assert!(harness.has_file("shed"));
}

#[test]
fn allowed_tools_skip_approval() {
    let harness =
        Harness::start_with(&CLAUDE, |builder| builder.agent_options("allowed_tools = ['Bash(touch:*)']"));
    harness.send_and_expect_answer("run touch made", "tool said");
    assert!(harness.has_file("made"));
    harness.send_and_expect_request("run rm made", "rm made");
}

#[test]
fn receives_system_prompt_runs_custom_commands_and_compacts() {
    let harness = Harness::start(&CLAUDE);
    harness.write_home_file(".claude/commands/greet.md", "say greetings to $ARGUMENTS");
    harness.send_and_expect_answer("system tetherline", "system: yes");
    harness.send_and_expect_answer("/greet Ada", "greetings to Ada");
    harness.owner_chat().send_and_expect("/compact", "condensed");
    assert!(!harness.send_and_expect_answer("recall", "recall:").contains("system tetherline"));
}

#[test]
fn provider_overrides_user_settings() {
    let mut harness = Harness::build(&CLAUDE, |builder| builder);
    harness.write_home_file(
        ".claude/settings.json",
        r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "sk-wrong", "ANTHROPIC_MODEL": "own"}}"#,
    );
    harness.daemon.start();
    harness.send_and_expect_answer("model", "model: one");
}

#[test]
fn keyless_provider_does_not_receive_login_token() {
    let harness = Harness::start(&CLAUDE);
    let keyless = ScriptedModel::start("none");
    let login = r#"{"accessToken": "sk-ant-oat01-made-up", "expiresAt": 9999999999999, "scopes": ["user:inference"]}"#;
    harness.write_home_file(".claude/.credentials.json", &format!(r#"{{"claudeAiOauth": {login}}}"#));
    harness.daemon.expect_cli_success(&[
        "provider",
        "add",
        "keyless",
        "--base-url",
        &keyless.url,
        "--model",
        "two",
    ]);
    harness.daemon.expect_cli_success(&["provider", "switch", "keyless"]);
    harness.send_and_expect_answer("model", "model: two");
}

/// Where the tests run as root, the ordinary user is `nobody`. Elsewhere there is no root to refuse.
#[test]
fn yolo_is_rejected_as_root_and_works_as_regular_user() {
    const NOBODY: u32 = 65534;
    let harness = Harness::build(&CLAUDE, |builder| builder.agent_options("mode = 'yolo'"));
    let daemon = &harness.daemon;
    let prompt = ["ask", "run touch made"];
    let mut ask = daemon.build_command(&prompt);
    if nix::unistd::geteuid().is_root() {
        let refused = daemon.run_cli(&prompt);
        assert!(format!("{refused:?}").contains("root") && !harness.has_file("made"), "{refused:?}");

        // Root's own directories are closed to others.
        let claude = install::install_npm_bin(&[CLAUDE.pin]).join("claude");
        fs::copy(claude, daemon.bin_dir().join("claude")).unwrap();
        fs::copy(ask.get_program(), daemon.bin_dir().join("tetherline")).unwrap();
        Command::new("chown").arg("-R").arg(NOBODY.to_string()).arg(daemon.root()).status().unwrap();
        let mut copy = Command::new(daemon.bin_dir().join("tetherline"));
        copy.env_clear().envs(ask.get_envs().filter_map(|(name, value)| Some((name, value?))));
        copy.env("PATH", format!("{}:/usr/bin:/bin", daemon.bin_dir().display()));
        copy.args(prompt).current_dir(daemon.work_dir()).uid(NOBODY).gid(NOBODY);
        ask = copy;
    }
    let output = ask.output().unwrap();
    assert!(harness.has_file("made"), "{output:?}");
}

#[test]
fn fork_preserves_source_session() {
    super::conformance::assert_fork_preserves_source_session(&CLAUDE);
}

#[test]
fn steering_works_while_command_runs() {
    let harness = Harness::start(&CLAUDE);
    harness.daemon.write_work_file("work.sh", "touch begun; until test -e go; do sleep 0.1; done");
    harness.press_button_at(&harness.send_and_expect_request("run sh work.sh", "sh work.sh"), ALLOW_BUTTON);
    harness.wait_for_file("begun");
    harness.owner_chat().send_and_expect("/ps say walrus", "");
    harness.daemon.write_work_file("go", "");
    harness.owner_chat().wait_for_text("of context");
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("walrus"));
}
