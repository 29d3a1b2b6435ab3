use super::conformance::{assert_approvals_follow_mode, assert_reads_received_file_without_approval};
use super::harness::Harness;
use super::real::{self, RealAgent};

fn assert_yolo_skips_approval(real_agent: &RealAgent) {
    let harness = Harness::start_with(real_agent, |builder| builder.agent_options("mode = 'yolo'"));
    harness.send_and_expect_answer("run touch made", "tool said");
    assert!(harness.has_file("made"));
}

mod gemini {
    use super::*;

    conformance!(real::GEMINI);

    #[test]
    fn respects_permission_modes() {
        assert_approvals_follow_mode(&real::GEMINI);
        assert_yolo_skips_approval(&real::GEMINI);
    }

    #[test]
    fn reads_received_file() {
        assert_reads_received_file_without_approval(&real::GEMINI, |path| {
            format!(r#"tool read_file {{"file_path": "{path}"}}"#)
        });
    }
}

mod opencode {
    use super::*;

    conformance!(real::OPENCODE);

    #[test]
    fn respects_permission_modes() {
        assert_approvals_follow_mode(&real::OPENCODE);
        assert_yolo_skips_approval(&real::OPENCODE);
    }

    #[test]
    fn fork_preserves_source_session() {
        crate::agents::conformance::assert_fork_preserves_source_session(&real::OPENCODE);
    }

    #[test]
    fn reads_received_file() {
        assert_reads_received_file_without_approval(&real::OPENCODE, |path| {
            format!(r#"tool read {{"filePath": "{path}"}}"#)
        });
    }
}

mod kimi {
    use super::*;

    conformance!(real::KIMI, #[ignore = "run on demand"]);

    #[test]
    #[ignore = "run on demand"]
    fn question_is_answered_by_button() {
        let harness = Harness::start(&real::KIMI);
        let picked = harness
            .owner_chat()
            .press_button(&harness.send_and_expect_request("ask", "Which colour?"), "Blue");
        assert!(harness.wait_for_answer(&picked, "tool said").contains("Blue"));
    }
}

mod qwen {
    use super::*;

    conformance!(real::QWEN, #[ignore = "run on demand"]);

    #[test]
    #[ignore = "run on demand"]
    fn question_is_answered_by_button() {
        let harness = Harness::start(&real::QWEN);
        let options =
            r#"[{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]"#;
        let question =
            format!(r#"{{"question": "Which colour?", "header": "Colour", "options": {options}}}"#);
        let prompt = harness.send_and_expect_request(
            &format!(r#"tool ask_user_question {{"questions": [{question}]}}"#),
            "Which",
        );
        assert!(
            harness
                .wait_for_answer(&harness.owner_chat().press_button(&prompt, "Blue"), "tool said")
                .contains("Blue")
        );
    }
}

mod codebuddy {
    conformance!(super::real::CODEBUDDY, #[ignore = "run on demand"]);
}

mod copilot {
    conformance!(super::real::COPILOT, #[ignore = "run on demand"]);
}

mod vibe {
    conformance!(super::real::VIBE, #[ignore = "run on demand, with Python 3.12 or later"]);
}

mod deepagents {
    conformance!(super::real::DEEPAGENTS, #[ignore = "run on demand, with Python 3.14"]);
}

/// Qoder accepts no other provider, so nothing more can be tested without an account.
#[test]
#[ignore = "run on demand"]
fn qoder_reports_missing_login() {
    let harness = Harness::start_with(&real::QODER, |builder| {
        builder.project_config("agent.providers = []").agent_options("provider = ''")
    });
    harness.owner_chat().send_and_expect("hello", "qodercli login");
}
