//! Classifies the result of a Claude Code turn and the exit of its process.

use serde::{Deserialize, Serialize};
use tetherline_protocol::Millis;
use tetherline_protocol::agent::{Failure, Outcome};

use super::wire::TurnResult;
use super::{LOGIN_COMMAND, YOLO_MODE};
use crate::driver::ProcessExit;
use crate::{failure, text};

const SESSION_NOT_FOUND_PREFIX: &str = "No conversation found";
const ACCESS_ERROR_CODES: &[&str] = &["account_on_hold", "oauth_org_not_allowed", "verification_required"];

/// An error reported before the result, which explains why the turn will fail.
#[derive(Default, Serialize, Deserialize)]
pub enum PendingError {
    #[default]
    #[serde(rename = "None")]
    None,
    #[serde(rename = "Named")]
    Code(String),
    #[serde(rename = "UsedUp")]
    UsageLimit {
        #[serde(rename = "resets")]
        resets: Option<Millis>,
    },
}

pub fn classify_result(result: &TurnResult, pending_error: PendingError, stopping: bool) -> Outcome {
    if result.terminal_reason.as_ref().is_some_and(|reason| reason.starts_with("aborted")) {
        return Outcome::Interrupted;
    }
    if !result.is_error {
        return Outcome::Completed;
    }
    if stopping {
        return Outcome::Interrupted;
    }
    let candidates =
        [result.result.clone().unwrap_or_default(), result.errors.join("\n"), result.subtype.clone()];
    let message = candidates.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
    Outcome::Failed(match pending_error {
        PendingError::UsageLimit { resets } => Failure::UsageLimit { resets },
        PendingError::Code(error) if error == "billing_error" => Failure::UsageLimit { resets: None },
        PendingError::Code(error) if ACCESS_ERROR_CODES.contains(&error.as_str()) => {
            Failure::AccessDenied(text::truncate_tool_output(&message))
        }
        PendingError::Code(error) if error == "cloud_credential_error" => {
            Failure::InvalidApiKey(text::truncate_tool_output(&message))
        }
        _ if message.starts_with("Not logged in") || message.contains("OAuth token") => {
            Failure::NotLoggedIn { login: LOGIN_COMMAND.into() }
        }
        _ => failure::classify_provider_error(result.api_error_status, &message),
    })
}

/// Returns the error of a failed resume. Claude Code then exits without running a turn.
pub fn find_resume_error(result: &TurnResult) -> Option<&String> {
    result.errors.iter().find(|error| error.starts_with(SESSION_NOT_FOUND_PREFIX))
}

pub fn classify_exit(exit: &ProcessExit) -> Failure {
    if let Some(line) = exit.stderr.lines().find(|line| line.contains(SESSION_NOT_FOUND_PREFIX)) {
        Failure::CannotResume(line.to_owned())
    } else if exit.stderr.contains("cannot be used with root") {
        Failure::RefusedAsRoot(YOLO_MODE.into())
    } else {
        exit.to_crash_failure()
    }
}
