//! macOS, through libproc and sysctl.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::path::PathBuf;
use std::ptr::null_mut;

use libc::c_int;
use nix::unistd::Pid;

pub const LINK_OPENER: &str = "open";

/// macOS gives orphans to launchd, so they are found by their environment instead.
pub fn become_subreaper() -> bool {
    false
}

pub fn set_process_name(_name: &CStr) {}

pub fn set_mmap_threshold() {}

/// A path that starts this program, or the version that has replaced it.
pub fn current_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// In bytes.
pub fn total_memory() -> u64 {
    sysctl(&mut [libc::CTL_HW, libc::HW_MEMSIZE]).try_into().map_or(0, u64::from_ne_bytes)
}

pub fn list_processes() -> Vec<Pid> {
    const MAX_PIDS: usize = 32 * 1024;
    let mut pids: Vec<c_int> = vec![0; MAX_PIDS];
    // SAFETY: the buffer is as long as we say.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of::<[c_int; MAX_PIDS]>() as c_int) };
    pids.into_iter().take(usize::try_from(count).unwrap_or(0)).map(Pid::from_raw).collect()
}

pub fn get_parent_pid(pid: Pid) -> Option<Pid> {
    const SIZE: c_int = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the struct is plain numbers, and is as long as we say.
    unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written =
            libc::proc_pidinfo(pid.as_raw(), libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), SIZE);
        (written == SIZE).then(|| Pid::from_raw(info.pbi_ppid.cast_signed()))
    }
}

/// Returns the arguments of `pid`, then its environment entries, each terminated by a NUL byte.
pub fn read_argv(pid: Pid) -> Vec<u8> {
    // A count, the program's path and padding come first.
    let area = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw()]).into_iter();
    area.skip(size_of::<c_int>()).skip_while(|byte| *byte != 0).skip_while(|byte| *byte == 0).collect()
}

pub fn read_environment(pid: Pid) -> Vec<u8> {
    read_argv(pid)
}

fn sysctl(name: &mut [c_int]) -> Vec<u8> {
    let mut read = |buffer: *mut u8, length: &mut usize| {
        // SAFETY: the buffer is null, which asks for the length, or is as long as we say.
        unsafe {
            libc::sysctl(name.as_mut_ptr(), name.len() as u32, buffer.cast(), length, null_mut(), 0) == 0
        }
    };
    let mut length = 0;
    read(null_mut(), &mut length);
    let mut value = vec![0; length];
    let filled = read(value.as_mut_ptr(), &mut length);
    value.truncate(if filled { length } else { 0 });
    value
}
