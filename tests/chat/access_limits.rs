//! Access limits in configs written for cc-connect, and agents that a spend cap cannot meter.

use crate::support::*;

#[test]
fn group_allow_from_replaces_allow_from_in_its_group() {
    let telegram = Telegram::start();
    let rule = format!("group_allow_from.'{}' = '{}'", telegram.group_id(1), telegram.user_id(STRANGER));
    let daemon = Daemon::with_platform(&telegram).platform_options(&rule).start();
    telegram.group_chat(1, MEMBER).send_text("say unlisted member");
    telegram.group_chat(1, OWNER).send_text("say unlisted owner");
    telegram.group_chat(2, STRANGER).send_text("say other group");
    telegram.group_chat(1, STRANGER).send_and_expect("say listed user", "listed user");
    telegram.group_chat(2, MEMBER).send_and_expect("say usual member", "usual member");
    let prompts = AgentLog::in_home(&daemon.home()).prompts();
    assert_eq!(
        prompts.iter().map(|prompt| &*prompt.text).collect::<Vec<_>>(),
        ["say listed user", "say usual member"]
    );
}

#[test]
fn permission_review_keeps_the_project_down() {
    let (telegram, daemon, agent_log) = start_with(|builder| {
        builder.project_config("permission_review = { approvers = ['telegram:1'], timeout_secs = 60 }")
    });
    telegram.private_chat(MEMBER).send_and_expect("run touch file", "permission_review");
    assert!(agent_log.starts().is_empty());
    let output = daemon.run_cli(&["config", "check"]);
    assert!(format!("{output:?}").contains("admin_from"), "{output:?}");
}

#[test]
fn an_agent_restriction_that_cannot_be_enforced_keeps_the_project_down() {
    for (key, value) in [("permission_profile", "'locked'"), ("disallowed_tools", "['Bash']")] {
        let (telegram, _daemon, agent_log) = start_with(|builder| {
            builder
                .scripted_agent_names(&["codex"])
                .project_config("agent.type = 'codex'")
                .agent_options(&format!("{key} = {value}"))
        });
        telegram.private_chat(MEMBER).send_and_expect("say hello", key);
        assert!(agent_log.prompts().is_empty());
    }
}

#[test]
fn an_agent_that_never_reports_usage_does_not_run_under_a_cap() {
    let (telegram, daemon, _) = start_with(|builder| {
        builder
            .project_config("agent.type = 'command'\ndaily_spend_per_project = 5.0")
            .agent_options("cmd = 'touch ran'")
    });
    telegram.private_chat(MEMBER).send_and_expect("hello", "neither cost nor tokens");
    assert!(!daemon.work_dir().join("ran").exists());
}

#[test]
fn an_acp_agent_is_refused_under_a_cap_once_a_turn_reports_no_usage() {
    let (telegram, _daemon, agent_log) = start_with(|builder| {
        builder
            .scripted_agent_names(&["gemini"])
            .project_config("agent.type = 'gemini'\ndaily_spend_per_user = 5.0")
    });
    telegram.private_chat(MEMBER).send_and_expect("first", "echo");
    telegram.private_chat(OWNER).send_and_expect("second", "neither cost nor tokens");
    assert_eq!(agent_log.prompts().len(), 1);
}
