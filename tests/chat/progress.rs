//! What a chat shows while a turn runs.

use crate::support::*;

/// Advances the clock until the progress message contains `text`.
fn wait_for_progress(daemon: &Daemon, client: &ChatClient, text: &str) -> BotMessage {
    daemon.wait_until(&format!("progress with {text:?}"), || {
        let bot_message = client
            .messages()
            .into_iter()
            .find(|message| message.text.contains("Working") && message.text.contains(text));
        bot_message.or_else(|| {
            daemon.advance_clock(5 * SECOND);
            None
        })
    })
}

#[test]
fn progress_message_is_edited_then_deleted_after_answer() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text(
        "todo\nthink a first draft of the answer that is long enough\nhold one\nhold two\nsay the answer",
    );
    owner.wait_for_activity_indicator();
    let first = wait_for_progress(&daemon, &owner, "Read one");
    assert!(
        first.text.contains('☐') && first.text.contains("a first draft") && !first.text.contains('💭'),
        "{first}"
    );
    release_turn(&daemon, "one");
    assert_eq!(wait_for_progress(&daemon, &owner, "Read two").id, first.id);
    release_turn(&daemon, "two");
    assert!(wait_for_exact_text(&owner, "the answer").id > first.id);
    telegram.state().wait_until("the progress message to go", || {
        telegram.state().find_message(first.id).is_none().then_some(())
    });
}

#[test]
fn stale_progress_is_deleted_after_crash_and_stop_button_works() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "forever");
    let before = wait_for_progress(&daemon, &owner, "forever");
    wait_until_processed(&owner);
    daemon.kill();
    daemon.start();
    telegram.state().wait_until("the old message to go", || {
        telegram.state().find_message(before.id).is_none().then_some(())
    });
    owner.wait_for_text_after(
        &owner.press_button(&wait_for_progress(&daemon, &owner, ""), "Stop"),
        "The turn was ended",
    );
}

#[test]
fn stop_button_ends_only_its_own_turn() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/allow Bash", "Bash");
    owner.send_and_expect("bg sleep 600", "tool said");
    start_blocked_turn(&daemon, &owner, "first");
    let progress = wait_for_progress(&daemon, &owner, "Read first");
    owner.send_and_expect("hold second\nsay second done", "Queued");
    owner.wait_for_text_after(&owner.press_button(&progress, "Stop"), "The turn was ended");
    wait_until_blocked(&daemon, "second");
    owner.wait_for_text_after(&owner.press_button(&progress, "Stop"), "already ended");
    release_turn(&daemon, "second");
    wait_for_exact_text(&owner, "second done");
    assert_eq!(count_sleep_processes(&daemon), 1);
}

#[test]
fn failed_tool_is_marked() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_text("run touch denied\nhold next");
    let request = wait_for_request(&owner, "touch denied");
    owner.press_button(&request, &request.buttons[1].label);
    wait_for_progress(&daemon, &owner, "❌ Bash touch denied\n🔧 Read next");
}

#[test]
fn many_tool_calls_do_not_flood_chat() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    release_turn(&daemon, "中文");
    owner.send_text(&format!("{}say all done", "hold 中文\n".repeat(100)));
    wait_for_exact_text(&owner, "all done");
    assert!(telegram.state().get_history(&owner.address.chat).len() <= 2);
}

#[test]
fn tool_preview_is_truncated_at_grapheme_boundary() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("language = \"en\"\n[display]\ntool_max_len = 8"));
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &owner, "构建通过👨‍👩‍👧之后再说");
    // The eighth byte is inside 通, and the eighth character inside the family.
    wait_for_progress(&daemon, &owner, "Read 构建通过…");
}

#[test]
fn verbosity_is_per_chat() {
    let (telegram, daemon, _) = start_default();
    let [quiet, normal, verbose] = [1, 2, 3].map(|group| telegram.group_chat(group, OWNER));
    quiet.send_and_expect("/quiet", "answers only");
    verbose.send_and_expect("/verbose 2", "thinking");
    start_blocked_turn(&daemon, &quiet, "quiet");
    start_blocked_turn(&daemon, &normal, "usual");
    verbose.send_text("think aloud\nslow 600");
    wait_for_progress(&daemon, &verbose, "💭");
    wait_for_progress(&daemon, &normal, "Read usual");
    wait_until_processed(&quiet);
    assert_eq!(quiet.count_messages_containing("Working"), 0);
}

#[test]
fn answers_have_footer_and_name_prefix_and_no_reply_is_suppressed() {
    let (telegram, _daemon, _) =
        start_with(|builder| builder.config("[display]\nreply_footer = true\nname_prefix = \"Pal\""));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("cost 0.5\nsay first", "$0.50");
    let second = owner.send_and_expect("cost 0.25\nsay second", "second").text;
    assert!(
        second.starts_with("Pal\n") && second.contains("% of context") && second.ends_with("$0.25"),
        "{second}"
    );
    owner.send_text("say no_reply");
    owner.send_and_expect("/footer off", "no footer");
    owner.send_text("say third");
    wait_for_exact_text(&owner, "Pal\n\nthird");
    assert_eq!(owner.count_messages_containing("no_reply"), 0);
}

#[test]
fn stream_preview_can_be_disabled() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("language = \"en\"\n[stream_preview]\nenabled = false"));
    let owner = telegram.private_chat(OWNER);
    owner.send_text("think a first draft of the answer that is long enough\nhold one");
    assert!(!wait_for_progress(&daemon, &owner, "Read one").text.contains("a first draft"));
}
