//! Linux, through `/proc`.

use std::ffi::CStr;
use std::fs;
use std::io;
use std::path::PathBuf;

use nix::unistd::Pid;

pub const LINK_OPENER: &str = "xdg-open";

/// Makes this process the parent of every descendant whose own parent ends, if it can.
pub fn become_subreaper() -> bool {
    nix::sys::prctl::set_child_subreaper(true).is_ok()
}

/// Sets the name that `top` shows.
pub fn set_process_name(name: &CStr) {
    let _ = nix::sys::prctl::set_name(name);
}

/// Keeps the allocator from holding on to a large buffer once it is freed.
pub fn set_mmap_threshold() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it only sets a number. Setting it keeps glibc from raising it.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 * 1024);
    }
}

/// A path that starts this very program, even after its file was replaced or deleted.
pub fn current_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// In bytes: the machine's, or the container's limit if that is lower.
pub fn total_memory() -> u64 {
    let machine = nix::sys::sysinfo::sysinfo().map_or(0, |info| info.ram_total());
    let limit =
        fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    machine.min(limit.unwrap_or(u64::MAX))
}

pub fn list_processes() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect()
}

pub fn get_parent_pid(pid: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold any byte. The state and the parent follow it.
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok().map(Pid::from_raw)
}

/// Returns the arguments of `pid`, each terminated by a NUL byte.
pub fn read_argv(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// Returns the environment entries of `pid`, each terminated by a NUL byte.
pub fn read_environment(pid: Pid) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}
