use std::collections::HashSet;
use std::io::{BufRead, IsTerminal};

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::{DefaultEditor, ExternalPrinter};
use tetherline_protocol::chat::Purpose;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::Run;
use crate::context::Context;
use crate::terminal::{Screen, ServerMessage, TerminalClient};

/// Chat with an agent in this terminal
#[derive(clap::Args)]
pub struct Args {
    /// The project [default: the one that holds the current directory, or the first]
    #[arg(short, long)]
    project: Option<String>,
}

impl Run for Args {
    async fn run(self, context: &Context) -> anyhow::Result<()> {
        let mut client = TerminalClient::connect(context, self.project).await?;
        let attachment = &client.attachment;
        eprintln!("{}: {} in {}", attachment.project, attachment.agent, attachment.work_dir.display());
        eprintln!("/help lists the commands. Ctrl-C interrupts a turn, and Ctrl-D leaves.");
        print!("{}", attachment.describe_open_requests());
        let result = async { run_chat_loop(context, &mut client, LineReader::open()?).await }.await;
        client.close().await;
        result
    }
}

async fn run_chat_loop(
    context: &Context,
    client: &mut TerminalClient,
    mut reader: LineReader,
) -> anyhow::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut screen = Screen::new(client.attachment.verbosity);
    let mut pending_ids = HashSet::new();
    let mut awaits_input = false;
    loop {
        // Piped lines are read only when the previous one is finished or a request awaits input.
        let accepts_input = reader.is_terminal() || awaits_input || pending_ids.is_empty();
        let key = tokio::select! {
            message = client.receive_message() => {
                match message? {
                    Some(ServerMessage::Completed { id, .. }) => drop(pending_ids.remove(&id)),
                    Some(message) => {
                        awaits_input |= matches!(message, ServerMessage::Message { purpose: Purpose::Ask, .. });
                        reader.print(screen.render_message(&message));
                    }
                    None => client.reconnect(context).await?,
                }
                continue;
            }
            key = reader.events.recv(), if accepts_input => key,
            _ = interrupt.recv() => None,
        };
        let line = match key {
            Some(InputEvent::Line(line)) if line.trim().is_empty() => continue,
            Some(InputEvent::Line(line)) => line,
            Some(InputEvent::Interrupt) if pending_ids.is_empty() => {
                reader.print("Ctrl-D leaves.\n".to_owned());
                continue;
            }
            Some(InputEvent::Interrupt) => "/interrupt".to_owned(),
            None => return Ok(()),
        };
        awaits_input = false;
        pending_ids.insert(client.send_message(&line, Vec::new()).await?);
    }
}

enum InputEvent {
    Line(String),
    Interrupt,
}

/// Reads lines on a thread of its own, and prints above the line that is being edited.
struct LineReader {
    events: mpsc::Receiver<InputEvent>,
    printer: Option<Box<dyn ExternalPrinter>>,
    /// The editor may be mid-line when the chat ends, with the terminal still raw.
    saved_termios: Option<Termios>,
}

impl LineReader {
    fn open() -> anyhow::Result<Self> {
        let (sender, events) = mpsc::channel(1);
        let saved_termios = tcgetattr(std::io::stdin()).ok();
        if saved_termios.is_none() || !std::io::stdout().is_terminal() {
            std::thread::spawn(move || {
                let lines = std::io::stdin()
                    .lock()
                    .split(b'\n')
                    .map_while(Result::ok)
                    .map(String::from_utf8_lossy_owned);
                lines
                    .take_while(|line| !is_exit_command(line))
                    .try_for_each(|line| sender.blocking_send(InputEvent::Line(line)))
            });
            return Ok(Self { events, printer: None, saved_termios });
        }
        let mut editor =
            DefaultEditor::with_config(rustyline::Config::builder().auto_add_history(true).build())?;
        let printer = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
        std::thread::spawn(move || {
            let mut events = std::iter::from_fn(|| match editor.readline("> ") {
                Ok(line) if !is_exit_command(&line) => Some(InputEvent::Line(line)),
                Err(ReadlineError::Interrupted) => Some(InputEvent::Interrupt),
                _ => None,
            });
            events.try_for_each(|event| sender.blocking_send(event))
        });
        Ok(Self { events, printer, saved_termios })
    }

    fn is_terminal(&self) -> bool {
        self.saved_termios.is_some()
    }

    fn print(&mut self, lines: String) {
        match &mut self.printer {
            _ if lines.is_empty() => {}
            Some(printer) => drop(printer.print(lines)),
            None => print!("{lines}"),
        }
    }
}

impl Drop for LineReader {
    fn drop(&mut self) {
        if let Some(termios) = &self.saved_termios {
            let _ = tcsetattr(std::io::stdin(), SetArg::TCSANOW, termios);
        }
    }
}

fn is_exit_command(line: &str) -> bool {
    ["/exit", "/quit"].contains(&line.trim())
}
