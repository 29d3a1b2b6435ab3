//! Validates the simulator against discord.py, and the adapter's requests against discord-api-types.

use std::process::Command;

use serde_json::json;
use tetherline_fixtures::platforms::discord::Discord;
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{
    ChatAddress, ChatClient, File, MediaKind, OWNER, OutboundFrame, Simulator,
};
use tetherline_fixtures::{Daemon, install};

#[test]
fn discord_py_interoperates_with_simulator() {
    let discord = Discord::start();
    let client =
        Script::start_python(&["discord.py==2.7.1"], "discord/client.py", &[&discord.options().to_string()]);
    let channel = discord.group_chat(1, OWNER);
    let simulator_state = discord.state();
    simulator_state.wait_for_counter("identifies", 1);
    discord.inject_frame(OutboundFrame::Json(json!({"op": 7, "d": null})));
    simulator_state.wait_for_counter("resumes", 1);
    let thread = Some(Discord::get_message_id(
        &channel.send_file(File::new(MediaKind::File, "a.txt", "apples"), "read"),
    ));
    let thread = ChatClient { address: ChatAddress { thread, ..channel.address.clone() }, ..channel.clone() };
    thread.press_button(&thread.wait_for_text("heard apples"), "Go");
    assert!(thread.wait_for_text("tapped v").buttons.is_empty());
    discord.send_slash_command(&thread.draft_event("/mode plan"));
    assert_eq!(thread.wait_for_file("notes.txt").bytes, b"words");
    client.expect_success();
    assert_eq!((simulator_state.violations(), discord.callbacks().len()), (Vec::new(), 2));
}

#[test]
fn adapter_requests_match_documented_types() {
    let packages = install::install_npm(&["discord-api-types@0.38.64", "typescript@7.1.2"]);
    let discord = Discord::start();
    let daemon = Daemon::with_platform(&discord).platform_options("thread_isolation = true").start();
    let owner = discord.private_chat(OWNER);
    let channel = discord.group_chat(1, OWNER);
    channel.send_and_expect("/whoami", &owner.user);
    discord.send_slash_command(&owner.draft_event("/status"));
    owner.send_text("run echo hi");
    owner.press_button(&owner.wait_for_button("Allow"), "Allow");
    owner.wait_for_text("tool said: hi");
    let file = daemon.write_work_file("notes.txt", "words");
    daemon.expect_cli_success(&["send", "--chat-id", &owner.address.chat, "--file", file.to_str().unwrap()]);
    owner.wait_for_file("notes.txt");

    let mut source =
        format!("import type * as api from '{}/node_modules/discord-api-types/v10';\n", packages.display());
    for (method, path, body) in discord.calls().into_iter().filter(|(.., body)| !body.is_null()) {
        let kind = match (method.as_str(), path.rsplit('/').next().unwrap()) {
            ("PUT", "commands") => "PutAPIApplicationCommands",
            ("POST", "messages") => "PostAPIChannelMessage",
            ("POST", "threads") => "PostAPIChannelMessagesThreads",
            ("POST", "callback") => "PostAPIInteractionCallback",
            _ => "PatchAPIChannelMessage",
        };
        source += &format!("({body}) satisfies api.REST{kind}JSONBody;\n");
    }
    let checked = Command::new(packages.join("node_modules/.bin/tsc"))
        .args(["--noEmit", "--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs"])
        .arg(daemon.write_work_file("requests.ts", source))
        .output()
        .unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stdout));
}
