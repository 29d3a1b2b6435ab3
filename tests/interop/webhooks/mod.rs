//! Validates the WeCom, LINE, WhatsApp, Teams and Google Chat simulators against the vendors' SDKs. Each
//! script parses the simulator's events, calls its API, and checks the adapter's requests where it can.

use serde_json::{Value, json};
use tetherline_fixtures::Daemon;
use tetherline_fixtures::platforms::googlechat::{GoogleChat, GoogleChatWebhook};
use tetherline_fixtures::platforms::line::Line;
use tetherline_fixtures::platforms::teams::Teams;
use tetherline_fixtures::platforms::wecom::{WeComApp, WeComBot};
use tetherline_fixtures::platforms::whatsapp::WhatsApp;
use tetherline_fixtures::script::Script;
use tetherline_fixtures::simulator::{
    BotMessage, Button, ChatClient, Event, File, MEMBER, MediaKind, Message, OWNER, QuotedMessage, Simulator,
    UserAction, WebhookRequest, WebhookSimulator,
};

const SAMPLE_TEXT: &str = "a < b ]]> 你好 🦀";

#[test]
fn line_sdk_accepts_simulator_and_adapter() {
    let line = Line::start();
    let mut events = build_sample_events(&line.private_chat(OWNER), "tap");
    events.push(line.group_chat(1, OWNER).draft_event(SAMPLE_TEXT));
    let input = json!({"callbacks": serialize_callbacks(&line, &events), "user": line.user_id(OWNER)});
    assert_oracle_passes(
        start_python_oracle("line_judge.py", &["line-bot-sdk==3.28.0"], &line, input),
        &line,
    );
    assert_eq!(line.private_chat(OWNER).texts(), ["replied", "pushed"]);
    assert_eq!(line.private_chat(OWNER).wait_for_text("pushed").buttons[0].label, "Go");

    let line = Line::start();
    send_sample_messages(&line);
    assert_oracle_passes(
        start_python_oracle(
            "line_judge.py",
            &["line-bot-sdk==3.28.0"],
            &line,
            json!({"calls": line.rest.calls()}),
        ),
        &line,
    );
}

#[test]
fn pywa_accepts_whatsapp_simulator() {
    let whatsapp = WhatsApp::start();
    let mut events = build_sample_events(&whatsapp.private_chat(OWNER), "tap");
    events.push(whatsapp.private_chat(MEMBER).draft_event(SAMPLE_TEXT));
    let input = json!({"callbacks": serialize_callbacks(&whatsapp, &events)});
    assert_oracle_passes(
        start_python_oracle("whatsapp_judge.py", &["pywa==4.5.0"], &whatsapp, input),
        &whatsapp,
    );
    let owner = whatsapp.private_chat(OWNER);
    assert_eq!(owner.wait_for_text("pick").buttons[0].label, "First");
    assert_eq!(owner.wait_for_text("choose").buttons[0].label, "Go");
    assert_eq!(owner.wait_for_file("notes.txt").bytes, b"words");
    whatsapp.private_chat(MEMBER).wait_for_text("no number");
}

#[test]
fn teams_sdk_accepts_simulator_and_adapter() {
    let pins = ["api", "apps", "cards", "common"].map(|part| format!("microsoft-teams-{part}==2.1.1"));
    let pins = pins.each_ref().map(String::as_str);
    let teams = Teams::start();
    let action = json!({"type": "Action.Execute", "title": "Go", "verb": "press", "data": {"button": "tap"}});
    let mut events = build_sample_events(&teams.private_chat(OWNER), &action.to_string());
    let thread = teams.group_chat(1, OWNER).in_new_thread();
    events.push(thread.draft_event(SAMPLE_TEXT));
    assert_oracle_passes(
        start_python_oracle(
            "teams_judge.py",
            &pins,
            &teams,
            json!({"callbacks": serialize_callbacks(&teams, &events)}),
        ),
        &teams,
    );
    assert_eq!(thread.wait_for_text("edited").previous_texts, ["sent"]);
    assert_eq!(thread.count_messages_containing("deleted"), 0);

    let teams = Teams::start();
    send_sample_messages(&teams);
    assert_oracle_passes(
        start_python_oracle("teams_judge.py", &pins, &teams, json!({"calls": teams.rest.calls()})),
        &teams,
    );
}

#[test]
fn google_client_accepts_simulator_and_adapter() {
    let pins = &[
        "google-api-python-client==2.204.1",
        "google-auth==2.63.8",
        "PyJWT==2.16.0",
        "cryptography==51.0.1",
    ];
    let chat = GoogleChat::start();
    let action = json!({"function": "press", "parameters": [{"key": "button", "value": "tap"}]});
    let thread = chat.group_chat(1, OWNER).in_new_thread();
    build_sample_events(&chat.private_chat(OWNER), &action.to_string())
        .iter()
        .for_each(|event| chat.deliver(event));
    thread.send_text(SAMPLE_TEXT);
    let webhook = GoogleChatWebhook::start();
    let input = json!({"callbacks": serialize_callbacks(&webhook, &[thread.draft_event(SAMPLE_TEXT)]), "audience": webhook.options()["project_number"]});
    assert_oracle_passes(start_python_oracle("googlechat_judge.py", pins, &chat, input), &chat);
    assert_eq!(thread.wait_for_text("edited").previous_texts, ["sent"]);
    assert_eq!(chat.group_chat(1, OWNER).wait_for_file("notes.txt").bytes, b"words");

    let chat = GoogleChat::start();
    send_sample_messages(&chat);
    assert_oracle_passes(
        start_python_oracle("googlechat_judge.py", pins, &chat, json!({"calls": chat.rest.calls()})),
        &chat,
    );
}

#[test]
fn wecom_sdk_and_wechatpy_accept_app_simulator() {
    let app = WeComApp::start();
    let owner = app.private_chat(OWNER);
    let mut signed = serialize_callbacks(&app, &build_sample_events(&owner, "tap"));
    assert_oracle_passes(
        start_python_oracle(
            "wecom_judge.py",
            &["wechatpy==1.8.18", "cryptography==51.0.1"],
            &app,
            json!({"callbacks": signed}),
        ),
        &app,
    );
    assert_eq!(owner.texts(), ["plain", "bold", ""]);
    assert_eq!(owner.wait_for_file("notes.txt").bytes, b"words");

    signed.truncate(1);
    assert_oracle_passes(
        start_node_oracle(
            &app,
            json!({"callbacks": signed, "url_check": WeComApp::build_url_verification("echo").to_json()}),
        ),
        &app,
    );
}

#[test]
fn wecom_sdk_interoperates_with_bot_simulator() {
    let bot = WeComBot::start();
    let sdk = start_node_oracle(&bot, json!({}));
    let client = bot.group_chat(1, OWNER);
    client.send_text("hello");
    assert_eq!(client.wait_for_text("heard @Tether hello").previous_texts, ["thinking"]);
    client.press_button(&client.wait_for_button("Go"), "Go");
    client.wait_for_text("pressed tap");
    assert_eq!(bot.card_titles(), ["done"]);
    let file = File::new(MediaKind::File, "报告 1.bin", vec![7; 600_000]);
    bot.private_chat(OWNER).send_file(file.clone(), "");
    assert_eq!(bot.private_chat(OWNER).wait_for_file("报告"), file);
    bot.evict_subscriber();
    assert_oracle_passes(sdk, &bot);
}

/// A text with a quote, an image, a voice note, a file and a press, in that order.
fn build_sample_events(client: &ChatClient, button_data: &str) -> Vec<Event> {
    let bot_message = BotMessage { id: 900, text: "earlier".into(), ..BotMessage::default() };
    let quoting = Message {
        text: SAMPLE_TEXT.into(),
        quote: Some(QuotedMessage::from(&bot_message)),
        ..Message::default()
    };
    let files = [File::image("a.png"), File::voice(""), File::new(MediaKind::File, "a.txt", "words")];
    let messages =
        [quoting].into_iter().chain(files.map(|file| Message { file: Some(file), ..Message::default() }));
    let press = UserAction::Press {
        on: bot_message,
        button: Button { label: "Go".into(), data: button_data.into() },
    };
    messages
        .map(UserAction::Message)
        .chain([press])
        .map(|action| Event { action, ..client.draft_event("") })
        .collect()
}

fn serialize_callbacks(simulator: &impl WebhookSimulator, events: &[Event]) -> Vec<Value> {
    events
        .iter()
        .flat_map(|event| simulator.build_requests(event))
        .map(|request| WebhookRequest::to_json(&request))
        .collect()
}

/// Has the adapter send text, buttons, an image and a file.
fn send_sample_messages(simulator: &dyn Simulator) {
    let daemon = Daemon::with_platform(simulator).start();
    let owner = ChatClient::new_private(simulator, OWNER);
    for client in [&owner, &ChatClient::new_group(simulator, 1, OWNER)] {
        client.send_text("run echo hi");
        client.press_button(&client.wait_for_button("Allow"), "Allow");
        client.wait_for_text("tool said: hi");
    }
    for file in [File::image("chart.png"), File::new(MediaKind::File, "notes.txt", "words")] {
        let path = daemon.write_work_file(&file.name, &file.bytes);
        daemon.expect_cli_success(&["send", "--open-id", &owner.user, "--file", path.to_str().unwrap()]);
        owner.wait_for_file(&file.name);
    }
}

fn start_python_oracle(script: &str, pins: &[&str], simulator: &dyn Simulator, input: Value) -> Script {
    Script::start_python(pins, &format!("webhooks/{script}"), &[&build_script_input(simulator, input)])
}

fn start_node_oracle(simulator: &dyn Simulator, input: Value) -> Script {
    Script::start_node(
        &["@wecom/aibot-node-sdk@1.0.7"],
        "webhooks/wecom_judge.cjs",
        &[&build_script_input(simulator, input)],
    )
}

fn build_script_input(simulator: &dyn Simulator, mut input: Value) -> String {
    (input["options"], input["words"]) = (simulator.options(), SAMPLE_TEXT.into());
    input.to_string()
}

#[track_caller]
fn assert_oracle_passes(oracle: Script, simulator: &dyn Simulator) {
    oracle.expect_success();
    assert_eq!(simulator.state().violations(), [""; 0]);
}
