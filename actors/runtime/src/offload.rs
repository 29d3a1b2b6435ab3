//! Keeps CPU-bound work on large inputs off the thread that the actors share.

/// Work on at most this many bytes costs less than a switch of threads saves.
const MAX_INLINE_BYTES: usize = 8 << 10;

/// Runs `work` on the blocking pool if `input_bytes` exceeds [`MAX_INLINE_BYTES`], and otherwise
/// inline. A panic in `work` is propagated to the caller in both cases.
pub async fn run_cpu_bound<T: Send + 'static>(
    input_bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if input_bytes <= MAX_INLINE_BYTES {
        return work();
    }
    let task = tokio::task::spawn_blocking(|| {
        #[cfg(debug_assertions)]
        crate::fault_injection::wait_for_offload_barrier();
        work()
    });
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The task is cancelled only when the runtime shuts down, which also drops this future.
        Err(Err(_)) => std::future::pending().await,
    }
}
