//! Validates the simulator against Tencent's client.

use std::process::Command;

use tetherline_fixtures::install;
use tetherline_fixtures::platforms::weixin::WeChat;
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{File, MediaKind, OWNER, Simulator};

const SDK: &str = "@tencent-weixin/openclaw-weixin@2.4.9";

#[test]
fn sdk_signs_in_and_interoperates_with_simulator() {
    // Skips the peer dependency, which is the whole host application of this plugin.
    let installed = install::install_once("npm-alone", &[SDK], |directory| {
        let mut npm = Command::new("npm");
        let output = npm
            .args(["install", "--legacy-peer-deps", "--no-audit", "--prefix", ".", SDK])
            .current_dir(directory)
            .output()?;
        anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    });
    let wechat = WeChat::start();
    let temp_directory = tempfile::tempdir().unwrap();
    wechat.script_login(&["scaned"]);
    let directories = [temp_directory.path(), &installed].map(|directory| directory.to_str().unwrap());
    let bot =
        Script::start_node(&[], "weixin/bot.cjs", &[&wechat.server.url, directories[0], directories[1]]);
    let owner = wechat.private_chat(OWNER);

    let answer = owner.send_and_expect("你好 🦀", "你好 🦀 9223497859325791");
    assert!(answer.text.ends_with(&format!("001 {}", owner.user)), "{answer}");
    owner.wait_for_activity_indicator();
    for file in [File::image("media"), File::new(MediaKind::File, "报告 1.txt", "text")] {
        owner.send_file(file.clone(), "");
        owner.wait_for_message("the file back", |message| message.file.as_ref() == Some(&file));
    }
    wechat.set_sends_per_message(0);
    owner.send_text("refused");
    owner.wait_for_rejections(1);
    wechat.expire_login();

    let printed = bot.expect_success();
    assert!(printed.contains("ret=-2") && printed.contains("poll: -14"), "{printed}");
    assert_eq!(wechat.state().violations(), [""; 0]);
}
