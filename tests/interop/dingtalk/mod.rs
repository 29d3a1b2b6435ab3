//! Validates the simulator against DingTalk's Python SDK.

use tetherline_fixtures::platforms::dingtalk::{CLIENT_ID, CLIENT_SECRET, DingTalk, OWN_TEMPLATE};
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{File, MEMBER, OWNER, Simulator};

#[test]
fn sdk_interoperates_with_simulator() {
    let dingtalk = DingTalk::start();
    let arguments = [&dingtalk.server.url, CLIENT_ID, CLIENT_SECRET, OWN_TEMPLATE];
    let _bot = Script::start_python(&["dingtalk-stream==0.24.3"], "dingtalk/bot.py", &arguments);
    let owner = dingtalk.private_chat(OWNER);
    let group = dingtalk.group_chat(1, MEMBER);

    owner.send_and_expect("你好 🦀", &format!("{} 1 你好 🦀", owner.user));
    group.send_and_expect("hello", &format!("{} 2 hello", group.user));
    for client in [&owner, &group] {
        client.press_button(&client.send_and_expect("ask", "Sure?"), "Yes");
        assert_eq!(client.wait_for_text(&format!("chosen: yes by {}", client.user)).buttons, []);
        assert_eq!(client.send_and_expect("stream", "grown").previous_texts, ["", "growing"]);
    }
    let image = File::image("a.png");
    owner.send_file(image.clone(), "look");
    owner.wait_for_text(&format!("look: {} bytes as @", image.bytes.len()));

    dingtalk.push_system("ping");
    dingtalk.state().wait_for_counter("acks", 10);
    assert_eq!(dingtalk.state().violations(), [""; 0]);
}
