//! Codex and ACP behaviour that the real agents cannot produce on a test machine, tested with shell scripts.

use std::fs;

use tetherline_fixtures::simulator::File;

use crate::harness::Harness;

const DRAWING_CODEX: &str = r#"
while read -r line; do
    case $line in
    *'"initialize"'*) echo '{"id":1,"result":{}}' ;;
    *'"thread/start"'*) echo '{"id":2,"result":{"thread":{"id":"T"}}}' ;;
    *'"turn/start"'*)
        echo '{"id":4,"result":{}}'
        echo '{"method":"item/completed","params":{"threadId":"T","item":{"type":"imageGeneration","savedPath":"'"$PWD"'/drawn.png"}}}'
        echo '{"method":"item/agentMessage/delta","params":{"threadId":"T","delta":"here it is"}}'
        echo '{"method":"turn/completed","params":{"threadId":"T","turn":{"status":"completed"}}}' ;;
    esac
done
"#;

const LISTING_ACP: &str = r#"
result() { echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$1"'}'; }
while read -r line; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"initialize"'*) result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"sessionCapabilities":{"list":{}}}}' ;;
    *'"session/list"'*) result '{"sessions":[{"sessionId":"OLD","cwd":"'"$PWD"'","title":"paint the shed"}]}' ;;
    *'"session/load"'*OLD*) loaded=loaded && result '{}' ;;
    *'"session/prompt"'*OLD*)
        echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"OLD","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"it was '$loaded'"}}}}'
        result '{"stopReason":"end_turn"}' ;;
    esac
done
"#;

#[test]
fn codex_desktop_binary_is_found_and_generated_image_is_sent() {
    let mut harness = Harness::build(|builder| builder.project_config("agent.type = 'codex'"));
    let bundle = harness.daemon.home().join("Applications/Codex.app/Contents/Resources");
    harness.daemon.install_script("codex", DRAWING_CODEX);
    fs::create_dir_all(&bundle).unwrap();
    fs::rename(harness.daemon.bin_dir().join("codex"), bundle.join("codex")).unwrap();
    let image = File::image("drawn").bytes;
    harness.daemon.write_work_file("drawn.png", &image);
    harness.daemon.start();
    harness.send_and_expect_answer("draw", "here it is");
    harness.owner_chat().wait_for_message("the image", |message| {
        message.file.as_ref().is_some_and(|file| file.bytes == image)
    });
}

#[test]
fn external_acp_session_is_listed_and_resumed() {
    let mut harness = Harness::build(|builder| {
        builder.project_config("agent.type = 'acp'").agent_options("cmd = 'lister'")
    });
    harness.daemon.install_script("lister", LISTING_ACP);
    harness.daemon.start();
    harness.owner_chat().send_and_expect("/sessions", "2. paint the shed");
    harness.owner_chat().send_and_expect("/resume 2", "paint the shed");
    harness.send_and_expect_answer("go on", "it was loaded");
}
