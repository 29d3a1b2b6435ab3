//! A panic restarts one actor, and other chats never notice.

use crate::support::*;

#[test]
fn turns_survive_panic_of_each_actor_type() {
    let (telegram, daemon, agent_log) = start_default();
    let kinds = ["store", "connection", "outbox", "router", "session", "agent", "approvals", "janitor"];
    for (kind, users) in kinds.into_iter().zip(EXTRA_MEMBERS.collect::<Vec<_>>().chunks(2)) {
        let busy_client = telegram.private_chat(users[0]);
        let approval_client = telegram.private_chat(users[1]);
        start_blocked_turn(&daemon, &busy_client, kind);
        let request_message = trigger_permission_request(&approval_client, &format!("{kind}.txt"));
        wait_until_processed(&approval_client);
        daemon.panic_actors(kind);
        daemon.wait_for_status("the restart", |status| {
            status["restarts"][0]["actor"].as_str().is_some_and(|actor| actor.starts_with(kind))
        });
        release_turn(&daemon, kind);
        approval_client
            .wait_for_text_after(&approval_client.press_button(&request_message, "Allow"), "tool said");
        wait_for_exact_text(&busy_client, &format!("{kind} done"));
        assert_eq!(
            busy_client.count_messages_containing("⚠") + approval_client.count_messages_containing("⚠"),
            0,
            "{kind}"
        );
        assert_eq!(
            [
                agent_log.count_prompts_containing(&format!("hold {kind}")),
                agent_log.count_prompts_containing(&format!("{kind}.txt"))
            ],
            [1, 1]
        );
    }
    assert_eq!(agent_log.starts().len(), 2 * kinds.len());
}

#[test]
fn message_that_crashes_session_twice_is_quarantined() {
    let (telegram, daemon, agent_log) =
        start_with(|builder| builder.env("TETHERLINE_TEST_POISON", "hemlock"));
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    start_blocked_turn(&daemon, &member, "other");
    let poison = owner.send_text("say hemlock");
    owner.send_text("say next");
    assert_eq!(owner.wait_for_text("set aside").reply_to, Some(poison.id));
    wait_for_exact_text(&owner, "next");
    release_turn(&daemon, "other");
    wait_for_exact_text(&member, "other done");
    assert_eq!(
        (
            agent_log.count_prompts_containing("hemlock"),
            daemon.get_status()["restarts"].as_array().unwrap().len()
        ),
        (0, 2)
    );
}
