//! The real Claude Code behind real runners: `sshd` and `bwrap`.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, Simulator};
use tetherline_fixtures::sshd::Sshd;

use super::harness::{ALLOW_BUTTON, Harness};
use super::real::CLAUDE;

fn run_with_approval(harness: &Harness, command: &str) -> String {
    harness.wait_for_answer(
        &harness.press_button_at(
            &harness.send_and_expect_request(&format!("run {command}"), command),
            ALLOW_BUTTON,
        ),
        "tool said",
    )
}

#[test]
fn ssh_runner_supports_approvals_files_and_reconnect() {
    let harness = Harness::start_with(&CLAUDE, |builder| {
        builder.agent_options(&format!("runner = {}", Sshd::runner_toml("box")))
    });
    let server = Sshd::start(&harness.daemon, "box", CLAUDE.env);
    harness.expect_echo_turn("hello");

    run_with_approval(&harness, "echo far > made.txt; tetherline send --file made.txt");
    assert_eq!(harness.owner_chat().wait_for_file("made.txt").bytes, b"far\n");
    assert!(server.work_dir().join("made.txt").exists() && !harness.has_file("made.txt"));
    let config = harness.daemon.config_path();
    assert!(
        run_with_approval(&harness, &format!("tetherline send --file {}", config.display()))
            .contains("cannot read")
    );

    let sent_event = harness
        .owner_chat()
        .send_file(File::new(MediaKind::File, "notes.txt", "from the phone"), "say received");
    harness.wait_for_answer(&sent_event, "received");
    assert!(
        run_with_approval(&harness, "find ~/.tetherline -name notes.txt -exec cat {} +")
            .contains("from the phone")
    );

    let command = "touch begun; until test -e gate; do sleep 0.1; done; echo x >> runs; echo through";
    let chosen = harness
        .press_button_at(&harness.send_and_expect_request(&format!("run {command}"), command), ALLOW_BUTTON);
    harness.daemon.wait_until("the command", || server.work_dir().join("begun").exists().then_some(()));
    let clients = harness.find_pids("ssh_config");
    assert!(!clients.is_empty());
    clients.into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL));
    fs::write(server.work_dir().join("gate"), "").unwrap();
    harness.wait_for_answer(&chosen, "tool said: through");
    assert_eq!(fs::read_to_string(server.work_dir().join("runs")).unwrap(), "x\n");
}

#[test]
fn sessions_are_balanced_across_two_ssh_runners() {
    let runners = ["north", "south"]
        .map(|name| format!("{{ name = '{name}', command = {} }}", Sshd::runner_toml(name)));
    let mut harness = Harness::build(&CLAUDE, |builder| {
        builder.project_config(&format!("agent.runners = [{}]", runners.join(", ")))
    });
    let servers = ["north", "south"].map(|name| Sshd::start(&harness.daemon, name, CLAUDE.env));
    harness.daemon.start();
    harness.expect_echo_turn("first");
    harness.telegram.private_chat(MEMBER).send_and_expect("say second", "second");
    for server in servers {
        let directories = fs::read_dir(server.home().join(".claude/projects")).unwrap().flatten();
        let files =
            directories.flat_map(|directory| fs::read_dir(directory.path()).into_iter().flatten().flatten());
        assert_eq!(
            files
                .filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"))
                .count(),
            1
        );
    }
}

#[test]
fn bwrap_runner_works_and_hides_config_and_data() {
    let mut harness = Harness::start_with(&CLAUDE, |builder| builder.agent_options("runner = ['bwrap']"));
    harness.write_home_file(".ssh/id", "a private key");
    let paths = [
        harness.daemon.config_path(),
        harness.daemon.data_dir().join("control.sock"),
        harness.daemon.home().join(".ssh/id"),
    ];
    let probe_script = format!(
        "for it in {} /proc/{}; do test -e $it || echo unseen; done; touch made",
        paths.map(|path| path.display().to_string()).join(" "),
        harness.daemon.pid()
    );
    assert_eq!(run_with_approval(&harness, &probe_script).matches("unseen").count(), 4);
    assert!(harness.has_file("made"));

    let prompt = harness
        .send_and_expect_request("run tetherline send --file made --message 'from inside'", "from inside");
    harness.daemon.restart();
    harness.daemon.write_work_file("made", "content");
    harness.wait_for_answer(&harness.press_button_at(&prompt, ALLOW_BUTTON), "tool said");
    assert_eq!(harness.owner_chat().wait_for_file("made").bytes, b"content");

    harness.daemon.stop();
    assert_eq!(harness.find_pids("stream-json"), [0; 0]);
    harness.daemon.start();
    assert!(harness.send_and_expect_answer("recall", "recall:").contains("for it in"));
}

#[test]
fn sandbox_that_exposes_config_is_rejected() {
    let harness = Harness::start_with(&CLAUDE, |builder| {
        builder.agent_options("runner = ['bwrap']\nwork_dir = '@ROOT@/home/.tetherline'")
    });
    harness.owner_chat().send_and_expect("say hello", "it would see");
}

#[path = "cards.rs"]
mod cards;
#[path = "grants.rs"]
mod grants;
