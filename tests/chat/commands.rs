//! Every command's output, as a snapshot in each language, and the page that lists them.

use std::fmt::Write;

use crate::support::*;

/// Each scenario has a chat of its own. Each input is paired with its expected reply count.
#[rustfmt::skip]
const SCENARIOS: &[&[(&str, usize)]] = &[
    &[("/help", 1), ("/help new", 1), ("/whoami", 1), ("/version", 1), ("/pair", 1), ("/status", 1), ("/history", 1),
      ("/stop", 1), ("/interrupt", 1), ("/queue", 1), ("/deny", 1), ("/compact", 1), ("/diff", 1), ("/undo", 1)],
    &[("say first answer", 1), ("/name Apples", 1), ("/current", 1), ("/history", 1), ("/search FIRST", 1), ("/usage", 1),
      ("/compact", 1), ("/handoff", 1), ("/fork", 1), ("/new Pears", 1), ("/say apples say again", 1), ("/list", 1),
      ("/switch apples", 1), ("/list 9", 1), ("/switch plums", 1), ("/delete pears", 1), ("/new --nonsense", 1)],
    &[("/mode", 1), ("/mode plan", 1), ("/model", 1), ("/model opus", 1), ("/effort", 1), ("/effort low", 1), ("/sandbox", 1),
      ("/agent", 1), ("/agent claude", 1), ("/quiet", 1), ("/verbose", 1), ("/footer", 1), ("/lang", 1), ("/allow", 1),
      ("/allow Bash", 1), ("/allow none", 1)],
    &[("run touch file", 1), ("say later", 1), ("/ps say and this", 1), ("/status", 1), ("/queue", 1), ("/queue cancel 1", 1),
      ("say cleared", 1), ("/stop", 1), ("ask", 1), ("2", 1), ("fail 401", 1), ("crash", 1)],
    &[("/projects", 1), ("/project demo", 1), ("/project other", 1), ("/dir", 1), ("/dir nowhere", 1), ("/file nothing.txt", 1),
      ("/shell echo hello", 1), ("/provider", 1), ("/provider add glm made-up-key", 1), ("/provider", 1), ("/provider glm", 1),
      ("/provider clear", 1), ("/provider remove glm", 1)],
    &[("/cron", 1), ("/timer", 1), ("/ctl", 1), ("/ctl health", 1), ("/ctl attachlog", 1), ("/ctl show x", 1), ("/ctl sendimage nothing.png", 1)],
];

/// Replaces IDs, paths and times, which differ between runs, with placeholders.
fn normalize_output(daemon: &Daemon, names: &mut Vec<(String, String)>, text: &str) -> String {
    let db = tetherline_store::open_read_only(&daemon.data_dir()).unwrap();
    let sql = "SELECT id, 'SESSION' FROM conversations UNION SELECT id, 'REQUEST' FROM asks
        UNION SELECT agent_session, 'UUID' FROM conversations WHERE agent_session IS NOT NULL";
    names.extend(
        tetherline_store::sql::query_all(&db, sql, [], |row| Ok((row.get(0)?, row.get(1)?))).unwrap(),
    );
    let text =
        names.iter().fold(text.replace(daemon.root().to_str().unwrap(), ""), |text, (id, placeholder)| {
            text.replace(id, placeholder)
        });
    let is_date = |line: &str| line.as_bytes().get(2) == Some(&b'-') && line.starts_with(char::is_numeric);
    let lines = text.lines().map(|line| {
        if is_date(line) { format!("TIME ·{}", line.split_once('·').unwrap().1) } else { line.to_owned() }
    });
    lines
        .filter(|line| !line.starts_with("Live agents") && !line.starts_with("运行中的智能体"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn record_transcript(language: &str) -> String {
    let owners: Vec<_> = EXTRA_MEMBERS
        .map(|user_number| Telegram::start().user_id(user_number))
        .take(SCENARIOS.len())
        .collect();
    let config = format!("language = \"{language}\"\n[display]\nmode = \"quiet\"");
    let (telegram, daemon, _) = start_with(|builder| {
        builder.config(&config).project_config(&format!("admin_from = \"{}\"", owners.join(",")))
    });
    let mut transcript = String::new();
    let mut names = Vec::new();
    for (scenario, user_number) in SCENARIOS.iter().zip(EXTRA_MEMBERS) {
        let client = telegram.private_chat(user_number);
        for (line, count) in *scenario {
            let sent_event = client.send_text(line);
            let replies = || {
                Some(
                    client
                        .messages()
                        .into_iter()
                        .filter(|message| message.id > sent_event.id)
                        .collect::<Vec<_>>(),
                )
                .filter(|messages| messages.len() >= *count)
            };
            writeln!(transcript, "> {line}").unwrap();
            for reply in telegram.state().wait_until(&format!("the reply to {line}"), replies) {
                let buttons: String =
                    reply.buttons.iter().map(|button| format!("[{}] ", button.label)).collect();
                writeln!(
                    transcript,
                    "{}\n",
                    normalize_output(&daemon, &mut names, format!("{}\n{buttons}", reply.text).trim_end())
                )
                .unwrap();
            }
        }
    }
    transcript
}

#[test]
fn english() {
    insta::assert_snapshot!(record_transcript("en"));
}

#[test]
fn chinese() {
    insta::assert_snapshot!(record_transcript("zh"));
}

#[test]
fn commands_page_matches_command_registry() {
    let path = &tetherline_fixtures::get_project_path("docs/commands.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, tables) =
        page.split_once("<!-- Generated: UPDATE_DOCS=1 cargo test --test chat page -->\n").unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(
            path,
            page.strip_suffix(tables).unwrap_or(introduction).to_owned()
                + &tetherline_hub::format_command_reference(),
        )
        .unwrap();
    }
    assert_eq!(tables, tetherline_hub::format_command_reference());
}

#[test]
fn paste_continuation_is_not_parsed_as_command() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    let first = owner.draft_event(&"notebook ".repeat(440));
    telegram.deliver(&first);
    for text in ["!touch pasted", "/usr/lib/libc.so"] {
        telegram.deliver(&Event { timestamp_ms: first.timestamp_ms, ..owner.draft_event(text) });
    }
    daemon.wait_until("every piece", || {
        (agent_log.count_prompts_containing("!touch pasted") + agent_log.count_prompts_containing("/usr/lib")
            == 2)
            .then_some(())
    });
    assert!(!daemon.work_dir().join("pasted").exists());
}

#[test]
fn command_attachments_are_forwarded_or_rejected() {
    let (telegram, _daemon, _) =
        start_with(|builder| builder.config("commands = [{ name = 'look', prompt = 'images' }]"));
    let owner = telegram.private_chat(OWNER);
    for caption in ["/look", "/ps images", "/new --project demo images"] {
        owner.wait_for_text_after(&owner.send_file(File::image("shot.png"), caption), "images: 1");
    }
    owner.wait_for_text_after(&owner.send_file(File::image("shot.png"), "/status"), "takes no files");
}

#[test]
fn shell_command_is_killed_by_stop_and_by_shutdown() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let is_sleep_running =
        |daemon: &Daemon| daemon.list_processes().iter().any(|(_, line)| line.starts_with("sleep 600"));
    for by_chat in [true, false] {
        owner.send_text("!sleep 600; true");
        daemon.wait_until("the command", || is_sleep_running(&daemon).then_some(()));
        if by_chat {
            owner.send_and_expect("/stop", "Stopped");
        } else {
            daemon.stop();
        }
        daemon.wait_until("its end", || (!is_sleep_running(&daemon)).then_some(()));
    }
    assert_eq!(owner.count_messages_containing("Nothing is running"), 0);
}

#[test]
fn api_key_in_malformed_command_is_not_audited() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    for line in ["/provider set relay sk-not-for-the-log", "/provider sk-not-for-the-log"] {
        owner.send_and_expect(line, "/provider");
    }
    assert!(!daemon.expect_cli_success(&["audit"]).contains("sk-not"));
}

#[test]
fn secret_is_redacted_before_truncation() {
    let key = format!("sk-{}", "long".repeat(20));
    let (telegram, _daemon, _) =
        start_with(|builder| builder.config(&format!("providers = [{{ name = 'p', api_key = '{key}' }}]")));
    let owner = telegram.private_chat(OWNER);
    for command in ["/name", "/switch", "/mode"] {
        let reply = owner.send_and_expect(&format!("{command} the {key}"), "the ").text;
        assert!(!reply.contains("longlong"), "{reply}");
    }
}

#[test]
fn stale_command_with_api_key_is_rejected() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/whoami", "owner");
    let old = owner.draft_event("/provider add late sk-from-yesterday");
    daemon.advance_clock(2 * HOUR);
    telegram.deliver(&old);
    owner.wait_for_text("Send it again");
    assert!(!std::fs::read_to_string(daemon.config_path()).unwrap().contains("from-yesterday"));
}
