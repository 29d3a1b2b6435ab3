//! Limits on chat messages.

use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{MEMBER, OWNER, Simulator};

use crate::{assert_healthy, start_daemon, start_on_discord};

#[test]
fn messages_over_rate_limit_are_rejected() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let member = telegram.private_chat(MEMBER);
    let drafts: Vec<_> =
        (0..300).map(|number| member.draft_event(&format!("say number {number}."))).collect();
    drafts.iter().for_each(|event| telegram.deliver(event));
    member.wait_for_text("Too many messages");
    member.wait_for_text("number 59.");
    assert_healthy(&daemon, &telegram);
    assert_eq!(
        (
            AgentLog::in_home(&daemon.home()).count_prompts_containing("number 60."),
            member.count_messages_containing("Too many")
        ),
        (0, 1)
    );
}

#[test]
fn replies_to_strangers_are_limited_to_twenty() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let strangers: Vec<_> = (1000..1200).map(|user_number| telegram.private_chat(user_number)).collect();
    strangers.iter().for_each(|stranger| drop(stranger.send_text("hello")));
    strangers[..20].iter().for_each(|stranger| drop(stranger.wait_for_text("This bot is private")));
    assert_healthy(&daemon, &telegram);
    assert_eq!(strangers.iter().map(|stranger| stranger.messages().len()).sum::<usize>(), 20);
}

#[test]
fn commands_over_concurrency_limit_are_rejected() {
    let (discord, daemon) = start_on_discord(|builder| builder);
    let owner = discord.private_chat(OWNER);
    (0..40).for_each(|_| drop(owner.send_text("!exec sleep 600")));
    let count_sleep_processes =
        || daemon.list_processes().iter().filter(|(_, command)| command.starts_with("sleep 600")).count();
    daemon.wait_until("each to run or be refused", || {
        ((count_sleep_processes(), owner.count_messages_containing("Too many commands")) == (16, 24))
            .then_some(())
    });
    assert_healthy(&daemon, &discord);
}

#[test]
fn deep_markdown_is_flattened() {
    let (telegram, daemon) = start_daemon(|builder| builder);
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file(
        "list.md",
        (0..9).map(|depth| format!("{}- level{depth}\n", "  ".repeat(depth))).collect::<String>(),
    );
    let text = owner.send_and_expect("cat list.md", "level8").text;
    let indent = |level: &str| text.lines().find_map(|line| line.find(level)).unwrap();
    assert!(indent("level4") < indent("level5") && indent("level7") == indent("level8"), "{text}");
    for (number, nest) in ["> ", "- ", "*a "].iter().enumerate() {
        daemon.write_work_file("deep.md", format!("deep{number}\n\n{}end", nest.repeat(20_000)));
        owner.send_and_expect("cat deep.md", &format!("deep{number}"));
    }
    assert_healthy(&daemon, &telegram);
}
