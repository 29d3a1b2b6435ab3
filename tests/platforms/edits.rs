//! Edited messages, on every platform that reports them.

use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::matrix::Matrix;
use tetherline_fixtures::platforms::mattermost::Mattermost;
use tetherline_fixtures::platforms::slack::Slack;
use tetherline_fixtures::platforms::teams::Teams;
use tetherline_fixtures::platforms::telegram::Telegram;
use tetherline_fixtures::platforms::whatsapp::WhatsApp;
use tetherline_fixtures::simulator::{ChatClient, Simulator};

use crate::conformance::Harness;

fn check_edits_in_chat(harness: &Harness, user: &ChatClient, name: &str) {
    user.send_text(&format!("hold gate-{name}"));
    harness.daemon.wait_until("the blocked turn", || {
        (harness.agent_log.count_prompts_containing(&format!("gate-{name}")) == 1).then_some(())
    });
    let original = user.send_text(&format!("say {name}-original"));
    user.wait_for_text_after(&original, "Queued");
    user.wait_for_text_after(
        &user.edit_message(&original, &format!("say {name}-corrected")),
        "now has your edit",
    );
    harness.daemon.write_work_file(&format!("gate-{name}"), "");
    user.wait_for_text(&format!("{name}-corrected"));

    user.wait_for_text_after(&user.edit_message(&original, &format!("say {name}-late")), "was not applied");
    harness.wait_until_processed(user);
    let run_counts = ["original", "corrected", "late"]
        .map(|text| harness.agent_log.count_prompts_containing(&format!("{name}-{text}")));
    assert_eq!(run_counts, [0, 1, 0]);
}

fn check_edits<S: Simulator>(in_private_chats: bool) {
    let simulator = S::start();
    simulator.state().disable_rate_limits();
    let harness = Harness::start(&simulator);
    if in_private_chats {
        check_edits_in_chat(&harness, &harness.new_private_chat(), "private");
    }
    if harness.capabilities.groups {
        let user = if harness.capabilities.threads {
            harness.new_group_chat().in_new_thread()
        } else {
            harness.new_group_chat()
        };
        check_edits_in_chat(&harness, &user, "group");
    }
}

macro_rules! edit_tests {
    ($($name:ident: $simulator:ty, $in_private_chats:literal;)*) => {
        mod an_edit_replaces_a_queued_message_but_not_one_that_has_run {
            use super::*;
            $(
                #[test]
                fn $name() {
                    check_edits::<$simulator>($in_private_chats);
                }
            )*
        }
    };
}

edit_tests! {
    on_discord: Discord, true;
    on_line: Line, false;
    on_matrix: Matrix, true;
    on_mattermost: Mattermost, true;
    on_slack: Slack, true;
    on_teams: Teams, true;
    on_telegram: Telegram, true;
    on_whatsapp: WhatsApp, true;
}

#[test]
fn a_link_preview_is_not_an_edit() {
    let slack = Slack::start();
    let discord = Discord::start();
    let slack_harness = Harness::start(&slack);
    let discord_harness = Harness::start(&discord);
    let slack_user = slack_harness.new_private_chat();
    let discord_user = discord_harness.new_private_chat();
    let slack_message = slack_user.send_text("say link");
    let discord_message = discord_user.send_text("say link");
    slack_user.wait_for_text("link");
    discord_user.wait_for_text("link");

    slack_user.edit_message(&slack_message, "say link");
    discord.dispatch("MESSAGE_UPDATE", discord.build_dispatch(&discord_message).unwrap().1);
    slack_harness.wait_until_processed(&slack_user);
    discord_harness.wait_until_processed(&discord_user);
    assert_eq!(
        (slack_user.count_messages_containing("edit"), discord_user.count_messages_containing("edit")),
        (0, 0)
    );
}
