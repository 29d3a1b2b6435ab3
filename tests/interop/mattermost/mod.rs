//! Validates the simulator against Mattermost's client library.

use tetherline_fixtures::platforms::mattermost::{Mattermost, TOKEN, format_post_id};
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, OWNER, Simulator};

use tetherline_fixtures::script::Script;

#[test]
fn vendor_client_interoperates_with_simulator() {
    let mattermost = Mattermost::start();
    let pins = ["@mattermost/client@11.9.0", "ws@8.23.4"];
    let bot = Script::start_node(&pins, "mattermost/client.cjs", &[mattermost.url(), TOKEN]);
    let owner = mattermost.private_chat(OWNER);
    let member = mattermost.group_chat(1, MEMBER);
    mattermost.state().wait_for_connection();

    let mention = member.send_text("hello");
    let answer = member.wait_for_text("edited: @tether hello in O");
    assert_eq!(answer.thread, Some(format_post_id(mention.id)));
    member.send_reaction(&answer, "✅");
    member.wait_for_text("reaction: white_check_mark");

    let file = File::new(MediaKind::File, "报告 1.txt", "text");
    owner.send_file(file.clone(), "a file");
    assert_eq!(owner.wait_for_file("报告"), file);

    mattermost.state().drop_connections();
    owner.send_text("while away");
    owner.wait_for_text("caught up: while away");
    bot.expect_success();
}
