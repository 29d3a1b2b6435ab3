//! Runners, with a script in place of `ssh` that gives each host a home directory of its own.

use std::path::PathBuf;

use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::built_program;
use tetherline_fixtures::simulator::{EXTRA_MEMBERS, File, MediaKind, Simulator};

use crate::harness::{Harness, send_and_expect_answer, wait_for_answer};

const FAKE_SSH: &str = r#"
root=$(dirname "$HOME")
shift 3
host=$1
shift
if test -e "$root/$host/down"; then
    echo "ssh: connect to host $host: Connection refused" >&2
    exit 255
fi
echo "Welcome to $host"
mkdir -p "$root/$host" && cd "$root/$host"
exec env -i HOME="$PWD" PATH="$PATH" HOST_NAME="$host" "$@"
"#;

const ONE_RUNNER: &str = "agent.options.runner = ['ssh', 'north']";
const TWO_RUNNERS: &str = "agent.runners = [
    { name = 'north', command = ['ssh', 'north'], max_live = 2 },
    { name = 'south', command = ['ssh', 'south'], max_live = 2 },
]";

fn start_harness(runners: &str) -> Harness {
    let mut harness = Harness::build(|builder| {
        builder
            .project_config(runners)
            .agent_options("allowed_tools = ['Bash']")
            .config("agents.max_live = 8")
    });
    harness.daemon.install_script("ssh", FAKE_SSH);
    std::os::unix::fs::symlink(built_program("tetherline"), harness.daemon.bin_dir().join("tetherline"))
        .expect("failed to write to the test directory");
    harness.agent_log = AgentLog::in_home(&get_host_home(&harness, "north"));
    harness.daemon.start();
    harness
}

fn get_host_home(harness: &Harness, host: &str) -> PathBuf {
    harness.daemon.root().join(host)
}

fn set_host_down(harness: &Harness, host: &str, is_down: bool) {
    let flag = get_host_home(harness, host).join("down");
    std::fs::create_dir_all(get_host_home(harness, host)).expect("failed to write to the test directory");
    if is_down { std::fs::write(flag, "") } else { std::fs::remove_file(flag) }
        .expect("failed to write to the test directory");
}

#[test]
fn turn_survives_runner_disconnect_outage_and_daemon_crash() {
    let mut harness = start_harness(ONE_RUNNER);
    let sent_event = harness.start_blocked_turn();
    set_host_down(&harness, "north", true);
    harness.kill_processes("keeper relay");
    harness.owner_chat().wait_for_text("Connection refused");
    harness.daemon.restart();
    harness.release_turn();
    set_host_down(&harness, "north", false);
    harness.wait_for_answer(&sent_event, "the long answer");
    assert_eq!(
        (harness.agent_log.count_prompts_containing("hold gate"), harness.agent_log.starts().len()),
        (1, 1)
    );

    harness.daemon.stop();
    harness.wait_for_cleanup();
    assert_eq!(
        std::fs::read_dir(get_host_home(&harness, "north").join(".tetherline/hosted")).unwrap().count(),
        0
    );
}

#[test]
fn api_key_reaches_remote_agent_without_appearing_in_argv() {
    let harness = start_harness(&format!(
        "{ONE_RUNNER}\nagent.options.provider = 'p'\nagent.providers = [{{ name = 'p', api_key = 'sk-very-secret' }}]"
    ));
    harness.send_and_expect_answer("run echo ${#ANTHROPIC_API_KEY} letters", "14 letters");
    assert_eq!(harness.find_pids("sk-very-secret"), [0; 0]);
}

#[test]
fn files_transfer_to_and_from_runner() {
    let harness = start_harness(ONE_RUNNER);
    let content: Vec<u8> = (0..700_000u32).map(|n| (n % 251) as u8).collect();
    let sent_event = harness
        .owner_chat()
        .send_file(File::new(MediaKind::File, "报告 1.bin", content.clone()), "say received");
    harness.wait_for_answer(&sent_event, "received");
    let prompt = harness.agent_log.prompts().remove(0).text;
    let start =
        prompt.find(get_host_home(&harness, "north").to_str().unwrap()).expect("the path is the runner's");
    let path = &prompt[start..prompt.rfind(".bin").unwrap() + 4];
    assert!(std::fs::read(path).unwrap() == content);

    harness.send_and_expect_answer(
        &format!("run cp '{path}' back.bin; tetherline send --file back.bin && echo ok-$?"),
        "ok-0",
    );
    assert!(harness.owner_chat().wait_for_file("back.bin").bytes == content);
}

/// A Codex that calls its tool to send a file, and then ends its turn.
const FAKE_CODEX: &str = r#"
while read -r line; do
    case $line in
    *'"initialize"'*) echo '{"id":1,"result":{}}' ;;
    *'"thread/start"'*) echo '{"id":2,"result":{"thread":{"id":"T"}}}' ;;
    *'"turn/start"'*)
        echo '{"id":4,"result":{}}'
        echo '{"id":"c","method":"item/tool/call","params":{"tool":"tetherline_send","arguments":{"files":["../home/diary.txt"]}}}' ;;
    *contentItems*)
        case $line in *'"success":true'*) said=taken ;; *) said=refused ;; esac
        echo '{"method":"item/agentMessage/delta","params":{"threadId":"T","delta":"the call was '$said'"}}'
        echo '{"method":"turn/completed","params":{"threadId":"T","turn":{"status":"completed"}}}' ;;
    esac
done
"#;

#[test]
fn remote_agent_tool_cannot_send_daemon_host_file() {
    let harness = start_harness(&format!("{ONE_RUNNER}\nagent.type = 'codex'"));
    harness.daemon.install_script("codex", FAKE_CODEX);
    std::fs::write(harness.daemon.work_dir().join("../home/diary.txt"), "dear diary").unwrap();
    assert!(harness.send_and_expect_answer("send the diary", "the call was").contains("refused"));
    assert!(harness.owner_chat().messages().iter().all(|message| message.file.is_none()));
}

#[test]
fn remote_agent_can_schedule_job_but_cannot_act_as_owner() {
    let harness = start_harness(ONE_RUNNER);
    harness.send_and_expect_answer(
        "run tetherline cron add --cron '0 9 * * *' --prompt 'say report' && echo ok-$?",
        "ok-0",
    );
    assert!(harness.daemon.expect_cli_success(&["cron", "list"]).contains("say report"));
    for call in ["tetherline pair", "env -u TETHERLINE_TOKEN tetherline pair"] {
        harness.send_and_expect_answer(&format!("run {call}"), "an agent cannot");
    }
}

#[test]
fn sessions_are_balanced_across_runners_and_keep_affinity() {
    let mut harness = start_harness(TWO_RUNNERS);
    let hosts = |harness: &Harness, users: [u32; 4]| {
        users.map(|user_number| {
            let client = harness.telegram.private_chat(EXTRA_MEMBERS.start + user_number);
            if send_and_expect_answer(&client, "env HOST_NAME", "env:").contains("north") {
                "north"
            } else {
                "south"
            }
        })
    };
    assert_eq!(hosts(&harness, [0, 1, 2, 3]), ["north", "south", "north", "south"]);
    harness.daemon.stop();
    harness.daemon.start();
    assert_eq!(hosts(&harness, [1, 3, 0, 2]), ["south", "south", "north", "north"]);
}

#[test]
fn full_runner_queues_turn_and_evicts_idle_agent() {
    let harness =
        start_harness("agent.runners = [{ name = 'north', command = ['ssh', 'north'], max_live = 1 }]");
    harness.start_blocked_turn();
    let other = harness.telegram.private_chat(EXTRA_MEMBERS.start);
    let sent_event = other.send_text("say my turn");
    other.wait_for_text("busy");
    assert_eq!(harness.agent_log.starts().len(), 1);
    harness.release_turn();
    wait_for_answer(&other, &sent_event, "my turn");
    assert_eq!(harness.find_pids("stream-json").len(), 1);
}

#[test]
fn unreachable_runner_is_reported_and_others_keep_working() {
    let mut harness = start_harness(TWO_RUNNERS);
    harness.send_and_expect_answer("env HOST_NAME", "env: north");
    harness.daemon.stop();
    set_host_down(&harness, "north", true);
    harness.daemon.start();
    send_and_expect_answer(
        &harness.telegram.private_chat(EXTRA_MEMBERS.start),
        "env HOST_NAME",
        "env: south",
    );
    let part = harness.daemon.wait_for_part("runner north", "retrying");
    harness.telegram.private_chat(EXTRA_MEMBERS.start).send_and_expect("/agent", "Pick an agent");
    assert!(part["reason"].as_str().unwrap().contains("Connection refused"));

    assert!(
        harness.owner_chat().send_and_expect("say too early", "Connection refused").text.contains("north")
    );
    set_host_down(&harness, "north", false);
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("env HOST_NAME"));
    harness.daemon.wait_for_part("runner north", "up");
}

#[test]
fn commands_unsupported_on_runner_report_error() {
    let harness = start_harness(ONE_RUNNER);
    harness.send_and_expect_answer("say begun", "begun");
    harness.owner_chat().send_and_expect("/diff", "runner");
    harness.owner_chat().send_and_expect("/new --scratch", "runner");
}

#[test]
fn container_runners_use_exec_without_tty() {
    for (engine, expected_arguments) in
        [("docker", "exec -i north"), ("podman", "exec -i north"), ("kubectl", "exec -i north --")]
    {
        let harness = start_harness(&format!("agent.options.runner = ['{engine}', 'north']"));
        let count = expected_arguments.split(' ').count();
        harness.daemon.install_script(
            engine,
            &format!(
                r#"case "$*" in "{expected_arguments} "*) shift {count}; exec ssh - - - north "$@" ;; esac"#
            ),
        );
        harness.send_and_expect_answer("env HOST_NAME", "north");
    }
}

#[test]
fn remote_agent_does_not_inherit_other_project_key() {
    let mut harness = Harness::build(|builder| {
        let own = builder.agent_options("runner = ['env']").env("THEIRS", "sk-of-the-other-project");
        own.add_project("other").project_config("agent.providers = [{ name = 'p', api_key = '${THEIRS}' }]")
    });
    std::os::unix::fs::symlink(built_program("tetherline"), harness.daemon.bin_dir().join("tetherline"))
        .unwrap();
    harness.daemon.start();
    assert!(harness.send_and_expect_answer("env THEIRS", "env:").starts_with("env: (unset)"));
}
