use std::path::PathBuf;

use anyhow::ensure;
use tetherline_protocol::chat::Purpose;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};

use super::send::{read_stdin, resolve_existing_file};
use super::{AlreadyReported, Run};
use crate::context::{Context, path_parser};
use crate::output::escape_control_chars;
use crate::terminal::{ServerMessage, TerminalClient};

/// Run one turn and print the answer
///
/// The answer goes to standard output and all else to standard error. Requests for approval are
/// answered on standard input. The session carries on from one call to the next.
#[derive(clap::Args)]
pub struct Args {
    /// The prompt, or a chat command such as /new; - reads it from standard input
    #[arg(required = true)]
    text: Vec<String>,
    /// The project [default: the one that holds the current directory, or the first]
    #[arg(short, long)]
    project: Option<String>,
    /// A file, image or recording to attach; may be repeated
    #[arg(long, value_name = "PATH", alias = "image", value_parser = path_parser())]
    file: Vec<PathBuf>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let text = if self.text == ["-"] { read_stdin()? } else { self.text.join(" ") };
        let files =
            self.file.iter().map(|path| resolve_existing_file(path)).collect::<Result<Vec<_>, _>>()?;
        ensure!(
            !text.trim().is_empty() || !files.is_empty(),
            "the prompt is empty; say what the agent should do"
        );
        let mut client = TerminalClient::connect(context, self.project).await?;
        let result = run_turn(context, &mut client, &text, files).await;
        client.close().await;
        result
    }
}

async fn run_turn(
    context: &Context,
    client: &mut TerminalClient,
    text: &str,
    files: Vec<PathBuf>,
) -> anyhow::Result<()> {
    // Input that is piped in for this turn must never answer an earlier turn's request.
    let is_command = text.trim_start().starts_with(['/', '／', '!']);
    let has_no_open_requests = client.attachment.open_requests.is_empty();
    ensure!(
        has_no_open_requests || is_command,
        "an earlier turn waits for an answer; give it in `tetherline chat`, or run `tetherline ask /stop`\n{}",
        client.attachment.describe_open_requests().trim_end()
    );
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stdin_lines = BufReader::new(tokio::io::stdin()).lines();
    let prompt_id = client.send_message(text, files).await?;
    let mut collector = AnswerCollector {
        purposes: if is_command { &[Purpose::Answer, Purpose::Reply] } else { &[Purpose::Answer] },
        text: None,
        interim_texts: Vec::new(),
    };
    let mut awaits_input = false;
    let mut is_aborted = false;
    let mut piped_id = None;
    let failed = loop {
        tokio::select! {
            message = client.receive_message() => match message? {
                Some(ServerMessage::Completed { id, failed }) if id == prompt_id => break failed,
                Some(message) if piped_id.as_deref().is_some_and(|line| is_rejection_of(line, &message)) => {
                    eprintln!("The piped line is no answer to that, so the turn is stopped. `ask -` reads a prompt.");
                    is_aborted = true;
                    piped_id = None;
                    client.send_message("/stop", Vec::new()).await?;
                }
                Some(message) => {
                    awaits_input |= has_no_open_requests && matches!(message, ServerMessage::Message { purpose: Purpose::Ask, .. });
                    collector.handle_message(message, &prompt_id);
                }
                None => client.reconnect(context).await?,
            },
            line = stdin_lines.next_line(), if awaits_input && !is_aborted => match line? {
                Some(line) if line.trim().is_empty() => {}
                Some(line) => {
                    // At a terminal a mistyped answer can be tried again.
                    awaits_input = crate::output::is_interactive();
                    let message_id = client.send_message(&line, Vec::new()).await?;
                    piped_id = (!awaits_input).then_some(message_id);
                }
                None => {
                    eprintln!("Nobody can answer that, so the turn is stopped. Use a terminal, or pipe the answer in.");
                    is_aborted = true;
                    client.send_message("/interrupt", Vec::new()).await?;
                }
            },
            _ = interrupt.recv() => {
                ensure!(!is_aborted, AlreadyReported);
                is_aborted = true;
                client.send_message("/interrupt", Vec::new()).await?;
            }
        }
    };
    if failed || is_aborted {
        collector.flush_to_stderr();
        return Err(AlreadyReported.into());
    }
    let texts: Vec<_> = collector.interim_texts.into_iter().chain(collector.text).collect();
    if !texts.is_empty() {
        println!("{}", texts.join("\n\n"));
    }
    Ok(())
}

/// Whether `message` shows that the line `line_id` answered no request: it failed, or was quoted as queued.
fn is_rejection_of(line_id: &str, message: &ServerMessage) -> bool {
    match message {
        ServerMessage::Completed { id, failed } => *failed && id == line_id,
        ServerMessage::Message { reply_to, .. } => reply_to.as_deref() == Some(line_id),
        ServerMessage::File(_) | ServerMessage::Progress(_) => false,
    }
}

/// Holds the latest message that may be the answer. The chat may also receive undelivered earlier
/// messages and those of other terminals, which go to standard error.
struct AnswerCollector {
    purposes: &'static [Purpose],
    text: Option<String>,
    /// What the turn wrote before its answer and after its last request.
    interim_texts: Vec<String>,
}

impl AnswerCollector {
    fn handle_message(&mut self, message: ServerMessage, prompt_id: &str) {
        match message {
            ServerMessage::Message { purpose, text, reply_to }
                if self.purposes.contains(&purpose) && reply_to.as_ref().is_none_or(|id| id == prompt_id) =>
            {
                if let Some(previous) = self.text.replace(escape_control_chars(&text)) {
                    eprintln!("{previous}");
                }
            }
            ServerMessage::Message { purpose: Purpose::Notice, text, reply_to: Some(id) }
                if id == prompt_id =>
            {
                self.interim_texts.push(escape_control_chars(&text));
            }
            ServerMessage::Message { purpose: Purpose::Ask, text, .. } => {
                self.interim_texts.drain(..).for_each(|interim_text| eprintln!("{interim_text}"));
                eprintln!("{}", escape_control_chars(&text));
            }
            ServerMessage::Message { text, .. } => eprintln!("{}", escape_control_chars(&text)),
            ServerMessage::File(path) => eprintln!("File: {}", path.display()),
            ServerMessage::Progress(_) | ServerMessage::Completed { .. } => {}
        }
    }

    fn flush_to_stderr(&mut self) {
        for text in self.interim_texts.drain(..).chain(self.text.take()) {
            eprintln!("{text}");
        }
    }
}
