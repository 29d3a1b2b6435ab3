//! Several sessions and projects in one chat.

use crate::support::*;

#[test]
fn background_turn_continues_and_reply_targets_its_session() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new alpha", "New session alpha");
    start_blocked_turn(&daemon, &owner, "first");
    owner.send_and_expect("/new beta", "New session beta");
    owner.send_and_expect("say in beta", "in beta");
    owner.send_and_expect("/status alpha", "Working");
    release_turn(&daemon, "first");
    let labelled = owner.wait_for_text("\n\nfirst done");
    assert!(labelled.text.starts_with("[alpha · "), "{labelled}");
    assert!(
        owner
            .wait_for_text_after(&owner.send_reply(&labelled, "say follow-up"), "follow-up")
            .text
            .starts_with("[alpha")
    );
    assert!(owner.send_and_expect("/say alpha recall", "recall:").text.contains("follow-up"));
    assert!(
        agent_log.prompts()[2].text.contains("> ") && agent_log.prompts()[2].text.contains("first done"),
        "the quote is context"
    );
    assert_eq!(owner.send_and_expect("recall", "recall:").text, "recall: say in beta");
}

#[test]
fn sessions_are_selected_by_number_name_or_id_after_restart() {
    let (telegram, mut daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say apples", "apples");
    let apples = get_session_id(&owner);
    owner.send_and_expect("/new Pears", "New session");
    owner.send_and_expect("say pears", "pears");
    restart_gracefully(&mut daemon);
    assert!(owner.send_and_expect("/list", "Sessions").text.contains("2. say apples"));
    for (name, remembered) in [("2", "apples"), ("pears", "pears"), (&apples[..4], "apples")] {
        owner.send_and_expect(&format!("/switch {name}"), "Now in");
        assert!(
            owner.send_and_expect("recall", "recall:").text.starts_with(&format!("recall: say {remembered}"))
        );
    }
}

#[test]
fn new_command_starts_agent_before_first_prompt() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new", "New session");
    daemon.wait_until("the agent", || agent_log.starts().pop());
    owner.send_and_expect("say hello", "hello");
    assert_eq!(agent_log.starts().len(), 1);
}

#[test]
fn members_cannot_access_other_members_sessions() {
    let (telegram, _daemon, _) = start_default();
    let member = telegram.private_chat(MEMBER);
    let colleague = telegram.private_chat(EXTRA_MEMBERS.start);
    let owner = telegram.private_chat(OWNER);
    member.send_and_expect("say private matter", "private matter");
    let id = get_session_id(&member);
    for line in ["/switch ID", "/say ID recall", "/status ID", "/stop ID", "/delete ID"] {
        colleague.send_and_expect(&line.replace("ID", &id), "There is no session");
    }
    colleague.send_and_expect("/search private", "Nothing found");
    colleague.send_and_expect("/list", "Sessions");
    owner.send_and_expect("/ctl sessions", &id);
    owner.send_and_expect(&format!("/ctl show {id}"), "allow_read_all_sessions");
    assert_eq!(
        colleague.count_messages_containing("private matter")
            + owner.count_messages_containing("private matter"),
        0
    );
}

#[test]
fn owner_can_read_and_stop_other_sessions_when_allowed() {
    let (telegram, daemon, _) =
        start_with(|builder| builder.config("[owner]\nallow_read_all_sessions = true"));
    let member = telegram.private_chat(MEMBER);
    let owner = telegram.private_chat(OWNER);
    start_blocked_turn(&daemon, &member, "forever");
    let id = get_session_id(&member);
    owner.send_and_expect(&format!("/ctl show {id}"), "hold forever");
    owner.send_and_expect(&format!("/stop {id}"), "Stopped");
    member.wait_for_text("interrupted by");
}

#[test]
fn projects_share_bot_connection_with_separate_allow_lists() {
    let telegram = Telegram::start();
    let only_owner = format!("allow_from = \"{}\"", telegram.user_id(OWNER));
    let builder = Daemon::with_platform(&telegram)
        .config("language = \"en\"")
        .add_project("site")
        .with_platform(&telegram)
        .platform_options(&only_owner);
    let daemon = builder.agent_options("env = { PLACE = \"site\" }").start();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    owner.send_and_expect("env CC_PROJECT", "env: demo");
    owner.send_and_expect("/new --project site env PLACE", "env: site");
    owner.wait_for_text_after(
        &owner.press_button(&owner.send_and_expect("项目", "You are in project site"), "demo"),
        "Now in",
    );
    owner.send_and_expect("recall", "recall: env CC_PROJECT");
    member.send_and_expect("/project site", "There is no project");
    owner.send_and_expect("/doctor", "reaches past one project");
    let parts = daemon.get_status()["parts"].as_array().unwrap().clone();
    assert_eq!(parts.iter().filter(|part| part["name"].as_str().unwrap().starts_with("telegram")).count(), 1);
}

#[test]
fn owner_can_use_other_or_scratch_directory() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    daemon.write_work_file("子 目录/file", "");
    owner.send_and_expect("/dir \"子 目录\"", "New session");
    owner.send_and_expect("say there", "there");
    owner.send_and_expect("/new —scratch say scratch work", "New session");
    owner.wait_for_message("the answer", |message| message.text == "scratch work");
    let dirs: Vec<_> = agent_log.starts().into_iter().map(|start| start.cwd).collect();
    assert!(
        dirs[0].ends_with("work/子 目录") && dirs[1].starts_with(daemon.data_dir().join("scratch")),
        "{dirs:?}"
    );
}

#[test]
fn search_finds_indexed_and_recent_text_but_not_deleted_sessions() {
    let (telegram, mut daemon, _) = start_with(|builder| builder.config("language = \"en\""));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say the \"Quoted\" 数据库迁移 plan", "plan");
    restart_gracefully(&mut daemon);
    owner.send_and_expect("say a later 迁移", "later");
    assert_eq!(owner.send_and_expect("/search 迁移", "Found").text.lines().count(), 5);
    for phrase in ["\"quoted\" 数", "数据库"] {
        assert_eq!(owner.send_and_expect(&format!("/search {phrase}"), "Found").text.lines().count(), 3);
    }
    owner.send_and_expect("/search % OR *", "Nothing found");
    owner.send_and_expect("/delete 1", "Deleted");
    wait_for_agent_count(&daemon, 0);
    owner.send_and_expect("/search 数据库", "Nothing found");
}

#[test]
fn fork_creates_new_agent_session_and_handoff_stops_agent() {
    let (telegram, daemon, agent_log) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say trunk", "trunk");
    owner.send_and_expect("/fork branch", "Branched");
    owner.send_and_expect("recall", "recall: say trunk");
    let sessions: Vec<_> = agent_log.prompts().into_iter().map(|prompt| prompt.session).collect();
    assert_ne!(sessions[0], sessions[1]);
    owner.send_and_expect("/handoff", &format!("--resume {}", sessions[1]));
    wait_for_agent_count(&daemon, 0);
}

#[test]
fn cli_lists_shows_and_exports_sessions() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new Notes", "New session");
    release_turn(&daemon, "read");
    owner.send_text("hold read\nsay all read");
    wait_for_exact_text(&owner, "all read");
    let id = get_session_id(&owner);
    let listed = daemon.expect_cli_success(&["sessions"]);
    assert!(listed.starts_with(&id) && listed.trim_end().ends_with("Notes"), "{listed}");
    let show_output = daemon.expect_cli_success(&["sessions", "show", "notes"]);
    let exported = daemon.expect_cli_success(&["sessions", "export", &id[..5]]);
    assert!(
        show_output.ends_with("all read\n")
            && !show_output.contains("## Tool")
            && exported.contains("## Tool"),
        "{exported}"
    );
    let json: serde_json::Value =
        serde_json::from_str(&daemon.expect_cli_success(&["sessions", "export", &id, "--json"])).unwrap();
    assert_eq!(json["entries"][0]["speaker"], "user");
}

#[test]
fn idle_reset_starts_new_session() {
    let (telegram, daemon, _) = start_with(|builder| builder.project_config("reset_on_idle_mins = 30"));
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("say old", "old");
    daemon.advance_clock(31 * MINUTE);
    assert!(!owner.send_and_expect("recall", "recall:").text.contains("old"));
    assert_eq!(owner.count_messages_containing("This is a new session"), 1);
}

#[test]
fn reply_to_progress_or_file_targets_its_session() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    owner.send_and_expect("/new first", "first");
    daemon.write_work_file("report.txt", "text");
    daemon.write_work_file(
        "answer.md",
        "Here.\n```tetherline\n{\"attachments\": [{\"path\": \"report.txt\"}]}\n```",
    );
    owner.send_text("cat answer.md");
    let file = owner.wait_for_message("the file", |message| message.file.is_some());
    start_blocked_turn(&daemon, &owner, "never");
    daemon.advance_clock(5 * SECOND);
    let progress = owner.wait_for_button("Stop");
    owner.send_and_expect("/new second", "second");
    owner.wait_for_text_after(&owner.send_reply(&file, "/status"), "first");
    assert!(
        owner.wait_for_text_after(&owner.send_reply(&progress, "/stop"), "Stopped").text.contains("first")
    );
}

#[test]
fn deleted_session_is_not_listed_as_external() {
    let (telegram, daemon, _) = start_default();
    let owner = telegram.private_chat(OWNER);
    let member = telegram.private_chat(MEMBER);
    member.send_and_expect("say my salary", "my salary");
    member.send_and_expect("/delete 1", "Deleted");
    daemon.wait_until("its row to go", || {
        (!daemon.expect_cli_success(&["sessions"]).contains("salary")).then_some(())
    });
    owner.send_and_expect("say mine", "mine");
    assert!(!owner.send_and_expect("/list", "say mine").text.contains("salary"));
}
