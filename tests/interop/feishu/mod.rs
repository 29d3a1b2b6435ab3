//! Validates the simulator against Feishu's Python SDK.

use serde_json::{Value, json};
use tetherline_fixtures::platforms::feishu::{
    APP_ID, APP_SECRET, ENCRYPT_KEY, Feishu, FeishuCallback, VERIFICATION_TOKEN,
};
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{File, MEMBER, MediaKind, OWNER, Simulator, WebhookSimulator};
use tetherline_fixtures::wait::poll_until;

const SDK: &[&str] = &["lark-oapi==1.12.0"];

/// The SDK imports thousands of modules, which on a busy machine outlasts one ordinary wait.
fn wait_until_loaded(is_loaded: impl Fn() -> bool) {
    assert!((0..8).any(|_| poll_until(|| is_loaded().then_some(())).is_some()), "the SDK did not start");
}

#[test]
fn sdk_interoperates_with_simulator() {
    let feishu = Feishu::start();
    feishu.state().disable_rate_limits();
    let _bot = Script::start_python(SDK, "feishu/bot.py", &[&feishu.server.url, APP_ID, APP_SECRET]);
    wait_until_loaded(|| feishu.state().has_connection());
    let owner = feishu.private_chat(OWNER);
    let topic = feishu.group_chat(1, MEMBER).in_new_thread();

    owner.send_and_expect("你好 🦀", &format!("{} p2p 你好 🦀", owner.user));
    topic.send_and_expect("hello", "group @_user_1 hello ou_bot");
    assert_eq!((owner.count_messages_containing("你好"), feishu.reactions().len()), (1, 0));

    let question = owner.send_and_expect("ask", "Sure?");
    owner.press_button(&question, "Yes");
    poll_until(|| feishu.click_responses().pop()).expect("the click is acknowledged");
    owner.send_reply(&question, "really");
    owner.wait_for_text(&format!("chosen: yes by {}", owner.user));
    owner.wait_for_text("really app interactive");
    assert_eq!(feishu.click_responses()[0]["toast"]["content"], "thanks");

    assert_eq!(owner.send_and_expect("stream", "grown").previous_texts, ["…", "growing"]);
    for file in [File::image("image"), File::new(MediaKind::File, "报告 1.txt", "text")] {
        owner.send_file(file.clone(), "");
        owner.wait_for_message("the file back", |message| message.file.as_ref() == Some(&file));
    }
    feishu.state().wait_for_counter("acks", 8);
    feishu.state().wait_for_counter("pings", 1);
    assert_eq!(feishu.state().violations(), [""; 0]);
}

#[test]
fn sdk_decrypts_callbacks_and_rejects_forgeries() {
    let feishu = FeishuCallback::start();
    let genuine = feishu.build_requests(&feishu.private_chat(OWNER).draft_event("你好 🦀")).remove(0);
    let callbacks: Value =
        [genuine.clone()].iter().chain(&genuine.build_forgeries()).map(|request| request.to_json()).collect();
    let results_file = tempfile::NamedTempFile::new().unwrap();
    let arguments =
        [ENCRYPT_KEY, VERIFICATION_TOKEN, &callbacks.to_string(), results_file.path().to_str().unwrap()];
    let _oracle = Script::start_python(SDK, "feishu/callbacks.py", &arguments);
    let read = || serde_json::from_slice::<Value>(&std::fs::read(&results_file).unwrap()).ok();
    wait_until_loaded(|| read().is_some());
    assert_eq!(read().unwrap(), json!(["你好 🦀", null, null, null]));
}
