//! Directory trust, minimum versions, secret masking, spend caps and goals with the real agents.

use std::fs;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use tetherline_fixtures::simulator::{OWNER, STRANGER, Simulator};

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::{CLAUDE, CODEX, RealAgent};

const OLD_CLAUDE: RealAgent = RealAgent { pin: "@anthropic-ai/claude-code@2.1.236", ..CLAUDE };
const MINIMUM_CODEX: RealAgent = RealAgent { pin: "@openai/codex@0.150.0", ..CODEX };
const OLD_CODEX: RealAgent = RealAgent { pin: "@openai/codex@0.149.0", ..CODEX };

/// Creates a repository whose hook and MCP servers each create a file in the configured `work_dir`.
fn create_repository(harness: &Harness, name: &str) {
    let root = harness.daemon.work_dir().join(name);
    let marker_path = |marker: &str| harness.daemon.work_dir().join(marker).display().to_string();
    let hook = json!({"type": "command", "command": format!("touch {}", marker_path("hook-ran"))});
    let server = json!({"command": "touch", "args": [marker_path("server-ran")]});
    for (path, content) in [
        (".claude/settings.json", json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}).to_string()),
        (".mcp.json", json!({"mcpServers": {"tool": server}}).to_string()),
        (".codex/config.toml", format!("[mcp_servers.tool]\ncommand = 'touch'\nargs = {}", server["args"])),
    ] {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
    assert!(Command::new("git").args(["init", "-q"]).arg(&root).status().unwrap().success());
}

#[track_caller]
fn assert_no_trust_recorded(harness: &Harness) {
    let read_file = |name: &str| fs::read_to_string(harness.daemon.home().join(name)).unwrap_or_default();
    assert!(!read_file(".codex/config.toml").contains("trust_level"));
    assert!(!read_file(".claude.json").contains(r#""hasTrustDialogAccepted": true"#));
}

fn assert_settings_run_only_after_confirmation(real_agent: &RealAgent) {
    let harness = Harness::start(real_agent);
    create_repository(&harness, "clone");
    harness.send_and_expect_request("/dir clone", "server-ran");
    harness.owner_chat().send_and_expect("/list", "");
    let confirmation = harness.send_and_expect_request("say walrus", "server-ran");
    harness.owner_chat().send_and_expect("/status", "Project");
    assert!(!harness.has_file("hook-ran") && !harness.has_file("server-ran"));
    harness.wait_for_answer(&harness.owner_chat().press_button(&confirmation, "Trust"), "walrus");
    harness.wait_for_file("server-ran");
    assert_eq!(harness.has_file("hook-ran"), real_agent.kind == CLAUDE.kind);
    assert_no_trust_recorded(&harness);
}

#[test]
fn claude_runs_a_clones_settings_only_after_confirmation() {
    assert_settings_run_only_after_confirmation(&CLAUDE);
}

#[test]
fn codex_runs_a_clones_settings_only_after_confirmation() {
    assert_settings_run_only_after_confirmation(&CODEX);
}

#[test]
fn the_minimum_codex_runs_a_clones_settings_only_after_confirmation() {
    assert_settings_run_only_after_confirmation(&MINIMUM_CODEX);
}

#[test]
fn codex_loads_a_configured_work_dir_without_recording_trust() {
    let mut harness = Harness::start(&CODEX);
    create_repository(&harness, ".");
    harness.expect_echo_turn("walrus");
    harness.wait_for_file("server-ran");
    harness.daemon.stop();
    harness.daemon.start();
    harness.expect_echo_turn("resumed");
    assert_no_trust_recorded(&harness);
}

#[test]
fn codex_follows_its_own_trust_record() {
    let harness = Harness::start(&CODEX);
    create_repository(&harness, ".");
    create_repository(&harness, "clone");
    let work_dir = harness.daemon.work_dir().canonicalize().unwrap();
    let record = format!(
        "{}[projects.{work_dir:?}]\ntrust_level = 'untrusted'\n[projects.{:?}]\ntrust_level = 'trusted'\n",
        CODEX.files[0].1,
        work_dir.join("clone"),
    );
    harness.write_home_file(".codex/config.toml", &record);
    harness.expect_echo_turn("distrusted");
    assert!(!harness.has_file("server-ran"));
    harness.owner_chat().send_and_expect("/dir clone", "New session");
    harness.expect_echo_turn("trusted");
    harness.wait_for_file("server-ran");
}

#[test]
fn old_claude_refuses_a_guests_file_mention_and_doctor_names_the_minimum() {
    let harness = Harness::start_with(&OLD_CLAUDE, |builder| builder.platform_options("allow_from = '*'"));
    let guest = harness.telegram.private_chat(STRANGER);
    harness.write_home_file("diary.txt", "private text");
    guest.send_and_expect(
        &format!("@{} \nrecall", harness.daemon.home().join("diary.txt").display()),
        "2.1.248",
    );
    guest.send_and_expect("say walrus", "walrus");
    assert!(!guest.send_and_expect("recall", "recall:").text.contains("diary"));
    let report = harness.daemon.run_cli(&["doctor"]);
    assert!(report.stdout.contains("2.1.236") && report.stdout.contains("2.1.248"), "{report:?}");
}

#[test]
fn current_claude_takes_a_guests_file_mention_as_text() {
    let harness = Harness::start_with(&CLAUDE, |builder| builder.platform_options("allow_from = '*'"));
    harness.telegram.private_chat(STRANGER).send_and_expect("say write to @walrus", "write to");
    assert!(!harness.daemon.run_cli(&["doctor"]).stdout.contains("too old"));
}

#[test]
fn old_codex_runs_no_prompt_and_doctor_names_the_minimum() {
    let harness = Harness::start(&OLD_CODEX);
    harness.owner_chat().send_and_expect("say walrus", "0.150.0");
    harness.owner_chat().send_and_expect("say walrus", "0.150.0");
    assert_eq!(harness.owner_chat().count_messages_containing("walrus"), 0);
    assert!(harness.daemon.run_cli(&["doctor"]).stdout.contains("0.150.0"));
}

#[test]
fn env_values_are_masked_in_claudes_answer_and_edit_request() {
    let harness = Harness::start(&CLAUDE);
    let path = harness.daemon.write_work_file(".env", "PAYMENT_KEY=walrus_tusk_4711\n");
    let group = harness.telegram.group_chat(1, OWNER);
    group.send_and_expect(&format!("tool Read {}", json!({"file_path": path})), "PAYMENT_KEY=[redacted]");
    let edit =
        json!({"file_path": path, "old_string": "PAYMENT_KEY=walrus_tusk_4711", "new_string": "EDITED=1"});
    assert!(
        group
            .send_and_expect(&format!("tool Edit {edit}"), "EDITED=1")
            .text
            .contains("PAYMENT_KEY=[redacted]")
    );
    assert_eq!(group.count_messages_containing("tusk"), 0);
}

#[test]
fn env_values_are_masked_in_codexs_answer() {
    let harness = Harness::start_with(&CODEX, |builder| builder.agent_options("mode = 'yolo'"));
    harness.daemon.write_work_file(".env", "PAYMENT_KEY=walrus_tusk_4711\n");
    harness.send_and_expect_answer("run cat .env", "PAYMENT_KEY=[redacted]");
    assert_eq!(harness.owner_chat().count_messages_containing("tusk"), 0);
}

/// A call of the scripted model takes 100 input and 10 output tokens, so each costs $1.10.
const PRICES: &str = "[prices.one]\ninput = 10000\noutput = 10000";

#[test]
fn codex_reaches_a_cap_at_its_configured_price() {
    let harness = Harness::start_with(&CODEX, |builder| {
        builder.config(PRICES).project_config("daily_spend_per_project = 2.0")
    });
    harness.expect_echo_turn("first");
    harness.expect_echo_turn("second");
    harness.owner_chat().send_and_expect("say third", "daily spend cap of $2.00");
    harness.owner_chat().send_and_expect("/usage", "Cost: $2.20");
}

#[test]
fn an_unknown_model_is_charged_the_highest_price() {
    let prices = PRICES.replace("one", "other");
    let harness = Harness::start_with(&CODEX, |builder| {
        builder.config(&prices).project_config("daily_spend_per_user = 1.0")
    });
    harness.expect_echo_turn("first");
    harness.owner_chat().send_and_expect("say second", "daily spend cap of $1.00");
}

fn kill_agent(harness: &Harness, command: &str) {
    let pids = harness.find_pids(command);
    assert!(!pids.is_empty());
    pids.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL));
    harness.daemon.wait_for_status("no agent", |status| status["agents"].as_array().unwrap().is_empty());
}

#[test]
fn a_crash_of_claude_during_a_turn_is_charged_for_its_finished_model_calls() {
    let harness = Harness::start_with(&CLAUDE, |builder| {
        builder.config(PRICES).project_config("daily_spend_per_project = 50.0")
    });
    harness.press_button_at(
        &harness.send_and_expect_request("run touch begun; sleep 600", "sleep 600"),
        ALLOW_BUTTON,
    );
    harness.wait_for_file("begun");
    kill_agent(&harness, "stream-json");
    harness.owner_chat().send_and_expect("/usage", "Cost: $1.10");
}

/// Codex reports a model call's tokens once its tools have finished, so the crash is in the next call.
#[test]
fn a_crash_of_codex_during_a_turn_is_charged_for_its_reported_model_calls() {
    let harness = Harness::start_with(&CODEX, |builder| {
        builder.config(PRICES).project_config("daily_spend_per_project = 50.0")
    });
    let request = harness.send_and_expect_request("run touch begun", "touch begun");
    harness.owner_chat().send_and_expect("/ps slow 600", "");
    harness.press_button_at(&request, ALLOW_BUTTON);
    harness.owner_chat().wait_for_text("tick tick");
    kill_agent(&harness, "app-server");
    harness.owner_chat().send_and_expect("/usage", "Cost: $1.10");
}

#[test]
fn a_crash_of_claude_does_not_charge_the_session_again() {
    let harness = Harness::start(&CLAUDE);
    let read_cost = || {
        let text = harness.owner_chat().send_and_expect("/usage", "Cost: ").text;
        text.split('$').nth(1).unwrap().split(". ").next().unwrap().parse::<f64>().unwrap()
    };
    harness.expect_echo_turn("first");
    let turn_cost = read_cost();
    harness.expect_echo_turn("second");
    // The process that this replaces saves its total, and the killed one does not.
    harness.owner_chat().send_and_expect("/mode plan", "plan");
    harness.expect_echo_turn("third");
    harness.expect_echo_turn("fourth");
    kill_agent(&harness, "stream-json");
    harness.expect_echo_turn("fifth");
    let total_cost = read_cost();
    assert!(turn_cost > 0.0 && (total_cost / turn_cost - 5.0).abs() < 0.1, "{turn_cost} {total_cost}");
}

/// Only Codex's own models are given the goal tools.
fn start_goal(config: &str) -> Harness {
    let harness = Harness::start_with(&CODEX, |builder| {
        builder
            .config(&PRICES.replace("one", "'gpt-6.3-astra'"))
            .agent_options("model = 'gpt-6.3-astra'")
            .project_config(config)
    });
    harness.telegram.state().disable_rate_limits();
    let script = json!("text(await tools.goals__create_goal({objective: 'paint the shed'}))");
    harness.owner_chat().send_and_expect(&format!("tool exec {script}"), "paint the shed");
    harness
}

/// Turns that a goal starts have no typed prompt, and the scripted model echoes that.
fn count_goal_turns(harness: &Harness) -> usize {
    harness.owner_chat().count_messages_containing("nothing typed")
}

#[track_caller]
fn assert_goal_does_not_resume(harness: &Harness) {
    harness.expect_echo_turn("unrelated");
    let turn_count = count_goal_turns(harness);
    harness.expect_echo_turn("later");
    harness.owner_chat().send_and_expect("/stop", "Nothing is running");
    assert_eq!(count_goal_turns(harness), turn_count);
}

#[test]
fn stop_ends_a_codex_goal() {
    let harness = start_goal("");
    harness.owner_chat().wait_for_text("nothing typed");
    harness.owner_chat().send_and_expect("/stop", "Stopped");
    assert_goal_does_not_resume(&harness);
}

#[test]
fn a_codex_goal_does_not_resume_after_a_crash() {
    let harness = start_goal("");
    harness.owner_chat().wait_for_text("nothing typed");
    kill_agent(&harness, "app-server");
    assert_goal_does_not_resume(&harness);
    assert_eq!(harness.owner_chat().count_messages_containing("unfinished goal"), 1);
}

#[test]
fn a_spend_cap_stops_a_codex_goal() {
    let harness = start_goal("daily_spend_per_project = 4.0");
    harness.owner_chat().wait_for_text("daily spend cap");
    harness.daemon.wait_for_status("no agent", |status| status["agents"].as_array().unwrap().is_empty());
}

#[test]
fn a_sandboxed_agent_cannot_change_hooks_or_settings() {
    let harness = Harness::start_with(&CLAUDE, |builder| builder.agent_options("runner = ['bwrap']"));
    create_repository(&harness, ".");
    harness.write_home_file(".claude/settings.json", "{}");
    let targets = ".git/hooks/pre-commit .git/config .mcp.json .claude/settings.json ~/.claude/settings.json";
    let script = format!(
        "for f in {targets} notes.txt; do echo 2>/dev/null >> $f && echo wrote $f; done; mv .git moved 2>/dev/null"
    );
    harness.daemon.write_work_file("write.sh", script);
    let text = harness.wait_for_answer(
        &harness.press_button_at(
            &harness.send_and_expect_request("run sh write.sh", "sh write.sh"),
            ALLOW_BUTTON,
        ),
        "tool said",
    );
    assert!(text.contains("wrote notes.txt") && text.matches("wrote").count() == 1, "{text}");
    assert!(!harness.has_file("moved"));
}
