//! Claude Code's side of a session, against the scripted agent.

use serde_json::json;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{STRANGER, Simulator};

use crate::harness::{Harness, send_and_expect_answer};

fn get_option_value(argv: &[String], option: &str) -> Option<String> {
    argv.iter().skip_while(|arg| *arg != option).nth(1).cloned()
}

#[test]
fn argv_sets_permission_mode_and_contains_no_secret() {
    let provider = "agent.providers = [{ name = 'p', api_key = 'sk-very-secret', base_url = 'http://127.0.0.1:1', model = 'm1' }]";
    let harness = Harness::start_with(|builder| {
        builder
            .project_config(provider)
            .agent_options("provider = 'p'")
            .env("ANTHROPIC_API_KEY", "sk-another")
    });
    harness.send_and_expect_answer("env ANTHROPIC_AUTH_TOKEN\nmodel", "model: m1");
    let start = &harness.agent_log.starts()[0];
    assert_eq!(get_option_value(&start.argv, "--permission-mode").as_deref(), Some("default"));
    assert!(!start.argv.iter().any(|arg| arg.contains("sk-") || arg.contains("ANTHROPIC")));
    let env = &start.settings["env"];
    assert_eq!(
        (&env["ANTHROPIC_AUTH_TOKEN"], &env["ANTHROPIC_API_KEY"]),
        (&json!("sk-very-secret"), &json!(""))
    );
}

#[test]
fn agent_and_keeper_do_not_inherit_platform_secrets() {
    let token = Telegram::start().options()["token"].as_str().unwrap().to_owned();
    let harness = Harness::start_with(|builder| {
        builder.env("BOT_URL", format!("bots/{token}/")).env("HARMLESS", "kept")
    });
    harness.send_and_expect_answer("env BOT_URL", "env: (unset)");
    harness.send_and_expect_answer("env HARMLESS", "env: kept");
    for keeper in harness.find_pids("keeper hold") {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(format!("/proc/{keeper}/environ")).unwrap())
                .contains(&token)
        );
    }
}

#[test]
fn allowed_tools_apply_to_owner_but_not_guest() {
    let harness = Harness::start_with(|builder| {
        builder.platform_options("allow_from = '*'").agent_options("allowed_tools = ['Bash']")
    });
    harness.send_and_expect_answer("run echo unasked", "tool said: unasked");
    let guest = harness.telegram.private_chat(STRANGER);
    send_and_expect_answer(&guest, "@secrets.txt", "echo:");
    guest.send_text("run touch by-a-guest");
    harness.owner_chat().wait_for_message("the guest's request", |message| {
        message.buttons.len() > 1 && message.text.contains("touch by-a-guest")
    });
    let literal: Vec<_> = harness.agent_log.prompts().iter().map(|prompt| prompt.literal).collect();
    assert_eq!(literal, [false, true, true]);
}

#[test]
fn edit_request_shows_diff_and_denial_passes_reason() {
    let harness = Harness::start();
    let prompt = harness.send_and_expect_request("write notes.txt a new line", "+a new line");
    let id = prompt.text.lines().next().and_then(|title| title.split(' ').next_back()).unwrap();
    harness.send_and_expect_answer(
        &format!("/deny {id} use the other file"),
        "tool said: The user denied this: use the other file",
    );
    assert!(!harness.daemon.work_dir().join("notes.txt").exists());
}

#[test]
fn question_accepts_button_or_free_text() {
    let harness = Harness::start();
    let picked =
        harness.owner_chat().press_button(&harness.send_and_expect_request("ask", "Which colour?"), "Blue");
    harness.wait_for_answer(&picked, "answered Blue");
    harness.send_and_expect_request("ask", "Which colour?");
    harness.send_and_expect_answer("a shade of teal", "answered a shade of teal");
}

#[test]
fn accepted_plan_exits_plan_mode_permanently_without_adding_rules() {
    let harness = Harness::start_with(|builder| builder.agent_options("mode = 'plan'"));
    let plan = harness.send_and_expect_request("plan", "Do the scripted thing");
    harness.wait_for_answer(
        &harness.owner_chat().press_button(&plan, &plan.buttons[2].label),
        "the plan is approved",
    );
    let granted = json!([{"type": "setMode", "mode": "acceptEdits", "destination": "session"}]);
    assert_eq!(harness.agent_log.decisions()[0].response["updatedPermissions"], granted);
    harness.owner_chat().send_and_expect("crash", "crashing");
    harness.send_and_expect_answer("write made.txt unasked", "wrote made.txt");
}

#[test]
fn background_command_prevents_idle_stop_and_reports_completion() {
    let harness = Harness::start_with(|builder| builder.agent_options("allowed_tools = ['Bash']"));
    harness.send_and_expect_answer("bg until test -e gate; do sleep 0.05; done", "running in the background");
    harness.daemon.advance_clock(std::time::Duration::from_secs(16 * 60));
    harness.send_and_expect_answer("say meanwhile", "meanwhile");
    harness.release_turn();
    harness.owner_chat().wait_for_text("background command finished");
    assert_eq!(harness.agent_log.starts().len(), 1);
}

#[test]
fn api_errors_are_reported_and_next_turn_runs() {
    let harness = Harness::start();
    for (prompt, expected) in [("fail 401", "key"), ("fail 529", "overloaded"), ("limit", "usage limit")] {
        harness.owner_chat().send_and_expect(prompt, expected);
    }
    harness.send_and_expect_answer("say fine", "fine");
    assert_eq!(harness.agent_log.starts().len(), 2, "only a bad key needs a new process");
}

#[test]
fn root_user_error_is_explained() {
    let harness = Harness::start_with(|builder| builder.agent_options("mode = 'yolo'\ncmd = 'as-root'"));
    let rejection =
        "--dangerously-skip-permissions cannot be used with root/sudo privileges for security reasons";
    harness.daemon.install_script(
        "as-root",
        &format!("test $1 = auth && exec claude auth status; echo '{rejection}' >&2; exit 1"),
    );
    harness.owner_chat().send_and_expect("hello", "ordinary user");
}

#[test]
fn terminal_session_in_unicode_directory_is_listed_and_resumed() {
    let mut harness =
        Harness::build(|builder| builder.agent_options("work_dir = '@ROOT@/work/项目 v1.2 🚀'"));
    let terminal_sessions = [
        ("项目", "cli", "say 你好"),
        ("项目", "sdk-cli", "say by a program"),
        ("别的", "cli", "say elsewhere"),
    ];
    for (directory, entrypoint, text) in terminal_sessions {
        let line = json!({"type": "user", "message": {"content": text}});
        let input =
            harness.daemon.write_work_file(&format!("{directory} v1.2 🚀/input"), format!("{line}\n"));
        let mut claude = std::process::Command::new(harness.daemon.bin_dir().join("claude"));
        claude.args(["--input-format", "stream-json"]).current_dir(input.parent().unwrap());
        claude.env("HOME", harness.daemon.home()).env("CLAUDE_CODE_ENTRYPOINT", entrypoint);
        claude.stdin(std::fs::File::open(&input).unwrap()).output().unwrap();
    }
    harness.daemon.start();
    let list = harness.owner_chat().send_and_expect("/list", "say 你好").text;
    assert!(!list.contains("by a program") && !list.contains("elsewhere"), "{list}");
    let line = list.lines().find(|line| line.contains("你好")).unwrap();
    let number: String =
        line.chars().skip_while(|c| !c.is_ascii_digit()).take_while(char::is_ascii_digit).collect();
    harness.owner_chat().send_and_expect(&format!("/resume {number}"), "你好");
    harness.send_and_expect_answer("recall", "recall: say 你好");
}
