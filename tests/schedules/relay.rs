use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::simulator::OWNER;
use tetherline_fixtures::simulator::{MEMBER, Simulator};

use crate::Harness;
use crate::permissions::run_as_agent;

fn start_with_two_projects(settings: &str) -> Harness {
    let telegram = Telegram::start();
    telegram.state().disable_rate_limits();
    let builder = Daemon::with_platform(&telegram)
        .config(settings)
        .config("agents.max_live = 16\noutgoing_rate_limit.max_per_second = 1000");
    let only_owner = format!("allow_from = '{}'", telegram.user_id(OWNER));
    let daemon = builder.add_project("other").with_platform(&telegram).platform_options(&only_owner).start();
    let harness = Harness { daemon, telegram };
    harness.wait_until_processed();
    harness
}

#[test]
fn agent_receives_other_project_answer() {
    let harness = start_with_two_projects("");
    let owner = harness.owner_chat();
    assert!(run_as_agent(&owner, "tetherline relay send --to other env CC_PROJECT").contains("other"));
    owner.wait_for_text("demo → other");
    assert!(owner.send_and_expect("env CC_PROJECT", "env:").text.contains("demo"));
    assert!(
        harness
            .daemon
            .expect_cli_success(&["relay", "send", "--to", "other", "say", "from-the-terminal"])
            .contains("from-the-terminal")
    );
}

#[test]
fn relay_depth_is_limited() {
    let harness = start_with_two_projects("relay.max_depth = 1");
    let owner = harness.owner_chat();
    owner.send_text("run tetherline relay send --to other 'run tetherline relay send --to demo again'");
    let first = owner.wait_for_button("Allow");
    owner.press_button(&first, "Allow");
    owner.press_button(
        &owner.wait_for_message("the next approval", |bot_message| {
            bot_message.id > first.id && bot_message.buttons.len() > 1
        }),
        "Allow",
    );
    owner.wait_for_text("which is the limit");
    assert_eq!(harness.owner_chat().count_messages_containing("other → demo"), 0);
}

#[test]
fn member_cannot_relay_to_unauthorized_project() {
    let harness = start_with_two_projects("");
    let answer =
        run_as_agent(&harness.telegram.private_chat(MEMBER), "tetherline relay send --to other say leaked");
    assert!(answer.contains("does not serve this person"), "{answer}");
}
