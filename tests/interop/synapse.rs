//! A whole conversation through the binary and a real Synapse.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tetherline_fixtures::agent_log::AgentLog;
use tetherline_fixtures::simulator::{File, reserve_port};
use tetherline_fixtures::wait::wait_until;
use tetherline_fixtures::{Daemon, install};
use tetherline_runtime::net::{Client, Method, Request, Response, percent_encode};

const BOT: &str = "@bot:test.localhost";

#[test]
fn approvals_files_backlog_and_threads_work_through_synapse() {
    let synapse = Synapse::start();
    let [bot, alice, bob] = ["bot", "alice", "bob"].map(|name| synapse.register(name));
    let platform = format!(
        "admin_from = '@alice:test.localhost'\n\
         platforms = [{{type = 'matrix', options = {{homeserver = '{}', access_token = '{}'}}}}]",
        synapse.url, bot.token
    );
    let mut daemon = Daemon::builder().project_config(&platform).start();
    daemon.wait_for_part("matrix", "up");
    let agent = AgentLog::in_home(&daemon.home());

    let declined = bob.create_room(&[BOT], json!([]));
    declined.wait_for_event(&daemon, "the bot to decline", |event| event["content"]["membership"] == "leave");

    // An app writes the first message before the invitation is answered.
    let room = alice.create_room(&[BOT], json!([]));
    room.send_text("run touch approved");
    let request = room.wait_for_text(&daemon, "touch approved");
    let reaction = json!({"rel_type": "m.annotation", "event_id": request["event_id"], "key": "1️⃣"});
    room.send_event("m.reaction", json!({"m.relates_to": reaction}));
    room.wait_for_text(&daemon, "tool said");
    assert!(daemon.work_dir().join("approved").exists());
    room.wait_for_event(&daemon, "the request to be marked", |event| {
        event["content"]["m.relates_to"] == json!({"rel_type": "m.replace", "event_id": request["event_id"]})
    });

    let image = File::image("dot.png").bytes;
    let upload = alice
        .send_request(Method::POST, "media/v3/upload", |request| request.bytes("image/png", image.clone()));
    let url = upload.json::<Value>().unwrap()["content_uri"].clone();
    room.send_event(
        "m.room.message",
        json!({"msgtype": "m.image", "body": "images", "filename": "dot.png", "url": url}),
    );
    room.wait_for_text(&daemon, "images: 1");

    daemon.expect_cli_success(&[
        "send",
        "--file",
        daemon.write_work_file("报告 1.txt", "contents").to_str().unwrap(),
    ]);
    let file = room.wait_for_text(&daemon, "报告 1.txt");
    let path = file["content"]["url"].as_str().unwrap().replace("mxc://", "client/v1/media/download/");
    assert_eq!(alice.send_request(Method::GET, &path, |request| request).text(), "contents");

    // The largest message, of the character that JSON doubles.
    daemon.write_work_file("long.md", "\"\\ ".repeat(6000) + "the-end");
    room.send_text("cat long.md");
    room.wait_for_text(&daemon, "the-end");

    // More than a sync holds, so that the gap has to be fetched.
    daemon.kill();
    room.send_text("say while-away");
    (0..55).for_each(|_| {
        drop(room.send_event("m.room.message", json!({"msgtype": "m.notice", "body": "noise"})))
    });
    daemon.start();
    room.wait_for_text(&daemon, "while-away");
    assert_eq!(
        (agent.count_prompts_containing("while-away"), agent.count_prompts_containing("touch approved")),
        (1, 1)
    );

    let group = alice.create_room(&[BOT, "@bob:test.localhost"], json!([]));
    bob.send_request(Method::POST, &format!("{}/join", group.path), |request| request.json(&json!({})));
    group.wait_for_event(&daemon, "the bot to join", |event| event["sender"] == BOT);
    let root = group.send_text("say not-for-the-bot");
    let mention = json!({
        "msgtype": "m.text",
        "body": format!("{BOT}: say in-thread"),
        "m.mentions": {"user_ids": [BOT]},
        "m.relates_to": {"rel_type": "m.thread", "event_id": root},
    });
    group.send_event("m.room.message", mention);
    assert_eq!(group.wait_for_text(&daemon, "in-thread")["content"]["m.relates_to"]["event_id"], root);
    assert_eq!(agent.count_prompts_containing("not-for-the-bot"), 0);

    let megolm = json!({"algorithm": "m.megolm.v1.aes-sha2"});
    let encrypted_room =
        alice.create_room(&[BOT], json!([{"type": "m.room.encryption", "state_key": "", "content": megolm}]));
    encrypted_room.send_event("m.room.encrypted", megolm);
    encrypted_room.wait_for_text(&daemon, "ncrypt");
}

struct Synapse {
    url: String,
    process: Child,
    _directory: tempfile::TempDir,
}

struct Account {
    url: String,
    token: String,
}

struct Room<'a> {
    account: &'a Account,
    path: String,
}

impl Synapse {
    fn start() -> Self {
        let python = install::install_python(&["matrix-synapse==1.167.1"]);
        let directory = tempfile::tempdir().unwrap();
        let port = reserve_port();
        let unlimited = json!({"per_second": 1000, "burst_count": 1000});
        // The two empty lists keep it from talking to any other server.
        let config = json!({
            "server_name": "test.localhost",
            "report_stats": false,
            "signing_key_path": "signing.key",
            "media_store_path": "media",
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "listeners": [{"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}],
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "enable_registration": true,
            "enable_registration_without_verification": true,
            "bcrypt_rounds": 4,
            "rc_registration": unlimited,
            "rc_message": unlimited,
        });
        std::fs::write(directory.path().join("hs.yaml"), config.to_string()).unwrap();
        let homeserver = || {
            let mut command = Command::new(&python);
            command
                .args(["-m", "synapse.app.homeserver", "-c", "hs.yaml"])
                .current_dir(&directory)
                .env_clear();
            command.stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        assert!(homeserver().arg("--generate-keys").status().unwrap().success());
        let synapse = Self {
            url: format!("http://127.0.0.1:{port}"),
            process: homeserver().spawn().unwrap(),
            _directory: directory,
        };
        wait_until("Synapse to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
        synapse
    }

    fn register(&self, name: &str) -> Account {
        let anonymous = Account { url: self.url.clone(), token: String::new() };
        let form =
            json!({"username": name, "password": "only-for-a-test", "auth": {"type": "m.login.dummy"}});
        let token = anonymous.send_json(Method::POST, "client/v3/register", form)["access_token"]
            .as_str()
            .unwrap()
            .to_owned();
        Account { token, ..anonymous }
    }
}

impl Drop for Synapse {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Account {
    fn send_request(
        &self,
        method: Method,
        path: &str,
        customize: impl FnOnce(Request) -> Request,
    ) -> Response {
        actix::System::new().block_on(async {
            let request = Client::default().request(method, format!("{}/_matrix/{path}", self.url));
            let request = if self.token.is_empty() { request } else { request.bearer(&self.token) };
            customize(request).send().await.unwrap().error_for_status().unwrap()
        })
    }

    fn send_json(&self, method: Method, path: &str, body: Value) -> Value {
        self.send_request(method, path, |request| request.json(&body)).json().unwrap()
    }

    fn create_room(&self, invitees: &[&str], state: Value) -> Room<'_> {
        let form = json!({"invite": invitees, "preset": "private_chat", "initial_state": state});
        let room = self.send_json(Method::POST, "client/v3/createRoom", form);
        Room {
            account: self,
            path: format!("client/v3/rooms/{}", percent_encode(room["room_id"].as_str().unwrap())),
        }
    }
}

impl Room<'_> {
    /// Returns the event's id.
    fn send_event(&self, kind: &str, content: Value) -> Value {
        let path = format!("{}/send/{kind}/{}", self.path, rand::random::<u64>());
        self.account.send_json(Method::PUT, &path, content)["event_id"].clone()
    }

    fn send_text(&self, text: &str) -> Value {
        self.send_event("m.room.message", json!({"msgtype": "m.text", "body": text, "m.mentions": {}}))
    }

    /// A message of the bot that is no progress notice.
    #[track_caller]
    fn wait_for_text(&self, daemon: &Daemon, text: &str) -> Value {
        self.wait_for_event(daemon, text, |event| {
            let body = event["content"]["body"].as_str().unwrap_or_default().replace('\u{2060}', "");
            event["sender"] == BOT && event["content"]["msgtype"] != "m.notice" && body.contains(text)
        })
    }

    #[track_caller]
    fn wait_for_event(
        &self,
        daemon: &Daemon,
        description: &str,
        predicate: impl Fn(&Value) -> bool,
    ) -> Value {
        daemon.wait_until(description, || {
            let path = format!("{}/messages?dir=b&limit=20", self.path);
            let page: Value =
                self.account.send_request(Method::GET, &path, |request| request).json().unwrap();
            page["chunk"].as_array()?.iter().find(|event| predicate(event)).cloned()
        })
    }
}
