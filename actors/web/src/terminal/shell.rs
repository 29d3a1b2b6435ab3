//! A shell on a PTY. Its output is emulated on a thread of its own, so a flood delays no turn.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde::Deserialize;
use tokio::sync::{mpsc, watch};

use super::screen::{Frame, ScreenDiffer};

const SCROLLBACK_LINES: usize = 2000;
const INPUT_QUEUE_CAPACITY: usize = 64;

#[derive(Clone, Copy, Deserialize)]
pub struct Size {
    rows: u16,
    cols: u16,
}

impl Size {
    fn to_clamped(self) -> (NonZeroU16, NonZeroU16) {
        let bound = |count: u16, max| NonZeroU16::new(count.clamp(2, max)).unwrap_or(NonZeroU16::MIN);
        (bound(self.rows, 200), bound(self.cols, 400))
    }

    fn to_pty_size(self) -> PtySize {
        let (rows, cols) = self.to_clamped();
        PtySize { rows: rows.get(), cols: cols.get(), ..PtySize::default() }
    }
}

type Emulator = vt100::Parser<QueryResponder>;

pub struct Shell {
    pty: Box<dyn MasterPty + Send>,
    emulator: Arc<Mutex<Emulator>>,
    input: mpsc::Sender<String>,
    /// Closed once the shell has ended.
    changes: watch::Receiver<()>,
}

impl Shell {
    pub fn start(directory: &Path, size: Size) -> anyhow::Result<Self> {
        let pair = native_pty_system().openpty(size.to_pty_size())?;
        let mut command = CommandBuilder::new_default_prog();
        command.cwd(directory);
        command.env("TERM", "xterm-256color");
        command.env("COLORTERM", "truecolor");
        // A service has no locale, and programs would then not read or write UTF-8.
        if command.get_env("LANG").is_none() {
            command.env("LANG", "C.UTF-8");
        }
        let reader = pair.master.try_clone_reader()?;
        let writer = pair.master.take_writer()?;
        let mut child = pair.slave.spawn_command(command)?;
        let (input, input_receiver) = mpsc::channel(INPUT_QUEUE_CAPACITY);
        let (changed, changes) = watch::channel(());
        let (rows, cols) = size.to_clamped();
        let emulator =
            Emulator::new_with_callbacks(rows, cols, SCROLLBACK_LINES, QueryResponder(input.downgrade()));
        let emulator = Arc::new(Mutex::new(emulator));
        let thread_emulator = emulator.clone();
        thread::Builder::new()
            .name("terminal-in".into())
            .spawn(move || forward_input(input_receiver, writer))?;
        // A background job keeps the PTY open, so only the shell's own exit tells that it has ended.
        let changed = Arc::new(changed);
        let weak_changed = Arc::downgrade(&changed);
        thread::Builder::new()
            .name("terminal-out".into())
            .spawn(move || process_output(reader, &thread_emulator, &weak_changed))?;
        thread::Builder::new().name("terminal-end".into()).spawn(move || drop((child.wait(), changed)))?;
        Ok(Self { pty: pair.master, emulator, input, changes })
    }

    pub fn is_running(&self) -> bool {
        self.changes.has_changed().is_ok()
    }

    pub fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    pub async fn write(&self, text: String) {
        let _ = self.input.send(text).await;
    }

    pub fn resize(&self, size: Size) {
        let (rows, cols) = size.to_clamped();
        let mut emulator = lock_emulator(&self.emulator);
        // Shrinking drops the bottom rows, where the prompt is, so it is scrolled up first.
        let hidden = (emulator.screen().cursor_position().0 + 1).saturating_sub(rows.get());
        if hidden > 0 && !emulator.screen().alternate_screen() {
            emulator.process(format!("\x1b[{hidden}S\x1b[{hidden}A").as_bytes());
        }
        emulator.set_size(rows, cols);
        if let Err(error) = self.pty.resize(size.to_pty_size()) {
            tracing::debug!("cannot resize a terminal: {error}");
        }
    }

    pub fn build_frame(&self, differ: &mut ScreenDiffer) -> Frame {
        differ.build_frame(lock_emulator(&self.emulator).screen_mut())
    }
}

fn lock_emulator(emulator: &Mutex<Emulator>) -> MutexGuard<'_, Emulator> {
    emulator.lock().unwrap_or_else(PoisonError::into_inner)
}

fn forward_input(mut input: mpsc::Receiver<String>, mut writer: impl Write) {
    while input.blocking_recv().is_some_and(|text| writer.write_all(text.as_bytes()).is_ok()) {}
}

fn process_output(mut reader: impl Read, emulator: &Mutex<Emulator>, changed: &Weak<watch::Sender<()>>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = reader.read(&mut buffer)
        && let Some(changed) = changed.upgrade()
    {
        lock_emulator(emulator).process(&buffer[..count]);
        changed.send_replace(());
    }
}

/// Answers cursor position and device attribute queries, which some programs, such as fish, wait for.
struct QueryResponder(mpsc::WeakSender<String>);

impl vt100::Callbacks for QueryResponder {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        let reply = match (prefix, parameters, action) {
            (None, [[6]], 'n') => format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => "\x1b[?62;22c".to_owned(),
            _ => return,
        };
        if let Some(input) = self.0.upgrade() {
            let _ = input.try_send(reply);
        }
    }
}
