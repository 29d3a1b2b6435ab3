//! Agents that run one command per turn: the shell, a plain program, and the presets.

use tetherline_fixtures::simulator::{MEMBER, Simulator};

use crate::harness::Harness;

fn start_with_agent_type(kind: &str, options: &str, program: (&str, &str)) -> Harness {
    let mut harness = Harness::build(|builder| {
        builder.project_config(&format!("agent.type = '{kind}'")).agent_options(options)
    });
    harness.daemon.install_script(program.0, program.1);
    harness.daemon.start();
    harness
}

fn start_shell_agent() -> Harness {
    Harness::start_with(|builder| builder.project_config("agent.type = 'shell'"))
}

#[test]
fn shell_runs_command_only_after_approval() {
    let harness = start_shell_agent();
    let prompt = harness.send_and_expect_request("touch denied", "touch denied");
    harness.wait_for_answer(&harness.owner_chat().press_button(&prompt, &prompt.buttons[1].label), "✗");
    let prompt = harness.send_and_expect_request("echo '``` *'$((6*7))'*'; ls >&2; exit 3", "exit 3");
    let answer = harness.wait_for_answer(&harness.press_allow(&prompt), "exit code 3");
    assert!(answer.starts_with("``` *42*"), "{answer}");
    assert!(!harness.daemon.work_dir().join("denied").exists());
}

#[test]
fn shell_is_owner_only() {
    let harness = start_shell_agent();
    harness.telegram.private_chat(MEMBER).send_and_expect("touch by-a-member", "cannot use");
    assert_eq!(harness.list_agent_pids(), [0; 0]);
}

#[test]
fn shell_command_survives_restart_and_can_be_stopped() {
    let mut harness = start_shell_agent();
    let prompt = harness.send_and_expect_request("trap '' TERM; touch begun; sleep 600", "sleep 600");
    harness.press_allow(&prompt);
    harness
        .daemon
        .wait_until("the command", || harness.daemon.work_dir().join("begun").exists().then_some(()));
    harness.daemon.restart();
    harness.owner_chat().send_and_expect("/stop", "topped");
    assert_eq!(harness.find_pids("sleep 600"), [0; 0]);
}

#[test]
fn command_agent_receives_prompt_on_stdin_or_in_file() {
    let upper = ("upper", "tail -n 1 \"$@\" | tr a-z A-Z");
    for options in ["cmd = 'upper'", "cmd = 'upper {file}'"] {
        start_with_agent_type("command", options, upper)
            .send_and_expect_answer("shout $(this)", "SHOUT $(THIS)");
    }
}

#[test]
fn command_agent_failure_reports_stderr() {
    let harness =
        start_with_agent_type("command", "cmd = 'broken'", ("broken", "echo 'no model is set' >&2; exit 2"));
    assert!(harness.owner_chat().send_and_expect("hello", "no model is set").text.contains("exit code 2"));
}

#[test]
fn preset_keeps_one_history_per_session_across_restarts() {
    for (kind, resume) in [("aider", "--restore-chat-history"), ("crush", "--continue")] {
        let mut harness =
            start_with_agent_type(kind, "", (kind, "echo \"$*\" >> calls; echo turn $(wc -l < calls)"));
        harness.send_and_expect_answer("first", "turn 1");
        harness.daemon.stop();
        harness.daemon.start();
        harness.send_and_expect_answer("second", "turn 2");
        harness.owner_chat().send_text("/new");
        harness.send_and_expect_answer("third", "turn 3");

        let calls = std::fs::read_to_string(harness.daemon.work_dir().join("calls")).unwrap();
        let history =
            |call: &str| call.split(' ').find(|arg| arg.starts_with(&format!(".{kind}"))).unwrap().to_owned();
        let calls: Vec<_> = calls.lines().map(|call| (history(call), call.contains(resume))).collect();
        assert_eq!((calls[0].1, &calls[1]), (false, &(calls[0].0.clone(), true)));
        assert!(calls[2].0 != calls[0].0 && !calls[2].1);
    }
}
