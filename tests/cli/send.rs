use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::{MEMBER, OWNER, Simulator};

use crate::{assert_contains_all, expect_cli_failure, run_with_stdin};

#[test]
fn send_targets_selected_chat() {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let daemon = Daemon::with_platform(&telegram).start();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    let id = telegram.user_id(MEMBER);
    assert_contains_all(&expect_cli_failure(&daemon, &["send", "early"]), &["send it a message"]);
    owner.send_and_expect("hello", "echo");
    daemon.expect_cli_success(&["send", "the", "only", "chat"]);
    owner.wait_for_text("the only chat");

    member.send_and_expect("hello", "echo");
    assert_contains_all(&expect_cli_failure(&daemon, &["send", "to whom"]), &["--session", &id]);
    daemon.expect_cli_success(&["send", "--message", "by key", "--session", &format!("telegram:{id}:{id}")]);
    daemon.expect_cli_success(&["send", "-m", "by person", "--open-id", &id]);
    daemon.write_work_file("notes.txt", "figures");
    run_with_stdin(&daemon, &["send", "--stdin", "--chat-id", &id, "--file", "notes.txt"], "by chat\n");
    assert_eq!(&*member.wait_for_file("notes.txt").bytes, b"figures");
    assert_eq!(
        ["by key", "by person", "by chat"]
            .map(|text| (member.count_messages_containing(text), owner.count_messages_containing(text))),
        [(1, 0); 3]
    );

    assert_contains_all(
        &expect_cli_failure(&daemon, &["send", "--file", "absent.txt"]),
        &["cannot read absent.txt"],
    );
    assert_contains_all(&expect_cli_failure(&daemon, &["send"]), &["nothing to send"]);
}

#[test]
fn agent_sends_to_own_chat_through_cc_connect_alias() {
    let telegram = Telegram::start();
    let daemon = Daemon::with_platform(&telegram).start();
    let member = telegram.private_chat(MEMBER);
    telegram.private_chat(OWNER).send_and_expect("hello", "echo");
    daemon.write_work_file("notes.txt", "half way");
    member.send_text("run cc-connect send --stdin < notes.txt");
    member.press_button(&member.wait_for_button("Allow"), "Allow");
    member.wait_for_text("half way");
    assert_eq!(telegram.private_chat(OWNER).count_messages_containing("half way"), 0);
}
