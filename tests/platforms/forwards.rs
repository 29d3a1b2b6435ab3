//! A forwarded message never runs as a shell command without confirmation.

use tetherline_fixtures::platforms::ALL_SIMULATORS;
use tetherline_fixtures::platforms::teams::Teams;
use tetherline_fixtures::simulator::{ChatClient, OWNER, Simulator};

use crate::conformance::Harness;

const PLATFORMS_THAT_MARK_FORWARDS: [&str; 6] =
    ["discord", "googlechat", "slack", "teams", "telegram", "whatsapp"];

#[test]
fn a_shell_command_is_confirmed_exactly_where_forwards_are_not_marked() {
    for start_simulator in ALL_SIMULATORS {
        let simulator = start_simulator();
        simulator.state().disable_rate_limits();
        let harness = Harness::start(&*simulator);
        let owner = ChatClient::new_private(&*simulator, OWNER);
        for (prefix, name) in [("!", "first"), ("/sh ", "second")] {
            let message = owner.send_text(&format!("{prefix}touch {name}"));
            let path = harness.daemon.work_dir().join(name);
            if !PLATFORMS_THAT_MARK_FORWARDS.contains(&harness.profile.kind) {
                owner.wait_for_text_after(&message, "whether a message was forwarded");
                // On some platforms the buttons follow in a message of their own.
                owner.send_and_expect("/version", "tetherline 0");
                assert!(!path.exists(), "{}", harness.profile.title);
                owner.send_text("1");
            }
            owner.wait_for_text_after(&message, "Done");
            assert!(path.exists(), "{}", harness.profile.title);
        }
    }
}

#[test]
fn a_teams_forward_that_is_repeated_in_the_text_is_a_quote() {
    let teams = Teams::start();
    let harness = Harness::start(&teams);
    let owner = teams.private_chat(OWNER);
    teams.deliver_modified(&owner.draft_event("!touch forwarded"), |activity| {
        activity["attachments"][0]["content"] =
            r#"<blockquote itemtype="http://schema.skype.com/Forward"><p>!touch forwarded</p></blockquote>"#
                .into();
    });
    owner.wait_for_text("echo:");
    assert_eq!(harness.agent_log.count_prompts_containing("> !touch forwarded"), 1);
    assert!(!harness.daemon.work_dir().join("forwarded").exists());
}
