use serde_json::json;
use tetherline_fixtures::Daemon;
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::platforms::qq::{BOT_ID, Qq, QqReverse};
use tetherline_fixtures::simulator::{ChatClient, Message, OWNER, Simulator};

use crate::conformance::Harness;

conformance!(Qq, without: [threads, inbound_requests, token_expiry, format_rejection, idempotent_send]);

/// Codes that a user types reach the agent as text, and those in its answer stay text.
fn assert_cq_codes_stay_text(simulator: &dyn Simulator) {
    let harness = Harness::start(simulator);
    let group = ChatClient::new_group(simulator, 1, OWNER);
    let codes = "[CQ:at,qq=all] [CQ:image,file=peer.png] [1,2]";
    group.send_without_mention(&format!("[CQ:at,qq={BOT_ID}] say pretended"));
    let answer = group.send_and_expect(codes, &format!("echo: {codes}"));
    assert!(answer.mentions.is_empty() && answer.file.is_none());
    assert_eq!(harness.agent_log.prompts().len(), 1);
    harness.assert_no_violations_or_leaks();
}

#[test]
fn text_is_never_read_as_cq_codes() {
    assert_cq_codes_stay_text(&Qq::start());
}

mod reverse {
    use super::*;

    conformance!(QqReverse, without: [threads, token_expiry, format_rejection, idempotent_send]);

    #[test]
    fn text_is_never_read_as_cq_codes() {
        assert_cq_codes_stay_text(&QqReverse::start());
    }

    #[test]
    fn stale_event_sockets_do_not_block_new_socket() {
        let qq = QqReverse::start();
        let _daemon = Daemon::with_platform(&qq).start();
        let owner = qq.private_chat(OWNER);
        let message = Message { text: "say heard".into(), ..Message::default() };
        qq.push_after_reconnects(20, qq.build_payload(&owner.draft_event(""), &message));
        owner.wait_for_text("heard");
    }

    #[test]
    fn does_not_listen_without_token() {
        let qq = QqReverse::start();
        let mut daemon = Daemon::with_platform(&qq).platform_options("token = ''").build();
        daemon.start_without_waiting_for_platforms();
        assert!(daemon.wait_for_part("qq", "down")["reason"].to_string().contains("`token`"));
        assert!(std::net::TcpStream::connect(("127.0.0.1", qq.port)).is_err());
    }
}

#[test]
fn token_rejected_after_upgrade_marks_bot_down() {
    let qq = Qq::start();
    let mut daemon = Daemon::with_platform(&qq).platform_options("token = 'mistyped-token'").build();
    daemon.start_without_waiting_for_platforms();
    assert!(daemon.wait_for_part("qq", "down")["reason"].to_string().contains("`token`"));
}

#[test]
fn answer_is_deferred_while_logged_out() {
    let qq = Qq::start();
    let daemon = Daemon::with_platform(&qq).start();
    let owner = qq.private_chat(OWNER);
    owner.send_text("hold slow\nsay outlasted");
    owner.wait_for_activity_indicator();
    qq.set_logged_out(true);
    assert!(daemon.wait_for_part("qq", "down")["reason"].to_string().contains("logged out"));
    daemon.write_work_file("slow", "");
    daemon.wait_for_status("the answer to wait", |status| status["outbox"][0]["reason"].is_string());
    qq.set_logged_out(false);
    owner.wait_for_text("outlasted");
}

#[test]
fn answer_is_deferred_on_logout_before_heartbeat() {
    let qq = Qq::start();
    let daemon = Daemon::with_platform(&qq).start();
    let group = qq.group_chat(1, OWNER);
    group.send_text("hold slow\nsay outlasted");
    group.wait_for_activity_indicator();
    qq.log_out_silently();
    daemon.write_work_file("slow", "");
    daemon.wait_for_status("the answer to wait", |status| status["outbox"][0]["reason"].is_string());
    qq.set_logged_out(false);
    group.wait_for_text("outlasted");
}

#[test]
fn file_over_frame_limit_is_not_requested() {
    let qq = Qq::start();
    let _daemon = Daemon::with_platform(&qq).start();
    let owner = qq.private_chat(OWNER);
    let mut event = qq.build_payload(&owner.draft_event(""), &Message::default());
    event["message"] =
        json!([{"type": "file", "data": {"file": "a.zip", "file_id": "unlinked", "file_size": "13000000"}}]);
    qq.push_event(event);
    owner.wait_for_text("no link");
}

#[test]
fn anonymous_and_own_messages_are_ignored() {
    let qq = Qq::start();
    let daemon = Daemon::with_platform(&qq).platform_options("allow_from = '*'").start();
    let group = qq.group_chat(1, OWNER);
    for (field, value) in [("sub_type", json!("anonymous")), ("user_id", json!(BOT_ID))] {
        let message = Message { text: "say unheard".into(), mention: true, ..Message::default() };
        let mut event = qq.build_payload(&group.draft_event(""), &message);
        event[field] = value;
        qq.push_event(event);
    }
    group.send_and_expect("say heard", "heard");
    assert_eq!(AgentLog::in_home(&daemon.home()).count_prompts_containing("unheard"), 0);
}
