//! The terminal as a chat: the daemon's side is a platform like any other, and `ask` and `chat`
//! talk to it over the control socket.

mod client;
mod platform;
mod screen;

use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tetherline_protocol::agent::Progress;
use tetherline_protocol::chat::Purpose;
use tetherline_protocol::hub::{Caller, Hub, InteractionInfo, TERMINAL, TurnState};
use tetherline_protocol::ids::{ChatId, ChatKey};

pub use self::client::{TerminalClient, build_missing_agent_notice};
pub use self::platform::TerminalPlatform;
pub use self::screen::Screen;
use crate::app::App;
use crate::context::choose_project;
use crate::control::ControlCall;
use crate::output::escape_control_chars;

/// After the response, the connection carries [`ClientMessage`] one way and [`ServerMessage`] the other.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attach {
    #[serde(rename = "project")]
    pub project: Option<String>,
    #[serde(rename = "current_dir")]
    pub current_dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct AttachResponse {
    #[serde(rename = "chat")]
    pub chat: ChatId,
    #[serde(rename = "project")]
    pub project: String,
    #[serde(rename = "agent")]
    pub agent: String,
    #[serde(rename = "work_dir")]
    pub work_dir: PathBuf,
    #[serde(rename = "verbosity")]
    pub verbosity: u8,
    /// What earlier turns of this chat still wait for.
    #[serde(rename = "open_requests")]
    pub open_requests: Vec<InteractionInfo>,
}

#[derive(Serialize, Deserialize)]
struct ClientMessage {
    #[serde(rename = "id")]
    id: String,
    #[serde(rename = "text")]
    text: String,
    #[serde(rename = "files")]
    files: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ServerMessage {
    #[serde(rename = "Message")]
    Message {
        #[serde(rename = "purpose")]
        purpose: Purpose,
        #[serde(rename = "text")]
        text: String,
        #[serde(rename = "reply_to")]
        reply_to: Option<String>,
    },
    #[serde(rename = "File")]
    File(PathBuf),
    #[serde(rename = "Progress")]
    Progress(Progress),
    /// All output that the client message `id` caused has been sent.
    #[serde(rename = "Settled")]
    Completed {
        #[serde(rename = "id")]
        id: String,
        #[serde(rename = "failed")]
        failed: bool,
    },
}

impl AttachResponse {
    pub fn describe_open_requests(&self) -> String {
        let describe = |request: &InteractionInfo| {
            let choices =
                (1..).zip(&request.buttons).map(|(number, button)| format!("{number}. {}\n", button.label));
            format!("{}\n\n{}", request.text, choices.collect::<String>())
        };
        escape_control_chars(&self.open_requests.iter().map(describe).collect::<String>())
    }
}

impl ControlCall for Attach {
    const NAME: &str = "attach";
    type Reply = AttachResponse;

    async fn handle(self, app: &Rc<App>, _: Caller) -> anyhow::Result<AttachResponse> {
        let config = app.config();
        let project = choose_project(&config, self.project.as_deref(), &self.current_dir)?;
        let work_dir = project.program.work_dir.clone();
        // With no config file a project is named after its directory, and two directories may share a name.
        let chat =
            if config.path.is_some() { ChatId::new(&project.name) } else { ChatId::new(work_dir.display()) };
        let agent = project.program.kind.clone();
        let verbosity = project.display.verbosity;
        let key = ChatKey { bot: TERMINAL.into(), chat: chat.clone(), thread: None, user: None }.to_string();
        let mut open_requests = Vec::new();
        for conversation in app
            .hub
            .get_status()
            .await?
            .agents
            .iter()
            .filter(|candidate| candidate.chat == key && candidate.state == TurnState::Asking)
        {
            open_requests.extend(app.hub.list_open_interactions(&conversation.id).await?);
        }
        Ok(AttachResponse { chat, project: project.name.clone(), agent, work_dir, verbosity, open_requests })
    }
}
