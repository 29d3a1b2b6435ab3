use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, ensure};
use serde::{Deserialize, Serialize};
use tetherline_protocol::chat::MediaKind;
use tetherline_protocol::hub::{Caller, Destination, Hub, SendRequest};

use super::Run;
use crate::app::App;
use crate::context::{Context, path_parser};
use crate::control::{ControlCall, LineTooLong, MAX_LINE_BYTES};
use crate::output::escape_control_chars;

/// Send text or files to a chat; from an agent, to its own
#[derive(clap::Args)]
pub struct Args {
    /// The text
    #[arg(conflicts_with_all = ["message", "stdin"])]
    text: Vec<String>,
    /// The text
    #[arg(short, long, allow_hyphen_values = true, conflicts_with = "stdin")]
    message: Option<String>,
    /// Read the text from standard input
    #[arg(long)]
    stdin: bool,
    /// A file to send; may be repeated
    #[arg(long, value_name = "PATH", alias = "video", value_parser = path_parser())]
    file: Vec<PathBuf>,
    /// An image to send; may be repeated
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    image: Vec<PathBuf>,
    /// A voice note to send; may be repeated
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    audio: Vec<PathBuf>,
    /// The chat's key, as /whoami shows it, or a session's id
    #[arg(short, long, value_name = "KEY", alias = "session-key")]
    session: Option<String>,
    /// The platform's id of the chat
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    chat_id: Option<String>,
    /// The platform's id of a person, for their private chat
    #[arg(long, value_name = "ID", visible_alias = "user")]
    open_id: Option<String>,
    /// The project whose bot sends it
    #[arg(short, long)]
    project: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SendToChat(SendRequest);

impl Run for Args {
    const FOR_AGENTS: bool = true;

    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let text =
            if self.stdin { read_stdin()? } else { self.message.unwrap_or_else(|| self.text.join(" ")) };
        let mut files = Vec::new();
        for (paths, kind) in
            [(self.image, MediaKind::Image), (self.audio, MediaKind::Voice), (self.file, MediaKind::File)]
        {
            for path in paths {
                files.push((resolve_existing_file(&path)?, Some(kind)));
            }
        }
        ensure!(
            !text.trim().is_empty() || !files.is_empty(),
            "there is nothing to send; give a text, --file or --image"
        );
        let chat = self.chat_id.map(Into::into);
        let user = self.open_id.map(Into::into);
        let to = Destination { project: self.project, session: self.session, chat, user };
        println!(
            "{}",
            escape_control_chars(&context.call(SendToChat(SendRequest { to, text, files })).await?)
        );
        Ok(())
    }
}

impl ControlCall for SendToChat {
    const NAME: &str = "send";
    const FOR_AGENTS: bool = true;
    type Reply = String;

    async fn handle(self, app: &Rc<App>, caller: Caller) -> anyhow::Result<String> {
        Ok(app.hub.send(caller, self.0).await?)
    }
}

pub fn read_stdin() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    // Checked before trimming, which could bring truncated input back under the limit.
    ensure!(bytes.len() <= MAX_LINE_BYTES, LineTooLong);
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n"))
}

/// Checks that `path` is a file and makes it absolute, since the daemon has another current directory.
pub fn resolve_existing_file(path: &Path) -> anyhow::Result<PathBuf> {
    let metadata = std::fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a file; pack a folder into an archive first", path.display());
    Ok(std::path::absolute(path)?)
}
