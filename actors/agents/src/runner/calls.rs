//! Answers the calls that an agent on a runner makes with our command line.
//!
//! The remote side is not trusted: a call must carry an agent's token, and the files that it names are
//! fetched from the runner, never read locally.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use bytes::Bytes;
use serde_json::{Value, json};
use tetherline_protocol::hub::SendRequest;
use tetherline_runtime::socket;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::Receiver;

use crate::keeper::control_proxy::CONTROL_SOCKET;
use crate::keeper::wire::{self, Frame, to_daemon, to_keeper};

/// The maximum total size of the files of one call.
const MAX_FETCH_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 100;

pub struct CallServer<'a, F> {
    pub data_dir: &'a Path,
    /// The keeper's `CALL`, `FILE` and `GET_FAILED` frames.
    pub frames: Receiver<Frame>,
    /// Sends a frame to the keeper.
    pub send: F,
}

impl<F: Fn(Vec<u8>)> CallServer<'_, F> {
    /// The keeper passes on one call at a time.
    pub async fn serve(mut self) {
        while let Some(frame) = self.frames.recv().await {
            if frame.kind == to_daemon::CALL {
                let staging = StagingDirectory(
                    std::env::temp_dir().join(format!("tetherline-{}", uuid::Uuid::new_v4())),
                );
                let reply = self.handle_call(&frame.payload, &staging.0).await;
                let reply =
                    reply.unwrap_or_else(|error| format!("{}\n", json!({"Err": format!("{error:#}")})));
                (self.send)(wire::encode_frame(to_keeper::REPLY, frame.number, reply.as_bytes()));
            }
        }
    }

    async fn handle_call(&mut self, line: &Bytes, staging: &Path) -> anyhow::Result<String> {
        let mut request: Value = serde_json::from_slice(line)?;
        ensure!(
            request["token"].is_string(),
            "an agent cannot act as the owner; it calls with the token in its environment"
        );
        if request["call"] == "send" {
            let mut send_request: SendRequest = serde_json::from_value(request["arguments"].take())?;
            ensure!(send_request.files.len() <= MAX_FILES, "send at most {MAX_FILES} files at once");
            let mut remaining_bytes = MAX_FETCH_BYTES;
            for (index, (file, _)) in send_request.files.iter_mut().enumerate() {
                let fetched =
                    self.fetch_file(file, &staging.join(index.to_string()), &mut remaining_bytes).await;
                *file =
                    fetched.with_context(|| format!("cannot fetch {} from the runner", file.display()))?;
            }
            request["arguments"] = serde_json::to_value(send_request)?;
        }
        let daemon = socket::try_connect(&self.data_dir.join(CONTROL_SOCKET))?
            .context("the daemon is not listening")?;
        daemon.set_nonblocking(true)?;
        let mut daemon = BufReader::new(tokio::net::UnixStream::from_std(daemon)?);
        daemon.write_all(format!("{request}\n").as_bytes()).await?;
        let mut reply = String::new();
        daemon.read_line(&mut reply).await?;
        Ok(reply)
    }

    async fn fetch_file(
        &mut self,
        remote_path: &Path,
        directory: &Path,
        remaining_bytes: &mut u64,
    ) -> anyhow::Result<PathBuf> {
        let local_path = directory.join(remote_path.file_name().context("it has no name")?);
        tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(directory).await?;
        let mut file = tokio::fs::File::create(&local_path).await?;
        let mut offset = 0;
        loop {
            (self.send)(wire::encode_frame(
                to_keeper::GET,
                offset,
                remote_path.as_os_str().as_encoded_bytes(),
            ));
            let Frame { kind, payload, .. } = self.frames.recv().await.context("the link dropped")?;
            ensure!(kind == to_daemon::FILE, "{}", String::from_utf8_lossy(&payload));
            if payload.is_empty() {
                file.flush().await?;
                return Ok(local_path);
            }
            let too_large = || format!("the files of one call may hold {} GiB", MAX_FETCH_BYTES >> 30);
            *remaining_bytes = remaining_bytes.checked_sub(payload.len() as u64).with_context(too_large)?;
            file.write_all(&payload).await?;
            offset += payload.len() as u64;
        }
    }
}

/// A temporary directory that is deleted however its call ends.
struct StagingDirectory(PathBuf);

impl Drop for StagingDirectory {
    fn drop(&mut self) {
        let directory = std::mem::take(&mut self.0);
        std::thread::spawn(|| std::fs::remove_dir_all(directory));
    }
}
