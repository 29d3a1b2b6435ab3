//! Limits on agent output and input.

use serde_json::json;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{File, MEMBER, OWNER, Simulator};
use tetherline_fixtures::wait::poll_until;
use tetherline_fixtures::web::WebClient;
use tetherline_fixtures::{Daemon, DaemonBuilder, built_program};

use crate::{
    HUGE_SIZE, MIB, assert_contains, assert_healthy, build_daemon, start_daemon, start_on_discord,
    wait_for_attached_answer,
};

fn use_acp_agent(builder: DaemonBuilder) -> DaemonBuilder {
    builder.scripted_agent_names(&["gemini"]).project_config("agent.type = 'gemini'")
}

#[test]
fn requests_over_pending_limit_are_denied() {
    let (discord, daemon) = start_on_discord(use_acp_agent);
    let owner = discord.private_chat(OWNER);
    let agent_log = AgentLog::in_home(&daemon.home());
    owner.send_text("pester 500");
    daemon.wait_until("each to be shown or refused", || {
        ((owner.count_messages_containing("asks to use"), agent_log.decisions().len()) == (32, 468))
            .then_some(())
    });
    assert!(agent_log.decisions().iter().all(|decision| !decision.allowed));
    owner.wait_for_text("32 requests");
    owner.send_and_expect("/stop", "Stopped");
    assert_eq!(owner.count_messages_containing("32 requests"), 1);
    assert_healthy(&daemon, &discord);
}

#[test]
fn line_larger_than_memory_limit_is_skipped() {
    let (telegram, mut daemon) = build_daemon(|builder| builder.scripted_agent_names(&[]));
    let line = format!("case \"$*\" in *stream-json*) head -c {HUGE_SIZE} /dev/zero; echo;; esac");
    daemon.install_script(
        "claude",
        &format!("{line}\nexec {} \"$@\"", built_program("scripted-agent").display()),
    );
    daemon.start();
    assert_healthy(&daemon, &telegram);
    telegram.private_chat(OWNER).wait_for_text("too large and was skipped");
}

#[test]
fn streamed_answer_is_truncated() {
    let (telegram, daemon) = start_daemon(use_acp_agent);
    for (user_number, mib) in [(OWNER, 3), (MEMBER, 40)] {
        let client = telegram.private_chat(user_number);
        client.send_text(&format!("flood {mib}"));
        // A debug build serializes a checkpoint per MiB, which on a busy machine outlasts one ordinary wait.
        let is_reported = || (client.count_messages_containing("over 2 MiB") > 0).then_some(());
        assert!((0..4).any(|_| poll_until(is_reported).is_some()), "no truncation notice for {mib} MiB");
        assert!((2 * MIB - 100..=2 * MIB).contains(&wait_for_attached_answer(&client).len()));
    }
    assert_healthy(&daemon, &telegram);
}

#[test]
fn single_line_answer_is_truncated() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("dense.md", "- *a* ".repeat(5 * MIB));
    owner.send_and_expect("cat dense.md", "over 2 MiB");
    assert!(wait_for_attached_answer(&owner).len() <= 2 * MIB);
    assert_healthy(&daemon, &telegram);
}

#[test]
fn prompt_with_images_over_line_limit_fails_turn() {
    let daemon = Daemon::builder().start();
    let client = WebClient::paired(&daemon);
    let session = client.create_session();
    let mut image = File::image("").bytes;
    image.resize(3_700_000, 0);
    let uploaded = client
        .send_request("POST", &format!("{}/attachments?name=a.png", session.path), image)
        .expect_success();
    for count in [14, 20] {
        let sent = session.send_message(
            json!({"text": "images", "attachments": vec![&uploaded["id"]; count], "wait": true}),
        );
        assert_contains(&sent.text(), "over 64 MiB");
    }
    assert_eq!(session.send_and_expect_answer("say still serving"), "still serving");
}

#[test]
fn command_output_is_truncated_in_middle() {
    let (telegram, daemon) =
        start_daemon(|builder| builder.project_config("agent.type = 'shell'").agent_options("mode = 'yolo'"));
    let owner = telegram.private_chat(OWNER);
    owner.send_text(&format!("echo first; yes 'a line of the middle' | head -c {HUGE_SIZE}; echo last"));
    let answer_text = wait_for_attached_answer(&owner);
    ["first", " B …]", "last"].iter().for_each(|part| assert_contains(&answer_text, part));
    assert!(answer_text.len() < MIB + MIB / 8);
    owner.send_and_expect("echo still $((6 * 7))", "still 42");
    assert_eq!(daemon.get_status()["restarts"], json!([]));
}
