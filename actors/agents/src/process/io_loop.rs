//! Transfers bytes between a process's state and its keeper, and reconnects when the connection drops.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::OptionFuture;
use tetherline_protocol::agent::Failure;
use tetherline_runtime::backoff::Backoff;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::timeout;

use super::Shared;
use super::inspection::inspect_queued_requests;
use crate::connection::{FrameReader, KeeperConnection, to_process_exit};
use crate::driver::InputLine;
use crate::keeper::wire::{self, ExitInfo, FILE_CHUNK_BYTES, Frame, MAX_PAYLOAD_BYTES, to_daemon, to_keeper};
use crate::runner::calls::CallServer;

/// A release otherwise travels with the next write, and costs the keeper no wake-up of its own.
const RELEASE_THRESHOLD_BYTES: u64 = 32 << 10;
/// A connection through a runner can die without closing. It is pinged at this interval, and times out after
/// three intervals.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);
const LOCAL_ATTACH_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn run(shared: &Shared, mut connection: Option<KeeperConnection>) {
    let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
    let exit_info = loop {
        let KeeperConnection { reader, writer } = match connection.take() {
            Some(connection) => connection,
            None => match Box::pin(attach_with_retry(shared, &mut backoff)).await {
                Ok(connection) => connection,
                Err(failure) => return shared.update_state(|state| state.fail(failure)),
            },
        };
        shared.call_frames.take();
        let (call_sender, calls) = shared.client.is_remote().then(|| mpsc::channel(4)).unzip();
        let outcome = tokio::select! {
            biased;
            Err(error) = send_frames(shared, writer) => Err(error),
            outcome = receive_frames(shared, reader, call_sender) => outcome,
            never = inspect_queued_requests(shared) => never,
            Some(()) = OptionFuture::from(calls.map(|calls| Box::pin(serve_calls(shared, calls)))) => continue,
        };
        match outcome {
            Ok(exit_info) => break exit_info,
            Err(error) => tracing::warn!("the link to {} dropped: {error}", shared.name),
        }
        backoff.wait().await;
    };
    shared.update_state(|state| match to_process_exit(exit_info) {
        Some(exit) => state.handle_exit(&exit),
        None => state.fail(Failure::Lost),
    });
}

async fn attach_with_retry(shared: &Shared, backoff: &mut Backoff) -> Result<KeeperConnection, Failure> {
    let started_at = Instant::now();
    let retry_timeout =
        if shared.client.is_remote() { shared.client.grace_period() } else { LOCAL_ATTACH_TIMEOUT };
    let mut failures = 0;
    loop {
        let offset = shared.state.borrow().run.lines.next_offset();
        match shared.client.attach(offset).await {
            Err(failure) if started_at.elapsed() < retry_timeout => {
                failures += 1;
                // A brief outage is not reported.
                if failures == 3 && shared.client.is_remote() {
                    shared.update_state(|state| state.report_problem(failure));
                }
                backoff.wait().await;
            }
            result => return result,
        }
    }
}

async fn receive_frames(
    shared: &Shared,
    mut reader: FrameReader,
    call_sender: Option<Sender<Frame>>,
) -> io::Result<ExitInfo> {
    let mut last_kind = to_daemon::PONG;
    loop {
        while shared.state.borrow().is_full() {
            shared.events_drained.notified().await;
        }
        let frame = with_remote_timeout(shared, 3 * HEARTBEAT_INTERVAL, reader.next_frame())
            .await
            .ok_or(io::ErrorKind::TimedOut)??;
        let previous = std::mem::replace(&mut last_kind, frame.kind);
        match frame.kind {
            to_daemon::OUTPUT => shared.update_state(|state| state.feed(&frame.payload, frame.number)),
            to_daemon::INSPECTED => shared.inspector.handle_reply(frame),
            to_daemon::EXITED => return frame.json(),
            // Reported once per file, at whichever offset the failures begin.
            to_daemon::PUT_FAILED if frame.number == 0 || previous != to_daemon::PUT_FAILED => {
                let reason = format!(
                    "a file cannot be saved on its runner: {}",
                    String::from_utf8_lossy(&frame.payload)
                );
                shared.update_state(|state| state.report_problem(Failure::Other(reason)));
            }
            to_daemon::CALL | to_daemon::FILE | to_daemon::GET_FAILED => {
                drop(call_sender.as_ref().map(|calls| calls.try_send(frame)))
            }
            _ => {}
        }
    }
}

async fn serve_calls(shared: &Shared, frames: Receiver<Frame>) {
    let send = |frame| {
        shared.call_frames.borrow_mut().extend::<Vec<u8>>(frame);
        shared.output_ready.notify_one();
    };
    CallServer { data_dir: &shared.client.data_dir, frames, send }.serve().await;
}

/// Copies `file` to the runner. An unreadable file is reported in the chat, and the prompt is sent without
/// it.
async fn upload_file(shared: &Shared, file: &Path, writer: &mut OwnedWriteHalf) -> io::Result<()> {
    let Some(remote_path) = shared.client.runner.as_ref().and_then(|runner| runner.to_remote_path(file))
    else {
        return Ok(());
    };
    let mut source = match tokio::fs::File::open(file).await {
        Ok(source) => source,
        Err(error) => {
            report_read_error(shared, file, &error);
            return Ok(());
        }
    };
    for offset in (0..).step_by(FILE_CHUNK_BYTES) {
        let mut payload = [remote_path.as_os_str().as_encoded_bytes(), &[0]].concat();
        let read = (&mut source).take(FILE_CHUNK_BYTES as u64).read_to_end(&mut payload).await;
        writer.write_all(&wire::encode_frame(to_keeper::PUT, offset, &payload)).await?;
        if read.inspect_err(|error| report_read_error(shared, file, error)).unwrap_or(0) < FILE_CHUNK_BYTES {
            break;
        }
    }
    Ok(())
}

fn report_read_error(shared: &Shared, file: &Path, error: &io::Error) {
    shared.update_state(|state| {
        state.report_problem(Failure::Other(format!("{} cannot be read: {error}", file.display())))
    });
}

async fn send_frames(shared: &Shared, mut writer: OwnedWriteHalf) -> io::Result<!> {
    let mut sent = 0;
    let mut released = 0;
    loop {
        let mut frames = shared.call_frames.take();
        loop {
            let next =
                shared.state.borrow().next_write_after(sent).map(|(number, line)| (number, line.clone()));
            let Some((number, line)) = next else { break };
            let text = match line.file {
                Some(file) => {
                    Box::pin(upload_file(shared, &file, &mut writer)).await.map(|()| String::new())?
                }
                None => expand_inserts(shared, line).await,
            };
            if text.len() > MAX_PAYLOAD_BYTES {
                let reason = format!("the message and its images are over {} MiB", MAX_PAYLOAD_BYTES >> 20);
                shared.update_state(|state| state.fail(Failure::Other(reason)));
                return std::future::pending().await;
            }
            wire::write_frame(&mut frames, to_keeper::WRITE, number, text.as_bytes());
            sent = number;
        }
        let stored = shared.state.borrow().committed.offset;
        if stored - released >= if frames.is_empty() { RELEASE_THRESHOLD_BYTES } else { 1 } {
            wire::write_frame(&mut frames, to_keeper::RELEASE, stored, &[]);
            released = stored;
        }
        writer.write_all(&std::mem::take(&mut frames)).await?;
        if with_remote_timeout(shared, HEARTBEAT_INTERVAL, shared.output_ready.notified()).await.is_none() {
            writer.write_all(&wire::encode_frame(to_keeper::PING, 0, &[])).await?;
        }
    }
}

/// Only a connection through a runner has timeouts, so an idle local agent needs no timer.
async fn with_remote_timeout<T>(
    shared: &Shared,
    duration: Duration,
    future: impl Future<Output = T>,
) -> Option<T> {
    if shared.client.is_remote() {
        Box::pin(timeout(duration, future)).await.ok()
    } else {
        Some(future.await)
    }
}

async fn expand_inserts(shared: &Shared, line: InputLine) -> String {
    let mut text = line.text + "\n";
    for insert in line.inserts {
        // Such a line is refused, so the rest would only cost memory.
        if text.len() > MAX_PAYLOAD_BYTES {
            break;
        }
        let content = tokio::fs::read(&insert.path).await.unwrap_or_else(|error| {
            report_read_error(shared, &insert.path, &error);
            Vec::new()
        });
        if let Some(start) = text.find(&insert.placeholder) {
            let encoded = STANDARD.encode(content);
            text.reserve_exact(encoded.len());
            text.replace_range(start..start + insert.placeholder.len(), &encoded);
        }
    }
    text
}
