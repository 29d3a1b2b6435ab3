//! Validates the simulator against aiocqhttp, since OneBot has no vendor client.

use tetherline_fixtures::platforms::qq::{BOT_ID, QqReverse, TOKEN};
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{File, MEMBER, OWNER, Simulator};

#[test]
fn aiocqhttp_interoperates_with_simulator() {
    let qq = QqReverse::start();
    let _bot = Script::start_python(&["aiocqhttp==1.4.4"], "qq/bot.py", &[&qq.port.to_string(), TOKEN]);
    let owner = qq.private_chat(OWNER);
    let group = qq.group_chat(1, MEMBER);

    let text = "你好 [CQ:at,qq=all] &amp;";
    let answer = owner.send_and_expect(text, &format!("{} private text={text} 1404", owner.user));
    group.send_and_expect("hello", &format!("group at={BOT_ID} text= hello"));
    owner.send_reply(&answer, "really");
    owner.wait_for_text(&format!("quotes {BOT_ID} text=really"));
    owner.send_file(File::image("a.png"), "");
    owner.wait_for_text("?a=1,2&b");
    assert_eq!(qq.state().violations(), [""; 0]);
}
